"""The floor for storing events: rows that are already keys and numbers, into the same table, as durably."""

import sqlite3
import time
from contextlib import closing

import numpy as np

_INSERT = (
    "INSERT INTO events (user_key, item_key, value, time, arrival, hour, type_key, id, import_id) "
    "VALUES (?, ?, ?, ?, ?, ?, 0, '', 0)"
)


def _connect(database):
    connection = sqlite3.connect(database)
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "cache_size=-262144"):
        connection.execute(f"PRAGMA {pragma}")
    return closing(connection)


def _count(connection):
    return connection.execute("SELECT count(*) FROM events").fetchone()[0]


def commits(bench, database, batch, seconds):
    """The held-out events, round and round, stamped now: a commit for each batch."""
    events = list(zip(*(column.tolist() for column in bench.triples("test")), strict=True))
    with _connect(database) as connection:
        before, sent, spent = _count(connection), 0, 0.0
        while spent < seconds:
            now = time.time()
            rows = [(*events[at % len(events)], now, at, int(now // 3600)) for at in range(sent, sent + batch)]
            with bench.clock(), connection:
                connection.executemany(_INSERT, rows)
            sent, spent = sent + batch, spent + bench.seconds
        bench.seconds = spent / sent
        return {"stored": np.array((_count(connection) - before) / sent)}


def whole_file(bench, database):
    """Every event in the file's order, in one transaction."""
    columns = (column.tolist() for column in bench.triples())
    rows = [(*event, 0.0, at, None) for at, event in enumerate(zip(*columns, strict=True))]
    with _connect(database) as connection:
        with bench.clock(per=len(rows)), connection:
            connection.executemany(_INSERT, rows)
        return {"stored": np.array(_count(connection) / len(rows))}
