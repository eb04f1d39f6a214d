import numpy as np
import pandas as pd
from surprise import Dataset, KNNWithMeans, Reader


def user_neighbors(bench):
    frame = pd.DataFrame(dict(zip(("user", "item", "rating"), bench.triples("training"), strict=True)))
    training = Dataset.load_from_df(frame, Reader(rating_scale=(1, 5))).build_full_trainset()
    test = list(zip(*(column.tolist() for column in bench.triples("test")), strict=True))
    # Its default similarity, the mean squared difference, is also its cheapest.
    model = KNNWithMeans(verbose=False)
    with bench.clock():
        predicted = model.fit(training).test(test)
    return {"predicted": np.array([prediction.est for prediction in predicted])}
