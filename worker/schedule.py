"""When to train in the background."""

from likewise.core.settings import Settings
from likewise.core.storage.trainings import FAILED, TrainingRecord
from likewise.core.storage.versions import VersionRecord

_FEWEST_EVENTS, _SHARE_OF_LIVE = 200, 0.02
_QUIET, _LONGEST_WAIT = 10, 60
_REST = 3
"""A trainer rests so many times as long as it has worked."""
_RETRY_AFTER = 600


class Schedule:
    """Ask it every second or so. All times are by the database's clock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._first_asked: float | None = None
        self._last_change = (-1, 0.0)
        self._due_since: float | None = None

    def trigger(self, now: float, accepted: int, last: TrainingRecord | None, live: VersionRecord | None) -> str | None:
        """Why a training should start now, if one should. `accepted` is the count of changed events."""
        self._first_asked = self._first_asked or now
        if accepted != self._last_change[0]:
            self._last_change = accepted, now
        reason = self._reason(now, accepted, last, live, self._first_asked)
        self._due_since = (self._due_since or now) if reason else None
        # One import is often followed by another, or by a request to train.
        if self._due_since and (now - self._last_change[1] >= _QUIET or now - self._due_since >= _LONGEST_WAIT):
            return reason
        return None

    def _reason(
        self, now: float, accepted: int, last: TrainingRecord | None, live: VersionRecord | None, began: float
    ) -> str | None:
        settings = self._settings
        if not settings.retrain or (live and live.pinned) or (last and last.finished is None):
            return None
        ended = last.finished if last and last.finished else began
        if last and last.started and now - ended < _REST * (ended - last.started):
            return None
        if last and last.state == FAILED and last.accepted and now - ended >= _RETRY_AFTER:
            return "retry"
        # Counted from the last try, so that what was rejected or cancelled is not tried again unchanged.
        changed = accepted - (last.accepted if last else 0)
        if changed >= (settings.retrain_events or max(_FEWEST_EVENTS, _SHARE_OF_LIVE * (live.events if live else 0))):
            return "events" if live else "first"
        behind = accepted != (live.basis["accepted"] if live else 0)
        return "schedule" if behind and now - ended >= 3600 * settings.retrain_hours else None
