"""Similarities of a block of items to all items."""

import numpy as np

from likewise.core.arrays import Floats, Ints, Longs
from likewise.core.kernels.compile import inner, kernel
from likewise.core.kernels.ordering import insert_ranked
from likewise.core.kernels.top import best_places, columns_reaching, floor_of, key_of, new_lanes, reached_by
from likewise.core.kernels.vectors import RUN, Width, load, total

_TINY, _ROUNDING = 1e-30, 1e-5


@kernel
def rating_cosines(
    indptr: Longs,
    rater: Ints,
    rating: Floats,
    user_indptr: Longs,
    user_column: Ints,
    user_rating: Floats,
    lengths: Floats,
    common_only: bool,
) -> Floats:
    """Formula 11: Σ rᵢ·rⱼ over common raters, divided by the norms over them alone or over whole columns."""
    cosine = np.zeros((len(indptr) - 1, len(lengths)), np.float32)
    own_norm, other_norm = np.zeros(len(lengths), np.float32), lengths * lengths
    for row in range(len(cosine)):
        out, mine = cosine[row], rating[indptr[row] : indptr[row + 1]]
        own_norm[:] = 0 if common_only else np.sum(mine * mine)
        if common_only:
            other_norm[:] = 0
        for at in range(indptr[row], indptr[row + 1]):
            theirs = slice(user_indptr[rater[at]], user_indptr[rater[at] + 1])
            columns, values, own = user_column[theirs], user_rating[theirs], rating[at]
            for place in range(len(columns)):
                out[np.uint32(columns[place])] += own * values[place]
            for place in range(len(columns) if common_only else 0):
                own_norm[columns[place]] += own * own
                other_norm[columns[place]] += values[place] * values[place]
        for j in range(len(out)):
            out[j] = out[j] / np.sqrt(own_norm[j] * other_norm[j]) if out[j] != 0 else np.float32(0)
    return cosine


@inner
def _mixed(cosine: np.float32, inverse_kl: np.float32, weight: np.float32) -> np.float32:
    """Formula 12. `inverse_kl` is 1 + Dₛ, or 0 where an item has no ratings and λ is 1."""
    mixed = np.float32(weight * cosine + (np.float32(1) - weight) / np.maximum(inverse_kl, np.float32(1)))
    return mixed if inverse_kl != 0 else cosine


@inner
def _least_cosine(bar: float, weight: float) -> float:
    """As simKL ≤ 1, an item with a lower cosine cannot reach the bar, and needs no KL at all."""
    return max((bar - (1 - weight) - _ROUNDING) / weight, -2.0) if weight else -2.0


@kernel
def mix_similarities(cosine: Floats, inverse_kl: Floats, cosine_weight: float) -> None:
    """One item's similarities, into `cosine`."""
    for j in range(len(cosine)):
        cosine[j] = _mixed(cosine[j], inverse_kl[j], np.float32(cosine_weight))


@kernel
def best_mixed(
    cosine: Floats,
    first: int,
    kl_left: Floats,
    kl_right: Floats,
    cosine_weight: float,
    neighbor: Ints,
    similarity: Floats,
    width: Width,
) -> None:
    """Fill in the most similar columns for a block of items: the columns from `first` on. Overwrites `cosine`.

    The k best cosines set a first bar.
    """
    k, n = neighbor.shape[1], cosine.shape[1]
    lanes, near = new_lanes(k), np.empty(n, np.int32)
    keys, mixed = np.empty(n + RUN, np.int64), np.empty(n + RUN, np.float32)
    kept, inverse_kl = np.empty(n, np.int32), np.empty(n, np.float32)
    for row in range(len(cosine)):
        values, own = cosine[row], load(kl_left, row, width)
        if 0 <= first + row < n:
            values[first + row] = -np.inf
        size, floor, bar = 0, floor_of(values, k, lanes), _TINY
        for _ in range(2):
            found = near[size : size + columns_reaching(values, floor, near[size:])]
            for at in range(len(found)):
                inverse_kl[at] = total(own * load(kl_right, np.uint32(found[at]), width))
                mixed[np.uint64(size + at)] = values[np.uint32(found[at])]
                values[np.uint32(found[at])] = -np.inf
            mix_similarities(mixed[size : size + len(found)], inverse_kl, cosine_weight)
            size += len(found)
            runs = mixed[: -(-size // RUN) * RUN]
            runs[size:] = -np.inf
            bar = max(bar, reached_by(runs, k))
            floor = _least_cosine(bar, cosine_weight)
        contenders = columns_reaching(runs, bar, kept)
        for at in range(contenders):
            keys[at] = key_of(mixed[kept[at]], near[kept[at]])
            values[near[kept[at]]] = mixed[kept[at]]
        filled = best_places(keys, contenders, neighbor[row])
        for at in range(k):
            similarity[row, at] = values[neighbor[row, at]] if at < filled else 0
            neighbor[row, at] = neighbor[row, at] if at < filled else -1


@kernel
def better_mixed(
    cosine: Floats,
    first: int,
    offset: int,
    kl_left: Floats,
    kl_right: Floats,
    cosine_weight: float,
    neighbor: Ints,
    similarity: Floats,
    width: Width,
) -> None:
    """Go on from `best_mixed` with the cosines of further columns, from `offset` on."""
    last, near, inverse_kl = neighbor.shape[1] - 1, np.empty(cosine.shape[1], np.int32), np.empty_like(cosine[0])
    for row in range(len(cosine)):
        values, own, columns, best = cosine[row], load(kl_left, row, width), neighbor[row], similarity[row]
        size = columns_reaching(values, _least_cosine(np.float64(best[last]), cosine_weight), near)
        for at in range(size):
            inverse_kl[at] = total(own * load(kl_right, np.uint32(offset + near[at]), width))
            values[at] = values[np.uint32(near[at])]
        mix_similarities(values[:size], inverse_kl, cosine_weight)
        for at in range(size):
            if values[at] > best[last] and offset + near[at] != first + row:
                insert_ranked(columns, best, len(best), offset + near[at], values[at])
