"""The best settings within the limits, and their trial on fresh seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedsim.runner.execute import Execution
from feedsim.statistics import Estimate, differences, estimate, estimates, interval, leaders
from feedsim.studies.goal import Goal
from feedsim.studies.sweep.grid import Cell, Grid
from feedsim.studies.sweep.result import Answer, Candidate, CellResult, Confirmation
from feedsim.studies.sweep.runs import CellRuns


@dataclass(frozen=True)
class Option:
    """A policy with its settings, in the first of the cells that share its runs."""

    cell: Cell
    policy: str
    settings: dict[str, Any]
    metrics: dict[str, Estimate]


def find_answers(
    grid: Grid, goal: Goal, results: Sequence[CellResult], on: Execution
) -> list[Answer]:
    """One answer for each world: each mix of the values that are not the user's to choose."""
    worlds = defaultdict(list)
    for cell, result in zip(grid.cells, results, strict=True):
        world = tuple(i for i, axis in zip(cell.place, grid.axes, strict=True) if not axis.chosen)
        worlds[world].append((cell, result))

    answers, finalists = [], []
    for cells in worlds.values():
        options = _options(grid, goal, cells)
        ranked = [option for option in options if not goal.broken(option.metrics)]
        values = {str(i): option.metrics[goal.metric]["values"] for i, option in enumerate(ranked)}
        tied = [ranked[int(i)] for i in leaders(values, goal.higher_is_better)]
        nearest = [] if ranked else sorted(options, key=lambda o: goal.shortfall(o.metrics))[:1]
        settings = cells[0][0].settings
        answers.append(
            Answer(
                where={axis.name: settings[axis.name] for axis in grid.axes if not axis.chosen},
                tried=len(options),
                qualified=len(ranked),
                best=[_candidate(goal, option) for option in tied],
                nearest=_candidate(goal, nearest[0]) if nearest else None,
                confirmation=None,
            )
        )
        finalists.append(ranked[:2])

    scenario = grid.scenario
    fresh = range(scenario.seed_list.stop, scenario.seed_list.stop + scenario.seeds)
    wanted = [(option.cell, [option.policy]) for pair in finalists for option in pair[1:]]
    wanted[:0] = [(pair[0].cell, _with_baseline(pair[0])) for pair in finalists if pair]
    made = CellRuns(wanted, fresh, on, "Confirming the best on fresh seeds")
    for answer, pair in zip(answers, finalists, strict=True):
        if pair:
            answer["confirmation"] = _confirm(goal, pair, made)
    return answers


def _options(grid: Grid, goal: Goal, cells: list[tuple[Cell, CellResult]]) -> list[Option]:
    """The distinct options that have a value of the objective, best first."""
    sharing = defaultdict(list)
    for cell, result in cells:
        for name in cell.rivals:
            sharing[name, cell.run_ids[name]].append((cell, result))
    options = []
    for (name, _), same in sharing.items():
        # A key is no part of an option whose runs are the same whatever its value.
        settings = {
            axis.name: same[0][0].settings[axis.name]
            for number, axis in enumerate(grid.axes)
            if axis.chosen and len({cell.place[number] for cell, _ in same}) == 1
        }
        baselines = {cell.run_ids[cell.scenario.baseline_name] for cell, _ in same}
        for cell, result in same:
            if (metrics := result["policies"].get(name)) is not None:
                if len(baselines) > 1:  # No one of them is the baseline to compare with.
                    metrics = {
                        key: estimate(found["values"], [None] * len(found["values"]))
                        for key, found in metrics.items()
                    }
                if goal.metric in metrics and metrics[goal.metric]["mean"] is not None:
                    options.append(Option(cell, name, settings, metrics))
                break
    return sorted(
        options, key=lambda o: o.metrics[goal.metric]["mean"] or 0, reverse=goal.higher_is_better
    )


def _of_interest(goal: Goal, metrics: dict[str, Estimate]) -> dict[str, Estimate]:
    return {name: metrics[name] for name in goal.metrics if name in metrics}


def _candidate(goal: Goal, option: Option) -> Candidate:
    return Candidate(
        policy=option.policy,
        settings=option.settings,
        metrics=_of_interest(goal, option.metrics),
        borderline=[limit.metric for limit in goal.borderline(option.metrics)],
    )


def _with_baseline(option: Option) -> list[str]:
    return list(dict.fromkeys([option.cell.scenario.baseline_name, option.policy]))


def _confirm(goal: Goal, finalists: list[Option], made: CellRuns) -> Confirmation:
    best, *second = finalists
    names = _with_baseline(best)
    errors = [made.failure(best.cell, names)]
    errors += [made.failure(option.cell, [option.policy]) for option in second]
    confirmation = Confirmation(
        seeds=list(made.seeds),
        error=next(filter(None, errors), None),
        baseline=names[0],
        metrics={},
        within_limits=False,
        borderline=[],
        runner_up=_candidate(goal, second[0]) if second else None,
        vs_runner_up=None,
    )
    if confirmation["error"]:
        return confirmation
    runs = {name: [run["summary"] for run in made.of(best.cell, name)] for name in names}
    metrics = estimates(runs, names[0])[best.policy]
    confirmation["metrics"] = _of_interest(goal, metrics)
    confirmation["within_limits"] = not goal.broken(metrics)
    confirmation["borderline"] = [limit.metric for limit in goal.borderline(metrics)]
    for option in second:
        rival = [run["summary"][goal.metric] for run in made.of(option.cell, option.policy)]
        confirmation["vs_runner_up"] = interval(differences(metrics[goal.metric]["values"], rival))
    return confirmation
