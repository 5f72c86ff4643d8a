"""The policy to evaluate: a table of its chances to put each item in each position."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from feedsim.api import InputError
from feedsim.data.readers.click_log import ClickLog
from feedsim.data.readers.columns import role_of
from feedsim.data.readers.table import LogTable, read_table

ROUNDING = 0.01
"""The error that is allowed in chances, which may have been rounded when the file was saved."""
ROWS_IN_A_PART = 1_000_000


def read_target(path: Path, log: ClickLog) -> LogTable:
    """Read and check the target's rows with a chance above 0. Both tables get a `position`."""
    optional = "position", "probability", "request"
    target = read_table(path, ["item"], optional, replace(log.hints, needed=optional))
    by_user = [heading for heading in target.headings if role_of(heading) == "user"]
    if by_user and not target.has("request") and log.hints.columns.get("user") != "":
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
        "the probability {probability:g} is outside [0, 1].",
    )
    target.refuse(
        in_parts("request", lambda rows: rows.filter(repeated), target.frame),
        "item {item} is listed twice for position {position:g}. A target that differs by request "
        "needs a request_id column.",
    )
    target.refuse(
        in_parts("request", wrong_totals, target.frame),
        "the probabilities for position {position:g} add up to {probability:.4g}. In each "
        "position they must add up to 1.",
    )
    target.frame = target.frame.filter(chance > 0)
    return target


def slot_columns(target: LogTable) -> list[str]:
    """Return the columns that together name one place for an item in the target."""
    return ["request", "position"] if target.has("request") else ["position"]


def in_parts(key: str, work: Callable[..., pl.DataFrame], *frames: pl.DataFrame) -> pl.DataFrame:
    """Return `work(*frames)`, done a part at a time to keep the hash tables of its joins small.

    Rows with different keys must never meet in the work. A frame without the key is passed whole.
    The rows come back in no particular order.
    """
    longest = max((len(frame) for frame in frames if key in frame.columns), default=0)
    parts = -(-longest // ROWS_IN_A_PART)
    if parts <= 1:
        return work(*frames)
    labels = [
        (frame[key].hash() % parts).cast(pl.UInt16) if key in frame.columns else None
        for frame in frames
    ]
    results = []
    for part in range(parts):
        pairs = zip(frames, labels, strict=True)
        pieces = [frame if label is None else frame.filter(label == part) for frame, label in pairs]
        results.append(work(*pieces))
    return pl.concat(results)


def _share_positions(log: ClickLog, target: LogTable) -> None:
    """Give a table without positions the other's single one, and refuse positions that differ."""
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
