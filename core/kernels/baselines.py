"""The loops of the papers' baselines."""

import numpy as np

from likewise.core.arrays import Doubles, Floats, Ints, Longs
from likewise.core.kernels.compile import kernel

_MAX_SWEEPS, _SETTLED = 200, 1e-4


@kernel
def shared_sums(keys: Ints, values: Floats, indptr: Longs, other: Ints, other_values: Floats, n_others: int) -> Doubles:
    """One sparse vector x against every y of an inverted index: Σxy, Σx², Σy² and the count, over shared keys.

    A NaN in the index is a missing value.
    """
    sums = np.zeros((n_others, 4))
    for place in range(len(keys)):
        x = np.float64(values[place])
        for at in range(indptr[keys[place]], indptr[keys[place] + 1]):
            y, who = np.float64(other_values[at]), other[at]
            if not np.isnan(y):
                sums[who, 0] += x * y
                sums[who, 1] += x * x
                sums[who, 2] += y * y
                sums[who, 3] += 1
    return sums


@kernel
def nonnegative_rows(
    indptr: Longs, other: Ints, value: Floats, fixed: Floats, gram: Doubles, on_entries: bool, regularization: float
) -> Floats:
    """For each row with n entries, the w ≥ 0 that minimises wᵀAw − 2bᵀw, by coordinate descent.

    b = Σ value·h over the entries' fixed rows h. A = gram + regularization·n·I, plus Σ h·hᵀ if `on_entries`.
    """
    k = fixed.shape[1]
    solved = np.zeros((len(indptr) - 1, k), np.float32)
    for row in range(len(solved)):
        a, b, w = gram.copy(), np.zeros(k), np.zeros(k)
        for at in range(indptr[row], indptr[row + 1]):
            h = fixed[other[at]]
            for i in range(k):
                b[i] += value[at] * h[i]
                if on_entries:
                    for j in range(k):
                        a[i, j] += h[i] * h[j]
        for i in range(k):
            a[i, i] += regularization * max(indptr[row + 1] - indptr[row], 1)
        for _ in range(_MAX_SWEEPS):
            moved, largest = 0.0, 0.0
            for i in range(k):
                slope = b[i]
                for j in range(k):
                    slope -= a[i, j] * w[j]
                new = max(w[i] + slope / a[i, i], 0.0)
                moved, largest = max(moved, abs(new - w[i])), max(largest, new)
                w[i] = new
            if moved <= _SETTLED * largest:
                break
        for i in range(k):
            solved[row, i] = w[i]
    return solved
