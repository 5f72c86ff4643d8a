"""How the log's items were served: at random, evenly, from a shortlist, or by a ranking."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from feedsim.api.simulation import Array, Floats
from feedsim.data.calibrate.period import Period
from feedsim.data.readers.clicks import ClickLog

# Random traffic must draw on this share of the items on offer. Less is a choice among them.
WHOLE_OFFER = 0.85
FIRST_ROWS, ROWS_IN_A_MOMENT, MOST_ROWS = 50, 500, 1_000_000
# With fewer items, an even spread may be no more than a ranker's top few.
ENOUGH_ITEMS = 30


@dataclass(frozen=True)
class Serving:
    random: pl.Series
    """Whether each row was drawn uniformly from all the items on offer."""
    chances: pl.DataFrame | None
    """`time`, and the impressions `promised` then to every item on offer. None if there is no
    such promise, so that an item's absence proves nothing."""
    first_offer: float
    """The number of items that the first random rows were drawn from; 0 without any."""
    shortlist: str | None
    """The evidence, if the propensities are those of a draw from a few of the items."""
    is_ranked: bool
    """Whether items keep to their positions."""
    has_order: bool
    """Whether the log tells which of two impressions came first."""


def study_serving(
    log: ClickLog, frame: pl.DataFrame, period: Period | None, window: int
) -> Serving:
    """`frame` has the log's rows with `impressions` and `position`; `window` bars repeats."""
    on_offer = _OnOffer(log, period)
    rows = frame.with_columns(time="time" if period else 0.0)
    random, shortlist = pl.repeat(False, len(frame), eager=True), None
    if log.has("propensity"):
        rows = rows.with_columns(_of_whole_slates(log))
        random, shortlist = _drawn_at_random(log, rows, on_offer, window)
    by_position, overall = (_coincidences(rows, *keys) for keys in (["position"], []))
    rate, overall_rate = _rate(by_position), _rate(overall)
    chances, first_offer = None, 0.0
    if period and random.any():
        promised = pl.col("impressions") * pl.col("propensity")
        chances = rows.filter(random).select("time", promised=promised)
        first_offer = 1 / _median(rows.filter(random).bottom_k(FIRST_ROWS, by="time")["propensity"])
    elif period and rate:
        items = np.average(on_offer(by_position["time"].to_numpy()), weights=by_position["pairs"])
        if items >= ENOUGH_ITEMS and 0.8 < rate * items < 1.25:
            chances = rows.select("time", promised=pl.col("impressions") * rate)
    is_ranked = _exceeds(by_position, 1.5 * overall_rate * by_position["pairs"])
    has_order = bool(period and period.has_clock and not log.has("impressions"))
    return Serving(random, chances, first_offer, shortlist, is_ranked, has_order)


class _OnOffer:
    """The number of items on offer at given times, as far as the log and catalogue show."""

    def __init__(self, log: ClickLog, period: Period | None) -> None:
        if period is None:
            listing = log.frame if log.catalogue is None else log.catalogue
            items = listing["item"].to_physical().sort().n_unique()
            self._from, self._until = np.full(items, -np.inf), np.empty(0)
            self._inner = (0.0, 0.0)
            return
        time = pl.col("time")
        lives = log.frame.group_by("item").agg(first=time.min(), last=time.max())
        starts, ends = lives["first"], lives["last"]
        if log.catalogue is not None:
            shown = lives.join(log.catalogue, "item")
            oldest = (shown["last"] - shown["published"]).max()
            listed = log.catalogue.drop_nulls("listed")
            # A catalogue need not say that items expire.
            expiry = pl.col("retired").fill_null(pl.col("published") + oldest)
            starts, ends = listed["listed"], listed.select(expiry).to_series()
        self._from, self._until = starts.sort().to_numpy(), ends.sort().to_numpy()
        # Near either end of the log, most items have not been met yet, or are not met again.
        first = period.start + max(0.1 * period.days, not period.has_clock)
        self._inner = (first, period.end - max(0.1 * period.days, not period.has_clock))

    def __call__(self, times: Floats) -> Array:
        times = np.clip(times, *self._inner)
        return np.searchsorted(self._from, times) - np.searchsorted(self._until, times)


def _of_whole_slates(log: ClickLog) -> pl.Series:
    """The propensities, but for those of a run's ranked slates with some random slots."""
    if not log.has("source"):
        return log.frame["propensity"]
    ranked = pl.col("source").cast(pl.String).is_in(["ranker", "epsilon"]).fill_null(value=False)
    return log.frame.select(pl.when(~ranked).then("propensity")).to_series()


def _drawn_at_random(
    log: ClickLog, rows: pl.DataFrame, on_offer: _OnOffer, window: int
) -> tuple[pl.Series, str | None]:
    uncertain = (rows["propensity"] < 1).fill_null(value=False)
    none = uncertain & False
    if not uncertain.any() or not _share_propensities(log):
        return none, None
    drawn_from, offered = 1 / rows["propensity"], pl.Series(on_offer(rows["time"].to_numpy()))
    random = uncertain & (drawn_from + window >= WHOLE_OFFER * offered)
    barred = _barred(log, window)
    if not random.any() or _median(((drawn_from + barred) / offered).filter(random)) < WHOLE_OFFER:
        return none, (
            f"1 ÷ propensity is {_median(drawn_from.filter(uncertain)):,.0f}, with about "
            f"{_median(offered.filter(uncertain)):,.0f} items on offer"
        )
    same = _coincidences(rows.filter(random), "position", chance=pl.col("propensity").mean())
    if _exceeds(same, 1.25 * same["chance"] * same["pairs"]):
        log.notes.append(
            "The propensities are not used: the same items come up far more often than they allow."
        )
        return none, None
    return random, None


def _share_propensities(log: ClickLog) -> bool:
    """Whether the items that are shown together have one propensity, as in a uniform draw."""
    propensity = pl.col("propensity")
    rows = log.frame.with_columns(_of_whole_slates(log)).lazy().filter(propensity < 1)
    moments = [pl.col("request")] if log.has("request") else []
    moments.append((pl.col("time") * 24).floor() if log.has("time") else pl.col("row") // 1_000)
    for moment in moments:
        groups = rows.group_by(moment).agg(pl.len(), even=propensity.max() / propensity.min() < 1.5)
        even = groups.filter(pl.col("len") > 1).select(pl.col("even").mean()).collect().item()
        if even is not None:
            return bool(even > 0.9)
    return False


def _barred(log: ClickLog, window: int) -> float:
    """The items that the no-repeat rule keeps from a typical request."""
    if not window or not log.has("user"):
        return window
    seen = log.frame["user"].unique_counts().to_numpy()
    return float(np.average(np.minimum(seen / 2, window), weights=seen))


def _coincidences(rows: pl.DataFrame, *keys: str, **more: pl.Expr) -> pl.DataFrame:
    """For each moment and key: the `pairs` of impressions, and how many show the `same` item."""
    time, shown = pl.col("time"), pl.col("impressions")
    days = rows.select(time.max() - time.min()).item()
    a_day = min(math.ceil(len(rows) / ROWS_IN_A_MOMENT / (days or 1)), 24)
    moments = rows.lazy().with_columns(moment=(time * a_day).floor().cast(pl.Int64))
    if (every := min(len(rows) // MOST_ROWS, int(days * a_day) // 5)) > 1:
        moments = moments.filter(pl.col("moment") % every == 0)
    items = moments.group_by("moment", "item", *keys).agg(shown.sum(), time.mean(), **more)
    groups = items.group_by("moment", *keys).agg(
        pl.col("time", *more).mean(),
        same=(shown * (shown - 1)).sum() / 2,
        pairs=shown.sum() * (shown.sum() - 1) / 2,
    )
    return groups.collect()


def _rate(coincidences: pl.DataFrame) -> float:
    return float(coincidences["same"].sum()) / (float(coincidences["pairs"].sum()) or 1)


def _exceeds(coincidences: pl.DataFrame, allowed: pl.Series) -> bool:
    most = float(allowed.sum())
    return float(coincidences["same"].sum()) > most + 5 * math.sqrt(most + 1)


def _median(values: pl.Series) -> float:
    return float(np.median(values.to_numpy()))
