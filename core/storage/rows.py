"""Which rows of the events table count, and how they become arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, FromClause, and_, bindparam, exists, literal_column, or_, select

from likewise.core.arrays import Array, Ints
from likewise.core.data.event_types import EventTypes
from likewise.core.data.events import EventLog
from likewise.core.data.scale import Scale
from likewise.core.storage.statements import Statement, among, listed
from likewise.core.storage.tables import LOADING, SETTLING, USERS_PER_BLOCK, events, imports, users

RECENT_SECONDS = 90 * 86_400
"""Events of this last stretch can be found by their hour."""
NO_ID: ColumnElement[str] = literal_column("''")
"""Not a parameter, so that the database sees that a partial index applies."""


def _published(rows: FromClause) -> ColumnElement[bool]:
    return rows.c.import_id.not_in(select(imports.c.id).where(imports.c.state == LOADING))


PUBLISHED = _published(events)
_later = events.alias("later")
_later_twin = exists().where(
    *(_later.c[name] == events.c[name] for name in ("user_key", "item_key", "type_key", "id")),
    _later.c.arrival > events.c.arrival,
    _published(_later),
)
REPLACED = or_(and_(events.c.id != NO_ID, _later_twin), _later_twin.where(_later.c.time == events.c.time))
LIVE = and_(PUBLISHED, or_(~exists().where(imports.c.state == SETTLING), ~REPLACED))
"""Every reader's condition: not the rows of an unfinished import, nor those that a finished one has yet to remove."""

IN_RANGE = events.c.user_key.between(bindparam("first", 0), bindparam("last", 0))
BLOCK = events.c.user_key.op("/")(literal_column(str(USERS_PER_BLOCK)))
OF_ITEMS = among(BLOCK, "blocks"), among(events.c.item_key, "items")
ROW = np.dtype(
    [("user_key", "i4"), ("item_key", "i4"), ("type_key", "i2"), ("value", "f4"), ("time", "f8"), ("arrival", "i8")]
)
ROW_COLUMNS = [events.c[name] for name in ROW.names or ()]
_USER_SIZES = Statement(select(users.c.key, users.c.written).order_by(users.c.key))


def as_rows(tuples: Iterable[Any], dtype: np.dtype[Any] = ROW) -> Array:
    """In order of arrival."""
    rows = np.fromiter(tuples, dtype)
    return rows.take(rows["arrival"].argsort())


def as_log(rows: Array, user: Ints, item: Ints, n_items: int, codes: Ints, scale: Scale, types: EventTypes) -> EventLog:
    """Rows of a type that the settings no longer know become impressions, which count for nothing."""
    kind = np.where(codes < 0, types.codes["impression"], codes).astype(np.uint8)[rows["type_key"]]
    n_users = int(user.max(initial=0)) + 1
    return EventLog(user, item, kind, rows["value"].copy(), rows["time"].copy(), n_users, n_items, scale, types)


def item_scope(item_keys: Iterable[int], n_users: int, newest_blocks: int = 0) -> dict[str, str]:
    """Parameters for OF_ITEMS; by default over all users."""
    return {"blocks": listed(range(n_users // USERS_PER_BLOCK + 1)[-newest_blocks:]), "items": listed(item_keys)}


def user_ranges(connection: Connection, size: int) -> Iterator[dict[str, int]]:
    """Parameters for IN_RANGE that cover all users, each with about so many events."""
    keys, written = np.fromiter(_USER_SIZES.run(connection), np.dtype((np.int64, 2))).T
    starts = np.flatnonzero(np.diff((written.cumsum() - written) // size, prepend=-1))
    for start, stop in zip(starts, [*starts[1:], len(keys)], strict=False):
        yield {"first": int(keys[start]), "last": int(keys[stop - 1])}
