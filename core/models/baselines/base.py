"""What the baselines share: one scale for all events, one row at a time, and means to fall back on."""

from abc import abstractmethod

import numpy as np

from likewise.core.arrays import Array, Doubles, Floats, Ints
from likewise.core.data.histories import Histories
from likewise.core.models.base import NO_SCORE, Fitted, Model, P

LOWEST, NEUTRAL, HIGHEST = 1, 3, 5
DAMPING = 5
"""A mean of few ratings is pulled towards what is expected, as if this many more agreed with that."""


class Baseline(Model[P]):
    """Works in stars, whatever the scale. Lists ignore dislikes, so a dislike can promote nothing."""

    @abstractmethod
    def support(self, history: Histories) -> Array:
        """How much speaks for each column, given one row without dislikes. Zero is no evidence."""

    @abstractmethod
    def deviations(self, history: Histories, columns: Ints) -> Array:
        """Stars above the user's own mean for these columns, given one row of ratings. NaN is no evidence."""

    def score(self, histories: Histories) -> Floats:
        wanted = histories.where(~histories.disliked)
        scores = np.zeros((len(wanted), wanted.n_columns), np.float32)
        for row in np.flatnonzero(wanted.sizes).tolist():
            scores[row] = self.support(wanted.span(row, row + 1))
        scores[scores <= 0] = NO_SCORE
        return scores

    def predict(self, histories: Histories, rows: Ints, columns: Ints) -> Floats:
        if self.facts["mean"] is None:
            raise self.cannot("predict ratings, as it was trained on none")
        rated, known = histories.rated(), columns >= 0
        deviation = np.full(len(rows), np.nan)
        bounds = np.searchsorted(rows, np.arange(len(rated) + 1))
        for row in np.flatnonzero(np.diff(bounds) * rated.sizes).tolist():
            asked = bounds[row] + np.flatnonzero(known[bounds[row] : bounds[row + 1]])
            deviation[asked] = self.deviations(rated.span(row, row + 1), columns[asked])
        deviation = np.where(np.isnan(deviation), self.arrays["shift"][columns] * known, deviation)
        own_mean = np.where(rated.sizes > 0, mean_stars(rated), self.facts["mean"])
        share = np.clip((own_mean[rows] + deviation - LOWEST) / (HIGHEST - LOWEST), 0, 1)
        predicted: Floats = (rated.scale.low + share * rated.scale.span).astype(np.float32)
        return predicted


def with_means(histories: Histories, **arrays: Array) -> Fitted:
    """A baseline's own arrays, and the means that `Baseline.predict` needs."""
    rated = histories.rated()
    mean = float(stars(rated).mean()) if len(rated.column) else None
    return Fitted({"shift": item_shift(rated), **arrays}, {"mean": mean})


def stars(histories: Histories) -> Floats:
    """Each entry from 1 to 5. An event without a rating lies above neutral by its weight; a dislike is 1."""
    scale = histories.scale
    rated = LOWEST + (HIGHEST - LOWEST) * (histories.rating - scale.low) / scale.span
    implied = NEUTRAL + (HIGHEST - NEUTRAL) * np.where(histories.strength < 0, -1, np.minimum(histories.strength, 1))
    return np.where(np.isnan(rated), implied, rated).astype(np.float32)


def interest(histories: Histories) -> Floats:
    """An entry's vote in a list: none for a dislike, a third for three stars, one for five."""
    return np.where(histories.disliked, 0, (stars(histories) - 2) / 3).astype(np.float32)


def mean_stars(histories: Histories) -> Doubles:
    means: Doubles = np.bincount(histories.row, stars(histories), len(histories)) / np.maximum(histories.sizes, 1)
    return means


def centred(rated: Histories) -> Floats:
    """Stars above each user's own mean."""
    above: Floats = (stars(rated) - mean_stars(rated)[rated.row]).astype(np.float32)
    return above


def item_shift(rated: Histories) -> Floats:
    """How far above their own means users rate each item."""
    raters = np.bincount(rated.column, minlength=rated.n_columns)
    return (np.bincount(rated.column, centred(rated), rated.n_columns) / (raters + DAMPING)).astype(np.float32)


def lengths(keys: Ints, values: Array, size: int) -> Floats:
    """The Euclidean length of each key's values, never zero."""
    found: Floats = np.sqrt(np.bincount(keys, values**2, size) + 1e-12).astype(np.float32)
    return found
