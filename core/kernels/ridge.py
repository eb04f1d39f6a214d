"""The normal equations of the item-to-item models, for one block of items.

`local` gives each column's place in the block, or -1. Pairs of two places from `known` on are left out.
"""

import numpy as np

from likewise.core.arrays import Bools, Doubles, Floats, Ints, Longs
from likewise.core.kernels.compile import inner, kernel
from likewise.core.kernels.weights import NEGLIGIBLE

_USERS_PER_TILE, _ROWS_PER_TILE = 4096, 64


@kernel
def company(indptr: Longs, column: Ints, is_own: Bools) -> Doubles:
    """How much each column occurs with the own ones. A user with a long history says less about each pair in it."""
    found = np.zeros(len(is_own))
    for user in range(len(indptr) - 1):
        columns, shared = column[indptr[user] : indptr[user + 1]], 0
        for at in range(len(columns)):
            shared += is_own[np.uint32(columns[at])]
        tie = shared / np.sqrt(len(columns) + 1)
        for at in range(len(columns) if shared else 0):
            found[np.uint32(columns[at])] += tie
    return found


@kernel
def co_occurrence(indptr: Longs, column: Ints, value: Floats, local: Ints, known: int, gram: Floats) -> None:
    """XᵀX. On either side of `known`, `local` must rise with the column.

    A few rows are filled at a time, so that they stay in the cache.
    """
    for first in range(0, len(indptr) - 1, _USERS_PER_TILE):
        last = min(first + _USERS_PER_TILE, len(indptr) - 1)
        place = np.empty(indptr[last] - indptr[first] + 1, np.uint32)
        weight = np.empty(len(place), np.float32)
        done, ends, kept = np.empty(last - first, np.uint64), np.empty(last - first, np.uint64), np.uint64(0)
        for user in range(first, last):
            done[user - first] = kept
            for low, high in ((0, known), (known, len(gram))):
                for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1] if low < high else 0)):
                    place[kept], weight[kept] = local[np.uint32(column[at])], value[at]
                    kept += np.uint64((low <= place[kept]) & (place[kept] < high))
                if kept == done[user - first]:
                    break
            ends[user - first] = kept
        for tile in range(0, known, _ROWS_PER_TILE):
            for user in range(last - first):
                while done[user] < ends[user] and place[done[user]] < min(tile + _ROWS_PER_TILE, known):
                    out, own = gram[place[done[user]]], weight[done[user]]
                    for other in range(done[user], ends[user]):
                        out[place[other]] += own * weight[other]
                    done[user] += np.uint64(1)
    _add_mirror(gram)


@inner
def _add_mirror(matrix: Floats) -> None:
    """Add to each entry off the diagonal the one opposite."""
    for low in range(0, len(matrix), 16):
        for j in range(low, len(matrix)):
            for i in range(low, min(low + 16, j)):
                matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]


@kernel
def transitions(
    indptr: Longs, column: Ints, value: Floats, fade: Floats, local: Ints, known: int, gram: Floats, cross: Floats
) -> None:
    """HᵀH and HᵀY for rows in time order. A row of H is the faded history before an event, and Y has that event.

    Two events meet in every later row of H, both fading alike, so one factor sums those rows: H is never built.
    """
    for user in range(len(indptr) - 1):
        entries = slice(indptr[user], indptr[user + 1])
        columns, values, fades = column[entries], value[entries], fade[entries]
        later_rows = np.zeros(len(columns), np.float32)
        for at in range(len(columns) - 1, -1, -1):
            if at + 1 < len(columns):
                later_rows[at] = 1 + fades[at + 1] ** 2 * later_rows[at + 1]
            row = local[np.uint32(columns[at])]
            if row < 0 or row >= known:
                continue
            gram[row, row] += values[at] ** 2 * later_rows[at]
            left = np.float32(1)
            for later in range(at + 1, len(columns)):
                other = local[np.uint32(columns[later])]
                if other >= 0:
                    both = left * values[at] * values[later]
                    cross[row, other] += both
                    gram[row, other] += both * fades[later] * later_rows[later]
                left *= fades[later]
                if left < NEGLIGIBLE:
                    break
            left = np.float32(1)
            for earlier in range(at - 1, -1 if known < len(gram) else at, -1):
                other = local[np.uint32(columns[earlier])]
                if other >= known:
                    both = left * values[at] * values[earlier]
                    cross[other, row] += both
                    gram[row, other] += both * fades[at] * later_rows[at]
                left *= fades[earlier]
                if left < NEGLIGIBLE:
                    break
    _add_mirror(gram)
