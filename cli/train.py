"""`likewise train`."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from likewise.cli.home import running_up
from likewise.cli.progress import ProgressBar, note
from likewise.core.errors import LikewiseError, UnavailableError
from likewise.core.settings import Settings, load_settings
from likewise.core.storage.database import Database
from likewise.core.storage.model_store import ModelStore
from likewise.core.storage.trainings import CANCELLED, FAILED, REJECTED, TrainingRecord, Trainings
from likewise.core.storage.versions import Versions

if TYPE_CHECKING:
    from likewise.worker.trainer import Trainer

_POLL = 0.1
_TRAINER_PATIENCE = 3.0
"""How long a cluster's trainer has to show up before this command does its work."""
_QUIET_WAIT = 5.0


@click.command("train")
@click.option("--cold", is_flag=True, help="Tune afresh, and start from nothing rather than from the live version.")
def command(cold: bool) -> None:
    """Train on all stored events, and exit with 0 once the result is live. Ctrl-C cancels.

    If no trainer is running, the training runs in this process.
    """
    settings = load_settings()
    with Database.open(settings) as database, ExitStack() as stack:
        queue = Trainings(database)
        record = queue.queue(cold)
        stand_in: Trainer | None = None
        needed_at = time.monotonic() + (_TRAINER_PATIENCE if settings.redis_url else 0)

        def wait() -> None:
            nonlocal stand_in
            unattended = not stand_in and time.monotonic() >= needed_at and not queue.has_trainer()
            if unattended and running_up(settings.home) is None:
                stand_in = stack.enter_context(_stand_in(settings, database, record.id))
            if stand_in:
                stand_in.step()
            else:
                time.sleep(_POLL)

        try:
            record = follow(queue, record, wait)
        except (KeyboardInterrupt, LikewiseError):
            with suppress(LikewiseError):
                queue.cancel(record.id)
            raise
        report(record, Versions(database, ModelStore.of(settings)))


def _stand_in(settings: Settings, database: Database, training: int) -> "Trainer":
    from redis import RedisError

    from likewise.worker.fleet import Fleet
    from likewise.worker.trainer import Trainer

    fleet, workers = Fleet.of(settings), []
    with suppress(RedisError):
        workers = fleet.roll().usable if fleet else []
    trainer = Trainer(settings, database, fleet if workers else None, only=training)
    note("No trainer is running, so this command trains.")
    return trainer


def follow(queue: Trainings, record: TrainingRecord, wait: Callable[[], None]) -> TrainingRecord:
    """Show a training's progress until it ends."""
    cause, since, said = None, 0.0, set()
    done: dict[str, int] = {}
    with ProgressBar() as bar:
        bar.show(f"training {record.id} is queued")
        while record.is_open:
            try:
                wait()
                record = queue.get(record.id)
                waiting = record.waiting
            except UnavailableError as error:
                waiting = str(error)
                time.sleep(1)
            for stage in record.stages:
                if stage["done"] != done.get(stage["name"]):
                    done[stage["name"]] = stage["done"]
                    bar.show(stage["name"], stage["done"], stage["total"])
            if waiting != cause:
                cause, since = waiting, time.monotonic()
            elif cause and cause not in said and time.monotonic() - since > _QUIET_WAIT:
                said.add(cause)
                note(f"Training {record.id}: {cause}")
    return record


def report(record: TrainingRecord, versions: Versions) -> None:
    """Print what was trained, or raise why it is not live."""
    if record.state == FAILED:
        raise LikewiseError(f"training {record.id} failed: {record.error}")
    if record.state == CANCELLED or record.version is None:
        raise LikewiseError(f"training {record.id} was cancelled")
    override = f"`likewise versions --activate {record.version}` puts it live"
    if record.state == REJECTED:
        raise LikewiseError(f"training {record.id} was rejected: {record.error}. {override} all the same.")
    version = versions.get(record.version)
    if not version.live and not version.retired:
        raise LikewiseError(f"version {version.id} is ready, but the service was rolled back meanwhile. {override}.")
    for line in record.summary:
        click.echo(line)
    shards = sum((Counter(stage["workers"]) for stage in record.stages), Counter[str]())
    seconds = (record.finished or 0) - (record.started or 0)
    click.echo(
        f"Version {version.id} is live: {', '.join(version.models)} on {version.events:,} events of "
        f"{version.users:,} users and {version.items:,} items ({shards.total():,} shards, {seconds:.1f} s)."
    )
