"""Sorting inside kernels. numba's own sorts take seconds to compile, once for each type of array."""

from typing import Any

import numpy as np

from likewise.core.arrays import Array, Doubles, Ints, Longs
from likewise.core.kernels.compile import inner, kernel

_SHORT_RUN = 12


@inner
def sort_by(key: Doubles, order: Longs) -> None:
    """Sort these positions by their keys, in place. Stable: a merge sort."""
    for at in range(1, len(order)):
        moving, place = order[at], at
        while place > at - at % _SHORT_RUN and key[order[place - 1]] > key[moving]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = moving
    spare, run = np.empty(len(order), np.int64), _SHORT_RUN
    while run < len(order):
        for start in range(0, len(order) - run, 2 * run):
            left, right, stop = 0, start + run, min(start + 2 * run, len(order))
            if key[order[right - 1]] <= key[order[right]]:
                continue
            for at in range(run):
                spare[at] = order[start + at]
            while left < run and right < stop:
                first, second = spare[np.uint64(left)], order[np.uint64(right)]
                later = key[np.uint64(second)] < key[np.uint64(first)]
                order[np.uint64(left + right - run)] = second if later else first
                left, right = left + 1 - later, right + later
            for at in range(left, run):
                order[stop - run + at] = spare[at]
        run *= 2


@inner
def ascending(key: Doubles) -> Longs:
    order = np.empty(len(key), np.int64)
    for at in range(len(key)):
        order[at] = at
    sort_by(key, order)
    return order


@inner
def insert_ranked(best: Ints, merit: Array, size: int, entry: Any, value: Any) -> int:
    """Into a short list sorted by falling merit, then rising entry. Returns its new size."""
    place = size
    while place > 0 and (value > merit[place - 1] or (value == merit[place - 1] and entry < best[place - 1])):
        if place < len(best):
            best[place], merit[place] = best[place - 1], merit[place - 1]
        place -= 1
    if place < len(best):
        best[place], merit[place] = entry, value
    return min(size + 1, len(best))


@kernel
def in_time_order(indptr: Longs, time: Doubles, lots: Doubles) -> Longs:
    """Positions with each row sorted by time, and by lot where times are equal."""
    order = np.empty(len(time), np.int64)
    for row in range(len(indptr) - 1):
        tied, stop = indptr[row], indptr[row + 1]
        for at in range(tied, stop):
            order[at] = at
        sort_by(time, order[tied:stop])
        for at in range(tied + 1, stop + 1):
            if at == stop or time[order[at]] != time[order[tied]]:
                if at > tied + 1:
                    sort_by(lots, order[tied:at])
                tied = at
    return order
