"""Four estimators of a target's click rate, over arrays.

Inverse propensity scoring (IPS) and its self-normalised form (SNIPS) weight the logged clicks. The
direct method (DM) averages a click model's predictions for the target. The doubly robust estimate
(DR) adds the model's weighted errors to that, and so is unbiased even if the model is wrong.

Where users stop scrolling after a click, a log holds only the slots that were reached. A target
that wins more clicks near the top has fewer of its lower slots reached, so each position must count
for as much as it would there. This takes a user's chances in different slots for unrelated. Where
users differ, the keen ones stop soonest and the estimate is too high, so its interval reaches
further down.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from feedsim.arrays import Array, Bools, Floats, Ints

CONCLUSIVE_ERRORS = 5.0
"""The number of standard errors at which a pattern in a log is taken to be real."""
# With less than these, a few heavy weights decide the estimate and hide its own variance.
MIN_EFFECTIVE_CLICKS = 50
MIN_EFFECTIVE_CLUSTERS = 20
_MOST_VARIANCE = 0.5
"""The largest variance ÷ squared mean of users' click chances that an interval allows for."""


@dataclass(frozen=True)
class RateEstimate:
    """A rate with its 95% interval. Any part that the data cannot support is None."""

    mean: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class OfflineEstimates:
    """A target's estimated CTR, with the diagnostics that say how far to trust it."""

    ips: RateEstimate
    snips: RateEstimate
    dm: RateEstimate
    """It never has an interval, since the log's noise says nothing of the model's bias."""
    dr: RateEstimate
    impressions: int
    clicks: int
    effective_sample_size: float
    """How many of the target's own impressions would be as informative: (Σw)² / Σw²."""
    effective_clicks: float
    """The effective sample size of the clicked impressions alone."""
    mean_weight: RateEstimate
    """The mean weight is near 1 if the propensities are right and the log covers the target."""
    no_interval: str | None
    """Why the estimates have no intervals, if they have none."""


class Reach(NamedTuple):
    """A correction for users who would scroll further, or less far, under the target."""

    factors: Floats
    """The factor by which each impression's weight is multiplied."""
    slots: Floats
    """Each impression's position's share of the target's impressions ÷ its share of the log's."""
    most_excess: float
    """The share by which the estimate may then still be too high."""


class Predictions(NamedTuple):
    """A click model's chances for each logged impression, made without its cluster's clicks."""

    logged: Floats
    """The chance of a click on the item that was shown."""
    target: Floats
    """The chance of a click on that slot, averaged over the items that the target puts there."""


def offline_estimates(
    clicks: Array,
    weights: Floats,
    clusters: Array | None = None,
    reach: Reach | None = None,
    predictions: Predictions | None = None,
) -> OfflineEstimates:
    """Estimate the target's clicks per impression, from one row for each logged impression.

    A row's weight is the chance that the target puts that item in that position at that request,
    divided by the logged propensity. Rows of weight 0 count too, so pass them all. Rows with the
    same value in `clusters` (user ids, usually) may depend on each other. Pass `reach` if users
    stop scrolling. Without `predictions`, DM and DR have no value.
    """
    weights, excess = (weights * reach.factors, reach.most_excess) if reach else (weights, 0.0)
    cluster = None if clusters is None else np.searchsorted(np.unique(clusters), clusters)

    def sums(values: Floats) -> Floats:
        return values if cluster is None else np.asarray(np.bincount(cluster, values), np.float64)

    earned, ones = weights * clicks, np.ones(len(weights))
    rows, weight_sums, earned_sums = sums(ones), sums(weights), sums(earned)
    effective_clicks, effective_clusters = effective_size(earned), effective_size(earned_sums)
    no_interval = _why_no_interval(effective_clicks, effective_clusters)
    freedom = None if no_interval else effective_clusters - 1
    weighted_clusters = effective_size(weight_sums)
    weight_freedom = weighted_clusters - 1 if weighted_clusters >= MIN_EFFECTIVE_CLUSTERS else None
    dm = dr = RateEstimate(None)
    if predictions:
        slots = reach.slots if reach else ones
        slot_sums, modelled = sums(slots), sums(slots * predictions.target)
        dm = _ratio(modelled, slot_sums, None)
        if weights.any():  # Otherwise nothing corrects the model, and DR would be DM in disguise.
            corrections = sums(weights * (clicks - predictions.logged))
            dr = _ratio(modelled + corrections, slot_sums, freedom, excess)
    return OfflineEstimates(
        ips=_ratio(earned_sums, rows, freedom, excess),
        snips=_ratio(earned_sums, weight_sums, freedom, excess),
        dm=dm,
        dr=dr,
        impressions=len(clicks),
        clicks=int(clicks.sum()),
        effective_sample_size=effective_size(weights),
        effective_clicks=effective_clicks,
        mean_weight=_ratio(weight_sums, rows, weight_freedom),
        no_interval=no_interval,
    )


def target_reach(position: Ints, is_last: Bools, clicks: Array, weights: Floats) -> Reach | None:
    """Return the correction for scrolling, or None if the log shows no stopping after clicks.

    Positions count from 0, and `is_last` marks the lowest logged impression of each slate.
    """

    def total(values: Array) -> Floats:
        return np.bincount(position, values).astype(float)

    def share(part: Floats, whole: Floats) -> Floats:
        return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)

    rows, clicked, ended = total(np.ones(len(position))), total(clicks), total(is_last)
    ended_by_click = total(is_last * clicks)
    # The Cochran–Mantel–Haenszel test, with the positions for strata.
    excess = (ended_by_click - clicked * share(ended, rows)).sum()
    variance = share(clicked * (rows - clicked) * ended * (rows - ended), rows**2 * (rows - 1))
    if not weights.any() or excess <= CONCLUSIVE_ERRORS * np.sqrt(variance.sum()):
        return None

    target_ctr, matched = share(total(weights * clicks), total(weights)), total(weights) > 0
    after_none = share(ended - ended_by_click, rows - clicked)
    stops = target_ctr * share(ended_by_click, clicked) + (1 - target_ctr) * after_none
    reach, without_clicks = (
        np.append(1, np.cumprod(1 - chances)[:-1]) * matched for chances in (stops, after_none)
    )
    # Below the top, weights need not average 1: whether a slot is reached tells of its slate.
    factors = share(reach / reach.sum(), total(weights) / rows.sum())
    slots = share(reach / reach.sum(), rows / rows.sum())
    most_excess = _MOST_VARIANCE * max(without_clicks.sum() / reach.sum() - 1, 0)
    return Reach(factors[position], slots[position], most_excess)


def effective_size(weights: Floats) -> float:
    """Return the number of equal weights that would average as precisely as these."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


def _why_no_interval(effective_clicks: float, effective_clusters: float) -> str | None:
    if round(effective_clicks) < MIN_EFFECTIVE_CLICKS:
        return (
            f"Too few clicks for an interval: the log is too sparse, with {effective_clicks:.0f} "
            f"effective clicks where about {MIN_EFFECTIVE_CLICKS} are needed."
        )
    if round(effective_clusters) < MIN_EFFECTIVE_CLUSTERS:
        return (
            f"Too few users for an interval: the clicks come from {effective_clusters:.0f} "
            f"effective users where about {MIN_EFFECTIVE_CLUSTERS} are needed."
        )
    return None


def _ratio(
    above: Floats, below: Floats, freedom: float | None, excess: float = 0.0
) -> RateEstimate:
    """Return Σ above / Σ below over independent clusters, with the delta method's interval.

    The interval also covers an estimate that is too high by the share `excess`.
    """
    if not below.any():
        return RateEstimate(None)
    mean = float(above.sum() / below.sum())
    if freedom is None or mean <= 0:  # Only DR can be negative.
        return RateEstimate(mean)
    residuals = above - mean * below
    error = np.sqrt(residuals @ residuals * len(above) / (len(above) - 1)) / below.sum()
    # Sums of rare weighted clicks are skewed, and nearer to normal on a log scale.
    factor = float(np.exp(stdtrit(freedom, 0.975) * error / mean))
    return RateEstimate(mean, mean / factor / (1 + excess), mean * factor)
