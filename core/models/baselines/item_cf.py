"""Item-based collaborative filtering: the items whose rating columns have the highest cosine."""

import numpy as np
from pydantic import Field

from likewise.core.arrays import Array, Floats, Ints, Longs
from likewise.core.data.histories import Histories
from likewise.core.data.matrix import Matrix
from likewise.core.kernels.item_pairs import rating_cosines
from likewise.core.kernels.sparse import neighbor_means, spread
from likewise.core.models.base import Fitted, Params
from likewise.core.models.baselines.base import Baseline, centred, interest, lengths, stars, with_means
from likewise.core.models.neighbors import as_row, strongest
from likewise.core.training.stages import Outputs, StageRun, balanced_ranges, stage
from likewise.core.training.training import Training

_PRODUCTS_PER_SHARD, _ITEMS_PER_BLOCK = 5e7, 64


class ItemCfParams(Params):
    neighbors: int = Field(50, ge=1, le=10_000, description="The similar items that are kept for each item.")


class ItemCf(Baseline[ItemCfParams]):
    name = "item-cf"
    params_class = ItemCfParams

    @classmethod
    def fit(cls, training: Training, params: ItemCfParams) -> Fitted:
        histories = training.histories
        users = Matrix.of(histories, stars(histories))
        items = users.transposed()
        cost = np.bincount(users.column, users.sizes[histories.row], users.n_columns) + users.n_columns
        whole: dict[str, Array] = {"user_indptr": users.indptr, "user_column": users.column, "user_stars": users.value}
        run = StageRun(
            "item-cf neighbours",
            item_cosines,
            balanced_ranges(cost, _PRODUCTS_PER_SHARD),
            whole=whole | {"length": lengths(users.column, users.value, users.n_columns)},
            indptr=items.indptr,
            by_entry={"user": items.column, "value": items.value},
            options={"k": params.neighbors},
        )
        return with_means(histories, **training.executor.run(run))

    def support(self, history: Histories) -> Array:
        links = self.arrays["neighbor"], self.arrays["cosine"]
        votes: Array = spread(history.indptr, history.column, interest(history), *links, 0.0)[0]
        return votes

    def deviations(self, history: Histories, columns: Ints) -> Array:
        shift, links = self.arrays["shift"], (self.arrays["neighbor"], self.arrays["cosine"])
        surprise = (centred(history) - shift[history.column]).astype(np.float32)
        corrections = neighbor_means(history.indptr, history.column, surprise, *links, np.zeros_like(columns), columns)
        expected: Array = shift[columns] + corrections
        return expected

    def similar(self, column: int) -> Floats:
        return as_row(self.arrays["neighbor"][column], self.arrays["cosine"][column], len(self.arrays["neighbor"]))


@stage
def item_cosines(
    start: int,
    stop: int,
    indptr: Longs,
    user: Ints,
    value: Floats,
    user_indptr: Longs,
    user_column: Ints,
    user_stars: Floats,
    length: Floats,
    k: int,
) -> Outputs:
    blocks = []
    for own in np.array_split(np.arange(start, stop, dtype=np.int32), (stop - start) // _ITEMS_PER_BLOCK + 1):
        rows = indptr[own[0] - start : own[-1] - start + 2]
        cosines = rating_cosines(rows, user, value, user_indptr, user_column, user_stars, length, False)
        blocks.append(strongest(cosines, k, own))
    neighbor, cosine = map(np.concatenate, zip(*blocks, strict=True))
    return {"neighbor": neighbor, "cosine": cosine}
