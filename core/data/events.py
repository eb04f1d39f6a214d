"""Events as arrays."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from likewise.core.arrays import Array, Bools, Doubles, Floats, Ints, Longs
from likewise.core.data.event_types import IMPRESSION, RATING, EventTypes
from likewise.core.data.ids import IdMap
from likewise.core.data.scale import Scale
from likewise.core.kernels import events as kernels

NO_TIME = -np.inf
"""The time of an event that has none, so that it counts as oldest."""


@dataclass(frozen=True)
class EventLog:
    """Events in order of arrival, with users and items numbered. Equal rows of a type add up."""

    user: Ints
    item: Ints
    kind: NDArray[np.uint8]
    """Codes of `types`."""
    value: Floats
    """The rating, or else the count."""
    time: Doubles
    """Unix seconds, or NO_TIME."""
    n_users: int
    n_items: int
    scale: Scale = field(default_factory=Scale)
    types: EventTypes = field(default_factory=EventTypes)

    def __len__(self) -> int:
        return len(self.user)

    @property
    def is_rating(self) -> Bools:
        return np.equal(self.kind, self.types.codes[RATING])

    @property
    def has_times(self) -> bool:
        """Whether times put most of the events in some order."""
        timed = self.time[self.time > NO_TIME]
        return 2 * len(timed) > len(self) and bool(timed.min() < timed.max())

    def take(self, which: Array) -> "EventLog":
        """The events of a mask or of positions, numbered as before."""
        return replace(
            self,
            user=self.user[which],
            item=self.item[which],
            kind=self.kind[which],
            value=self.value[which],
            time=self.time[which],
        )

    def without_impressions(self) -> "EventLog":
        shown = self.kind == self.types.codes[IMPRESSION]
        return self.take(~shown) if shown.any() else self

    def pair_order(self) -> Longs:
        """Positions sorted by user, then item, then arrival. Items may be -1."""
        if self.n_users == 1:
            return np.argsort(self.item, kind="stable")
        _, by_item = kernels.group_by(self.item + 1, self.n_items + 1, np.arange(len(self)))
        return kernels.group_by(self.user, self.n_users, by_item)[1]

    def stands(self) -> Bools:
        """False for take-backs, what they take back, and ratings and likes that a later one replaced."""
        types = self.types
        return kernels.standing(
            self.pair_order(),
            self.user,
            self.item,
            self.kind,
            self.time,
            types.slot,
            types.clears,
            types.single,
        )

    def standing(self) -> "EventLog":
        stands = self.stands()
        return self if stands.all() else self.take(stands)

    def in_columns(self, column_of_item: Ints, n_columns: int) -> "EventLog":
        """Standing events with items mapped, many to one, to a model's columns; those at -1 are dropped."""
        mapped = replace(self, item=column_of_item[self.item], n_items=n_columns)
        return mapped if mapped.item.min(initial=0) >= 0 else mapped.take(mapped.item >= 0)


@dataclass(frozen=True)
class Events:
    """A log with the ids that its numbers stand for."""

    log: EventLog
    users: IdMap
    items: IdMap
    basket: Ints | None = None
    """A number for each event's order or visit, -1 for none."""
    summary: str = ""
    """One line on how the source was read."""

    def __len__(self) -> int:
        return len(self.log)
