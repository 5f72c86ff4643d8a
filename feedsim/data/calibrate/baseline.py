"""Fitting the baseline: the policy whose simulated statistics match the log's.

The log is measured, a search chooses the nearest candidate, and fresh seeds check that choice.
"""

import math
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import stdtrit

from feedsim.api import InputError
from feedsim.api.arrays import Floats
from feedsim.api.policies import MINUTES_PER_DAY
from feedsim.api.scenario import Scenario, requests_per_day
from feedsim.api.studies import Execution, worker_bytes
from feedsim.data.calibrate.cleaning import Period
from feedsim.data.calibrate.log_statistics import (
    STATISTICS,
    ImpressionCounts,
    Observed,
    Window,
    measure,
    new_items,
)
from feedsim.data.calibrate.result import (
    Baseline,
    Calibration,
    Check,
    Findings,
    PolicyTable,
    WarmUp,
)
from feedsim.data.calibrate.scaling import at_scale, halved, scale_by
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.search import SEARCH_SEEDS, CandidateRuns, Search
from feedsim.data.readers.click_log import ClickLog

_SETTLING_DAYS, _MEASURED_DAYS = 7, 7
"""A simulated ranker learns for a week and is measured for the next, so weekends weigh alike."""
_ENOUGH_NEW_ITEMS = 10
_NEARLY_A_DAY = 0.95
_NEW_ITEM_STATISTICS = "new_share", "first_day_impressions"
_SIZE_STATISTICS = "effective_items", "items_shown"
"""The statistics that change when a feed is shrunk, since its slates stay as long."""
_CHECK_SEEDS = range(SEARCH_SEEDS.stop, SEARCH_SEEDS.stop + 8)
_FALSE_ALARM = 0.05
"""The chance that the log's own ranker fails on some statistic, by luck."""
SEARCH_WORK, CHECK_WORK, _MOST_BYTES = 5e6, 30e6, 1e9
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
    observed = calibration.observed
    most_bytes = _MOST_BYTES * max(effort, 1)
    searched = _affordable_world(calibration, SEARCH_WORK * effort, most_bytes)
    checked = _affordable_world(calibration, CHECK_WORK * effort, most_bytes)
    if not searched or not checked:
        unchecked = dict.fromkeys(STATISTICS, "the catalogue is too large to simulate for this")
        return replace(calibration, baseline=Baseline(given or {"kind": "greedy"}, {}, unchecked))

    (world, scale), (large_world, check_scale) = searched, checked
    if given:
        policy, search_runs, scale = given, 0, 1
    else:
        search = Search(world, observed, _comparable(observed, scale), execution)
        policy, search_runs = search.run(), len(search.runs)
    names = _comparable(observed, check_scale)
    runs = CandidateRuns(large_world, observed.window, names, execution)
    log_values = runs.run([policy], _CHECK_SEEDS, "Baseline: checking on fresh seeds")[0]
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
        period=observed.period,
        seeds=len(_CHECK_SEEDS),
        search_runs=search_runs,
        search_scale=scale,
        check_scale=check_scale,
        is_given=bool(given),
    )
    return replace(calibration, baseline=baseline)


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


def _comparable(observed: Observed, scale: float) -> list[str]:
    """Return the names of the statistics that a world `scale` times smaller can be judged on."""
    return [name for name in observed.values if scale == 1 or name not in _SIZE_STATISTICS]


def _affordable_world(
    calibration: Calibration, most_work: float, most_bytes: float
) -> tuple[Scenario, float] | None:
    """Return the largest world within the limits, and the factor by which it was shrunk."""
    findings = calibration.findings
    scale = scale_by(findings, 1)
    for _ in range(_MOST_HALVINGS):
        try:
            world = _for_candidates(at_scale(calibration, scale))
        except InputError:  # Past the simulator's limits.
            pass
        else:
            if _work(world) <= most_work and worker_bytes(world) <= most_bytes:
                return world, scale.traffic
        scale = halved(findings, scale)
    return None


def _for_candidates(calibration: Calibration) -> Scenario:
    """Return the written scenario, with one policy and only the days that are measured."""
    scenario = scenario_of(calibration)
    values = {"policies": {"candidate": {"kind": "greedy"}}, "baseline": "candidate"}
    if scenario.warm_up:
        values["warm_up.policy"] = "candidate"
    run = {"days": math.ceil(calibration.observed.window.end), "switch_day": 0, "seeds": 1}
    return scenario.changed({**values, **run, "sweep": None, "tune": None})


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
    if not (warm_up := _plan_warm_up(findings)):
        return calibration
    key = "items.initial_impressions"
    typical = calibration.observed.values.get("first_day_impressions")
    if typical is not None and not findings.values[key].is_given:
        findings.assume(key, round(typical), "what the log's typical item gets on its first day")
    return at_scale(replace(calibration, warm_up=warm_up), calibration.scale)


def _plan_warm_up(findings: Findings) -> WarmUp | None:
    """Return the earlier start whose catalogue grows into the log's, in number and mean age."""
    items, per_day = findings.number("items.initial"), findings.number("items.per_day")
    oldest = findings.fitted("items.initial_age_days")
    if not (oldest and items):
        return None
    lifetime = findings.number("items.lifetime_days") or math.inf
    days = min(_LONGEST_WARM_UP, oldest, lifetime - _SETTLING_DAYS)
    if oldest >= _STEADY * lifetime:
        return WarmUp(int(days), items, oldest) if days >= _SHORTEST_WARM_UP else None
    days = int(min(days, 0.9 * items / per_day if per_day else days))
    if days < _SHORTEST_WARM_UP:
        return None
    earlier = items - per_day * days
    mean_age = (items * oldest - per_day * days**2) / 2 / earlier - days
    return WarmUp(days, earlier, min(max(2 * mean_age, 0), lifetime))


def observe(log: ClickLog, frame: pl.DataFrame, period: Period | None) -> Observed:
    """Measure the log's statistics, from its `standard_rows` with a `random` column."""
    shown = pl.col("impressions")
    ctr, random_share = frame.select(
        pl.col("clicks").sum() / shown.sum(), shown.filter("random").sum() / shown.sum()
    ).row(0)
    window = period and _choose_window(log, period)
    counts = window and _count_impressions(log, frame, window)
    if not (period and window and counts and (counts.step >= window.first_step).any()):
        why = "the log has no rows in the days to compare"
        why = why if period else "the log does not follow items over time"
        unchecked = {name: why for name in STATISTICS if name != "ctr"}
        window = Window(_SETTLING_DAYS, _MEASURED_DAYS, 0, 1, None, lists_unshown=False)
        return Observed({"ctr": ctr}, unchecked, "the whole log", window, random_share)

    measured, unchecked = measure(counts, window), {}
    if not (window.publication_steps or window.lead_days):
        why = "a log this short needs --items to tell items' ages"
        unchecked = dict.fromkeys([*_NEW_ITEM_STATISTICS, "age_days"], why)
    elif len(new_items(counts, window)) < _ENOUGH_NEW_ITEMS:
        why = f"the days compared hold the first day of under {_ENOUGH_NEW_ITEMS} items"
        unchecked = dict.fromkeys(_NEW_ITEM_STATISTICS, why)
        if measured["new_share"] > 0:
            del unchecked["new_share"]
    values = {name: value for name, value in measured.items() if name not in unchecked}
    simulated = replace(window, start=_SETTLING_DAYS + window.start % 1)
    return Observed(values, unchecked, _describe_window(window, period), simulated, random_share)


def _choose_window(log: ClickLog, period: Period) -> Window:
    """Choose the log's later days, since the simulation starts from its first day's catalogue."""
    steps = 24 if period.has_clock else 1
    first = math.ceil(period.start - (1 - _NEARLY_A_DAY)) if steps > 1 else math.floor(period.start)
    whole = math.floor(period.end + (1 - _NEARLY_A_DAY)) - first
    lead = min(max(whole, 0) // 2, _SETTLING_DAYS)
    start, days = float(first + lead), float(min(whole - lead, _MEASURED_DAYS))
    if whole < 1:
        start, days = period.start, period.days
    publication = None
    if log.catalogue is not None:
        publication = 1 if (log.catalogue["published"] % 1 == 0).all() else steps
    return Window(start, days, lead, steps, publication, log.catalogue_is_whole)


def _count_impressions(log: ClickLog, frame: pl.DataFrame, window: Window) -> ImpressionCounts:
    time = pl.col("time")
    rows = (
        frame.lazy()
        .filter(
            time >= window.opening, time <= window.end if window.days % 1 else time < window.end
        )
        .group_by("item", step=(time * window.steps_a_day).floor().cast(pl.Int64))
        .agg(pl.col("impressions", "clicks").cast(pl.Float64).sum())
        .collect()
    )
    items = log.catalogue
    if items is None:
        items = rows.select(pl.col("item").unique(), published=np.nan)
    # In a fixed order, so that sums round alike every time.
    items = items.select("item", "published").sort(pl.col("item").cast(pl.String))
    rows = rows.join(items.with_row_index("number"), "item").sort("step", "number")
    rows = rows.select(pl.col("number").cast(pl.Int64), "step", "impressions", "clicks")
    item, step, impressions, clicks = (column.to_numpy() for column in rows)
    return ImpressionCounts(item, step, impressions, clicks, items["published"].to_numpy())


def _describe_window(window: Window, period: Period) -> str:
    if window.days >= _NEARLY_A_DAY * period.days:
        return "the whole log"
    first = round(window.start - period.start) + 1
    if window.days == 1:
        return f"day {first} of the log"
    return f"days {first} to {first + window.days - 1:.0f} of the log"
