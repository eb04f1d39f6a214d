"""The normal equations of the item-to-item models, for one block of items.

`local` gives each column's place in the block, or -1.
"""

import numpy as np

from likewise.core.arrays import Doubles, Floats, Ints, Longs
from likewise.core.kernels.compile import kernel
from likewise.core.kernels.weights import NEGLIGIBLE

_USERS_PER_TILE, _ROWS_PER_TILE = 4096, 64


@kernel
def co_occurrence(indptr: Longs, column: Ints, value: Floats, local: Ints, size: int) -> Floats:
    """XᵀX. `local` must rise with the column. A few rows are filled at a time, so that they stay in the cache."""
    gram = np.zeros((size, size), np.float32)
    for first in range(0, len(indptr) - 1, _USERS_PER_TILE):
        last = min(first + _USERS_PER_TILE, len(indptr) - 1)
        place, weight = (
            np.empty(indptr[last] - indptr[first], np.uint32),
            np.empty(indptr[last] - indptr[first], np.float32),
        )
        done, ends, kept = np.empty(last - first, np.uint64), np.empty(last - first, np.uint64), 0
        for user in range(first, last):
            done[user - first] = kept
            for at in range(indptr[user], indptr[user + 1]):
                if local[column[at]] >= 0:
                    place[kept], weight[kept] = local[column[at]], value[at]
                    kept += 1
            ends[user - first] = kept
        for limit in range(_ROWS_PER_TILE, size + _ROWS_PER_TILE, _ROWS_PER_TILE):
            for user in range(last - first):
                while done[user] < ends[user] and place[done[user]] < limit:
                    out, own = gram[place[done[user]]], weight[done[user]]
                    for other in range(done[user], ends[user]):
                        out[place[other]] += own * weight[other]
                    done[user] += np.uint64(1)
    _add_mirror(gram)
    return gram


@kernel
def _add_mirror(matrix: Floats) -> None:
    """Add to each entry off the diagonal the one opposite."""
    for low in range(0, len(matrix), 16):
        for j in range(low, len(matrix)):
            for i in range(low, min(low + 16, j)):
                matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]


@kernel
def in_time_order(indptr: Longs, time: Doubles, lots: Doubles) -> Longs:
    """Positions with each row sorted by time, and by lot where times are equal."""
    order = np.empty(len(time), np.int64)
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        drawn = np.argsort(lots[start:stop], kind="mergesort")
        by_time = np.argsort(time[start:stop][drawn], kind="mergesort")
        for place in range(stop - start):
            order[start + place] = start + drawn[by_time[place]]
    return order


@kernel
def transitions(
    indptr: Longs, column: Ints, value: Floats, fade: Floats, local: Ints, size: int
) -> tuple[Floats, Floats]:
    """HᵀH and HᵀY for rows in time order. A row of H is the faded history before an event, and Y has that event.

    Two events meet in every later row of H, both fading alike, so one factor sums those rows: H is never built.
    """
    gram, cross = np.zeros((size, size), np.float32), np.zeros((size, size), np.float32)
    for user in range(len(indptr) - 1):
        start, stop = indptr[user], indptr[user + 1]
        later_rows = np.zeros(stop - start, np.float32)
        for earlier in range(stop - 2, start - 1, -1):
            later_rows[earlier - start] = 1 + fade[earlier + 1] ** 2 * later_rows[earlier + 1 - start]
            row = local[column[earlier]]
            if row < 0:
                continue
            gram[row, row] += value[earlier] ** 2 * later_rows[earlier - start]
            left = np.float32(1)
            for later in range(earlier + 1, stop):
                other = local[column[later]]
                if other >= 0:
                    both = left * value[earlier] * value[later]
                    cross[row, other] += both
                    gram[row, other] += both * fade[later] * later_rows[later - start]
                left *= fade[later]
                if left < NEGLIGIBLE:
                    break
    _add_mirror(gram)
    return gram, cross
