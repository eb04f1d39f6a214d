"""How alike items are in what the catalogue says of them."""

import numpy as np

from likewise.core.arrays import Floats, Ints
from likewise.core.kernels.catalogue import HEADER, Rows
from likewise.core.kernels.compile import kernel

# Whoever supplies vectors expects them to decide.
_VECTOR_SHARE = 0.75


@kernel
def profile(rows: Rows, term_weight: Floats, items: Ints, weights: Floats) -> tuple[Floats, Floats, bool]:
    """The weighted mean of the items' unit vectors: over terms, and supplied. Also whether any term counted."""
    start, pool = rows.start, rows.pool
    numbers = pool.view(np.float32)
    terms, vector = np.zeros(len(term_weight), np.float32), np.zeros(0, np.float32)
    total, has_terms = np.abs(weights).sum(), False
    for at in range(len(items) if total else 0):
        row, share = start[items[at]], weights[at] / total
        first, stop = row + HEADER, row + HEADER + pool[row] + pool[row + 1]
        squares = 0.0
        for each in range(first, stop):
            squares += term_weight[pool[each]] ** 2
        if squares:
            has_terms = True
            for each in range(first, stop):
                terms[pool[each]] += share * term_weight[pool[each]] / np.sqrt(squares)
        if pool[row + 2] and not len(vector):
            vector = np.zeros(pool[row + 2], np.float32)
        for each in range(len(vector) if pool[row + 2] == len(vector) else 0):
            vector[each] += share * numbers[stop + each]
    return terms, vector, has_terms


@kernel
def likeness(rows: Rows, term_weight: Floats, terms: Floats, vector: Floats, has_terms: bool, items: Ints) -> Floats:
    """Each item's cosine with a profile."""
    start, pool = rows.start, rows.pool
    numbers = pool.view(np.float32)
    cosine = np.zeros(len(items), np.float32)
    for at in range(len(items)):
        row = start[items[at]]
        first, stop = row + HEADER, row + HEADER + pool[row] + pool[row + 1]
        product = squares = np.float32(0)
        for each in range(first, stop if has_terms else first):
            product += terms[pool[each]] * term_weight[pool[each]]
            squares += term_weight[pool[each]] ** 2
        if squares:
            cosine[at] = product / np.sqrt(squares)
        if len(vector):
            own = numbers[stop : stop + (len(vector) if pool[row + 2] == len(vector) else 0)]
            product = np.float32(0)
            for each in range(len(own)):
                product += vector[each] * own[each]
            cosine[at] = _VECTOR_SHARE * product + (1 - _VECTOR_SHARE) * cosine[at] if has_terms else product
    return cosine


@kernel
def carry_over(rows: Rows, known: Ints, values: Floats, shrinkage: float, items: Ints) -> Floats:
    """Estimate a centred value for `items` from the known items that share their terms."""
    start, pool = rows.start, rows.pool
    sums, counts = np.zeros(len(rows.term_items), np.float32), np.zeros(len(rows.term_items), np.float32)
    for at in range(len(known)):
        row = start[known[at]]
        for each in range(row + HEADER, row + HEADER + pool[row] + pool[row + 1]):
            sums[pool[each]] += values[at]
            counts[pool[each]] += 1
    estimate = np.zeros(len(items), np.float32)
    for at in range(len(items)):
        row, shared = start[items[at]], 0
        for each in range(row + HEADER, row + HEADER + pool[row] + pool[row + 1]):
            estimate[at] += sums[pool[each]] / (counts[pool[each]] + shrinkage)
            shared += counts[pool[each]] > 0
        # Terms overlap in what they say: their sum would overstate it, and their mean understate it.
        estimate[at] /= np.sqrt(max(shared, 1))
    return estimate
