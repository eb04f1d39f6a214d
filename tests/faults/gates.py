"""Gates hold a worker or a trainer at a chosen step, so that a fault strikes exactly there."""

import os
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.services import wait_until

TRAINER_STEPS = ("snapshot", "stage", "storing", "checked", "publishing", "published")
POISON = "a shard that always fails"


class Gates:
    """A closed gate is a file. The first process to reach it renames it, and waits until it is gone."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._passed = Counter()

    @contextmanager
    def closed(self, name, skip=0):
        """Yields a function that waits for a process to be held, and returns it. Each first passes `skip` times."""

        def held():
            (file,) = wait_until(lambda: list(self.folder.glob(f"{name}.*")), f"a process to reach the gate {name!r}")
            return psutil.Process(int(file.suffix[1:]))

        (self.folder / name).write_text(str(skip))
        try:
            yield held
        finally:
            self.open(name)

    def open(self, name):
        (self.folder / name).unlink(missing_ok=True)
        for file in self.folder.glob(f"{name}.*"):
            file.unlink()

    def reach(self, name):
        held = self.folder / f"{name}.{os.getpid()}"
        with suppress(FileNotFoundError):
            if self._passed[name] < int((self.folder / name).read_text() or 0):
                self._passed[name] += 1
                return
            (self.folder / name).rename(held)
        self._passed[name] = 0
        while held.exists():
            time.sleep(0.01)

    def follow(self, owner, function, gate, when=lambda *_: True):
        """Put a gate behind a function."""
        original = getattr(owner, function)

        def gated(*arguments, **options):
            result = original(*arguments, **options)
            if when(*arguments):
                self.reach(gate)
            return result

        setattr(owner, function, gated)


def _gate_worker(gates):
    from likewise.worker import app

    run_shard = app.run_shard

    def poisonable(function, rows, *rest):
        if rows[0] == 0 and (gates.folder / "poison").exists():
            with (gates.folder / "poison").open("a") as tries:
                tries.write("x")
            raise ArithmeticError(POISON)
        return run_shard(function, rows, *rest)

    app.run_shard = poisonable
    gates.follow(app, "run_shard", "shard")


def _gate_trainer(gates):
    from likewise.core.storage.model_store import ModelStore
    from likewise.worker import job, recorder, trainer

    def is_last_file_of_version(_, path):
        return path.startswith("versions/") and path.endswith(".json")

    gates.follow(job, "snapshot", "snapshot")
    gates.follow(recorder.Recorder, "shard_finished", "stage", lambda _, label, worker: ":" in worker)
    gates.follow(ModelStore, "create", "storing", is_last_file_of_version)  # not yet entered, so not yet written
    gates.follow(job.Job, "run", "checked")
    gates.follow(trainer, "make_live", "publishing")  # inside the transaction
    gates.follow(trainer.Trainer, "_conclude", "published")


GATING = {"worker": _gate_worker, "trainer": _gate_trainer}
