"""A running training's progress, kept in memory until the trainer writes it down."""

from collections import Counter
from threading import Event, Lock
from typing import Any

from likewise.worker.executor import Watcher


class StoppedError(Exception):
    """The training was cancelled, or its trainer is stopping or has lost the lead."""


class Recorder(Watcher):
    def __init__(self) -> None:
        self.stop = Event()
        self._lock = Lock()
        self._totals: Counter[str] = Counter()
        self._workers: dict[str, Counter[str]] = {}
        self._waiting: str | None = None

    def stage_started(self, label: str, shards: int) -> None:
        self.check()
        with self._lock:
            self._totals[label] += shards
            self._workers.setdefault(label, Counter())

    def shard_finished(self, label: str, worker: str) -> None:
        self.check()
        with self._lock:
            self._workers[label][worker] += 1

    def waiting(self, cause: str | None) -> None:
        self.check()
        self._waiting = cause

    def check(self) -> None:
        if self.stop.is_set():
            raise StoppedError

    def status(self) -> dict[str, Any]:
        """As columns of the training's record."""
        with self._lock:
            stages = [
                {"name": label, "done": workers.total(), "total": self._totals[label], "workers": dict(workers)}
                for label, workers in self._workers.items()
            ]
        return {"stages": stages, "waiting": self._waiting}
