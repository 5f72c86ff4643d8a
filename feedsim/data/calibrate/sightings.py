"""What the times at which items are shown say of the catalogue, when nothing lists it.

A first showing is no publication: an old item may be rare, or have waited for a ranker's favour.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from feedsim.api.simulation import Floats
from feedsim.data.calibrate.period import Period

FALSE_ALARM = 0.01
# A ranker's log is given this share of its length to meet the items that were there before it.
OPENING = 0.1
ENOUGH_ARRIVALS, ENOUGH_LIVES = 5, 20


@dataclass(frozen=True)
class Arrivals:
    since: float
    """The items first shown from this time on may be new."""
    possible: int
    likely: int
    """Those of them that are shown too often to have stayed away until then by chance."""
    are_certain: bool
    """Whether the log shows every item on offer so soon that all of them are new."""


def find_arrivals(
    lives: pl.DataFrame,
    traffic: pl.DataFrame,
    chances: pl.DataFrame | None,
    period: Period,
    *,
    at_random: bool,
) -> Arrivals:
    """`lives` has each item's `first` showing and its `impressions`; `traffic` has all rows."""
    met = None if chances is None else _all_met(lives["first"].sort(), chances, period)
    opening = OPENING * period.days
    since = met or period.start + (opening if period.has_clock else math.ceil(opening))
    late = lives.filter(pl.col("first") >= since)
    shown = late["impressions"].to_numpy()
    total = float(traffic["impressions"].sum())
    earlier = _sum_before(traffic, "impressions", late["first"]) / total
    likely = int((shown * np.log1p(-earlier) < math.log(FALSE_ALARM / len(lives))).sum())
    # Where many items are shown just once, others come and go unseen.
    are_certain = met is not None and (shown == 1).sum() <= 0.1 * len(late) + at_random
    if len(late) and not at_random:
        are_certain &= likely >= max(0.8 * len(late), ENOUGH_ARRIVALS)
    return Arrivals(since, len(late), likely, bool(are_certain))


def find_lifetime(new: pl.DataFrame, period: Period) -> float | None:
    """An age that no item outlives, though many had the time to."""
    spans = (new["last"] - new["born"]).to_numpy()
    if len(spans) < ENOUGH_LIVES or not spans.any():
        return None
    longest = float(np.quantile(spans, 0.99))
    had_time = spans[period.end - new["born"].to_numpy() > 1.25 * longest]
    # Items that merely fade from a ranking trail off; a rule cuts many off at the same age.
    if len(had_time) >= ENOUGH_LIVES and np.quantile(had_time, 0.75) > 0.85 * longest > 0:
        return longest
    return None


def _all_met(first: pl.Series, chances: pl.DataFrame, period: Period) -> float | None:
    """The time by which next to none of the starting items can still be unseen."""
    waits = np.linspace(0.01, 0.5, 50) * period.days
    times = pl.Series(period.start + (waits if period.has_clock else np.ceil(waits)))
    seen = np.searchsorted(first, times)
    missed = np.exp(-_sum_before(chances, "promised", times))
    enough = seen * missed <= (1 - missed) * (FALSE_ALARM + 0.01 * (len(first) - seen))
    enough &= (missed < 1) & (times < period.end).to_numpy()
    return float(times[int(enough.argmax())]) if enough.any() else None


def _sum_before(rows: pl.DataFrame, column: str, times: pl.Series) -> Floats:
    rows = rows.select("time", column).sort("time")
    totals = np.append(0, rows[column].cum_sum().to_numpy())
    return totals[np.searchsorted(rows["time"], times)]
