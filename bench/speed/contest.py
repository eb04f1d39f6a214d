"""A line of the table: two ways to do one piece of work, run in turns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import isnan
from statistics import median
from time import perf_counter
from typing import Any

from bench.speed.shapes import Shape

HEADER = (
    "work",
    "data",
    "peer",
    "ours",
    "theirs",
    "our speed",
    "target",
    "quality: ours, theirs",
    "peak MB",
    "settings",
)
_MAX_ITERATIONS = 24


@dataclass(frozen=True)
class Setup:
    shape: Shape
    factors: int | None
    threads: int
    quick: bool

    @property
    def load_seconds(self) -> int:
        return 2 if self.quick else 5


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_bytes: int
    quality: float
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Quality:
    name: str
    style: str = ".4f"
    higher_is_better: bool = True

    def is_as_good(self, one: float, other: float) -> bool:
        return one >= other if self.higher_is_better else one <= other


@dataclass(frozen=True)
class Contest:
    work: str
    peer: str
    target: float
    quality: Quality
    ours: Callable[[], Trial]
    theirs: Callable[[], Trial]
    rate: str = ""
    """Show how many of these a second, not the seconds for one."""

    def run(self, setup: Setup, rounds: int, patience: float) -> list[str]:
        """The cells of HEADER. No round begins after `patience` seconds."""
        ours, theirs, start = [], [], perf_counter()
        while len(ours) < rounds and (not ours or perf_counter() - start < patience):
            turns = [(ours, self.ours), (theirs, self.theirs)]
            for trials, side in turns[:: -1 if len(ours) % 2 else 1]:
                trials.append(side())
        ratios = [other.seconds / own.seconds for own, other in zip(ours, theirs, strict=True)]
        qualities = [median(trial.quality for trial in side) for side in (ours, theirs)]
        outcome = "holds" if median(ratios) >= self.target else "**missed**"
        if not self.quality.is_as_good(*qualities):
            outcome = "**lower quality**"
        spread = f"{_digits(min(ratios))} to {_digits(max(ratios))}, {len(ratios)} rounds" if ratios[1:] else "1 round"
        return [
            self.work,
            f"{setup.shape}" + (f", {setup.factors} factors" if setup.factors else ""),
            self.peer,
            *(self._cost(median(trial.seconds for trial in side)) for side in (ours, theirs)),
            f"**{_digits(median(ratios))}×** ({spread})",
            f"{self.target:g}×: {outcome}",
            f"{self.quality.name} " + ", ".join(format(value, self.quality.style) for value in qualities),
            ", ".join(f"{max(trial.peak_bytes for trial in side) / 2**20:.0f}" for side in (ours, theirs)),
            "; ".join(
                f"{whose}: " + " ".join(f"{name}={value}" for name, value in side[0].settings.items())
                for whose, side in (("ours", ours), ("theirs", theirs))
                if side[0].settings
            ),
        ]

    def _cost(self, seconds: float) -> str:
        return f"{1 / seconds:,.0f} {self.rate}" if self.rate else duration(seconds)


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("µs", 1e-6))
    return f"{_digits(seconds / size)} {unit}"


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def fastest_to_reach(
    fit: Callable[..., Trial], variants: Iterable[Mapping[str, Any]], target: float, first: int, best: Trial | None
) -> Trial:
    """The quickest settings and iterations with an error of at most `target`; failing that, the least error."""
    closest = None
    for variant in variants:
        too_few, trial = 0, fit(**variant, iterations=first)
        while trial.quality > target:
            too_few = trial.settings["iterations"]
            if too_few >= _MAX_ITERATIONS or (best and trial.seconds * (1 + 1 / too_few) >= best.seconds):
                break
            trial = fit(**variant, iterations=min(too_few * 3 // 2 + 1, _MAX_ITERATIONS))
        if isnan(trial.quality):  # a solver that diverged has reached nothing
            continue
        if trial.quality > target:
            closest = trial if not closest or trial.quality < closest.quality else closest
            continue
        while (enough := trial.settings["iterations"]) > too_few + 1:
            fewer = fit(**variant, iterations=(too_few + 3 * enough) // 4)
            if fewer.quality <= target:
                trial = fewer
            else:
                too_few = fewer.settings["iterations"]
        best = trial if not best or trial.seconds < best.seconds else best
    return best or closest
