"""The items that most users like. Also the fallback of every other model."""

import numpy as np

from likewise.core.arrays import Floats
from likewise.core.data.histories import Histories
from likewise.core.models.base import Fitted, Model, Params
from likewise.core.training.training import Training


class Popular(Model[Params]):
    name = "popular"
    params_class = Params
    personal = False

    @classmethod
    def fit(cls, training: Training, params: Params) -> Fitted:
        return Fitted({"popularity": popularity(training.histories)})

    def score(self, histories: Histories) -> Floats:
        return np.tile(self.arrays["popularity"], (len(histories), 1))


def popularity(histories: Histories) -> Floats:
    """Users who like each item. Each counts once, by their strongest event, however often they came back."""
    votes = np.where(np.isnan(histories.rating), histories.strength, 1) * histories.liked
    return np.bincount(histories.column, votes, histories.n_columns).astype(np.float32)
