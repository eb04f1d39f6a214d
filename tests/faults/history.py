"""What the clients saw, and the promises that it must bear out. Times are the clients' one monotonic clock."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

LENGTH = 10
LIST, PROBE, BUY, HIDE, SHOW = "list", "probe", "buy", "hide", "show"
UNREACHABLE, REFUSED, DEGRADED = "unreachable", "refused", "degraded"


@dataclass
class Call:
    kind: str
    subject: str
    """A user, an item, or a probe's path."""
    api: int
    began: float
    ended: float
    status: int | None
    """None if no answer came."""
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict, repr=False)
    sent: list = field(default_factory=list)

    @property
    def ok(self):
        return self.status == 200

    @property
    def is_exact(self):
        return self.ok and not self.body.get("degraded")

    @property
    def items(self):
        return [entry["item"] for entry in self.body.get("items", ())]

    @property
    def scored(self):
        return [(entry["item"], entry["score"]) for entry in self.body["items"]]


@dataclass
class Span:
    """A fault, from its injection until the service had recovered."""

    name: str
    began: float
    ended: float = inf
    excuses: set = field(default_factory=set)
    """Pairs of what may go wrong meanwhile, and at which API."""

    def covers(self, call):
        return call.ended >= self.began and call.began <= self.ended


def violations(calls, spans, stored, lists_of):
    """`stored` has the ids of the events in the database, and `lists_of[version][probe]` the list that is right."""
    found = [*_failures(calls, spans), *_lost(calls, stored), *_stale(calls), *_mixed(calls, lists_of)]
    during = [", ".join(span.name for span in spans if span.covers(call)) or "no fault" for call, _ in found]
    return [f"{what} (during {fault}; {call})" for (call, what), fault in zip(found, during, strict=True)]


def _failures(calls, spans):
    for call in calls:
        if call.status is None:
            mishap = UNREACHABLE
        elif call.status == 503 and call.kind not in (LIST, PROBE) and "Retry-After" in call.headers:
            mishap = REFUSED
        elif call.ok:
            mishap = DEGRADED if call.body.get("degraded") else None
        else:
            mishap = f"status {call.status}"
        if mishap and not any(span.covers(call) and (mishap, call.api) in span.excuses for span in spans):
            yield call, f"failed: {mishap}"
        if call.ok and call.kind in (LIST, PROBE) and not len(call.items) == len(set(call.items)) == LENGTH:
            yield call, f"short: not {LENGTH} different items"


def _lost(calls, stored):
    for call in calls:
        kept = [event["id"] in stored for event in call.sent]
        if call.ok and not all(kept):
            yield call, "lost: an acknowledged event is not stored"
        elif any(kept) and not all(kept):
            yield call, "torn: a part of a batch is stored"


def _stale(calls):
    """Nothing is listed that the user had bought, or that was hidden, before the list was asked for."""
    bought, hidden = {}, defaultdict(list)
    for call in sorted(calls, key=lambda call: call.began):
        if call.kind == BUY and call.ok:
            bought.setdefault((call.subject, call.sent[0]["item"]), call.ended)
        elif call.kind == HIDE and call.ok:
            hidden[call.subject].append([call.ended, inf])
        elif call.kind == SHOW:  # even unanswered, it may have taken effect
            for stretch in hidden[call.subject]:
                stretch[1] = min(stretch[1], call.began)
    for call in calls:
        for item in call.items if call.is_exact else ():
            if bought.get((call.subject, item), inf) < call.began:
                yield call, f"stale: {item} was bought"
            if any(start < call.began and call.ended < end for start, end in hidden[item]):
                yield call, f"stale: {item} was hidden"


def _mixed(calls, lists_of):
    for call in calls:
        if call.is_exact and call.kind in (LIST, PROBE):
            version = call.body["version"]
            if version not in lists_of:
                yield call, f"unpublished: version {version} was served"
            elif call.kind == PROBE and call.scored != lists_of[version][call.subject]:
                yield call, f"mixed: this is not version {version}'s list"
