"""One worker's share of the study: a log, and every network trained on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedsim.api.simulation import Run, Scenario, Task
from feedsim.neural.poso import probes
from feedsim.neural.poso.log import simulate_log
from feedsim.neural.poso.plan import Plan
from feedsim.neural.poso.result import GROUPS, SUMMED_UP
from feedsim.neural.poso.scores import Scores, score
from feedsim.neural.poso.variants import Recipe, Tuning, predict, predict_constant, recipes

_MASKED = ("flag", "poso_flag", "poso")
_GATES_SHOWN = ("poso", "poso_item_age")


@dataclass
class Trial:
    """What one seed's log showed."""

    rows: dict[str, float]
    behaviour: dict[str, Any]
    scores: dict[str, dict[str, Scores]] = field(default_factory=dict)
    """By variant, then by group of users."""
    submergence: dict[str, Any] = field(default_factory=dict)
    gates: dict[str, Any] = field(default_factory=dict)


def candidates(world: Scenario, plan: Plan, learning_rate: float) -> list[tuple[Recipe, Tuning]]:
    return [
        (recipe, tuning)
        for name in plan.names
        for recipe in recipes(name, world.layout())
        for tuning in recipe.tunings(learning_rate, plan.passes)
    ]


def try_rate(plan: Plan, learning_rate: float, task: Task) -> dict[str, Run]:
    """Each candidate's log loss on later days. New and regular users weigh the same."""
    train, test, _ = simulate_log(task, plan)
    tests, layout = {group: test.of(group) for group in GROUPS}, task.scenario.layout()
    tried, losses = candidates(task.scenario, plan, learning_rate), []
    for recipe, tuning in tried:
        model = recipe.fit(train, layout, tuning, task.seed)
        found = [score(tests[group], predict(model, tests[group])) for group in _groups(recipe)]
        losses.append(np.mean(np.array([each[SUMMED_UP]["log_loss"] for each in found], float)))
        task.add_work(task.work / len(tried))
    return {task.names[0]: {"losses": losses}}


def run_trial(
    plan: Plan, names: Sequence[str], tunings: Mapping[Recipe, Tuning], task: Task
) -> dict[str, Run]:
    world, seed = task.scenario, task.seed
    train, test, logged = simulate_log(task, plan)
    tests, layout = {group: test.of(group) for group in GROUPS}, world.layout()
    shown = (train.examples.attention > 0).sum(axis=1)
    rows = {"train": float(shown.sum()), "new_share": float(shown @ train.is_new / shown.sum())}
    rows |= {f"test_{g}": float((log.examples.attention > 0).sum()) for g, log in tests.items()}
    trial = Trial(rows, probes.behaviour(train, world))

    trial.scores["constant"] = {g: score(t, predict_constant(train, t)) for g, t in tests.items()}
    for name in names:
        trial.scores[name] = {}
        for recipe in recipes(name, layout):
            model = recipe.fit(train, layout, tunings[recipe], seed)
            for group in _groups(recipe):
                trial.scores[name][group] = score(tests[group], predict(model, tests[group]))
        if name in _MASKED:
            trial.submergence[name] = probes.submergence(model, test, rows["new_share"], world)
        if name in _GATES_SHOWN:
            trial.gates[name] = probes.gate_values(model)
        task.add_work(1)
    trial.scores["truth"] = {group: score(log, log.truth) for group, log in tests.items()}
    return {task.names[0]: {"trial": vars(trial), **logged}}


def _groups(recipe: Recipe) -> Iterable[str]:
    return GROUPS if recipe.group is None else (recipe.group,)
