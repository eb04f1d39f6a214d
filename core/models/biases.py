"""The rating to expect from a user's and an item's bias alone, which neighbourhood models correct."""

import numpy as np

from likewise.core.arrays import Array, Floats, Ints
from likewise.core.data.histories import Histories

ROUNDS, DAMPING = 4, 5.0


def _mean_by(key: Ints, values: Array, n_keys: int, damping: float) -> Floats:
    means: Array = np.bincount(key, values, n_keys) / np.maximum(np.bincount(key, minlength=n_keys) + damping, 1)
    return means.astype(np.float32)


def item_baselines(histories: Histories, ratings: Floats, rounds: int = ROUNDS) -> Floats:
    """What an average user gives each column, and last an unknown item. With no rounds, the mean for all."""
    mean = np.float32(ratings.mean(dtype=np.float64) if len(ratings) else 0)
    expected = np.full(histories.n_columns + 1, mean)
    for _ in range(rounds):
        offsets = _mean_by(histories.row, ratings - expected[histories.column], len(histories), DAMPING)
        expected = mean + _mean_by(histories.column, ratings - mean - offsets[histories.row], len(expected), DAMPING)
    return expected


def deviations(
    histories: Histories, ratings: Floats, expected: Floats, damping: float = DAMPING
) -> tuple[Floats, Floats]:
    """What the biases leave of each rating, and how far each user rates above the items' baselines."""
    above = ratings - expected[histories.column]
    offsets = _mean_by(histories.row, above, len(histories), damping)
    return above - offsets[histories.row], offsets
