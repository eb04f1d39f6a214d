"""One time, as files and HTTP requests give it. Inside, a time is Unix microseconds."""

import math
import re
import time
from datetime import UTC, datetime, timedelta

from likewise.core.errors import InputError

SECOND = 1_000_000
DAY = 86_400 * SECOND
MILLISECONDS_FROM = 5e11
"""Read as milliseconds this is 1985. Anything less is seconds, so that a date far ahead is not taken for the 1970s."""
TOO_LATE = "is in the future"
TOO_EARLY = "is before 1970"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*)?")


def latest_allowed() -> int:
    """A day ahead, for clocks that are off and for local times without a zone."""
    return time.time_ns() // 1000 + DAY


def from_iso(text: str) -> int | None:
    """ISO 8601, in UTC if it has no zone."""
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").rstrip())
    except ValueError:
        return None
    return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND


def parse_time(value: str | float) -> int:
    """ISO 8601, or Unix time in seconds or milliseconds."""
    moment: float | None
    if isinstance(value, bool):
        moment = None
    elif not isinstance(value, str):
        moment = _from_unix(value)
    elif _NUMBER.fullmatch(value):
        # Eight digits are ISO 8601's 20260501 if they can be.
        moment = (len(value) == 8 and from_iso(value)) or _from_unix(float(value))
    else:
        moment = from_iso(value)
    if moment is None or (isinstance(moment, float) and math.isnan(moment)):
        raise InputError(f"{value!r:.40} is neither ISO 8601 nor Unix time", field="time")
    if not 0 <= moment <= latest_allowed():
        raise InputError(f"{value!r:.40} {TOO_EARLY if moment < 0 else TOO_LATE}", field="time")
    return round(moment)


def format_time(moment: int) -> str:
    return (_EPOCH + timedelta(microseconds=moment)).isoformat().replace("+00:00", "Z")


def _from_unix(number: float) -> float:
    return number * (1000 if number >= MILLISECONDS_FROM else SECOND)
