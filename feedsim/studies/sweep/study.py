"""Run a sweep: first every cell of its grid, then each world's best options on fresh seeds.

The best of a large grid is flattered by luck, and seldom clear once that is allowed for. On seeds
that had no say in picking it, it needs only one test, and its gain is unbiased.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from feedsim.errors import InputError
from feedsim.results.manifest import Manifest
from feedsim.results.result import read_summary
from feedsim.results.tables import DamageError
from feedsim.runner.execute import Execution, attempt
from feedsim.runner.identity import as_measured_in
from feedsim.runner.saved import SavedRuns, nearly_equal
from feedsim.runner.task import Run, run_key
from feedsim.scenario.origin import by_name
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, Interval, estimate, estimates, interval
from feedsim.studies.decision import (
    Contest,
    Decision,
    Evidence,
    decide,
    with_fallback,
    with_fresh_seeds,
)
from feedsim.studies.goal import Goal
from feedsim.studies.study import Study
from feedsim.studies.sweep.analysis import SweepView, World, find_crossovers
from feedsim.studies.sweep.grid import (
    Cell,
    Grid,
    make_goal,
    make_grid,
    refuse_overridden,
    scenario_files,
    with_short_paths,
)
from feedsim.studies.sweep.result import (
    Answer,
    BaselineAsWritten,
    CellResult,
    Confirmation,
    Sweep,
    TradeOff,
    describe,
)
from feedsim.studies.sweep.tasks import cell_tasks

Finalists = dict[str, tuple[Cell, str]]
"""The cell and the policy of each option that is run again, by its name, the baseline first."""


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
    execution = Execution(jobs, cluster, reused=SavedRuns.to_reuse(reuse))
    return SweepStudy(scenario).run_into(Path(out) if out else None, execution, log)


class SweepStudy(Study[Sweep]):
    """Runs a scenario's `[sweep]`. A cell that fails gets an `error`, and the others go on.

    `fixed` are keys that the grid must leave alone.
    """

    command = "sweep"
    stays_open = True

    def __init__(self, scenario: Scenario, fixed: Iterable[str] = ()) -> None:
        self.scenario = scenario.runnable()
        self._grid = make_grid(self.scenario)
        refuse_overridden(self._grid, fixed)
        self._goal, self._files = make_goal(self._grid), partial(scenario_files, self._grid)
        self._files(by_name)  # Two plug-in files of one name are refused before anything runs.

    def answer(self, execution: Execution) -> Sweep:
        scenario, grid, goal = self.scenario, self._grid, self._goal
        execution.notify(grid.size_in_words())
        wanted = [(cell, cell.scenario.policies) for cell in grid.cells]
        runs = _CellRuns(wanted, scenario.seed_list, execution, "Sweeping")
        summary: Any = {
            "title": scenario.title or scenario.name,
            "baseline": scenario.baseline_name,
            "seeds": list(scenario.seed_list),
            "axes": [dict(vars(axis)) for axis in grid.axes],
            "objective": goal.as_json(),
            "flips": [],
            "answers": [],
            "baselines_as_written": _run_baselines(grid, execution) if grid.seeks_best else [],
            "cells": [
                {**_cell_result(grid, goal, cell, runs), **cell.scenario.dataset_summary()}
                for cell in grid.cells
            ],
        }
        view = SweepView(summary, scenario)
        summary["flips"] = find_crossovers(view)
        if grid.seeks_best:
            summary["answers"] = _find_answers(grid, view, execution)
        logs = [
            f"logs/{run_key(cell.run_ids[name], seed)}.parquet"
            for cell, result in zip(grid.cells, summary["cells"], strict=True)
            for name in result["policies"]
            for seed in scenario.seed_list
        ]
        saved = execution.saved
        if saved is None or not all((saved.folder / log).is_file() for log in logs):
            logs = []
        summary = with_short_paths(summary, grid)
        return Sweep.of(scenario, summary, swept_files=self._files, run_logs=logs)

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
            return  # The folder holds no intact results to lose.
        for was, now in zip(old["cells"], result.findings["cells"], strict=True):
            if not was["error"] and not nearly_equal(was["policies"], now["policies"]):
                raise InputError(
                    f"The finished results in {folder} are left as they are, since "
                    f"{describe(was['settings'])} now {'fails' if now['error'] else 'differs'}. "
                    "A data file or a library may have changed. Name a new --out."
                )


class _CellRuns:
    """Runs the wanted policies of some cells on each seed, and holds the runs and the failures."""

    def __init__(
        self,
        wanted: Sequence[tuple[Cell, Collection[str]]],
        seeds: range,
        execution: Execution,
        caption: str,
    ) -> None:
        tasks = cell_tasks(wanted, seeds, execution)
        # Going seed by seed mixes slow cells with quick ones, so the time left is judged well.
        tasks.sort(key=lambda task: task.seed)
        self.seeds = seeds
        self._runs, self._failures = attempt(tasks, execution, caption)

    def of(self, cell: Cell, policy: str) -> list[Run]:
        keys = (run_key(cell.run_ids[policy], seed) for seed in self.seeds)
        return as_measured_in(cell.scenario, map(self._runs.__getitem__, keys))

    def metrics(self, cell: Cell, policy: str) -> dict[str, Estimate]:
        summaries = [run["summary"] for run in self.of(cell, policy)]
        return estimates({policy: summaries}, policy)[policy]

    def failure(self, policies: Iterable[tuple[Cell, str]]) -> str | None:
        """Return the error of the first of these cells' policies that failed, if any did."""
        for cell, policy in policies:
            for seed in self.seeds:
                if message := self._failures.get(run_key(cell.run_ids[policy], seed)):
                    return f"{policy}, seed {seed}: {message}"
        return None


def _cell_result(grid: Grid, goal: Goal, cell: Cell, cell_runs: _CellRuns) -> CellResult:
    scenario, baseline = cell.scenario, cell.scenario.baseline_name
    result = CellResult(
        settings=cell.settings,
        baseline=baseline,
        from_day=scenario.switch_day,
        error=cell_runs.failure((cell, name) for name in scenario.policies),
        leaders=[],
        rivals=cell.rivals,
        policies={},
        trade_off={},
    )
    if result["error"]:
        return result
    runs = {name: cell_runs.of(cell, name) for name in scenario.policies}
    policies = estimates({name: [run["summary"] for run in runs[name]] for name in runs}, baseline)
    result["policies"] = policies
    contest = Contest(policies, baseline, cell.rivals)
    result["leaders"] = Evidence(replace(goal, limits=()), contest).contenders
    if spans := grid.sweep.trade_off:
        first_days = slice(scenario.switch_day, scenario.switch_day + spans.short_term_days)
        last_days = slice(-spans.long_term_days, None)
        result["trade_off"] = {
            name: TradeOff(
                short_term=_clicks_change(runs[name], runs[baseline], first_days),
                long_term=_clicks_change(runs[name], runs[baseline], last_days),
            )
            for name in cell.rivals
            if name != baseline
        }
    return result


def _clicks_change(policy: list[Run], baseline: list[Run], days: slice) -> Interval:
    """Return the change in clicks on those days, as a share of the baseline's on the same seed."""

    def clicks(run: Run) -> float:
        return float(sum(filter(None, run["daily_clicks"][days])))

    pairs = zip(map(clicks, policy), map(clicks, baseline), strict=True)
    return interval([total / base - 1 if base else None for total, base in pairs])


def _run_baselines(grid: Grid, execution: Execution) -> list[BaselineAsWritten]:
    """Run the baseline as written wherever the grid changes it, since that is the one to beat."""
    first_cells: dict[str, Cell] = {}
    for cell in grid.cells:
        first_cells.setdefault(repr(grid.world_of(cell)), cell)
    wanted = []
    for first in first_cells.values():
        cell, name = grid.as_written(first), first.scenario.baseline_name
        if name in cell.run_ids and cell.run_ids[name] != first.run_ids[name]:
            wanted.append((cell, [name]))
    runs = _CellRuns(wanted, grid.scenario.seed_list, execution, "Running the baseline as written")
    return [
        BaselineAsWritten(where=cell.settings, metrics=runs.metrics(cell, name))
        for cell, (name,) in wanted
        if not runs.failure([(cell, name)])
    ]


def _find_answers(grid: Grid, view: SweepView, execution: Execution) -> list[Answer]:
    """Return what to choose in each world that has results, with the finalists run again."""
    goal, worlds = view.goal, [world for world in view.worlds.values() if world.cells]
    contests = [replace(world.contest(), most_seeds=grid.most_seeds) for world in worlds]
    picks = [decide(goal, contest) for contest in contests]
    finals = [_finalists(grid, world, pick) for world, pick in zip(worlds, picks, strict=True)]
    seeds = grid.scenario.seed_list
    wanted = [(cell, [policy]) for finalists in finals for cell, policy in finalists.values()]
    fresh_seeds = range(seeds.stop, seeds.stop + len(seeds))
    runs = _CellRuns(wanted, fresh_seeds, execution, "Judging the best on fresh seeds")
    answers = []
    for world, contest, pick, finalists in zip(worlds, contests, picks, finals, strict=True):
        decision, confirmation = pick, None
        if finalists:
            decision, confirmation = _confirm(goal, contest, pick, finalists, runs)
        candidates = {name: world.candidate(name) for name in pick["ranking"]}
        qualified = [name for name in candidates if name not in pick["outside_limits"]]
        answers.append(
            Answer(
                where=world.where,
                tried=len(candidates),
                qualified=len(qualified),
                best=[candidates[name] for name in pick["contenders"]],
                nearest=None if qualified else next(iter(candidates.values()), None),
                confirmation=confirmation,
                decision=decision,
                recommended=candidates.get(decision["recommended"] or ""),
            )
        )
    return answers


def _finalists(grid: Grid, world: World, pick: Decision) -> Finalists:
    """Return the options to run again, or none if the grid's seeds rule out every change."""
    best = pick["candidate"]
    if not best or best in pick["outside_limits"] or pick["outcome"] not in ("change", "unknown"):
        return {}
    finalists = {}
    for name in world.baseline, *with_fallback(pick, best):
        option = world.options[name]
        cell = next(cell for cell in grid.cells if cell.settings == option.cell["settings"])
        is_in_grid = option.metrics is option.cell["policies"][option.policy]
        finalists[name] = cell if is_in_grid else grid.as_written(cell), option.policy
    return finalists


def _confirm(
    goal: Goal, contest: Contest, pick: Decision, finalists: Finalists, runs: _CellRuns
) -> tuple[Decision, Confirmation]:
    """Decide again by the finalists' runs on fresh seeds. `pick` is the grid's own decision."""
    baseline, best, *_ = finalists
    error = runs.failure(finalists.values())
    confirmation = Confirmation(seeds=list(runs.seeds), error=error, baseline=baseline, metrics={})
    if error:
        return pick | {"outcome": "unknown", "recommended": None}, confirmation
    fresh = {name: runs.metrics(cell, policy) for name, (cell, policy) in finalists.items()}
    decision = with_fresh_seeds(goal, contest, fresh)
    candidate = fresh[decision["candidate"] or best]
    confirmation["metrics"] = {
        metric: estimate(candidate[metric]["values"], fresh[baseline][metric]["values"])
        for metric in goal.metrics
        if metric in candidate and metric in fresh[baseline]
    }
    return decision, confirmation
