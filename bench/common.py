"""Where the benchmarks find real data, and how they print."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "bench" / "out"
_PATTERNS = {"ml-100k": "u.data"}

data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))


def real_file(data: Path, name: str) -> Path:
    """The events of a public data set, which has a folder of that name."""
    pattern = f"{name}/{_PATTERNS.get(name, 'rating*')}"
    for path in sorted(data.glob(pattern)):
        return path
    raise click.ClickException(f"{data} has no {pattern}")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
