"""Intervals and tests over seeds. Policies meet the same worlds, so differences are paired."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np
from scipy.special import stdtr, stdtrit

from feedsim.arrays import Floats

LEVEL = 0.05
PerSeed = Sequence[float | None]


class Interval(TypedDict):
    mean: float | None
    low: float | None
    high: float | None


class Estimate(Interval):
    values: list[float | None]
    vs_baseline: Interval


def interval(values: PerSeed) -> Interval:
    """The mean of the seeds that have a value, with its 95% Student-t interval."""
    known = np.array([value for value in values if value is not None], float)
    if len(known) < 2:
        return Interval(mean=float(known[0]) if len(known) else None, low=None, high=None)
    mean = float(known.mean())
    reach = float(stdtrit(len(known) - 1, 1 - LEVEL / 2) * known.std(ddof=1) / np.sqrt(len(known)))
    return Interval(mean=mean, low=mean - reach, high=mean + reach)


def differences(values: PerSeed, others: PerSeed) -> list[float | None]:
    return [None if a is None or b is None else a - b for a, b in zip(values, others, strict=True)]


def estimate(values: PerSeed, baseline: PerSeed) -> Estimate:
    paired = interval(differences(values, baseline))
    return Estimate(**interval(values), values=list(values), vs_baseline=paired)


def paired_p_value(values: PerSeed, others: PerSeed) -> float:
    """The two-sided paired t-test. With under two pairs nothing can be told, and it is 1."""
    gaps = np.array([gap for gap in differences(values, others) if gap is not None], float)
    if len(gaps) < 2 or not gaps.any():
        return 1.0
    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return float(2 * stdtr(len(gaps) - 1, -abs(gaps.mean()) / error)) if error else 0.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction for testing several things at once."""
    order = np.argsort(p_values)
    stepped = np.array(p_values, float)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return corrected.tolist()


def leaders(values: Mapping[str, PerSeed], higher_is_better: bool = True) -> list[str]:
    """Those that may be the best, the best by mean first. It holds every true best 95% of the time.

    Which option leads is itself a matter of luck, so the tests must allow for every pair. While s
    options are left, the most clearly beaten goes if it loses a one-sided paired t-test at
    5% ÷ s(s - 1). So hopeless options cost no power, and two get the usual two-sided test.
    """
    means = {name: mean for name in values if (mean := interval(values[name])["mean"]) is not None}
    ranked = sorted(means, key=lambda name: means[name], reverse=higher_is_better)
    table = np.array([values[name] for name in ranked], float) * (1 if higher_is_better else -1)
    doubt = {name: _p_no_worse(table[row], table[:row]) for row, name in enumerate(ranked) if row}
    for name in sorted(doubt, key=lambda name: doubt[name]):
        if doubt[name] * len(ranked) * (len(ranked) - 1) >= LEVEL:
            break
        ranked.remove(name)
    return ranked


def _p_no_worse(own: Floats, others: Floats) -> float:
    """The least one-sided p-value against any of the others, each a row of seeds with NaN gaps."""
    gaps = others - own
    pairs = np.count_nonzero(~np.isnan(gaps), axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(gaps, axis=1) / pairs
        error = np.sqrt(np.nansum((gaps - mean[:, None]) ** 2, axis=1) / (pairs - 1) / pairs)
        return float(np.nan_to_num(stdtr(pairs - 1, -mean / error), nan=1).min())
