"""One column, read in every notation at once until the file has ruled out all but one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import polars as pl

from feedsim.api import InputError
from feedsim.data.readers import notations
from feedsim.data.readers.columns import ROLES, Kind, Role, plain
from feedsim.data.readers.notations import COMMA, DAY_FIRST, MONTH_FIRST, POINT, Notation

_NO_VALUE = [
    "NA",
    "N/A",
    "#N/A",
    "<NA>",
    "NaN",
    "NaT",
    "Null",
    "(null)",
    "None",
    "nil",
    "undefined",
]
MISSING = [spell(word) for word in _NO_VALUE for spell in (str, str.lower, str.upper)]
MISSING += ["", r"\N", "(not set)", "__HIVE_DEFAULT_PARTITION__"]
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
EXACT_BELOW: dict[object, int] = {pl.Float16: 2**11, pl.Float32: 2**24, pl.Float64: 2**53}
"""From here up, a type of float cannot tell a whole number from the next."""
EXPECTED = {
    "name": "an id: a spreadsheet has rounded it, or a float has. Export the column as text",
    "key": "an id: a spreadsheet has rounded it, or a float has. Export the column as text",
    "count": "a whole number of 0 or more",
    "chance": "a number",
    "time": "a time. Write 2024-01-31 13:45:00 or Unix time, or end the heading in _days",
}
ONE_EACH = "A row is one impression: give each item of a slate a row of its own"
TYPED = "a type for times"
RULES_OUT = {"point": COMMA, "comma": POINT, "day-first": MONTH_FIRST, "month-first": DAY_FIRST}
LIST = r"^(\[[^\[\]]*\]|\{[^{}]*\})$"


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The rest is worked out from the file."""

    columns: dict[str, str] = field(default_factory=dict)
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)
    """Those that this kind of file reads otherwise than a log does."""
    most_rows: int | None = None
    needed: Collection[str] = "clicks", "impressions", "item", "propensity", "probability"
    """Where a file has these roles, doing without them is no way out of an error."""


class ColumnReader:
    def __init__(
        self, role: str, heading: str, dtype: pl.DataType, hints: Hints, separator: str | None
    ) -> None:
        self.role, self.heading = role, heading
        meaning = hints.roles.get(role, ROLES[role])
        self._kind, self._may_be_empty = meaning.kind, meaning.may_be_empty
        self.is_optional = False
        """Whether an error may advise doing without the column."""
        self._notations = _candidates(self._kind, plain(heading), dtype, hints, separator)
        self._parts: dict[str, list[pl.Series]] = {name: [] for name in self._notations}
        self._disputes: dict[tuple[str, str], tuple[int, str]] = {}
        self._pointed: list[pl.Series] = []
        """The rows whose id is written like 12.0."""

    @property
    def settled_on(self) -> str | None:
        return next(iter(self._parts)) if len(self._parts) == 1 else None

    def add(self, cells: pl.Series, rows: pl.Series) -> None:
        if self._kind in ("name", "key", "time"):
            self._refuse_rounded(cells, rows)
        cells = self._with_nulls(cells)
        if cells.dtype == pl.String and self._kind in ("name", "key"):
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
        """These cells in each notation, with null for what it cannot read."""
        cells = self._with_nulls(cells)
        return [read(cells) for read in self._notations.values()]

    def finish(self, elsewhere: Collection[str | None], rows: pl.Series) -> pl.Series:
        """The values. The notations that other columns settled on decide a tie."""
        names = [name for name in self._parts if name in elsewhere] or list(self._parts)
        for (first, second), (row, cell) in self._disputes.items():
            if first in names and second in names:
                option = "--decimal point or comma"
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
        """Ids and Unix times that are too large for their type of float have been merged."""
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
        if len(pointed := rows.filter(cells.str.contains(notations.POINTED))):
            self._pointed.append(pointed)

    def _refuse_two_spellings(self, ids: pl.Series, rows: pl.Series) -> None:
        """12.0 is read as 12, which would merge two ids if the column has both."""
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
        is_id = self._kind in ("name", "key")
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if is_id and (cells.dtype.is_float() or cells.dtype.is_decimal()):
            return cells.cast(pl.Int128) if (cells.floor() == cells).all() else cells
        if cells.dtype.is_float():
            return cells
        if cells.dtype.is_integer() or cells.dtype == pl.Boolean or TYPED in self._notations:
            return cells
        if cells.dtype == pl.Binary:  # Some writers store text as bytes, and others a UUID.
            text = (cell.decode(errors="backslashreplace") if cell else None for cell in cells)
            cells = pl.Series(text, dtype=pl.String)
        cells = cells.dt.to_string() if cells.dtype.is_temporal() else cells.cast(pl.String)
        if is_id and cells.str.contains_any(list(PADDING)).any():
            cells = cells.str.strip_chars(PADDING)
        return cells.set(cells.is_in(MISSING), None)

    def _unreadable(self, cells: pl.Series, rows: pl.Series, at: int) -> InputError:
        cell = cells[at : at + 1]
        shown = repr(str(cell.item())[:40])
        if any(read(cell).count() for read in self._notations.values()):
            return self._error(rows[at], f"is {shown}, in another notation than the rows above")
        if cell.cast(pl.String).str.contains(LIST).item():
            return self._error(rows[at], f"is {shown}, a list. {ONE_EACH}")
        problem = f"is {shown}, which is not {EXPECTED[self._kind]}"
        if self._kind == "count" and notations.count(cell, decimal=",", thousands=".").count():
            problem += ". If that point separates thousands, add --decimal comma"
        return self._error(rows[at], problem)

    def _error(self, row: int, problem: str) -> InputError:
        way_out = f" To do without this column, add --column {self.role}=" * self.is_optional
        return InputError(f"row {row}: {self.heading} {problem}.{way_out}")


def _candidates(
    kind: Kind, heading: str, dtype: pl.DataType, hints: Hints, separator: str | None
) -> dict[str, Notation]:
    if kind == "name":
        return {"text": lambda cells: notations.name(cells).cast(pl.Categorical)}
    if kind == "key":
        return {"text": notations.key}
    if kind == "time" and dtype.is_temporal() and dtype != pl.Time:
        return {TYPED: notations.as_days}
    found, read = (
        {},
        {"count": notations.count, "chance": notations.truth_or_number}.get(kind, notations.number),
    )
    if kind == "time" and not heading.endswith("days"):
        found, read = notations.times(), notations.day_number
    if not found or heading.endswith("day"):
        # Between commas, 1.234 is too unlikely a way to write 1234 to assume it.
        points = "." if separator != "," or hints.decimal else ""
        found[POINT] = partial(read, decimal=".", thousands=",")
        found[COMMA] = partial(read, decimal=",", thousands=points)
    unwanted = [RULES_OUT[hint] for hint in (hints.decimal, hints.dates) if hint]
    return {name: read for name, read in found.items() if name not in unwanted}
