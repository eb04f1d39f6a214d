"""The one row that says how things stand."""

import secrets
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, select

from likewise.core.data.scale import Scale
from likewise.core.storage import tables
from likewise.core.storage.database import Database
from likewise.core.storage.statements import Statement

if TYPE_CHECKING:
    from likewise.core.settings import Settings


class State(NamedTuple):
    token: str
    active_version: int | None
    epoch: int
    catalogue_revision: int
    catalogue_floor: int
    synced: bool
    accepted: int
    arrivals: int
    next_user: int
    next_item: int
    erasures: int
    unscrubbed: int
    scale_low: float | None
    scale_high: float | None

    @property
    def stored_scale(self) -> Scale | None:
        return None if self.scale_low is None or self.scale_high is None else Scale(self.scale_low, self.scale_high)

    def scale(self, settings: "Settings") -> Scale:
        return settings.scale or self.stored_scale or Scale()


STATE_COLUMNS = [tables.state.c[name] for name in State._fields]
_STATE = Statement(select(*STATE_COLUMNS))


def read_state(connection: Connection) -> State:
    return State(*_STATE.run(connection).fetchone())


def current_state(database: Database) -> State:
    return State(*database.query(_STATE)[0])


def new_revision() -> int:
    """Random, since a counter would repeat itself after a restore and bring old cache entries back to life."""
    return secrets.randbits(62)
