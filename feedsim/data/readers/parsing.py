"""Parsing one column's cells into numbers, times or ids.

A notation is one way to write them, as a function that gives null for what it cannot read. A column
is read in every notation at once, until the file has ruled out all but one.
"""

import re
from collections.abc import Callable, Collection
from functools import partial

import polars as pl

from feedsim.api import InputError
from feedsim.data.readers.columns import ROLES, Hints, ValueKind, normalised

Notation = Callable[[pl.Series], pl.Series]

POINT, COMMA = "a decimal point", "a decimal comma"
DAY_FIRST, MONTH_FIRST = "the day first", "the month first"
TYPED = "a type for times"
RULES_OUT = {"point": COMMA, "comma": POINT, "day-first": MONTH_FIRST, "month-first": DAY_FIRST}
"""The notation that each of the user's hints excludes."""
DATES = {
    "the year first": ("%Y_%m_%d", "%Y%m%d", "%Y年%m月%d日"),
    DAY_FIRST: ("%d_%m_%Y",),
    MONTH_FIRST: ("%m_%d_%Y",),
    "a month's name": ("%d_%B_%Y", "%B %d, %Y"),
}
"""The patterns of dates. The mark that stands for _, and any time of day, come from the cell."""
MICROSECONDS_A_DAY = 86_400e6
PLAUSIBLE_DAYS = (3_652, 47_482)
"""The days from 1970 to 1980 and to 2100. In this range, no number is a time in two units."""
SPREADSHEET_1970 = 25_569
TRUTHS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}
_NO_VALUE = ["NA", "N/A", "#N/A", "<NA>", "NaN", "NaT"]
_NO_VALUE += ["Null", "(null)", "None", "nil", "undefined"]
NULLS = [spell(word) for word in _NO_VALUE for spell in (str, str.lower, str.upper)]
NULLS += ["", r"\N", "(not set)", "__HIVE_DEFAULT_PARTITION__"]
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
POINTED, ROUNDED = r"^(-?\d+)[.,]00?$", r"^\d[.,]\d+[eE]\+?\d+$"
"""The patterns of an id that is written like 12.0, and of one rounded to the likes of 1.2E+17."""
LIST = r"^(\[[^\[\]]*\]|\{[^{}]*\})$"
EXACT_BELOW: dict[object, int] = {pl.Float16: 2**11, pl.Float32: 2**24, pl.Float64: 2**53}
"""The size from which each type of float cannot tell a whole number from the next."""
_ID = "an id: a spreadsheet has rounded it, or a float has. Export the column as text"
EXPECTED = {
    "name": _ID,
    "key": _ID,
    "count": "a whole number of 0 or more",
    "chance": "a number",
    "time": "a time. Write 2024-01-31 13:45:00 or Unix time, or end the heading in _days",
}
ONE_EACH = "A row is one impression: give each item of a slate a row of its own"


class ColumnReader:
    """A reader of one column, which is given its cells a block at a time."""

    def __init__(
        self, role: str, heading: str, dtype: pl.DataType, hints: Hints, separator: str | None
    ) -> None:
        self.role, self.heading, self._hints = role, heading, hints
        meaning = hints.roles.get(role, ROLES[role])
        self._kind, self._may_be_empty = meaning.kind, meaning.may_be_empty
        self._is_id = meaning.kind in ("name", "key")
        self.is_optional = False
        """Whether an error may advise doing without the column."""
        self._notations = _notations_for(self._kind, normalised(heading), dtype, hints, separator)
        self._parts: dict[str, list[pl.Series]] = {name: [] for name in self._notations}
        self._disputes: dict[tuple[str, str], tuple[int, str]] = {}
        """The first row and cell that each pair of notations reads differently."""
        self._pointed: list[pl.Series] = []
        """The rows whose id is written like 12.0."""

    @property
    def settled_on(self) -> str | None:
        """The name of the only notation that still fits, or None while several do."""
        return next(iter(self._parts)) if len(self._parts) == 1 else None

    def add(self, cells: pl.Series, rows: pl.Series) -> None:
        """Read a block of cells, and drop the notations that cannot read them all."""
        if self._is_id or self._kind == "time":
            self._refuse_rounded(cells, rows)
        cells = self._with_nulls(cells)
        if cells.dtype == pl.String and self._is_id:
            self._check_ids(cells, rows)
        if cells.has_nulls() and not self._may_be_empty:
            raise self._error(rows.filter(cells.is_null())[0], "has no value")
        # The rows of one request repeat its time and ids, which are slow to parse.
        run = cells.rle_id()
        distinct = cells.filter(run.diff().fill_null(1) > 0)
        read: dict[str, pl.Series] = {}
        failures = []
        for name in list(self._parts):
            values = self._notations[name](distinct).gather(run)
            if values.null_count() > cells.null_count():
                failures.append((values.is_null() & cells.is_not_null()).arg_true()[0])
                del self._parts[name]
                continue
            for other, others in read.items():
                if values.equals(others):
                    values = others  # Notations that agree share their memory.
                else:
                    at = values.ne_missing(others).arg_true()[0]
                    self._disputes.setdefault((other, name), (rows[at], cells[at]))
            read[name] = values
            self._parts[name].append(values)
        if not read:
            raise self._unreadable(cells, rows, max(failures))

    def attempts(self, cells: pl.Series) -> list[pl.Series]:
        """Return these cells as read in each notation, without keeping them."""
        cells = self._with_nulls(cells)
        return [read(cells) for read in self._notations.values()]

    def finish(self, elsewhere: Collection[str | None], rows: pl.Series) -> pl.Series:
        """Return the whole column. Notations that columns `elsewhere` settled on decide a tie."""
        names = [name for name in self._parts if name in elsewhere] or list(self._parts)
        for (first, second), (row, cell) in self._disputes.items():
            if first in names and second in names:
                option = f"{self._hints.option('decimal')} point or comma"
                if first not in (POINT, COMMA):
                    option = "--dates day-first or month-first"
                raise InputError(
                    f"row {row}: {self.heading} is {cell!r}, which is ambiguous: it could be "
                    f"written with {first} or with {second}. Say which with {option}."
                )
        values = pl.concat(self._parts[names[0]]).alias(self.role)
        if self._pointed:
            self._refuse_two_spellings(values, rows)
        return values

    def _refuse_rounded(self, cells: pl.Series, rows: pl.Series) -> None:
        """Refuse ids and Unix times that are too large for their type of float to keep apart."""
        if not cells.dtype.is_float() or (self._kind == "time" and cells.dtype == pl.Float64):
            return
        if (rounded := cells.fill_nan(None).abs() >= EXACT_BELOW[cells.dtype.base_type()]).any():
            at = rounded.arg_true()[0]
            raise self._error(
                rows[at],
                f"is {cells[at]:.0f}, too large for its type, {cells.dtype}, which has rounded "
                "different values to one. Export the column as whole numbers or text",
            )

    def _check_ids(self, cells: pl.Series, rows: pl.Series) -> None:
        if self.role == "item" and cells.head(1_000).str.contains(LIST).all():
            several = cells.str.contains(r"\w['\"]?(,|\s)\s*['\"]?\w")
            if several.any():
                at = several.arg_true()[0]
                raise self._error(rows[at], f"is {cells[at][:40]!r}, a list. {ONE_EACH}")
        if len(pointed := rows.filter(cells.str.contains(POINTED))):
            self._pointed.append(pointed)

    def _refuse_two_spellings(self, ids: pl.Series, rows: pl.Series) -> None:
        """Refuse a column with both 12.0 and 12, which would be merged into one id."""
        pointed = rows.is_in(pl.concat(self._pointed).implode())
        clashes = pointed & ids.is_in(ids.filter(~pointed).unique().implode())
        if clashes.any():
            at = clashes.arg_true()[0]
            other = rows.filter(~pointed & (ids == ids[at]))[0]
            raise self._error(
                rows[at],
                f"is {ids[at]}.0, and {ids[at]} in row {other}. Write them alike if they are one "
                f"{self.role}, and rename one if they are two",
            )

    def _with_nulls(self, cells: pl.Series) -> pl.Series:
        """Return the cells in a type that the notations read, with null for missing values."""
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if self._is_id and (cells.dtype.is_float() or cells.dtype.is_decimal()):
            return cells.cast(pl.Int128) if (cells.floor() == cells).all() else cells
        is_number = cells.dtype.is_float() or cells.dtype.is_integer()
        if is_number or cells.dtype == pl.Boolean or TYPED in self._notations:
            return cells
        if cells.dtype == pl.Binary:  # Some writers store text as bytes, and others a UUID.
            text = (cell.decode(errors="backslashreplace") if cell else None for cell in cells)
            cells = pl.Series(text, dtype=pl.String)
        cells = cells.dt.to_string() if cells.dtype.is_temporal() else cells.cast(pl.String)
        if self._is_id and cells.str.contains_any(list(PADDING)).any():
            cells = cells.str.strip_chars(PADDING)
        return cells.set(cells.is_in(NULLS), None)

    def _unreadable(self, cells: pl.Series, rows: pl.Series, at: int) -> InputError:
        """Return the error for the cell at this index, which no remaining notation reads."""
        cell = cells[at : at + 1]
        shown = repr(str(cell.item())[:40])
        if any(read(cell).count() for read in self._notations.values()):
            return self._error(rows[at], f"is {shown}, in another notation than the rows above")
        if cell.cast(pl.String).str.contains(LIST).item():
            return self._error(rows[at], f"is {shown}, a list. {ONE_EACH}")
        problem = f"is {shown}, which is not {EXPECTED[self._kind]}"
        if self._kind == "count" and _read_count(cell, decimal=",", thousands=".").count():
            option = self._hints.option("decimal")
            problem += f". If that point separates thousands, add {option} comma"
        return self._error(rows[at], problem)

    def _error(self, row: int, problem: str) -> InputError:
        message = f"row {row}: {self.heading} {problem}."
        if self.is_optional:
            message += f" To do without this column, add {self._hints.column_option(self.role, '')}"
        return InputError(message)


def _notations_for(
    kind: ValueKind, heading: str, dtype: pl.DataType, hints: Hints, separator: str | None
) -> dict[str, Notation]:
    """Return, by name, the notations in which such a column may be written."""
    if kind == "name":
        return {"text": lambda cells: _read_name(cells).cast(pl.Categorical)}
    if kind == "key":
        return {"text": _read_key}
    if kind == "time" and dtype.is_temporal() and dtype != pl.Time:
        return {TYPED: _as_days}
    notations = {}
    read = {"count": _read_count, "chance": _read_truth_or_number}.get(kind, _read_number)
    if kind == "time" and not heading.endswith("days"):
        notations, read = _calendar_notations(), _read_day_number
    if not notations or heading.endswith("day"):
        # Between commas, 1.234 is too unlikely a way to write 1234 to assume it.
        points = "." if separator != "," or hints.decimal else ""
        notations[POINT] = partial(read, decimal=".", thousands=",")
        notations[COMMA] = partial(read, decimal=",", thousands=points)
    unwanted = [RULES_OUT[hint] for hint in (hints.decimal, hints.dates) if hint]
    return {name: read for name, read in notations.items() if name not in unwanted}


def _read_number(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Read the likes of 1234.5, 1,234.5, 1 234.5, 1.2e3 and 2.5%, with the given marks."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64, strict=False)
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole.cast(pl.Float64)
    gap = rf"[\s'’{thousands}]"
    grouped = rf"[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    valid = rf"^[-+]?(\d*|{grouped})([{decimal}]\d*)?([eE][-+]?\d+)?\s?%?$"
    digits = cells.str.replace_all(rf"{gap}|%", "").str.replace(",", ".", literal=True)
    divisor = cells.str.ends_with("%").cast(pl.Float64) * 99 + 1
    return _null_unless(digits.cast(pl.Float64, strict=False) / divisor, cells.str.contains(valid))


def _read_truth_or_number(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    values = _read_number(cells, decimal, thousands)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        values = _read_number(cells.str.to_lowercase().replace(TRUTHS), decimal, thousands)
    return values


def _read_count(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Read whole numbers from 0 up, or true and false."""
    values = _read_truth_or_number(cells, decimal, thousands)
    return _null_unless(values, values.is_between(0, 2**53) & (values % 1 == 0))


def _read_name(cells: pl.Series) -> pl.Series:
    """Read ids as text, the same for 12, 12.0 and "12". One rounded to 1.2E+17 is unreadable."""
    text = cells.cast(pl.String)
    if not text.str.contains(r"\d[.,]\d|\p{M}").any():
        return text
    text = text.str.normalize("NFC")  # macOS may write é as e and an accent.
    was_float = text.str.contains(POINTED) & (text.cast(pl.Float64, strict=False) >= 2**53)
    is_rounded = text.str.contains(ROUNDED) | was_float.fill_null(value=False)
    return _null_unless(text.str.replace(POINTED, "${1}"), ~is_rounded)


def _read_key(cells: pl.Series) -> pl.Series:
    """Read ids as numbers, to save memory. An id that is no number is hashed."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, wrap_numerical=True)
    text = _read_name(cells)
    itself = text.cast(pl.Int64, strict=False)
    hashed = _null_unless(text.hash().reinterpret(signed=True), text.is_not_null())
    return _null_unless(itself, itself.cast(pl.String) == text).fill_null(hashed)


def _read_day_number(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Read days from some start, as in `published_day`. Larger numbers are left for dates."""
    days = _read_number(cells, decimal, thousands)
    return _null_unless(days, days.abs() < SPREADSHEET_1970)


def _calendar_notations() -> dict[str, Notation]:
    """Return notations that give days since 1970, in UTC if the file has time zones."""
    notations: dict[str, Notation] = {order: partial(_read_date, order=order) for order in DATES}
    for unit, power in [("seconds", 0), ("milliseconds", 3), ("microseconds", 6), ("ns", 9)]:
        notations[f"Unix {unit}"] = partial(_read_ticks, a_day=86_400 * 10**power, day_of_1970=0)
    return notations | {
        "spreadsheet days": partial(_read_ticks, a_day=1, day_of_1970=SPREADSHEET_1970)
    }


def _as_days(times: pl.Series) -> pl.Series:
    """Read typed moments as days since 1970, and durations as days."""
    ticks = times.dt.total_microseconds() if times.dtype == pl.Duration else times.dt.epoch("us")
    return ticks / MICROSECONDS_A_DAY


def _read_date(cells: pl.Series, order: str) -> pl.Series:
    text = cells.cast(pl.String).str.strip_suffix(" UTC")
    days = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
    # Each pass reads all the cells that are written like the first unread one.
    while len(unread := text.filter(days.is_null()).drop_nulls()):
        patterns = _patterns(unread[0], order)
        fitting = [pattern for pattern in patterns if _parse(unread[:1], pattern).count()]
        if not fitting:
            break
        days = days.fill_null(_parse(text, fitting[0]))
    return days


def _patterns(cell: str, order: str) -> list[str]:
    """Return the patterns that a cell may have.

    Polars would guess that 01/02/2024 is in February.
    """
    mark = match[1] if (match := re.match(r"\d{1,4}([-/. ])", cell)) else "-"
    if (order, mark) == (MONTH_FIRST, "."):
        return []  # Wherever dates have dots, the day comes before the month.
    clock = ""
    if match := re.search(r"(T|, )?\d\d?:\d+(:[\d.]+)?\s*([AP]M)?\s*(\S)?", cell, re.IGNORECASE):
        gap, seconds, half, zone = match.groups()
        clock = (gap or " ") + ("%I:%M" if half else "%H:%M")
        endings = (":%S%.f", seconds), (" %p", half), ("%#z", zone)
        clock += "".join(code for code, present in endings if present)
    return [date.replace("_", mark) + clock for date in DATES[order]]


def _parse(text: pl.Series, pattern: str) -> pl.Series:
    days = _as_days(text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False))
    return _null_unless(days, days.is_between(*PLAUSIBLE_DAYS))


def _read_ticks(cells: pl.Series, a_day: int, day_of_1970: int) -> pl.Series:
    """Read a count of ticks, of which there are `a_day` in a day, as days since 1970."""
    if cells.dtype == pl.String:
        cells = cells.str.replace(",", ".", literal=True)
    days = cells.cast(pl.Float64, strict=False) / a_day - day_of_1970
    return _null_unless(days, days.is_between(*PLAUSIBLE_DAYS))


def _null_unless(values: pl.Series, valid: pl.Series) -> pl.Series:
    return pl.select(pl.when(valid).then(values)).to_series()
