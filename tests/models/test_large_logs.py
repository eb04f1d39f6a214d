"""Work that is cut into parts on large data gives what it gives whole."""

import numpy as np
import pytest

from likewise.core.data import events, histories
from likewise.core.kernels.ordering import in_time_order
from likewise.core.models.registry import MODEL_NAMES
from tests.support.model_data import genre_log, training_of


@pytest.mark.parametrize("seed", range(4))
def test_pairs_are_sorted_alike_in_parts(seed, monkeypatch):
    monkeypatch.setattr(events, "_SORTED_AT_ONCE", 7**seed)
    log = genre_log(seed)
    log = log.take(np.random.default_rng(seed).integers(len(log), size=len(log)))
    for each in (log, log.take(np.argsort(log.user, kind="stable"))):
        np.testing.assert_array_equal(each.pair_order(), np.lexsort((each.item, each.user)))


@pytest.mark.parametrize("seed", range(4))
def test_time_order_is_a_sort_by_row_time_and_lot(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(4 ** (seed + 1), size=40)
    row = np.repeat(np.arange(len(sizes)), sizes)
    time, lots = random.choice([-np.inf, *range(5**seed)], len(row)), random.integers(9, size=len(row)) / 9
    order = in_time_order(np.concatenate([[0], sizes.cumsum()]), time, lots)
    np.testing.assert_array_equal(order, np.lexsort((lots, time, row)))


def test_models_do_not_depend_on_the_spans_of_users(monkeypatch):
    log, names, settings = genre_log(), MODEL_NAMES[1:9], {"linear.max_history": 6}
    whole = training_of(log, names, settings).model_set().arrays()
    monkeypatch.setattr(histories, "_ENTRIES_PER_SPAN", 300)
    for name, array in training_of(log, names, settings, threads=2).model_set().arrays().items():
        np.testing.assert_allclose(array, whole[name], rtol=1e-5, atol=1e-6, err_msg=name)
