"""Deleting events, merging users and erasing them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from likewise.core.errors import InputError
from likewise.core.storage import keys
from likewise.core.storage.database import Database
from likewise.core.storage.events import EVENT_COLUMNS, NAMED_EVENTS, Submission, record
from likewise.core.storage.rows import IN_RANGE, LIVE, PUBLISHED, user_ranges
from likewise.core.storage.state import new_revision, read_state
from likewise.core.storage.statements import among, insert_rows, listed
from likewise.core.storage.tables import erased_users, event_types, events, items, users

CHUNK = 25_000
"""The events that one write transaction may span, so that others soon get their turn."""
_QUICK_SCRUB_USERS = 20_000


@dataclass(frozen=True)
class Selection:
    """The events that meet every condition given."""

    users: Sequence[str] = ()
    items: Sequence[str] = ()
    types: Sequence[str] = ()
    import_id: int | None = None
    since: float | None = None
    until: float | None = None
    """Not included."""

    def conditions(self) -> list[ColumnElement[bool]]:
        """All but that on users."""
        found: list[ColumnElement[bool]] = []
        if self.items:
            named = items.c.id.in_(self.items) | items.c.group_id.in_(self.items)
            found.append(events.c.item_key.in_(select(items.c.key).where(named).correlate(None)))
        if self.types:
            typed = select(event_types.c.key).where(event_types.c.name.in_(self.types))
            found.append(events.c.type_key.in_(typed.correlate(None)))
        if self.import_id is not None:
            found.append(events.c.import_id == self.import_id)
        if self.since is not None:
            found.append(events.c.time >= self.since)
        if self.until is not None:
            found.append(events.c.time < self.until)
        return found


@dataclass(frozen=True)
class Deletion:
    events: int
    users: int


def delete_events(database: Database, selection: Selection, dry_run: bool = False) -> Deletion:
    """In short transactions, a few users at a time: if it is cut short, running it again finishes it."""
    if selection == Selection():
        raise InputError("say which events to delete: by user, item, type, import or time")
    with database.read() as connection:
        if selection.users:
            found = keys.find_users(connection, selection.users).values()
            spans = [{"first": user.key, "last": user.key} for user in found]
        else:
            spans = list(user_ranges(connection, CHUNK))
    chosen = [IN_RANGE, *selection.conditions()]
    counts = select(events.c.user_key, func.count()).where(*chosen, LIVE).group_by(events.c.user_key)
    n_events = n_users = 0
    for span in spans:
        with database.read() as connection:
            affected = connection.execute(counts, span).all()
        if affected and not dry_run:
            with database.write() as connection:
                affected = connection.execute(counts, span).all()
                connection.execute(events.delete().where(*chosen, PUBLISHED), span)
                outdate = users.update().where(among(users.c.key, "keys")).values(revision=new_revision())
                connection.execute(outdate, {"keys": listed(key for key, _ in affected)})
                keys.advance(connection, "accepted", sum(count for _, count in affected))
            database.give_way()
        n_events += sum(count for _, count in affected)
        n_users += len(affected)
    return Deletion(n_events, n_users)


def erase_user(database: Database, user: str) -> int | None:
    """Remove the user's events and id. Returns their key, which goes on the list that versions mask."""
    with database.write() as connection:
        if found := keys.find_users(connection, [user]).get(user):
            remove_users(connection, [found.key])
        keys.advance(connection, "unscrubbed")  # a guest who was merged, or whose events expired, has left traces too
        n_users = read_state(connection).next_user
    if n_users <= _QUICK_SCRUB_USERS:
        scrub(database)
    elif database.is_sqlite:
        database.empty_log()  # This zeroes the row itself. Stray copies are rare, and wait for the next scrub.
    return found.key if found else None


def merge_users(database: Database, guest: str, account: str) -> int:
    """Give the guest's events to the account, and forget the guest. Returns how many there were."""
    if guest == account:
        raise InputError("a user cannot be merged into themselves", field="from")
    with database.write() as connection:
        found = keys.find_users(connection, [guest]).get(guest)
        if found is None:
            return 0
        theirs = select(*EVENT_COLUMNS).select_from(NAMED_EVENTS).where(events.c.user_key == found.key, LIVE)
        moved: list[Any] = [(account, *row[1:]) for row in connection.execute(theirs.order_by(events.c.arrival))]
        remove_users(connection, [found.key])
        record(connection, [Submission(moved)])
    return len(moved)


def remove_users(connection: Connection, user_keys: Sequence[int]) -> None:
    chosen = {"keys": listed(user_keys)}
    removed = connection.execute(events.delete().where(among(events.c.user_key, "keys")), chosen).rowcount
    connection.execute(users.delete().where(among(users.c.key, "keys")), chosen)
    keys.advance(connection, "accepted", removed)
    erasure, now = keys.advance(connection, "erasures"), time.time()
    insert_rows(connection, erased_users, erased_users.c.keys(), ((key, erasure, now) for key in user_keys))


def scrub(database: Database) -> None:
    """Clear erased ids out of SQLite's files. While a long read is open the log stays, and a later call does it."""
    with database.read() as connection:
        due = read_state(connection).unscrubbed
    if not due:
        return
    if database.is_sqlite:
        if not database.empty_log():
            return
        # `secure_delete` zeroes a deleted row, but not the copies left behind when rows moved between pages.
        with database.write() as connection:
            for sql in (
                "CREATE TEMP TABLE kept AS SELECT * FROM users",
                "DELETE FROM users",
                "INSERT INTO users SELECT * FROM kept",
                "DROP TABLE kept",
            ):
                connection.exec_driver_sql(sql)
        if not database.empty_log():
            return
    with database.write() as connection:
        keys.advance(connection, "unscrubbed", -min(due, read_state(connection).unscrubbed))
