"""Whole commands, timed from outside."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter

import click

from bench.common import ROOT
from bench.speed.memory import PeakMemory

LIKEWISE = Path(sys.executable).with_name("likewise")


def timed(command: Sequence[object], env: Mapping[str, str] | None = None) -> tuple[float, int]:
    """Its seconds and its peak bytes."""
    words, start = list(map(str, command)), perf_counter()
    process = subprocess.Popen(words, cwd=ROOT, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    with PeakMemory(process.pid) as peak:
        complaint = process.communicate()[1]
        seconds = perf_counter() - start
    if process.returncode:
        raise click.ClickException(f"{' '.join(words)} failed:\n{complaint.decode()}")
    return seconds, peak.bytes
