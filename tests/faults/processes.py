"""Striking a process together with all that it started, and a network link that can be cut."""

import socket
from contextlib import contextmanager, suppress
from threading import Thread

import psutil

from tests.support.services import free_port, wait_until


def family(server):
    """PostgreSQL's children, and those of `up`, are in process groups of their own."""
    head = psutil.Process(server.process.pid)
    return [head, *head.children(recursive=True)]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def see_gone(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    wait_until(lambda: not any(map(runs, processes)), f"these to end, not to stay as orphans: {processes}", 60)


@contextmanager
def frozen(processes):
    def each(act):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                act(process)

    each(psutil.Process.suspend)
    try:
        yield
    finally:
        each(psutil.Process.resume)


@contextmanager
def unable_to_write(processes):
    """The kernel refuses their writes to files, as on a full disk, which only root could arrange."""
    limits = {process: process.rlimit(psutil.RLIMIT_FSIZE) for process in processes}
    for process, (_, hard) in limits.items():
        process.rlimit(psutil.RLIMIT_FSIZE, (0, hard))
    try:
        yield
    finally:
        for process, limit in limits.items():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, limit)


class Link:
    """A context manager. It relays a port of its own to a server's, both on loopback."""

    def __init__(self, server_port):
        self.port, self._server_port = free_port(), server_port
        self._sockets = set()
        self._is_cut = False

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._hang_up([self._listener, *self._sockets])
        self._listener.close()

    @contextmanager
    def cut(self):
        self._is_cut = True
        self._hang_up(list(self._sockets))
        try:
            yield
        finally:
            self._is_cut = False

    def _accept(self):
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._server_port)) as far:
            self._sockets |= {near, far}
            if not self._is_cut:
                back = Thread(target=self._relay, args=(far, near), daemon=True)
                back.start()
                self._relay(near, far)
                back.join()
            self._sockets -= {near, far}

    def _relay(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                target.sendall(data)
        self._hang_up([source, target])

    @staticmethod
    def _hang_up(sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
