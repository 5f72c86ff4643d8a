"""Measuring a log by the statistics that its simulations must match."""

import math

import numpy as np
import polars as pl

from feedsim.api.scenario import LogWindow
from feedsim.api.simulation import ImpressionCounts, measure_items, measure_users, new_items
from feedsim.data.calibrate.cleaning import Period, as_user_rows
from feedsim.data.calibrate.result import FORESIGHT, Findings, Observed
from feedsim.data.readers.click_log import ClickLog

SETTLING_DAYS, _MEASURED_DAYS = 7, 7
"""A simulated ranker learns for a week and is measured for the next, so weekends weigh alike."""
PINNED_BY = {
    "items.ctr.mean": "first_ctr",
    "items.ctr.spread": "first_ctr",
    "items.half_life_days": "week_ctr",
    "feed.position_bias": "fifth_ctr",
    "topics.taste_spread": "taste_lift",
    FORESIGHT: "favouritism",
}
"""The settings that a ranker can bias, each with the statistic by which simulation then fits it."""
_OF_NEW_ITEMS = "new_share", "first_day_impressions"
_OF_EVERY_LOG = (
    "ctr",
    "new_share",
    "age_days",
    "first_day_impressions",
    "effective_items",
    "items_shown",
)
_ENOUGH_NEW_ITEMS, _MANY_NEW_ITEMS = 10, 30
_ENOUGH_RECORDS = 200
_FIRST_CLICKS = 2
"""An item's first impressions are those in which the log's CTR would bring this many clicks."""
_NEARLY_A_DAY = 0.95


def observe(
    log: ClickLog,
    frame: pl.DataFrame,
    rows: pl.DataFrame | None,
    period: Period | None,
    findings: Findings,
) -> Observed:
    """Measure the log, from its `standard_rows` with a `random` column, and any `user_rows`."""
    shown = pl.col("impressions")
    ctr, random_share = frame.select(
        pl.col("clicks").sum() / shown.sum(), shown.filter("random").sum() / shown.sum()
    ).row(0)
    window = period and _choose_window(log, period, ctr)
    counts = window and _count_impressions(log, frame, window)
    if not (period and window and counts and (counts.step >= window.first_step).any()):
        why = "the log has no rows in the days to compare"
        why = why if period else "the log does not follow items over time"
        unchecked = dict.fromkeys(_OF_EVERY_LOG[1:], why)
        window = LogWindow(start=SETTLING_DAYS, days=_MEASURED_DAYS)
        return Observed({"ctr": ctr}, unchecked, "the whole log", window, random_share)

    measured, unchecked, new = measure_items(counts, window), {}, len(new_items(counts, window))
    if not (window.publication_steps or window.lead_days):
        why = "a log this short needs --items to tell items' ages"
        unchecked = dict.fromkeys([*_OF_NEW_ITEMS, "age_days"], why)
    elif new < _ENOUGH_NEW_ITEMS:
        why = f"the days compared hold the first day of under {_ENOUGH_NEW_ITEMS} items"
        unchecked = dict.fromkeys(_OF_NEW_ITEMS, why)
        if measured["new_share"] > 0:
            del unchecked["new_share"]
    names = [name for name in _OF_EVERY_LOG if name not in unchecked]
    pinning = []
    if not unchecked and new >= _MANY_NEW_ITEMS:
        if window.publication_steps:
            names += ["established"] if measured["established_items"] >= _MANY_NEW_ITEMS else []
            names += ["recency", "age_penalty"] if measured["records"] >= _ENOUGH_RECORDS else []
            names += ["patience"] if measured["unclicked_items"] >= _MANY_NEW_ITEMS else []
        names += ["favouritism"] if period.has_clock else []
        pinning += ["first_ctr", "week_ctr"]
    if rows is not None and period.has_clock:
        rows = rows.filter(pl.col("time").is_between(window.start, window.end))
        measured |= measure_users(as_user_rows(rows))
        has_topics = bool((rows["topic"] >= 0).any())
        names += ["shared_items", "topic_focus"] if has_topics else ["shared_items"]
        pinning += ["fifth_ctr"] if log.has("position") else []
        pinning += ["taste_lift"] if has_topics else []
    loose = {PINNED_BY[key] for key in PINNED_BY if findings.is_loose(key)}
    values = {name: measured[name] for name in [*names, *filter(loose.__contains__, pinning)]}
    simulated = window.model_copy(update={"start": SETTLING_DAYS + window.start % 1})
    return Observed(values, unchecked, _describe_window(window, period), simulated, random_share)


def _choose_window(log: ClickLog, period: Period, ctr: float) -> LogWindow:
    """Choose the log's later days, since the simulation starts from its first day's catalogue."""
    steps = 24 if period.has_clock else 1
    first = math.ceil(period.start - (1 - _NEARLY_A_DAY)) if steps > 1 else math.floor(period.start)
    whole = math.floor(period.end + (1 - _NEARLY_A_DAY)) - first
    lead = min(max(whole, 0) // 2, SETTLING_DAYS)
    start, days = float(first + lead), float(min(whole - lead, _MEASURED_DAYS))
    if whole < 1:
        start, days = period.start, period.days
    publication = None
    if log.catalogue is not None:
        publication = 1 if (log.catalogue["published"] % 1 == 0).all() else steps
    return LogWindow.model_construct(  # A log's days can count from any start, so no bound holds.
        start=start,
        days=days,
        lead_days=lead,
        steps_a_day=steps,
        publication_steps=publication,
        lists_unshown=log.catalogue_is_whole,
        first_impressions=round(_FIRST_CLICKS / max(ctr, 1e-6)),
    )


def _count_impressions(log: ClickLog, frame: pl.DataFrame, window: LogWindow) -> ImpressionCounts:
    time = pl.col("time")
    rows = (
        frame.lazy()
        .filter(
            time >= window.opening, time <= window.end if window.days % 1 else time < window.end
        )
        .group_by("item", step=(time * window.steps_a_day).floor().cast(pl.Int64))
        .agg(pl.col("impressions", "clicks").cast(pl.Float64).sum())
        .collect()
    )
    items = log.catalogue
    if items is None:
        items = rows.select(pl.col("item").unique(), published=np.nan)
    # In a fixed order, so that sums round alike every time.
    items = items.select("item", "published").sort(pl.col("item").cast(pl.String))
    rows = rows.join(items.with_row_index("number"), "item").sort("step", "number")
    rows = rows.select(pl.col("number").cast(pl.Int64), "step", "impressions", "clicks")
    item, step, impressions, clicks = (column.to_numpy() for column in rows)
    return ImpressionCounts(item, step, impressions, clicks, items["published"].to_numpy())


def _describe_window(window: LogWindow, period: Period) -> str:
    if window.days >= _NEARLY_A_DAY * period.days:
        return "the whole log"
    first = round(window.start - period.start) + 1
    if window.days == 1:
        return f"day {first} of the log"
    return f"days {first} to {first + window.days - 1:.0f} of the log"
