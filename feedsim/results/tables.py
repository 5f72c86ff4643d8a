"""A result's tables: making them from runs, saving them, and reading them back undamaged."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from feedsim.errors import InputError
from feedsim.metrics.recorder import Record
from feedsim.runner.task import Run
from feedsim.scenario.keys import flattened


class DamageError(Exception):
    """What is wrong with a results folder, as a clause that names the file."""


@contextmanager
def refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except DamageError as cause:
        raise InputError(
            f"The results in {folder} are damaged: {cause}. Restore the folder as it was saved, "
            "or run it again."
        ) from None


@contextmanager
def whole(name: str) -> Iterator[None]:
    """The checks take a file's shape for granted, so they trip over one that has lost it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise DamageError(f"{name} has lost a part ({cause})") from None


def check_settings(now: Mapping[str, Any], saved: Mapping[str, Any], witness: str) -> None:
    """`witness` is the file that holds the settings as they were."""
    now, saved = dict(flattened(now)), dict(flattened(saved))
    for key in {**saved, **now}:
        check_setting(key, now.get(key), saved.get(key), witness)


def check_setting(key: str, now: Any, saved: Any, witness: str) -> None:
    if now != saved:
        raise DamageError(
            f"{key} is {_shown(now)} in scenario.toml, but {witness} says that it was "
            f"{_shown(saved)}"
        )


def _shown(value: Any) -> str:
    text = "absent" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:59]}…"


_SPREADSHEET_ROUNDING = 1e-5


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text


def save_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """As Parquet, unless it is in memory and the path ends in .csv."""
    try:
        if path.suffix == ".csv" and isinstance(table, pl.DataFrame):
            _save_csv(table, path)
        else:
            table.lazy().sink_parquet(path)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise OSError(f"{path.name} could not be written: {error}") from None


def item_table(records: Iterable[Record]) -> pl.DataFrame:
    tables = [labelled(record.items, record.policy, record.seed) for record in records]
    return pl.concat(tables, how="diagonal")


def labelled(columns: Mapping[str, Any], policy: str, seed: int) -> pl.DataFrame:
    """One run's columns, after two that say which run it was."""
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(_labels(policy, seed))
    return table.select("policy", "seed", *columns)


def joined_log(
    folder: Path, runs: Mapping[str, Sequence[Run]], seeds: Sequence[int]
) -> pl.LazyFrame:
    """The log files of each policy's runs on these seeds, as one table to stream."""
    parts = [
        pl.scan_parquet(paths, glob=False).select(*_labels(policy, seed), pl.all())
        for policy, own in runs.items()
        for seed, run in zip(seeds, own, strict=True)
        if (paths := [folder / name for name in run["log"]["files"]])
    ]
    nothing = pl.LazyFrame(schema={"policy": pl.String, "seed": pl.Int64})
    return pl.concat(parts or [nothing], parallel=False)


def _labels(policy: str, seed: int) -> list[pl.Expr]:
    return [pl.lit(policy).alias("policy"), pl.lit(seed, pl.Int64).alias("seed")]


def whole_counts(daily: pl.DataFrame) -> pl.DataFrame:
    counts = "impressions clicks requests gems_found items_published new_items_seen signups"
    counts += " new_creators"
    return daily.cast({name: pl.Int64 for name in counts.split() if name in daily.columns})


def _save_csv(table: pl.DataFrame, path: Path) -> None:
    """With a byte-order mark if it is not plain ASCII, as Excel needs to read UTF-8."""
    texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
    cells = {text: as_cell(text) for name in texts for text in table[name].drop_nulls().unique()}
    safe = table.with_columns(pl.col(texts).replace(cells)).rename(as_cell)
    safe.write_csv(path, include_bom=not "".join([*cells, *table.columns]).isascii())


def read_csv(path: Path, types: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    """These columns of a saved table. Empty rows and other columns are left out."""
    with _reading(path):
        table = pl.read_csv(path, infer_schema=False, null_values="", glob=False)
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    columns = []
    for name, dtype in types.items():
        if as_cell(name) not in table.columns:
            raise DamageError(
                f"{path.name} has no column {name}. Its first row must name the columns, with "
                "commas between them"
            )
        cells = table[as_cell(name)].alias(name)
        column = cells.str.strip_prefix("'") if dtype == pl.String else cells
        columns.append(column := column.cast(dtype, strict=False))
        unread = ~column.is_finite().fill_null(False) if dtype.is_float() else column.is_null()
        if len(odd := cells.filter(unread).drop_nulls()):
            wanted = "whole" if dtype.is_integer() else "plain"
            raise DamageError(f"{path.name} has {odd[0]!r} for {name}, which is no {wanted} number")
    return pl.DataFrame(columns)


def read_table(path: Path) -> pl.DataFrame:
    with _reading(path):
        if path.suffix == ".csv":
            return pl.read_csv(path, infer_schema_length=None, glob=False)
        return pl.read_parquet(path, glob=False)


def count_rows(path: Path) -> int:
    """Of a Parquet file, without reading them."""
    with _reading(path):
        return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())


def check_rows(name: str, found: int, saved: int) -> None:
    if found != saved:
        raise DamageError(f"{name} has {found:,} rows, but {saved:,} were saved")


def check_copy(path: Path, table: pl.DataFrame) -> None:
    """Refuse a CSV file that no longer says what `table`, made from summary.json, does."""
    if table.is_empty():
        return
    types = {name: pl.String if t == pl.String else pl.Float64 for name, t in table.schema.items()}
    found, table = read_csv(path, types), table.cast(pl.Schema(types))
    check_rows(path.name, len(found), len(table))
    for own, copy in zip(table, found, strict=True):
        if own.dtype == pl.String:
            same = (own.fill_null("") == copy.fill_null("")).to_numpy()
        else:
            same = np.isclose(own, copy, rtol=_SPREADSHEET_ROUNDING, equal_nan=True)
        if not same.all():
            row = int(same.argmin())
            raise DamageError(
                f"row {row + 2} of {path.name} has {own.name} = {copy[row]}, but summary.json "
                f"has {own[row]}"
            )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise DamageError(f"{path.name} is missing")
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        rule = ". Its first row must name the columns, with commas between them"
        raise DamageError(
            f"{path.name} cannot be read ({cause}){rule * (path.suffix == '.csv')}"
        ) from None
