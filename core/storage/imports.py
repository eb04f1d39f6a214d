"""The record of each import, and the steps that any process can finish for one that died."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from likewise.core.errors import ConflictError
from likewise.core.storage import keys
from likewise.core.storage.database import Database
from likewise.core.storage.deleting import CHUNK
from likewise.core.storage.rows import PUBLISHED, REPLACED, user_ranges
from likewise.core.storage.state import read_state
from likewise.core.storage.tables import DONE, LOADING, SETTLING, events, imports

_ABANDONED_SECONDS = 900
_GIVEN_UP = -1.0
Scopes = Iterable[ColumnElement[bool]]


@dataclass(frozen=True)
class ImportRecord:
    id: int
    source: str
    accepted: int
    finished: float


def finished_imports(database: Database, n: int = 100) -> list[ImportRecord]:
    """The latest first."""
    columns = imports.c["id", "source", "accepted", "touched_at"]
    with database.read() as connection:
        latest = select(*columns).where(imports.c.state.in_([SETTLING, DONE])).order_by(imports.c.id.desc()).limit(n)
        return [ImportRecord(*row) for row in connection.execute(latest)]


def start_import(database: Database, source: str, n_rows: int) -> tuple[int, int]:
    """Its id, and the first of the places in the order of arrival that are kept for its rows."""
    with database.write() as connection:
        import_id = (connection.scalar(select(func.max(imports.c.id))) or 0) + 1
        name = source.encode(errors="replace").decode()
        connection.execute(
            imports.insert().values(id=import_id, source=name, state=LOADING, accepted=0, touched_at=time.time())
        )
        return import_id, keys.advance(connection, "arrivals", n_rows) - n_rows + 1


def touch(connection: Connection, import_id: int, token: str) -> None:
    """`token` is the state's when the import began."""
    if read_state(connection).token != token:
        raise ConflictError("the database was restored during the import; run it again")
    alive = imports.update().where(imports.c.id == import_id, imports.c.touched_at != _GIVEN_UP)
    if not connection.execute(alive.values(touched_at=time.time())).rowcount:
        raise ConflictError("the import stood still for so long that it was given up; nothing was stored")


def settle(database: Database, import_id: int, scopes: Scopes | None = None) -> None:
    """Remove the rows that a live import replaced, of all users or of those in some scopes."""
    _sweep(database, REPLACED & PUBLISHED, scopes)
    _set_state(database, import_id, DONE)


def discard(database: Database, import_id: int) -> None:
    """Remove the rows of an import, unless it went live."""
    with database.write() as connection:
        loading = imports.update().where(imports.c.id == import_id, imports.c.state == LOADING)
        if not connection.execute(loading.values(touched_at=_GIVEN_UP)).rowcount:
            return
    _sweep(database, events.c.import_id == import_id)
    _set_state(database, import_id, "discarded")


def finish_abandoned(database: Database) -> None:
    with database.read() as connection:
        still = imports.c.touched_at < time.time() - _ABANDONED_SECONDS
        open_ones = select(imports.c.id, imports.c.state).where(imports.c.state.in_([LOADING, SETTLING]), still)
        abandoned = connection.execute(open_ones).all()
    for import_id, state in abandoned:
        (discard if state == LOADING else settle)(database, import_id)


def _set_state(database: Database, import_id: int, state: str) -> None:
    with database.write() as connection:
        connection.execute(imports.update().where(imports.c.id == import_id).values(state=state))


def _sweep(database: Database, doomed: ColumnElement[bool], scopes: Scopes | None = None) -> None:
    if scopes is None:
        with database.read() as connection:
            scopes = [events.c.user_key.between(span["first"], span["last"]) for span in user_ranges(connection, CHUNK)]
    for scope in scopes:
        with database.read() as connection:
            found = connection.execute(select(events.c.user_key).where(scope, doomed).limit(1)).first()
        if found:
            with database.write() as connection:
                connection.execute(events.delete().where(scope, doomed))
            database.give_way()
