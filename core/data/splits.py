"""Ways to hold events out. Each returns a mask over a log of standing events."""

import numpy as np

from likewise.core.arrays import Bools, Doubles
from likewise.core.data.events import EventLog
from likewise.core.kernels.events import pair_hashes


def pair_lots(log: EventLog, seed: int) -> Doubles:
    """A random number in [0, 1) that all events of one user and item share."""
    return pair_hashes(log.user, log.item, seed)


def random_share(log: EventLog, low: float, high: float, seed: int) -> Bools:
    """Whole (user, item) pairs at random. Shares that do not overlap make folds."""
    lots = pair_lots(log, seed)
    return (low <= lots) & (lots < high)


def latest_period(log: EventLog, share: float) -> Bools:
    """About this share of the events: all that came after one moment."""
    if not len(log):
        return np.zeros(0, np.bool_)
    moment = np.quantile(log.time, 1 - share, method="lower")
    later: Bools = log.time > moment
    return later if later.any() or log.time.min() == moment else log.time == moment


def last_of_each_user(log: EventLog, seed: int) -> Bools:
    """All events of each user's latest item, for users with at least two. A hash breaks ties in time."""
    latest = np.full(log.n_users, -np.inf)
    np.maximum.at(latest, log.user, log.time)
    lots = pair_lots(log, seed)
    drawn = np.full(log.n_users, -1.0)
    at_end = log.time == latest[log.user]
    np.maximum.at(drawn, log.user[at_end], lots[at_end])
    held: Bools = lots == drawn[log.user]
    has_others = np.bincount(log.user[~held], minlength=log.n_users) > 0
    return held & has_others[log.user]
