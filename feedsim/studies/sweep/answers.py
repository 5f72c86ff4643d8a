"""What to choose in each world. The grid picks a change, and fresh seeds judge it.

The best of a large grid is flattered by luck, and seldom clear once that is allowed for. On seeds
that had no say in the pick it needs only one test, and its gain is unbiased.
"""

from dataclasses import replace

from feedsim.runner.execute import Execution
from feedsim.statistics import estimate
from feedsim.studies.decision import Contest, Decision, decide, with_fallback, with_fresh_seeds
from feedsim.studies.goal import Goal
from feedsim.studies.sweep.grid import Cell, Grid
from feedsim.studies.sweep.result import Answer, BaselineAsWritten, Candidate, Confirmation
from feedsim.studies.sweep.runs import CellRuns
from feedsim.studies.sweep.view import SweepView
from feedsim.studies.sweep.worlds import Option, World


def baselines_as_written(grid: Grid, on: Execution) -> list[BaselineAsWritten]:
    """Run the baseline as written wherever the grid changes it, since that is the one to beat."""
    firsts: dict[tuple[int, ...], Cell] = {}
    for cell in grid.cells:
        world = tuple(i for i, axis in zip(cell.place, grid.axes, strict=True) if not axis.chosen)
        firsts.setdefault(world, cell)
    wanted = []
    for first in firsts.values():
        cell, name = grid.as_written(first), first.scenario.baseline_name
        if cell.run_ids.get(name, first.run_ids[name]) != first.run_ids[name]:
            wanted.append((cell, [name]))
    made = CellRuns(wanted, grid.scenario.seed_list, on, "Running the baseline as written")
    return [
        BaselineAsWritten(where=cell.settings, metrics=made.estimates(cell, name))
        for cell, (name,) in wanted
        if not made.failure(cell, [name])
    ]


def find_answers(grid: Grid, view: SweepView, on: Execution) -> list[Answer]:
    """Return an answer for each world in which any cell ran."""
    goal, worlds = view.goal, [world for world in view.worlds.values() if world.cells]
    contests = [replace(world.contest(), most_seeds=grid.most_seeds) for world in worlds]
    picks = [decide(goal, contest) for contest in contests]
    finals = [_finalists(grid, world, pick) for world, pick in zip(worlds, picks, strict=True)]
    seeds = grid.scenario.seed_list
    wanted = [(cell, [policy]) for final in finals for cell, policy in final.values()]
    fresh = range(seeds.stop, seeds.stop + len(seeds))
    made = CellRuns(wanted, fresh, on, "Judging the best on fresh seeds")
    answers = []
    for world, contest, pick, final in zip(worlds, contests, picks, finals, strict=True):
        decision, confirmation = _judge(goal, contest, pick, final, made) if final else (pick, None)
        candidates = {name: _candidate(goal, world.options[name]) for name in pick["ranking"]}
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


def _finalists(grid: Grid, world: World, pick: Decision) -> dict[str, tuple[Cell, str]]:
    """Return the baseline and the changes to run again, by name. A ruled-out change needs none."""
    name = pick["candidate"]
    if not name or name in pick["outside_limits"] or pick["outcome"] not in ("change", "unknown"):
        return {}

    def where(option: Option) -> tuple[Cell, str]:
        cell = next(cell for cell in grid.cells if cell.settings == option.cell["settings"])
        is_in_grid = option.metrics is option.cell["policies"][option.policy]
        return cell if is_in_grid else grid.as_written(cell), option.policy

    return {
        each: where(world.options[each]) for each in (world.baseline, *with_fallback(pick, name))
    }


def _judge(
    goal: Goal, contest: Contest, pick: Decision, final: dict[str, tuple[Cell, str]], made: CellRuns
) -> tuple[Decision, Confirmation]:
    errors = (made.failure(cell, [policy]) for cell, policy in final.values())
    baseline, *changes = final
    error = next(filter(None, errors), None)
    trial = Confirmation(seeds=list(made.seeds), error=error, baseline=baseline, metrics={})
    if error:
        return pick | {"outcome": "unknown", "recommended": None}, trial
    fresh = {name: made.estimates(*run) for name, run in final.items()}
    decision = with_fresh_seeds(goal, contest, fresh)
    own = fresh[decision["candidate"] or changes[0]]
    trial["metrics"] = {
        metric: estimate(own[metric]["values"], fresh[baseline][metric]["values"])
        for metric in goal.metrics
        if metric in own and metric in fresh[baseline]
    }
    return decision, trial


def _candidate(goal: Goal, option: Option) -> Candidate:
    metrics = {name: option.metrics[name] for name in goal.metrics if name in option.metrics}
    return Candidate(policy=option.policy, settings=option.settings, metrics=metrics)
