"""One worker's share of the study: a log, and every network trained on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedsim.runner.meter import Meter
from feedsim.scenario.scenario import Scenario
from feedsim.studies.poso import probes
from feedsim.studies.poso.log import simulate_log
from feedsim.studies.poso.plan import Plan
from feedsim.studies.poso.result import GROUPS, SUMMED_UP
from feedsim.studies.poso.scores import Scores, score
from feedsim.studies.poso.variants import Recipe, Tuning, predict, predict_constant, recipes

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


def try_rate(
    world: Scenario, seed: int, plan: Plan, learning_rate: float, meter: Meter | None
) -> dict[Recipe, dict[Tuning, float]]:
    """Each network's log loss on later days. New and regular users weigh the same."""
    train, test = simulate_log(world, seed, plan)
    tests, layout = {group: test.of(group) for group in GROUPS}, world.layout()
    losses: dict[Recipe, dict[Tuning, float]] = {}
    for name in plan.names:
        for recipe in recipes(name, layout):
            for tuning in recipe.tunings(learning_rate, plan.passes):
                model = recipe.fit(train, layout, tuning, seed)
                found = [score(tests[g], predict(model, tests[g])) for g in _groups(recipe)]
                loss = np.mean(np.array([each[SUMMED_UP]["log_loss"] for each in found], float))
                losses.setdefault(recipe, {})[tuning] = float(loss)
        if meter:
            meter.add(1)
    return losses


def run_trial(
    world: Scenario,
    seed: int,
    plan: Plan,
    names: Sequence[str],
    tunings: Mapping[Recipe, Tuning],
    meter: Meter | None,
) -> Trial:
    train, test = simulate_log(world, seed, plan)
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
        if meter:
            meter.add(1)
    trial.scores["truth"] = {group: score(log, log.truth) for group, log in tests.items()}
    return trial


def _groups(recipe: Recipe) -> Iterable[str]:
    return GROUPS if recipe.group is None else (recipe.group,)
