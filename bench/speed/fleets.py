"""Celery workers with a Redis and a folder store of their own."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.speed.processes import LIKEWISE
from likewise.core.storage.model_store import ModelStore
from likewise.worker.fleet import Fleet
from tests.support.services import Redis, Server, environment, wait_until


class Worker(Server):
    def __init__(self, redis: Redis, store: Path) -> None:
        super().__init__()
        self.where = {"redis_url": redis.url, "store": str(store)}
        self.env = environment(redis_url=redis.url, model_store=store, niceness=0)

    def command(self) -> list[str]:
        return [str(LIKEWISE), "worker"]

    def ready(self) -> bool:
        return True


@contextmanager
def running_fleet(count: int) -> Iterator[tuple[Fleet, list[Worker]]]:
    with ExitStack() as stack:
        redis, store = stack.enter_context(Redis()), Path(stack.enter_context(TemporaryDirectory()))
        workers = [stack.enter_context(Worker(redis, store)) for _ in range(count)]
        fleet = Fleet(redis.url, ModelStore(store))
        wait_until(lambda: len(fleet.roll().usable) == count, "the workers")
        yield fleet, workers
