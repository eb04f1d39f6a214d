from functools import cache

import numpy as np
import pandas as pd
from lenskit.als import ImplicitMFScorer
from lenskit.data import from_interactions_df
from lenskit.parallel import initialize
from lenskit.training import TrainingOptions

from bench.speed.sides.serve import CONFIDENCE, RIDGE


@cache
def _dataset(bench):
    initialize(processes=1, threads=bench.threads, backend_threads=1)
    return from_interactions_df(pd.DataFrame({"user_id": bench.user, "item_id": bench.item}))


def ials(bench, factors, iterations):
    data = _dataset(bench)
    model = ImplicitMFScorer(embedding_size=factors, epochs=iterations, regularization=RIDGE, weight=CONFIDENCE - 1)
    with bench.clock():
        model.train(data, TrainingOptions(rng=0))
    return {
        "users": model.user_embeddings[np.argsort(model.users.ids())],
        "items": model.item_embeddings[np.argsort(model.items.ids())],
    }
