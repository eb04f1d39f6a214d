"""The best n columns of each row of scores.

A floor that few columns reach is found first. Those columns become keys, one integer each, that order by score and
then by place, and the keys are ranked by counting, which vectorises where a heap would mispredict its branches.
"""

import numpy as np

from likewise.core.arrays import Bools, Floats, Ints, Longs
from likewise.core.kernels.compile import inner, kernel
from likewise.core.kernels.vectors import RUN, bit_count, larger, load, lowest_bit, reaching, store, width_of

LAST_PLACE = 2**31 - 1
_RUN_WIDTH = width_of(RUN)
_FEW_KEYS = 400
_LOWEST = float(np.finfo(np.float32).min)


@inner
def new_lanes(n: int) -> Floats:
    return np.empty((1 + n // 32, RUN), np.float32)


@inner
def floor_of(row: Floats, n: int, lanes: Floats) -> float:
    """A finite score that n columns reach if n are finite: the n-th best of the maxima of interleaved lanes."""
    n_runs = len(row) // RUN
    if n_runs < 4 * len(lanes):
        return _LOWEST
    runs = row[: n_runs * RUN].reshape(n_runs, RUN)
    lanes[:] = -np.inf
    for group in range(len(lanes)):
        maxima = load(lanes, group, _RUN_WIDTH)
        for run in range(group, n_runs, len(lanes)):
            maxima = larger(load(runs, run, _RUN_WIDTH), maxima)
        store(lanes, group, maxima)
    return reached_by(lanes.reshape(-1), n)


@inner
def reached_by(values: Floats, n: int) -> float:
    """Just under the n-th highest finite value, found by halving their range. With fewer, the lowest float.

    The values come in whole runs.
    """
    bits, least, most, finite = values.view(np.int32), np.int32(LAST_PLACE), np.int32(-LAST_PLACE), np.int32(0)
    for at in range(len(values)):  # as integers, whose minimum vectorises
        ordered, is_finite = np.int32(bits[at] ^ ((bits[at] >> 31) & LAST_PLACE)), values[at] > -np.inf
        least = np.minimum(least, ordered if is_finite else np.int32(LAST_PLACE))
        most = np.maximum(most, ordered if is_finite else np.int32(-LAST_PLACE))
        finite = np.int32(finite + is_finite)
    if finite < n:
        return _LOWEST
    low = np.int32(least ^ ((least >> 31) & LAST_PLACE)).view(np.float32)
    high = np.int32(most ^ ((most >> 31) & LAST_PLACE)).view(np.float32)
    for _ in range(7):
        middle, reached = np.float32(0.5) * (low + high), 0
        for start in range(0, len(values), RUN):
            reached += bit_count(reaching(values, start, middle))
        low, high = (middle, high) if reached >= n else (low, middle)
    return float(low)


@inner
def columns_reaching(row: Floats, bar: float, found: Ints) -> int:
    """Write the columns whose score is at least `bar` to `found`, and return how many there are."""
    size, whole = 0, len(row) // RUN * RUN
    for start in range(0, whole, RUN):
        bits = reaching(row, start, np.float32(bar))
        while bits:
            found[np.uint64(size)] = start + lowest_bit(bits)
            size += 1
            bits &= bits - np.uint64(1)
    for column in range(whole, len(row)):
        found[np.uint64(size)] = column
        size += row[column] >= np.float32(bar)
    return size


@inner
def key_of(score: np.float32, place: int) -> int:
    """Higher for a higher score and, of equal scores, for the earlier place."""
    bits = int(np.float32(score).view(np.int32))
    return ((bits if bits >= 0 else -(bits & LAST_PLACE)) << 32) + (LAST_PLACE - place)


@inner
def _sink(heap: Longs, size: int, place: int, key: int) -> None:
    """Put a key at this place of a heap with the lowest on top, or as far below it as it belongs."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place], place = heap[child], child
    heap[place] = key


@inner
def _best_by_heap(keys: Longs, places: Ints) -> int:
    n = len(places)
    for at in range(n // 2, -1, -1):
        _sink(keys, n, at, keys[at])
    for at in range(n, len(keys)):
        if keys[at] > keys[0]:
            _sink(keys, n, 0, keys[at])
    for rank in range(n - 1, -1, -1):
        places[rank] = LAST_PLACE - (keys[0] & LAST_PLACE)
        _sink(keys, rank, 0, keys[rank])
    return n


@inner
def best_places(room: Longs, size: int, places: Ints) -> int:
    """Fill `places` from the highest of the first `size` keys, in order. Returns how many were filled.

    The keys are distinct, and `room` has a run to spare: a loop over whole registers needs no remainder.
    """
    keys, n, padded = room[:size], min(size, len(places)), -(-size // 32) * 32
    room[size:padded] = np.iinfo(np.int64).min
    if len(keys) > _FEW_KEYS:
        return _best_by_heap(keys, places[:n])
    for key in keys:
        rank = 0
        for other in range(padded):
            rank += room[other] > key
        if rank < n:
            places[rank] = LAST_PLACE - (key & LAST_PLACE)
    return n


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
    lanes, near, keys = new_lanes(n), np.empty(n_columns, np.int32), np.empty(n_columns + RUN, np.int64)
    for at in range(n_rows if n else 0):
        row, end = scores[at], indptr[at]
        left_out = excluded[excluded_indptr[at] : excluded_indptr[at + 1]]
        for each in range(len(allowed)):
            row[each] = row[each] if allowed[each] else np.float32(-np.inf)
        for each in left_out:
            row[each] = -np.inf
        size = columns_reaching(row, floor_of(row, n, lanes), near)
        for each in range(size):
            keys[each] = key_of(row[near[each]], place_of[near[each]])
        found = best_places(keys, size, column[end : end + n])
        for each in range(end, end + found):
            column[each] = order[column[each]]
            score[each] = row[column[each]]
        if found < n:
            for each in left_out:
                row[each] = 0
            ceiling = score[end + found - 1] if found else np.float32(np.inf)
            for each in order:
                if not row[each] > -np.inf and (not len(allowed) or allowed[each]):
                    column[end + found], score[end + found] = each, min(popularity[each], ceiling)
                    fallback[end + found] = True
                    found += 1
                    if found == n:
                        break
        indptr[at + 1] = end + found
    return indptr, column[: indptr[-1]], score[: indptr[-1]], fallback[: indptr[-1]]
