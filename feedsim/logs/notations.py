"""The ways in which numbers, times and ids are written. Each gives null for what it cannot read."""

from collections.abc import Callable
from functools import partial

import polars as pl

Notation = Callable[[pl.Series], pl.Series]
NumberNotation = Callable[..., pl.Series]

POINT, COMMA = "a decimal point", "a decimal comma"
DAY_FIRST, MONTH_FIRST = "the day first", "the month first"

MICROSECONDS_A_DAY = 86_400e6
# Days from 1970 to 1980 and to 2100. In this range, no number is a time in two units.
PLAUSIBLE_DAYS = (3_652, 47_482)
SPREADSHEET_1970 = 25_569
CLOCKS = (" %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %H:%M%#z", "", " %I:%M:%S %p", " %I:%M %p")
DATES = {
    "the year first": ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y%m%d"),
    DAY_FIRST: ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    MONTH_FIRST: ("%m/%d/%Y", "%m-%d-%Y"),
    "a month's name": ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
}
POINTED = r"^(\d+)[.,]0$"
TRUTHS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}


def number(cells: pl.Series, *, decimal: str, thousands: str) -> pl.Series:
    """Reads 1234.5, 1,234.5, 1 234.5, 1.2e3 and 2.5%, with the given marks."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64, strict=False)
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole.cast(pl.Float64)
    gap = rf"[\s'’{thousands}]"
    grouped = rf"[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    valid = rf"^[-+]?(\d*|{grouped})([{decimal}]\d*)?([eE][-+]?\d+)?\s?%?$"
    cell = pl.first()
    digits = cell.str.replace_all(rf"{gap}|%", "").str.replace(",", ".", literal=True)
    per = pl.when(cell.str.ends_with("%")).then(100).otherwise(1)
    value = digits.cast(pl.Float64, strict=False) / per
    return _select(cells, pl.when(cell.str.contains(valid)).then(value))


def count(cells: pl.Series, *, decimal: str, thousands: str) -> pl.Series:
    """A whole number from 0 up, or true or false."""
    values = number(cells, decimal=decimal, thousands=thousands)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        words = cells.str.to_lowercase().replace(TRUTHS)
        values = number(words, decimal=decimal, thousands=thousands)
    value = pl.first()
    return _select(values, pl.when(value.is_between(0, 2**53), value % 1 == 0).then(value))


def times() -> dict[str, Notation]:
    """Calendar times, as days since 1970 in UTC or, without a zone, on the file's own clock."""
    notations: dict[str, Notation] = {
        name: partial(_date, formats=formats) for name, formats in DATES.items()
    }
    for unit, power in [("seconds", 0), ("milliseconds", 3), ("microseconds", 6), ("ns", 9)]:
        notations[f"Unix {unit}"] = partial(_ticks, a_day=86_400 * 10**power, day_of_1970=0)
    notations["spreadsheet days"] = partial(_ticks, a_day=1, day_of_1970=SPREADSHEET_1970)
    return notations


def days_since_1970(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / MICROSECONDS_A_DAY


def name(cells: pl.Series) -> pl.Series:
    """An id as text, the same for 12, 12.0 and "12", unless a spreadsheet rounded it to 1.2E+17."""
    text = pl.first().cast(pl.String)
    kept = pl.when(~text.str.contains(r"^\d[.,]\d+[eE]\+\d+$")).then(text)
    return _select(cells, kept.str.replace(POINTED, "${1}"))


def key(cells: pl.Series) -> pl.Series:
    """An id as a number, which takes less memory: itself if it is one, or else its hash."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, wrap_numerical=True)
    text = pl.first()
    itself = text.cast(pl.Int64, strict=False)
    exact = pl.when(itself.cast(pl.String) == text).then(itself)
    hashed = pl.when(text.is_not_null()).then(text.hash().reinterpret(signed=True))
    return _select(name(cells), pl.coalesce(exact, hashed))


def _date(cells: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    text = cells.cast(pl.String).str.strip_suffix(" UTC").str.replace("T", " ", literal=True)
    days = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
    # Each pass tries every format on one unread cell, and only the one that fits on them all.
    while len(unread := text.filter(days.is_null()).drop_nulls()):
        patterns = (date + clock for date in formats for clock in CLOCKS)
        fitting = next((each for each in patterns if _parse(unread[:1], each).count()), None)
        if fitting is None:
            break
        days = days.fill_null(_parse(text, fitting))
    return days


def _parse(text: pl.Series, pattern: str) -> pl.Series:
    moments = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return _plausible(days_since_1970(moments))


def _ticks(cells: pl.Series, a_day: int, day_of_1970: int) -> pl.Series:
    if cells.dtype == pl.String:
        cells = cells.str.replace(",", ".", literal=True)
    return _plausible(cells.cast(pl.Float64, strict=False) / a_day - day_of_1970)


def _plausible(days: pl.Series) -> pl.Series:
    return _select(days, pl.when(pl.first().is_between(*PLAUSIBLE_DAYS)).then(pl.first()))


def _select(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    return cells.to_frame().select(expression).to_series()
