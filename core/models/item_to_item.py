"""What `linear` and `sequence` share: a ridge regression from items to items, solved in blocks.

A small catalogue is one block, and its weights are dense. A large one is cut into groups of related items. Each group
is solved exactly together with the items that occur most with it, and its items keep their strongest weights.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar, cast

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats, Ints, Longs, row_of_entries
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.sparse import spread, sum_rows
from likewise.core.models.base import NO_SCORE, Fitted
from likewise.core.models.ials import Ials
from likewise.core.models.neighbors import as_row, strongest
from likewise.core.models.weighting import WeightedModel, WeightedParams, blank_empty_rows
from likewise.core.training.stages import Option, Outputs, StageFunction, StageRun
from likewise.core.training.training import Training

_GROUP, _COMPANIONS = 1200, 1200
_SMALL_INVERSE = 128


class ItemToItemParams(WeightedParams):
    popularity_ridge: float = Field(0.7, ge=0, le=100, description="Added to an item's ridge for each of its users.")
    dense_limit: int = Field(4500, ge=1, le=30_000, description="Up to this many items, all weights are kept.")
    links: int = Field(400, ge=1, le=2000, description="Past that, the weights kept for each item.")


P = TypeVar("P", bound=ItemToItemParams)


class ItemToItem(WeightedModel[P]):
    def score_weights(self, rows: Matrix) -> Floats:
        rows = rows.without_zeros()
        if "neighbor" in self.arrays:
            return spread(*rows[:3], self.arrays["neighbor"], self.arrays["weight"], float(NO_SCORE))
        return blank_empty_rows(sum_rows(*rows[:3], self.arrays["weight"]), rows)

    def similar(self, column: int) -> Floats:
        weight = self.arrays["weight"]
        if "neighbor" in self.arrays:
            return as_row(self.arrays["neighbor"][column], weight[column], len(weight))
        return np.where(weight[column] > 0, weight[column], NO_SCORE)


def fit_in_blocks(
    training: Training,
    label: str,
    function: StageFunction,
    rows: Matrix,
    params: ItemToItemParams,
    options: Mapping[str, Option],
    **by_entry: Floats,
) -> Fitted:
    n = rows.n_columns
    dense = n <= params.dense_limit
    groups = [np.arange(n)] if dense else _related_groups(cast("Ials", training.model("ials")).unit, np.arange(n))
    order, ends = np.concatenate(groups).astype(np.int32), np.cumsum([len(group) for group in groups]).tolist()
    solved = training.executor.run(
        StageRun(
            label,
            function,
            list(zip([0, *ends[:-1]], ends, strict=True)),
            whole={"user_indptr": rows.indptr, "column": rows.column, "value": rows.value, **by_entry},
            by_row={"own": order},
            options={
                **options,
                "popularity_ridge": params.popularity_ridge,
                "n_columns": n,
                "links": 0 if dense else params.links,
            },
        )
    )
    return Fitted(solved if dense else {name: array[np.argsort(order)] for name, array in solved.items()})


def _related_groups(unit: Floats, columns: Longs) -> list[Longs]:
    """Cut across the direction in which the items' factors vary most, until the groups are small."""
    n_groups = -(-len(columns) // _GROUP)
    if n_groups <= 1:
        return [np.sort(columns)]
    centred = unit[columns] - unit[columns].mean(axis=0)
    along = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
    cut = len(columns) * (n_groups // 2) // n_groups
    return _related_groups(unit, columns[along[:cut]]) + _related_groups(unit, columns[along[cut:]])


def solve_block(weights: Callable[[Ints, int, Array | slice], Floats], rows: Matrix, own: Ints, links: int) -> Outputs:
    """`weights(local, size, places)` gives the rows of the block's weight matrix at these places."""
    if not links:
        return {"weight": weights(own, len(own), slice(None))}
    is_own = np.zeros(rows.n_columns, np.bool_)
    is_own[own] = True
    user = row_of_entries(rows.indptr)
    # A user with a long history says less about each pair in it.
    ties_to_own = np.bincount(user[is_own[rows.column]], minlength=rows.n_rows) / np.sqrt(rows.sizes + 1)
    company = np.bincount(rows.column, ties_to_own[user], rows.n_columns) * ~is_own
    companions = np.argsort(-company, kind="stable")[:_COMPANIONS]
    block = np.union1d(own, companions[company[companions] > 0]).astype(np.int32)
    local = np.full(rows.n_columns, -1, np.int32)
    local[block] = np.arange(len(block))
    place, weight = strongest(weights(local, len(block), local[own]), links)
    spare = ((0, 0), (0, links - place.shape[1]))
    neighbor = np.where(place >= 0, block[place], np.int32(-1))
    return {"neighbor": np.pad(neighbor, spare, constant_values=-1), "weight": np.pad(weight, spare)}


def ridge_inverse(gram: Floats, ridge: float, popularity_ridge: float) -> Floats:
    """(gram + ridge·I + popularity_ridge·diag(gram))⁻¹, in place."""
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    # In float32, a ridge far below the counts would be lost in their rounding.
    diagonal += ridge + diagonal * max(popularity_ridge, 1e-4)
    _invert(gram)
    return gram


def _invert(matrix: Floats) -> None:
    """By Schur complements. They are matrix products, which release the GIL; SciPy's LAPACK routines hold it."""
    if len(matrix) <= _SMALL_INVERSE:
        inverse = np.linalg.inv(matrix)
        matrix[:] = (inverse + inverse.T) / 2
        return
    half = len(matrix) // 2
    first, between, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    _invert(first)
    solved = first @ between
    second -= between.T @ solved
    _invert(second)
    between[:] = -(solved @ second)
    first -= between @ solved.T
    matrix[half:, :half] = between.T
