"""Reads and writes the item catalogue."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl
from pydantic import ValidationError

from likewise.core.data.item import Item
from likewise.core.errors import InputError
from likewise.core.files.bad_rows import counted
from likewise.core.files.cells import to_json
from likewise.core.files.event_rows import without_repeated_headers
from likewise.core.files.events import as_options
from likewise.core.files.fields import Spelling
from likewise.core.files.item_layout import find_item_columns, item_subject, with_film_header
from likewise.core.files.item_rows import ItemRows
from likewise.core.files.options import ReadOptions
from likewise.core.files.sources import open_table
from likewise.core.files.stream import Progress
from likewise.core.files.table import EXPORTED_ITEMS
from likewise.core.files.writer import Target, write_table

_BATCH = 5000
_SCHEMA = pl.Schema({name: pl.Boolean if name in ("hidden", "available") else pl.String for name in EXPORTED_ITEMS})


class ItemStream:
    """Iterate over it once for lists of items; then `summary` is set.

    An item's `model_fields_set` has only what the table has a column for, and `hidden` only if its row says so. An id
    can come again in a later list, and then replaces the earlier item.
    """

    def __init__(self, source: object, options: ReadOptions | None = None, on_progress: Progress | None = None) -> None:
        self._source, self._options, self._on_progress = source, options or ReadOptions(), on_progress
        self.summary = ""

    def __iter__(self) -> Iterator[list[Item]]:
        options = self._options
        with open_table(self._source, item_subject(options), options) as (opened, bad):
            table = with_film_header(opened)
            columns = find_item_columns(table, options)
            reader, rows = ItemRows(columns, Spelling(table, options)), 0
            available: dict[str, bool] = {}
            for chunk, share in table.read(range(table.width)):
                for part in without_repeated_headers(chunk, table, list(columns.values())).iter_slices(_BATCH):
                    items, faults = _validated(*reader.read(part))
                    bad.sort_out(part, faults)
                    rows += len(items)
                    available.update((item.item, item.available) for item in items)
                    if items:
                        yield list({item.item: item for item in items}.values())
                if self._on_progress:
                    self._on_progress(share)
            if not rows:
                raise InputError(f"{table.name} has no items{bad.note}")
            roles = ", ".join(f"{role}={table.label(at)}" for role, at in columns.items())
            if names := list(reader.attributes.values()):
                roles += f", attributes: {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}"
            totals = f"{counted(len(available), 'item')}, {sum(available.values()):,} available"
            if repeats := rows - len(available):
                totals += f", {counted(repeats, 'row')} replaced by a later one with the same id"
            self.summary = f"{table.name} ({table.form}): {' '.join(roles.split())}; {totals}{bad.note}"


def read_items(source: object, **options: Any) -> list[Item]:
    """Items from a file or a frame. The options are those of `ReadOptions`."""
    return list({item.item: item for items in ItemStream(source, as_options(options)) for item in items}.values())


def _validated(rows: Iterable[dict[str, Any]], faults: pl.Series) -> tuple[list[Item], pl.Series]:
    items, causes = [], faults.to_list()
    for at, row in enumerate(rows):
        if causes[at] is None:
            try:
                items.append(Item(**row))
            except ValidationError as error:
                causes[at] = str(InputError.from_validation(error))
    return items, pl.Series(causes, dtype=pl.String)


def write_items(target: Target, items: Iterable[Item]) -> int:
    """In a form that `ItemStream` reads back the same. Attributes share one column, as JSON."""
    rows = map(_row, items)
    batches = iter(lambda: list(islice(rows, _BATCH)), [])
    return write_table(target, (pl.DataFrame(batch, _SCHEMA) for batch in batches), pl.DataFrame(schema=_SCHEMA))


def _row(item: Item) -> dict[str, Any]:
    row = item.model_dump(mode="json")
    simple = not any(re.search(r"[|,;\[{]|^\s|\s$", name) for name in item.categories)
    row["categories"] = ("|".join(item.categories) if simple else to_json(item.categories)) or None
    return row | {name: to_json(row[name]) if row[name] else None for name in ("attributes", "vector")}
