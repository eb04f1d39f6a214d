"""Spreadsheets: xlsx, xls and ods."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import IO

import fastexcel
import polars as pl

from likewise.core.errors import InputError
from likewise.core.files.containers import File, checked_members, readable
from likewise.core.files.header import Start, find_start, known_header
from likewise.core.files.table import HEAD_ROWS, LINE, Chunks, Row, Subject, Table, key, numbered

MAX_CELLS = 50_000_000
ROWS_PER_SHEET = 10_000_000
"""More than a sheet can have, so that one number can give both the sheet and the row."""
_CELLS = pl.col(r"^\d+$")


def open_workbook(file: File, subject: Subject) -> Table:
    """The first sheet with a known header, else the longest; and every other sheet with the same header."""
    try:
        content = file.whole()
        if content.startswith(b"PK"):
            _check_size(io.BytesIO(content), file.name)
        return _table(file, fastexcel.read_excel(content), subject)
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {file.name} as a spreadsheet: {str(error).splitlines()[0]}") from None


def _check_size(archive: IO[bytes], name: str) -> None:
    """The parser allocates the rectangle around a sheet's cells, and ends the process if it cannot."""
    members = checked_members(archive, name)
    with readable(name), zipfile.ZipFile(archive) as opened:
        for member in (member for member in members if member.filename.startswith("xl/worksheets/")):
            xml = opened.read(member)
            wide = set(re.findall(rb' r="([A-Z]{2,3})\d+"[^>]*(?<!/)>', xml))
            width = max(
                (sum((letter - 64) * 26**at for at, letter in enumerate(each[::-1])) for each in wide), default=0
            )
            if width and width * max(map(int, re.findall(rb' r="[A-Z]+(\d+)"[^>]*(?<!/)>', xml))) > MAX_CELLS:
                raise InputError(f"{name}: a sheet spans over {MAX_CELLS:,} cells; clear stray ones or save it as CSV")


def _table(file: File, book: fastexcel.ExcelReader, subject: Subject) -> Table:
    sheets = {name: rows for name in book.sheet_names if (rows := _filled_rows(book, name)).height}
    if not sheets:
        raise InputError(f"{file.name} is empty")
    heads = {name: _head(sheet) for name, sheet in sheets.items()}
    known = [name for name in sheets if known_header(heads[name], subject) is not None]
    main = known[0] if known else max(sheets, key=lambda name: sheets[name].height)
    starts = {name: find_start(heads[name], subject) for name in known or [main]}
    start = starts[main]
    chosen = [name for name in starts if starts[name].header == start.header]
    bodies = [
        _body(book, name, sheets[name], starts[name]).with_columns(pl.col(LINE) + ROWS_PER_SHEET * at)
        for at, name in enumerate(chosen)
    ]

    def read(columns: Sequence[int]) -> Chunks:
        for at, body in enumerate(bodies, 1):
            yield body, at / len(bodies)

    def place(line: int) -> str:
        sheet, row = divmod(line, ROWS_PER_SHEET)
        return f"sheet {chosen[sheet]!r}, row {row}"

    form = "sheet " + " and ".join(map(repr, chosen))
    if others := [name for name in sheets if name not in chosen]:
        form += ", not " + " or ".join(map(repr, others))
    return Table(
        file.name, form, start.header, start.width, read, bodies[0].head(HEAD_ROWS), place, typed=True, escaped=True
    )


def _filled_rows(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    if not cells.width:
        return cells
    cells.columns = [key(at) for at in range(cells.width)]
    filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")).to_series()
    return numbered(cells, 1).filter(filled)


def _head(sheet: pl.DataFrame) -> list[Row]:
    return list(sheet.head(HEAD_ROWS).select(_CELLS.fill_null("")).rows())


def _body(book: fastexcel.ExcelReader, name: str, sheet: pl.DataFrame, start: Start) -> pl.DataFrame:
    """Long numbers stay floats: a sheet keeps only 15 digits, and as text they would pass for exact ids."""
    body = sheet.slice(start.skipped)
    long = body.select(_CELLS.str.contains(r"^\d{16,}$").any())
    if not any(long.row(0)):
        return body
    typed = book.load_sheet(name, header_row=None, skip_rows=body[LINE][0] - 1, schema_sample_rows=None).to_polars()
    floats = [key(at) for at, dtype in enumerate(typed.dtypes) if dtype.is_float() and long.row(0)[at]]
    return body.with_columns(pl.col(floats).cast(pl.Float64))
