"""Fitting the baseline: the policy whose simulated statistics match the log's.

A search chooses the nearest candidate, and fresh seeds check that choice. Where the log's ranker
has biased the click model, the search fits those settings too, since simulation repeats the bias.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from feedsim.api import InputError
from feedsim.api.arrays import Floats
from feedsim.api.policies import MINUTES_PER_DAY
from feedsim.api.scenario import Scenario, requests_per_day
from feedsim.api.simulation import STATISTICS, baseline_alone
from feedsim.api.studies import Execution, worker_bytes
from feedsim.data.calibrate.candidates import Candidate, Candidates
from feedsim.data.calibrate.observing import PINNED_BY, SETTLING_DAYS
from feedsim.data.calibrate.refining import Knob, Ranges
from feedsim.data.calibrate.result import (
    SIZE_STATISTICS,
    Baseline,
    Calibration,
    Check,
    Findings,
    Observed,
    PolicyTable,
    Setting,
    WarmUp,
)
from feedsim.data.calibrate.scaling import at_scale, halved, scale_by
from feedsim.data.calibrate.scenario_file import DAYS, SWITCH_DAY, scenario_of
from feedsim.data.calibrate.search import SEARCH_SEEDS, CandidateRuns, Search

_STEPS = {"items.half_life_days": 0.35, "feed.position_bias": 0.1, "topics.taste_spread": 0.12}
"""The step of each loose setting's `Knob`, if it is not the usual one."""
_USUAL_STEP = 0.15
_NO_AGEING_DAYS = 5 * DAYS
"""The half-life that stands for no ageing at all, while it is being fitted."""
_CHECK_SEEDS = range(SEARCH_SEEDS.stop, SEARCH_SEEDS.stop + 8)
_FALSE_ALARM = 0.05
"""The chance that the log's own ranker fails on some statistic, by luck."""
SEARCH_WORK, CHECK_WORK, _MOST_BYTES = 10e6, 30e6, 1e9
"""The limits on one run at an effort of 1. Work is in impressions, or what takes as long."""
_MOST_HALVINGS = 60
_SHORTEST_WARM_UP, _LONGEST_WARM_UP = 3, 14
_STEADY = 0.8
"""Once the oldest items have lived this share of their lifetime, as many retire as arrive."""


def fit_baseline(
    calibration: Calibration,
    execution: Execution,
    effort: float = 1,
    given: PolicyTable | None = None,
) -> Calibration:
    """Return the calibration with a baseline, which is searched for unless it is `given`.

    The baseline is fitted to the real feed, whatever the scale of the scenario.
    """
    calibration = with_warm_up(calibration)
    findings, observed = calibration.findings, calibration.observed
    loose = _loose_knobs(findings, observed)
    start = {key: findings.number(key) for key in loose}
    if start.get("items.half_life_days") == 0:  # A slope can be measured only where items age.
        start["items.half_life_days"] = DAYS
    findings.values |= {key: replace(findings.values[key], value=start[key]) for key in loose}
    most_bytes = _MOST_BYTES * max(effort, 1)
    searched = _affordable_world(calibration, SEARCH_WORK * effort, most_bytes)
    checked = _affordable_world(calibration, CHECK_WORK * effort, most_bytes)
    if not searched or not checked:
        why = "the catalogue is too large to simulate for this"
        baseline = Baseline(given or {"kind": "greedy"}, {}, dict.fromkeys(observed.values, why))
        return replace(calibration, baseline=baseline)

    (world, scale), (large_world, check_scale) = searched, checked
    candidates, names = Candidates(world, observed, loose, given), _comparable(observed, scale)
    runs = CandidateRuns(world, observed.window, names, execution)
    if given and not loose:
        found, scale = [(Candidate("given"), Ranges())], 1
    else:
        found = Search(candidates, runs, observed, names).run(start)
    policy, settings = candidates.policy(found[0][0]), candidates.settings(found[0][0])

    names = _comparable(observed, check_scale)
    trials = [(settings | {"policies.current": policy}, seed) for seed in _CHECK_SEEDS]
    fresh_runs = CandidateRuns(large_world, observed.window, names, execution)
    log_values = fresh_runs.run(trials, "Baseline: checking on fresh seeds")
    checks = {
        name: check_statistic(name, observed.values[name], column, len(names))
        for name, column in zip(names, log_values.T, strict=True)
    }
    unchecked = observed.unchecked | {
        name: "it depends on the feed's size" for name in observed.values if name not in names
    }
    baseline = Baseline(
        policy,
        checks,
        unchecked,
        matching=[_with_ranges(candidates, *entry) for entry in found],
        allowed={
            name: _allowed(name, observed.values[name], column)
            for name, column in zip(names, log_values.T, strict=True)
        },
        period=observed.period,
        seeds=len(_CHECK_SEEDS),
        search_runs=len(runs),
        search_scale=scale,
        check_scale=check_scale,
        is_given=bool(given),
    )
    _record_settings(findings, settings, [ranges for _, ranges in found], baseline.matches)
    return at_scale(replace(calibration, baseline=baseline), calibration.scale)


def _loose_knobs(findings: Findings, observed: Observed) -> dict[str, Knob]:
    """Return a knob for each assumed setting that one of the log's statistics can fit."""
    knobs = {}
    for key, statistic in PINNED_BY.items():
        if findings.is_loose(key) and statistic in observed.values:
            setting = findings.values[key]
            ends = [_NO_AGEING_DAYS if x is None else x for x in (setting.value, *setting.others)]
            offset = 1.0 if key == "feed.position_bias" else 0.0
            least = max(min(ends), 0 if offset else max(ends) / 100)
            knobs[key] = Knob(least, max(ends), _STEPS.get(key, _USUAL_STEP), offset=offset)
    return knobs


def _with_ranges(candidates: Candidates, candidate: Candidate, ranges: Ranges) -> PolicyTable:
    """Return a candidate's table with "LOW..HIGH" for each value that the log leaves open."""

    def joined(low: Any, high: Any) -> Any:
        if isinstance(low, dict):
            return {key: joined(low[key], high[key]) for key in low}
        return low if low == high else f"{low}..{high}"

    ends = (candidate.with_values({k: ranges[k][end] for k in ranges}) for end in (0, 1))
    return PolicyTable(joined(*map(candidates.policy, ends)))


def _record_settings(
    findings: Findings, settings: dict[str, float], ranges: list[Ranges], matches: bool
) -> None:
    """Record the search's settings. They count as fitted only if its baseline matches the log."""
    for key, value in settings.items():
        if matches:
            ends = [end for each in ranges for end in each[key]]
            why = "by simulation, since the ranker's choices bias the log's own rates"
            findings.fit(key, value, why, (min(ends), max(ends)))
        else:
            guess = findings.values.get(key) or Setting(value, "assumed", "the nearest baseline's")
            findings.values[key] = replace(guess, value=value)
    if matches and "items.ctr.mean" in settings and findings.ctr_warning:
        findings.warnings.remove(findings.ctr_warning)
        findings.notes.append(
            "The ranker chose who saw what, so the CTRs are fitted by simulating it. Random "
            "traffic, logged with propensities, would measure them directly."
        )


def check_statistic(name: str, real: float, log_values: Floats, statistics: int) -> Check:
    """Check the log's value against the logarithms of the seeds' values, as one of `statistics`.

    A log is like one more run, so it is allowed a prediction interval, within set bounds.
    """
    statistic, seeds = STATISTICS[name], len(log_values)
    t = stdtrit(seeds - 1, 1 - _FALSE_ALARM / 2 / statistics)
    luck = t * log_values.std(ddof=1) * math.sqrt(1 + 1 / seeds)
    reach = min(max(luck, math.log(statistic.slack)), math.log(statistic.widest))
    ends = np.exp(log_values.mean() + np.array([0, -reach, reach])) - statistic.offset
    return Check(real, *np.clip(ends, 0, 1 if statistic.unit == "share" else None).tolist())


def _allowed(name: str, real: float, log_values: Floats) -> list[float]:
    """Return bounds around the log's value, two deviations of its gap from another run away.

    They are tighter than a check, since wrongly dropping one world of many costs only time.
    """
    statistic = STATISTICS[name]
    reach = 2 * math.sqrt(2 * log_values.var(ddof=1) + (math.log(statistic.slack) / 3) ** 2)
    centre = math.log(real + statistic.offset)
    # A baseline that passed its check must count, though a check's slack can be wider than this.
    gap = min(abs(centre - log_values.mean()), math.log(statistic.widest))
    reach = max(reach, gap + log_values.std(ddof=1))
    ends = np.exp(centre + np.array([-reach, reach])) - statistic.offset
    return [float(f"{max(end, 0):.4g}") for end in ends]


def _comparable(observed: Observed, scale: float) -> list[str]:
    """Return the names of the statistics that a world `scale` times smaller can be judged on."""
    return [name for name in observed.values if scale == 1 or name not in SIZE_STATISTICS]


def _affordable_world(
    calibration: Calibration, most_work: float, most_bytes: float
) -> tuple[Scenario, float] | None:
    """Return the largest world within the limits, and the factor by which it was shrunk."""
    findings = calibration.findings
    scale = scale_by(findings, 1)
    for _ in range(_MOST_HALVINGS):
        try:
            world = baseline_alone(
                scenario_of(at_scale(calibration, scale)), calibration.observed.window
            )
        except InputError:  # Past the simulator's limits.
            pass
        else:
            if _work(world) <= most_work and worker_bytes(world) <= most_bytes:
                return world, scale.traffic
        scale = halved(findings, scale)
    return None


def _work(world: Scenario) -> float:
    """Estimate a run's cost in impressions, with its histories, new items and refreshes."""
    days, feed, items = (world.days or 0) - world.first_day, world.feed, world.items
    serving = requests_per_day(world, 0) * (feed.slots + feed.no_repeat_items / 20)
    live = items.starting + (0 if items.lifetime_days else items.per_day * days)
    refreshing = live / 2 * MINUTES_PER_DAY / (feed.refresh_minutes or 1)
    return days * (serving + refreshing) + 20 * (items.starting + items.per_day * days)


def with_warm_up(calibration: Calibration) -> Calibration:
    """Return the calibration with a warm-up, if its items last long enough to need one.

    A real ranker knows the old items that it liked, and next to nothing of those that it starved.
    Only serving them can leave that knowledge, so the simulation begins before the log does.
    """
    findings = calibration.findings
    if not (warm_up := _plan_warm_up(findings, calibration.observed.is_personalised)):
        return calibration
    key = "items.initial_impressions"
    typical = calibration.observed.values.get("first_day_impressions")
    if typical is not None and not findings.values[key].is_given:
        # If the starting items have all retired by the switch, their past does not matter.
        retires = 0 < findings.number("items.lifetime_days") <= warm_up.days + SWITCH_DAY
        why = "what the log's typical item gets on its first day"
        findings.assume(key, round(typical), why, [] if retires else [4 * typical])
    return at_scale(replace(calibration, warm_up=warm_up), calibration.scale)


def _plan_warm_up(findings: Findings, is_personalised: bool) -> WarmUp | None:
    """Return the earlier start whose catalogue grows into the log's, in number and mean age."""
    items, per_day = findings.number("items.initial"), findings.number("items.per_day")
    oldest = findings.fitted("items.initial_age_days")
    if not (oldest and items):
        return None
    lifetime = findings.number("items.lifetime_days") or math.inf
    # A personalised ranker needs time to learn tastes, however short-lived the items are.
    needed = max(lifetime - SETTLING_DAYS, SETTLING_DAYS if is_personalised else 0)
    days = min(_LONGEST_WARM_UP, oldest, needed)
    if oldest >= _STEADY * lifetime:
        return WarmUp(int(days), items, oldest) if days >= _SHORTEST_WARM_UP else None
    days = int(min(days, 0.9 * items / per_day if per_day else days))
    if days < _SHORTEST_WARM_UP:
        return None
    earlier = items - per_day * days
    mean_age = (items * oldest - per_day * days**2) / 2 / earlier - days
    return WarmUp(days, earlier, min(max(2 * mean_age, 0), lifetime))
