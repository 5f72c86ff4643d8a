"""A whole sweep, from its scenario to its saved results."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path

from feedsim.runner.cluster import check_cluster
from feedsim.runner.cores import Workers
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.sweep import TradeOffSettings
from feedsim.statistics import interval, leaders
from feedsim.studies.check.timing import default_jobs, worker_bytes
from feedsim.studies.compare.result import estimates
from feedsim.studies.sweep.answers import find_answers
from feedsim.studies.sweep.flips import find_flips
from feedsim.studies.sweep.goal import Goal, make_goal
from feedsim.studies.sweep.grid import Cell, Grid, make_grid, refuse_overridden
from feedsim.studies.sweep.result import (
    CellResult,
    Objective,
    Summary,
    Sweep,
    SweptAxis,
    TradeOff,
    save_sweep,
)
from feedsim.studies.sweep.runs import Progress, Runner
from feedsim.studies.sweep.scenario_file import swept_manifest
from feedsim.studies.sweep.store import Run, RunKey, Store
from feedsim.version import __version__


def run_sweep(
    scenario: Scenario,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    reuse: str | Path | None = None,
    log: bool = False,
    fixed: Iterable[str] = (),
    on_start: Callable[[Grid, Path], None] = lambda grid, folder: None,
    progress: Progress = lambda caption: nullcontext(),
) -> Sweep:
    """Run the scenario's `[sweep]`, or resume it if `out` is where it was begun.

    `fixed` are keys that the grid must leave alone. A cell that fails has an `error`.
    """
    grid = make_grid(scenario.runnable())
    refuse_overridden(grid, fixed)
    goal = make_goal(grid)
    if cluster is not None:
        check_cluster(cluster)
    store = Store(grid, Path(out) if out else None, Path(reuse) if reuse else None, log)
    on_start(grid, store.path)

    jobs = jobs or default_jobs(max(worker_bytes(cell.scenario) for cell in grid.cells))
    runner = Runner(store, Workers(jobs, cluster), progress)
    wanted = [(cell, cell.scenario.policies) for cell in grid.cells]
    runner.complete(wanted, scenario.seed_list, "Sweeping")
    cells = [_cell_result(grid, goal, cell, runner) for cell in grid.cells]
    summary = Summary(
        format=FORMAT,
        version=__version__,
        study="sweep",
        title=scenario.title or scenario.name,
        baseline=scenario.baseline_name,
        seeds=list(scenario.seed_list),
        axes=[
            SweptAxis(name=axis.name, values=axis.values, bundles=axis.bundles, chosen=axis.chosen)
            for axis in grid.axes
        ],
        objective=Objective(
            metric=goal.metric,
            higher_is_better=goal.higher_is_better,
            limits=[limit._asdict() for limit in goal.limits],
        ),
        flips=find_flips(grid, cells),
        answers=find_answers(grid, goal, cells, runner) if goal.asked else [],
        cells=cells,
    )
    logs = [
        store.log_path(RunKey(cell.run_ids[name], seed)).relative_to(store.path).as_posix()
        for cell, result in zip(grid.cells, cells, strict=True)
        for name in result["policies"]
        for seed in scenario.seed_list
    ]
    sweep = Sweep(summary, store.path)
    store.tidy()
    save_sweep(sweep, swept_manifest(grid, summary), logs if log else None)
    return sweep


def _cell_result(grid: Grid, goal: Goal, cell: Cell, runner: Runner) -> CellResult:
    scenario, seeds = cell.scenario, grid.scenario.seed_list
    baseline = scenario.baseline_name
    result = CellResult(
        settings=cell.settings,
        baseline=baseline,
        from_day=scenario.switch_day,
        error=runner.failure(cell, scenario.policies, seeds),
        leaders=[],
        rivals=cell.rivals,
        policies={},
        trade_off={},
    )
    if result["error"]:
        return result
    runs = {name: runner.runs(cell, name, seeds) for name in scenario.policies}
    policies = estimates({name: [run["summary"] for run in runs[name]] for name in runs}, baseline)
    result["policies"] = policies
    if goal.metric in policies[baseline]:
        values = {name: policies[name][goal.metric]["values"] for name in cell.rivals}
        result["leaders"] = leaders(values, goal.higher_is_better)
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
