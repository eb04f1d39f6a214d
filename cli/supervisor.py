"""Child processes that are started again when they die, and that never outlive this one."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from likewise.core.errors import LikewiseError

log = logging.getLogger("likewise.up")
LIKEWISE = (sys.executable, "-P", "-m", "likewise.cli.main")
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
"""For temporary folders whose files are mapped: on a full disk, writing to those kills the process."""
_RESTART_AFTER = 1.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# It leads the children's process group, and its input ends when this process does, even by `kill -9`.
_WATCHDOG = 'trap "" HUP INT TERM; read -r line; rm -rf "$1"; kill -s KILL 0'


class _StopSignal(BaseException):
    pass


@dataclass
class _Child:
    name: str
    command: Sequence[str]
    env: Mapping[str, str]
    grace: float
    last: bool
    process: subprocess.Popen[bytes]
    died: float | None = None


class Supervisor:
    """A context manager. Ctrl-C, SIGTERM and SIGHUP end its block quietly."""

    def __init__(self) -> None:
        self._children: list[_Child] = []

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="likewise-", dir=IN_MEMORY))
        """Closed to other users, and removed at the end."""
        command = ["/bin/sh", "-c", _WATCHDOG, "likewise-watchdog", str(self.folder)]
        env = {"PATH": os.defpath}
        self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, env=env, process_group=0)
        # Under `nohup`, SIGHUP is to stay ignored.
        heeded = [each for each in _STOP_SIGNALS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
        self._handlers = {number: signal.signal(number, _raise_stop) for number in heeded}
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        with suppress(_StopSignal):  # a second signal ends the wait
            for last in (False, True):
                self._stop([child for child in self._children if child.last == last])
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self._watchdog.communicate()
        for child in self._children:
            child.process.kill()
            child.process.wait()
        return kind is _StopSignal

    def start(
        self, name: str, command: Sequence[str], env: Mapping[str, str], *, grace: float = 5, last: bool = False
    ) -> None:
        """After SIGTERM it has `grace` seconds. What the others depend on is stopped `last`."""
        self._children.append(_Child(name, command, env, grace, last, self._spawn(command, env)))

    def check_started(self) -> None:
        """Wait a moment, during start-up, when a child's death means that something is set wrong."""
        time.sleep(0.05)
        for child in self._children:
            if child.process.poll() is not None:
                raise LikewiseError(f"the {child.name} could not start (exit status {child.process.returncode})")

    def step(self) -> None:
        """Wait a moment, and start again what has died."""
        time.sleep(0.2)
        for child in self._children:
            if child.process.poll() is None:
                continue
            if child.died is None:
                child.died = time.monotonic()
                log.warning("the %s ended with status %s; starting it again", child.name, child.process.returncode)
            elif time.monotonic() - child.died >= _RESTART_AFTER:
                child.process, child.died = self._spawn(child.command, child.env), None

    def watch(self) -> None:
        while True:
            self.step()

    def _spawn(self, command: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, process_group=self._watchdog.pid)

    def _stop(self, children: list[_Child]) -> None:
        began = time.monotonic()
        for child in children:
            child.process.terminate()
        for child in children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(began + child.grace - time.monotonic(), 0))


def _raise_stop(*_: object) -> None:
    raise _StopSignal
