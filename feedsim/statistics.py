"""Intervals and tests over seeds. Policies meet the same worlds, so differences are paired."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, TypeVar

import numpy as np
from scipy.special import stdtr, stdtrit

from feedsim.arrays import Floats

LEVEL = 0.05
K = TypeVar("K")
PerSeed = Sequence[float | None]


class Interval(TypedDict):
    mean: float | None
    low: float | None
    high: float | None


NOTHING = Interval(mean=None, low=None, high=None)


class Series(Interval):
    values: list[float | None]
    """One for each seed."""


class Estimate(Series):
    vs_baseline: Interval


def interval(values: PerSeed) -> Interval:
    """The mean of the seeds that have a value, with its 95% Student-t interval."""
    known = np.array([value for value in values if value is not None], float)
    if len(known) < 2:
        return Interval(mean=float(known[0]) if len(known) else None, low=None, high=None)
    mean = float(known.mean())
    reach = float(stdtrit(len(known) - 1, 1 - LEVEL / 2) * known.std(ddof=1) / np.sqrt(len(known)))
    return Interval(mean=mean, low=mean - reach, high=mean + reach)


def series(values: Sequence[float | None]) -> Series:
    return Series(**interval(values), values=list(values))


def differences(values: PerSeed, others: PerSeed) -> list[float | None]:
    return [None if a is None or b is None else a - b for a, b in zip(values, others, strict=True)]


def relative(gap: Interval, base: float) -> Interval:
    """As a share of `base`. Below 0, that turns the interval round."""
    mean, low, high = (
        None if end is None else end / base for end in (gap["mean"], gap["low"], gap["high"])
    )
    return (
        Interval(mean=mean, low=low, high=high)
        if base > 0
        else Interval(mean=mean, low=high, high=low)
    )


def gap_interval(gaps: PerSeed) -> Interval:
    """Return the interval that paired differences are tested by.

    Two counts are often equal by chance, which is no sign that they have no noise. So two equal
    differences get no interval, unless both are zero.
    """
    found = interval(gaps)
    if count_known(gaps) == 2 and found["low"] == found["high"] != 0:
        return Interval(mean=found["mean"], low=None, high=None)
    return found


def widened(found: Interval, seeds: int, picked_from: int) -> Interval:
    """Widen a 95% interval by Bonferroni's rule, for a result that is the best of several."""
    mean, high = found["mean"], found["high"]
    if mean is None or high is None:
        return found
    usual, strict = stdtrit(seeds - 1, 1 - LEVEL / 2 / np.array([1, picked_from]))
    reach = float((high - mean) * strict / usual)
    return Interval(mean=mean, low=mean - reach, high=mean + reach)


def estimate(values: PerSeed, baseline: PerSeed) -> Estimate:
    paired = interval(differences(values, baseline))
    return Estimate(**series(values), vs_baseline=paired)


def estimates(
    runs: Mapping[str, Sequence[Mapping[str, float | None]]], baseline: str
) -> dict[str, dict[str, Estimate]]:
    """Each policy's metrics over seeds, from its runs' summaries in seed order."""
    return {
        policy: {
            metric: estimate([run[metric] for run in own], [run[metric] for run in runs[baseline]])
            for metric in own[0]
        }
        for policy, own in runs.items()
    }


def clear_signs(gaps: Mapping[K, Interval], seeds: int | Mapping[K, int]) -> dict[K, int]:
    """The rule for every mark and claim: 1 or -1 for a difference that is clear, and else 0.

    `gaps` are the paired differences in one metric that are told together, each over so many
    seeds. Their t-tests are corrected for their number, so luck makes any clear 5% of the time.
    """
    p_values: dict[K, float] = {}
    for key, gap in gaps.items():
        if (mean := gap["mean"]) is not None and gap["high"] is not None:
            freedom = (seeds if isinstance(seeds, int) else seeds[key]) - 1
            error = (gap["high"] - mean) / stdtrit(freedom, 1 - LEVEL / 2)
            p_values[key] = (
                float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(not mean)
            )
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    return {key: clear_sign(gap) * (corrected.get(key, 1) < LEVEL) for key, gap in gaps.items()}


def clear_sign(gap: Interval) -> int:
    """The rule for a difference that is told alone: its interval must exclude zero."""
    low, high = gap["low"], gap["high"]
    return 0 if low is None or high is None else (low > 0) - (high < 0)


def signs_of(gaps: Mapping[K, PerSeed]) -> dict[K, int]:
    """Apply `clear_signs` to differences that are given seed by seed."""
    seeds = {key: count_known(own) for key, own in gaps.items()}
    return clear_signs({key: gap_interval(own) for key, own in gaps.items()}, seeds)


def signs_against(baseline: str, found: Mapping[str, Series]) -> dict[str, int]:
    """Apply `clear_signs` to each one's difference from the baseline, which is among them."""
    base = found[baseline]["values"]
    gaps = {name: differences(own["values"], base) for name, own in found.items()}
    return signs_of({name: own for name, own in gaps.items() if name != baseline}) | {baseline: 0}


def count_known(values: PerSeed) -> int:
    return sum(value is not None for value in values)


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


def standard_error(values: PerSeed) -> float:
    """Of the mean. With one value it is taken as 0."""
    known = np.array([value for value in values if value is not None], float)
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else 0.0
