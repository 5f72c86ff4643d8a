"""The stretch of a log that a baseline must match, and the statistics that it can show."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from feedsim.data.calibrate.footprint import STATISTICS, Showings, Window, measure, newcomers
from feedsim.data.calibrate.period import Period
from feedsim.data.readers.clicks import ClickLog

# A real ranker has a past. A simulated one gets a week to build its own, and is measured for the
# next: whole weeks, so that weekends weigh alike.
SETTLING_DAYS, MEASURED_DAYS = 7, 7
ENOUGH_NEW_ITEMS = 10
NEARLY_A_DAY = 0.95
OF_NEW_ITEMS = "new_share", "first_day_impressions"


@dataclass(frozen=True)
class Observed:
    values: dict[str, float]
    unchecked: dict[str, str]
    """Why each of the other statistics is missing."""
    period: str
    """The stretch, in words."""
    window: Window
    """The like stretch of a simulation."""
    random_share: float
    """Of the impressions, those that the propensities show to be drawn at random."""


def observe(log: ClickLog, frame: pl.DataFrame, period: Period | None) -> Observed:
    """`frame` has the log's rows with `impressions`, and whether each is `random`."""
    shown = pl.col("impressions")
    ctr, random_share = frame.select(
        pl.col("clicks").sum() / shown.sum(), shown.filter("random").sum() / shown.sum()
    ).row(0)
    window = period and _window(log, period)
    showings = window and _showings(log, frame, window)
    if not (period and window and showings and _has_rows(showings, window)):
        why = "the log has no rows in the days to compare"
        why = why if period else "the log does not follow items over time"
        unchecked = {name: why for name in STATISTICS if name != "ctr"}
        window = Window(SETTLING_DAYS, MEASURED_DAYS, 0, 1, None, lists_unshown=False)
        return Observed({"ctr": ctr}, unchecked, "the whole log", window, random_share)

    unchecked = {}
    if not (window.publication_steps or window.lead_days):
        why = "a log this short needs --items to tell items' ages"
        unchecked = dict.fromkeys([*OF_NEW_ITEMS, "age_days"], why)
    elif len(newcomers(showings, window)) < ENOUGH_NEW_ITEMS:
        why = f"the days compared hold the first day of under {ENOUGH_NEW_ITEMS} items"
        has_new = measure(showings, window)["new_share"] > 0
        unchecked = dict.fromkeys(OF_NEW_ITEMS[has_new:], why)
    values = {name: v for name, v in measure(showings, window).items() if name not in unchecked}
    simulated = replace(window, start=SETTLING_DAYS + window.start % 1)
    return Observed(values, unchecked, _in_words(window, period), simulated, random_share)


def _window(log: ClickLog, period: Period) -> Window:
    """The later days, since the simulation starts from the catalogue of the log's first."""
    steps = 24 if period.has_clock else 1
    first = math.ceil(period.start - (1 - NEARLY_A_DAY)) if steps > 1 else math.floor(period.start)
    whole = math.floor(period.end + (1 - NEARLY_A_DAY)) - first
    lead = min(max(whole, 0) // 2, SETTLING_DAYS)
    start, days = float(first + lead), float(min(whole - lead, MEASURED_DAYS))
    if whole < 1:
        start, days = period.start, period.days
    publication = None
    if log.catalogue is not None:
        publication = 1 if (log.catalogue["published"] % 1 == 0).all() else steps
    return Window(start, days, lead, steps, publication, log.catalogue_is_whole)


def _showings(log: ClickLog, frame: pl.DataFrame, window: Window) -> Showings:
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
    return Showings(item, step, impressions, clicks, items["published"].to_numpy())


def _has_rows(showings: Showings, window: Window) -> bool:
    return bool((showings.step >= math.floor(window.start * window.steps_a_day)).any())


def _in_words(window: Window, period: Period) -> str:
    if window.days >= NEARLY_A_DAY * period.days:
        return "the whole log"
    first = round(window.start - period.start) + 1
    if window.days == 1:
        return f"day {first} of the log"
    return f"days {first} to {first + window.days - 1:.0f} of the log"
