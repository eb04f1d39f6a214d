"""`linear` and `sequence` against dense ridge regressions, and `trending`."""

from dataclasses import replace

import numpy as np
import pytest

from likewise.core.data.histories import Histories, Live
from likewise.core.models import item_to_item
from tests.support.model_data import DAY, GENRE, best, dense, genre_log, history_of, log_of, random_log, trained


@pytest.mark.parametrize(("seed", "n_items"), [(0, 25), (1, 300)])
def test_linear_is_a_ridge_regression_of_each_item_on_the_others(seed, n_items):
    log = random_log(seed, n_items=n_items)
    model, histories = trained(log, "linear", regularization=3, popularity_ridge=0.5), Histories.of(log)
    x = dense(histories, model.params.training_matrix(histories).value)
    for item in range(0, n_items, 7):
        others = np.delete(x, item, axis=1)
        penalty = np.diag(3 + 0.5 * (others**2).sum(axis=0))
        weights = np.insert(np.linalg.solve(others.T @ others + penalty, others.T @ x[:, item]), item, 0)
        np.testing.assert_allclose(model.arrays["weight"][:, item], weights, atol=1e-4)
    interests = dense(histories, model.params.interests(histories).value)
    expected = np.where(interests.any(axis=1, keepdims=True), interests @ model.arrays["weight"], -np.inf)
    np.testing.assert_allclose(model.score(histories), expected, atol=1e-4)


@pytest.mark.parametrize(("pause", "backward"), [(0, 0), (0.2, 0.5)])
def test_sequence_is_a_ridge_regression_from_the_faded_history_to_the_next_item(pause, backward):
    rng, n, span = np.random.default_rng(0), 20, 5
    rows = [
        (u, i, "like", t)
        for u in range(60)
        for i, t in zip(rng.permutation(n)[:6], np.cumsum(rng.random(6) * 600), strict=True)
    ]
    log = log_of(rows)
    model = trained(log, "sequence", span=span, pause=pause, backward=backward, regularization=2, popularity_ridge=0)
    before, following, state = [], [], None
    for at, (_, item, _, time) in enumerate(rows):
        if at % 6:
            before.append(state)
            following.append(np.eye(n)[item])
            state = state * np.exp(-(1 + pause * np.log1p((time - rows[at - 1][3]) / 60)) / span) + np.eye(n)[item]
        else:
            state = np.eye(n)[item]
    h, cross = np.array(before), np.array(before).T @ np.array(following)
    weights = np.linalg.solve(h.T @ h + 2 * np.eye(n), cross + backward * cross.T) * (1 - np.eye(n))
    np.testing.assert_allclose(model.arrays["weight"], weights, atol=1e-3)
    np.testing.assert_allclose(model.score(Histories.of(log))[-1], state @ weights, atol=1e-3)


def test_events_with_one_time_have_no_order():
    log = log_of([(user, item, "like", 7) for user in range(2000) for item in range(4)])
    weights = trained(log, "sequence", backward=0).arrays["weight"]
    np.testing.assert_allclose(weights, weights.T, atol=0.08)


@pytest.mark.parametrize("name", ["linear", "sequence"])
def test_the_sparse_form_finds_what_the_dense_one_does(name, monkeypatch):
    monkeypatch.setattr(item_to_item, "_GROUP", 20)
    monkeypatch.setattr(item_to_item, "_COMPANIONS", 25)
    log = genre_log()
    whole, blocks = trained(log, name), trained(log, name, dense_limit=10, links=20)
    assert blocks.arrays["weight"].shape == (log.n_items, 20)
    agreed = [
        len({*best(whole, history, GENRE - 2)} & {*best(blocks, history, GENRE - 2)})
        for history in (history_of([(item, 5, 1), (item + 1, 5, 2)], log) for item in range(0, log.n_items, 5))
    ]
    assert np.mean(agreed) > 0.9 * (GENRE - 2)


@pytest.mark.parametrize("name", ["linear", "sequence"])
@pytest.mark.parametrize("busiest", [1, 30])
def test_the_weights_do_not_depend_on_which_sums_are_shared(name, busiest, monkeypatch):
    monkeypatch.setattr(item_to_item, "_GROUP", 20)
    monkeypatch.setattr(item_to_item, "_COMPANIONS", 25)
    log = genre_log()

    def weights():
        model = trained(log, name, dense_limit=10, links=45)
        return np.array([model.similar(item) for item in range(log.n_items)]).clip(0)

    all_shared = weights()
    monkeypatch.setattr(item_to_item, "_BUSIEST", busiest)
    np.testing.assert_allclose(weights(), all_shared, atol=1e-5)


@pytest.mark.parametrize("name", ["linear", "sequence"])
def test_dense_weights_from_shards_are_those_from_one(name, monkeypatch):
    log = genre_log()
    whole = trained(log, name).arrays["weight"]
    monkeypatch.setattr(item_to_item, "_ENTRIES_PER_SHARD", 100)
    np.testing.assert_allclose(trained(log, name).arrays["weight"], whole, atol=1e-5)


def test_an_event_counts_half_after_a_half_life():
    log = log_of([(user, user % 3, "like", (10 - 2 * (user % 3)) * DAY) for user in range(30)])
    np.testing.assert_allclose(trained(log, "trending", half_life=2).score(history_of([], log))[0], [10, 5, 2.5])


def test_a_burst_of_back_filled_ratings_does_not_set_the_trend():
    steady = [(user, 0, 5, 8 * DAY) for user in range(3)]
    log = log_of(steady + [(user, item, 5, 10 * DAY) for user in range(3, 9) for item in range(1, 100)])
    assert best(trained(log, "trending"), history_of([], log), 1) == [0]
    assert best(trained(log, "popular"), history_of([], log), 1) != [0]


def test_trending_reads_live_counts():
    log = genre_log()
    history = replace(history_of([], log), live=Live(0, (np.arange(log.n_items) == 41).astype(np.float32)))
    assert best(trained(log, "trending"), history, 1) == [41]
