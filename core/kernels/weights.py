"""How much each entry of a history says."""

import numpy as np

from likewise.core.arrays import Doubles, Floats, Longs
from likewise.core.kernels.compile import kernel
from likewise.core.kernels.ordering import ascending

NEGLIGIBLE = 0.01
"""Events that have faded to less than this are left out of a sequence."""
DAY = 86_400
_LONGEST_PAUSE = 30 * DAY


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
def fading(time: Doubles, span: float, pause: float) -> Floats:
    """For events in time order: what is left of the weight of earlier ones once each has come."""
    fade = np.full(len(time), np.exp(-1 / span), np.float32)
    for at in range(1, len(time) if pause else 0):
        gap = time[at] - time[at - 1]
        if gap > 0:
            fade[at] = np.exp(-(1 + pause * np.log1p(min(gap, _LONGEST_PAUSE) / 60)) / span)
    return fade


@kernel
def recency(indptr: Longs, time: Doubles, span: float, pause: float) -> Floats:
    """What is left of each entry's weight after the latest. Entries with one time share their weights evenly."""
    weight = np.zeros(len(time), np.float32)
    for row in range(len(indptr) - 1):
        times, out = time[indptr[row] : indptr[row + 1]], weight[indptr[row] : indptr[row + 1]]
        order, in_order = ascending(times), np.empty(len(times))
        for place in range(len(order)):
            in_order[place] = times[order[place]]
        fade = fading(in_order, span, pause)
        stop, current = len(order), 1.0
        while stop > 0 and current > NEGLIGIBLE:
            start, shared = stop, 0.0
            while start > 0 and in_order[start - 1] == in_order[stop - 1]:
                start -= 1
                shared += current
                current *= fade[start]
            for place in range(start, stop):
                out[order[place]] = shared / (stop - start)
            stop = start
    return weight


@kernel
def same_day_counts(indptr: Longs, time: Doubles) -> Floats:
    """For each entry, how many of its row fall on its day."""
    counts = np.empty(len(time), np.float32)
    for row in range(len(indptr) - 1):
        out = counts[indptr[row] : indptr[row + 1]]
        days = np.empty(len(out))
        for at in range(len(out)):
            days[at] = np.floor(time[indptr[row] + at] / DAY)
        order, start = ascending(days), 0
        for stop in range(1, len(order) + 1):
            if stop == len(order) or days[order[stop]] != days[order[start]]:
                for place in range(start, stop):
                    out[order[place]] = stop - start
                start = stop
    return counts
