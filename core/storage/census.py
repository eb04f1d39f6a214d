"""A look at the stored data, for the doctor and the console, that never reads every event."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from likewise.core.data.event_types import IMPRESSION
from likewise.core.storage.database import Database
from likewise.core.storage.rows import LIVE
from likewise.core.storage.tables import event_types, events, items, users

SAMPLE = 100_000


@dataclass(frozen=True)
class Census:
    events: int
    """Without impressions, and at most SAMPLE."""
    users: int
    """Of those events."""
    catalogued: int
    uncatalogued: int
    """Items that only events name."""
    examples: list[str]
    """Of those."""


def take_census(database: Database) -> Census:
    impression = select(event_types.c.key).where(event_types.c.name == IMPRESSION)
    sample = select(events.c.user_key).where(LIVE, events.c.type_key.not_in(impression)).limit(SAMPLE).subquery()
    present = items.c.revision.is_not(None) & ~items.c.deleted
    stray = (
        present & items.c.record.is_(None) & items.c.id.not_in(select(items.c.group_id).where(items.c.group_id > ""))
    )
    with database.read() as connection:

        def count(condition: ColumnElement[bool]) -> int:
            return connection.execute(select(func.count()).where(condition)).scalar_one()

        n_events, n_users = connection.execute(select(func.count(), func.count(sample.c.user_key.distinct()))).one()
        examples = list(connection.scalars(select(items.c.id).where(stray).order_by(items.c.key).limit(3)))
        return Census(n_events, n_users, count(present & items.c.record.is_not(None)), count(stray), examples)


def newest_users(database: Database, n: int) -> list[str]:
    has_events = select(events.c.user_key).where(events.c.user_key == users.c.key, LIVE).exists()
    with database.read() as connection:
        return list(connection.scalars(select(users.c.id).where(has_events).order_by(users.c.key.desc()).limit(n)))
