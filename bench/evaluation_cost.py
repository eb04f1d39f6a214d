"""Where `likewise evaluate` spends its time: python -m bench.evaluation_cost DATA [OPTIONS OF evaluate]"""

import json
import subprocess
import sys
from pathlib import Path

import click

from bench.common import data_argument, markdown_table, real_file


@click.command(context_settings={"ignore_unknown_options": True})
@data_argument
@click.option("--on", "name", default="ml-1m", show_default=True, help="The data set.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(data: Path, name: str, options: tuple[str, ...]) -> None:
    """Exits 0 if splitting and metrics take less time than training and scoring. Run it twice after an install."""
    command = [sys.executable, "-m", "likewise.cli.main", "evaluate", real_file(data, name), "--json", *options]
    seconds = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["seconds"]
    click.echo(markdown_table(list(seconds), [[f"{spent:.2f} s" for spent in seconds.values()]]))
    share = (seconds["splitting"] + seconds["metrics"]) / (seconds["training"] + seconds["scoring"])
    click.echo(f"Splitting and metrics take {share:.1%} of the time of training and scoring.")
    sys.exit(share >= 1)


if __name__ == "__main__":
    main()
