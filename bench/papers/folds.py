"""Both papers train on four fifths of the ratings. Every figure here is the mean over the five ways to do that."""

from collections.abc import Iterator

from likewise.core.data.events import EventLog
from likewise.core.evaluation.holdout import Holdout
from likewise.core.evaluation.protocol import Protocol
from likewise.core.training.executor import Executor
from likewise.core.training.plan import Plan
from likewise.core.training.training import Training

FOLDS = 5


def folds(log: EventLog, executor: Executor, plan: Plan) -> Iterator[tuple[Holdout, Training]]:
    for train, test in Protocol("random", FOLDS).divide(log):
        holdout = Holdout(train, test)
        yield holdout, Training(holdout.train, plan, executor)
