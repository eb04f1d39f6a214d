"""KL-ALS against its formulas, pair by pair."""

import numpy as np
import pytest

from likewise.core.data.histories import Histories
from likewise.core.models import item_pairs
from tests.support.model_data import dense, history_of, log_of, random_log, trained

DELTA, K = 0.1, 6


def sim_kl(first, second):
    def smoothed(ratings):
        shares = np.array([np.mean(ratings == level) for level in range(1, 6)]) + DELTA
        return shares / shares.sum()

    p, q = smoothed(first), smoothed(second)
    return 1 / (1 + (np.sum(p * np.log2(p / q)) + np.sum(q * np.log2(q / p))) / 2)


def cosine(a, b):
    return a @ b / np.sqrt((a @ a) * (b @ b)) if a @ b else 0


@pytest.mark.parametrize("weight", [0, 0.7, 1])
@pytest.mark.parametrize("source", ["ials", "als", "ratings", "common"])
def test_neighbors_are_the_top_k_of_formula_12(source, weight):
    log = random_log(int(10 * weight))
    model = trained(log, "kl-als", cosine=source, cosine_weight=weight, smoothing=DELTA, neighbors=K)
    histories = Histories.of(log)
    ratings = dense(histories, histories.rating).T

    def sim_c(i, j):
        if source in model.parts:
            part = model.parts[source]
            return cosine(*part.arrays["items"][[i, j], : part.params.factors].astype(float))
        raters = (ratings[i] * ratings[j] > 0) | (source == "ratings")
        return cosine(ratings[i, raters], ratings[j, raters])

    for i, own in enumerate(ratings):
        kl = np.array([sim_kl(own[own > 0], other[other > 0]) for other in ratings])
        cosines = np.array([sim_c(i, j) for j in range(len(ratings))])
        mixed = weight * cosines + (1 - weight) * kl
        mixed[i] = 0
        neighbor, similarity = model.arrays["neighbor"][i], model.arrays["similarity"][i]
        kept = neighbor[neighbor >= 0]
        np.testing.assert_allclose(similarity, np.sort(mixed)[::-1][:K].clip(0), atol=1e-4)
        np.testing.assert_allclose(similarity[neighbor >= 0], mixed[kept], atol=1e-4)
        np.testing.assert_allclose(model.similar(i)[kept], mixed[kept], atol=1e-4)
        np.testing.assert_allclose(model.similarity_parts(i)[1], kl, atol=1e-4)
        if weight:
            np.testing.assert_allclose(model.similarity_parts(i)[0][kept], cosines[kept], atol=1e-3)


@pytest.mark.parametrize("weight", [0, 0.7, 1])
def test_tiles_change_no_neighbor(weight, monkeypatch):
    log, settings = random_log(0, n_users=60, n_items=700), {"cosine_weight": weight, "neighbors": K}
    whole = trained(log, "kl-als", **settings)
    for name, size in {"_TILE_ROWS": 50, "_TILE_COLUMNS": 130, "_COLUMNS_PER_NEIGHBOR": 1}.items():
        monkeypatch.setattr(item_pairs, name, size)
    neighbor, similarity = map(trained(log, "kl-als", **settings).arrays.get, ("neighbor", "similarity"))
    np.testing.assert_allclose(similarity, whole.arrays["similarity"], atol=1e-5)
    for item, others in enumerate(neighbor):
        assert len({item, *others}) == K + 1
        np.testing.assert_allclose(whole.similar(item)[others], similarity[item], atol=1e-4)


def test_a_new_item_has_kl_alone():
    log = random_log(0)
    new = np.array([5, 5, 4, 1])
    expected = [sim_kl(new, log.value[log.item == item]) for item in range(log.n_items)]
    np.testing.assert_allclose(trained(log, "kl-als", smoothing=DELTA).similar_to_ratings(new), expected, atol=1e-4)


def test_without_ratings_the_cosine_has_all_the_weight():
    model = trained(log_of([(0, 0, "like"), (0, 1, "like"), (1, 1, "like")]), "kl-als", cosine="ratings")
    assert model.similar(0)[1] == pytest.approx(0.5**0.5)


def test_a_list_sums_the_neighbours_of_what_is_not_disliked():
    log = random_log(0)
    model = trained(log, "kl-als", neighbors=K, rating_slope=0.6)
    expected = np.zeros(log.n_items)
    for item, weight in ((2, 1), (7, 0.75)):
        expected[model.arrays["neighbor"][item]] += weight * model.arrays["similarity"][item]
    scores = model.score(history_of([(2, 5), (7, 4), (9, 1)], log))[0]
    np.testing.assert_allclose(scores, np.where(expected > 0, expected, -np.inf), atol=1e-4)


def test_a_prediction_corrects_the_biases_by_the_rated_neighbours():
    log = random_log(0)
    model, histories = trained(log, "kl-als", neighbors=K), Histories.of(log)
    baseline, ratings = model.arrays["expected"], dense(histories, histories.rating)
    rows, columns = np.repeat(np.arange(5, dtype=np.int32), 4), np.tile(np.array([0, 7, 11, -1], np.int32), 5)
    for row, column, predicted in zip(rows, columns, model.predict(histories, rows, columns), strict=True):
        above = {item: rating - baseline[item] for item, rating in enumerate(ratings[row]) if rating}
        offset = sum(above.values()) / (len(above) + 5)
        links = zip(model.arrays["neighbor"][column], model.arrays["similarity"][column], strict=True)
        votes = [(weight, above[item] - offset) for item, weight in links if item in above and column >= 0]
        correction = sum(weight * value for weight, value in votes) / (1 + sum(weight for weight, _ in votes))
        assert predicted == pytest.approx(np.clip(baseline[column] + offset + correction, 1, 5), abs=1e-4)
