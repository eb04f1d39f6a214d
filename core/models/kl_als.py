"""KL-ALS (Han 2022): items are alike if the same people choose them and if they are rated alike.

Numbers in brackets are the paper's formulas.
"""

from collections.abc import Callable
from typing import Any, Literal, cast

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Doubles, Floats, Ints, Longs
from likewise.core.data.histories import Histories
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.item_pairs import best_mixed, mix_similarities, rating_cosines
from likewise.core.kernels.sparse import neighbor_means, spread
from likewise.core.kernels.vectors import aligned_rows, padded, width_of
from likewise.core.models import biases
from likewise.core.models.als import Als
from likewise.core.models.base import NO_SCORE, Fitted
from likewise.core.models.ials import Ials
from likewise.core.models.neighbors import as_row
from likewise.core.models.weighting import WeightedModel, WeightedParams
from likewise.core.training.executor import Executor
from likewise.core.training.stages import Outputs, StageRun, balanced_ranges, stage
from likewise.core.training.training import Training

_LABEL = "kl-als item pairs"
_MAX_LEVELS = 11
_PAIRS_PER_SHARD = 300_000_000
_BLOCK_PAIRS, _BLOCK_ROWS = 2**24, (32, 144)


class KlAlsParams(WeightedParams):
    cosine: Literal["ials", "als", "ratings", "common"] = Field(
        "ials",
        description="Of implicit-ALS factors, of ALS factors, of whole rating columns, or over common raters (11).",
    )
    cosine_weight: float = Field(0.7, ge=0, le=1, description="The paper's λ; KL similarity has the rest.")
    smoothing: float = Field(0.05, gt=0, lt=1, description="The paper's δ, added to each share of a rating level.")
    neighbors: int = Field(50, ge=1, le=2000, description="Similar items kept for each item.")


class KlAls(WeightedModel[KlAlsParams]):
    name = "kl-als"
    params_class = KlAlsParams

    @classmethod
    def fit(cls, training: Training, params: KlAlsParams) -> Fitted:
        rated = training.histories.rated()
        levels = _levels(rated)
        cells = rated.column.astype(np.int64) * len(levels) + _level_of(rated.rating, levels)
        counts = np.bincount(cells, minlength=rated.n_columns * len(levels)).reshape(-1, len(levels))
        shares = _shares(counts)
        source = "ials" if params.cosine == "als" and not len(rated.rating) else params.cosine
        if source in ("ials", "als"):
            unit = cast("Ials | Als", training.model(source)).unit
            found, parts = neighbors_by_factors(training.executor, unit, shares, params), [source]
        else:
            found, parts = _neighbors_by_ratings(training, shares, params), []
        expected = biases.item_baselines(rated, rated.rating)
        return Fitted({**found, "shares": shares, "levels": levels, "expected": expected}, parts=tuple(parts))

    def __init__(self, *stored: Any) -> None:
        super().__init__(*stored)
        self._kl_left, self._kl_right = kl_features(self.arrays["shares"], self.params.smoothing)

    def score_weights(self, rows: Matrix) -> Floats:
        return spread(*rows[:3], self.arrays["neighbor"], self.arrays["similarity"], float(NO_SCORE))

    def predict(self, histories: Histories, rows: Ints, columns: Ints) -> Floats:
        if not self.arrays["shares"].any():
            raise self.cannot("predict ratings, as it was trained on none")
        rated, expected = histories.rated(), self.arrays["expected"]
        deviation, offsets = biases.deviations(rated, rated.rating, expected)
        links = self.arrays["neighbor"], self.arrays["similarity"]
        corrections = neighbor_means(rated.indptr, rated.column, deviation, *links, rows, columns)
        ratings: Floats = expected[columns] + offsets[rows] + corrections
        return ratings.clip(histories.scale.low, histories.scale.high)

    def similar(self, column: int) -> Floats:
        kept = as_row(self.arrays["neighbor"][column], self.arrays["similarity"][column], len(self._kl_left))
        if not self.parts:
            return kept
        mixed = self._cosines(column)
        mix_similarities(mixed, self._kl_right @ self._kl_left[column], self.params.cosine_weight)
        return np.where(mixed > 0, mixed, NO_SCORE)

    def similarity_parts(self, column: int) -> tuple[Floats, Floats]:
        """The cosine and the KL similarity with every column; NO_SCORE where one is not known."""
        kl = _kl_similarity(self._kl_right @ self._kl_left[column])
        if self.parts:
            return self._cosines(column), kl
        # A cosine of ratings is not stored, but follows from the mix for the neighbours that were kept.
        weight, mixed = self.params.cosine_weight, self.similar(column)
        unmixed = (mixed - (1 - weight) * np.maximum(kl, 0)) / weight if weight else np.full_like(kl, NO_SCORE)
        return np.where(kl > 0, unmixed, mixed), kl

    def rating_shares(self, column: int) -> dict[float, float]:
        """The share of each rating level, before smoothing."""
        return dict(zip(self.arrays["levels"].tolist(), self.arrays["shares"][column].tolist(), strict=True))

    def similar_to_ratings(self, ratings: Array) -> Floats:
        """KL similarity alone, for an item that is new since training and has these ratings."""
        levels = self.arrays["levels"]
        counts = np.bincount(_level_of(np.asarray(ratings), levels), minlength=len(levels))
        return _kl_similarity(self._kl_right @ kl_features(_shares(counts[None]), self.params.smoothing)[0][0])

    def _cosines(self, column: int) -> Floats:
        (factors,) = cast("list[Ials | Als]", list(self.parts.values()))
        found: Floats = factors.unit @ factors.unit[column]
        return found


def _levels(rated: Histories) -> Doubles:
    """The ratings that occur or, on a finer scale, evenly spaced ones."""
    values = np.unique(rated.rating).astype(np.float64)
    return values if 0 < len(values) <= _MAX_LEVELS else np.linspace(rated.scale.low, rated.scale.high, _MAX_LEVELS)


def _level_of(ratings: Array, levels: Doubles) -> Array:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, ratings)


def _shares(counts: Array) -> Floats:
    shares: Floats = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    return shares


def kl_features(shares: Floats, smoothing: float) -> tuple[Floats, Floats]:
    """Two matrices whose rows' dot products are 1 + Dₛ (1, 4), and 0 for an item without ratings.

    With P the smoothed shares (3), L = log₂P and h = P·L: 2·Dₛ(i, j) = hᵢ + hⱼ − Pᵢ·Lⱼ − Lᵢ·Pⱼ.
    So no pair needs a logarithm.
    """
    p = (shares.astype(np.float64) + smoothing) / (1 + smoothing * shares.shape[1])
    logs = np.log2(p)
    h = (p * logs).sum(axis=1, keepdims=True)
    ones, has_ratings = np.ones_like(h), shares.any(axis=1, keepdims=True)
    left = np.hstack([1 + h / 2, ones, -p / 2, -logs / 2]) * has_ratings
    right = np.hstack([ones, h / 2, logs, p]) * has_ratings
    both = aligned_rows(2 * len(p), padded(left.shape[1]))
    both[:] = 0
    both[:, : left.shape[1]] = np.vstack([left, right])
    return both[: len(p)], both[len(p) :]


def _kl_similarity(inverse: Floats) -> Floats:
    """(5)"""
    return np.where(inverse != 0, 1 / np.maximum(inverse, 1), NO_SCORE)


def neighbors_by_factors(executor: Executor, unit: Floats, shares: Floats, params: KlAlsParams) -> Outputs:
    left, right = kl_features(shares, params.smoothing)
    ranges = balanced_ranges(np.full(len(unit), len(unit)), _PAIRS_PER_SHARD)
    whole, options = (
        {"by_factor": np.ascontiguousarray(unit.T), "kl_right": right},
        {"k": params.neighbors, "weight": params.cosine_weight},
    )
    return executor.run(StageRun(_LABEL, factor_pairs, ranges, whole, {"unit": unit, "kl_left": left}, options=options))


def _neighbors_by_ratings(training: Training, shares: Floats, params: KlAlsParams) -> Outputs:
    histories = training.histories
    # An event without a rating stands for a rating as high as its weight.
    values = np.where(
        np.isnan(histories.rating), params.interests(histories).value * histories.scale.high, histories.rating
    )
    users = Matrix.of(histories, values.astype(np.float32))
    items = users.transposed()
    lengths = np.sqrt(np.bincount(users.column, users.value**2, users.n_columns)).astype(np.float32)
    left, right = kl_features(shares, params.smoothing)
    cost = np.bincount(users.column, users.sizes[histories.row], users.n_columns) + users.n_columns
    whole: Outputs = {"user_indptr": users.indptr, "user_column": users.column, "user_rating": users.value}
    return training.executor.run(
        StageRun(
            _LABEL,
            rating_pairs,
            balanced_ranges(cost, _PAIRS_PER_SHARD),
            whole | {"lengths": lengths, "kl_right": right},
            {"kl_left": left},
            items.indptr,
            {"rater": items.column, "rating": items.value},
            {"k": params.neighbors, "weight": params.cosine_weight, "common_only": params.cosine == "common"},
        )
    )


@stage
def factor_pairs(*, start: int, stop: int, unit: Floats, by_factor: Floats, **mix: Any) -> Outputs:
    room = aligned_rows(_rows_per_block(by_factor.shape[1]), by_factor.shape[1])

    def cosines(block: slice) -> Floats:
        return np.matmul(unit[block], by_factor, out=room[: block.stop - block.start])

    return _best_mixed(cosines, start, **mix)


@stage
def rating_pairs(
    *,
    start: int,
    stop: int,
    indptr: Longs,
    rater: Ints,
    rating: Floats,
    user_indptr: Longs,
    user_column: Ints,
    user_rating: Floats,
    lengths: Floats,
    common_only: bool,
    **mix: Any,
) -> Outputs:
    users = (user_indptr, user_column, user_rating)

    def cosines(block: slice) -> Floats:
        return rating_cosines(indptr[block.start : block.stop + 1], rater, rating, *users, lengths, common_only)

    return _best_mixed(cosines, start, **mix)


def _rows_per_block(n_columns: int) -> int:
    """BLAS copies the other matrix for each block, which many rows must repay."""
    return int(np.clip(_BLOCK_PAIRS // max(n_columns, 1), *_BLOCK_ROWS))


def _best_mixed(
    cosines: Callable[[slice], Floats], start: int, kl_left: Floats, kl_right: Floats, k: int, weight: float
) -> Outputs:
    """The top k of (12) for a shard's items."""
    n = len(kl_right)
    step, shape = _rows_per_block(n), (len(kl_left), min(k, n))
    neighbor, similarity = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for low in range(0, len(kl_left), step):
        block = slice(low, min(low + step, len(kl_left)))
        best = neighbor[block], similarity[block]
        best_mixed(cosines(block), start + low, kl_left[block], kl_right, weight, *best, width_of(kl_right.shape[1]))
    return {"neighbor": neighbor, "similarity": similarity}
