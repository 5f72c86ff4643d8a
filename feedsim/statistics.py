"""Confidence intervals and significance tests over seeds.

On each seed every policy meets the same world, so differences are paired by seed. A difference is
"clear" if it is significant at 5%, after a correction for the number of differences shown with it.
Where seeds are added and the tests made again, each of the `looks` gets an equal part of the 5%.
"""

from collections.abc import Mapping, Sequence
from typing import TypedDict, TypeVar

import numpy as np
from scipy.special import stdtr, stdtrit

from feedsim.arrays import Floats

LEVEL = 0.05
K = TypeVar("K")
PerSeed = Sequence[float | None]
"""One value for each seed, or None for a seed that has no value."""


class Interval(TypedDict):
    """A mean and its 95% interval. The mean needs one value, and the ends need two."""

    mean: float | None
    low: float | None
    high: float | None


NO_INTERVAL = Interval(mean=None, low=None, high=None)


class Series(Interval):
    """An interval together with the values, one for each seed, that it summarises."""

    values: list[float | None]


class Estimate(Series):
    """One policy's series for a metric, and its paired difference from the baseline's."""

    vs_baseline: Interval


def interval(values: PerSeed) -> Interval:
    """Return the mean of the seeds that have a value, with its 95% Student-t interval."""
    known = _known(values)
    if len(known) < 2:
        return Interval(mean=float(known[0]) if len(known) else None, low=None, high=None)
    mean = float(known.mean())
    reach = float(stdtrit(len(known) - 1, 1 - LEVEL / 2) * known.std(ddof=1) / np.sqrt(len(known)))
    return Interval(mean=mean, low=mean - reach, high=mean + reach)


def series(values: PerSeed) -> Series:
    return Series(**interval(values), values=list(values))


def estimate(values: PerSeed, baseline: PerSeed) -> Estimate:
    return Estimate(**series(values), vs_baseline=interval(differences(values, baseline)))


def estimates(
    runs: Mapping[str, Sequence[Mapping[str, float | None]]], baseline: str
) -> dict[str, dict[str, Estimate]]:
    """Return estimates by policy and metric, given each policy's run summaries in seed order.

    A policy that stopped early has no value on the later seeds.
    """
    seeds = max(map(len, runs.values()))

    def values(policy: str, metric: str) -> PerSeed:
        return padded([run[metric] for run in runs[policy]], seeds)

    return {
        policy: {name: estimate(values(policy, name), values(baseline, name)) for name in first}
        for policy, (first, *_) in runs.items()
    }


def padded(values: PerSeed, seeds: int) -> list[float | None]:
    """Return the values of the first seeds, with None for the rest of `seeds`."""
    return [*values, *[None] * (seeds - len(values))]


def differences(values: PerSeed, others: PerSeed) -> list[float | None]:
    """Subtract `others` from `values` seed by seed. A difference is None if either side is."""
    return [None if a is None or b is None else a - b for a, b in zip(values, others, strict=True)]


def relative(gap: Interval, base: float) -> Interval:
    """Divide an interval by `base`. If that is negative, the ends change places."""
    mean, low, high = (
        None if end is None else end / base for end in (gap["mean"], gap["low"], gap["high"])
    )
    if base < 0:
        low, high = high, low
    return Interval(mean=mean, low=low, high=high)


def gap_interval(gaps: PerSeed) -> Interval:
    """Return the interval by which paired differences are tested.

    Two counts are often equal by chance, which is no sign that they have no noise. So two equal
    differences get no interval, unless both are zero.
    """
    gap = interval(gaps)
    if count_known(gaps) == 2 and gap["low"] == gap["high"] != 0:
        return Interval(mean=gap["mean"], low=None, high=None)
    return gap


def widened(gap: Interval, seeds: int, picked_from: int) -> Interval:
    """Widen a 95% interval by Bonferroni's rule, for one of `picked_from` results or looks."""
    mean, high = gap["mean"], gap["high"]
    if mean is None or high is None or picked_from == 1:
        return gap
    usual, strict = stdtrit(seeds - 1, 1 - LEVEL / 2 / np.array([1, picked_from]))
    reach = float((high - mean) * strict / usual)
    return Interval(mean=mean, low=mean - reach, high=mean + reach)


def standard_error(values: PerSeed) -> float:
    """Return the standard error of the mean, or 0 with fewer than two values."""
    known = _known(values)
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else 0.0


def count_known(values: PerSeed) -> int:
    return sum(value is not None for value in values)


def clear_sign(gap: Interval) -> int:
    """Test a single difference: return 1 or -1 if its interval excludes zero, and otherwise 0."""
    low, high = gap["low"], gap["high"]
    return 0 if low is None or high is None else (low > 0) - (high < 0)


def clear_signs(
    gaps: Mapping[K, Interval], seeds: int | Mapping[K, int], looks: int = 1
) -> dict[K, int]:
    """Test differences that are shown together: return 1 or -1 for a clear one, and otherwise 0.

    `seeds` is the number of seeds behind each interval. The t-tests get Holm's correction, so the
    chance that luck alone makes any of them clear is 5%.
    """
    p_values: dict[K, float] = {}
    for key, gap in gaps.items():
        if (mean := gap["mean"]) is not None and gap["high"] is not None:
            freedom = (seeds if isinstance(seeds, int) else seeds[key]) - 1
            if error := (gap["high"] - mean) / stdtrit(freedom, 1 - LEVEL / 2):
                p_values[key] = float(2 * stdtr(freedom, -abs(mean) / error))
            else:
                p_values[key] = 0.0 if mean else 1.0
    corrected = dict(zip(p_values, holm([p * looks for p in p_values.values()]), strict=True))
    return {key: clear_sign(gaps[key]) if corrected.get(key, 1) < LEVEL else 0 for key in gaps}


def signs_of(gaps: Mapping[K, PerSeed], looks: int = 1) -> dict[K, int]:
    """Apply `clear_signs` to differences that are given seed by seed."""
    seeds = {key: count_known(values) for key, values in gaps.items()}
    return clear_signs({key: gap_interval(values) for key, values in gaps.items()}, seeds, looks)


def signs_against(baseline: str, options: Mapping[str, Series], looks: int = 1) -> dict[str, int]:
    """Apply `clear_signs` to each option's difference from the option named `baseline`."""
    base = options[baseline]["values"]
    gaps = {name: differences(options[name]["values"], base) for name in options}
    del gaps[baseline]
    return signs_of(gaps, looks) | {baseline: 0}


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's step-down correction for multiple tests."""
    order = np.argsort(p_values)
    stepped = np.array(p_values, float)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return corrected.tolist()


def unbeaten(
    values: Mapping[str, PerSeed], higher_is_better: bool = True, looks: int = 1
) -> list[str]:
    """Return the options that no other clearly beats, the best mean first.

    The list holds every truly best option 95% of the time. Which option leads is itself a matter
    of luck, so the tests must allow for every pair. While s options are left, the most clearly
    beaten one goes if it loses a one-sided paired t-test at 5% ÷ s(s - 1). So hopeless options
    cost no power, and two options get the usual two-sided test.
    """
    means = {name: mean for name in values if (mean := interval(values[name])["mean"]) is not None}
    ranked = sorted(means, key=lambda name: means[name], reverse=higher_is_better)
    table = np.array([values[name] for name in ranked], float) * (1 if higher_is_better else -1)
    p_values = {name: _least_p_value(table[i], table[:i]) for i, name in enumerate(ranked) if i}
    for name in sorted(p_values, key=lambda name: p_values[name]):
        if p_values[name] * len(ranked) * (len(ranked) - 1) * looks >= LEVEL:
            break
        ranked.remove(name)
    return ranked


def _least_p_value(values: Floats, others: Floats) -> float:
    """Test whether each row of `others` exceeds `values`, and return the least one-sided p-value.

    `values` is shaped (seeds,) and `others` (options, seeds). A missing value is NaN.
    """
    gaps = others - values
    pairs = np.count_nonzero(~np.isnan(gaps), axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(gaps, axis=1) / pairs
        error = np.sqrt(np.nansum((gaps - mean[:, None]) ** 2, axis=1) / (pairs - 1) / pairs)
        return float(np.nan_to_num(stdtr(pairs - 1, -mean / error), nan=1).min())


def _known(values: PerSeed) -> Floats:
    return np.array([value for value in values if value is not None], float)
