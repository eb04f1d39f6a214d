"""CSV and its relatives.

polars parses each block in which every line is one well-formed row. What it does with anything else is undefined,
so other blocks go to the csv module, which also knows the line on which a row starts.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import polars as pl

from likewise.core.errors import InputError
from likewise.core.files.containers import MAX_ROW_BYTES, File
from likewise.core.files.header import find_start, known_header, usual_width
from likewise.core.files.table import HEAD_ROWS, Chunks, Row, Subject, Table, from_rows, key, numbered

_SEPARATORS = {"::": "'::'", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_UNIT_SEPARATOR = "\x1f"
_HEAD_BYTES = 1 << 17
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))

Record = tuple[int, list[str], str | None]


@dataclass(frozen=True)
class _Dialect:
    separator: str
    width: int = 0

    @property
    def mark(self) -> str:
        """Parsers take a single character."""
        return _UNIT_SEPARATOR if self.separator == "::" else self.separator

    def prepare(self, block: bytes) -> bytes:
        if self.separator == " " and (b" \n" in block or b" \r" in block):
            return re.sub(rb" +(?=[\r\n])", b"", block)
        return block.replace(b"::", self.mark.encode()) if self.separator == "::" else block

    def is_regular(self, block: bytes) -> bool:
        mark = rf"\x{ord(self.mark):02x}"
        bare = rf'[^{mark}"\r\n]' + ("+" if self.separator == " " else "*")
        cell = rf'(?:{bare}|"(?:[^"\r\n]|"")*")'
        pattern = rf"\A(?:(?:{cell}(?:{mark}{cell}){{{self.width - 1}}})?\r?\n)*\z"
        return self.width < 200 and bool(pl.Series([block]).cast(pl.String).str.contains(pattern)[0])

    def records(self, lines: list[str], final: bool) -> Iterator[Record]:
        """(lines used, cells, fault) of each row. Unless `final`, a row whose quote is still open is left."""
        at = 0
        while at < len(lines):
            rest = (lines[index] for index in range(at, len(lines)))
            reader, start = csv.reader(rest, delimiter=self.mark, skipinitialspace=True, strict=True), at
            try:
                for cells in reader:
                    used = start + reader.line_num - at
                    if used > 1 and self._are_rows(lines[at : at + used]):
                        break
                    yield used, cells, None
                    at += used
                else:
                    return
            except csv.Error as error:
                if not final and "unexpected end" in str(error):
                    return
            yield 1, *self._oddly_quoted(lines[at].rstrip("\r\n"))
            at += 1

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether two stray quotes have joined lines that are each a row."""
        return self.width > 2 and all(line.count(self.mark) == self.width - 1 for line in lines)

    def _oddly_quoted(self, line: str) -> tuple[list[str], str | None]:
        if self.separator not in ",;":  # such files are usually written with no regard for quotes
            return line.split(self.mark), None
        tidied = re.sub(rf'" +(?={self.mark}|$)', '"', line.replace('\\"', '""'))
        try:
            return next(csv.reader([tidied], delimiter=self.mark, skipinitialspace=True, strict=True)), None
        except csv.Error:
            return line.split(self.mark), "a quote is not closed, or text follows it"


def open_delimited(file: File, subject: Subject) -> Table:
    head = b""
    for block, _ in file.blocks(_HEAD_BYTES):
        head += block
        if len(head) > _HEAD_BYTES // 2:
            break
    if head[:100].count(b"\0") > 3:
        raise InputError(f"{file.name} is not text, or is UTF-16 with no byte-order mark; save it as UTF-8")
    separator = _separator(head, subject)
    records = _head_records(_Dialect(separator), head)
    if not records:
        raise InputError(f"{file.name} is empty")
    start = find_start([cells for _, _, cells in records], subject)
    dialect = _Dialect(separator, start.width)
    body = [(line, cells, None) for line, _, cells in records[start.skipped :]]
    skipped_lines = records[start.skipped - 1][1] if start.skipped else 0
    form = _SEPARATORS[separator] + ("" if start.header else ", no header")
    if start.skipped > bool(start.header):
        form += f", data from line {skipped_lines + 1}"
    read = partial(_read, file, dialect, skipped_lines)
    return Table(file.name, form, start.header, start.width, read, from_rows(body, range(start.width)), escaped=True)


def _lines(block: bytes) -> list[str]:
    return io.StringIO(block.decode(), newline="").readlines()


def _head_records(dialect: _Dialect, head: bytes, limit: int = HEAD_ROWS) -> list[tuple[int, int, list[str]]]:
    """The first line, last line and cells of rows that are not empty."""

    def filled() -> Iterator[tuple[int, int, list[str]]]:
        line = 0
        for used, cells, _ in dialect.records(_lines(dialect.prepare(head)), final=True):
            if any(map(str.strip, cells)):
                yield line + 1, line + used, cells
            line += used

    return list(islice(filled(), limit))


def _separator(head: bytes, subject: Subject) -> str:
    """The one that gives a known header, else the one that splits the most rows alike."""
    present = [separator for separator in _SEPARATORS if separator.encode() in head]
    scores = {}
    for separator in present:
        rows = [cells for _, _, cells in _head_records(_Dialect(separator), head, 100)]
        if not rows:  # nothing but separators
            return separator
        width, share = usual_width(rows)
        if width > 1:
            splits = sum(len(row) > 1 for row in rows) / len(rows)
            has_header = known_header(rows, subject) is not None and share > 0.5
            scores[separator] = (has_header, _fit(separator, rows, width) * (splits + share / 4))
    return max(scores, key=scores.__getitem__, default=present[0] if present and present[0] != " " else ",")


def _fit(separator: str, rows: Sequence[Row], width: int) -> float:
    """Spaces and commas also occur inside cells, so they must do clearly better than the others."""
    if separator == "," and width == 2 and all(re.fullmatch(r"\S+ \S+ -?\d+", row[0]) for row in rows[-20:]):
        return 0.5  # decimal commas in a file with spaces
    return {" ": 0.6, ",": 0.9, "|": 0.9 if width > 2 else 0.8}.get(separator, 1)


def _read(file: File, dialect: _Dialect, skipped_lines: int, columns: Sequence[int]) -> Chunks:
    header = (dialect.mark.join(map(key, range(dialect.width))) + "\n").encode()
    line = 1
    waiting: list[str] = []

    def parse_slowly(final: bool) -> pl.DataFrame:
        nonlocal line
        rows, first = [], line
        for used, cells, fault in dialect.records(waiting, final):
            if any(map(str.strip, cells[dialect.width :])):
                fault = fault or f"it has {len(cells)} fields, where the table has {dialect.width}"
                cells[dialect.width - 1 :] = [dialect.separator.join(cells[dialect.width - 1 :])]
            if any(map(str.strip, cells)):
                rows.append((line, cells, fault))
            line += used
        del waiting[: line - first]
        return from_rows(rows, columns)

    for block, share in file.blocks():
        if line <= skipped_lines:
            titles = list(islice(io.StringIO(block.decode(), newline=""), skipped_lines - line + 1))
            block, line = block[len("".join(titles).encode()) :], line + len(titles)
        block = dialect.prepare(block)
        if not waiting and dialect.is_regular(block):
            frame = pl.read_csv(header + block, separator=dialect.mark, infer_schema=False, columns=sorted(columns))
            yield _without_empty_rows(numbered(frame, line), block, dialect), share
            line += frame.height
        else:
            waiting += _lines(block)
            yield parse_slowly(final=False), share
    if waiting:
        yield parse_slowly(final=True), 1.0


def _without_empty_rows(chunk: pl.DataFrame, block: bytes, dialect: _Dialect) -> pl.DataFrame:
    """Judged by the whole line: a row with text in a column that was not asked for is not empty."""
    if not (chunk.to_series(0).fill_null("").str.strip_chars() == "").any():
        return chunk
    lines = pl.Series(block.split(b"\n")[:-1]).cast(pl.String)
    return chunk.filter(lines.str.strip_chars(f' \t\r"{dialect.mark}') != "")
