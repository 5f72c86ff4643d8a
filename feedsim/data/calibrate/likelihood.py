"""The likelihood of a log's clicks, with each item's latent CTR integrated out.

A click has chance ctr × position^-bias × 2^(-decay × age), and ctr follows a Beta. Integrating
the CTRs out keeps the fit valid when the logging policy reacted to the clicks in the log: an item
that was dropped after a poor start is not mistaken for one that aged.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.sparse import csr_array
from scipy.special import betaln, expit, logit

from feedsim.api.simulation import Floats
from feedsim.data.calibrate.misses import Misses

MEAN, SHAPE, BIAS, DECAY = range(4)
"""The parameters: logit of the mean, log of the Beta's a, position bias, halvings by mean age."""
# Below 0, bias and decay lift chances past 1, where the likelihood has peaks that mean nothing.
BOUNDS = [(-13.0, 7.0), (-7.0, math.log(1e4)), (0.0, 3.0), (0.0, 60.0)]
Z = 1.959964
STEP = 1e-2
AGE_BINS = 200


class Counts:
    """Impressions and clicks by item and condition. A condition is a position and an age."""

    def __init__(self, rows: pl.DataFrame) -> None:
        """`rows` has `item`, `position` (from 1), `age`, `impressions` and `clicks`."""
        age = rows["age"].to_numpy()
        # Bins are finest for young items, which change fastest.
        bins = (np.sqrt(age / (age.max() or 1)) * (AGE_BINS - 1)).astype(np.int32)
        item = rows["item"].to_physical().rank("dense").to_numpy() - 1
        positions = rows["position"].to_numpy()
        condition = pl.Series(positions * AGE_BINS + bins).rank("dense").to_numpy() - 1
        impressions, clicks = rows["impressions"].to_numpy(), rows["clicks"].to_numpy()
        self.impressions = csr_array((impressions, (item, condition)), dtype=np.float64)
        self.clicks = csr_array((clicks, (item, condition)), dtype=np.float64)
        self.clicks.eliminate_zeros()
        self.misses = self.impressions - self.clicks
        self.item_clicks, self.condition_clicks = self.clicks.sum(axis=1), self.clicks.sum(axis=0)
        shown = self.impressions.sum(axis=0)
        self.position = np.round(np.bincount(condition, positions * impressions) / shown)
        self.age = np.bincount(condition, age * impressions) / shown
        self.mean_age = float(self.age @ shown / shown.sum())

    def factors(self, bias: float, decay: float) -> Floats:
        """What each condition multiplies an item's CTR by."""
        return np.asarray(self.position**-bias * np.exp2(-decay * self.age / (self.mean_age or 1)))


@dataclass(frozen=True)
class ClickFit:
    counts: Counts
    parameters: Floats
    errors: Floats
    """Standard errors; 0 for a parameter that was left out."""
    spread_interval: tuple[float, float]
    unbounded: Floats
    """Where the parameters would lie if they had no bounds, by one step of Newton's method."""
    is_peak: bool
    """False if the search stopped short, or on a bound that no real feed is near."""

    @property
    def mean(self) -> float:
        return float(expit(self.parameters[MEAN]))

    @property
    def spread(self) -> float:
        return _spread(self.parameters)

    @property
    def beta(self) -> tuple[float, float]:
        return _beta(self.parameters)

    def interval(self, parameter: int) -> tuple[float, float]:
        value, margin = self.parameters[parameter], Z * self.errors[parameter]
        return float(value - margin), float(value + margin)

    def is_negative(self, parameter: int) -> bool:
        return bool(self.unbounded[parameter] + 3 * self.errors[parameter] < 0)


def fit_clicks(counts: Counts, terms: Sequence[int]) -> ClickFit:
    """Maximum likelihood. `terms` says which of BIAS and DECAY the model has."""
    likelihood, free = _likelihood(counts), [MEAN, SHAPE, *terms]
    pooled = (counts.item_clicks.sum() + 0.5) / (counts.impressions.sum() + 1)
    start = np.array([np.clip(logit(pooled), *BOUNDS[MEAN]), 0.5, 0.0, 0.0])

    def loss(values: Floats) -> float:
        parameters = start.copy()
        parameters[free] = values
        return -likelihood(parameters)

    # Rescaling to the counts at hand makes one tolerance serve a tiny log and a huge one.
    origin, size = loss(start[free]), len(counts.item_clicks)

    def rescaled(values: Floats) -> float:
        return (loss(values) - origin) / size

    best = start.copy()
    best[free] = minimize(
        rescaled,
        start[free],
        method="SLSQP",
        jac="3-point",
        bounds=[BOUNDS[parameter] for parameter in free],
        tol=1e-6 / size,
        options={"maxiter": 200},
    ).x
    lows, highs = np.transpose(BOUNDS)[:, free]
    slope, curvature = _derivatives(loss, best[free], lows)
    covariance = _inverse(curvature)
    errors, unbounded = np.zeros(4), best.copy()
    errors[free] = np.sqrt(np.diag(covariance))
    unbounded[free] -= covariance @ slope

    # Items may all be alike, and position and age may not matter. No other bound is an answer.
    at_low, at_high = best[free] < lows + STEP, best[free] > highs - STEP
    is_shape, is_term = np.equal(free, SHAPE), np.isin(free, terms)
    moving = ~((at_low & is_term & (slope > 0)) | (at_high & is_shape))
    left_to_gain = slope[moving] @ _inverse(curvature[np.ix_(moving, moving)]) @ slope[moving] / 2
    is_peak = left_to_gain < 0.5 and not ((at_low & ~is_term) | (at_high & ~is_shape)).any()
    spreads = _spread_interval(likelihood, best, errors)
    return ClickFit(counts, best, errors, spreads, unbounded, bool(is_peak))


def _likelihood(counts: Counts) -> Callable[[Floats], float]:
    clicks = counts.item_clicks

    @lru_cache(maxsize=8)
    def conditions(bias: float, decay: float) -> tuple[Misses, float]:
        factors = np.maximum(counts.factors(bias, decay), 1e-30)
        return Misses(counts.misses, factors), float(counts.condition_clicks @ np.log(factors))

    def likelihood(parameters: Floats) -> float:
        a, b = _beta(parameters)
        misses, constant = conditions(parameters[BIAS], parameters[DECAY])
        return constant + float((misses.integral(a + clicks, b) - betaln(a, b)).sum())

    return likelihood


def _derivatives(
    loss: Callable[[Floats], float], best: Floats, lows: Floats
) -> tuple[Floats, Floats]:
    """The gradient and the Hessian, from points that are all above `lows`."""
    size, centre = len(best), np.maximum(best, lows + 2 * STEP)
    steps = np.eye(size) * STEP
    curvature = np.zeros((size, size))
    for i, j in zip(*np.triu_indices(size), strict=True):
        corners = [(a * b, centre + a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1)]
        change = sum(sign * loss(corner) for sign, corner in corners)
        curvature[i, j] = curvature[j, i] = change / (4 * STEP**2)
    # A tiny step would measure rounding, which is large in a sum of log-gammas.
    here, short = loss(best), STEP / 10
    rises = [4 * loss(best + step) - loss(best + 2 * step) - 3 * here for step in steps / 10]
    return np.array(rises) / (2 * short), curvature


def _inverse(curvature: Floats) -> Floats:
    """A direction in which the likelihood is flat gets a huge variance, not a failed inverse."""
    sizes, directions = np.linalg.eigh(curvature)
    return np.asarray(directions / np.maximum(np.abs(sizes), 1e-4) @ directions.T)


def _spread_interval(
    likelihood: Callable[[Floats], float], best: Floats, errors: Floats
) -> tuple[float, float]:
    """By profile likelihood, which stays honest when the items may all be alike."""

    def at(mean: float, shape: float) -> Floats:
        return np.array([mean, shape, best[BIAS], best[DECAY]])

    if errors[SHAPE] < 0.1:
        margin = Z * errors[SHAPE]
        ends = [best[SHAPE] + margin, best[SHAPE] - margin]
    else:
        floor = likelihood(best) - Z**2 / 2

        def excess(shape: float) -> float:
            around = (best[MEAN] - 3, best[MEAN] + 3)
            top = minimize_scalar(lambda mean: -likelihood(at(mean, shape)), bounds=around)
            return float(-top.fun - floor)

        ends = [
            bound if excess(bound) >= 0 else brentq(excess, bound, best[SHAPE], xtol=1e-3)
            for bound in reversed(BOUNDS[SHAPE])
        ]
    low, high = (_spread(at(best[MEAN], shape)) for shape in ends)
    return (0.0 if ends[0] >= BOUNDS[SHAPE][1] else low), high


def _beta(parameters: Floats) -> tuple[float, float]:
    return math.exp(parameters[SHAPE]), math.exp(parameters[SHAPE] - parameters[MEAN])


def _spread(parameters: Floats) -> float:
    a, b = _beta(parameters)
    return math.sqrt(b / (a * (a + b + 1)))
