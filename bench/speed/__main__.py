import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click
import psutil

from bench.common import data_argument, markdown_table
from bench.speed.contest import HEADER, Setup
from bench.speed.peers import REQUIREMENTS
from bench.speed.rows import FACTORS, QUICK_FACTORS, ROWS
from bench.speed.shapes import SHAPES, Shape

_ROUNDS_AND_PATIENCE = {False: (7, 180), True: (3, 15)}


@click.command(epilog=f"Rows: {', '.join(ROWS)}. From celery-auto on, they run only when named.")
@data_argument
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)), metavar="[ROW]...")
@click.option("--shape", "shapes", multiple=True, type=click.Choice(SHAPES), help="small is ML-100K, dense ML-1M.")
@click.option("--factors", multiple=True, type=click.IntRange(1), help="32, 64, 100 and 256 by default.")
@click.option("--threads", type=click.IntRange(1), help="The cores that either side gets. All by default.")
@click.option("--quick", is_flag=True, help="Three rounds at most; by default one shape and 64 factors.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Keep the tables in this Markdown file.")
def main(
    data: Path,
    rows: tuple[str, ...],
    shapes: tuple[str, ...],
    factors: tuple[int, ...],
    threads: int | None,
    quick: bool,
    out: Path | None,
) -> None:
    """Time Likewise beside its peers, on the data sets in DATA and on generated ones. Linux only."""
    # Every process that we start inherits these cores, and none may reach a real service through its settings.
    cores = sorted(os.sched_getaffinity(0))[:threads]
    os.sched_setaffinity(0, cores)
    for name in [name for name in os.environ if name.upper().startswith("LIKEWISE_")]:
        del os.environ[name]

    lines, tables, failures = [], [], []
    click.echo(heading := _heading(data, len(cores)))
    click.echo(markdown_table(HEADER, []), nl=False)
    for name in rows or [name for name, row in ROWS.items() if not row.by_name_only]:
        for shape, size in _cases(name, shapes, factors, quick):
            setup = Setup(Shape(shape, data), size, len(cores), quick)
            try:
                for result in ROWS[name].run(setup):
                    if isinstance(result, str):
                        tables.append(result)
                        click.echo(f"\n{result}")
                    else:
                        lines.append(result.run(setup, *_ROUNDS_AND_PATIENCE[quick]))
                        click.echo(f"| {' | '.join(lines[-1])} |")
            except Exception as error:  # the other rows of a long run are still wanted
                failures.append(f"Failed: {name} on {setup.shape}: {error}\n")
                click.echo(failures[-1], err=True)
            if out:
                main_table = [markdown_table(HEADER, lines)] if lines else []
                out.write_text("\n".join([heading, *main_table, *tables, *failures]), encoding="utf-8")
    sys.exit(bool(failures))


def _cases(
    name: str, shapes: tuple[str, ...], factors: tuple[int, ...], quick: bool
) -> Iterator[tuple[str, int | None]]:
    row = ROWS[name]
    sizes = (factors or (QUICK_FACTORS if quick else FACTORS)) if row.has_factors else (None,)
    return product(sorted(shapes or row.shapes[: 1 if quick else None], key=SHAPES.index), sizes)


def _heading(data: Path, cores: int) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    command = shlex.join("DATA" if Path(word).resolve() == data else word for word in sys.argv[1:])
    peers = ", ".join(wanted[0].replace("==", " ") for wanted in REQUIREMENTS.values())
    return (
        f"`python -m bench.speed {command}` on {cores} cores of {processor[1] if processor else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Python {platform.python_version()}. Peers: {peers}.\n"
    )


main()
