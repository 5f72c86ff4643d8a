"""The likelihood of a log's clicks, with each item's latent CTR integrated out.

A click has chance ctr × position^-bias × 2^(-decay × age), and ctr follows a Beta. Integrating
the CTRs out keeps the fit valid when the logging policy reacted to the clicks in the log: an item
that was dropped after a poor start is not mistaken for one that aged.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.sparse import csr_array
from scipy.special import betaln, expit, logit

from feedsim.api.arrays import Array, Floats

MEAN, SHAPE, BIAS, DECAY = range(4)
"""The parameters: logit of the mean, log of the Beta's a, position bias, halvings by mean age."""
# Below 0, bias and decay lift chances past 1, where the likelihood has peaks that mean nothing.
_BOUNDS = [(-13.0, 7.0), (-7.0, math.log(1e4)), (0.0, 3.0), (0.0, 60.0)]
_Z_95 = 1.959964
_STEP = 1e-2
"""The step in each parameter for numerical derivatives."""
_AGE_BINS, _MOMENTS = 200, 7


class Counts:
    """Sparse impressions and clicks, shaped (items, conditions).

    A condition is a position and age.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        """Sum rows of `item`, `position` (from 1), `age` in days, `impressions` and `clicks`."""
        age = rows["age"].to_numpy()
        # Bins are finest for young items, which change fastest.
        bins = (np.sqrt(age / (age.max() or 1)) * (_AGE_BINS - 1)).astype(np.int32)
        item = dense_numbers(rows["item"])
        positions = rows["position"].to_numpy()
        condition = dense_numbers(pl.Series(positions * _AGE_BINS + bins))
        impressions, clicks = rows["impressions"].to_numpy(), rows["clicks"].to_numpy()
        cells: Any = item, condition  # SciPy's stubs want arrays that are typed as 1-D.
        self.impressions = csr_array((impressions, cells), dtype=np.float64)
        self.clicks = csr_array((clicks, cells), dtype=np.float64)
        self.clicks.eliminate_zeros()
        self.misses = self.impressions - self.clicks
        self.item_clicks, self.condition_clicks = self.clicks.sum(axis=1), self.clicks.sum(axis=0)
        shown = self.impressions.sum(axis=0)
        self.position = np.round(np.bincount(condition, positions * impressions) / shown)
        self.age = np.bincount(condition, age * impressions) / shown
        self.mean_age = float(self.age @ shown / shown.sum())

    def factors(self, bias: float, decay: float) -> Floats:
        """Return the factor by which each condition multiplies an item's CTR."""
        return np.asarray(self.position**-bias * np.exp2(-decay * self.age / (self.mean_age or 1)))


@dataclass(frozen=True)
class ClickFit:
    """A maximum-likelihood fit. Its arrays are indexed by MEAN, SHAPE, BIAS and DECAY."""

    counts: Counts
    parameters: Floats
    errors: Floats
    """The standard errors, with 0 for a parameter that was left out."""
    spread_interval: tuple[float, float]
    unbounded: Floats
    """Where the parameters would lie if they had no bounds, by one step of Newton's method."""
    is_peak: bool
    """Whether the search converged, and not on a bound that no real feed is near."""

    @property
    def mean(self) -> float:
        return float(expit(self.parameters[MEAN]))

    @property
    def spread(self) -> float:
        return _spread(self.parameters)

    @property
    def beta(self) -> tuple[float, float]:
        return _beta(self.parameters)

    @property
    def exposure(self) -> Floats:
        """Each item's impressions, in units of one for a brand-new item in the top slot."""
        factors = self.counts.factors(self.parameters[BIAS], self.parameters[DECAY])
        return np.asarray(self.counts.impressions @ factors)

    def interval(self, parameter: int) -> tuple[float, float]:
        """Return a parameter's 95% interval."""
        value, margin = self.parameters[parameter], _Z_95 * self.errors[parameter]
        return float(value - margin), float(value + margin)

    def is_negative(self, parameter: int) -> bool:
        """Return whether the parameter would lie clearly below 0 if it had no bounds."""
        return bool(self.unbounded[parameter] + 3 * self.errors[parameter] < 0)


def fit_clicks(counts: Counts, terms: Sequence[int]) -> ClickFit:
    """Fit the model by maximum likelihood. `terms` says which of BIAS and DECAY it has."""
    likelihood, free = _log_likelihood(counts), [MEAN, SHAPE, *terms]
    pooled = (counts.item_clicks.sum() + 0.5) / (counts.impressions.sum() + 1)
    start = np.array([np.clip(logit(pooled), *_BOUNDS[MEAN]), 0.5, 0.0, 0.0])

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
        bounds=[_BOUNDS[parameter] for parameter in free],
        tol=1e-6 / size,
        options={"maxiter": 200},
    ).x
    lows, highs = np.transpose(_BOUNDS)[:, free]
    slope, curvature = _derivatives(loss, best[free], lows)
    covariance = _inverse(curvature)
    errors, unbounded = np.zeros(4), best.copy()
    errors[free] = np.sqrt(np.diag(covariance))
    unbounded[free] -= covariance @ slope

    # Items may all be alike, and position and age may not matter. No other bound is an answer.
    at_low, at_high = best[free] < lows + _STEP, best[free] > highs - _STEP
    is_shape, is_term = np.equal(free, SHAPE), np.isin(free, terms)
    moving = ~((at_low & is_term & (slope > 0)) | (at_high & is_shape))
    left_to_gain = slope[moving] @ _inverse(curvature[np.ix_(moving, moving)]) @ slope[moving] / 2
    is_peak = left_to_gain < 0.5 and not ((at_low & ~is_term) | (at_high & ~is_shape)).any()
    spreads = _spread_interval(likelihood, best, errors)
    return ClickFit(counts, best, errors, spreads, unbounded, bool(is_peak))


def dense_numbers(ids: pl.Series) -> Array:
    """Return a number for each id, counting the distinct ones from 0."""
    return np.asarray(ids.to_physical().rank("dense") - 1)


def _log_likelihood(counts: Counts) -> Callable[[Floats], float]:
    """Return the log likelihood of the counts, as a function of all four parameters."""
    clicks = counts.item_clicks

    @lru_cache(maxsize=8)
    def conditions(bias: float, decay: float) -> tuple[NonClicks, float]:
        factors = np.maximum(counts.factors(bias, decay), 1e-30)
        return NonClicks(counts.misses, factors), float(counts.condition_clicks @ np.log(factors))

    def likelihood(parameters: Floats) -> float:
        a, b = _beta(parameters)
        misses, constant = conditions(parameters[BIAS], parameters[DECAY])
        return constant + float((misses.integral(a + clicks, b) - betaln(a, b)).sum())

    return likelihood


class NonClicks:
    """The chance of all of each item's unclicked impressions, as a function of its CTR.

    That is the product of (1 - factor × ctr) over them. It is kept as `count` misses at one common
    `factor`, which is right to second order in the CTR, and a power series for the rest.
    """

    def __init__(self, by_condition: "csr_array[np.float64]", factors: Floats) -> None:
        self._plain = bool((factors == 1).all())
        orders = np.arange(1, _MOMENTS + 1)
        sums = np.ascontiguousarray((by_condition @ factors[:, None] ** orders).T)
        self._factor = np.divide(sums[1], sums[0], out=np.ones(sums.shape[1]), where=sums[0] > 0)
        self._count = sums[0] / self._factor
        self._rest, common = [], sums[1]
        for order in range(3, _MOMENTS + 1):
            common = common * self._factor
            self._rest.append((order, common - sums[order - 1]))

    def integral(self, a: Floats, b: float) -> Floats:
        """Return the log of each item's product, integrated against x^(a-1) (1-x)^(b-1).

        It is exact where all factors are 1. Otherwise the product is replaced by the power of (1 -
        x) that touches it at the posterior mean, and the gap in curvature is added back.
        """
        power = self._count * self._factor
        if self._plain:
            return np.asarray(betaln(a, b + power))
        for _ in range(3):
            x = np.minimum(a / (a + b + power), 0.999 / np.maximum(self._factor, 1))
            value, slope, curvature = self._logarithm(x)
            power = np.maximum(-slope * (1 - x), 0)
        variance = x * (1 - x) / (a + b + power + 1)
        gap = value - power * np.log1p(-x) + (curvature + power / (1 - x) ** 2) * variance / 2
        return np.asarray(betaln(a, b + power) + gap)

    def _logarithm(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the log of the product at x, with its first two derivatives."""
        rate = self._factor / (1 - self._factor * x)
        value = self._count * np.log1p(-self._factor * x)
        slope, curvature = -self._count * rate, -self._count * rate**2
        lower = x
        for order, coefficient in self._rest:
            term = coefficient * lower
            value += term * x * x / order
            slope += term * x
            curvature += term * (order - 1)
            lower = lower * x
        return value, slope, curvature


def _derivatives(
    loss: Callable[[Floats], float], best: Floats, lows: Floats
) -> tuple[Floats, Floats]:
    """Return the loss's gradient and Hessian at `best`, using only points above `lows`."""
    size, centre = len(best), np.maximum(best, lows + 2 * _STEP)
    steps = np.eye(size) * _STEP
    curvature = np.zeros((size, size))
    for i, j in zip(*np.triu_indices(size), strict=True):
        corners = [(a * b, centre + a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1)]
        change = sum(sign * loss(corner) for sign, corner in corners)
        curvature[i, j] = curvature[j, i] = change / (4 * _STEP**2)
    # A tiny step would measure rounding, which is large in a sum of log-gammas.
    here, short = loss(best), _STEP / 10
    rises = [4 * loss(best + step) - loss(best + 2 * step) - 3 * here for step in steps / 10]
    return np.array(rises) / (2 * short), curvature


def _inverse(curvature: Floats) -> Floats:
    """Invert a Hessian. A flat direction gets a huge variance, instead of making it fail."""
    sizes, directions = np.linalg.eigh(curvature)
    return np.asarray(directions / np.maximum(np.abs(sizes), 1e-4) @ directions.T)


def _spread_interval(
    likelihood: Callable[[Floats], float], best: Floats, errors: Floats
) -> tuple[float, float]:
    """Return the spread's 95% interval, by profile likelihood if the items may all be alike."""

    def at(mean: float, shape: float) -> Floats:
        return np.array([mean, shape, best[BIAS], best[DECAY]])

    if errors[SHAPE] < 0.1:
        margin = _Z_95 * errors[SHAPE]
        ends = [best[SHAPE] + margin, best[SHAPE] - margin]
    else:
        floor = likelihood(best) - _Z_95**2 / 2

        def excess(shape: float) -> float:
            around = (best[MEAN] - 3, best[MEAN] + 3)
            top = minimize_scalar(lambda mean: -likelihood(at(mean, shape)), bounds=around)
            return float(-top.fun - floor)

        ends = [
            bound if excess(bound) >= 0 else brentq(excess, bound, best[SHAPE], xtol=1e-3)
            for bound in reversed(_BOUNDS[SHAPE])
        ]
    low, high = (_spread(at(best[MEAN], shape)) for shape in ends)
    return (0.0 if ends[0] >= _BOUNDS[SHAPE][1] else low), high


def _beta(parameters: Floats) -> tuple[float, float]:
    return math.exp(parameters[SHAPE]), math.exp(parameters[SHAPE] - parameters[MEAN])


def _spread(parameters: Floats) -> float:
    """Return the standard deviation of the items' CTRs, divided by their mean."""
    a, b = _beta(parameters)
    return math.sqrt(b / (a * (a + b + 1)))
