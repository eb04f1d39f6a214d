"""The rating scale, and what a rating on it means."""

import math
import re
from dataclasses import dataclass

from likewise.core.errors import InputError

_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_USUAL = ((1, 5), (0.5, 5), (0, 5), (1, 10), (0, 10), (-1, 1), (-10, 10), (0, 100))
# Ratings are kept as float32, so a threshold must not sit exactly on a level.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Scale:
    low: float = 1.0
    high: float = 5.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low < self.high):
            raise InputError(f"a scale must run from a lower to a higher number, not {self}", field="scale")

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    @classmethod
    def parse(cls, text: str) -> "Scale":
        match = re.fullmatch(rf"{_NUMBER}(?:\.\.|to|-|:|,){_NUMBER}", text)
        if not match:
            raise InputError(f"{text!r} is not a scale; write it like 1..5 or -10..10", field="scale")
        return cls(float(match[1]), float(match[2]))

    @classmethod
    def fitting(cls, lowest: float, highest: float) -> "Scale":
        """The usual scale that holds these ratings: 3s to 5s mean 1 to 5."""
        if (lowest, highest) == (0, 1):
            return cls(0.0, 1.0)
        for low, high in _USUAL:
            if low <= lowest and highest <= high:
                return cls(float(low), float(high))
        raise InputError(
            f"ratings from {lowest:g} to {highest:g} fit no usual scale; name it with --scale LOW..HIGH",
            field="scale",
        )

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def liked_from(self) -> float:
        """A rating of at least this shows interest: 4 and 5 of five stars."""
        return self.low + (0.7 - _ROUNDING) * self.span

    @property
    def disliked_below(self) -> float:
        """A rating below this is a dislike: 1 and 2 of five stars."""
        return self.low + (0.4 - _ROUNDING) * self.span

    def check(self, rating: float) -> None:
        if not self.low <= rating <= self.high:
            raise InputError(f"rating {rating:g} is off the scale {self}", field="rating")
