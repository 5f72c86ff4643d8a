"""A CSV or Parquet file as typed columns, named by their roles."""

import csv
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.errors import InputError
from feedsim.logs import columns
from feedsim.logs.clocks import time_columns
from feedsim.logs.delimited import Delimited
from feedsim.logs.reading import ONE_EACH, Hints, Reading

BLOCK_ROWS = 500_000


@dataclass(frozen=True)
class Run:
    """One policy and seed, among the several that a file from `feedsim run` holds."""

    policy: str
    seed: int


@dataclass
class Table:
    path: Path
    frame: pl.DataFrame
    """A column for each role that the file has, and `row`, the place in the file."""
    headings: list[str]
    notes: list[str]

    def has(self, *roles: str) -> bool:
        return all(role in self.frame.columns for role in roles)

    def require(self, role: str, why: str = "") -> None:
        if not self.has(role):
            raise InputError(f"{self.path}: {_no_column(role, self.headings, why)}")

    def refuse(self, rows: pl.DataFrame, problem: Callable[[dict[str, Any]], str]) -> None:
        """Stop at the first of these rows, if there are any."""
        if len(rows):
            first = rows.row(rows["row"].arg_min() or 0, named=True)
            more = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
            raise InputError(f"{self.path}: row {first['row']}: {problem(first)}{more}")


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str], hints: Hints, run: Run | None
) -> Table:
    """Read the columns for these roles. Only blank rows, and other runs' rows, go unmentioned."""
    try:
        file = open_table(path, hints)
        found = columns.match(file.headings, [*required, *optional], hints.columns)
        for role in required:
            if role not in found:
                raise InputError(_no_column(role, file.headings))
        blocks = _blocks_of_run(file, run)
        if (first := next(blocks, None)) is None:
            raise InputError("there are no rows below the header.")
        chosen = _choose_columns(file, found, first, hints)
        readings = [
            Reading(role, " and ".join(file.headings[at] for at in indices), hints, file.separator)
            for role, indices in chosen.items()
        ]
        parts = []
        for block in itertools.chain([first], blocks):
            parts.append(block["row"])
            for reading in readings:
                reading.add(_cells(block, chosen[reading.role]), block["row"])
        settled, rows = {reading.settled_on for reading in readings}, pl.concat(parts)
        values = [reading.finish(settled, rows) for reading in readings]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UNREADABLE as error:
        raise _unreadable(path, error) from None
    return Table(path, pl.DataFrame([rows, *values]), file.headings, file.notes)


def list_runs(path: Path, hints: Hints) -> dict[Run, bool]:
    """The runs in a file from `feedsim run`, each with whether it logged any propensity."""
    try:
        file = open_table(path, hints)
        if not _holds_runs(file):
            return {}
        policy, seed = _run_columns(file)
        logged = pl.lit(value=False)
        if "propensity" in file.headings:
            logged = pl.col(str(file.headings.index("propensity"))).is_not_null().any()
        runs: dict[Run, bool] = {}
        for block in file.blocks():
            groups = block.group_by(policy, seed, maintain_order=True).agg(logged=logged)
            for name, number, random in groups.iter_rows():
                if name is None or number is None:
                    raise InputError("every row needs a policy and a whole number as its seed.")
                runs[Run(name, number)] = random or runs.get(Run(name, number), False)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UNREADABLE as error:
        raise _unreadable(path, error) from None
    return runs


class Parquet:
    separator = None

    def __init__(self, path: Path) -> None:
        self._scan = pl.scan_parquet(path.absolute(), glob=False)
        self.headings = self._scan.collect_schema().names()
        self.notes: list[str] = []

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Frames of `row` and the columns "0", "1", …, as from a CSV file."""
        numbered = self._scan.rename({name: str(at) for at, name in enumerate(self.headings)})
        for start in range(0, self._scan.select(pl.len()).collect().item(), BLOCK_ROWS):
            yield numbered.slice(start, BLOCK_ROWS).collect().with_row_index("row", start + 1)


def open_table(path: Path, hints: Hints) -> Delimited | Parquet:
    if path.exists() and not path.is_file():
        raise InputError("this is not a file. Name a CSV or Parquet file.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError("this is a workbook or a zip archive. Save the table as CSV.")
    return Parquet(path) if magic == b"PAR1" else Delimited(path, hints.columns, hints.encoding)


def _choose_columns(
    file: Delimited | Parquet, found: dict[str, list[int]], block: pl.DataFrame, hints: Hints
) -> dict[str, list[int]]:
    """Each role's one column. A time may have two: a date and a time of day."""
    headings, used = file.headings, [index for hits in found.values() for index in hits]
    if len(set(used)) < len(used):
        raise InputError("--column gives one column two roles.")
    if nested := [headings[at] for at in sorted(used) if block[str(at)].dtype.is_nested()]:
        raise InputError(f"each cell of {' and '.join(nested)} holds several values. {ONE_EACH}.")
    chosen = {}
    for role, hits in found.items():
        if role != "time" or role in hints.columns:
            chosen[role] = [columns.only(role, hits, headings)]
            continue
        spare = [index for index in range(len(headings)) if index not in used]
        if "impressions" in found:
            # Beside a day's counts, a time such as last_seen is not when they all fell.
            spare = [index for index in spare if columns.has_role(headings[index], role)]
        chosen[role] = time_columns(hits, spare, headings, block, hints)
        if chosen[role] != hits:
            names = " and ".join(headings[index] for index in chosen[role])
            file.notes.append(f"The time is read from {names} (--column time=NAME).")
    return chosen


def _cells(block: pl.DataFrame, indices: list[int]) -> pl.Series:
    if len(indices) == 1:
        return block[str(indices[0])]
    return block.select(pl.concat_str(map(str, indices), separator=" ")).to_series()


def _blocks_of_run(file: Delimited | Parquet, run: Run | None) -> Iterator[pl.DataFrame]:
    for block in file.blocks():
        if run and _holds_runs(file):
            policy, seed = _run_columns(file)
            block = block.filter(policy == run.policy, seed == run.seed)
        if len(block):
            yield block


def _holds_runs(file: Delimited | Parquet) -> bool:
    return {"policy", "seed"} <= set(file.headings)


def _run_columns(file: Delimited | Parquet) -> tuple[pl.Expr, pl.Expr]:
    policy, seed = (pl.col(str(file.headings.index(name))) for name in ("policy", "seed"))
    return policy.cast(pl.String), seed.cast(pl.Int64, strict=False)


def _no_column(role: str, headings: list[str], why: str = "") -> str:
    shown = ", ".join(heading[:30] for heading in headings[:12]) + ", …" * (len(headings) > 12)
    return (
        f"there is no {role} column{why}. The headings are: {shown}. "
        f"Name the right one with --column {role}=NAME."
    )


def _unreadable(path: Path, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return InputError(f"{path} cannot be read: {cause}.")


UNREADABLE = (OSError, EOFError, UnicodeError, zlib.error, csv.Error, pl.exceptions.PolarsError)
