"""Spreadsheets: xlsx, xls and ods."""

import io
from collections.abc import Sequence

import fastexcel
import polars as pl

from likewise.core.errors import InputError
from likewise.core.files.containers import File, checked_members
from likewise.core.files.header import Start, find_start, known_header
from likewise.core.files.table import HEAD_ROWS, LINE, Chunks, Row, Subject, Table, key, numbered

ROWS_PER_SHEET = 10_000_000
"""More than a sheet can have, so that one number can give both the sheet and the row."""


def open_workbook(file: File, subject: Subject) -> Table:
    """The first sheet with a known header, else the longest; and every other sheet with the same header."""
    sheets = _load(file)
    if not sheets:
        raise InputError(f"{file.name} is empty")
    heads = {name: _head(sheet) for name, sheet in sheets.items()}
    known = [name for name in sheets if known_header(heads[name], subject) is not None]
    main = known[0] if known else max(sheets, key=lambda name: sheets[name].height)
    starts = {name: find_start(heads[name], subject) for name in known or [main]}
    start = starts[main]
    chosen = [name for name in starts if starts[name].header == start.header]
    bodies = [_body(sheets[name], starts[name], ROWS_PER_SHEET * at) for at, name in enumerate(chosen)]

    def read(columns: Sequence[int]) -> Chunks:
        for at, body in enumerate(bodies, 1):
            yield body, at / len(bodies)

    def place(line: int) -> str:
        sheet, row = divmod(line, ROWS_PER_SHEET)
        return f"sheet {chosen[sheet]!r}, row {row}"

    form = "sheet " + " and ".join(map(repr, chosen))
    if others := [name for name in sheets if name not in chosen]:
        form += ", not " + " or ".join(map(repr, others))
    return Table(file.name, form, start.header, start.width, read, bodies[0].head(HEAD_ROWS), place, typed=True)


def _load(file: File) -> dict[str, pl.DataFrame]:
    """Each sheet's rows that are not empty, as text."""
    content = file.whole()
    if content.startswith(b"PK"):
        checked_members(io.BytesIO(content), file.name)
    sheets = {}
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            if cells.width:
                cells.columns = [key(at) for at in range(cells.width)]
                filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")).to_series()
                sheets[name] = numbered(cells, 1).filter(filled)
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {file.name} as a spreadsheet: {str(error).splitlines()[0]}") from None
    return {name: sheet for name, sheet in sheets.items() if sheet.height}


def _head(sheet: pl.DataFrame) -> list[Row]:
    return list(sheet.head(HEAD_ROWS).select(pl.col(r"^\d+$").fill_null("")).rows())


def _body(sheet: pl.DataFrame, start: Start, offset: int) -> pl.DataFrame:
    return sheet.slice(start.skipped).with_columns(pl.col(LINE) + offset)
