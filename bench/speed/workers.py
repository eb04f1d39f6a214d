"""Contests with ourselves: what Celery costs, and what a second worker gains."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.speed.contest import Contest, Quality, Setup, Trial
from bench.speed.memory import high_water
from bench.speed.processes import LIKEWISE
from bench.speed.side import Side
from likewise.core.storage.model_store import ModelStore
from likewise.worker.fleet import Fleet
from tests.support.services import Redis, Server, environment, wait_until

_SAME = Quality("identical arrays", ".0%")


class _Worker(Server):
    def __init__(self, redis: Redis, store: Path) -> None:
        super().__init__()
        self.env = environment(redis_url=redis.url, model_store=store, niceness=0)

    def command(self) -> list[str]:
        return [str(LIKEWISE), "worker"]

    def ready(self) -> bool:
        return True


def training(models: tuple[str, ...], setup: Setup) -> Iterator[Contest]:
    digests: list[list[int]] = []

    def sameness(outputs) -> float:
        digests.append(outputs["digests"].tolist())
        return sum(a == b for a, b in zip(digests[0], digests[-1], strict=True)) / len(digests[0])

    with ExitStack() as stack:
        setup = replace(setup, threads=2)

        def trainer(**where: str) -> Callable[[], Trial]:
            side = stack.enter_context(Side("likewise", setup))
            side.call("training", models=models, warming_up=True, **where)
            return side.task("training", sameness, models=models, **where)

        def on_workers(count: int) -> Callable[[], Trial]:
            redis, store = stack.enter_context(Redis()), Path(stack.enter_context(TemporaryDirectory()))
            workers = [stack.enter_context(_Worker(redis, store)) for _ in range(count)]
            fleet = Fleet(redis.url, ModelStore(store))
            wait_until(lambda: len(fleet.roll().usable) == count, "the workers")
            train = trainer(redis_url=redis.url, store=str(store))

            def trial() -> Trial:
                done = train()
                return replace(done, peak_bytes=done.peak_bytes + sum(high_water(w.process.pid) for w in workers))

            return trial

        work, two = f"training {', '.join(models)} on two Celery workers", on_workers(2)
        yield Contest(work, "ourselves on two threads", 0.85, _SAME, two, trainer())
        yield Contest(work, "ourselves on one worker", 1.8, _SAME, two, on_workers(1))
