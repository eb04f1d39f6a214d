"""`likewise restore`."""

from pathlib import Path

import click

from likewise.cli.backup import described
from likewise.cli.progress import ProgressBar
from likewise.core.settings import load_settings
from likewise.core.storage.backup import restore
from likewise.core.storage.database import Database
from likewise.core.storage.model_store import ModelStore


@click.command("restore")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the events, items and versions that the service has now.")
def command(folder: Path, replace: bool) -> None:
    """Load a backup into the service's database and model store, whole or not at all. The service may be running.

    The backup may come from the other kind of database or store.
    """
    settings = load_settings()
    with Database.open(settings) as database, ProgressBar() as bar:
        copied = restore(folder, database, ModelStore.of(settings), replace, bar.show)
    click.echo(f"Restored {described(copied)}.")
