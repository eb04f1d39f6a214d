"""The near end of `sides/serve.py`."""

import json
import os
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np

from bench.common import ROOT
from bench.speed.contest import Setup, Trial
from bench.speed.memory import family, high_water
from bench.speed.peers import python_of
from likewise.core.arrays import Array

Outputs = Mapping[str, Array]


def one_blas_thread() -> dict[str, str]:
    """The environment that the peers ask for: their own threads, with no BLAS threads competing inside them."""
    return os.environ | {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Side:
    """A process that holds the data, and lives for one contest so that its peak memory is that contest's."""

    def __init__(self, name: str, setup: Setup) -> None:
        self._name, self._folder = name, TemporaryDirectory(prefix="likewise-bench-")
        self.out = Path(self._folder.name, "out.npz")
        self._log = self.out.with_name("log").open("w+")
        arguments = [name, setup.shape.npz, str(setup.threads), self.out]
        self._process = subprocess.Popen(
            [python_of(name), "-m", "bench.speed.sides.serve", *arguments],
            cwd=ROOT,
            env=one_blas_thread(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def __enter__(self) -> "Side":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._log.close()
        self._folder.cleanup()

    def call(self, task: str, **settings: Any) -> float:
        """The seconds on the task's clock. Its arrays are then in `out`."""
        print(json.dumps([task, settings]), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise click.ClickException(f"{self._name} failed at {task}:\n{Path(self._log.name).read_text()[-2000:]}")
        return float(answer)

    def task(self, task: str, judge: Callable[[Outputs], float], **fixed: Any) -> Callable[..., Trial]:
        """A function from the remaining settings to a judged trial."""

        def trial(**settings: Any) -> Trial:
            seconds = self.call(task, **fixed, **settings)
            peak = sum(high_water(process.pid) for process in family(self._process.pid))
            with np.load(self.out) as outputs:
                return Trial(seconds, peak, judge(outputs), settings)

        return trial
