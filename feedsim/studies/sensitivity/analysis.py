"""From the runs in each world to the range of each gain, a decision, and what it hangs on.

More worlds make the mean gain more exact, but the real feed is only one of them. So the common
verdict is given each gain's range over the worlds, and not the interval of its mean.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from scipy.special import fdtrc, stdtrit

from feedsim.arrays import Floats
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import LEVEL, NO_INTERVAL, Interval, PerSeed, interval, series
from feedsim.studies.decision import Contest, Decision, decide
from feedsim.studies.goal import Goal
from feedsim.studies.sensitivity.screening import Tried
from feedsim.studies.sensitivity.worlds import World, Worlds

FEWEST_WORLDS = 4
_TAIL = 0.05
"""The share of worlds that lies beyond each end of a range."""
MODEL_ERROR = 0.005, 0.15
"""No real feed follows the model exactly, so the range of a fitted scenario's gain is widened by
the first of these, plus the second as a share of the gain. docs/validation.md has the evidence."""


class Range(TypedDict):
    """A policy's difference from the baseline over the worlds, as fractions of the baseline's."""

    low: float | None
    median: float | None
    high: float | None


class Influence(TypedDict):
    """A key that clearly moves a gain."""

    key: str
    share: float
    """The share of the gain's variance over the worlds that it explains."""
    values: list[Any]
    gains: list[float]
    """With `values`, the lowest and the highest gain that the key leads to."""


def analyse(
    scenario: Scenario,
    worlds: Worlds,
    tried: Sequence[Tried],
    rows: Sequence[Mapping[str, Any]],
    seeds: int,
) -> dict[str, Any]:
    """Return the study's summary. `rows` are the runs' metrics, with their world and policy."""
    goal, baseline = Goal.of(scenario), scenario.baseline_name
    matching = [world for world, _, missed in tried if not missed]
    levels = _levels(rows, scenario.rivals, list(dict.fromkeys(["clicks", *goal.metrics])))
    gains = {n: _gains(levels[n][goal.metric], levels[baseline][goal.metric]) for n in levels}
    # A metric that is never negative cannot fall by more than all of it.
    is_signed = any((level or 0) < 0 for each in levels.values() for level in each[goal.metric])
    floor = -math.inf if is_signed else -1.0
    policies: dict[str, dict[str, Any]] = {}
    for name, values in gains.items():
        known = np.array([gain for gain in values if gain is not None])
        error = MODEL_ERROR if scenario.log and name != baseline else (0, 0)
        loses = float(np.mean(goal.sign * known < 0)) if len(known) else None
        policies[name] = {"gain": gain_range(known, error, floor), "loses_in": loses}
    decision = _decide(scenario, levels, {name: policies[name]["gain"] for name in policies})
    candidate = decision["candidate"]
    by_number = {
        world.number: {name: gains[name][row] for name in gains if name != baseline}
        for row, world in enumerate(matching)
    }
    return {
        "title": scenario.title,
        "baseline": baseline,
        "seeds_per_world": seeds,
        "policies": policies,
        "decision": decision,
        "hangs_on": influences(worlds, matching, gains[candidate], floor) if candidate else [],
        "conflict": worlds.conflict,
        "worlds": [
            {"world": n, "values": values, "missed": missed, "gains": by_number.get(n, {})}
            for (n, values, _), _, missed in tried
        ],
    }


def range_in(rows: Sequence[Mapping[str, Any]], policy: str, baseline: str, metric: str) -> Range:
    """Return the range of a policy's relative difference from the baseline, in any metric."""
    own = [row for row in rows if row["policy"] in (policy, baseline)]
    levels = _levels(own, [policy, baseline], [metric])
    gains = _gains(levels[policy][metric], levels[baseline][metric])
    return gain_range(np.array([gain for gain in gains if gain is not None]))


def _levels(
    rows: Sequence[Mapping[str, Any]], policies: Sequence[str], metrics: Sequence[str]
) -> dict[str, dict[str, PerSeed]]:
    """Return each world's mean over its seeds, by policy and metric."""
    runs: dict[str, dict[int, list[Mapping[str, Any]]]] = {name: {} for name in policies}
    for row in rows:
        runs[row["policy"]].setdefault(row["world"], []).append(row)
    return {
        name: {
            metric: [interval([run.get(metric) for run in of])["mean"] for of in by_world.values()]
            for metric in metrics
        }
        for name, by_world in runs.items()
    }


def _gains(values: PerSeed, baseline: PerSeed) -> PerSeed:
    """Return each world's relative gain. Where the baseline has 0, its mean sets the scale."""
    usual = abs(interval(baseline)["mean"] or 0)
    return [
        (value - base) / (abs(base) or usual)
        if value is not None and base is not None and (base or usual)
        else None
        for value, base in zip(values, baseline, strict=True)
    ]


def gain_range(
    gains: Floats, model_error: tuple[float, float] = (0, 0), floor: float = -math.inf
) -> Range:
    """Return the range in which one more world's gain lies, nine times in ten."""
    if len(gains) < FEWEST_WORLDS:
        return Range(low=None, median=None, high=None)
    # A new world lies below the lowest of n once in n + 1. Past that, a t distribution must serve.
    tail = max(_TAIL, 1 / (len(gains) + 1))
    low, median, high = np.quantile(gains, [tail, 0.5, 1 - tail], method="weibull").tolist()
    stretch = float(stdtrit(len(gains) - 1, _TAIL) / stdtrit(len(gains) - 1, tail))
    error = model_error[0] + model_error[1] * abs(median)
    below, above = (stretch * abs(end - median) + error for end in (low, high))
    return Range(low=max(median - below, floor), median=median, high=median + above)


def _decide(
    scenario: Scenario, levels: Mapping[str, Mapping[str, PerSeed]], ranges: Mapping[str, Range]
) -> Decision:
    """Decide as every study does, with worlds in the place of seeds and ranges for intervals."""
    goal = replace(Goal.of(scenario), may_recommend=scenario.baseline_matches_log is not False)
    options = {
        name: {metric: series(_spread_out(values)) for metric, values in metrics.items()}
        for name, metrics in levels.items()
    }
    size = abs(options[scenario.baseline_name][goal.metric]["mean"] or 0)
    gains = {name: as_interval(ranges[name], size) for name in ranges}
    decision = decide(goal, replace(Contest.of(scenario, options), gains=gains, most_seeds=0))
    return decision | {"picked_from": 1, "settled": decision["outcome"] != "unknown"}


def as_interval(gain: Range, scale: float = 1) -> Interval:
    """Return a range, multiplied by `scale`, as an interval around its median."""
    low, median, high = gain["low"], gain["median"], gain["high"]
    if low is None or median is None or high is None:
        return NO_INTERVAL
    return Interval(mean=scale * median, low=scale * low, high=scale * high)


def _spread_out(values: PerSeed) -> PerSeed:
    """Stretch the values about their mean, so that its interval becomes the range of one world.

    A limit then counts as met only if it is met in nearly every world.
    """
    if (worlds := len(values)) < FEWEST_WORLDS or (mean := interval(values)["mean"]) is None:
        return [None] * worlds
    stretch = math.sqrt(worlds + 1) * float(
        stdtrit(worlds - 1, _TAIL) / stdtrit(worlds - 1, LEVEL / 2)
    )
    return [None if value is None else mean + stretch * (value - mean) for value in values]


def influences(
    worlds: Worlds, matching: Sequence[World], gains: PerSeed, floor: float
) -> list[Influence]:
    """Return the keys that clearly move the gain, the most decisive first.

    They are added to a linear regression one at a time, while an F-test that allows for their
    number says that the next one helps.
    """
    known = [(world, gain) for world, gain in zip(matching, gains, strict=True) if gain is not None]
    gain = np.array([gain for _, gain in known])
    if len(gain) < FEWEST_WORLDS or not np.ptp(gain):
        return []
    keys = dict.fromkeys(key for world, _ in known for key in world.values)
    columns = {key: worlds.columns(key, [world for world, _ in known]) for key in keys}
    design, total, found = np.ones((len(gain), 1)), float(gain.var() * len(gain)), []
    while columns:
        tests = {key: _f_test(design, columns[key], gain) for key in columns}
        key = min(tests, key=lambda key: tests[key][0])
        chance, explained = tests[key]
        if chance * len(keys) >= LEVEL:
            break
        added = columns.pop(key)
        design = np.hstack([design, added])
        weights = np.linalg.lstsq(design, gain, rcond=None)[0][-added.shape[1] :]
        effect = gain.mean() + added @ weights
        ends = int(effect.argmin()), int(effect.argmax())
        values = [known[end][0].values.get(key) for end in ends]
        sizes = effect[[*ends]].clip(floor).tolist()
        found.append(Influence(key=key, share=explained / total, values=values, gains=sizes))
    return found


def _f_test(design: Floats, added: Floats, gain: Floats) -> tuple[float, float]:
    """Return the p-value for adding these columns to a regression, and the squares they explain."""
    squares, ranks = [], []
    for matrix in design, np.hstack([design, added]):
        weights, _, rank, _ = np.linalg.lstsq(matrix, gain, rcond=1e-9)
        squares.append(float(((gain - matrix @ weights) ** 2).sum()))
        ranks.append(int(rank))
    more, spare, explained = ranks[1] - ranks[0], len(gain) - ranks[1], squares[0] - squares[1]
    if not more or spare < 1:
        return 1.0, 0.0
    noise = max(squares[1] / spare, 1e-12 * float(gain.var()))
    return float(fdtrc(more, spare, max(explained, 0) / more / noise)), explained
