"""Where new and little-known products go in an order."""

import numpy as np

from likewise.core.arrays import Ints, Longs
from likewise.core.kernels.catalogue import Shelf
from likewise.core.kernels.compile import kernel


@kernel
def interleaving(n_old: int, before: Longs, old_is_all: bool, new_is_all: bool) -> Longs:
    """Places in the old products followed by the new, each new one before the old one at its place in `before`.

    `before` ascends. The result ends where a kind that is not all there runs out.
    """
    places = np.empty(n_old + len(before), np.int64)
    old = new = 0
    while old + new < len(places) and (old < n_old or old_is_all) and (new < len(before) or new_is_all):
        is_new = new < len(before) and before[new] <= old
        places[old + new] = n_old + new if is_new else old
        old, new = old + 1 - is_new, new + is_new
    return places[: old + new]


@kernel
def explored_places(size: int, share: float, start: float) -> Longs:
    """Evenly spaced, and never the first. `start` is in [0, 1)."""
    slots, found = np.empty(size, np.int64), 0
    for place in range(1, size):
        slots[found] = place
        found += int((place + 1) * share + start) > int(place * share + start)
    return slots[:found]


@kernel
def with_explorers(shelf: Shelf, items: Ints, size: int, slots: Longs) -> Longs:
    """`size` places in `items`, each product once: the first `size` in turn, but at the slots those after them."""
    taken = np.zeros(shelf.size, np.bool_)
    places = np.empty(size, np.int64)
    usual, explorer, slot = 0, size, 0
    for place in range(size):
        while explorer < len(items) and taken[shelf.product[items[explorer]]]:
            explorer += 1
        while taken[shelf.product[items[usual]]]:
            usual += 1
        is_slot = slot < len(slots) and slots[slot] == place
        slot += is_slot
        places[place] = explorer if is_slot and explorer < len(items) else usual
        taken[shelf.product[items[places[place]]]] = True
    return places
