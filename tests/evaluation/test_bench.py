"""The speed benchmark's own logic. Nothing here is timed."""

import numpy as np
import pytest

from bench.speed import judges, shapes
from bench.speed.contest import Contest, Quality, Setup, Trial, fastest_to_reach
from bench.speed.sides import likewise as ours
from bench.speed.sides import numpy as blocked
from bench.speed.sides.serve import CONFIDENCE, RIDGE, Bench


@pytest.fixture(scope="module")
def data():
    events = shapes.generate(200, 160, 4000)
    return events | {"held": np.arange(len(events["user"])) % 5 == 0}


def test_generated_events_are_distinct_and_long_tailed():
    data = shapes.generate(2000, 4000, 60_000)
    assert len(set(zip(data["user"], data["item"], strict=True))) == len(data["user"]) == 60_000
    for name in ("user", "item"):
        counts = np.bincount(data[name])
        assert counts.min() > 0
        assert counts.max() > 10 * np.median(counts)


def test_the_judge_computes_the_objective_that_our_side_minimises(data):
    bench = Bench(data, threads=1)
    users, items = ours.ials(bench, factors=8, iterations=40, steps=4).values()
    liked = bench.matrix(1).toarray()
    weighted_error = (1 + (CONFIDENCE - 1) * liked) * (liked - users @ items.T)
    loss = (weighted_error * (liked - users @ items.T)).sum() + RIDGE * ((users**2).sum() + (items**2).sum())
    assert judges.implicit_loss(data, users, items) == pytest.approx(loss / liked.sum(), rel=1e-4)
    assert np.abs(weighted_error.T @ users - RIDGE * items).max() < 0.05


def test_both_sides_find_the_exact_neighbours_and_the_judge_can_tell(data, tmp_path):
    bench, inputs = Bench(data, threads=1), tmp_path / "inputs.npz"
    np.savez(inputs, **(given := ours.neighbor_inputs(bench, factors=8)))
    mix = {"cosine_weight": 0.7, "smoothing": 0.05}
    for found in (
        ours.neighbors(bench, inputs, neighbors=5, **mix),
        blocked.neighbors(bench, inputs, neighbors=5, rows=32, **mix),
    ):
        assert judges.exact_share(**given, **mix, **found) == 1
        assert judges.exact_share(**given, **mix, neighbor=found["neighbor"][::-1]) < 0.3


def test_the_search_finds_the_cheapest_way_to_the_goal():
    def fit(steps, iterations):
        return Trial((1 + steps) * iterations, 0, 1 / (steps * iterations), {"steps": steps, "iterations": iterations})

    variants = [{"steps": steps} for steps in (1, 3, 2)]
    assert fastest_to_reach(fit, variants, 1 / 15, 4, None).settings == {"steps": 3, "iterations": 5}
    assert fastest_to_reach(fit, variants, 0, 4, None).settings == {"steps": 3, "iterations": 24}


def test_a_solver_that_diverges_is_never_the_fastest():
    def fit(steps, iterations):
        return Trial(steps * iterations, 0, float("nan") if steps == 1 else 1 / iterations, locals())

    assert fastest_to_reach(fit, [{"steps": 1}, {"steps": 2}], 1 / 4, 4, None).settings == {"steps": 2, "iterations": 4}


@pytest.mark.parametrize(
    ("seconds", "error", "outcome"), [(1, 1, "holds"), (2, 1, "missed"), (1, 1.1, "lower quality")]
)
def test_a_speed_counts_only_at_equal_quality(seconds, error, outcome):
    quality = Quality("RMSE", higher_is_better=False)
    contest = Contest("work", "peer", 3, quality, lambda: Trial(seconds, 0, error), lambda: Trial(4, 0, 1))
    line = " ".join(contest.run(Setup("shape", None, 1, quick=True), rounds=3, patience=600))
    assert f"{4 / seconds:.2f}×" in line
    assert outcome in line
