"""Which items a request admits, and which variant stands for each product."""

from typing import NamedTuple

import numpy as np

from likewise.core.arrays import Array, Doubles, Ints, Longs
from likewise.core.kernels.compile import kernel

UNLISTED, LISTED, HIDDEN, UNAVAILABLE = range(4)
BLOCKED, OFFERED = 1, 2
HEADER = 3


class Rows(NamedTuple):
    """The content of items. A term is a category, an attribute's value or a word.

    An item's row holds its numbers of values, words and dimensions, then those terms and its vector's bits.
    """

    start: Longs
    """Of each item's row in `pool`; row 0 is empty."""
    pool: Ints
    term_field: Ints
    term_number: Doubles
    """NaN for a term that is no number."""
    term_items: Ints
    """How many items have it."""


class Shelf(NamedTuple):
    """Arrays by item key, longer than `size`."""

    size: int
    state: Array
    opens: Doubles
    closes: Doubles
    product: Ints
    """The lowest key of the item's group."""
    sibling: Ints
    """The next variant; those of a group form a ring."""


class Rules(NamedTuple):
    """Each rule multiplies an item's worth: by `met` if it has one of some terms or a number in a range."""

    field: Ints
    low: Doubles
    high: Doubles
    indptr: Longs
    terms: Ints
    """Sorted within a rule."""
    met: Doubles
    unmet: Doubles


@kernel
def store_rows(rows: Rows, used: int, keys: Ints, fresh: Ints) -> int:
    """Append those of the consecutive `fresh` rows that changed. A reader sees an item's old row or its new one."""
    start, pool = rows.start, rows.pool
    at = 0
    for key in keys:
        old, size = start[key], HEADER + fresh[at] + fresh[at + 1] + fresh[at + 2]
        same = 0
        while same < size and pool[old + same] == fresh[at + same]:
            same += 1
        if same < size:
            for each in range(size):
                pool[used + each] = fresh[at + each]
            for each in range(pool[old] + pool[old + 1]):
                rows.term_items[pool[old + HEADER + each]] -= 1
            for each in range(pool[used] + pool[used + 1]):
                rows.term_items[pool[used + HEADER + each]] += 1
            start[key] = used
            used += size
        at += size
    return used


@kernel
def compact_rows(start: Longs, pool: Ints, new_pool: Ints) -> int:
    """Copy the rows in use, and point `start` at the copies."""
    used = HEADER
    for key in range(len(start)):
        old = start[key]
        if old:
            size = HEADER + pool[old] + pool[old + 1] + pool[old + 2]
            for each in range(size):
                new_pool[used + each] = pool[old + each]
            start[key] = used
            used += size
    return used


@kernel
def apply_rules(rows: Rows, rules: Rules, items: Ints, worth: Doubles) -> None:
    start, pool, term_field, term_number, _ = rows
    for rule in range(len(rules.field)):
        field, low, high = rules.field[rule], rules.low[rule], rules.high[rule]
        terms = rules.terms[rules.indptr[rule] : rules.indptr[rule + 1]]
        for at in range(len(items)):
            if worth[at] == 0:
                continue
            row, met = start[items[at]], False
            for each in range(row + HEADER, row + HEADER + pool[row]):
                term = pool[each]
                if term_field[term] == field:
                    left, right = 0, len(terms)
                    while left < right:
                        middle = (left + right) // 2
                        left, right = (middle + 1, right) if terms[middle] < term else (left, middle)
                    met |= (left < len(terms) and terms[left] == term) or low <= term_number[term] <= high
            worth[at] *= rules.met[rule] if met else rules.unmet[rule]


@kernel
def variants_of(shelf: Shelf, now: float, marks: Array, only_offered: bool, seeds: Ints) -> tuple[Ints, Ints, Doubles]:
    """The eligible variants of each seed's product, once, unless it is blocked; each one's seed; a worth of 1."""
    size, state, opens, closes, product, sibling = shelf
    visited = np.zeros(size, np.bool_)
    items, origin = np.empty(size, np.int32), np.empty(size, np.int32)
    found = 0
    for at in range(len(seeds)):
        item = seeds[at]
        if not 0 <= item < size or visited[product[item]] or marks[product[item]] == BLOCKED:
            continue
        visited[product[item]] = True
        while True:
            if state[item] == LISTED and opens[item] <= now < closes[item] and (marks[item] == OFFERED) >= only_offered:
                items[found], origin[found] = item, at
                found += 1
            item = sibling[item]
            if item == seeds[at]:
                break
    return items[:found].copy(), origin[:found].copy(), np.ones(found)


@kernel
def best_variants(items: Ints, origin: Ints, worth: Doubles, limit: int) -> tuple[Ints, Ints, Doubles]:
    """Of the variants from each seed, the first of the highest worth. Works in place."""
    found = 0
    for at in range(len(items)):
        if worth[at] == 0:
            continue
        if not found or origin[found - 1] != origin[at]:
            if found == limit:
                break
            found += 1
        elif worth[at] <= worth[found - 1]:
            continue
        items[found - 1], origin[found - 1], worth[found - 1] = items[at], origin[at], worth[at]
    return items[:found], origin[:found], worth[:found]


@kernel
def items_of_columns(indptr: Longs, items: Ints, columns: Ints) -> tuple[Ints, Ints]:
    """The items that were trained in these columns, and the place of each one's column."""
    size = 0
    for column in columns:
        size += indptr[column + 1] - indptr[column]
    found, place = np.empty(size, np.int32), np.empty(size, np.int32)
    size = 0
    for at in range(len(columns)):
        for each in range(indptr[columns[at]], indptr[columns[at] + 1]):
            found[size], place[size] = items[each], at
            size += 1
    return found, place


@kernel
def blocked_columns(shelf: Shelf, marks: Array, indptr: Longs, items: Ints, columns: Ints) -> Ints:
    """Those of these columns whose every product is blocked. A group that was split can leave several in one."""
    blocked = np.empty(len(columns), np.int32)
    found = 0
    for column in columns:
        if column >= 0:
            blocked[found] = column
            whole = True
            for each in range(indptr[column], indptr[column + 1]):
                whole &= items[each] >= shelf.size or marks[shelf.product[items[each]]] == BLOCKED
            found += whole
    return blocked[:found]


@kernel
def within_caps(rows: Rows, items: Ints, fields: Ints, caps: Ints, n: int) -> Longs:
    """The places of the first n items that keep every value of the capped fields within its cap."""
    start, pool, term_field, _, _ = rows
    taken = np.zeros(len(term_field), np.int32)
    places = np.empty(n, np.int64)
    found = 0
    for at in range(len(items)):
        row = start[items[at]]
        fits = found < n
        for each in range(row + HEADER, row + HEADER + pool[row]):
            for cap in range(len(caps)):
                fits &= term_field[pool[each]] != fields[cap] or taken[pool[each]] < caps[cap]
        if fits:
            for each in range(row + HEADER, row + HEADER + pool[row]):
                taken[pool[each]] += 1
            places[found] = at
            found += 1
    return places[:found]


@kernel
def capped_values(rows: Rows, items: Ints, fields: Ints) -> Ints:
    """For each item, the most values that it has in any one of these fields."""
    start, pool, term_field, _, _ = rows
    most = np.zeros(len(items), np.int32)
    for at in range(len(items)):
        row = start[items[at]]
        for field in fields:
            count = 0
            for each in range(row + HEADER, row + HEADER + pool[row]):
                count += term_field[pool[each]] == field
            most[at] = max(most[at], count)
    return most
