"""`likewise trainer`."""

import logging
import os
import signal
import time
from threading import Event

import click

from likewise.core.errors import UnavailableError
from likewise.core.logs import log_as_json
from likewise.core.settings import load_settings
from likewise.core.storage.database import Database
from likewise.worker.fleet import Fleet
from likewise.worker.trainer import Trainer

log = logging.getLogger("likewise.trainer")


@click.command("trainer")
def command() -> None:
    """Run a trainer. Of several, one leads and the others stand by.

    With LIKEWISE_REDIS_URL its shards run on workers; without, on its own threads.
    """
    settings = load_settings()
    os.nice(settings.niceness)
    log_as_json()
    fleet = Fleet.of(settings)
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    while not stopping.is_set():
        try:
            database = Database.open(settings)
        except UnavailableError as error:
            log.warning("%s", error)
            time.sleep(2)
            continue
        with database, Trainer(settings, database, fleet) as trainer:
            while not stopping.is_set():
                trainer.step()
    os._exit(0)  # a kernel may still be running, and must not have the interpreter taken apart under it
