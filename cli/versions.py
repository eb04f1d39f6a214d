"""`likewise versions`."""

from datetime import datetime

import click

from likewise.core.settings import load_settings
from likewise.core.storage.database import Database
from likewise.core.storage.model_store import ModelStore
from likewise.core.storage.versions import VersionRecord, Versions


@click.command("versions")
@click.option("--activate", type=int, metavar="ID", help="Roll back to this version, or put a rejected one live.")
def command(activate: int | None) -> None:
    """List the model versions, newest first."""
    settings = load_settings()
    with Database.open(settings) as database:
        versions = Versions(database, ModelStore.of(settings))
        if activate is not None:
            versions.activate(activate)
        click.echo("\n".join(map(_line, versions.all())) or "There is no version yet; run `likewise train`.")


def _line(version: VersionRecord) -> str:
    notes = [f"{name} {value:.4g}" for name, value in version.scores.items()]
    if version.live:
        notes.insert(0, "LIVE, and background training is paused" if version.pinned else "LIVE")
    if version.rejection:
        notes.append(f"rejected: {version.rejection}")
    made = datetime.fromtimestamp(version.created)
    return f"{version.id:>4}  {made:%Y-%m-%d %H:%M}  {version.events:>11,} events  {'; '.join(notes)}"
