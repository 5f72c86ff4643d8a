"""Running every design on every seed, and scaling each one's arms up to a launch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from feedsim.engine.branches import work
from feedsim.errors import InputError
from feedsim.report.wording import counted
from feedsim.results.tables import joined_log, labelled
from feedsim.runner.cores import worker_bytes
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Run, Task
from feedsim.scenario.keys import join_key
from feedsim.scenario.limits import memory_problems
from feedsim.scenario.problems import refuse
from feedsim.scenario.scenario import Scenario
from feedsim.studies.abtest.limits import RATIOS, measured_in, too_concentrated, why_not
from feedsim.studies.abtest.result import DESIGNS, AbResults, Effect, Reading, effect, reading
from feedsim.studies.abtest.task import arms_for, run_worlds
from feedsim.studies.goal import Goal
from feedsim.studies.study import Study

Worlds = dict[str, Run]
_LAUNCHES = "control", "treatment"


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
            raise refuse(scenario.source, too_large)
        obstacles = {name: why_not(self.scenario, name, "clicks", share) for name in DESIGNS}
        if all(obstacles.values()):
            reasons = " ".join(dict.fromkeys(filter(None, obstacles.values())))
            raise InputError(f"No design can be run. {reasons} Try a larger world.")
        self.worlds = [*_LAUNCHES, *(name for name in DESIGNS if not obstacles[name])]

    def choices(self) -> dict[str, Any]:
        return {"the treated share": self.share}

    def answer(self, on: Execution) -> AbResults:
        scenario, worlds = self.scenario, tuple(self.worlds)
        function, each = partial(run_worlds, self.share), work(scenario, arms_for(scenario, worlds))
        seeds = execute(
            [Task(function, scenario, seed, worlds, each) for seed in scenario.seed_list],
            replace(on, memory=partial(worker_bytes, always_forks=True)),
            f"Simulating {len(worlds)} worlds on {counted(scenario.seeds, 'seed')}",
        )
        logs = _logs(on.log_folder, scenario.seed_list, seeds) if on.log_folder else {}
        results = AbResults.of(scenario, _findings(scenario, seeds, self.share), logs=logs)
        results.summary["decision"] = {**results.decision, "design": results.best_design()}
        return results


def _two_policies(scenario: Scenario, control: str, treatment: str) -> Scenario:
    """The scenario with these two alone, switching on the day that the treatment starts."""
    if control == treatment:
        alone = scenario.comparing([control])
        return alone.with_policy(f"{alone.baseline_name[:53]} (copy)", alone, alone.baseline_name)
    pair = scenario.comparing([control, treatment])
    _, second = pair.policies
    own_day = join_key(["policies", second, "switch_day"])
    return pair.changed({"switch_day": pair.start_day(second), own_day: None})


def _findings(scenario: Scenario, seeds: Sequence[Worlds], share: float) -> dict[str, Any]:
    def whole(world: Run, metric: str) -> float | None:
        totals = world["totals"]
        return float(totals[metric].sum()) if metric in totals else world["summary"].get(metric)

    def by_arm(world: Run, metric: str) -> list[float | None]:
        totals = world["totals"]
        if metric in RATIOS:
            above, below = (totals[name].tolist() for name in RATIOS[metric])
            return [a / b if b else None for a, b in zip(above, below, strict=True)]
        # Dividing by the users who came would hide those whom an arm drove away.
        return list((totals[metric] / [1 - share, share]).tolist())

    def launch(metric: str) -> Effect:
        return effect(*([whole(own[name], metric) for own in seeds] for name in _LAUNCHES))

    def test(design: str, metric: str) -> Reading:
        if reason := why_not(scenario, design, metric, share):
            return Reading(estimate=None, bias=None, why_not=reason)
        arms = zip(*(by_arm(worlds[design], metric) for worlds in seeds), strict=True)
        return reading(effect(*arms), truth[metric])

    truth = {metric: launch(metric) for metric in measured_in(scenario)}
    control, treatment = scenario.policies
    creators = min(
        float(np.mean([worlds[name]["effective_creators"] for worlds in seeds]))
        for name in _LAUNCHES
    )
    return {
        "title": scenario.title or scenario.name,
        "control": control,
        "treatment": treatment,
        "treated_share": share,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "truth": truth,
        "designs": {design: {name: test(design, name) for name in truth} for design in DESIGNS},
        "warning": too_concentrated(creators, share) if {"creator", "both"} & {*seeds[0]} else None,
    }


def _logs(folder: Path, seeds: range, done: Sequence[Worlds]) -> dict[str, pl.LazyFrame]:
    runs = {world: [worlds[world] for worlds in done] for world in done[0]}
    items = [
        labelled(run["log"]["items"], world, seed)
        for world, own in runs.items()
        for seed, run in zip(seeds, own, strict=True)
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
