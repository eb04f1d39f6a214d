"""What a user of pandas and implicit would write in place of `likewise batch`: FILE OUT.csv"""

import sys

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

events = pd.read_csv(sys.argv[1])
user, users = pd.factorize(events["user"])
item, items = pd.factorize(events["item"])
matrix = csr_matrix((np.ones(len(events), np.float32), (user, item)))
model = AlternatingLeastSquares()
model.fit(matrix, show_progress=False)
listed, scores = model.recommend(np.arange(len(users)), matrix)
lists = {
    "user": users.repeat(listed.shape[1]),
    "item": items[listed.ravel()],
    "rank": np.tile(np.arange(listed.shape[1]) + 1, len(users)),
    "score": scores.ravel(),
}
pd.DataFrame(lists).to_csv(sys.argv[2], index=False)
