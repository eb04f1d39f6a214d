"""Which users' lists overlap most: the first level of a subspace tree."""

from typing import Any, NamedTuple

import numpy as np

from likewise.core.arrays import Array, Bools, Ints, Longs
from likewise.core.kernels.compile import inner, kernel
from likewise.core.kernels.ordering import insert_ranked

Number = Any
"""One of NumPy's scalars."""
CLASSES = 3
_BLOCK, _LOOKS_PER_READ = 1024, 16
# In SIMD a quotient may round another way.
_NEARLY = np.float32(0.999)


class Index(NamedTuple):
    """For each class and item, the users who have the item in that class."""

    indptr: Longs
    user: Ints
    sizes: Ints
    """(classes, users): the length of each user's list."""
    present: Bools


@kernel
def list_lengths(indptr: Longs, column: Ints, group: Array, n_columns: int) -> tuple[Longs, Ints]:
    """For each class and item, how many users have it; and `Index.sizes`."""
    counts, sizes = np.zeros(CLASSES * n_columns, np.int64), np.zeros((CLASSES, len(indptr) - 1), np.int32)
    for user in range(len(indptr) - 1):
        for at in range(indptr[user], indptr[user + 1]):
            counts[group[at] * n_columns + column[at]] += 1
            sizes[group[at], user] += 1
    return counts, sizes


@kernel
def fill_lists(indptr: Longs, column: Ints, group: Array, by_priority: Longs, starts: Longs) -> Ints:
    """`Index.user`, for lists of the lengths that `starts` allows. Each keeps the first users by priority."""
    free, users, n_columns = starts.copy(), np.empty(starts[-1], np.int32), (len(starts) - 1) // CLASSES
    for user in by_priority:
        for at in range(indptr[user], indptr[user + 1]):
            key = group[at] * n_columns + column[at]
            if free[key] < starts[key + 1]:
                users[free[key]] = user
                free[key] += 1
    return users


@inner
def _relative(shared: Number, size: Number) -> np.float32:
    return np.float32(shared) * np.float32(shared) / np.float32(size + np.int32(1))


@inner
def _contends(overlap: Ints, sizes: Ints, largest: int, bar: np.float32) -> bool:
    """Whether any of these users may reach either bar. If none does, their overlaps are cleared."""
    most, closest = np.int32(0), np.int32(0)
    for at in range(len(overlap)):
        most = max(most, overlap[at])
    for at in range(len(overlap) if bar < np.inf else 0):
        closest |= np.int32(_relative(overlap[at], sizes[at]) >= bar * _NEARLY)
    if most >= largest or closest:
        return True
    for at in range(len(overlap)):
        overlap[at] = 0
    return False


@inner
def first_level(
    columns: Ints, groups: Array, group: int, member: int, index: Index, ties: int, width: int, overlap: Ints, met: Ints
) -> Ints:
    """The users whose list overlaps this one most, then the `width` who overlap most for their list's length.

    Of more than `ties` equals, those with the shortest lists stay. `overlap` is zero before and after.
    """
    base, n_users = group * ((len(index.indptr) - 1) // CLASSES), len(overlap)
    work = 0
    for at in range(len(columns)):
        if groups[at] == group:
            work += index.indptr[base + columns[at] + 1] - index.indptr[base + columns[at]]
    # With much to count it is cheaper to look at every user afterwards than to note whom we met.
    dense, n_met = _LOOKS_PER_READ * work > n_users, 0
    for at in range(len(columns)):
        if groups[at] == group:
            users = index.user[index.indptr[base + columns[at]] : index.indptr[base + columns[at] + 1]]
            if dense:
                for user in users:
                    overlap[np.uint32(user)] += 1
            else:
                for user in users:
                    met[n_met] = user
                    n_met += overlap[user] == 0
                    overlap[user] += 1
    if member >= 0:
        overlap[member] = 0
    tied, tied_merit, n_tied, largest = np.empty(ties, np.int32), np.empty(ties, np.float32), 0, 1
    close, close_merit, n_close = np.empty(width, np.int32), np.empty(width, np.float32), 0
    bar, sizes = np.float32(1e-9 if width else np.inf), index.sizes[group]
    for first in range(0, n_users if dense else n_met, _BLOCK):
        stop = min(first + _BLOCK, n_users if dense else n_met)
        if dense and not _contends(overlap[first:stop], sizes[first:stop], largest, bar):
            continue
        for place in range(first, stop):
            user = np.uint32(place if dense else met[place])
            shared = overlap[user]
            overlap[user] = 0
            if (shared >= largest or (width and _relative(shared, sizes[user]) >= bar)) and index.present[user]:
                if shared > largest:
                    largest, n_tied = shared, 0
                if shared == largest:
                    n_tied = insert_ranked(tied, tied_merit, n_tied, user, np.float32(-sizes[user]))
                if _relative(shared, sizes[user]) >= bar:
                    n_close = insert_ranked(close, close_merit, n_close, user, _relative(shared, sizes[user]))
                    bar = close_merit[width - 1] if n_close == width else bar
    found = np.empty(n_tied + n_close, np.int32)
    for place in range(len(found)):
        found[place] = tied[place] if place < n_tied else close[place - n_tied]
    return found


@kernel
def compare_users(indptr: Longs, column: Ints, group: Array, first_user: int, index: Index, ties: int) -> Ints:
    """(users, classes, ties): each user's first level in each class, filled with -1."""
    edges = np.full((len(indptr) - 1, CLASSES, ties), -1, np.int32)
    overlap, met = np.zeros(len(index.present), np.int32), np.empty(len(index.present) + 1, np.int32)
    width: Number = np.int64(0)  # for a literal, `first_level` would be compiled again
    for row in range(len(edges)):
        entries = slice(indptr[row], indptr[row + 1])
        for each in range(CLASSES):
            found = first_level(
                column[entries], group[entries], each, first_user + row, index, ties, width, overlap, met
            )
            for place in range(len(found)):
                edges[row, each, place] = found[place]
    return edges
