"""The per-item arithmetic of `auto`'s blend."""

import numpy as np

from likewise.core.arrays import Doubles, Floats, Ints, Longs
from likewise.core.kernels.compile import kernel

SIZE_KNOTS = 4
"""Weights are learned for histories of 1, 8, 64 and 512 items, and interpolated between."""
GATES = 2 * SIZE_KNOTS


@kernel
def normalize(scores: Floats, indptr: Longs, own: Ints, elsewhere: float) -> None:
    """In place: no score becomes 0, and each row gets unit length over the columns outside its history.

    `elsewhere` is the sum of the squares of columns that are not given.
    """
    kept = np.empty(len(own), np.float32)
    for row in range(len(scores)):
        out, squares = scores[row], np.float32(elsewhere)
        for at in range(indptr[row], indptr[row + 1]):
            kept[at], out[own[at]] = out[own[at]], 0
        for j in range(len(out)):
            out[j] = out[j] if out[j] > -np.inf else np.float32(0)
            squares += out[j] * out[j]
        factor = np.float32(1 / np.sqrt(squares)) if squares > 1e-24 else np.float32(0)
        for j in range(len(out)):
            out[j] *= factor
        for at in range(indptr[row], indptr[row + 1]):
            out[own[at]] = min(kept[at] * factor, 1) if kept[at] > -np.inf else 0


@kernel
def add_signal(logits: Floats, signal: Floats, weights: Floats) -> None:
    """logits[row, horizon] += weights[row, horizon] · (the signal, its soft square root).

    The root lets weak evidence count for more than its size, as a logarithm would, and it vectorises.
    """
    for row in range(len(signal)):
        values = signal[row]
        for horizon in range(logits.shape[1]):
            out, straight, rooted = logits[row, horizon], 10 * weights[row, horizon, 0], 3 * weights[row, horizon, 1]
            for j in range(len(out)):
                root = np.sqrt(abs(values[j]) + np.float32(0.01))
                out[j] += values[j] * (np.float32(straight) + np.float32(rooted) / root)


@kernel
def describe(indptr: Longs, time: Doubles, quantiles: Doubles) -> tuple[Floats, Doubles, Doubles]:
    """For each history: its gates, which sum to 1; its last time; and the share of training that came after that."""
    n_rows = len(indptr) - 1
    gates, last, age = np.zeros((n_rows, GATES), np.float32), np.full(n_rows, -np.inf), np.ones(n_rows)
    for row in range(n_rows):
        for at in range(indptr[row], indptr[row + 1]):
            last[row] = max(last[row], time[at])
        if len(quantiles):
            age[row] = 1 - np.searchsorted(quantiles, last[row], side="right") / len(quantiles)
        old = np.log1p(100 * age[row]) / np.log(101)
        position = min(np.log2(max(indptr[row + 1] - indptr[row], 1)) / 3, SIZE_KNOTS - 1)
        for knot in range(SIZE_KNOTS):
            near = max(0.0, 1 - abs(position - knot))
            gates[row, 2 * knot], gates[row, 2 * knot + 1] = near * (1 - old), near * old
    return gates, last, age


@kernel
def damped_means(indptr: Longs, column: Ints, value: Floats) -> Floats:
    """The mean value of each row's columns, drawn towards 0 as if by three more."""
    means = np.zeros(len(indptr) - 1, np.float32)
    for row in range(len(means)):
        for at in range(indptr[row], indptr[row + 1]):
            means[row] += value[column[at]] / (indptr[row + 1] - indptr[row] + 3)
    return means
