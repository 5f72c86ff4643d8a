"""A user × item table of click chances, from a row for each cell."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from feedsim.api import InputError
from feedsim.api.simulation import MOST_TOPICS, Array, GivenItems, Ints, read_only
from feedsim.data.matrix.cast import MOST_MATRIX_ROWS, ClickMatrix
from feedsim.data.matrix.kernels import Cells
from feedsim.data.readers.columns import ROLES, HeadingsError, Role, has_role, is_usual, plain
from feedsim.data.readers.reading import Hints
from feedsim.data.readers.table import LogTable, read_table

_TRAITS = ("topic", "creator")
_OPTIONAL = ("clicks", "impressions", "weight", *_TRAITS)
_MOST_LONG_COLUMNS = 50
_ROLES: dict[str, Role] = {
    "user": replace(ROLES["user"], kind="name"),
    "clicks": replace(ROLES["clicks"], kind="chance", may_be_empty=True),
}
_NO_REACTIONS = ("user", "item", "time", *_TRAITS)
_LONGEST_ID = 200


def read_matrix(
    file: Path,
    item_file: Path | None,
    headings: Mapping[Any, str],
    decimal: Literal["point", "comma"] | None,
    encoding: str | None,
    missing: str,
) -> ClickMatrix:
    columns = {"clicks" if role == "click" else role: n for role, n in headings.items()}
    hints = Hints(columns, decimal, None, encoding, _ROLES, MOST_MATRIX_ROWS)
    try:
        table = read_table(file, ["user", "item"], _OPTIONAL, hints, None)
    except HeadingsError as error:
        raise _maybe_wide(file, error) from None
    catalogue = read_table(item_file, ["item"], _TRAITS, hints, None) if item_file else None
    _check_columns(table, catalogue, columns)

    users, items = _names(table, "user"), _names(catalogue or table, "item")
    frame = table.frame.with_columns(
        row_number=_numbers(table, "user", users), column=_numbers(table, "item", items)
    )
    table.refuse(
        frame.filter(pl.col("column").is_null()),
        lambda row: f"item {row['item']} is not in {item_file}. Add it there.",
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
            "do without them: --column topic="
        )
    topic = topic if topic is not None and topic.any() else None
    return ClickMatrix(kept, _as_bytes(users), _as_bytes(items), GivenItems(ctr, topic, creator))


def _maybe_wide(file: Path, error: HeadingsError) -> InputError:
    """Nothing in a wide table says whether its rows are the users, so it is not guessed."""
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
    for role in "clicks", "impressions":
        if named.get(role):
            table.require(role)
    for role in _TRAITS:
        if named.get(role) and not table.has(role):
            (catalogue or table).require(role)
    counts = [heading for heading in table.headings if has_role(heading, "impressions")]
    if table.has("impressions") and "impressions" not in named and not any(map(is_usual, counts)):
        raise InputError(
            f"{table.path} has a column {counts[0]!r}. If a row's clicks are out of so many, say "
            "so with --column impressions=NAME. If not, add --column impressions="
        )
    if not table.has("clicks") and "clicks" not in named:
        # Taking every row of a table of ratings for a click would give a plausible wrong world.
        for heading in table.headings:
            if (
                heading
                and plain(heading) not in map(plain, named.values())
                and not any(has_role(heading, role) for role in _NO_REACTIONS)
            ):
                raise InputError(
                    f"{table.path} has no click column, but {heading!r} may be one. If it is a "
                    "chance from 0 to 1, say so with --column clicks=NAME. If every row is a "
                    "click, add --column clicks="
                )


def _names(table: LogTable, role: str) -> pl.Series:
    """In an order that the rows' own does not affect, and in which 9 comes before 10."""
    names = table.frame[role].unique().cast(pl.String)
    if len(long := names.filter(names.str.len_bytes() > _LONGEST_ID)):
        table.refuse(
            table.frame.filter(pl.col(role) == long[0]),
            lambda _: f"the {role} has over {_LONGEST_ID} letters, too many for an id.",
        )
    name = pl.col(role)
    return names.to_frame().sort(name.cast(pl.Int64, strict=False), name)[role]


def _numbers(table: LogTable, role: str, names: pl.Series) -> pl.Series:
    return table.frame[role].cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32)


def _cells(table: LogTable, frame: pl.DataFrame) -> pl.DataFrame:
    """In order, each once. A row with no value is an absent cell."""
    if not table.has("clicks"):
        frame = frame.with_columns(clicks=1.0)
    elif table.has("impressions"):
        frame = _rates(table, frame.drop_nulls("clicks"))
    table.refuse(
        frame.filter(~pl.col("clicks").is_between(0, 1)),
        lambda row: (
            f"the click is {row['clicks']:g}, but must be a chance from 0 to 1. Turn counts, "
            "ratings or watch ratios into one first."
        ),
    )
    if not len(frame := frame.drop_nulls("clicks")):
        raise InputError(f"{table.path}: no row has a value in the column of clicks.")
    cell = frame["row_number"].to_numpy().astype(np.int64) << 32 | frame["column"].to_numpy()
    frame = frame.select(pl.all().gather(cell.argsort(kind="stable")))
    again = pl.all_horizontal(pl.col("row_number", "column").diff() == 0).fill_null(value=False)
    table.refuse(
        frame.with_columns(other=pl.col("row").shift()).filter(again, pl.col("clicks").diff() != 0),
        lambda row: (
            f"user {row['user']} and item {row['item']} have another click in row {row['other']}. "
            "Keep one row for each pair, with their mean."
        ),
    )
    return frame.filter(~again)


def _rates(table: LogTable, frame: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each pair that was shown, whose `clicks` are its clicks ÷ impressions."""
    clicks, shown = pl.col("clicks"), pl.col("impressions")
    table.refuse(
        frame.filter((clicks % 1 != 0) | ~clicks.is_between(0, shown)),
        lambda row: (
            f"{row['clicks']:g} is no count of clicks among {row['impressions']:,.0f} impressions. "
            "If it is a chance already, add --column impressions="
        ),
    )
    pairs = frame.filter(shown > 0).group_by("row_number", "column")
    return pairs.agg(pl.col("row", "user", "item").first(), clicks=clicks.sum() / shown.sum())


def _refuse_absent(file: Path, cells: pl.DataFrame, users: pl.Series, items: pl.Series) -> None:
    if absent := len(users) * len(items) - len(cells):
        present = cells["row_number"].to_numpy().astype(np.int64) * len(items)
        present += cells["column"].to_numpy()
        user, item = divmod(
            int(np.append(present != np.arange(len(cells)), True).argmax()), len(items)
        )
        raise InputError(
            f"{file} lacks {absent:,} of the {len(users):,} × {len(items):,} cells, such as that "
            f"of user {users[user]} and item {items[item]}. If an absent cell means that the user "
            'would not click, set matrix.missing = "no_click". An ordinary log does not say that: '
            "try `feedsim calibrate` on it."
        )


def _trait(role: str, tables: list[LogTable | None], items: pl.Series) -> Ints | None:
    """Each item's topic or creator, from the first of the tables that has them."""
    if (table := next((each for each in tables if each and each.has(role)), None)) is None:
        return None
    pairs = table.frame.with_columns(
        column=_numbers(table, "item", items), trait=_numbers(table, role, _names(table, role))
    ).unique(["column", "trait"], keep="first", maintain_order=True)
    table.refuse(
        pairs.filter(~pl.col("column").is_first_distinct()),
        lambda row: f"item {row['item']} has a second {role}, {row[role]}. Keep one.",
    )
    if len(pairs) < len(items):
        item = items[int(np.setdiff1d(np.arange(len(items)), pairs["column"].to_numpy())[0])]
        raise InputError(f"{table.path} gives item {item} no {role}. Put them in the item file.")
    return pairs.sort("column")["trait"].to_numpy().astype(np.int64)


def _as_bytes(names: pl.Series) -> Array:
    return np.array(names.cast(pl.Binary).to_list(), dtype=bytes)
