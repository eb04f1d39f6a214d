"""`likewise worker`."""

import os

import click

from likewise.cli.supervisor import LIKEWISE, Supervisor
from likewise.core.errors import InputError
from likewise.core.logs import log_as_json
from likewise.core.models.registry import model_class
from likewise.core.settings import load_settings
from likewise.worker.app import Worker
from likewise.worker.fleet import Fleet


@click.command("worker")
@click.option("--processes", default=1, show_default=True, type=click.IntRange(1, 1024), help="Each uses one core.")
def command(processes: int) -> None:
    """Run a worker. It needs Redis and the model store, and may join or leave in mid-training."""
    settings = load_settings()
    fleet = Fleet.of(settings)
    if not fleet:
        raise InputError("a worker gets its tasks through Redis; set LIKEWISE_REDIS_URL")
    log_as_json()
    if processes == 1:
        os.nice(settings.niceness)
        for name in settings.models:  # now, so that no shard waits for an import
            model_class(name)
        Worker(fleet).run()
        os._exit(0)  # at low priority, unloading numba could take seconds
    with Supervisor() as supervisor:
        for _ in range(processes):
            supervisor.start("worker", [*LIKEWISE, "worker"], os.environ)
        supervisor.watch()
