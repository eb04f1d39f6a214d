"""KL-ALS neighbours as a careful NumPy user would write them: single precision, blocks, no logarithm per pair."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np


def neighbors(bench, inputs, neighbors, cosine_weight, smoothing, rows):
    with np.load(inputs) as stored:
        unit, shares = stored["unit"], stored["shares"]

    def best(start):
        own = slice(start, start + rows)
        mixed = left[own] @ right
        np.divide(np.float32(1 - cosine_weight), mixed, out=mixed)
        mixed += (unit[own] * np.float32(cosine_weight)) @ unit.T
        mixed[np.arange(len(mixed)), np.arange(start, start + len(mixed))] = -np.inf
        top = np.argpartition(mixed, -neighbors, axis=1)[:, -neighbors:]
        return np.take_along_axis(top, np.argsort(-np.take_along_axis(mixed, top, axis=1), axis=1), axis=1)

    with bench.clock(), ThreadPoolExecutor(bench.threads) as pool:
        p = (shares + smoothing) / (1 + smoothing * shares.shape[1])
        logs, ones = np.log2(p), np.ones((len(p), 1), np.float32)
        half = (p * logs).sum(axis=1, keepdims=True) / 2
        left, right = np.hstack([1 + half, ones, -p / 2, -logs / 2]), np.hstack([ones, half, logs, p]).T.copy()
        neighbor = np.concatenate(list(pool.map(best, range(0, len(unit), rows))))
    return {"neighbor": neighbor}
