"""Click-through and conversion, from the events that carry a list's request id."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sqlalchemy import case, func, select

from likewise.core.data.goal import ANY
from likewise.core.storage.database import Database
from likewise.core.storage.rows import LIVE
from likewise.core.storage.tables import arms, event_types, events, traffic
from likewise.core.storage.traffic import ARM_LENGTH, MINUTE_LENGTH

if TYPE_CHECKING:
    from likewise.core.settings import Settings

FACETS = ("model", "version", "placement")
_CLICKS = ("click", "view")
_Z = 1.96


@dataclass(frozen=True)
class Rate:
    """With its 95% interval."""

    rate: float
    low: float
    high: float


@dataclass(frozen=True)
class Outcome:
    model: str | None
    version: str | None
    placement: str | None
    lists: int
    clicked: int
    converted: int
    click_through: Rate
    conversion: Rate


@dataclass(frozen=True)
class Comparison:
    """The lists of the `split` setting's two models, and the second's rates less the first's."""

    first: Outcome
    second: Outcome
    click_through: Rate
    conversion: Rate


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    split: Comparison | None


@dataclass
class _Tally:
    lists: int = 0
    clicked: Counter[int] = field(default_factory=Counter)
    """Lists, by user."""
    converted: Counter[int] = field(default_factory=Counter)

    def outcome(self, *facets: Any) -> Outcome:
        model, version, placement = facets
        rates = _rate(self.clicked, self.lists), _rate(self.converted, self.lists)
        return Outcome(model, version, placement, self.lists, self.clicked.total(), self.converted.total(), *rates)


def outcome_report(
    database: Database, settings: "Settings", since: float, until: float, by: Collection[str] = FACETS
) -> Report:
    """For the lists served between two times, to the minute. A conversion is a purchase, or the `goal` type."""
    minutes = max(0, int(since // 60)), min(16**MINUTE_LENGTH - 1, max(0, int(until // 60)))
    conversions = ["purchase" if settings.goal in (None, ANY) else str(settings.goal)]
    arm_id = func.substr(events.c.request_id, 1, ARM_LENGTH).label("arm_id")
    minute = func.substr(events.c.request_id, ARM_LENGTH + 1, MINUTE_LENGTH)
    served = select(arms, func.sum(traffic.c.lists).label("lists")).join(traffic, traffic.c.arm_id == arms.c.id)
    answered = select(arm_id, events.c.user_key, _lists_with(_CLICKS), _lists_with(conversions)).where(
        events.c.request_id > "", minute.between(f"{minutes[0]:07x}", f"{minutes[1]:07x}"), LIVE
    )
    groups: dict[tuple[Any, ...], _Tally] = {}
    sides = {model: _Tally() for model in settings.split or ()}
    tallies_of_arm = {}
    with database.read() as connection:
        for arm in connection.execute(served.where(traffic.c.minute.between(*minutes)).group_by(arms.c.id)):
            group = groups.setdefault(tuple(getattr(arm, name) if name in by else None for name in FACETS), _Tally())
            tallies_of_arm[arm.id] = [group, sides[arm.model]] if arm.split and arm.model in sides else [group]
            for tally in tallies_of_arm[arm.id]:
                tally.lists += int(arm.lists)
        for found, user, clicked, converted in connection.execute(answered.group_by(arm_id, events.c.user_key)):
            for tally in tallies_of_arm.get(found, ()):
                tally.clicked[user] += clicked
                tally.converted[user] += converted
    outcomes = sorted((tally.outcome(*facets) for facets, tally in groups.items()), key=lambda row: -row.lists)
    if not settings.split:
        return Report(outcomes, None)
    first, second = (sides[model].outcome(model, None, None) for model in settings.split)
    gains = _difference(first.click_through, second.click_through), _difference(first.conversion, second.conversion)
    return Report(outcomes, Comparison(first, second, *gains))


def _lists_with(types: Sequence[str]) -> Any:
    typed = events.c.type_key.in_(select(event_types.c.key).where(event_types.c.name.in_(types)))
    return func.count(case((typed, events.c.request_id)).distinct())


def _rate(by_user: Counter[int], lists: int) -> Rate:
    """Wilson's interval. One user's clicks are not independent, so the sample counts as smaller by Σc² / Σc."""
    hits = by_user.total()
    if not lists:
        return Rate(0, 0, 1)
    rate = min(1, hits / lists)
    n = lists * hits / sum(count**2 for count in by_user.values()) if hits else lists
    centre, spread = rate + _Z**2 / (2 * n), _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    shrink = 1 + _Z**2 / n
    return Rate(rate, min(rate, max(0, (centre - spread) / shrink)), max(rate, min(1, (centre + spread) / shrink)))


def _difference(first: Rate, second: Rate) -> Rate:
    """Newcombe's interval, from the two Wilson intervals."""
    gain = second.rate - first.rate
    below = math.hypot(second.rate - second.low, first.high - first.rate)
    above = math.hypot(second.high - second.rate, first.rate - first.low)
    return Rate(gain, gain - below, gain + above)
