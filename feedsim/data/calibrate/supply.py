"""The catalogue: how many items there are, how fast they come, and how long they stay."""

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from feedsim.api.simulation import Floats
from feedsim.data.calibrate.period import Period
from feedsim.data.calibrate.result import Findings, Panel
from feedsim.data.calibrate.serving import Serving
from feedsim.data.calibrate.sightings import find_arrivals, find_lifetime
from feedsim.data.readers.clicks import ClickLog

TYPICAL_ITEMS, TYPICAL_TURNOVER = 2_000, 0.05
ENOUGH_ITEMS = 20
LIST_THEM = "List every item and its publication time with --items."


def fit_supply(
    log: ClickLog, frame: pl.DataFrame, period: Period | None, serving: Serving, found: Findings
) -> pl.DataFrame | None:
    """Returns when each item on offer was `born`, and whether it is `dated`, `new` and `shown`."""
    typical = TYPICAL_ITEMS * TYPICAL_TURNOVER
    found.assume("items.initial", TYPICAL_ITEMS, "the log does not show the catalogue over time")
    found.assume(
        "items.per_day", typical, "the log has no item's times", [typical / 3, typical * 3]
    )
    found.assume("items.lifetime_days", None, "no sign of a fixed lifetime")
    found.assume("items.initial_age_days", 0, "the log has no publication times")
    found.assume("items.initial_impressions", 500, "the platform knows its starting items")
    if period is None:
        if log.catalogue is not None:
            _from_dates(log.catalogue["published"].to_numpy(), found)
        return None
    time = pl.col("time")
    lives = frame.group_by("item").agg(
        pl.col("impressions").sum(), first=time.min(), last=time.max()
    )
    shows_all = serving.chances is not None
    if log.catalogue is None:
        lives = _from_sightings(lives, frame, period, serving, found)
    else:
        lives = _from_catalogue(log.catalogue.join(lives, "item", "left"), period, found)
        if not log.catalogue_is_whole and not shows_all:
            _only_those_shown(found)
    if found.values["items.lifetime_days"].basis == "assumed":
        _lifetime(find_lifetime(lives.filter("new").drop_nulls("last"), period), shows_all, found)
    if lifetime := found.number("items.lifetime_days"):
        age = found.values["items.initial_age_days"]
        if age.basis == "assumed":
            found.assume("items.initial_age_days", lifetime, "of every age, as in a steady feed")
        elif found.number("items.initial_age_days") > lifetime:
            found.fit("items.initial_age_days", lifetime, age.why)
    return lives.select("item", "born", "dated", "new", shown=pl.col("first").is_not_null())


def _from_dates(published: Floats, found: Findings) -> None:
    """Without the log's own period, the later half shows the current rate, free of stragglers."""
    since, end = float(np.quantile(published, 0.5, method="lower")), float(published.max())
    later = published[published > since]
    if len(later) >= ENOUGH_ITEMS and end - since >= 1:
        _arrivals(later, since, Period(since, end, has_clock=True), "published", found)
        days = 1 / TYPICAL_TURNOVER
        found.assume("items.initial", days * found.number("items.per_day"), f"{days:g} days' items")


def _from_catalogue(lives: pl.DataFrame, period: Period, found: Findings) -> pl.DataFrame:
    born, retired = pl.col("published"), pl.col("retired")
    # With dates alone, the items of the first day cannot be told from those that were waiting.
    since = period.start if period.has_clock else period.start + 1
    new = (born > since if period.has_clock else born >= since) & (born < period.end)
    lives = lives.with_columns(born=born, dated=True, new=new)
    starting = lives.filter(born < period.end, ~pl.col("new"), (retired > since).fill_null(True))
    found.fit("items.initial", len(starting), "items on offer when the log begins")
    if len(starting):
        ages = period.start - starting["born"].to_numpy()
        found.fit("items.initial_age_days", max(2 * ages.mean(), 0), "twice their mean age")
    _arrivals(lives.filter("new")["born"].to_numpy(), since, period, "published", found)

    ended = lives.filter(retired > since).select(retired - born).to_series().to_numpy()
    if len(ended) >= ENOUGH_ITEMS:
        median = float(np.median(ended))
        overdue = lives.filter(retired.is_null(), period.end - born > 1.5 * median)
        if len(overdue) < len(ended) / 2:
            found.fit("items.lifetime_days", median, "the median age at retirement")
    return lives.filter(
        pl.col("first").is_not_null() | (born < period.end) & (retired > since).fill_null(True)
    )


def _only_those_shown(found: Findings) -> None:
    why, per_day = "at least: the log has only the items shown", found.number("items.per_day")
    found.assume("items.initial", found.number("items.initial"), why)
    found.assume("items.per_day", per_day, why, [3 * per_day])
    found.warnings.append(
        f"Items that the logging policy never showed are not counted. {LIST_THEM}"
    )


def _from_sightings(
    lives: pl.DataFrame, frame: pl.DataFrame, period: Period, serving: Serving, found: Findings
) -> pl.DataFrame:
    at_random = serving.random.any()
    arrivals = find_arrivals(lives, frame, serving.chances, period, at_random=at_random)
    since, late = arrivals.since, pl.col("first") >= arrivals.since
    days = max(period.end - since, 1e-9)
    if arrivals.are_certain:
        _arrivals(lives.filter(late)["first"].to_numpy(), since, period, "first shown", found)
        initial = len(lives) - found.number("items.per_day") * period.days
        # Some starting items retire before they are met, but a propensity counts them.
        found.fit("items.initial", max(initial, serving.first_offer), "on offer at the start")
        return lives.with_columns(born="first", dated=late, new=late)

    rate = min(arrivals.likely / days, len(lives) / period.days)
    most = arrivals.possible / days
    others = [rate / 3, rate * 3] if rate else [min(most, TYPICAL_TURNOVER * len(lives))]
    why = f"{arrivals.likely:,} of the {arrivals.possible:,} items first shown late look new"
    found.assume("items.per_day", rate, why, others)
    found.assume("items.initial", len(lives) - arrivals.likely, "the other items that it shows")
    found.warnings.append(
        "The log cannot tell a new item from an old one that is first shown late, nor count those "
        f"never shown. {'So the scenario has no cold start. ' * (not rate)}{LIST_THEM}"
    )
    return lives.with_columns(born="first", dated=False, new=late & (2 * rate > most))


def _lifetime(days: float | None, shows_all: bool, found: Findings) -> None:
    if days and shows_all:
        found.fit("items.lifetime_days", days, "the age after which items are never shown")
    elif days:
        why = "no item is shown after this age, whether by a rule or by the ranker's choice"
        found.assume("items.lifetime_days", days, why, [None])


def _arrivals(times: Floats, since: float, period: Period, verb: str, found: Findings) -> None:
    count, days = len(times), period.end - since
    low, high = gammaincinv([max(count, 1e-9), count + 1], [0.025, 0.975]) / days
    found.fit("items.per_day", count / days, f"{count:,} {verb} in {days:.3g} days", (low, high))
    if not count:
        found.warnings.append(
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
    found.panels.append(Panel(*labels, grid - period.start, so_far, fitted))
