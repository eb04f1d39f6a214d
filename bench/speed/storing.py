"""Contests of storing events in SQLite, each on disk before it is acknowledged."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.speed.contest import Contest, Quality, Setup, Trial
from bench.speed.processes import LIKEWISE, timed
from bench.speed.servers import api, home_of, imported, load
from bench.speed.side import Side
from likewise.core.storage.database import SQLITE_FILE, Database, parse_url
from tests.support.services import environment

_STORED, _RATE = Quality("stored", ".0%"), "events/s"


def _stored(home: Path) -> int:
    with closing(sqlite3.connect(home / SQLITE_FILE)) as database:
        return database.execute("SELECT count(*) FROM events").fetchone()[0]


def _share(outputs) -> float:
    return float(outputs["stored"])


def over_http(batch: int, setup: Setup) -> Iterator[Contest]:
    data = setup.shape.arrays
    columns = (data[name][data["held"]].tolist() for name in ("user", "item", "rating"))
    events = [{"user": str(u), "item": str(i), "rating": r} for u, i, r in zip(*columns, strict=True)]
    bodies = events if batch == 1 else [events[at : at + batch] for at in range(0, len(events) - batch + 1, batch)]
    requests = [("POST", "/v1/events", body) for body in bodies]
    with api(imported(setup.shape)) as service, Side("sqlite", setup) as bare, TemporaryDirectory() as folder:
        copy = shutil.copytree(imported(setup.shape), Path(folder, "home")) / SQLITE_FILE

        def ours() -> Trial:
            before = _stored(home_of(service))
            done = load(service, requests, setup.load_seconds)
            # Requests in flight at the end are stored, but not counted.
            share = min((_stored(home_of(service)) - before) / (batch * done.requests), 1)
            return Trial(done.seconds / (batch * done.requests), done.peak_bytes, share)

        ours()
        theirs = bare.task("commits", _share, database=str(copy), batch=batch, seconds=setup.load_seconds)
        if batch == 1:
            yield Contest("single events from 32 clients", "a bare commit for each", 1, _STORED, ours, theirs, _RATE)
        else:
            yield Contest(f"events in batches of {batch:,}", "bare `executemany`", 0.5, _STORED, ours, theirs, _RATE)


def importing(setup: Setup) -> Iterator[Contest]:
    events, source = len(setup.shape.arrays["user"]), setup.shape.csv()

    def ours() -> Trial:
        with TemporaryDirectory() as home:
            _empty_database(home)
            seconds, peak = timed([LIKEWISE, "import", source], environment(home=home))
            return Trial(seconds / events, peak, _stored(Path(home)) / events)

    def theirs() -> Trial:
        with TemporaryDirectory() as home:
            return bare.task("whole_file", _share, database=_empty_database(home))()

    with Side("sqlite", setup) as bare:
        yield Contest("`likewise import`, the whole process", "bare `executemany`", 0.5, _STORED, ours, theirs, _RATE)


def _empty_database(home: str) -> str:
    path = Path(home, SQLITE_FILE)
    Database.at(parse_url(f"sqlite:///{path}")).close()
    return str(path)
