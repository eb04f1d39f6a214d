"""Contests of whole processes, from a file to a file."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from bench.common import markdown_table
from bench.speed.contest import Contest, Setup, Trial, duration
from bench.speed.judges import held_out_ndcg
from bench.speed.library import NDCG
from bench.speed.peers import python_of
from bench.speed.processes import LIKEWISE, timed
from bench.speed.side import Side, one_blas_thread
from bench.speed.sides.serve import LIST_LENGTH

_DEFAULT_FITS = 30
Batch = Callable[[Path, Path], tuple[float, int]]


def _ours(model: str) -> Batch:
    return lambda source, out: timed([LIKEWISE, "batch", source, "--model", model, "--out", out])


def _theirs(source: Path, out: Path) -> tuple[float, int]:
    return timed([python_of("implicit"), "-m", "bench.speed.batch_with_implicit", source, out], one_blas_thread())


def _judged(batch: Batch, setup: Setup, folder: str) -> Callable[[], Trial]:
    """The quality comes from the warm-up, on four fifths of the events. The timed runs get all of them."""
    out, whole = Path(folder, "lists.csv"), setup.shape.csv()
    batch(setup.shape.csv(training_only=True), out)
    user, item, rank = pl.read_csv(out, columns=["user", "item", "rank"]).to_numpy().T
    users, row = np.unique(user, return_inverse=True)
    listed = np.full((len(users), LIST_LENGTH), -1)
    listed[row, rank - 1] = item
    quality = held_out_ndcg(setup.shape.arrays, users, listed)
    return lambda: Trial(*batch(whole, out), quality)


def batch_ials(setup: Setup) -> Iterator[Contest]:
    with TemporaryDirectory() as folder:
        sides = (_judged(batch, setup, folder) for batch in (_ours("ials"), _theirs))
        yield Contest("`likewise batch --model ials`", "a pandas and implicit script", 2, NDCG, *sides)


def batch_auto(setup: Setup) -> Iterator[Contest]:
    with TemporaryDirectory() as folder, Side("implicit", setup) as peer:
        quality = _judged(_theirs, setup, folder)().quality
        fit = peer.task("default_fit", lambda _: quality)

        def fits() -> Trial:
            one = fit()
            return replace(one, seconds=_DEFAULT_FITS * one.seconds)

        peer_name = f"a default fit of implicit, times {_DEFAULT_FITS}"
        yield Contest("`likewise batch`, with tuning", peer_name, 1, NDCG, _judged(_ours("auto"), setup, folder), fits)


def start_up(setup: Setup) -> Iterator[str]:
    """`--help`, and the first run after an install, when no kernel is compiled yet."""
    rows = [
        ["`likewise --help` (target 300 ms)", "", duration(median(timed([LIKEWISE, "--help"])[0] for _ in range(9)))]
    ]
    for model in ("ials", "auto"):
        with TemporaryDirectory() as folder:
            command = [LIKEWISE, "batch", setup.shape.csv(), "--model", model, "--out", Path(folder, "lists.csv")]
            runs = [duration(timed(command, os.environ | {"NUMBA_CACHE_DIR": folder})[0]) for _ in range(2)]
            rows.append([f"`likewise batch --model {model}` on {setup.shape}", *runs])
    yield markdown_table(["command", "first run", "later"], rows)
