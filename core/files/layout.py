"""Which column of an event table is which: by name and, failing that, by the values."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from likewise.core.data.event_types import EventTypes
from likewise.core.errors import InputError
from likewise.core.files.cells import filled, read_numbers
from likewise.core.files.dates import number_style, order_evidence, read_times
from likewise.core.files.names import (
    BOUGHT_NAMES,
    EVENT_NAMES,
    TYPE_ALIASES,
    describe_columns,
    is_unused,
    named_columns,
    names_all,
    plain,
)
from likewise.core.files.options import ReadOptions
from likewise.core.files.table import Subject, Table
from likewise.core.files.times import SECOND, latest_allowed

IDS = ("user", "item")
_MEASURES = {"rating", "count", "type"}
_OTHER_MEANINGS = ("id", "price", "amount", "cost", "total", "revenue", "age", "year", "rank", "position", "category")
_CLOCK = r"(?i)^\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?$|^1899-12-3\d "


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, int]
    """By role. "clock" is the time of day, where it has a column apart from the date."""
    bought: bool = False
    """Whether the counts are quantities in orders."""


def event_subject(options: ReadOptions) -> Subject:
    file_names = ("ratings", "rating", "events", "interactions", "u.data")
    return Subject(lambda row: names_all(row, EVENT_NAMES, IDS, options.columns), file_names, tuple(EVENT_NAMES)[2:])


def type_name(text: str, types: EventTypes) -> str | None:
    """`Add to cart` is `cart`."""
    if text.lower() in types.codes:
        return text.lower()
    return {**TYPE_ALIASES, **{plain(name): name for name in types.names}}.get(plain(text))


def find_layout(table: Table, options: ReadOptions, pairs_only: bool = False) -> Layout:
    given = options.columns
    found = named_columns(table, EVENT_NAMES, given)
    if table.head.is_empty():
        raise InputError(f"{table.name} has no rows of data")
    _drop_lookalikes(table, found, options)
    free = [
        at
        for at in range(table.width)
        if at not in found.values() and not is_unused(table, at) and not _is_index(table, at)
    ]
    small = len(free) + sum(not is_unused(table, at) for at in found.values()) <= 4
    if missing := [role for role in IDS if role not in found]:
        if not small or len(free) < len(missing) or given.keys() & missing:
            raise _unsettled(table, f"cannot tell which column is the {' and which the '.join(missing)}")
        if table.header and any(_kind(table, at, options) in ("time", "type") for at in free[: len(missing)]):
            raise _unsettled(table, "the first columns do not look like a user and an item")
        found |= {role: free.pop(0) for role in missing}
    for role in IDS:
        if found[role] in table.nested:
            raise _unsettled(table, f"{table.label(found[role])} holds lists or objects, not one {role} id")
    if pairs_only:
        return Layout({role: found[role] for role in IDS})
    _find_clock(table, found, free, given)
    # Who names the columns of a headerless file names all that matter.
    if small and (table.header or missing):
        _fill_by_values(table, found, free, options, strict=bool(missing))
    bought = "count" in found and plain(table.label(found["count"])) in BOUGHT_NAMES
    return Layout(found, bought)


def _drop_lookalikes(table: Table, found: dict[str, int], options: ReadOptions) -> None:
    """Some usual names have other meanings too."""
    guessed = found.keys() - options.columns.keys()
    rated = "rating" in found and not is_unused(table, found["rating"])
    typed = "type" in guessed and not is_unused(table, found["type"])
    if rated and typed and not _type_share(table.head.to_series(found["type"]), options.types):
        del found["type"]  # the item's type, not the event's
    if "id" in guessed and not all(role in found for role in IDS) and not is_unused(table, found["id"]):
        del found["id"]  # the user's or the item's id


def _is_index(table: Table, column: int) -> bool:
    """The row numbers that pandas and R write."""
    return column == 0 and table.header is not None and plain(table.header[0]) in ("", "unnamed0", "index")


def _find_clock(table: Table, found: dict[str, int], free: list[int], given: Mapping[str, object]) -> None:
    def is_clock(column: int) -> bool:
        cells = filled(table.head.to_series(column)).drop_nulls()
        return len(cells) > 0 and cells.str.contains(_CLOCK).all()

    if "time" not in found:
        return
    others = [at for at in free if plain(table.label(at)) in EVENT_NAMES["time"]]
    if others and "time" not in given and is_clock(found["time"]):
        found["clock"], found["time"] = found["time"], others[0]
    elif others and is_clock(others[0]):
        found["clock"] = others[0]
    free[:] = [at for at in free if at not in others]


def _fill_by_values(table: Table, found: dict[str, int], free: list[int], options: ReadOptions, strict: bool) -> None:
    for at in free:
        if table.header and plain(table.label(at)).endswith(_OTHER_MEANINGS):
            continue
        taken = {role for role, column in found.items() if not is_unused(table, column)} | options.columns.keys()
        kind = _kind(table, at, options)
        if kind in ("rating", "count") and "type" in taken:
            kind = "count"
        if strict and kind in ("rating", "count") and taken & {"rating", "count"}:
            # Times can be mere sequence numbers, but single digits are more likely the tail of a decimal comma.
            kind = "time" if (read_numbers(table.head.to_series(at)) > 9).any() else None
        if kind and kind not in taken and (strict or kind == "time" or not taken & _MEASURES):
            found[kind] = at
        elif strict:
            raise _unsettled(table, f"cannot tell what {table.label(at)} holds")


def _kind(table: Table, column: int, options: ReadOptions) -> str | None:
    """What most of a column's values could be. The rest will be reported as bad rows."""
    cells = table.head.to_series(column)
    cells = cells.filter(filled(cells).is_not_null())
    if cells.is_empty():
        return None
    times = read_times(cells, number_style(cells), lambda _: order_evidence(cells) or "day-first")
    if 2 * times.is_between(10**8 * SECOND, latest_allowed()).sum() > len(cells):
        return "time"
    numbers = read_numbers(cells).drop_nans()
    if 2 * len(numbers) < len(cells):
        return "type" if _type_share(cells, options.types) >= 0.5 else None
    return "count" if _are_counts(numbers) else "rating"


def _are_counts(numbers: pl.Series) -> bool:
    """Mostly ones, or with a long tail. A mistyped rating or two make no tail."""
    ordered = numbers.sort()
    if ordered[0] < 0:
        return False
    mostly_ones = len(numbers) >= 20 and ordered[0] == 1 == ordered[len(numbers) // 2] and ordered[-1] != 2
    large = ordered.filter(ordered > 10)
    tail = large.n_unique() > 1 and 50 * len(large) > len(numbers)
    return bool(mostly_ones or (tail and (ordered[-1] > 100 or 5 * ordered[len(numbers) // 2] < ordered[-1])))


def _type_share(cells: pl.Series, types: EventTypes) -> float:
    text = filled(cells).drop_nulls()
    known = [name for name in text.unique() if type_name(name, types)]
    return int(text.is_in(known).sum()) / max(len(text), 1)


def _unsettled(table: Table, problem: str) -> InputError:
    example = "user=NAME,item=NAME,rating=NAME,time=NAME" if table.header else "user=1,item=2,rating=3,time=4"
    return InputError(
        f"{table.name}: {problem}; {describe_columns(table)}. Name them, as in --columns {example} "
        "(or count=, type=); each row must be one event",
        field="columns",
    )
