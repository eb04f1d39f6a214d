"""What comes next: a ridge regression from the recency-weighted history to the following item."""

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats, Ints, Longs, offsets
from likewise.core.data.histories import Histories
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.events import pair_hashes
from likewise.core.kernels.ridge import in_time_order, transitions
from likewise.core.kernels.weights import fading, recency
from likewise.core.models.base import Fitted
from likewise.core.models.item_to_item import ItemToItem, ItemToItemParams, fit_in_blocks, ridge_inverse, solve_block
from likewise.core.models.weighting import WeightedParams
from likewise.core.training.stages import Outputs, stage
from likewise.core.training.training import Training

_MANY_TIES, _ORDERS, _MAX_ENTRIES = 0.05, 4, 4_000_000


class SequenceParams(ItemToItemParams):
    span: float = Field(4.0, ge=0.5, le=50, description="An event's weight falls by e over this many later events.")
    regularization: float = Field(70.0, gt=0, description="The ridge.")
    pause: float = Field(0.0, ge=0, le=10, description="A pause of t minutes counts as pause·ln(1 + t) more events.")
    backward: float = Field(0.3, ge=0, le=1, description="How far what came before an item counts as coming after it.")


class Sequence(ItemToItem[SequenceParams]):
    name = "sequence"
    params_class = SequenceParams

    @classmethod
    def fit(cls, training: Training, params: SequenceParams) -> Fitted:
        histories = training.histories
        if not params.dislike_weight:
            histories = histories.where(~histories.disliked)
        weights = params.weights(histories, params.dislike_weight).value
        orders = [time_order(histories, training.plan.seed)]
        times = histories.time[orders[0]]
        # Where times are equal, one order is as good as another, and several together have less noise.
        if np.count_nonzero(times[1:] == times[:-1]) > _MANY_TIES * len(times):
            more = min(_ORDERS, _MAX_ENTRIES // len(weights))
            orders += [time_order(histories, training.plan.seed + copy) for copy in range(1, more)]
        order, indptr = np.concatenate(orders), offsets(np.tile(histories.sizes, len(orders)))
        rows = Matrix(indptr, histories.column[order], weights[order] / len(orders) ** 0.5, histories.n_columns)
        fade = fading(histories.time[order], params.span, params.pause)
        options = {"ridge": params.regularization, "backward": params.backward}
        return fit_in_blocks(training, "sequence blocks", sequence_block, rows, params, options, fade=fade)

    def score(self, histories: Histories) -> Floats:
        return self.score_weights(recent_interests(histories, self.params, self.params.span, self.params.pause))


def time_order(histories: Histories, seed: int) -> Longs:
    """The entries' positions, row by row. A hash, and never the item's number, orders events of equal time."""
    return in_time_order(histories.indptr, histories.time, pair_hashes(histories.row, histories.column, seed))


def recent_interests(histories: Histories, params: WeightedParams, span: float, pause: float = 0.0) -> Matrix:
    """Dislikes take no place in the order, so that one neither promotes nor displaces anything."""
    kept = histories.where(~histories.disliked)
    interests = params.interests(kept)
    return interests._replace(value=interests.value * recency(kept.indptr, kept.time, span, pause))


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
    fade: Floats,
    ridge: float,
    popularity_ridge: float,
    backward: float,
) -> Outputs:
    def weights(local: Ints, size: int, places: Array | slice) -> Floats:
        gram, cross = transitions(user_indptr, column, value, fade, local, size)
        if backward:
            cross += np.float32(backward) * cross.T
        solved: Floats = ridge_inverse(gram, ridge, popularity_ridge)[places] @ cross
        solved[np.arange(len(solved)), np.arange(size)[places]] = 0
        return solved

    return solve_block(weights, Matrix(user_indptr, column, value, n_columns), own, links)
