"""`likewise export`."""

from collections.abc import Iterator

import click
import polars as pl

from likewise.cli.progress import ProgressBar
from likewise.core.files.items import write_items
from likewise.core.files.times import SECOND
from likewise.core.files.writer import check_writable, write_events
from likewise.core.settings import load_settings
from likewise.core.storage.database import Database
from likewise.core.storage.history import all_events
from likewise.core.storage.importing import EVENT_SCHEMA
from likewise.core.storage.items import exported_items


@click.command()
@click.argument("file")
@click.option("--items", is_flag=True, help="Write the catalogue instead of the events.")
def command(file: str, items: bool) -> None:
    """Write the stored events, or the catalogue, to a file that `likewise import` reads back the same.

    The name's ending gives the form: .csv, .tsv, .jsonl, .parquet or .xlsx. With - it goes to standard output.
    """
    check_writable(file)
    with Database.open(load_settings()) as database, ProgressBar() as bar:
        rows = write_items(file, exported_items(database)) if items else write_events(file, _frames(database, bar))
    click.echo(f"Wrote {rows:,} {'items' if items else 'events'} to {file}.", err=file == "-")


def _frames(database: Database, bar: ProgressBar) -> Iterator[pl.DataFrame]:
    done = 0
    for events in all_events(database):
        yield pl.DataFrame(events, EVENT_SCHEMA, orient="row").with_columns(
            time=(pl.col("time") * SECOND).round().cast(pl.Int64, strict=False), id=pl.col("id").replace("", None)
        )
        done += len(events)
        bar.show("writing", done)
