"""What comes next: a ridge regression from the recency-weighted history to the following item."""

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats, Ints, Longs
from likewise.core.data.histories import Histories
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.events import pair_hashes
from likewise.core.kernels.ridge import in_time_order, transitions
from likewise.core.kernels.weights import recency
from likewise.core.models.base import Fitted
from likewise.core.models.item_to_item import ItemToItem, ItemToItemParams, fit_in_blocks, ridge_inverse, solve_block
from likewise.core.training.stages import Outputs, stage
from likewise.core.training.training import Training


class SequenceParams(ItemToItemParams):
    span: float = Field(4.0, ge=0.5, le=50, description="An event's weight falls by e over this many later events.")
    regularization: float = Field(150.0, gt=0, description="The ridge.")
    backward: float = Field(0.3, ge=0, le=1, description="How far what came before an item counts as coming after it.")


class Sequence(ItemToItem[SequenceParams]):
    name = "sequence"
    params_class = SequenceParams

    @classmethod
    def fit(cls, training: Training, params: SequenceParams) -> Fitted:
        histories = training.histories
        order = in_time_order(
            histories.indptr, histories.time, pair_hashes(histories.row, histories.column, training.plan.seed)
        )
        weights = params.weights(histories, params.dislike_weight)
        rows = Matrix(histories.indptr, histories.column[order], weights.value[order], histories.n_columns)
        options = {"ridge": params.regularization, "span": params.span, "backward": params.backward}
        return fit_in_blocks(training, "sequence blocks", sequence_block, rows.without_zeros(), params, options)

    def score(self, histories: Histories) -> Floats:
        return self.weighted_sum(recent_interests(histories, self.params, self.params.span))


def recent_interests(histories: Histories, params: ItemToItemParams, span: float) -> Matrix:
    """Dislikes take no place in the order, so that one neither promotes nor displaces anything."""
    kept = histories.where(~histories.disliked)
    interests = params.interests(kept)
    return interests._replace(value=interests.value * recency(kept.indptr, kept.time, span))


@stage
def sequence_block(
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
    span: float,
    backward: float,
) -> Outputs:
    def weights(local: Ints, size: int, places: Array | slice) -> Floats:
        gram, cross = transitions(user_indptr, column, value, local, size, span)
        if backward:
            cross += np.float32(backward) * cross.T
        solved: Floats = ridge_inverse(gram, ridge)[places] @ cross
        solved[np.arange(len(solved)), np.arange(size)[places]] = 0
        return solved

    return solve_block(weights, Matrix(user_indptr, column, value, n_columns), own, links)
