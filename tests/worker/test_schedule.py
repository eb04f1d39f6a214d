"""When background training starts, on a simulated clock."""

from types import SimpleNamespace as Record

import pytest

from likewise.core.settings import load_settings
from likewise.worker.schedule import Schedule

LIVE = Record(pinned=False, events=100_000, basis={"accepted": 100_000})
PINNED = Record(**{**vars(LIVE), "pinned": True})
DAY = 86400


def last(state="succeeded", accepted=100_000, took=1):
    return Record(state=state, accepted=accepted, started=1000 - took, finished=None if state == "running" else 1000)


def first_start(accepted, last, live, **settings):
    """The trigger, and how many seconds after the last training it fires."""
    schedule = Schedule(load_settings(**settings))
    for second in [*range(700), *range(DAY, DAY + 100)]:
        count = accepted(second) if callable(accepted) else accepted
        if trigger := schedule.trigger(1000 + second, count, last, live):
            return trigger, second
    return None


@pytest.mark.parametrize(
    ("accepted", "last", "live", "expected"),
    [
        (0, None, None, None),
        (199, None, None, ("schedule", DAY)),
        (200, None, None, ("first", 10)),
        (100_000, last(), LIVE, None),
        (101_999, last(), LIVE, ("schedule", DAY)),
        (102_000, last(), LIVE, ("events", 10)),
        (lambda second: 102_000 + second, last(), LIVE, ("events", 63)),
        (102_000, last(took=100), LIVE, ("events", 300)),
        (200_000, last("running"), LIVE, None),
        (200_000, last(), PINNED, None),
        (200_000, last("rejected", 200_000), LIVE, ("schedule", DAY)),
        (200_000, last("failed", 200_000), LIVE, ("retry", 600)),
    ],
)
def test_when_a_training_starts(accepted, last, live, expected):
    assert first_start(accepted, last, live) == expected


def test_settings_move_the_thresholds():
    assert first_start(200_000, last(), LIVE, retrain=False) is None
    assert first_start(100_005, last(), LIVE, retrain_events=5) == ("events", 10)
    assert first_start(100_001, last(), LIVE, retrain_hours=0.1) == ("schedule", 360)
