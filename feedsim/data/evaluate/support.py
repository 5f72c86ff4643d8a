"""Refusing a target that shows what the log could not have shown.

No weight can stand in for such an item: IPS would count it as never clicked.
"""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from feedsim.data.readers.clicks import CONCLUSIVE_COUNT, ClickLog
from feedsim.data.readers.history import histories
from feedsim.data.readers.parts import in_parts
from feedsim.data.readers.table import LogTable

REMEDY = "The log cannot say how it would have done. Give each request_id only eligible items."


def check_items(log: ClickLog, used: pl.DataFrame, target: LogTable) -> None:
    """Every item of the target was on offer at each of the `used` rows where it is wanted."""
    if not log.catalogue_is_whole:
        _check_ever_shown(log, used, target)
    elif log.catalogue is not None:
        target.refuse(
            target.frame.join(log.catalogue, "item", "anti"),
            lambda row: f"item {row['item']} is not in the catalogue. {REMEDY}",
        )
    if log.has("time"):
        shown = log.frame.group_by("item").agg(
            first=pl.col("time").min(), last=pl.col("time").max(), least=pl.col("propensity").min()
        )
        slot = "request" if target.has("request") else "position"
        doubtful = in_parts(slot, partial(_doubtful, slot), used, target.frame, shown)
        if log.catalogue is None:
            _check_long_absences(used, target, doubtful)
        else:
            _check_listed(log, target, doubtful.join(log.catalogue, "item"))


def check_unseen(
    log: ClickLog, used: pl.DataFrame, target: LogTable, window: int, why: str
) -> None:
    """The target repeats none of the last `window` items that a user was shown."""
    target.refuse(
        _once_per_row(in_parts("user", partial(_repeats, target, window), log.frame, used)),
        lambda row: (
            f"the user in row {row['log_row']} of the log had already seen item {row['item']}, "
            f"and {why}. {REMEDY}"
        ),
    )


def _repeats(
    target: LogTable, window: int, logged: pl.DataFrame, used: pl.DataFrame
) -> pl.DataFrame:
    seen = histories(logged)
    visits = seen.filter(pl.col("row").is_in(used["row"].implode()))
    visits = visits.unique(["user", "start"], keep="first", maintain_order=True)
    visits = visits.select("user", "start", log_row="row")
    seen = seen.select("user", "item", "turn").sort("turn")
    if target.has("request"):
        visits = visits.join(used.select("request", log_row="row"), "log_row")
        wanted = target.frame.filter(pl.col("request").is_in(visits["request"].implode()))
        wanted = wanted.join(visits, "request")
        pairs = wanted.sort("start").join_asof(
            seen,
            left_on="start",
            right_on="turn",
            by=["user", "item"],
            allow_exact_matches=False,
            check_sortedness=False,
        )
    else:
        pairs = seen.join_asof(
            visits.sort("start"),
            left_on="turn",
            right_on="start",
            by="user",
            strategy="forward",
            allow_exact_matches=False,
            check_sortedness=False,
        ).join(target.frame.group_by("item").agg(pl.col("row").min()), "item")
    return pairs.filter(pl.col("start") - pl.col("turn") <= window).select("row", "item", "log_row")


def _doubtful(
    slot: str, used: pl.DataFrame, target: pl.DataFrame, shown: pl.DataFrame
) -> pl.DataFrame:
    """The target's rows that want an item outside the time in which the log shows it.

    Each comes with the `time` and `log_row` of its request, or of its position's first or last.
    """
    columns = pl.col("time", "row")
    ends = [columns.get(pl.col("time").arg_min())]
    if slot == "position":
        ends.append(columns.get(pl.col("time").arg_max()))
    moments = pl.concat([used.group_by(slot).agg(end) for end in ends]).rename({"row": "log_row"})
    wanted = target.select("row", "item", slot).join(moments, slot).join(shown, "item", "left")
    return wanted.filter(~pl.col("time").is_between("first", "last").fill_null(value=False))


def _check_ever_shown(log: ClickLog, used: pl.DataFrame, target: LogTable) -> None:
    absent = target.frame.join(log.frame.select(pl.col("item").unique()), "item", "anti")
    if not len(absent):
        return
    # A short, uniformly random log of a large catalogue misses items by chance alone.
    propensity = used["propensity"][0]
    if (used["propensity"] == propensity).all() and len(used) * propensity < CONCLUSIVE_COUNT:
        items = used["item"].n_unique() + absent["item"].n_unique()
        if items <= round(1 / propensity):
            return
    target.refuse(
        absent,
        lambda row: (
            f"item {row['item']} never appears in the log, so nothing shows that it could have. "
            "Take it out of the target, or list the catalogue with --items."
        ),
    )


def _check_listed(log: ClickLog, target: LogTable, wanted: pl.DataFrame) -> None:
    time = pl.col("time")
    # Where clocks disagree, an impression outweighs the catalogue.
    early = (time < pl.min_horizontal("listed", "first")).fill_null(value=True)
    late = (time >= pl.col("retired")) & (time > pl.col("last")).fill_null(value=True)
    for rows, state in [(early, "not yet published"), (late, "already retired")]:

        def problem(row: dict[str, Any], state: str = state) -> str:
            return (
                f"item {row['item']} was {state} at the request in row {row['log_row']} of "
                f"{log.path.name}. {REMEDY}"
            )

        target.refuse(_once_per_row(wanted.filter(rows)), problem)


def _check_long_absences(used: pl.DataFrame, target: LogTable, wanted: pl.DataFrame) -> None:
    """Without a catalogue: an item that stays away far longer than its propensity allows."""
    wanted = wanted.drop_nulls("first")
    before, after = pl.col("time") < pl.col("first"), pl.col("time") > pl.col("last")
    if target.has("request"):
        wanted = wanted.with_columns(
            before=before.sum().over("item"), after=after.sum().over("item")
        )
    else:
        times = np.sort(used["time"].to_numpy())
        wanted = wanted.with_columns(
            before=np.searchsorted(times, wanted["first"].to_numpy()),
            after=len(times) - np.searchsorted(times, wanted["last"].to_numpy(), "right"),
        )
    for rows, side, state in [(before, "before", "not yet published"), (after, "after", "retired")]:

        def problem(row: dict[str, Any], side: str = side, state: str = state) -> str:
            return (
                f"item {row['item']} seems {state} at the request in row {row['log_row']} of the "
                f"log: its propensity promises {row[side] * row['least']:,.0f} impressions {side} "
                f"the time in which it appears. {REMEDY} If it was on offer, use --items."
            )

        conclusive = pl.col(side) * pl.col("least") >= CONCLUSIVE_COUNT
        target.refuse(_once_per_row(wanted.filter(rows, conclusive)), problem)


def _once_per_row(conflicts: pl.DataFrame) -> pl.DataFrame:
    return conflicts.sort("log_row").unique("row", keep="first")
