"""`likewise import`."""

from pathlib import Path

import click

from likewise.cli.progress import ProgressBar
from likewise.cli.reading import reading_options
from likewise.core.errors import InputError
from likewise.core.files.items import ItemStream
from likewise.core.files.options import ReadOptions
from likewise.core.settings import load_settings
from likewise.core.storage.database import Database
from likewise.core.storage.importing import import_events
from likewise.core.storage.items import import_items


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--items", is_flag=True, help="The file is the catalogue: titles, categories, stock and so on.")
@click.option("--sync", is_flag=True, help="It is a full export: hide the items that it does not have.")
@click.option("--force", is_flag=True, help="Go on even if --sync hides most of the catalogue.")
@reading_options
def command(file: Path, items: bool, sync: bool, force: bool, reading: ReadOptions) -> None:
    """Store a file of events, or the item catalogue. All of it is stored, or none; a second import changes nothing."""
    if sync and not items:
        raise InputError("--sync goes with --items")
    if force and not sync:
        raise InputError("--force goes with --sync")
    settings = load_settings()
    with Database.open(settings) as database, ProgressBar() as bar:
        if items:
            stream = ItemStream(file, reading, lambda share: bar.show("reading", share, 1))
            done = import_items(database, (item for batch in stream for item in batch), sync, force)
            hidden = f", {done.hidden:,} hidden as absent" if sync else ""
            lines = stream.summary, f"Stored {done.items:,} items: {done.changed:,} new or changed{hidden}."
        else:
            stored = import_events(database, settings, file, reading, bar.show)
            counts = f"{stored.accepted:,} events accepted, {stored.duplicates:,} duplicates"
            lines = stored.summary, f"Import {stored.id}: {counts}."
    click.echo("\n".join(lines))
