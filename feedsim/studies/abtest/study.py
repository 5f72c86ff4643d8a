"""Run every design on every seed, and scale its arms up to an estimate of a launch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from feedsim.errors import InputError
from feedsim.report.wording import counted
from feedsim.results.tables import joined_log, labelled
from feedsim.runner.cores import worker_bytes
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Run, Task
from feedsim.scenario.keys import join_key
from feedsim.scenario.limits import memory_problems
from feedsim.scenario.problems import scenario_error
from feedsim.scenario.scenario import Scenario
from feedsim.studies.abtest.result import DESIGNS, AbResults, Effect, Reading, effect, reading
from feedsim.studies.abtest.task import run_worlds, worlds_work
from feedsim.studies.goal import Goal
from feedsim.studies.study import Study

Worlds = dict[str, Run]
"""One seed's runs: the two launches, and one for each design."""
_LAUNCHES = "control", "treatment"
_OF_CREATORS = "active_creators", "items_published"
_SUMS = "clicks", "new_item_impressions", "impressions", "watch_hours", *_OF_CREATORS
"""Totals over users or creators, which scale up from one arm to the whole feed."""
_RATIOS = {"ctr": ("clicks", "impressions"), "finish_rate": ("finishes", "clicks")}
_RATIOS |= {"like_rate": ("likes", "clicks")}
_FEWEST_CREATORS_IN_AN_ARM = 3


class AbTest(Study[AbResults]):
    """Tests the treatment on `share` of the users, of the creators and of both, and launches it.

    Policies are named as for `Scenario.comparing`. Naming one twice makes an A/A test.
    """

    command = "abtest"

    def __init__(
        self, scenario: Scenario, control: str, treatment: str, share: float = 0.5
    ) -> None:
        if not 0.01 <= share <= 0.99:
            raise InputError(f"The treated share is {share:g}. Give one from 0.01 to 0.99.")
        self.scenario, self.share = _two_policies(scenario, control, treatment).runnable(), share
        Goal.of(scenario).checked([self.scenario])
        if too_large := list(memory_problems(self.scenario, always_forks=True)):
            raise scenario_error(scenario.source, too_large)
        # A design that cannot even count clicks is not run.
        obstacles = {d: _why_unmeasured(self.scenario, d, "clicks", share) for d in DESIGNS}
        if all(obstacles.values()):
            reasons = " ".join(dict.fromkeys(filter(None, obstacles.values())))
            raise InputError(f"No design can be run. {reasons} Try a larger world.")
        self.worlds = [*_LAUNCHES, *(name for name in DESIGNS if not obstacles[name])]

    def choices(self) -> dict[str, Any]:
        return {"the treated share": self.share}

    def answer(self, execution: Execution) -> AbResults:
        scenario, worlds = self.scenario, tuple(self.worlds)
        function, work_of = partial(run_worlds, self.share), partial(worlds_work, scenario)
        simulated = Goal.of(scenario).enough_of(scenario)
        task = partial(
            Task, function, simulated, names=worlds, work=work_of(worlds), work_of=work_of
        )
        seeds = execute(
            [task(seed) for seed in scenario.seed_list],
            replace(execution, memory=partial(worker_bytes, always_forks=True)),
            f"Simulating {len(worlds)} worlds on {counted(scenario.seeds, 'seed')}",
        )
        folder = execution.log_folder
        logs = _logs(folder, scenario.seed_list, seeds) if folder else {}
        results = AbResults.of(scenario, _findings(scenario, seeds, self.share), logs=logs)
        results.summary["decision"] = {**results.decision, "design": results.best_design()}
        return results


def _two_policies(scenario: Scenario, control: str, treatment: str) -> Scenario:
    """Return the scenario with only these policies, switching on the day the treatment starts."""
    if control == treatment:
        alone = scenario.comparing([control])
        return alone.with_policy(f"{alone.baseline_name[:53]} (copy)", alone, alone.baseline_name)
    pair = scenario.comparing([control, treatment])
    _, second = pair.policies
    day_key = join_key(["policies", second, "switch_day"])
    return pair.changed({"switch_day": pair.start_day(second), day_key: None})


def _findings(scenario: Scenario, seeds: Sequence[Worlds], share: float) -> dict[str, Any]:
    """Return the summary: each metric's true effect, and what each design reads."""

    def whole(world: Run, metric: str) -> float | None:
        totals = world["totals"]
        return float(totals[metric].sum()) if metric in totals else world["summary"].get(metric)

    def by_arm(world: Run, metric: str) -> list[float | None]:
        totals = world["totals"]
        if metric in _RATIOS:
            parts, wholes = (totals[name].tolist() for name in _RATIOS[metric])
            return [a / b if b else None for a, b in zip(parts, wholes, strict=True)]
        # Dividing by the users who came would hide those whom an arm drove away.
        return list((totals[metric] / [1 - share, share]).tolist())

    def launch(metric: str) -> Effect:
        return effect(*([whole(worlds[name], metric) for worlds in seeds] for name in _LAUNCHES))

    def test(design: str, metric: str) -> Reading:
        if reason := _why_unmeasured(scenario, design, metric, share):
            return Reading(estimate=None, bias=None, why_not=reason)
        arms = zip(*(by_arm(worlds[design], metric) for worlds in seeds), strict=True)
        return reading(effect(*arms), truth[metric])

    truth = {metric: launch(metric) for metric in _metrics_to_report(scenario)}
    control, treatment = scenario.policies
    return {
        "title": scenario.title or scenario.name,
        "control": control,
        "treatment": treatment,
        "treated_share": share,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "truth": truth,
        "designs": {design: {name: test(design, name) for name in truth} for design in DESIGNS},
        "warning": _concentration_warning(seeds, share),
    }


def _metrics_to_report(scenario: Scenario) -> list[str]:
    """Return the objective, the usual metrics that apply in this world, and the limits' metrics."""
    objective, *limited = Goal.of(scenario).metrics
    usual = ["clicks"]
    if scenario.takes_new_items:
        usual += ["new_item_impressions", *(_OF_CREATORS if scenario.creators else ())]
    return list(dict.fromkeys([objective, *usual, *limited]))


def _why_unmeasured(scenario: Scenario, design: str, metric: str, share: float) -> str | None:
    """Return why the design cannot measure the metric, or None if it can."""
    if metric in scenario.own_metrics:
        return "A metric of your own is measured for a whole feed, not for each arm."
    if metric not in (*_SUMS, *_RATIOS) or (metric in _OF_CREATORS and not scenario.creators):
        return "It is not a total or a rate that can be counted for each arm."
    if design == "user" and metric in _OF_CREATORS:
        return "Every creator is seen by both arms' users, so there are no two groups to compare."
    asks = {bool(p.newcomers and p.newcomers.picked_topics) for p in scenario.policies.values()}
    if design == "creator" and len(asks) > 1:
        return "Only one policy asks for topics at sign-up, and a user is either asked or not."
    smaller = min(share, 1 - share)
    for unit, count in _fixed_counts(scenario, design).items():
        if round(count * smaller, 9) < 1:
            return f"There are too few {unit} ({count}) to have some in each arm."
    return None


def _concentration_warning(seeds: Sequence[Worlds], share: float) -> str | None:
    """Return a warning if so few creators matter that estimates are far from normal over seeds."""
    if not {"creator", "both"} & seeds[0].keys():
        return None
    by_launch = [[worlds[name]["effective_creators"] for worlds in seeds] for name in _LAUNCHES]
    effective_creators = np.mean(by_launch, axis=1).min()
    if not 0 < effective_creators * min(share, 1 - share) < _FEWEST_CREATORS_IN_AN_ARM:
        return None
    return (
        f"In effect, the impressions go to only about {effective_creators:.0f} of the creators. "
        "The splits by creator and by both then show mostly which arm drew them, so do not trust "
        "their intervals."
    )


def _fixed_counts(scenario: Scenario, design: str) -> dict[str, int]:
    """Return the numbers of users, creators or items that the design splits, if none can join."""
    counts = {}
    if design != "creator" and "signups" not in scenario.switched_on():
        counts["users"] = scenario.users.initial
    if design != "user":
        if scenario.creators and not scenario.creators.joining_per_day:
            counts["creators"] = scenario.creators.initial
        elif not scenario.takes_new_items:
            counts["items"] = scenario.items.starting
    return counts


def _logs(folder: Path, seeds: range, done: Sequence[Worlds]) -> dict[str, pl.LazyFrame]:
    """Return the files that --log adds: the impressions, the items, and who was in which arm."""
    runs = {world: [worlds[world] for worlds in done] for world in done[0]}
    items = [
        labelled(run["log"]["items"], world, seed)
        for world in runs
        for seed, run in zip(seeds, runs[world], strict=True)
    ]
    arms = [
        labelled({"id": np.arange(len(treated)), "treated": treated}, unit, seed)
        for seed, run in zip(seeds, runs["control"], strict=True)
        for unit, treated in run["log"]["treated"].items()
    ]
    return {
        "log.parquet": joined_log(folder, runs, seeds),
        "items.parquet": pl.concat(items, how="diagonal").lazy(),
        "arms.parquet": pl.concat(arms)
        .select("seed", pl.col("policy").alias("unit"), "id", "treated")
        .lazy(),
    }
