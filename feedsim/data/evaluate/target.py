"""The policy to evaluate: a table of its chances to put each item in each position."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from feedsim.api import InputError
from feedsim.data.readers.clicks import ClickLog
from feedsim.data.readers.columns import has_role
from feedsim.data.readers.parts import in_parts
from feedsim.data.readers.reading import Hints
from feedsim.data.readers.table import LogTable, read_table

# Room for chances that were rounded when the file was saved.
ROUNDING = 0.01


def read_target(path: Path, hints: Hints, log: ClickLog) -> LogTable:
    """The rows of the target that have a chance above 0. Gives both tables a `position`."""
    optional = "position", "probability", "request"
    target = read_table(path, ["item"], optional, replace(hints, needed=optional), None)
    by_user = [heading for heading in target.headings if has_role(heading, "user")]
    if by_user and not target.has("request") and hints.columns.get("user") != "":
        raise InputError(
            f"{path} has a column {by_user[0]}, but a target that differs by user needs rows "
            "for each of their requests. Join it to the log, to give it a request_id column."
        )
    if target.has("request"):
        log.require("request", f", which {path} refers to")
    if not target.has("probability"):
        target.frame = target.frame.with_columns(probability=1.0)
        target.notes.append(f"{path.name} has no probability column, so each row is certain.")
    _share_positions(log, target)

    chance, slot = pl.col("probability"), slot_columns(target)
    repeated = ~pl.struct(*slot, "item").is_first_distinct()

    def wrong_totals(rows: pl.DataFrame) -> pl.DataFrame:
        totals = rows.group_by(slot).agg(pl.col("row").min(), chance.sum())
        return totals.filter((chance - 1).abs() > ROUNDING)

    target.refuse(
        target.frame.filter(~chance.is_between(0, 1)),
        lambda row: f"the probability {row['probability']:g} is outside [0, 1].",
    )
    target.refuse(
        in_parts("request", lambda rows: rows.filter(repeated), target.frame),
        lambda row: (
            f"item {row['item']} is listed twice for position {row['position']:g}. "
            "A target that differs by request needs a request_id column."
        ),
    )
    target.refuse(
        in_parts("request", wrong_totals, target.frame),
        lambda row: (
            f"the probabilities for position {row['position']:g} add up to "
            f"{row['probability']:.4g}. In each position they must add up to 1."
        ),
    )
    target.frame = target.frame.filter(chance > 0)
    return target


def slot_columns(target: LogTable) -> list[str]:
    """The columns that name one place for an item."""
    return ["request", "position"] if target.has("request") else ["position"]


def _share_positions(log: ClickLog, target: LogTable) -> None:
    for table, other in [(log, target), (target, log)]:
        if not table.has("position"):
            positions = other.frame["position"].unique() if other.has("position") else [1.0]
            if len(positions) > 1:
                table.require("position", f", though {other.path} has several positions")
            table.frame = table.frame.with_columns(position=positions[0])
    logged, wanted = (table.frame["position"].unique().sort() for table in (log, target))
    if not logged.equals(wanted):
        raise InputError(
            f"{log.path} has the positions {_listed(logged)}, but {target.path} has "
            f"{_listed(wanted)}. Give both the same positions, counted from the same number."
        )


def _listed(positions: pl.Series) -> str:
    words = [f"{position:g}" for position in positions]
    return ", ".join(words if len(words) <= 10 else [*words[:8], "…", words[-1]])
