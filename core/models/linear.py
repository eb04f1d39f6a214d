"""EASE (Steck 2019): each item is a ridge regression on all the others."""

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats, Ints, Longs
from likewise.core.data.histories import Histories
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.events import pair_hashes
from likewise.core.kernels.ridge import co_occurrence
from likewise.core.models.base import Fitted
from likewise.core.models.item_to_item import ItemToItem, ItemToItemParams, fit_in_blocks, ridge_inverse, solve_block
from likewise.core.training.stages import Outputs, stage
from likewise.core.training.training import Training


class LinearParams(ItemToItemParams):
    regularization: float | None = Field(None, gt=0, description="The ridge. By default it grows with the histories.")
    max_history: int = Field(1000, ge=2, description="In training, a longer history is sampled down to this.")


class Linear(ItemToItem[LinearParams]):
    name = "linear"
    params_class = LinearParams

    @classmethod
    def fit(cls, training: Training, params: LinearParams) -> Fitted:
        histories = training.histories
        if histories.sizes.max(initial=0) > params.max_history:
            lots = pair_hashes(histories.row, histories.column, training.plan.seed)
            histories = histories.where(lots * histories.sizes[histories.row] < params.max_history)
        ridge = params.regularization or usual_ridge(histories)
        matrix = params.training_matrix(histories)
        return fit_in_blocks(training, "linear blocks", linear_block, matrix, params, {"ridge": ridge})


def usual_ridge(histories: Histories) -> float:
    """Long histories have many items to explain each other by, and need more restraint."""
    return 15 + 2 * len(histories.column) / max(int(np.count_nonzero(histories.sizes)), 1)


@stage
def linear_block(
    *,
    start: int,
    stop: int,
    user_indptr: Longs,
    column: Ints,
    value: Floats,
    own: Ints,
    n_columns: int,
    links: int,
    ridge: float,
    popularity_ridge: float,
) -> Outputs:
    def weights(local: Ints, size: int, places: Array | slice) -> Floats:
        inverse = ridge_inverse(co_occurrence(user_indptr, column, value, local, size), ridge, popularity_ridge)
        inverse /= -inverse.diagonal()
        np.fill_diagonal(inverse, 0)
        return inverse[places]

    return solve_block(weights, Matrix(user_indptr, column, value, n_columns), own, links)
