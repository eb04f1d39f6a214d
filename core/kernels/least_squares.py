"""The ALS half-step, for users and items, ratings and implicit events, training and serving."""

import numpy as np

from likewise.core.arrays import Floats, Ints, Longs
from likewise.core.kernels.compile import kernel
from likewise.core.kernels.vectors import Width, load, prefetch, store, total

_AHEAD = 12
# A residual this far below its start is as good as exact.
_SOLVED = np.float32(1e-7)


@kernel
def solve_rows(
    indptr: Longs,
    column: Ints,
    weight: Floats,
    target: Floats,
    other: Floats,
    rows: Floats,
    prior: Floats,
    row_load: Floats,
    steps: int,
    width: Width,
) -> float:
    """Move each row x towards the solution of (D + Σ w·y·yᵀ) x = Σ t·y, and return by how much the loss fell.

    The sums run over the row's entries, with y a row of `other`. D is diagonal: prior[0] + prior[1]·row_load.
    Where prior[2] is 0 and not 1, x keeps its value. Conjugate gradients, preconditioned by the diagonal.
    """
    fall = 0.0
    last = len(column) - 1
    for row in range(len(rows)):
        # Unsigned, so that numba leaves out its test for negative indices.
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        x = load(rows, row, width)
        ridge = load(prior, 0, width) + load(prior, 1, width) * row_load[row]
        diagonal = ridge
        residual = ridge * x * -1.0
        for at in range(start, stop):
            prefetch(other, column[np.uint64(min(int(np.int64(at)) + _AHEAD, last))], width)
            y = load(other, column[at], width)
            weighted = y * weight[at]
            residual = residual + y * (target[at] - total(weighted * x))
            diagonal = diagonal + weighted * y
        inverse = load(prior, 2, width) / diagonal
        direction = residual * inverse
        size = first_size = total(residual * direction)
        for step in range(steps):
            if size <= first_size * _SOLVED:
                break
            product, curvature = ridge * direction, np.float32(0)
            if step + 1 < steps:
                for at in range(start, stop):
                    y = load(other, column[at], width)
                    product = product + y * (weight[at] * total(y * direction))
            else:  # the last step needs the product only along its direction
                for at in range(start, stop):
                    along = total(load(other, column[at], width) * direction)
                    curvature += weight[at] * along * along
            curvature += total(product * direction)
            if not curvature > 0:
                break
            length = size / curvature
            x = x + direction * length
            fall += length * size
            if step + 1 < steps:
                residual = residual - product * length
                scaled = residual * inverse
                previous, size = size, total(residual * scaled)
                direction = scaled + direction * (size / previous)
        store(rows, row, x)
    return fall


@kernel
def pair_products(left: Floats, right: Floats, rows: Ints, columns: Ints) -> Floats:
    products = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        x, y = left[rows[at]], right[columns[at]]
        product = np.float32(0)
        for factor in range(len(x)):
            product += x[factor] * y[factor]
        products[at] = product
    return products


@kernel
def implicit_equations(
    indptr: Longs, column: Ints, value: Floats, n_columns: int, confidence: float, frequency_power: float
) -> tuple[Longs, Ints, Floats, Floats, Floats]:
    """The first arguments of `solve_rows`, and `row_load`, for implicit ALS. Entries of no weight are left out."""
    starts, row_load = np.zeros(len(indptr), np.int64), np.ones(len(indptr) - 1, np.float32)
    columns, extra, kept = np.empty_like(column), np.empty_like(value), 0
    for row in range(len(row_load)):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            columns[np.uint64(kept)], extra[np.uint64(kept)] = column[at], confidence * value[at]
            kept += value[at] != 0
        starts[row + 1] = kept
        if frequency_power:
            row_load[row] = (1 + (kept - starts[row]) * confidence / max(n_columns, 1)) ** frequency_power
    return starts, columns[:kept], extra[:kept], extra[:kept] + np.float32(1), row_load
