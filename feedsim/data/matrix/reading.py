"""Reading a user × item table of click chances from a file with a row for each cell."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from feedsim.api import InputError
from feedsim.api.arrays import Array, Ints, read_only
from feedsim.api.simulation import MOST_TOPICS, GivenItems
from feedsim.data.matrix.cast import MOST_MATRIX_ROWS, ClickMatrix
from feedsim.data.matrix.kernels import Cells
from feedsim.data.readers.columns import (
    ROLES,
    HeadingsError,
    Hints,
    Role,
    is_usual,
    normalised,
    role_of,
)
from feedsim.data.readers.table import LogTable, read_table

_TRAITS = ("topic", "creator")
_OPTIONAL = ("clicks", "impressions", "weight", *_TRAITS)
_MOST_LONG_COLUMNS = 50
_ROLES: dict[str, Role] = {
    "user": replace(ROLES["user"], kind="name"),
    "clicks": replace(ROLES["clicks"], kind="chance", may_be_empty=True),
}
_NO_REACTIONS = ("user", "item", "time", *_TRAITS)
"""The roles whose columns cannot be a user's reaction under another heading."""
_LONGEST_ID = 200


class MatrixHints(Hints):
    """Hints that come from a scenario's `[matrix]` table, so messages name its keys."""

    def option(self, name: str) -> str:
        return "matrix.columns" if name == "column" else f"matrix.{name}"

    def column_option(self, role: str, heading: str = "NAME") -> str:
        return f'matrix.columns.{"click" if role == "clicks" else role} = "{heading}"'


def read_matrix(file: Path, item_file: Path | None, hints: Hints, missing: str) -> ClickMatrix:
    """Read and check the matrix. `missing` is the setting that says what an absent cell means."""
    hints = replace(hints, roles=_ROLES, most_rows=MOST_MATRIX_ROWS)
    try:
        table = read_table(file, ["user", "item"], _OPTIONAL, hints)
    except HeadingsError as error:
        raise _maybe_wide(file, error) from None
    catalogue = read_table(item_file, ["item"], _TRAITS, hints) if item_file else None
    _check_columns(table, catalogue, hints.columns)

    users, items = _names(table, "user"), _names(catalogue or table, "item")
    frame = table.frame.with_columns(
        row_number=_numbers(table, "user", users), column=_numbers(table, "item", items)
    )
    table.refuse(
        frame.filter(pl.col("column").is_null()),
        "item {item} is not in {path}. Add it there.",
        path=item_file,
    )
    cells = _cells(table, frame)
    if missing == "refuse":
        _refuse_absent(file, cells, users, items)
    cells = cells.filter(pl.col("clicks") > 0)
    row, column, chance = (cells[name].to_numpy() for name in ("row_number", "column", "clicks"))
    kept = Cells(
        read_only(np.searchsorted(row, np.arange(len(users) + 1))),
        read_only(column.astype(np.int32)),
        read_only(np.array(chance)),
    )
    ctr = np.bincount(column, chance, len(items)) / len(users)
    topic, creator = (_trait(role, [catalogue, table], items) for role in _TRAITS)
    if topic is not None and topic.max() >= MOST_TOPICS:
        raise InputError(
            f"there are {topic.max() + 1:,} topics, and the limit is {MOST_TOPICS}. Merge some, or "
            'do without them: matrix.columns.topic = ""'
        )
    topic = topic if topic is not None and topic.any() else None
    return ClickMatrix(kept, _as_bytes(users), _as_bytes(items), GivenItems(ctr, topic, creator))


def _maybe_wide(file: Path, error: HeadingsError) -> InputError:
    """Return the error to raise for bad headings, with advice if the table may be a wide one.

    Nothing in a wide table says whether its rows are the users, so it is not read.
    """
    headings = error.headings
    reshape = (
        "Reshape it to a row for each user and item. With Polars: table.unpivot(index="
        '"user_id", variable_name="item_id", value_name="click")'
    )
    stems = {re.sub(r"[\d.]+", "", heading) for heading in headings[1:]}
    if len(headings) > _MOST_LONG_COLUMNS or (len(headings) > 4 and len(stems) == 1):
        return InputError(f"{file} is a wide table, with {len(headings):,} columns. {reshape}")
    if len(headings) > 3:
        return InputError(f"{error} Or is it a wide table, with a column for each item? {reshape}")
    return error


def _check_columns(table: LogTable, catalogue: LogTable | None, named: dict[str, str]) -> None:
    """Refuse a `named` column that is absent, and an unnamed one that may change the meaning."""
    for role in "clicks", "impressions":
        if named.get(role):
            table.require(role)
    for role in _TRAITS:
        if named.get(role) and not table.has(role):
            (catalogue or table).require(role)
    counts = [heading for heading in table.headings if role_of(heading) == "impressions"]
    if table.has("impressions") and "impressions" not in named and not any(map(is_usual, counts)):
        raise InputError(
            f"{table.path} has a column {counts[0]!r}. If a row's clicks are out of so many, say "
            'so with matrix.columns.impressions = "NAME". If not, add '
            'matrix.columns.impressions = ""'
        )
    if not table.has("clicks") and "clicks" not in named:
        # Taking every row of a table of ratings for a click would give a plausible wrong world.
        for heading in table.headings:
            if (
                heading
                and normalised(heading) not in map(normalised, named.values())
                and role_of(heading) not in _NO_REACTIONS
            ):
                raise InputError(
                    f"{table.path} has no click column, but {heading!r} may be one. If it is a "
                    'chance from 0 to 1, say so with matrix.columns.click = "NAME". If every row '
                    'is a click, add matrix.columns.click = ""'
                )


def _names(table: LogTable, role: str) -> pl.Series:
    """Return a column's distinct ids, sorted so that 9 comes before 10."""
    names = table.frame[role].unique().cast(pl.String)
    if len(long := names.filter(names.str.len_bytes() > _LONGEST_ID)):
        table.refuse(
            table.frame.filter(pl.col(role) == long[0]),
            f"the {role} has over {_LONGEST_ID} letters, too many for an id.",
        )
    name = pl.col(role)
    return names.to_frame().sort(name.cast(pl.Int64, strict=False), name)[role]


def _numbers(table: LogTable, role: str, names: pl.Series) -> pl.Series:
    """Return the index of each row's id among the `names`, or null if it is not there."""
    return table.frame[role].cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32)


def _cells(table: LogTable, frame: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each cell that has a value, sorted by user and item."""
    if not table.has("clicks"):
        frame = frame.with_columns(clicks=1.0)
    elif table.has("impressions"):
        frame = _rates(table, frame.drop_nulls("clicks"))
    table.refuse(
        frame.filter(~pl.col("clicks").is_between(0, 1)),
        "the click is {clicks:g}, but must be a chance from 0 to 1. Turn counts, ratings or watch "
        "ratios into one first.",
    )
    if not len(frame := frame.drop_nulls("clicks")):
        raise InputError(f"{table.path}: no row has a value in the column of clicks.")
    cell = frame["row_number"].to_numpy().astype(np.int64) << 32 | frame["column"].to_numpy()
    frame = frame.select(pl.all().gather(cell.argsort(kind="stable")))
    again = pl.all_horizontal(pl.col("row_number", "column").diff() == 0).fill_null(value=False)
    table.refuse(
        frame.with_columns(other=pl.col("row").shift()).filter(again, pl.col("clicks").diff() != 0),
        "user {user} and item {item} have another click in row {other}. Keep one row for each "
        "pair, with their mean.",
    )
    return frame.filter(~again)


def _rates(table: LogTable, frame: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each pair that was shown, whose `clicks` are its clicks ÷ impressions."""
    clicks, shown = pl.col("clicks"), pl.col("impressions")
    table.refuse(
        frame.filter((clicks % 1 != 0) | ~clicks.is_between(0, shown)),
        "{clicks:g} is no count of clicks among {impressions:,.0f} impressions. If it is a chance "
        'already, add matrix.columns.impressions = ""',
    )
    pairs = frame.filter(shown > 0).group_by("row_number", "column")
    return pairs.agg(pl.col("row", "user", "item").first(), clicks=clicks.sum() / shown.sum())


def _refuse_absent(file: Path, cells: pl.DataFrame, users: pl.Series, items: pl.Series) -> None:
    if absent := len(users) * len(items) - len(cells):
        present = cells["row_number"].to_numpy().astype(np.int64) * len(items)
        present += cells["column"].to_numpy()
        # The cells are sorted, so each one's number equals its index until the first gap.
        first_absent = int(np.count_nonzero(present == np.arange(len(cells))))
        user, item = divmod(first_absent, len(items))
        raise InputError(
            f"{file} lacks {absent:,} of the {len(users):,} × {len(items):,} cells, such as that "
            f"of user {users[user]} and item {items[item]}. If an absent cell means that the user "
            'would not click, set matrix.missing = "no_click". An ordinary log does not say that: '
            "try `feedsim calibrate` on it."
        )


def _trait(role: str, tables: list[LogTable | None], items: pl.Series) -> Ints | None:
    """Return each item's topic or creator, from the first of the tables that has that role."""
    if (table := next((table for table in tables if table and table.has(role)), None)) is None:
        return None
    pairs = table.frame.with_columns(
        column=_numbers(table, "item", items), trait=_numbers(table, role, _names(table, role))
    ).unique(["column", "trait"], keep="first", maintain_order=True)
    table.refuse(
        pairs.filter(~pl.col("column").is_first_distinct()).with_columns(second=role),
        "item {item} has a second {role}, {second}. Keep one.",
        role=role,
    )
    if len(pairs) < len(items):
        item = items[int(np.setdiff1d(np.arange(len(items)), pairs["column"].to_numpy())[0])]
        raise InputError(f"{table.path} gives item {item} no {role}. Put them in the item file.")
    return pairs.sort("column")["trait"].to_numpy().astype(np.int64)


def _as_bytes(names: pl.Series) -> Array:
    return np.array(names.cast(pl.Binary).to_list(), dtype=bytes)
