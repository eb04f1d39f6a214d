"""Finds new events that have nothing to do with their users, as when ids were shuffled or bots came.

No score on held-out events can: those are then noise too, and a model that has learned noise predicts it best.
"""

from typing import NamedTuple

import numpy as np

from likewise.core.arrays import Bools
from likewise.core.data.events import EventLog
from likewise.core.data.histories import Histories
from likewise.core.evaluation.metrics import Relevant
from likewise.core.models.alternating import unit_rows
from likewise.core.models.ials import Ials, fold_in
from likewise.core.training.executor import Executor
from likewise.core.training.plan import Plan
from likewise.core.training.training import Training

_REFEREE = Plan(("ials",), {"ials": {"factors": 16, "iterations": 5}})
_FEWEST_OLD_EVENTS = 5000
_HARMFUL_SHARE = 0.15
_SAME_CATALOGUE = 0.8
_TAKE_OVER = 2
_CLEAR_PATTERN, _FAINT_SHARE = 0.1, 0.25
_TEST_SHARE, _MOST_TESTS, _FEWEST_TESTS, _FEWEST_USERS, _RIVALS = 0.2, 5000, 200, 20, 16


class Affinity(NamedTuple):
    """How much more often than half the time a hidden item suits its own user better than someone else."""

    edge: float
    error: float

    @property
    def is_clear(self) -> bool:
        return self.edge - 2 * self.error > _CLEAR_PATTERN


def screen(log: EventLog, is_new: Bools, executor: Executor) -> str | None:
    """Why the new events should not be trusted, or None. It errs on the side of trust."""
    n_new = int(np.count_nonzero(is_new))
    if len(log) - n_new < _FEWEST_OLD_EVENTS or n_new < _HARMFUL_SHARE * len(log):
        return None
    old = log.take(~is_new)
    known = np.bincount(old.item, minlength=log.n_items) > 0
    if known[log.item[is_new]].mean() < _SAME_CATALOGUE:  # other data, not the same data gone wrong
        return None
    referee, usual = _own_pattern(old, executor)
    if not usual.is_clear:
        return None
    found = affinity(referee, log, is_new & known[log.item])
    if found.edge + 2 * found.error > _FAINT_SHARE * usual.edge:
        return None
    # Far more data with a pattern of its own is a new data set that happens to use the same ids.
    if n_new > _TAKE_OVER * len(old) and _own_pattern(log.take(is_new), executor)[1].is_clear:
        return None
    return (
        f"the {n_new:,} new events look like shuffled ids or bots: an item suits its own user better than "
        f"someone else in {0.5 + found.edge:.0%} of them (chance is 50%), and in {0.5 + usual.edge:.0%} of earlier ones"
    )


def _own_pattern(log: EventLog, executor: Executor) -> tuple[Ials, Affinity]:
    """A small model of most users' events, and how well it knows the others'."""
    tested = (np.random.default_rng(0).random(log.n_users) < _TEST_SHARE)[log.user]
    referee = Training(log.take(~tested), _REFEREE, executor).model("ials")
    assert isinstance(referee, Ials)
    return referee, affinity(referee, log, tested)


def affinity(referee: Ials, log: EventLog, among: Bools) -> Affinity:
    """Of a sample of these events, each hidden from its user's history."""
    random = np.random.default_rng(0)
    events = np.flatnonzero(among)
    events = random.choice(events, min(int(_TEST_SHARE * len(events)), _MOST_TESTS), replace=False)
    hidden = Relevant.of(log.user[events], log.item[events], log.n_users)
    theirs = log.take((hidden.sizes > 0)[log.user])
    histories = Histories.of(theirs.take(~hidden.holds(theirs.user, theirs.item)))
    users, user = np.unique(log.user[events], return_inverse=True)
    histories, item = histories.rows(users), log.item[events]
    tastes = unit_rows(fold_in(referee.params.interests(histories).without_zeros(), referee.params, referee.fitted))
    user, item = (each[tastes.any(axis=1)[user]] for each in (user, item))
    if len(user) < _FEWEST_TESTS or len(np.unique(user)) < _FEWEST_USERS:
        return Affinity(0, np.inf)
    # Rivals are drawn as the events' own users are, and lack the item as they do: mere chance then gives a half.
    rival = random.choice(user, (len(user), _RIVALS))
    fair = (rival != user[:, None]) & ~Relevant(histories.indptr, histories.column).holds(rival, item[:, None])
    wins = np.sign(np.einsum("erf,ef->er", tastes[user][:, None] - tastes[rival], referee.arrays["items"][item]))
    edges = (wins * fair).sum(axis=1)[fair.any(axis=1)] / fair.sum(axis=1)[fair.any(axis=1)] / 2
    return Affinity(float(edges.mean()), float(edges.std() / len(edges) ** 0.5)) if len(edges) else Affinity(0, np.inf)
