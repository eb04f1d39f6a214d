"""How alike items are in what the catalogue says of them."""

import numpy as np

from likewise.core.arrays import Array, Doubles, Floats, Ints
from likewise.core.kernels.catalogue import HEADER, Rows
from likewise.core.kernels.compile import kernel
from likewise.core.kernels.ordering import sort_by

# Whoever supplies vectors expects them to decide.
_VECTOR_SHARE = 0.75
TASTE_EVENTS, MIN_SPREAD = 200, 0.01
_DISLIKE, _MAX_LIFT = -0.25, 20.0


@kernel
def interests(
    item: Ints, kind: Array, value: Floats, time: Doubles, weight_of: Floats, rating_kind: int, low: float, high: float
) -> tuple[Ints, Floats]:
    """The items of the latest events, and the interest that each shows. A rating under `low` is a dislike."""
    weights, places, size = np.empty(len(item), np.float32), np.empty(len(item), np.int64), 0
    for at in range(len(item)):
        rated = _DISLIKE if value[at] < np.float32(low) else 0.5 if value[at] < np.float32(high) else 1.0
        weights[at], places[size] = rated if kind[at] == rating_kind else max(weight_of[kind[at]], _DISLIKE), at
        size += weights[at] != 0
    if size > TASTE_EVENTS:
        sort_by(time, places[:size])
    latest = places[max(size - TASTE_EVENTS, 0) : size]
    items, kept = np.empty(len(latest), np.int32), np.empty(len(latest), np.float32)
    for at in range(len(latest)):
        items[at], kept[at] = item[latest[at]], weights[latest[at]]
    return items, kept


@kernel
def profile(rows: Rows, term_weight: Floats, items: Ints, weights: Floats) -> tuple[Floats, Floats, bool]:
    """The weighted mean of the items' unit vectors: over terms, and supplied. Also whether any term counted."""
    start, pool = rows.start, rows.pool
    numbers = pool.view(np.float32)
    terms, vector = np.zeros(len(term_weight), np.float32), np.zeros(0, np.float32)
    total, has_terms = np.float32(0), False
    for weight in weights:
        total += abs(weight)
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
def lift(
    rows: Rows,
    term_weight: Floats,
    terms: Floats,
    vector: Floats,
    has_terms: bool,
    usual: Ints,
    trust: float,
    items: Ints,
) -> Floats:
    """From how far each item's cosine with a profile lies above those of the `usual` items."""
    mean = squares = 0.0
    cosines = likeness(rows, term_weight, terms, vector, has_terms, usual)
    for cosine in cosines:
        mean += cosine / len(usual)
    for cosine in cosines:
        squares += (cosine - mean) ** 2 / len(usual)
    found = likeness(rows, term_weight, terms, vector, has_terms, items)
    for at in range(len(found)):
        gain = (found[at] - mean) * trust / (np.sqrt(squares) + MIN_SPREAD)
        # Linear above the usual and exponential below, so that it stays positive and keeps the order.
        found[at] = min(1 + gain, _MAX_LIFT) if gain > 0 else np.exp(gain)
    return found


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
