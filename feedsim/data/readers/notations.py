"""The ways in which numbers, times and ids are written. Each gives null for what it cannot read."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

Notation = Callable[[pl.Series], pl.Series]

POINT, COMMA = "a decimal point", "a decimal comma"
DAY_FIRST, MONTH_FIRST = "the day first", "the month first"

MICROSECONDS_A_DAY = 86_400e6
# Days from 1970 to 1980 and to 2100. In this range, no number is a time in two units.
PLAUSIBLE_DAYS = (3_652, 47_482)
SPREADSHEET_1970 = 25_569
# The mark that stands for _, and any time of day, are taken from the cell.
DATES = {
    "the year first": ("%Y_%m_%d", "%Y%m%d", "%Y年%m月%d日"),
    DAY_FIRST: ("%d_%m_%Y",),
    MONTH_FIRST: ("%m_%d_%Y",),
    "a month's name": ("%d_%B_%Y", "%B %d, %Y"),
}
POINTED, ROUNDED = r"^(-?\d+)[.,]00?$", r"^\d[.,]\d+[eE]\+?\d+$"
TRUTHS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}


def number(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Reads 1234.5, 1,234.5, 1 234.5, 1.2e3 and 2.5%, with the given marks."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64, strict=False)
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole.cast(pl.Float64)
    gap = rf"[\s'’{thousands}]"
    grouped = rf"[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    valid = rf"^[-+]?(\d*|{grouped})([{decimal}]\d*)?([eE][-+]?\d+)?\s?%?$"
    digits = cells.str.replace_all(rf"{gap}|%", "").str.replace(",", ".", literal=True)
    per = cells.str.ends_with("%").cast(pl.Float64) * 99 + 1
    return _only(digits.cast(pl.Float64, strict=False) / per, cells.str.contains(valid))


def truth_or_number(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    values = number(cells, decimal, thousands)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        values = number(cells.str.to_lowercase().replace(TRUTHS), decimal, thousands)
    return values


def count(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """A whole number from 0 up, or true or false."""
    values = truth_or_number(cells, decimal, thousands)
    return _only(values, values.is_between(0, 2**53) & (values % 1 == 0))


def day_number(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Days from some start, in a column like `published_day`. Larger numbers are dates."""
    days = number(cells, decimal, thousands)
    return _only(days, days.abs() < SPREADSHEET_1970)


def times() -> dict[str, Notation]:
    """Calendar times, as days since 1970 in UTC or, without a zone, on the file's own clock."""
    found: dict[str, Notation] = {order: partial(_date, order=order) for order in DATES}
    for unit, power in [("seconds", 0), ("milliseconds", 3), ("microseconds", 6), ("ns", 9)]:
        found[f"Unix {unit}"] = partial(_ticks, a_day=86_400 * 10**power, day_of_1970=0)
    return found | {"spreadsheet days": partial(_ticks, a_day=1, day_of_1970=SPREADSHEET_1970)}


def as_days(times: pl.Series) -> pl.Series:
    """Typed moments as days since 1970, and durations as days."""
    ticks = times.dt.total_microseconds() if times.dtype == pl.Duration else times.dt.epoch("us")
    return ticks / MICROSECONDS_A_DAY


def name(cells: pl.Series) -> pl.Series:
    """An id as text, the same for 12, 12.0 and "12", unless a spreadsheet rounded it to 1.2E+17."""
    text = cells.cast(pl.String)
    if not text.str.contains(r"\d[.,]\d|\p{M}").any():
        return text
    text = text.str.normalize("NFC")  # macOS may write é as e and an accent.
    was_float = text.str.contains(POINTED) & (text.cast(pl.Float64, strict=False) >= 2**53)
    is_rounded = text.str.contains(ROUNDED) | was_float.fill_null(value=False)
    return _only(text.str.replace(POINTED, "${1}"), ~is_rounded)


def key(cells: pl.Series) -> pl.Series:
    """An id as a number, which takes less memory: itself if it is one, or else its hash."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, wrap_numerical=True)
    text = name(cells)
    itself = text.cast(pl.Int64, strict=False)
    hashed = _only(text.hash().reinterpret(signed=True), text.is_not_null())
    return _only(itself, itself.cast(pl.String) == text).fill_null(hashed)


def _date(cells: pl.Series, order: str) -> pl.Series:
    text = cells.cast(pl.String).str.strip_suffix(" UTC")
    days = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
    # Each pass reads all the cells that are written like the first unread one.
    while len(unread := text.filter(days.is_null()).drop_nulls()):
        fitting = [each for each in _patterns(unread[0], order) if _parse(unread[:1], each).count()]
        if not fitting:
            break
        days = days.fill_null(_parse(text, fitting[0]))
    return days


def _patterns(cell: str, order: str) -> list[str]:
    """Polars can infer a pattern too, but it would guess that 01/02/2024 is in February."""
    mark = found[1] if (found := re.match(r"\d{1,4}([-/. ])", cell)) else "-"
    if (order, mark) == (MONTH_FIRST, "."):
        return []  # Wherever dates have dots, the day comes before the month.
    clock = ""
    if found := re.search(r"(T|, )?\d\d?:\d+(:[\d.]+)?\s*([AP]M)?\s*(\S)?", cell, re.IGNORECASE):
        gap, seconds, half, zone = found.groups()
        clock = (gap or " ") + ("%I:%M" if half else "%H:%M")
        clock += ":%S%.f" * bool(seconds) + " %p" * bool(half) + "%#z" * bool(zone)
    return [date.replace("_", mark) + clock for date in DATES[order]]


def _parse(text: pl.Series, pattern: str) -> pl.Series:
    days = as_days(text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False))
    return _only(days, days.is_between(*PLAUSIBLE_DAYS))


def _ticks(cells: pl.Series, a_day: int, day_of_1970: int) -> pl.Series:
    if cells.dtype == pl.String:
        cells = cells.str.replace(",", ".", literal=True)
    days = cells.cast(pl.Float64, strict=False) / a_day - day_of_1970
    return _only(days, days.is_between(*PLAUSIBLE_DAYS))


def _only(values: pl.Series, valid: pl.Series) -> pl.Series:
    return pl.select(pl.when(valid).then(values)).to_series()
