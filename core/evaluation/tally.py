"""Every figure is a ratio of two sums over users, so one bootstrap gives an interval for them all."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from likewise.core.arrays import Array, Doubles

_RESAMPLES = 1000
# Resampling groups of users estimates the same spread as resampling users, at a cost that does not grow.
_MAX_GROUPS = 1000
_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None
    """The 95% interval, where there is one."""

    def root(self) -> "Estimate":
        return Estimate(self.value**0.5, self.low and self.low**0.5, self.high and self.high**0.5)


class Tally:
    """Sums by user, under a name. A user's folds and ratings stay together, as they are not independent."""

    def __init__(self, n_users: int, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._n_groups = min(n_users, _MAX_GROUPS)
        self._group = self._random.permutation(n_users) % self._n_groups
        self._sums: dict[tuple[str, ...], Doubles] = defaultdict(lambda: np.zeros((2, self._n_groups)))

    def add(self, name: tuple[str, ...], users: Array, value: Array, weight: Array | None = None) -> None:
        """The figure will be Σ value / Σ weight. Each weight is 1 by default."""
        group, sums = self._group[users], self._sums[name]
        sums[0] += np.bincount(group, value, self._n_groups)
        sums[1] += np.bincount(group, weight, self._n_groups)

    def estimates(self) -> dict[tuple[str, ...], Estimate]:
        """Those that have any weight. All see the same resamples."""
        sums = {name: both for name, both in self._sums.items() if both[1].any()}
        if not sums:
            return {}
        drawn = self._random.integers(self._n_groups, size=(_RESAMPLES, self._n_groups))
        cells = drawn + self._n_groups * np.arange(_RESAMPLES)[:, None]
        times_drawn = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
        resampled = np.concatenate(list(sums.values())) @ times_drawn.T.astype(np.float64)
        found = {}
        for (name, (value, weight)), values, weights in zip(sums.items(), resampled[::2], resampled[1::2], strict=True):
            ratios = values[weights > 0] / weights[weights > 0]
            # One user resamples to nothing but themselves, which would look like certainty.
            interval = np.percentile(ratios, _PERCENTILES).tolist() if np.count_nonzero(weight) > 1 else ()
            found[name] = Estimate(float(value.sum() / weight.sum()), *interval)
        return found
