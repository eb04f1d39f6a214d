"""Subspace CF against the literal algorithm, with its global table."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from likewise.core.data.histories import Histories
from likewise.core.models.subspace import comparisons
from tests.support.model_data import DAY, history_of, log_of, random_log, trained, training_of

CLASSES = {"interested": (4, 5), "neutral": (3,), "uninterested": (1, 2)}
FIXTURE = [set(), {1, 2, 3}, {3, 4, 5, 7}, {2, 6}, {2, 3, 8}, {2, 3, 4, 5}, {5, 7, 9}]
PAPER = {"form": "paper", "ties": 100}


def literal_table(lists):
    found = {frozenset(a & b) for a, b in combinations(lists, 2)} - {frozenset()}
    maximal = [space for space in found if not any(space < other for other in found)]
    return {space: {user for user, items in enumerate(lists) if space <= items} for space in maximal}


def literal_first_level(table, items):
    most = max((len(space & items) for space in table), default=0)
    return {user for space, users in table.items() if most and len(space & items) == most for user in users}


def first_level(tree):
    return {node.user for node in tree if node.level == 1}


def test_the_fixture():
    table = literal_table(FIXTURE)
    assert table == {frozenset({2, 3}): {1, 4, 5}, frozenset({3, 4, 5}): {2, 5}, frozenset({5, 7}): {2, 6}}
    assert literal_first_level(table, {4, 5, 7}) == {2, 5, 6}
    assert literal_first_level(literal_table([*FIXTURE, {4, 5, 7}]), {4, 5, 7}) == {2, 7}

    log = log_of([(user, item, 5) for user, items in enumerate(FIXTURE) for item in items])
    model = trained(log, "subspace", **PAPER)
    newcomer = model.neighbors(history_of([(4, 5), (5, 5), (7, 5)], log))
    assert [(node.user, node.level, node.parent) for node in newcomer.trees["interested"]] == [(2, 1, None), (5, 2, 2)]
    (winning,) = model.neighbors(Histories.of(log).span(1, 2)).subspaces["interested"]
    assert (winning.columns, set(winning.users)) == ([2, 3], {4, 5})


@pytest.mark.parametrize(("seed", "n_items", "density"), [(0, 25, 0.5), (1, 25, 0.5), (2, 200, 0.04)])
def test_level_one_is_the_literal_one_but_for_ties(seed, n_items, density):
    log = random_log(seed, n_items=n_items, density=density)
    model, histories = trained(log, "subspace", **PAPER), Histories.of(log)
    for group, (name, levels) in enumerate(CLASSES.items()):
        lists = [set(log.item[(log.user == user) & np.isin(log.value, levels)]) for user in range(log.n_users)]
        table = literal_table(lists)
        for user, items in enumerate(lists):
            ours = first_level(model.neighbors(histories.span(user, user + 1)).trees[name])
            overlaps = {other: len(items & theirs) for other, theirs in enumerate(lists) if other != user}
            assert ours == {other for other, size in overlaps.items() if size == max(overlaps.values()) > 0}
            assert ours == set(model.arrays["edges"][user, group].tolist()) - {-1}
            literal = literal_first_level(table, items) - {user}
            assert literal == ours if len(ours) == 1 else literal <= ours


@pytest.mark.parametrize(("popularity_penalty", "alpha"), [(True, 0.05), (False, 0.05), (True, 0), (False, 0)])
def test_similarities_and_predictions_follow_the_formulas(popularity_penalty, alpha):
    log = random_log(3, density=0.5)
    model = trained(log, "subspace", **PAPER, depth=3, popularity_penalty=popularity_penalty, time_penalty=alpha)
    ratings, days = [{} for _ in range(log.n_users)], {}
    for user, item, rating, time in zip(log.user, log.item, log.value.tolist(), log.time, strict=True):
        ratings[user][item], days[user, item] = rating, time / DAY
    mean = [np.mean(list(own.values())) for own in ratings]

    def direct(a, b):
        shared = list(ratings[a].keys() & ratings[b].keys())
        w = np.array([1 / (1 + alpha * abs(days[a, i] - days[b, i])) for i in shared])
        w /= np.log(1 + np.bincount(log.item)[shared]) if popularity_penalty else 1
        x, y = (np.array([ratings[user][i] - mean[user] for i in shared]) for user in (a, b))
        return (w * x) @ y / np.sqrt((w @ x**2) * (w @ y**2))

    def indirect(path):
        total = weight = 0
        for a, b in pairwise(path):
            shared = ratings[a].keys() & ratings[b].keys()
            y = 1 - sum(abs(ratings[a][i] - ratings[b][i]) for i in shared) / (4 * len(shared))
            total, weight = total + y * len(shared) / len(ratings[a] | ratings[b]), weight + y
        return total / weight

    for user in range(8):
        history = Histories.of(log).span(user, user + 1)
        nodes = []
        for tree in model.neighbors(history).trees.values():
            paths = {None: [user]}
            for node in tree:
                paths[node.user] = path = [*paths[node.parent], node.user]
                assert node.level == len(path) - 1
                assert node.similarity == pytest.approx(direct(*path) if node.level == 1 else indirect(path), abs=1e-4)
            nodes += tree
        joined = {node.user: node.similarity for node in sorted(nodes, key=lambda node: node.level)[::-1]}
        expected = []
        for item in range(log.n_items):
            votes = [(s, ratings[other][item] - mean[other]) for other, s in joined.items() if item in ratings[other]]
            expected.append(mean[user] + sum(s * d for s, d in votes) / (sum(abs(s) for s, _ in votes) or 1))
        columns = np.arange(log.n_items, dtype=np.int32)
        np.testing.assert_allclose(model.predict(history, 0 * columns, columns), np.clip(expected, 1, 5), atol=1e-3)


def test_an_erased_user_is_in_no_tree():
    log = random_log(0)
    models, history = training_of(log, ["subspace"]).model_set(), Histories.of(log).span(0, 1)

    def users(models):
        return {node.user for tree in models.model("subspace").neighbors(history).trees.values() for node in tree}

    erased = sorted(users(models))[:5]
    left = users(models.without_users(np.array(erased)))
    assert left
    assert not left & {0, *erased}


@pytest.mark.parametrize("seed", range(5))
def test_lists_are_cut_no_more_than_the_budget_of_reads_needs(seed):
    counts = (np.random.default_rng(seed).pareto(0.9, 400) * 10**seed).astype(np.int64)
    cap, budget = (
        comparisons.longest_list(counts),
        max(comparisons.FREE_READS, comparisons.READS_PER_ENTRY * counts.sum()),
    )
    assert counts @ np.minimum(counts, cap) <= budget
    assert cap == counts.max() or counts @ np.minimum(counts, cap + 1) > budget


def test_cut_lists_still_find_the_user_who_has_everything(monkeypatch):
    monkeypatch.setattr(comparisons, "READS_PER_ENTRY", 3)
    monkeypatch.setattr(comparisons, "FREE_READS", 0)
    rows = [(user, item, 5) for user in range(40) for item in range(10) if (user + item) % 3]
    edges = trained(log_of(rows + [(40, item, 5) for item in range(10)]), "subspace").arrays["edges"]
    assert (edges[:40, 0] == 40).any(axis=1).all()


def test_ties_and_raters_are_capped():
    log = log_of([(user, 0, 5) for user in range(50)])
    for settings, most in (({"ties": 4}, 4), ({"max_raters": 7}, 7)):
        model = trained(log, "subspace", form="paper", depth=1, **settings)
        assert len(model.neighbors(history_of([(0, 5)], log)).trees["interested"]) == most
