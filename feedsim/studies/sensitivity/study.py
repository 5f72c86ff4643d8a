"""Draw worlds, drop any that could not have made the log, and compare policies in the rest."""

import itertools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.errors import InputError, suggest
from feedsim.report.wording import counted
from feedsim.runner.execute import Execution, execute
from feedsim.scenario.limits import expected_days, requests_per_day
from feedsim.scenario.scenario import Scenario
from feedsim.studies.decision import Contest
from feedsim.studies.goal import Goal
from feedsim.studies.sensitivity.analysis import FEWEST_WORLDS, analyse
from feedsim.studies.sensitivity.log_statistics import STATISTICS
from feedsim.studies.sensitivity.result import Sensitivity
from feedsim.studies.sensitivity.screening import Tried, screen
from feedsim.studies.sensitivity.worlds import Worlds
from feedsim.studies.study import MOST_RUNS, Study
from feedsim.studies.tasks import policy_tasks, run_briefly

WORLDS = 32
_DRAWS_PER_WORLD = 4
"""The most worlds that are drawn for each one that is wanted, since some may be invalid."""
_SEED_STRIDE = 10**8
"""The step between one world's seeds. Adding seeds or worlds then leaves the others as they are."""
_STEADY_REQUESTS, _MOST_SEEDS = 100_000, 4
"""A world with fewer requests than this gets more seeds, so that luck is not most of the range."""


class SensitivityStudy(Study[Sensitivity]):
    """A comparison of a scenario's rivals in `worlds` worlds, each on `seeds` seeds of its own."""

    command = "sensitivity"

    def __init__(
        self, scenario: Scenario, worlds: int | None = None, seeds: int | None = None
    ) -> None:
        self.scenario = scenario = scenario.runnable()
        self._count, self._seeds = worlds or WORLDS, seeds or _seeds_for(scenario)
        if not {*(Contest.of(scenario, {}).rivals or ())} - {scenario.baseline_name}:
            aside = " Oracles and references do not count." if len(scenario.policies) > 1 else ""
            raise InputError(f"{scenario.source} has no rival to compare with its baseline.{aside}")
        if self._count < FEWEST_WORLDS:
            raise InputError(f"A range needs at least {FEWEST_WORLDS} worlds.")
        if (runs := self._count * self._seeds * len(scenario.rivals)) > MOST_RUNS:
            raise InputError(
                f"This needs {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer --worlds."
            )
        for name, (low, high) in scenario.log.allowed.items() if scenario.log else ():
            if name not in STATISTICS:
                raise InputError(f"log.allowed.{name} is no statistic. {suggest(name, STATISTICS)}")
            if not 0 <= low <= high:
                raise InputError(f"log.allowed.{name} needs bounds from 0 up, the lower one first.")
        self._worlds = Worlds(scenario)
        valid = self._worlds.valid(self._worlds.draw(_DRAWS_PER_WORLD * self._count))
        self._first = list(itertools.islice(valid, self._count))
        if not self._first:
            raise InputError(f"No world within the ranges is valid. {self._worlds.conflict}")
        Goal.of(scenario).checked(self.scenarios())

    @property
    def name(self) -> str:
        return f"{self.scenario.name}_sensitivity"

    def choices(self) -> dict[str, Any]:
        return {"--worlds": self._count, "--seeds": self._seeds}

    def scenarios(self) -> list[Scenario]:
        return [self.scenario, *(scenario for _, scenario in self._first)]

    def answer(self, execution: Execution) -> Sensitivity:
        tried, rivals = self._tried(replace(execution, log_folder=None)), self.scenario.rivals
        tasks = [
            (world, task)
            for world, scenario, missed in tried
            if not missed
            for task in policy_tasks(scenario, rivals, run_briefly, seeds=self._seeds_of(scenario))
        ]
        worlds = counted(sum(not each.missed for each in tried), "world")
        caption = f"Comparing {len(rivals)} policies in {worlds}"
        done = execute([task for _, task in tasks], execution, caption)
        rows, logs = [], []
        for (world, task), runs in zip(tasks, done, strict=True):
            for name, run in runs.items():
                labels = {"world": world.number, "policy": name, "seed": task.seed}
                rows.append(labels | run["summary"])
                if folder := execution.log_folder:
                    log = pl.scan_parquet(folder / run["log"]["files"][0], glob=False)
                    logs.append(log.with_columns(world=world.number))
        summary = analyse(self.scenario, self._worlds, tried, rows, self._seeds)
        return Sensitivity.of(
            self.scenario,
            summary,
            tables={"runs.parquet": pl.DataFrame(rows, infer_schema_length=None)} if rows else {},
            logs={"log.parquet": pl.concat(logs, how="diagonal")} if logs else {},
        )

    def _seeds_of(self, world: Scenario) -> range:
        return range(world.seed, world.seed + self._seeds * _SEED_STRIDE, _SEED_STRIDE)

    def _tried(self, execution: Execution) -> list[Tried]:
        log = self.scenario.log
        # Where no baseline matches, no world would count, and there would be nothing to show.
        if log and log.allowed and self.scenario.baseline_matches_log is not False:
            return screen(self._worlds, self._count, log, execution)
        return [Tried(world, scenario, []) for world, scenario in self._first]


def _seeds_for(scenario: Scenario) -> int:
    days = expected_days(scenario) - scenario.switch_day
    requests = max(requests_per_day(scenario, 0) * days, 1)
    return min(math.ceil(_STEADY_REQUESTS / requests), _MOST_SEEDS)


def sensitivity(
    scenario: Scenario,
    worlds: int | None = None,
    *,
    seeds: int | None = None,
    out: str | Path | None = None,
    reuse: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Sensitivity:
    """Compare the policies in worlds drawn from `[uncertain]`, with `seeds` seeds in each.

    Nothing is written without `out`. With it, the study can be resumed, or named as `reuse`.
    """
    study = SensitivityStudy(scenario, worlds, seeds)
    return study.run(out=out, reuse=reuse, jobs=jobs, cluster=cluster)
