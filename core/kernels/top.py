"""The best n columns of each row of scores."""

import numpy as np

from likewise.core.arrays import Bools, Floats, Ints, Longs
from likewise.core.kernels.compile import kernel

_BLOCK = 32


@kernel
def _sink(score: Floats, place: Ints, size: int, new_score: float, new_place: int) -> None:
    """Replace the root of a heap that has its worst entry on top. Of equal scores the later place is worse."""
    at = 0
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, 2 * at + 2
        if other < size and (
            score[other] < score[child] or (score[other] == score[child] and place[other] > place[child])
        ):
            child = other
        if new_score < score[child] or (new_score == score[child] and new_place > place[child]):
            break
        score[at], place[at] = score[child], place[child]
        at = child
    score[at], place[at] = new_score, new_place


@kernel
def _floor(row: Floats, n: int, lanes: Floats) -> float:
    """A score that at least n columns reach: the n-th best of the maxima of interleaved lanes."""
    width = len(lanes)
    if len(row) < 4 * width:
        return -np.inf
    lanes[:] = -np.inf
    for start in range(0, len(row) - width + 1, width):
        part = row[start : start + width]
        for lane in range(width):
            lanes[lane] = part[lane] if part[lane] > lanes[lane] else lanes[lane]
    # Halving the range of the maxima vectorises, where a selection would mispredict its branches.
    low, high = np.float32(np.inf), np.float32(-np.inf)
    finite = 0
    for value in lanes:
        if value > -np.inf:
            low, high, finite = min(low, value), max(high, value), finite + 1
    if finite < n:
        return -np.inf
    for _ in range(8):
        middle = np.float32(0.5) * (low + high)
        reached = 0
        for lane in range(width):
            reached += lanes[lane] >= middle
        low, high = (middle, high) if reached >= n else (low, middle)
    return float(low)


@kernel
def best_of_rows(
    scores: Floats,
    n: int,
    allowed: Bools,
    excluded_indptr: Longs,
    excluded: Ints,
    order: Ints,
    place_of: Ints,
    popularity: Floats,
) -> tuple[Longs, Ints, Floats, Bools]:
    """The fields of `Lists`. `order` lists the columns by popularity; an empty `allowed` allows all."""
    n_rows, n_columns = scores.shape
    indptr = np.zeros(n_rows + 1, np.int64)
    column = np.empty(n_rows * n, np.int32)
    score = np.empty(n_rows * n, np.float32)
    fallback = np.zeros(n_rows * n, np.bool_)
    heap_score, heap_place = np.empty(n, np.float32), np.empty(n, np.int32)
    lanes = np.empty(64 * (1 + n // 32), np.float32)
    lowest = np.float32(np.finfo(np.float32).min)
    for at in range(n_rows if n else 0):
        row, end = scores[at], indptr[at]
        left_out = excluded[excluded_indptr[at] : excluded_indptr[at + 1]]
        for each in range(len(allowed)):
            row[each] = row[each] if allowed[each] else np.float32(-np.inf)
        for each in left_out:
            row[each] = -np.inf
        bar = max(np.float32(_floor(row, n, lanes)), lowest)
        heap_score[:], heap_place[:] = -np.inf, n_columns
        for start in range(0, n_columns, _BLOCK):
            block = row[start : start + _BLOCK]
            if len(block) == _BLOCK:
                reached = False
                for each in range(_BLOCK):
                    reached |= block[each] >= bar
                if not reached:
                    continue
            for each in range(len(block)):
                if block[each] >= bar and (block[each] > heap_score[0] or place_of[start + each] < heap_place[0]):
                    _sink(heap_score, heap_place, n, block[each], place_of[start + each])
                    bar = max(bar, heap_score[0])
        found = 0
        for size in range(n - 1, -1, -1):
            if heap_place[0] < n_columns:
                column[end + size], score[end + size] = order[heap_place[0]], heap_score[0]
                found += 1
            _sink(heap_score, heap_place, size, heap_score[size], heap_place[size])
        if found < n:
            for each in left_out:
                row[each] = 0
            ceiling = score[end + found - 1] if found else np.float32(np.inf)
            for each in order:
                if not row[each] >= lowest and (not len(allowed) or allowed[each]):
                    column[end + found], score[end + found] = each, min(popularity[each], ceiling)
                    fallback[end + found] = True
                    found += 1
                    if found == n:
                        break
        indptr[at + 1] = end + found
    return indptr, column[: indptr[-1]], score[: indptr[-1]], fallback[: indptr[-1]]
