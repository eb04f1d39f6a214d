"""How much each entry of a history says."""

import numpy as np

from likewise.core.arrays import Doubles, Floats, Longs
from likewise.core.kernels.compile import kernel


@kernel
def interest(
    indptr: Longs,
    rating: Floats,
    strength: Floats,
    count: Floats,
    disliked_below: float,
    top: float,
    dislike: float,
    rating_slope: float,
    type_power: float,
    count_power: float,
) -> Floats:
    """About 1 for a top rating or a purchase. A count is judged against the user's other counts."""
    weight = np.empty(len(rating), np.float32)
    for row in range(len(indptr) - 1):
        counted, count_sum = 0, 0.0
        for at in range(indptr[row], indptr[row + 1]):
            if np.isnan(rating[at]) and strength[at] > 0:
                weight[at] = (1 + np.log(count[at])) ** count_power if count[at] > 1 else 1.0
                counted += 1
                count_sum += weight[at]
        for at in range(indptr[row], indptr[row + 1]):
            if rating[at] < disliked_below or strength[at] < 0:
                weight[at] = dislike
            elif np.isnan(rating[at]):
                weight[at] *= counted / count_sum * (1.0 if strength[at] == 1 else strength[at] ** type_power)
            else:
                weight[at] = 1 - rating_slope * (top - rating[at]) / (top - disliked_below)
    return weight


@kernel
def recency(indptr: Longs, time: Doubles, span: float) -> Floats:
    """exp(-k / span) for the entry that k others followed. Entries with one time share their weights evenly."""
    weight = np.zeros(len(time), np.float32)
    decay = np.exp(-1 / span)
    for row in range(len(indptr) - 1):
        times, out = time[indptr[row] : indptr[row + 1]], weight[indptr[row] : indptr[row + 1]]
        order = np.argsort(times)
        stop, current = len(order), 1.0
        while stop > 0 and current > 0.01:
            start, shared = stop, 0.0
            while start > 0 and times[order[start - 1]] == times[order[stop - 1]]:
                start -= 1
                shared += current
                current *= decay
            for place in range(start, stop):
                out[order[place]] = shared / (stop - start)
            stop = start
    return weight
