"""Reading a user's table into typed columns that are named by their roles."""

import enum
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from feedsim.api import InputError
from feedsim.data.readers.columns import (
    HeadingsError,
    Hints,
    is_usual,
    match_roles,
    only_match,
    role_of,
)
from feedsim.data.readers.formats import File, Parquet, opened
from feedsim.data.readers.parsing import ONE_EACH, ColumnReader

_SAMPLE_ROWS, _MOSTLY = 1_000, 0.8
"""A column is taken for times if this share of a sample of this many rows can be read as times."""
_TIME_OF_DAY = r"^\d\d?:\d\d(:\d\d(\.\d+)?)?( [AP]M)?$"
_LONGEST_DAY = 25 / 24
"""A day's times span 24 hours in any zone, and 25 across a change to summer time."""


@dataclass(frozen=True)
class LoggedRun:
    """One policy and seed, among the several that a file from `feedsim run` holds."""

    policy: str
    seed: int


class Propensities(enum.IntEnum):
    """The propensities that a run logged, from the least useful to the most."""

    NONE = 0
    OF_RANDOM_SLOTS = 1
    OF_RANDOM_SLATES = 2


@dataclass
class LogTable:
    """A table that has been read, with what its messages need to point back to the file."""

    path: Path
    frame: pl.DataFrame
    """A column for each role that the file has, and `row`, the place in the file."""
    headings: list[str]
    hints: Hints
    notes: list[str]
    warnings: list[str] = field(default_factory=list)

    def has(self, *roles: str) -> bool:
        return all(role in self.frame.columns for role in roles)

    def require(self, role: str, why: str = "") -> None:
        """Raise an InputError unless the table has this role. `why` continues the message."""
        if not self.has(role):
            raise InputError(f"{self.path}: {_no_column(role, self.headings, self.hints, why)}")

    def refuse(self, rows: pl.DataFrame, problem: str, **values: object) -> None:
        """Raise an InputError about the first of these rows, if there are any.

        The braces in `problem` are filled from that row's columns and from `values`.
        """
        if len(rows):
            first = rows.row(rows["row"].arg_min() or 0, named=True)
            more = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
            message = problem.format_map(first | values)
            raise InputError(f"{self.path}: row {first['row']}: {message}{more}")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    hints: Hints,
    run: LoggedRun | None = None,
) -> LogTable:
    """Read the columns for these roles.

    Only blank rows and other runs' rows are silently dropped.
    """
    with opened(path, hints) as file:
        matches = match_roles(file.headings, [*required, *optional], hints.columns)
        weights = matches.pop("weight", [])
        for role in required:
            if role not in matches:
                raise HeadingsError(file.headings, _no_column(role, file.headings, hints))
        _check_length(file.rows if isinstance(file, Parquet) else 0, hints)
        blocks = _blocks_of_run(file, run)
        if (first := next(blocks, None)) is None:
            raise InputError("there are no rows below the header.")
        chosen = _choose_columns(file, matches, first, hints)
        readers = []
        for role, indices in chosen.items():
            heading = " and ".join(file.headings[at] for at in indices)
            dtype = _cells(first, indices).dtype
            readers.append(reader := ColumnReader(role, heading, dtype, hints, file.separator))
            reader.is_optional = role not in (*required, *hints.needed)
        parts = []
        for block in itertools.chain([first], blocks):
            parts.append(block["row"])
            _check_length(sum(map(len, parts)), hints)
            for index in weights:
                _refuse_weights(block, index, file.headings[index], hints)
            for reader in readers:
                reader.add(_cells(block, chosen[reader.role]), block["row"])
        settled, rows = {reader.settled_on for reader in readers}, pl.concat(parts)
        values = [reader.finish(settled, rows) for reader in readers]
    return LogTable(path, pl.DataFrame([rows, *values]), file.headings, hints, file.notes)


def list_runs(path: Path, hints: Hints) -> dict[LoggedRun, Propensities]:
    """Return the runs in a file from `feedsim run`, each with the propensities that it logged."""
    with opened(path, hints) as file:
        if not (run_columns := _run_columns(file)):
            return {}
        columns = {name: pl.col(str(at)) for at, name in enumerate(file.headings)}
        known = columns.get("propensity", pl.lit(None)).is_not_null()
        random = columns["source"].cast(pl.String) == "random" if "source" in columns else known
        logged = (known.cast(pl.Int8) + (known & random).fill_null(value=False)).max()
        runs: dict[LoggedRun, Propensities] = {}
        for block in file.blocks():
            groups = block.group_by(run_columns, maintain_order=True).agg(logged=logged)
            for name, number, level in groups.iter_rows():
                if name is None or number is None:
                    raise InputError("every row needs a policy and a whole number as its seed.")
                run = LoggedRun(name, number)
                runs[run] = Propensities(max(level, runs.get(run, 0)))
    return runs


def _refuse_weights(block: pl.DataFrame, index: int, heading: str, hints: Hints) -> None:
    """Refuse rows that stand for many, as in a sample of the unclicked: each would count as one."""
    if (cells := block[str(index)]).dtype == pl.String:
        cells = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if cells.dtype.is_numeric() and len(odd := (cells != 1).arg_true()):
        raise InputError(
            f"row {block['row'][odd[0]]}: {heading} is {cells[odd[0]]:g}, but every row would "
            "count once. Give counts in columns of impressions and clicks. If it means something "
            f"else, add {hints.column_option('weight', '')}"
        )


def _check_length(rows: int, hints: Hints) -> None:
    if hints.most_rows and rows > hints.most_rows:
        raise InputError(f"the limit is {hints.most_rows:,} rows. Keep a sample of the users.")


def _choose_columns(
    file: File, matches: dict[str, list[int]], block: pl.DataFrame, hints: Hints
) -> dict[str, list[int]]:
    """Return each role's one column. A time may have two: a date and a time of day."""
    headings, used = file.headings, [index for hits in matches.values() for index in hits]
    if len(set(used)) < len(used):
        raise InputError(f"{hints.option('column')} gives one column two roles.")
    if nested := [headings[at] for at in sorted(used) if block[str(at)].dtype.is_nested()]:
        raise InputError(f"each cell of {' and '.join(nested)} holds several values. {ONE_EACH}.")
    chosen = {}
    for role, hits in matches.items():
        if role != "time" or role in hints.columns:
            chosen[role] = [only_match(role, hits, headings, hints)]
            continue
        spare = [index for index in range(len(headings)) if index not in used]
        if "impressions" in matches:
            # Beside a day's counts, a time such as last_seen is not when they all fell.
            spare = [index for index in spare if role_of(headings[index]) == role]
        chosen[role] = _time_columns(hits, spare, headings, block, hints)
        if chosen[role] != hits:
            names = " and ".join(headings[index] for index in chosen[role])
            file.notes.append(f"The time is read from {names} (--column time=NAME).")
    return chosen


def _time_columns(
    named: Sequence[int],
    spare: Sequence[int],
    headings: Sequence[str],
    block: pl.DataFrame,
    hints: Hints,
) -> list[int]:
    """Return the column with the finest times, or those of a date and its time of day.

    The `named` columns are headed like a time, and the `spare` ones have no role.
    """
    # A bad cell must not sway the choice: reading the column will name its row. Units and
    # footnotes stand in the first and last.
    sample = block[1:-1] if len(block) > 10 else block
    sample = sample.gather_every(-(-len(sample) // _SAMPLE_ROWS))
    headed = [index for index in (*named, *spare) if role_of(headings[index]) == "time"]

    def readings(index: int) -> list[pl.Series]:
        if (cells := sample[str(index)]).dtype.is_nested():
            return []
        enough = len(cells) * (_MOSTLY if index in headed else 1)
        attempts = ColumnReader("time", headings[index], cells.dtype, hints, None).attempts(cells)
        return [days for days in attempts if days.count() >= enough]

    def is_clock(index: int) -> bool:
        if (cells := sample[str(index)]).dtype != pl.String:
            return cells.dtype == pl.Time
        return cells.str.contains(_TIME_OF_DAY).sum() >= _MOSTLY * len(cells)

    def one_of(indices: Sequence[int]) -> int:
        return only_match("time", indices, headings, hints)

    candidates = headed if any(map(is_clock, named)) else named
    times = [index for index in candidates if readings(index)]
    dates = [index for index in times if (readings(index)[0] % 1 == 0).all()]
    if not dates:
        return [one_of(named)]
    days = readings(dates[0])
    finer = [
        index
        for index in (*named, *spare)
        if any(_falls_on(time, day) for time in readings(index) for day in days)
    ]
    if finer:
        return [one_of([index for index in finer if index in headed] or finer)]
    # Under any other heading, 1:30 may be a video's length.
    return [one_of(times), *[index for index in headed if is_clock(index)][:1]]


def _falls_on(times: pl.Series, days: pl.Series) -> bool:
    """Return whether the times fall within those days, but for a few rows that were logged late."""
    early, late = ((times - days).quantile(share) or 0 for share in (0.02, 0.98))
    within = early > -1 and late < 2 and late - early <= _LONGEST_DAY
    return within and times.n_unique() > days.n_unique()


def _cells(block: pl.DataFrame, indices: list[int]) -> pl.Series:
    if len(indices) == 1:
        return block[str(indices[0])]
    return block.select(pl.concat_str(map(str, indices), separator=" ")).to_series()


def _blocks_of_run(file: File, run: LoggedRun | None) -> Iterator[pl.DataFrame]:
    for block in file.blocks():
        if run and (run_columns := _run_columns(file)):
            policy, seed = run_columns
            block = block.filter(policy == run.policy, seed == run.seed)
        if len(block):
            yield block


def _run_columns(file: File) -> tuple[pl.Expr, pl.Expr] | None:
    """Return the columns of the policy and the seed, or None if the file lacks either."""
    if not {"policy", "seed"} <= set(file.headings):
        return None
    policy, seed = (pl.col(str(file.headings.index(name))) for name in ("policy", "seed"))
    return policy.cast(pl.String), seed.cast(pl.Int64, strict=False)


def _no_column(role: str, headings: list[str], hints: Hints, why: str = "") -> str:
    """Return the message for a missing column, with the remedy that suits the headings."""
    shown = ", ".join(heading[:30] for heading in headings[:12])
    if len(headings) > 12:
        shown += ", …"
    fix = f"Name the right one with {hints.column_option(role)}."
    if all(is_usual(heading) and role_of(heading) != role for heading in headings):
        fix = "Export the table with one."
    elif len(headings) == 1:
        fix = "Separate the columns by commas, semicolons, tabs, |, :: or spaces."
    return f"there is no {role} column{why}. The headings are: {shown}. {fix}"
