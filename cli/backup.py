"""`likewise backup`."""

from pathlib import Path

import click

from likewise.cli.progress import ProgressBar
from likewise.core.errors import InputError
from likewise.core.settings import load_settings
from likewise.core.storage.backup import Copied, back_up
from likewise.core.storage.database import Database, database_url, is_missing
from likewise.core.storage.model_store import ModelStore


@click.command("backup")
@click.argument("folder", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Copy one moment of the database, and the model versions, into a new folder. The service may be running."""
    settings = load_settings()
    url = database_url(settings)
    if is_missing(url):  # an empty backup would pass for a good one
        raise InputError(f"there is no database at {url.database}; set LIKEWISE_HOME or LIKEWISE_DATABASE_URL")
    with Database.open(settings) as database, ProgressBar() as bar:
        copied = back_up(database, ModelStore.of(settings), folder, bar.show)
    click.echo(f"Backed up {described(copied)} to {folder}.")


def described(copied: Copied) -> str:
    """Also warns of what was left out."""
    for version, cause in copied.left_out.items():
        click.echo(f"Version {version} is left out: {cause}", err=True)
    counts = ", ".join(f"{copied.rows[table]:,} {table}" for table in ("events", "users", "items", "versions"))
    return f"{counts} ({f'version {copied.live}' if copied.live else 'none'} is live)"
