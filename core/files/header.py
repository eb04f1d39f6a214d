"""Where a table starts among a file's first rows, and whether its first row is a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from likewise.core.files.table import Row, Subject

_MAX_TITLE_ROWS = 50
_VALUE = re.compile(r"[-+]?\d[\d.,:/TZe+ -]*(?: UTC| [AP]M)?")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Start:
    header: Row | None
    skipped: int
    """How many of the rows are titles or the header."""
    width: int


def known_header(rows: Sequence[Row], subject: Subject) -> int | None:
    return next((at for at, row in enumerate(rows[:_MAX_TITLE_ROWS]) if subject.is_header(row)), None)


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells, the larger on a tie, and the share of rows that have it."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)


def find_start(rows: Sequence[Row], subject: Subject) -> Start:
    """`rows` are not empty. A row that could be data is never skipped: if it is bad, it will be reported."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if (at := known_header(rows, subject)) is not None:
        commented = rows[at][0] == "#" and len(rows[at]) == len(rows[-1]) + 1
        header = rows[at][commented:]
        return Start(header, at + 1, len(header))
    width, _ = usual_width(rows)
    at = 0
    while at < len(rows) - 1 and _is_title(rows[at], width, rows[at + 1 :]):
        at += 1
    if _is_header(rows[at], rows[at + 1 :]):
        return Start(rows[at], at + 1, width)
    return Start(None, at, width)


def _is_title(row: Row, width: int, below: Sequence[Row]) -> bool:
    is_comment = row[0].startswith("#") and not below[-1][0].startswith("#")
    if is_comment and not (len(row) == width and _is_like_data(row, below)):
        return True
    return (len(row) != width or sum(map(bool, row)) == 1 < width) and not _is_like_data(row[:1], below)


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """Words of no known meaning, above values of another kind."""
    if not below or _is_like_data(row, below):
        return False
    return any(
        2 * sum(bool(_DIGITS.search(other[at])) for other in below if at < len(other)) > len(below)
        for at in range(len(row))
    )


def _is_like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether a cell is a number or a date, or recurs below it with the same or other digits."""
    for at, cell in enumerate(row):
        shape = _DIGITS.sub("0", cell)
        if _VALUE.fullmatch(cell) or (
            cell and any(at < len(other) and _DIGITS.sub("0", other[at]) == shape for other in below)
        ):
            return True
    return False
