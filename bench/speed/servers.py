"""Real servers to measure, on loopback and in folders of their own, and the load on them."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import click
import numpy as np
import polars as pl

from bench.common import ROOT
from bench.speed.memory import family, high_water
from bench.speed.peers import python_of
from bench.speed.shapes import Shape
from bench.speed.side import one_blas_thread
from tests.support.services import API_KEY, Server, Service, wait_until

CATEGORIES = 20
_CLIENTS = 32
_HEADERS = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"}
_HOMES = TemporaryDirectory(prefix="likewise-bench-")

Request = tuple[str, str, object]
"""The method, the path, and what to send as JSON, or None."""


def api(home: Path | None = None, **settings: object) -> Service:
    """One API process, on a copy of a data folder. All else is the default, but for the limit on the rate."""
    service = Service("api", rate_limit=1e9, workers=len(os.sched_getaffinity(0)), **settings)
    if home:
        shutil.copytree(home, home_of(service))
    return service


def home_of(service: Service) -> Path:
    return Path(service.env["LIKEWISE_HOME"])


@cache
def imported(shape: Shape) -> Path:
    """A data folder with four fifths of the events, and a catalogue with something to filter on."""
    home, items = Path(_HOMES.name, f"{shape}-imported"), np.unique(shape.arrays["item"])
    catalogue = {"item": items, "category": [f"c{item % CATEGORIES}" for item in items], "price": items % 97}
    pl.DataFrame(catalogue).write_csv(listing := home.with_name("items.csv"))
    return _prepared(api(), home, ["import", shape.csv(training_only=True)], ["import", "--items", listing])


@cache
def trained(shape: Shape) -> Path:
    return _prepared(api(imported(shape)), Path(_HOMES.name, f"{shape}-trained"), ["train"])


def _prepared(service: Service, home: Path, *commands: list[object]) -> Path:
    for command in commands:
        service.run(*command)
    shutil.move(home_of(service), home)
    shutil.rmtree(service.folder)
    return home


class PeerServer(Server):
    """A Flask app of `routes.py` under granian, as ours is."""

    def __init__(self, side: str, app: str, threads: int, **variables: object) -> None:
        super().__init__()
        self._python, self._app, self._threads = python_of(side), app, threads
        self.env = one_blas_thread() | {"PYTHONPATH": str(ROOT)} | {key: str(v) for key, v in variables.items()}

    def command(self) -> list[str]:
        options = f"--interface wsgi --factory --port {self.port} --blocking-threads {self._threads}".split()
        return [str(self._python), "-m", "granian", *options, f"bench.speed.routes:{self._app}"]


class Client:
    """One request at a time, on a connection that stays open."""

    def __init__(self, server: Server) -> None:
        self._connection = HTTPConnection("127.0.0.1", server.port, timeout=300)

    def send(self, method: str, path: str, body: object = None) -> tuple[HTTPResponse, bytes]:
        self._connection.request(method, path, None if body is None else json.dumps(body).encode(), _HEADERS)
        response = self._connection.getresponse()
        content = response.read()
        if response.status >= 400:
            raise click.ClickException(f"{method} {path} gave {response.status}: {content.decode()}")
        return response, content


def once_live(service: Service) -> Client:
    """A version loads in the background. Until it has, the answers are fallbacks, which cost far less."""
    client = Client(service)
    wait_until(lambda: json.loads(client.send("GET", "/v1/popular")[1])["version"], "the trained version")
    return client


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """These two of the server, with all its processes and its helpers."""


def load(server: Server, requests: Iterable[Request], seconds: int, helpers: Iterable[Server] = ()) -> Load:
    """Send these requests, round and round, from 32 clients."""
    if not shutil.which("wrk"):
        raise click.ClickException("the HTTP rows need wrk; install it with the system's package manager")
    processes = [process for each in (server, *helpers) for process in family(each.process.pid)]
    options = ["-t1", f"-c{_CLIENTS}", f"-d{seconds}s", "--timeout=60s", "-s", Path(__file__).with_name("load.lua")]
    options += [f"-H{name}: {value}" for name, value in _HEADERS.items()]
    with NamedTemporaryFile("w") as listed:
        listed.writelines(f"{method} {path} {json.dumps(body) if body else ''}\n" for method, path, body in requests)
        listed.flush()
        before = _cpu_seconds(processes)
        command = ["wrk", *options, f"http://127.0.0.1:{server.port}", listed.name]
        done: Mapping[str, int] = json.loads(subprocess.check_output(command).splitlines()[-1])
        spent = _cpu_seconds(processes) - before
    if done["failed"] or not done["requests"]:
        raise click.ClickException(f"{done['failed']} of {done['requests']} requests failed:\n{server.log()[-2000:]}")
    return Load(done["requests"], done["microseconds"] / 1e6, spent, sum(high_water(each.pid) for each in processes))


def _cpu_seconds(processes) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
