"""Checking that a log can judge a target.

The target must show only what the log could have shown, or IPS would count an item as never
clicked. And the weights must average 1. Where they plainly do not, IPS is off by their average, and
SNIPS divides that out only if every row is off by the same factor, so neither is given.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from feedsim.api import InputError
from feedsim.api.arrays import Floats
from feedsim.api.statistics import OfflineEstimates
from feedsim.data.evaluate.target import ROUNDING, in_parts, slot_columns
from feedsim.data.readers.click_log import (
    CONCLUSIVE_COUNT,
    ClickLog,
    has_histories,
    histories,
    repeat_window,
)
from feedsim.data.readers.table import LogTable

_REMEDY = "The log cannot say how it would have done. Give each request_id only eligible items."
_REFUSE_BEYOND, _WARN_BEYOND = 0.05, 0.1
"""The gaps from 1 at which the mean weight is refused if proven, and warned of if only likely."""
_FALSE_ALARM = 1e-6


def check_items(log: ClickLog, used: pl.DataFrame, target: LogTable) -> None:
    """Refuse a target that wants an item at one of the `used` rows when it was not on offer."""
    if not log.catalogue_is_whole:
        _check_ever_shown(log, used, target)
    elif log.catalogue is not None:
        target.refuse(
            target.frame.join(log.catalogue, "item", "anti"),
            "item {item} is not in the catalogue. " + _REMEDY,
        )
    if log.has("time"):
        shown = log.frame.group_by("item").agg(
            first=pl.col("time").min(), last=pl.col("time").max(), least=pl.col("propensity").min()
        )
        slot = "request" if target.has("request") else "position"
        doubtful = in_parts(slot, partial(_wanted_when_absent, slot), used, target.frame, shown)
        if log.catalogue is None:
            _check_long_absences(used, target, doubtful)
        else:
            _check_listed(log, target, doubtful.join(log.catalogue, "item"))


def check_repeats(log: ClickLog, used: pl.DataFrame, target: LogTable, window: int | None) -> None:
    """Refuse a target that repeats one of a user's last `window` items. None infers the window."""
    if not has_histories(log):
        if window:
            log.require("user", ", which --no-repeat needs")
            log.require("time", ", which --no-repeat needs")
        return
    window = log.no_repeat_items if window is None else window
    why = "the feed never repeats a user's last {:,} items"
    if window is None:
        window = repeat_window(log.frame)
        why = "the log never repeats a user's last {:,} items (if by chance, add --no-repeat 0)"
    if window:
        target.refuse(
            _once_per_row(in_parts("user", partial(_repeats, target, window), log.frame, used)),
            "the user in row {log_row} of the log had already seen item {item}, and {why}. "
            + _REMEDY,
            why=why.format(window),
        )


def check_weights(log: Path, used: pl.DataFrame, weights: Floats) -> None:
    """Refuse weights that cannot average 1, overall or in one position, since errors can cancel."""
    slate = next(role for role in ("request", "user", "row") if role in used.columns)
    rows = used.select("position", "propensity", slate=slate, weight=weights)
    places = {"": _mean_weight(rows)}
    for position in rows["position"].unique().sort():
        places[f" in position {position:g}"] = _mean_weight(rows.filter(position=position))
    for place, (mean, is_wrong) in places.items():
        if is_wrong:
            raise InputError(
                f"{log}: the weights{place} average {mean:.3g}, and would average 1 if the "
                "propensities were right, so neither IPS nor SNIPS holds. "
                f"{_likely_cause(used, mean)} A propensity is the chance of this one item in this "
                "position: 1/n in every position of a uniform slate from n items."
            )


def estimate_warnings(estimates: OfflineEstimates, target: LogTable) -> list[str]:
    """Return warnings of what makes the estimates doubtful, but is no reason to refuse them."""
    warnings = [estimates.no_interval] if estimates.no_interval else []
    weight = estimates.mean_weight
    low, high = weight.low, weight.high
    if not low or not high:  # Too few matches for an interval: only a gross gap says anything.
        low, high = (weight.mean or 1) / 2, (weight.mean or 1) * 2
    if high < 1 - _WARN_BEYOND or low > 1 + _WARN_BEYOND:
        warnings.append(
            f"The weights average {weight.mean:.2f}, and should average 1. In a log this short "
            "that can be chance. If it is not, the propensities are wrong, and so are IPS, "
            "SNIPS and DR."
        )
    slate = [column for column in slot_columns(target) if column != "position"]

    def repeats(rows: pl.DataFrame) -> pl.DataFrame:
        totals = rows.group_by(*slate, "item").agg(pl.col("probability").sum())
        return totals.filter(pl.col("probability") > 1 + ROUNDING)

    if len(twice := in_parts("request", repeats, target.frame)):
        warnings.append(
            f"The target shows item {twice['item'].cast(pl.String).min()!s} more than once in a "
            "slate, and the estimates count each showing in full."
        )
    return warnings


def _check_ever_shown(log: ClickLog, used: pl.DataFrame, target: LogTable) -> None:
    """Refuse an item that never appears in the log, unless chance explains its absence."""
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
        "item {item} never appears in the log, so nothing shows that it could have. Take it out "
        "of the target, or list the catalogue with --items.",
    )


def _wanted_when_absent(
    slot: str, used: pl.DataFrame, target: pl.DataFrame, shown: pl.DataFrame
) -> pl.DataFrame:
    """Return the target's rows that want an item outside the time in which the log shows it.

    Each comes with the `time` and `log_row` of its request, or of its position's first or last.
    """
    columns = pl.col("time", "row")
    ends = [columns.get(pl.col("time").arg_min())]
    if slot == "position":
        ends.append(columns.get(pl.col("time").arg_max()))
    moments = pl.concat([used.group_by(slot).agg(end) for end in ends]).rename({"row": "log_row"})
    wanted = target.select("row", "item", slot).join(moments, slot).join(shown, "item", "left")
    return wanted.filter(~pl.col("time").is_between("first", "last").fill_null(value=False))


def _check_listed(log: ClickLog, target: LogTable, wanted: pl.DataFrame) -> None:
    """Refuse an item that is wanted before the catalogue lists it, or after it retires."""
    time = pl.col("time")
    # Where clocks disagree, an impression outweighs the catalogue.
    early = (time < pl.min_horizontal("listed", "first")).fill_null(value=True)
    late = (time >= pl.col("retired")) & (time > pl.col("last")).fill_null(value=True)
    for rows, state in [(early, "not yet published"), (late, "already retired")]:
        target.refuse(
            _once_per_row(wanted.filter(rows)),
            "item {item} was {state} at the request in row {log_row} of {name}. " + _REMEDY,
            state=state,
            name=log.path.name,
        )


def _check_long_absences(used: pl.DataFrame, target: LogTable, wanted: pl.DataFrame) -> None:
    """Without a catalogue, refuse an item that stays away far longer than its propensity allows."""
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
        absent = wanted.filter(rows).with_columns(promised=pl.col(side) * pl.col("least"))
        target.refuse(
            _once_per_row(absent.filter(pl.col("promised") >= CONCLUSIVE_COUNT)),
            "item {item} seems {state} at the request in row {log_row} of the log: its propensity "
            "promises {promised:,.0f} impressions {side} the time in which it appears. "
            f"{_REMEDY} If it was on offer, use --items.",
            state=state,
            side=side,
        )


def _repeats(
    target: LogTable, window: int, logged: pl.DataFrame, used: pl.DataFrame
) -> pl.DataFrame:
    """Return the target's rows that want an item within the window after the user saw it."""
    seen = histories(logged)
    visits = seen.filter(pl.col("row").is_in(used["row"].implode()))
    visits = visits.unique(["user", "start"], keep="first", maintain_order=True)
    visits = visits.select("user", "start", log_row="row")
    seen = seen.select("user", "item", "turn").sort("turn")
    join_asof = partial(pl.DataFrame.join_asof, allow_exact_matches=False, check_sortedness=False)
    if target.has("request"):
        visits = visits.join(used.select("request", log_row="row"), "log_row")
        wanted = target.frame.filter(pl.col("request").is_in(visits["request"].implode()))
        wanted = wanted.join(visits, "request").sort("start")
        pairs = join_asof(wanted, seen, left_on="start", right_on="turn", by=["user", "item"])
    else:
        visits = visits.sort("start")
        pairs = join_asof(
            seen, visits, left_on="turn", right_on="start", by="user", strategy="forward"
        )
        pairs = pairs.join(target.frame.group_by("item").agg(pl.col("row").min()), "item")
    return pairs.filter(pl.col("start") - pl.col("turn") <= window).select("row", "item", "log_row")


def _once_per_row(conflicts: pl.DataFrame) -> pl.DataFrame:
    """Keep each target row's conflict with the earliest row of the log."""
    return conflicts.sort("log_row").unique("row", keep="first")


def _mean_weight(rows: pl.DataFrame) -> tuple[float, bool]:
    """Return the mean weight, and whether it is proven to differ from 1.

    The weights' sum is taken as a Poisson count of matches, each of their typical size.
    """
    matched = rows.filter(pl.col("weight") > 0)
    sums = matched.group_by("slate").agg(pl.col("weight").sum())["weight"].to_numpy()
    total = float(sums.sum())
    size = sums @ sums / total if total else 1 / np.min(rows["propensity"].to_numpy())
    matches = total / size
    low, high = gammaincinv([max(matches, 1e-9), matches + 1], [_FALSE_ALARM, 1 - _FALSE_ALARM])
    expected = len(rows) / size
    is_wrong = low > expected * (1 + _REFUSE_BEYOND) or high < expected * (1 - _REFUSE_BEYOND)
    return total / len(rows), bool(is_wrong)


def _likely_cause(used: pl.DataFrame, mean: float) -> str:
    if mean < 1:
        return (
            "Either they are too large, as the chance of being anywhere in the slate (slots/n) "
            "is, or the target shows what the logging policy seldom or never could."
        )
    whole = ", as the chance of the whole slate is" if used["position"].n_unique() > 1 else ""
    return f"Either they are too small{whole}, or the target was copied from what the log shows."
