"""Similarities of a block of items to all items."""

import numpy as np

from likewise.core.arrays import Floats, Ints, Longs
from likewise.core.kernels.compile import kernel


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


@kernel
def mix_similarities(cosine: Floats, inverse_kl: Floats, cosine_weight: float) -> None:
    """Formula 12, into `cosine`. `inverse_kl` is 1 + Dₛ, or 0 where an item has no ratings and λ is 1."""
    weight, rest = np.float32(cosine_weight), np.float32(1 - cosine_weight)
    for row in range(len(cosine)):
        out, inverse = cosine[row], inverse_kl[row]
        for j in range(len(out)):
            mixed = weight * out[j] + rest / max(inverse[j], np.float32(1))
            out[j] = mixed if inverse[j] != 0 else out[j]
