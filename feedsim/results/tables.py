"""A result's tables: making them from runs, saving them, and reading them back undamaged."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from feedsim.errors import InputError
from feedsim.metrics.recorder import Record
from feedsim.runner.task import Run

_COUNTS = (
    "impressions", "clicks", "requests", "gems_found", "items_published", "new_items_seen",
    "signups", "new_creators",
)  # fmt: skip
"""The daily metrics that are whole numbers."""
_SPREADSHEET_ROUNDING = 1e-5
"""The relative change that is allowed in a number which a spreadsheet has saved again."""
_HEADER_RULE = "Its first row must name the columns, with commas between them"


def labelled(columns: Mapping[str, Any], policy: str, seed: int) -> pl.DataFrame:
    """Return one run's columns as a table that begins with the columns policy and seed."""
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(_labels(policy, seed))
    return table.select("policy", "seed", *columns)


def item_table(records: Iterable[Record]) -> pl.DataFrame:
    """Return a table with a row for each item of each run."""
    tables = [labelled(record.items, record.policy, record.seed) for record in records]
    return pl.concat(tables, how="diagonal")


def joined_log(
    folder: Path, runs: Mapping[str, Sequence[Run]], seeds: Sequence[int]
) -> pl.LazyFrame:
    """Return a lazy table of the logs of these runs, which are listed by policy and seed."""
    parts = [
        pl.scan_parquet(paths, glob=False).select(*_labels(policy, seed), pl.all())
        for policy, policy_runs in runs.items()
        for seed, run in zip(seeds, policy_runs, strict=False)  # A race drops policies.
        if (paths := [folder / name for name in run["log"]["files"]])
    ]
    nothing = pl.LazyFrame(schema={"policy": pl.String, "seed": pl.Int64})
    return pl.concat(parts or [nothing], parallel=False)


def _labels(policy: str, seed: int) -> list[pl.Expr]:
    return [pl.lit(policy).alias("policy"), pl.lit(seed, pl.Int64).alias("seed")]


def with_integer_counts(daily: pl.DataFrame) -> pl.DataFrame:
    """Return the table with the metrics that are counts cast to integers."""
    return daily.cast({name: pl.Int64 for name in _COUNTS if name in daily.columns})


def save_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Save a table as Parquet, or as CSV if it is in memory and the path ends in .csv."""
    try:
        if path.suffix == ".csv" and isinstance(table, pl.DataFrame):
            _save_csv(table, path)
        else:
            table.lazy().sink_parquet(path)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise OSError(f"{path.name} could not be written: {error}") from None


def _save_csv(table: pl.DataFrame, path: Path) -> None:
    """Save a CSV file. Unless it is ASCII it gets a byte-order mark, which Excel needs."""
    texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
    cells = {text: _as_cell(text) for name in texts for text in table[name].drop_nulls().unique()}
    safe = table.with_columns(pl.col(texts).replace(cells)).rename(_as_cell)
    safe.write_csv(path, include_bom=not "".join([*cells, *table.columns]).isascii())


def _as_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text


class DamageError(Exception):
    """A results folder is damaged. The message is a clause that names the file."""


@contextmanager
def refusing_damage(folder: Path) -> Iterator[None]:
    """Turn a DamageError into an InputError that tells the user what to do."""
    try:
        yield
    except DamageError as cause:
        raise InputError(
            f"The results in {folder} are damaged: {cause}. Restore the folder as it was saved, "
            "or run it again."
        ) from None


@contextmanager
def expecting_shape(name: str) -> Iterator[None]:
    """Turn the errors that come of a missing key or column into a DamageError about this file."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise DamageError(f"{name} has lost a part ({cause})") from None


def read_table(path: Path) -> pl.DataFrame:
    """Read a saved CSV or Parquet file whole, or raise DamageError."""
    with _reading(path):
        if path.suffix == ".csv":
            return pl.read_csv(path, infer_schema_length=None, glob=False)
        return pl.read_parquet(path, glob=False)


def read_csv(path: Path, types: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    """Read these columns of a saved CSV file as these types, leaving out empty rows."""
    with _reading(path):
        table = pl.read_csv(path, infer_schema=False, null_values="", glob=False)
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    columns = []
    for name, dtype in types.items():
        if _as_cell(name) not in table.columns:
            raise DamageError(f"{path.name} has no column {name}. {_HEADER_RULE}")
        cells = table[_as_cell(name)].alias(name)
        column = cells.str.strip_prefix("'") if dtype == pl.String else cells
        column = column.cast(dtype, strict=False)
        unread = ~column.is_finite().fill_null(False) if dtype.is_float() else column.is_null()
        if len(invalid := cells.filter(unread).drop_nulls()):
            wanted = "whole" if dtype.is_integer() else "plain"
            raise DamageError(
                f"{path.name} has {invalid[0]!r} for {name}, which is not a {wanted} number"
            )
        columns.append(column)
    return pl.DataFrame(columns)


def count_rows(path: Path) -> int:
    """Return the number of rows in a Parquet file, without reading them."""
    with _reading(path):
        return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())


def check_rows(name: str, rows: int, saved: int) -> None:
    """Raise DamageError unless the named file has as many rows as were saved."""
    if rows != saved:
        raise DamageError(f"{name} has {rows:,} rows, but {saved:,} were saved")


def check_copy(path: Path, table: pl.DataFrame) -> None:
    """Raise DamageError if a CSV file differs from `table`, which was made from summary.json."""
    if table.is_empty():
        return
    types = {name: pl.String if t == pl.String else pl.Float64 for name, t in table.schema.items()}
    on_disk, table = read_csv(path, types), table.cast(pl.Schema(types))
    check_rows(path.name, len(on_disk), len(table))
    for column, copy in zip(table, on_disk, strict=True):
        if column.dtype == pl.String:
            same = (column.fill_null("") == copy.fill_null("")).to_numpy()
        else:
            same = np.isclose(column, copy, rtol=_SPREADSHEET_ROUNDING, equal_nan=True)
        if not same.all():
            row = int(same.argmin())
            raise DamageError(
                f"row {row + 2} of {path.name} has {column.name} = {copy[row]}, but summary.json "
                f"has {column[row]}"
            )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Raise DamageError if the file is missing, or if reading it in this block fails."""
    if not path.is_file():
        raise DamageError(f"{path.name} is missing")
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        hint = f". {_HEADER_RULE}" if path.suffix == ".csv" else ""
        raise DamageError(f"{path.name} cannot be read ({cause}){hint}") from None
