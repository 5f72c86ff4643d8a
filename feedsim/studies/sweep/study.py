"""A whole sweep, from its scenario to its saved results."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from feedsim.errors import InputError
from feedsim.results.manifest import Manifest
from feedsim.results.result import read_summary
from feedsim.results.tables import DamageError
from feedsim.runner.execute import Execution
from feedsim.runner.saved import SavedRuns, same
from feedsim.runner.task import Run, run_key
from feedsim.scenario.origin import by_name
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import TradeOffSettings
from feedsim.statistics import estimates, interval
from feedsim.studies.decision import Contest, may_be_best
from feedsim.studies.goal import Goal
from feedsim.studies.study import Study
from feedsim.studies.sweep.answers import baselines_as_written, find_answers
from feedsim.studies.sweep.flips import find_flips
from feedsim.studies.sweep.goal import make_goal, seeks_best
from feedsim.studies.sweep.grid import Cell, Grid, make_grid, refuse_overridden
from feedsim.studies.sweep.result import CellResult, Sweep, SweptAxis, TradeOff, describe
from feedsim.studies.sweep.runs import CellRuns
from feedsim.studies.sweep.scenario_file import swept_files, without_places
from feedsim.studies.sweep.view import SweepView


class SweepStudy(Study[Sweep]):
    """The scenario's `[sweep]`. A cell that fails has an `error`, and the rest go on.

    `reuse` is an earlier sweep's folder, and `fixed` are keys that the grid must leave alone.
    """

    command = "sweep"
    keeps_runs = True

    def __init__(
        self, scenario: Scenario, reuse: Path | None = None, fixed: Iterable[str] = ()
    ) -> None:
        if reuse and not (reuse / f"{self.command}.json").is_file():
            raise InputError(f"--reuse {reuse} holds no sweep. Name an earlier sweep's folder.")
        self.scenario, self._reuse = scenario.runnable(), reuse
        self._grid = make_grid(self.scenario)
        refuse_overridden(self._grid, fixed)
        self._goal, self._files = make_goal(self._grid), partial(swept_files, self._grid)
        self._files(by_name)  # Two plug-in files of one name are refused before anything runs.

    def choices(self) -> dict[str, Any]:
        return {
            "the grid": [list(cell.settings.items()) for cell in self._grid.cells],
            "the objective or a limit": self._grid.sweep.model_dump(exclude={"vary", "bundles"}),
        }

    def scenarios(self) -> list[Scenario]:
        return [cell.scenario for cell in self._grid.cells]

    def check_replaces(self, folder: Path, result: Sweep) -> None:
        try:
            old = read_summary(folder)
            Manifest.read(folder).check_summary(old)
        except (InputError, DamageError):
            return  # There is nothing whole to lose.
        for was, now in zip(old["cells"], result.findings["cells"], strict=True):
            if not was["error"] and not same(was["policies"], now["policies"]):
                raise InputError(
                    f"The finished results in {folder} are left as they are, since "
                    f"{describe(was['settings'])} now {'fails' if now['error'] else 'differs'}. "
                    "A data file or a library may have changed. Name a new --out."
                )

    def answer(self, on: Execution) -> Sweep:
        scenario, grid, goal = self.scenario, self._grid, self._goal
        on = replace(on, reused=SavedRuns(self._reuse) if self._reuse else None)
        on.notify(grid.size())
        wanted = [(cell, cell.scenario.policies) for cell in grid.cells]
        runs = CellRuns(wanted, scenario.seed_list, on, "Sweeping")
        cells = [_cell_result(grid, goal, cell, runs) for cell in grid.cells]
        findings: Any = {
            "title": scenario.title or scenario.name,
            "baseline": scenario.baseline_name,
            "seeds": list(scenario.seed_list),
            "axes": [
                SweptAxis(name=a.name, values=a.values, bundles=a.bundles, chosen=a.chosen)
                for a in grid.axes
            ],
            "objective": goal.as_json(),
            "flips": [],
            "answers": [],
            "baselines_as_written": baselines_as_written(grid, on) if seeks_best(grid) else [],
            "cells": cells,
        }
        view = SweepView(findings, scenario)
        findings["flips"] = find_flips(grid, [view.allowing_for_world(cell) for cell in cells])
        findings["answers"] = find_answers(grid, view, on) if seeks_best(grid) else []
        logs = [
            f"logs/{run_key(cell.run_ids[name], seed)}.parquet"
            for cell, result in zip(grid.cells, cells, strict=True)
            for name in result["policies"]
            for seed in scenario.seed_list
        ]
        logs *= on.saved is not None and all((on.saved.folder / log).is_file() for log in logs)
        return Sweep.of(
            scenario, without_places(findings, grid), swept_files=self._files, run_logs=logs
        )


def run_sweep(
    scenario: Scenario,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    reuse: str | Path | None = None,
    log: bool = False,
) -> Sweep:
    """Run the scenario's `[sweep]` into a folder, or resume it if `out` is where it was begun."""
    study = SweepStudy(scenario, Path(reuse) if reuse else None)
    return study.run_into(Path(out) if out else None, Execution(jobs, cluster), log)


def _cell_result(grid: Grid, goal: Goal, cell: Cell, made: CellRuns) -> CellResult:
    scenario, baseline = cell.scenario, cell.scenario.baseline_name
    result = CellResult(
        settings=cell.settings,
        baseline=baseline,
        from_day=scenario.switch_day,
        error=made.failure(cell, scenario.policies),
        leaders=[],
        rivals=cell.rivals,
        policies={},
        trade_off={},
    )
    cast(dict[str, Any], result).update(scenario.dataset_summary())
    if result["error"]:
        return result
    runs = {name: made.of(cell, name) for name in scenario.policies}
    policies = estimates({name: [run["summary"] for run in runs[name]] for name in runs}, baseline)
    result["policies"] = policies
    contest = Contest(policies, baseline, cell.rivals)
    result["leaders"] = may_be_best(replace(goal, limits=()), contest)
    if spans := grid.sweep.trade_off:
        result["trade_off"] = {
            name: _trade_off(runs[name], runs[baseline], scenario.switch_day, spans)
            for name in cell.rivals
            if name != baseline
        }
    return result


def _trade_off(own: list[Run], base: list[Run], start: int, spans: TradeOffSettings) -> TradeOff:
    def changes(days: slice) -> list[float | None]:
        totals = [[sum(filter(None, run["daily_clicks"][days])) for run in r] for r in (own, base)]
        return [a / b - 1 if b else None for a, b in zip(*totals, strict=True)]

    return TradeOff(
        short_term=interval(changes(slice(start, start + spans.short_term_days))),
        long_term=interval(changes(slice(-spans.long_term_days, None))),
    )
