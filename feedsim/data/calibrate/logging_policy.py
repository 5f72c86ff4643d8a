"""Inferring how the policy behind a log chose its items, which decides what the log can prove.

Random traffic shows the items' true CTRs. A ranker that went by the log's own clicks does no harm
either. But a personalised ranker shows an item to the users who like it most, and one that knows
items beforehand hardly shows the poor ones. Both make the mean CTR look too high.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from feedsim.api.arrays import Array, Floats
from feedsim.api.policies import MINUTES_PER_DAY
from feedsim.data.calibrate.cleaning import Period, count_ids
from feedsim.data.calibrate.likelihood import BIAS, DECAY, MEAN, ClickFit, dense_numbers
from feedsim.data.calibrate.result import Findings
from feedsim.data.calibrate.tastes import is_personalised
from feedsim.data.readers.click_log import ClickLog

_WHOLE_OFFER = 0.85
"""Random traffic must draw on this share of the items on offer. Less is a shortlist."""
_FIRST_ROWS = 50
"""The number of early random rows whose propensities give the size of the starting catalogue."""
_ROWS_IN_A_MOMENT = 500
_ENOUGH_ITEMS = 30
"""With fewer items, an even spread of impressions may be no more than a ranker's top few."""
_MOST_PAIRED_ROWS = 1_000_000
"""Longer logs are sampled, for counting coincidences."""
_FOREKNOWLEDGE_Z = 3
"""The z-score at which the test of foreknowledge is conclusive."""
_USUAL_REFRESHES = 1_440, 720, 480, 360, 240, 180, 120, 60, 30, 15
"""The minutes between refreshes that are looked for. A long cycle implies shorter ones."""
_ENOUGH_CYCLES = 5
_EARLY_CLICKS = 5
"""After about this many clicks' worth of impressions, an item's record outweighs any forecast."""


@dataclass(frozen=True)
class LoggingPolicy:
    """What a log shows of the policy that served it."""

    random: pl.Series
    """Whether each row was drawn uniformly from all the items on offer."""
    chances: pl.DataFrame | None
    """Rows of `time` and the impressions `promised` then to every item on offer.

    It is None if items were not shown evenly, so that an item's absence proves nothing.
    """
    first_offer: float
    """The number of items that the first random rows were drawn from; 0 without any."""
    shortlist: str | None
    """The evidence, if the propensities are those of a draw from a few of the items."""
    is_ranked: bool
    """Whether items keep to their positions, as they do under a ranking."""
    is_personalised: bool | None
    """Whether the policy suited its items to each user, or None if the log cannot tell."""
    has_order: bool
    """Whether the log tells which of two impressions came first."""


def infer_logging_policy(
    log: ClickLog, frame: pl.DataFrame, period: Period | None, window: int
) -> LoggingPolicy:
    """Infer the policy from the log's `standard_rows` and its no-repeat `window`."""
    on_offer = _OnOffer(log, period)
    rows = frame.with_columns(time="time" if period else 0.0)
    random, shortlist = pl.repeat(False, len(frame), eager=True), None
    if log.has("propensity"):
        rows = rows.with_columns(log.frame["propensity"])
        if log.has("source"):  # A run's ranked slate is not random, even with some random slots.
            ranked = log.frame["source"].cast(pl.String).is_in(["ranker", "epsilon"])
            rows = rows.with_columns(pl.when(~ranked.fill_null(value=False)).then("propensity"))
        random, shortlist = _drawn_at_random(log, rows, on_offer, window)
    by_position, overall = (_coincidences(rows, *keys) for keys in (["position"], []))
    rate, overall_rate = _coincidence_rate(by_position), _coincidence_rate(overall)
    chances, first_offer = None, 0.0
    if period and random.any():
        drawn = rows.filter(random)
        chances = drawn.select("time", promised=pl.col("impressions") * pl.col("propensity"))
        first_offer = 1 / _median(drawn.bottom_k(_FIRST_ROWS, by="time")["propensity"])
    elif period and rate:
        items = np.average(on_offer(by_position["time"].to_numpy()), weights=by_position["pairs"])
        if items >= _ENOUGH_ITEMS and 0.8 < rate * items < 1.25:
            chances = rows.select("time", promised=pl.col("impressions") * rate)
    is_ranked = _exceeds(by_position, 1.5 * overall_rate * by_position["pairs"])
    has_order = bool(period and period.has_clock and not log.has("impressions"))
    personalised = is_personalised(log, frame.with_columns(random=random))
    return LoggingPolicy(
        random, chances, first_offer, shortlist, is_ranked, personalised, has_order
    )


class _OnOffer:
    """A function from times to the number of items on offer, by the log and any catalogue."""

    def __init__(self, log: ClickLog, period: Period | None) -> None:
        if period is None:
            listing = log.frame if log.catalogue is None else log.catalogue
            items = count_ids(listing["item"])
            self._from, self._until = np.full(items, -np.inf), np.empty(0)
            self._inner = (0.0, 0.0)
            return
        time = pl.col("time")
        lifespans = log.frame.group_by("item").agg(first=time.min(), last=time.max())
        starts, ends = lifespans["first"], lifespans["last"]
        if log.catalogue is not None:
            shown = lifespans.join(log.catalogue, "item")
            oldest = (shown["last"] - shown["published"]).max()
            listed = log.catalogue.drop_nulls("listed")
            # A catalogue need not say that items expire.
            expiry = pl.col("retired").fill_null(pl.col("published") + oldest)
            starts, ends = listed["listed"], listed.select(expiry).to_series()
        self._from, self._until = starts.sort().to_numpy(), ends.sort().to_numpy()
        # Near either end of the log, most items have not been met yet, or are not met again.
        margin = max(0.1 * period.days, 0 if period.has_clock else 1)
        self._inner = (period.start + margin, period.end - margin)

    def __call__(self, times: Floats) -> Array:
        times = np.clip(times, *self._inner)
        return np.searchsorted(self._from, times) - np.searchsorted(self._until, times)


def _drawn_at_random(
    log: ClickLog, rows: pl.DataFrame, on_offer: _OnOffer, window: int
) -> tuple[pl.Series, str | None]:
    """Return which rows were drawn from all the items on offer, and any evidence of a shortlist."""
    uncertain = (rows["propensity"] < 1).fill_null(value=False)
    none = pl.repeat(False, len(rows), eager=True)
    if not uncertain.any() or not _share_propensities(log, rows["propensity"]):
        return none, None
    drawn_from, offered = 1 / rows["propensity"], pl.Series(on_offer(rows["time"].to_numpy()))
    random = uncertain & (drawn_from + window >= _WHOLE_OFFER * offered)
    barred = _typical_barred_items(log, window)
    if not random.any() or _median(((drawn_from + barred) / offered).filter(random)) < _WHOLE_OFFER:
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


def _share_propensities(log: ClickLog, propensities: pl.Series) -> bool:
    """Return whether items that are shown together have one propensity, as in a uniform draw."""
    propensity = pl.col("propensity")
    rows = log.frame.with_columns(propensities).lazy().filter(propensity < 1)
    moments = [pl.col("request")] if log.has("request") else []
    moments.append((pl.col("time") * 24).floor() if log.has("time") else pl.col("row") // 1_000)
    for moment in moments:
        groups = rows.group_by(moment).agg(pl.len(), even=propensity.max() / propensity.min() < 1.5)
        even = groups.filter(pl.col("len") > 1).select(pl.col("even").mean()).collect().item()
        if even is not None:
            return bool(even > 0.9)
    return False


def _typical_barred_items(log: ClickLog, window: int) -> float:
    """Return the number of items that the no-repeat rule keeps from a typical request."""
    if not window or not log.has("user"):
        return window
    seen = log.frame["user"].unique_counts().to_numpy()
    return float(np.average(np.minimum(seen / 2, window), weights=seen))


def _coincidences(rows: pl.DataFrame, *keys: str, **more: pl.Expr) -> pl.DataFrame:
    """Count, by moment and keys, the `pairs` of impressions and those that show the `same` item."""
    time, shown = pl.col("time"), pl.col("impressions")
    days = rows.select(time.max() - time.min()).item()
    a_day = min(math.ceil(len(rows) / _ROWS_IN_A_MOMENT / (days or 1)), 24)
    moments = rows.lazy().with_columns(moment=(time * a_day).floor().cast(pl.Int64))
    if (every := min(len(rows) // _MOST_PAIRED_ROWS, int(days * a_day) // 5)) > 1:
        moments = moments.filter(pl.col("moment") % every == 0)
    items = moments.group_by("moment", "item", *keys).agg(shown.sum(), time.mean(), **more)
    groups = items.group_by("moment", *keys).agg(
        pl.col("time", *more).mean(),
        same=(shown * (shown - 1)).sum() / 2,
        pairs=shown.sum() * (shown.sum() - 1) / 2,
    )
    return groups.collect()


def _coincidence_rate(coincidences: pl.DataFrame) -> float:
    return float(coincidences["same"].sum()) / (float(coincidences["pairs"].sum()) or 1)


def _exceeds(coincidences: pl.DataFrame, allowed: pl.Series) -> bool:
    """Return whether pairs show the same item more often than `allowed`, beyond doubt."""
    most = float(allowed.sum())
    return float(coincidences["same"].sum()) > most + 5 * math.sqrt(most + 1)


def _median(values: pl.Series) -> float:
    return float(np.median(values.to_numpy()))


def fit_refresh(frame: pl.DataFrame, period: Period | None, findings: Findings) -> None:
    """Record how often the ranker learns, if the mix of items changes at regular moments."""
    key = "feed.refresh_minutes"
    findings.assume(key, 60, "how often your ranker learns", [15, 240])
    if not (period and period.has_clock):
        return
    rows = frame.select("time", "item", "impressions").top_k(_MOST_PAIRED_ROWS, by="time")
    item, minute = dense_numbers(rows["item"]), rows["time"].to_numpy() * MINUTES_PER_DAY
    for minutes in _USUAL_REFRESHES:
        phases = max(minutes // 60, 6)
        # A second is added, since a clock's rounding can put a moment's first rows before it.
        step = ((minute + 1 / 60) * phases // minutes).astype(np.int64)
        changes = _changes(step - step.min(), item, rows["impressions"].to_numpy())
        by_phase = [changes[phase::phases] for phase in range(phases)]
        by_phase = [values[np.isfinite(values)] for values in by_phase]
        if (cycles := min(map(len, by_phase))) < _ENOUGH_CYCLES:
            continue
        *_, second, largest = sorted(map(np.median, by_phase))
        usual = np.median(known := np.concatenate(by_phase))
        noise = 2 * np.median(abs(known - usual)) / math.sqrt(cycles)
        if largest - usual > max(5 * (second - usual), 6 * noise):
            findings.fit(key, minutes, "the mix of items changes at regular moments")
            return


def _changes(step: Array, item: Array, impressions: Floats) -> Floats:
    """Return how unlike each step's mix of items is to the next one's, from about 0 to 1."""
    cells: Any = step, item
    counts = csr_array((impressions, cells), dtype=np.float64)
    total = counts.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        own = ((counts * counts).sum(axis=1) - total) / (total * (total - 1))
        across = (counts[:-1] * counts[1:]).sum(axis=1) / (total[:-1] * total[1:])
        return np.asarray(1 - 2 * across / (own[:-1] + own[1:]))


def knew_beforehand(rows: pl.DataFrame, fit: ClickFit, frame: pl.DataFrame) -> bool:
    """Return whether the ranker favoured the good new items before their clicks could tell it.

    `rows` are the fitted impressions, and `frame` is the whole log.
    """
    (a, b), (bias, decay) = fit.beta, fit.parameters[[BIAS, DECAY]]
    halvings = decay * pl.col("age") / (fit.counts.mean_age or 1)
    weight, clicks = pl.col("weight"), pl.col("clicks")
    rows = rows.sort("time", maintain_order=True).with_columns(
        weight=pl.col("position") ** -bias * 2.0**-halvings
    )
    rows = rows.with_columns(
        turn=pl.int_range(1, pl.len() + 1).over("item"),
        trials=(weight.cum_sum() - weight).over("item"),
        earlier=(clicks.cum_sum() - clicks).over("item"),
    ).filter(pl.col("trials") < _EARLY_CLICKS / fit.mean)
    times, now = frame["time"].sort(), rows["time"]
    waited = np.searchsorted(times, now) - np.searchsorted(times, now - rows["age"])
    rows = rows.with_columns(
        expected=weight * (a + pl.col("earlier")) / (a + b + pl.col("trials")),
        pace=np.log(rows["turn"].to_numpy() / (waited + 1)),
        height=-pl.col("position").log(),
    )
    z_scores = np.array(
        [_favouritism_z(rows, "pace"), _favouritism_z(rows, "height"), _slow_start_z(rows, fit)]
    )
    return bool(max(*z_scores, z_scores.sum() / np.sqrt(len(z_scores))) > _FOREKNOWLEDGE_Z)


def _favouritism_z(rows: pl.DataFrame, favour: str) -> float:
    """Return a z-score for whether, among items with one record, the favoured get more clicks."""
    expected, record = pl.col("expected"), ("earlier", (2 * pl.col("trials").sqrt()).floor())
    edge = pl.col(favour) - ((pl.col(favour) * expected).sum() / expected.sum()).over(record)
    score, variance = rows.select(
        score=(edge * (pl.col("clicks") - expected)).sum(), variance=(edge**2 * expected).sum()
    ).row(0)
    return float(score / np.sqrt(variance + 1))


def _slow_start_z(rows: pl.DataFrame, fit: ClickFit) -> float:
    """Return a z-score for whether the first impressions, which most items get, have a low CTR."""
    common = np.quantile(rows["item"].unique_counts().to_numpy(), 0.2)
    first = rows.filter(pl.col("turn") <= common).group_by("item").agg(pl.sum("weight", "clicks"))
    expected = fit.mean * first["weight"].to_numpy()
    total = expected.sum()
    variance = total + fit.spread**2 * expected @ expected + (fit.errors[MEAN] * total) ** 2
    return float((total - first["clicks"].sum()) / np.sqrt(variance + 1))
