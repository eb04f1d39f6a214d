"""The items that most users have liked lately."""

import numpy as np
from pydantic import Field

from likewise.core.arrays import Floats
from likewise.core.data.events import EventLog
from likewise.core.data.histories import Histories
from likewise.core.models.base import NO_SCORE, Fitted, Model, Params
from likewise.core.models.popular import popularity, votes
from likewise.core.training.training import Training

DAY = 86_400
# Beyond this many half-lives an event adds under a thousandth of a vote.
HALF_LIVES_THAT_MATTER = 10


class TrendingParams(Params):
    half_life: float = Field(3.0, gt=0, description="Days after which an event counts half.")
    burst: float = Field(3.0, ge=1, description="One user's events of one day count as at most this many.")


class Trending(Model[TrendingParams]):
    name = "trending"
    params_class = TrendingParams
    personal = False
    reads_live = True

    @classmethod
    def fit(cls, training: Training, params: TrendingParams) -> Fitted:
        histories = training.histories
        if not training.log.has_times:
            return Fitted({"trend": popularity(histories)})
        return Fitted({"trend": _decayed_votes(histories, latest_moment(histories), params)})

    def score(self, histories: Histories) -> Floats:
        found = self.current(histories)
        return np.tile(np.where(found > 0, found, NO_SCORE), (len(histories), 1))

    def current(self, histories: Histories) -> Floats:
        """Live counts if the service has any, else those of the training."""
        live = histories.live
        return live.trend if live and live.trend.any() else self.arrays["trend"]


def latest_moment(histories: Histories) -> float:
    """When the data ends. A few events with wrong clocks do not move it."""
    times = histories.time[np.isfinite(histories.time)]
    return float(np.quantile(times, 0.999, method="higher")) if len(times) else 0.0


def trend(recent: EventLog, now: float, params: TrendingParams) -> Floats:
    """For each item of these standing events, a decayed number of users."""
    return _decayed_votes(Histories.of(recent), now, params)


def _decayed_votes(histories: Histories, now: float, params: TrendingParams) -> Floats:
    timed = histories.where(np.isfinite(histories.time))
    # Someone who back-fills a hundred old ratings tells us their taste, not what is current.
    days = (timed.time // DAY).astype(np.int64)
    _, burst_of, burst_size = np.unique(
        (timed.row.astype(np.int64) << 32) + (days - days.min(initial=0)), return_inverse=True, return_counts=True
    )
    share = np.minimum(1, params.burst / burst_size[burst_of])
    decay = np.exp2(np.minimum(timed.time - now, 0) / (params.half_life * DAY))
    return np.bincount(timed.column, votes(timed) * share * decay, timed.n_columns).astype(np.float32)
