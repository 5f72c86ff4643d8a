"""Choosing the policy that stands for the log's ranker, and checking it on fresh seeds."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from feedsim.api import InputError
from feedsim.api.simulation import MINUTES_PER_DAY, Floats, Scenario, requests_per_day
from feedsim.api.studies import Execution, worker_bytes
from feedsim.data.calibrate.candidates import Candidates, Policy
from feedsim.data.calibrate.footprint import STATISTICS, as_logs
from feedsim.data.calibrate.observed import Observed
from feedsim.data.calibrate.past import with_past
from feedsim.data.calibrate.result import Baseline, Calibration, Check
from feedsim.data.calibrate.scaling import at_scale, halved, scale_by
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.search import SEEDS, Search
from feedsim.data.calibrate.trials import Trials, for_trials

CHECK_SEEDS = range(SEEDS.stop, SEEDS.stop + 8)
FALSE_ALARM = 0.05
"""The chance that the log's own ranker fails on some statistic, by luck."""
SEARCH_WORK, CHECK_WORK, MOST_BYTES = 5e6, 30e6, 1e9
"""For one run, at an effort of 1. Work is counted in impressions, or what takes as long."""
MOST_HALVINGS = 60
# A slate is as long in a smaller feed, so it covers more of the catalogue.
OF_SIZE = "effective_items", "items_shown"


def fit_baseline(
    calibration: Calibration, on: Execution, effort: float = 1, given: Policy | None = None
) -> Calibration:
    """It is fitted to the real feed, whatever the scenario's scale. One `given` is only checked."""
    calibration = with_past(calibration)
    observed = calibration.observed
    most_bytes = MOST_BYTES * max(effort, 1)
    searched = _affordable(calibration, SEARCH_WORK * effort, most_bytes)
    checked = _affordable(calibration, CHECK_WORK * effort, most_bytes)
    if not searched or not checked:
        unchecked = dict.fromkeys(STATISTICS, "the catalogue is too large to simulate for this")
        return replace(calibration, baseline=Baseline(given or {"kind": "greedy"}, {}, unchecked))

    (world, scale), (large_world, check_scale) = searched, checked
    policy, runs = (given, 0) if given else _search(world, scale, observed, on)
    names = _comparable(observed, check_scale)
    trials = Trials(large_world, observed.window, names, on)
    logs = trials.run([policy], CHECK_SEEDS, "Baseline: checking on fresh seeds")[0]
    checks = {
        name: judge(name, observed.values[name], column, len(names))
        for name, column in zip(names, logs.T, strict=True)
    }
    unchecked = observed.unchecked | {
        name: "it depends on the feed's size" for name in observed.values if name not in names
    }
    baseline = Baseline(
        policy,
        checks,
        unchecked,
        observed.period,
        len(CHECK_SEEDS),
        runs,
        1 if given else scale,
        check_scale,
        bool(given),
    )
    return replace(calibration, baseline=baseline)


def judge(name: str, real: float, simulated_logs: Floats, statistics: int) -> Check:
    """A log is one more run, so it is allowed a prediction interval, within set bounds."""
    statistic, seeds = STATISTICS[name], len(simulated_logs)
    t = stdtrit(seeds - 1, 1 - FALSE_ALARM / 2 / statistics)
    luck = t * simulated_logs.std(ddof=1) * math.sqrt(1 + 1 / seeds)
    reach = min(max(luck, math.log(statistic.slack)), math.log(statistic.widest))
    ends = np.exp(simulated_logs.mean() + np.array([0, -reach, reach])) - statistic.offset
    return Check(real, *np.clip(ends, 0, 1 if statistic.unit == "share" else None).tolist())


def _search(world: Scenario, scale: float, observed: Observed, on: Execution) -> tuple[Policy, int]:
    names = _comparable(observed, scale)
    trials = Trials(world, observed.window, names, on)
    candidates = Candidates(world, observed.random_share)
    fit = Search(candidates, trials, as_logs(observed.values, names)).run()
    return candidates.policy(fit.candidate), len(trials)


def _comparable(observed: Observed, scale: float) -> list[str]:
    return [name for name in observed.values if scale == 1 or name not in OF_SIZE]


def _affordable(
    calibration: Calibration, most_work: float, most_bytes: float
) -> tuple[Scenario, float] | None:
    """The largest world within those bounds, and how many times smaller than the feed it is."""
    found = calibration.findings
    scale = scale_by(found, 1)
    for _ in range(MOST_HALVINGS):
        try:
            world = for_trials(
                scenario_of(at_scale(calibration, scale)), calibration.observed.window
            )
        except InputError:  # Past the simulator's limits.
            pass
        else:
            if _work(world) <= most_work and worker_bytes(world) <= most_bytes:
                return world, scale.traffic
        scale = halved(found, scale)
    return None


def _work(world: Scenario) -> float:
    """Beside impressions, a run reads histories, makes items, and ranks them at every refresh."""
    days, feed, items = (world.days or 0) - world.first_day, world.feed, world.items
    serving = requests_per_day(world, 0) * (feed.slots + feed.no_repeat_items / 20)
    live = items.starting + items.per_day * days * (items.lifetime_days is None)
    refreshing = live / 2 * MINUTES_PER_DAY / (feed.refresh_minutes or 1)
    return days * (serving + refreshing) + 20 * (items.starting + items.per_day * days)
