"""The checker finds each kind of broken promise, and only what no fault excuses."""

import pytest

from tests.faults.history import BUY, DEGRADED, HIDE, LIST, PROBE, REFUSED, SHOW, UNREACHABLE, Call, Span, violations

ITEMS = list("abcdefghij")
LISTS_OF = {"1": {"p": [(item, 1.0) for item in ITEMS]}, "2": {"p": [(item, 2.0) for item in ITEMS]}}
RETRY = {"Retry-After": "2"}
OUTAGE = Span("outage", 10, 20, {(REFUSED, 0), (DEGRADED, 0), (UNREACHABLE, 0)})


def listed(at, kind=LIST, subject="u", items=ITEMS, version="1", degraded=False):
    body = {"items": [{"item": item, "score": 1.0} for item in items], "version": version, "degraded": degraded}
    return Call(kind, subject, 0, at, at + 1, 200, body)


def wrote(at, kind=BUY, subject="u", status=200, ids=("kept",), headers=None, api=0):
    sent = [{"id": name, "item": "a"} for name in ids] if kind == BUY else []
    return Call(kind, subject, api, at, at + 1, status, {}, headers or {}, sent)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([wrote(0, ids=["gone"])], "lost"),
        ([wrote(12, ids=["gone"], status=None)], None),
        ([wrote(12, ids=["kept", "gone"], status=None)], "torn"),
        ([wrote(0), listed(2)], "stale"),
        ([wrote(0), listed(0.5), listed(2, subject="other"), listed(12, degraded=True)], None),
        ([wrote(0, HIDE, "a"), listed(2), wrote(4, SHOW, "a")], "stale"),
        ([wrote(0, HIDE, "a"), listed(2), wrote(2.5, SHOW, "a"), listed(5)], None),
        ([listed(0, PROBE, "p", version="2")], "mixed"),
        ([listed(0, PROBE, "p")], None),
        ([listed(0, version="3")], "unpublished"),
        ([listed(0, items=[*ITEMS[:9], "a"])], "short"),
        ([listed(0, degraded=True)], "failed"),
        ([wrote(12, status=503, headers=RETRY)], None),
        ([wrote(12, status=503)], "failed"),
        ([wrote(12, status=500, headers=RETRY)], "failed"),
        ([wrote(12, status=None, api=1)], "failed"),
        ([wrote(22, status=503, headers=RETRY)], "failed"),
        ([wrote(12, LIST, status=503, headers=RETRY)], "failed"),
    ],
)
def test_a_planted_history_gets_its_verdict(calls, expected):
    found = violations(calls, [OUTAGE], {"kept"}, LISTS_OF)
    assert [text.partition(":")[0] for text in found] == ([expected] if expected else [])
