"""Inverse propensity scoring (IPS) and its self-normalised form (SNIPS), over arrays."""

import numpy as np
from scipy.special import stdtrit

from feedsim.arrays import Array, Floats
from feedsim.studies.evaluate.result import OfflineEstimates, RateEstimate
from feedsim.studies.evaluate.scrolling import Reach

# With less than this, a few heavy weights decide the estimate and hide its own variance.
MIN_EFFECTIVE_CLICKS = 50
MIN_EFFECTIVE_CLUSTERS = 20


def estimate(
    clicks: Array, weights: Floats, clusters: Array | None = None, reach: Reach | None = None
) -> OfflineEstimates:
    """The target's clicks per impression, from one row for each logged impression.

    A row's weight is the chance that the target puts that item in that position at that request,
    divided by the logged propensity. Rows of weight 0 count too, so pass them all. Rows with the
    same value in `clusters` (user ids, usually) may depend on each other. Pass `reach` if users
    stop scrolling.
    """
    weights, excess = (weights * reach.factors, reach.most_excess) if reach else (weights, 0.0)
    earned = weights * clicks
    if clusters is None:
        rows, weight_sums, earned_sums = np.ones(len(weights)), weights, earned
    else:
        cluster = np.searchsorted(np.unique(clusters), clusters)
        rows = np.bincount(cluster).astype(np.float64)
        weight_sums = np.asarray(np.bincount(cluster, weights), np.float64)
        earned_sums = np.asarray(np.bincount(cluster, earned), np.float64)

    effective_clicks, effective_clusters = effective_size(earned), effective_size(earned_sums)
    no_interval = _shortage(effective_clicks, effective_clusters)
    freedom = None if no_interval else effective_clusters - 1
    weighted_clusters = effective_size(weight_sums)
    weight_freedom = weighted_clusters - 1 if weighted_clusters >= MIN_EFFECTIVE_CLUSTERS else None
    return OfflineEstimates(
        ips=_ratio(earned_sums, rows, freedom, excess),
        snips=_ratio(earned_sums, weight_sums, freedom, excess),
        impressions=len(clicks),
        clicks=int(clicks.sum()),
        effective_sample_size=effective_size(weights),
        effective_clicks=effective_clicks,
        mean_weight=_ratio(weight_sums, rows, weight_freedom),
        no_interval=no_interval,
    )


def effective_size(weights: Floats) -> float:
    """The number of equal weights that would average as precisely as these."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


def _shortage(effective_clicks: float, effective_clusters: float) -> str | None:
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
    """Σ above / Σ below over independent clusters, with the delta method's interval.

    The interval also covers an estimate that is too high by the share `excess`.
    """
    if not below.any():
        return RateEstimate(None)
    mean = float(above.sum() / below.sum())
    if freedom is None:
        return RateEstimate(mean)
    residuals = above - mean * below
    error = np.sqrt(residuals @ residuals * len(above) / (len(above) - 1)) / below.sum()
    # Sums of rare weighted clicks are skewed, and nearer to normal on a log scale.
    factor = float(np.exp(stdtrit(freedom, 0.975) * error / mean))
    return RateEstimate(mean, mean / factor / (1 + excess), mean * factor)
