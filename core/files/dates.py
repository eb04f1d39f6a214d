"""Whole columns of times, as programs and spreadsheets write them."""

from collections.abc import Callable

import polars as pl

from likewise.core.files.cells import as_text, filled, read_numbers
from likewise.core.files.times import DAY, MILLISECONDS_FROM, SECOND, from_iso

UNREADABLE = -(2**63)
"""In place of a time, for a cell that holds something else."""
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS, 1) for size in (3, 4, 9)}
_PART = r"\d{1,4}|[a-z]{3,9}"
_SPELLED = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<a>{_PART})(?:st|nd|rd|th)?(?<mark>[-/., ]+)(?<b>{_PART})(?:st|nd|rd|th)?[-/., ]+(?<c>\d{{1,4}})\.?"
    r"(?:(?:t|,? +|,? at )(?<hour>\d{1,2})[:.](?<minute>\d\d)"
    r"(?:[:.](?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap])?\.?m?\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?$"
)
_YEAR_AT_END = r"^(\w+ \w+ +\d+) (\d+:\d+:\d+(?: \S+)?) (\d{4})$"
# Spreadsheets count days from 1900. As Unix times these would all fall on 1 January 1970.
_SERIAL_DAYS, _SERIAL_EPOCH = (25_569, 60_000), 25_569
_USUAL_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f")


def number_style(cells: pl.Series) -> str:
    """What the numbers in a column of times count, judged by a sample so that one stray value stays an error."""
    numbers = read_numbers(cells).drop_nulls().drop_nans() if not cells.dtype.is_temporal() else pl.Series()
    if numbers.is_empty():
        return "unix"
    if (numbers.is_between(*_SERIAL_DAYS)).all():
        return "serial"
    if _from_digits(numbers).null_count() * 10 < len(numbers):
        return "digits"
    middle = numbers.sort()[len(numbers) // 2]
    return "nanoseconds" if middle >= 5e17 else "microseconds" if middle >= 5e14 else "unix"


def read_times(cells: pl.Series, style: str, order: Callable[[str], str], given: str | None = None) -> pl.Series:
    """Unix microseconds: null where empty, else UNREADABLE where need be.

    `order` is asked, with an example, only about the likes of 03/04/2020.
    """
    if cells.dtype == pl.Date or cells.dtype == pl.Datetime:
        return cells.dt.epoch("us")
    if cells.dtype.is_numeric():
        return _from_numbers(read_numbers(cells), style)
    text = as_text(cells)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return _from_numbers(whole, style)
    bare = text.str.strip_suffix("Z").str.strip_suffix(" UTC")
    usual = _USUAL_FORMATS[" " in bare.drop_nulls()[0]]
    times = bare.str.to_datetime(usual, time_unit="us", strict=False, cache=False).dt.epoch("us")
    # The parser takes 03-04-20 for the year 3.
    rest = (times.is_null() | (times < 0)) & text.is_not_null()
    if not rest.any():
        return times
    distinct = text.filter(rest).unique(maintain_order=True)
    others = text.replace_strict(distinct, _from_any(filled(distinct), style, order, given), default=None)
    return others.zip_with(rest, times)


def _from_any(text: pl.Series, style: str, order: Callable[[str], str], given: str | None) -> pl.Series:
    numbers = read_numbers(text).fill_nan(None)
    times = _from_numbers(numbers, style).fill_null(_from_spelled(text.set(numbers.is_not_null(), None), order, given))
    left = (times.is_null() & text.is_not_null()).arg_true()
    found = [UNREADABLE if (time := from_iso(cell)) is None else time for cell in text.gather(left)]
    return times.scatter(left, pl.Series(found, dtype=pl.Int64))


def _from_numbers(numbers: pl.Series, style: str) -> pl.Series:
    if style == "digits":
        return _from_digits(numbers).fill_null(UNREADABLE).set(numbers.is_null(), None)
    if style == "nanoseconds":
        return numbers.cast(pl.Int64, strict=False).fill_null(UNREADABLE).set(numbers.is_null(), None) // 1000
    numbers = numbers.cast(pl.Float64)
    if style == "serial":
        numbers = ((numbers - _SERIAL_EPOCH) * (DAY / SECOND)).round() * SECOND
    elif style == "unix":
        numbers = (numbers * 1000).zip_with(numbers >= MILLISECONDS_FROM, numbers * SECOND)
    return numbers.clip(-1e18, 1e18).fill_nan(UNREADABLE).round().cast(pl.Int64)


def _from_digits(numbers: pl.Series) -> pl.Series:
    """20200304 and 20200304101500."""
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String)
    digits = digits.set(~digits.str.contains(r"^(19|20)\d{6}(\d{6})?$"), None).str.pad_end(14, "0")
    return digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).dt.epoch("us")


def _parts(text: pl.Series) -> pl.DataFrame:
    tidy = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_YEAR_AT_END, "$1 $3 $2")
    a, b, c = (pl.col(name) for name in "abc")
    short_year = c.str.len_bytes() < 4
    return (
        tidy.str.extract_groups(_SPELLED)
        .struct.unnest()
        .with_columns(
            order=pl.when(a.str.contains(r"^\d{4}$"))
            .then(pl.lit("year-first"))
            .when(a.str.contains("^[a-z]"))
            .then(pl.lit("month-first"))
            .when(b.str.contains("^[a-z]"))
            .then(pl.lit("day-first")),
            # Nobody writes the month first with points, and with dashes a short year may be at either end.
            dotted=pl.col("mark").str.starts_with("."),
            open_ended=short_year & (pl.col("mark") == "-"),
        )
    )


def order_evidence(cells: pl.Series) -> str | None:
    """Whether the day or the month comes first, if some date in the column shows it."""
    parts = _parts(as_text(cells).unique(maintain_order=True)).filter(pl.col("order").is_null(), ~pl.col("open_ended"))
    a, b = (parts[name].cast(pl.Int32, strict=False) for name in "ab")
    days_first, months_first = ((a > 12) & (b <= 12)).sum(), ((b > 12) & (a <= 12)).sum()
    if days_first or months_first:
        return "day-first" if days_first >= months_first else "month-first"
    return "day-first" if parts["dotted"].any() else None


def _from_spelled(text: pl.Series, order: Callable[[str], str], given: str | None) -> pl.Series:
    parts = _parts(text)
    undecided = parts["order"].is_null() & parts["a"].is_not_null()
    # 04/04/2020 is the same day either way.
    matters = undecided & ((parts["a"] != parts["b"]) | parts["open_ended"])
    chosen = pl.col("order").fill_null(given or (order(text.filter(matters)[0]) if matters.any() else "day-first"))

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def pick(year_first: str, month_first: str, day_first: str) -> pl.Expr:
        rest = pl.when(chosen == "month-first").then(month_first).otherwise(day_first)
        return pl.when(chosen == "year-first").then(year_first).otherwise(rest)

    year = pick("a", "c", "c").cast(pl.Int64, strict=False)
    year = year + pl.when(year < 70).then(2000).when(year < 100).then(1900).otherwise(0)
    month = pick("b", "a", "b").replace({name: str(at) for name, at in _MONTH_NUMBERS.items()})
    day = pl.format("{}-{}-{}", year, month, pick("c", "b", "a")).str.to_date("%Y-%m-%d", strict=False)
    hour, minute = number("hour").fill_null(0), number("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    valid = (hour < 24) & (minute < 60) & (second < 61)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    zone = (60 * number("zone_hour") + number("zone_minute").fill_null(0)).fill_null(0)
    minutes = 60 * hour + minute - pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    moment = day.dt.epoch("us") + minutes * 60 * SECOND + (second * SECOND).round().cast(pl.Int64)
    return parts.select(pl.when(valid).then(moment)).to_series()
