"""Item-based collaborative filtering: the items whose rating columns have the highest cosine."""

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats, Ints, Longs
from likewise.core.data.histories import Histories
from likewise.core.kernels.baselines import shared_sums
from likewise.core.models.base import NO_SCORE, Fitted, Params
from likewise.core.models.baselines.base import (
    Baseline,
    by_column,
    centred,
    interest,
    lengths,
    nearest,
    stars,
    with_means,
)
from likewise.core.training.stages import Outputs, StageRun, balanced_ranges, stage
from likewise.core.training.training import Training

_PRODUCTS_PER_SHARD = 5e7


class ItemCfParams(Params):
    neighbors: int = Field(50, ge=1, le=10_000, description="The similar items that are kept for each item.")


class ItemCf(Baseline[ItemCfParams]):
    name = "item-cf"
    params_class = ItemCfParams

    @classmethod
    def fit(cls, training: Training, params: ItemCfParams) -> Fitted:
        histories, value = training.histories, stars(training.histories)
        n_columns = histories.n_columns
        unit = value / lengths(histories.column, value, n_columns)[histories.column]
        indptr, order = by_column(histories)
        cost = np.bincount(histories.column, histories.sizes[histories.row], n_columns) + n_columns
        run = StageRun(
            "item-cf neighbours",
            item_cosines,
            balanced_ranges(cost, _PRODUCTS_PER_SHARD),
            whole={"user_indptr": histories.indptr, "user_column": histories.column, "user_value": unit},
            indptr=indptr,
            by_entry={"user": histories.row[order], "value": unit[order]},
            options={"n_columns": n_columns, "k": min(params.neighbors, n_columns)},
        )
        return with_means(histories, **training.executor.run(run))

    def support(self, history: Histories) -> Array:
        votes = self.arrays["cosine"][history.column] * interest(history)[:, None]
        return np.bincount(self.arrays["neighbor"][history.column].ravel(), votes.ravel(), history.n_columns)

    def deviations(self, history: Histories, columns: Ints) -> Array:
        shift, neighbor = self.arrays["shift"], self.arrays["neighbor"][columns]
        surprise, is_rated = np.zeros((2, history.n_columns))
        surprise[history.column], is_rated[history.column] = centred(history) - shift[history.column], 1
        weight = self.arrays["cosine"][columns] * is_rated[neighbor]
        # The 1 keeps one faint neighbour from deciding alone.
        expected: Array = shift[columns] + (weight * surprise[neighbor]).sum(axis=1) / (weight.sum(axis=1) + 1)
        return expected

    def similar(self, column: int) -> Floats:
        neighbor, cosine = self.arrays["neighbor"][column], self.arrays["cosine"][column]
        similarity = np.full(len(self.arrays["neighbor"]), NO_SCORE)
        similarity[neighbor[cosine > 0]] = cosine[cosine > 0]
        return similarity


@stage
def item_cosines(
    start: int,
    stop: int,
    indptr: Longs,
    user: Ints,
    value: Floats,
    user_indptr: Longs,
    user_column: Ints,
    user_value: Floats,
    n_columns: int,
    k: int,
) -> Outputs:
    """Each item's k nearest, from columns of unit length. Places left over have a cosine of zero."""
    neighbor, cosine = np.zeros((stop - start, k), np.int32), np.zeros((stop - start, k), np.float32)
    for row in range(stop - start):
        own = slice(indptr[row], indptr[row + 1])
        cosines = shared_sums(user[own], value[own], user_indptr, user_column, user_value, n_columns)[:, 0]
        cosines[start + row] = 0
        best = nearest(cosines, k)
        neighbor[row, : len(best)], cosine[row, : len(best)] = best, cosines[best]
    return {"neighbor": neighbor, "cosine": cosine}
