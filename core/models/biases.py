"""The rating to expect from a user's and an item's bias alone, which neighbourhood models correct."""

import numpy as np

from likewise.core.arrays import Floats
from likewise.core.data.histories import Histories
from likewise.core.kernels.sparse import centre_rows, counts_of, sums_by

ROUNDS, DAMPING = 4, 5.0


def item_baselines(histories: Histories, ratings: Floats, rounds: int = ROUNDS) -> Floats:
    """What an average user gives each column, and last an unknown item. With no rounds, the mean for all."""
    mean = np.float32(ratings.mean(dtype=np.float64) if len(ratings) else 0)
    expected = np.full(histories.n_columns + 1, mean)
    raters = counts_of(histories.column, len(expected))
    for _ in range(rounds):
        left = sums_by(histories.column, deviations(histories, ratings, expected)[0], len(expected))
        expected = (mean + (left + raters * (expected - mean)) / (raters + DAMPING)).astype(np.float32)
    return expected


def deviations(
    histories: Histories, ratings: Floats, expected: Floats, damping: float = DAMPING
) -> tuple[Floats, Floats]:
    """What the biases leave of each rating, and how far each user rates above the items' baselines."""
    return centre_rows(histories.indptr, histories.column, ratings, expected, damping)
