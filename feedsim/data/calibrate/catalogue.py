"""Fitting the catalogue: how many items there are, how fast they come, and how long they stay.

Publication times settle these. Without them, each item's first showing must serve, with care: an
old item may be rare, or may have waited for a ranker's favour.
"""

import math

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from feedsim.api.arrays import Floats
from feedsim.data.calibrate.cleaning import Period
from feedsim.data.calibrate.logging_policy import LoggingPolicy
from feedsim.data.calibrate.result import Findings, Panel
from feedsim.data.readers.click_log import ClickLog

_TYPICAL_ITEMS, _TYPICAL_TURNOVER = 2_000, 0.05
"""The catalogue's size, and the share of it that is new each day, if the log cannot tell."""
_ENOUGH_ITEMS, _ENOUGH_ARRIVALS = 20, 5
_FALSE_ALARM = 0.01
_OPENING = 0.1
"""A ranker is given this share of the log's length to show the items that were already there."""
_LIST_THEM = "List every item and its publication time with --items."


def fit_catalogue(
    log: ClickLog,
    frame: pl.DataFrame,
    period: Period | None,
    logger: LoggingPolicy,
    findings: Findings,
) -> pl.DataFrame | None:
    """Record the `items` settings of the catalogue, and return a row for each item on offer.

    A row has the time at which the `item` was `born`, whether that time is certain (`dated`), and
    whether the item is `new` during the log and ever `shown`. A log without times gives None.
    """
    typical = _TYPICAL_ITEMS * _TYPICAL_TURNOVER
    why = "the log does not show the catalogue over time"
    findings.assume("items.initial", _TYPICAL_ITEMS, why, [_TYPICAL_ITEMS / 3, _TYPICAL_ITEMS * 3])
    findings.assume(
        "items.per_day", typical, "the log has no item's times", [typical / 3, typical * 3]
    )
    findings.assume("items.lifetime_days", None, "no sign of a fixed lifetime")
    findings.assume("items.initial_age_days", 0, "the log has no publication times")
    findings.assume("items.initial_impressions", 500, "the platform knows its starting items", [50])
    if period is None:
        if log.catalogue is not None:
            _from_dates(log.catalogue["published"].to_numpy(), findings)
        return None
    time = pl.col("time")
    lifespans = frame.group_by("item").agg(
        pl.col("impressions").sum(), first=time.min(), last=time.max()
    )
    shows_all = logger.chances is not None
    if log.catalogue is None:
        lifespans = _from_first_showings(lifespans, frame, period, logger, findings)
    else:
        lifespans = _from_catalogue(log.catalogue.join(lifespans, "item", "left"), period, findings)
        if not log.catalogue_is_whole and not shows_all:
            why = "at least: the log has only the items shown"
            per_day = findings.number("items.per_day")
            findings.assume("items.initial", findings.number("items.initial"), why)
            findings.assume("items.per_day", per_day, why, [3 * per_day])
            findings.warnings.append(
                f"Items that the logging policy never showed are not counted. {_LIST_THEM}"
            )
    if findings.values["items.lifetime_days"].basis == "assumed":
        days = _find_lifetime(lifespans.filter("new").drop_nulls("last"), period)
        if days and shows_all:
            findings.fit("items.lifetime_days", days, "the age after which items are never shown")
        elif days:
            why = "no item is shown after this age, whether by a rule or by the ranker's choice"
            findings.assume("items.lifetime_days", days, why, [None])
    if lifetime := findings.number("items.lifetime_days"):
        age = findings.values["items.initial_age_days"]
        if age.basis == "assumed":
            findings.assume("items.initial_age_days", lifetime, "of every age, as in a steady feed")
        elif findings.number("items.initial_age_days") > lifetime:
            findings.fit("items.initial_age_days", lifetime, age.why)
    return lifespans.select("item", "born", "dated", "new", shown=pl.col("first").is_not_null())


def _from_dates(published: Floats, findings: Findings) -> None:
    """Fit the arrival rate to the later half of the publication dates, which has no stragglers."""
    since, end = float(np.quantile(published, 0.5, method="lower")), float(published.max())
    later = published[published > since]
    if len(later) >= _ENOUGH_ITEMS and end - since >= 1:
        _fit_arrival_rate(later, since, Period(since, end, has_clock=True), "published", findings)
        days = 1 / _TYPICAL_TURNOVER
        findings.assume(
            "items.initial", days * findings.number("items.per_day"), f"{days:g} days' items"
        )


def _from_catalogue(lifespans: pl.DataFrame, period: Period, findings: Findings) -> pl.DataFrame:
    """Fit to the times of publication and retirement. Return the items on offer during the log."""
    born, retired = pl.col("published"), pl.col("retired")
    # With dates alone, the items of the first day cannot be told from those that were waiting.
    since = period.start if period.has_clock else period.start + 1
    new = (born > since if period.has_clock else born >= since) & (born < period.end)
    lifespans = lifespans.with_columns(born=born, dated=True, new=new)
    on_offer = (born < period.end) & (retired > since).fill_null(True)
    starting = lifespans.filter(on_offer, ~pl.col("new"))
    findings.fit("items.initial", len(starting), "items on offer when the log begins")
    if len(starting):
        ages = period.start - starting["born"].to_numpy()
        findings.fit("items.initial_age_days", max(2 * ages.mean(), 0), "twice their mean age")
    _fit_arrival_rate(
        lifespans.filter("new")["born"].to_numpy(), since, period, "published", findings
    )

    ended = lifespans.filter(retired > since).select(retired - born).to_series().to_numpy()
    if len(ended) >= _ENOUGH_ITEMS:
        median = float(np.median(ended))
        overdue = lifespans.filter(retired.is_null(), period.end - born > 1.5 * median)
        if len(overdue) < len(ended) / 2:
            findings.fit("items.lifetime_days", median, "the median age at retirement")
    return lifespans.filter(pl.col("first").is_not_null() | on_offer)


def _from_first_showings(
    lifespans: pl.DataFrame,
    frame: pl.DataFrame,
    period: Period,
    logger: LoggingPolicy,
    findings: Findings,
) -> pl.DataFrame:
    """Fit to each item's first showing where that proves it new, and otherwise assume a range."""
    all_shown = None
    if logger.chances is not None:
        all_shown = _time_all_shown(lifespans["first"].sort(), logger.chances, period)
    opening = _OPENING * period.days
    since = all_shown or period.start + (opening if period.has_clock else math.ceil(opening))
    is_late = pl.col("first") >= since
    late = lifespans.filter(is_late)

    # A late item is likely to be new if it is shown too often to have stayed away by chance.
    shown = late["impressions"].to_numpy()
    earlier = _sum_before(frame, "impressions", late["first"]) / float(frame["impressions"].sum())
    likely = int((shown * np.log1p(-earlier) < math.log(_FALSE_ALARM / len(lifespans))).sum())
    # Where many items are shown just once, others come and go unseen.
    at_random = logger.random.any()
    few_seen_once = (shown == 1).sum() <= 0.1 * len(late) + (1 if at_random else 0)
    convincing = at_random or not len(late) or likely >= max(0.8 * len(late), _ENOUGH_ARRIVALS)
    if all_shown is not None and few_seen_once and convincing:
        _fit_arrival_rate(late["first"].to_numpy(), since, period, "first shown", findings)
        initial = len(lifespans) - findings.number("items.per_day") * period.days
        # Some starting items retire before they are met, but a propensity counts them.
        findings.fit("items.initial", max(initial, logger.first_offer), "on offer at the start")
        return lifespans.with_columns(born="first", dated=is_late, new=is_late)

    days = max(period.end - since, 1e-9)
    rate = min(likely / days, len(lifespans) / period.days)
    most = len(late) / days
    others = [rate / 3, rate * 3] if rate else [min(most, _TYPICAL_TURNOVER * len(lifespans))]
    why = f"{likely:,} of the {len(late):,} items first shown late look new"
    findings.assume("items.per_day", rate, why, others)
    findings.assume("items.initial", len(lifespans) - likely, "the other items that it shows")
    consequence = "" if rate else "So the scenario has no cold start. "
    findings.warnings.append(
        "The log cannot tell a new item from an old one that is first shown late, nor count those "
        f"never shown. {consequence}{_LIST_THEM}"
    )
    return lifespans.with_columns(born="first", dated=False, new=is_late & (2 * rate > most))


def _fit_arrival_rate(
    times: Floats, since: float, period: Period, verb: str, findings: Findings
) -> None:
    """Record `items.per_day` from the times at which items arrived, with a Poisson interval."""
    count, days = len(times), period.end - since
    low, high = gammaincinv([max(count, 1e-9), count + 1], [0.025, 0.975]) / days
    findings.fit("items.per_day", count / days, f"{count:,} {verb} in {days:.3g} days", (low, high))
    if not count:
        findings.warnings.append(
            f"No new item is {verb} during the log, so the scenario has no cold start. "
            "If your feed has one, set items.per_day."
        )
        return
    grid = (
        np.linspace(since, period.end, 21) if period.has_clock else np.arange(since, period.end + 1)
    )
    so_far = np.searchsorted(np.sort(times), grid).astype(np.float64)
    labels = "New items", "Days", f"{verb.capitalize()} so far"
    fitted = (grid - since) * count / days
    findings.panels.append(Panel(*labels, grid - period.start, so_far, fitted))


def _time_all_shown(first: pl.Series, chances: pl.DataFrame, period: Period) -> float | None:
    """Return the time, if any, by which next to none of the starting items can be unseen."""
    waits = np.linspace(0.01, 0.5, 50) * period.days
    times = pl.Series(period.start + (waits if period.has_clock else np.ceil(waits)))
    seen = np.searchsorted(first, times)
    missed = np.exp(-_sum_before(chances, "promised", times))
    enough = seen * missed <= (1 - missed) * (_FALSE_ALARM + 0.01 * (len(first) - seen))
    enough &= (missed < 1) & (times < period.end).to_numpy()
    return float(times[int(enough.argmax())]) if enough.any() else None


def _sum_before(rows: pl.DataFrame, column: str, times: pl.Series) -> Floats:
    """Return the column's total over the rows before each of the times."""
    rows = rows.select("time", column).sort("time")
    totals = np.append(0, rows[column].cum_sum().to_numpy())
    return totals[np.searchsorted(rows["time"], times)]


def _find_lifetime(new: pl.DataFrame, period: Period) -> float | None:
    """Return an age in days that no new item outlives though many had time to, if there is one."""
    spans = (new["last"] - new["born"]).to_numpy()
    if len(spans) < _ENOUGH_ITEMS or not spans.any():
        return None
    longest = float(np.quantile(spans, 0.99))
    had_time = spans[period.end - new["born"].to_numpy() > 1.25 * longest]
    # Items that merely fade from a ranking trail off; a rule cuts many off at the same age.
    if len(had_time) >= _ENOUGH_ITEMS and np.quantile(had_time, 0.75) > 0.85 * longest > 0:
        return longest
    return None
