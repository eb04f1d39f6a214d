"""Template filters. Each shows a dash for a value that there is none of."""

import math
import time
from datetime import UTC, datetime

__all__ = ["age", "duration", "moment", "number", "share"]

NOTHING = "\N{EN DASH}"
_UNITS = ((2 * 86_400, 86_400, "days"), (2 * 3600, 3600, "hours"), (120, 60, "min"), (1, 1, "s"))


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:.3g}"


def share(value: float | None) -> str:
    return NOTHING if value is None else f"{100 * value:.3g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    whole = next((f"{seconds / size:,.0f} {unit}" for least, size, unit in _UNITS if seconds >= least), None)
    return whole or f"{1000 * seconds:.3g} ms"


def age(since: float) -> str:
    return duration(max(time.time() - since, 1))


def moment(seconds: float | None) -> str:
    known = seconds is not None and math.isfinite(seconds)
    return f"{datetime.fromtimestamp(seconds or 0, UTC):%Y-%m-%d %H:%M}" if known else NOTHING
