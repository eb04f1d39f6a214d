"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from likewise.core.errors import InputError
from likewise.core.files.containers import File
from likewise.core.files.table import HEAD_ROWS, Chunks, Subject, Table, from_rows, key, numbered

MAX_ARRAY_BYTES = 256 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")
"""JSON can spell half a character, which UTF-8 cannot."""

Record = tuple[int, dict[str, Any], str | None]


def open_json(file: File, subject: Subject) -> Table:
    first, _ = next(_blocks(file))
    read: Callable[[Sequence[int]], Chunks]
    if first.lstrip().startswith(b"["):
        form, place, records = "JSON", "object {}".format, _array(file)
        names = _names(records, ())
        read = partial(_read_array, records, names)
    else:
        form, place, records = "JSON Lines", "line {}".format, _parse_lines(first.split(b"\n", HEAD_ROWS)[:-1], 1)
        if records and all(fault for _, _, fault in records):
            line, _, fault = records[0]
            raise InputError(f"{file.name}, line {line}: {fault}; JSON Lines has one whole object on each line")
        names = _names(records, _all_keys(file) if subject.late_keys is None else subject.late_keys)
        read = partial(_read_lines, file, names)
    sample = records[:HEAD_ROWS]
    lists = {name for _, fields, _ in sample for name, value in fields.items() if isinstance(value, list | dict)}
    nested = frozenset(at for at, name in enumerate(names) if name in lists)
    head = _chunk(sample, names, range(len(names)))
    return Table(file.name, form, names, len(names), read, head, place, typed=True, sparse=True, nested=nested)


def _blocks(file: File) -> Iterator[tuple[bytes, float]]:
    for block, share in file.blocks():
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block, share


def _names(records: Sequence[Record], late_keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(chain(_keys(records), late_keys))) or [""]


def _keys(records: Sequence[Record]) -> Iterable[str]:
    return (name for _, fields, fault in records if not fault for name in fields if not _SURROGATE.search(name))


def _all_keys(file: File) -> Iterable[str]:
    return (name for block, _ in _blocks(file) for name in _keys(_parse_lines(block.split(b"\n"), 1)))


def _array(file: File) -> list[Record]:
    text = bytearray()
    for block, _ in file.blocks():
        text += block
        if len(text) > MAX_ARRAY_BYTES:
            raise InputError(f"{file.name}: a JSON array can have {MAX_ARRAY_BYTES >> 20} MB; save it as JSON Lines")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid JSON: {error}") from None
    return [_record(at, value) for at, value in enumerate(values, 1)]


def _parse_lines(lines: Iterable[bytes], first_line: int) -> list[Record]:
    records: list[Record] = []
    for at, line in enumerate(lines, first_line):
        if line.strip():
            try:
                records.append(_record(at, json.loads(line)))
            except (ValueError, RecursionError) as error:
                cause = f"it is not valid JSON ({getattr(error, 'msg', error)})"
                records.append((at, {"": line.decode().strip()}, cause))
    return records


def _record(line: int, value: object) -> Record:
    return (line, value, None) if isinstance(value, dict) else (line, {"": value}, "it is not a JSON object")


def _chunk(records: Sequence[Record], names: Sequence[str], columns: Sequence[int]) -> pl.DataFrame:
    rows = [
        (line, [_text(fields[""])] if fault else [_text(fields.get(name)) for name in names], fault)
        for line, fields, fault in records
    ]
    return from_rows(rows, columns)


def _text(value: object) -> str | None:
    """As polars spells a JSON value that it reads as text."""
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub("\ufffd", text)


def _read_array(records: Sequence[Record], names: Sequence[str], columns: Sequence[int]) -> Chunks:
    yield _chunk(records, names, columns), 1.0


def _read_lines(file: File, names: Sequence[str], columns: Sequence[int]) -> Chunks:
    schema = {names[at]: pl.String for at in columns}
    line = 1
    for block, share in _blocks(file):
        count = block.count(b"\n")
        try:
            frame = pl.read_ndjson(block, schema=schema)
        except pl.exceptions.PolarsError:
            frame = pl.DataFrame()
        if frame.height == count:
            frame.columns = [key(at) for at in columns]
            yield numbered(frame, line), share
        else:  # polars says neither which line is bad nor which are blank
            yield _chunk(_parse_lines(block.split(b"\n"), line), names, columns), share
        line += count
