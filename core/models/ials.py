"""Implicit ALS (Hu, Koren and Volinsky 2008), regularised by frequency as in Rendle et al. (2022)."""

from functools import cached_property

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.least_squares import implicit_equations
from likewise.core.kernels.sparse import counts_of
from likewise.core.kernels.vectors import aligned_rows
from likewise.core.models.alternating import (
    AlternatingParams,
    Side,
    both_sides,
    cosines,
    random_factors,
    start_warm,
    unit_rows,
)
from likewise.core.models.base import Fitted
from likewise.core.models.weighting import WeightedModel, WeightedParams, blank_empty_rows
from likewise.core.training.executor import Executor
from likewise.core.training.training import Training

_ROWS_PER_BLOCK = 2048


class IalsParams(AlternatingParams, WeightedParams):
    confidence: float = Field(6.0, ge=0, le=1000, description="An entry of weight w counts 1 + confidence·w times.")
    shrinkage: float = Field(1.0, gt=0, le=100, description="The regularisation, relative to the data's noise level.")
    regularization: float | None = Field(None, gt=0, description="The regularisation itself, in place of shrinkage.")
    frequency_power: float = Field(1.0, ge=0, le=1, description="How far a row with more entries is regularised more.")


class Ials(WeightedModel[IalsParams]):
    name = "ials"
    params_class = IalsParams

    @classmethod
    def fit(cls, training: Training, params: IalsParams) -> Fitted:
        matrix = params.training_matrix(training.histories)
        items = starting_factors(matrix, params, training.plan.seed)
        iterations = start_warm(training, cls.name, params, items)
        return factorize(training.executor, matrix, params, items, iterations, cls.name)[0]

    def score_weights(self, rows: Matrix) -> Floats:
        return blank_empty_rows(fold_in(rows, self.params, self.fitted) @ self.arrays["items"].T, rows)

    def similar(self, column: int) -> Floats:
        return cosines(self.unit, column)

    @cached_property
    def unit(self) -> Floats:
        return unit_rows(self.arrays["items"])


def starting_factors(matrix: Matrix, params: IalsParams, seed: int) -> Floats:
    items = random_factors(matrix.n_columns, params.factors, params.factors, 0.1, seed)
    items[counts_of(matrix.column, matrix.n_columns) == 0] = 0
    return items


def factorize(
    executor: Executor, matrix: Matrix, params: IalsParams, items: Floats, iterations: int, label: str
) -> tuple[Fitted, Floats]:
    """The model, and the users' factors that go with it.

    Before each half-step both sides turn into the eigenbasis of the fixed side's Gram matrix. The term for all the
    missing entries is then diagonal, and so is nearly the whole system: one or two steps are enough.
    """
    ridge = params.regularization or params.shrinkage * _noise_level(matrix, params)
    sides = both_sides(executor, matrix, lambda rows: _equations(rows, params))
    half_steps = [side.sharded(executor, f"{label} half-steps", params.steps) for side in sides]
    factors = [np.zeros((matrix.n_rows, items.shape[1]), np.float32), items]
    gram = items.T @ items
    loss_of_nothing = float(sides[0].target.sum())
    for _ in range(iterations):
        fall = 0.0
        for own, run in enumerate(half_steps):
            basis, prior = _eigenbasis(gram, ridge, params.factors)
            factors[1 - own] = _turned(executor, factors[1 - own], basis)
            solved = run(factors[own], other=factors[1 - own], basis=basis, prior=prior)
            factors[own], gram = solved["rows"], solved["gram"].sum(axis=0)
            fall += solved["fall"].sum()
        if fall <= params.tolerance * loss_of_nothing:
            break
    basis, prior = _eigenbasis(gram, ridge, params.factors)
    users, items = (_turned(executor, side, basis) for side in factors)
    return Fitted({"items": items, "prior": prior}), users


def fold_in(interests: Matrix, params: IalsParams, fitted: Fitted) -> Floats:
    """The factors of users with these rows."""
    items = fitted.arrays["items"]
    users = np.zeros((interests.n_rows, items.shape[1]), np.float32)
    _equations(interests, params).solve(items, users, fitted.arrays["prior"])
    return users


def _equations(rows: Matrix, params: IalsParams) -> Side:
    return Side(*implicit_equations(*rows, params.confidence, params.frequency_power))


def _noise_level(matrix: Matrix, params: IalsParams) -> float:
    """Grows as the largest singular value of a random matrix as full as this one. Weaker factors should vanish."""
    entries = max(len(matrix.value), 1)
    edge = (entries / max(matrix.n_rows, 1)) ** 0.5 + (entries / max(matrix.n_columns, 1)) ** 0.5
    return float(edge * (1 + params.confidence) ** 0.5 / 2)


def _eigenbasis(gram: Array, ridge: float, factors: int) -> tuple[Floats, Floats]:
    """The basis, and the `prior` of `solve_rows` in it."""
    values, vectors = np.linalg.eigh(gram[:factors, :factors])
    basis = np.zeros(gram.shape, np.float32)
    basis[:factors, :factors] = vectors
    prior = np.zeros((3, len(gram)), np.float32)
    prior[0, :factors], prior[1], prior[2, :factors] = np.maximum(values, 0), ridge, 1
    return basis, prior


def _turned(executor: Executor, rows: Floats, basis: Floats) -> Floats:
    turned = aligned_rows(*rows.shape)
    blocks = [slice(start, start + _ROWS_PER_BLOCK) for start in range(0, len(rows), _ROWS_PER_BLOCK)]
    executor.each(lambda block: np.matmul(rows[block], basis, out=turned[block]), blocks)
    return turned
