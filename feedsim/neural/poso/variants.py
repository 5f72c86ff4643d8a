"""The study's variants, and a worker's task of training and scoring them on one seed's log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feedsim.api.arrays import Floats, KeyedRng
from feedsim.api.policies import Layout
from feedsim.api.simulation import Run, Task
from feedsim.neural import TASKS
from feedsim.neural.poso.log import TrainingLog, simulate_log
from feedsim.neural.poso.measures import (
    Scores,
    behaviour,
    gate_values,
    labelled,
    score,
    submergence,
)
from feedsim.neural.poso.plan import Plan
from feedsim.neural.poso.result import SUMMED_UP, USERS
from feedsim.neural.rankers.multitask import Design, MultitaskModel

POSO = Design(forms=("mlp", "mha", "mmoe"))
_DESIGNS = {
    "no_flag": Design(newness="none"),
    "flag": Design(),
    "count": Design(newness="impressions"),
    "poso_mlp": Design(forms=("mlp",)),
    "poso_mha": Design(forms=("mha",)),
    "poso_mmoe": Design(forms=("mmoe",)),
    "poso": POSO,
    "poso_flag": replace(POSO, gate="flag"),
    "poso_item_age": replace(POSO, gate="item_age"),
}
_PROBED_FOR_SUBMERGENCE = ("flag", "poso_flag", "poso")
_PROBED_FOR_GATES = ("poso", "poso_item_age")


class Tuning(NamedTuple):
    """The hyperparameters that are tuned for each network."""

    learning_rate: float
    passes: float


class Recipe(NamedTuple):
    """One network of a variant, before it is trained."""

    design: Design
    group: str | None = None
    """The group of users that it is trained on and predicts for. None means everyone."""

    def fit(self, log: TrainingLog, layout: Layout, tuning: Tuning, seed: int) -> MultitaskModel:
        """Train the network. On one seed, all of one width start alike and get the same batches."""
        keyed_rng, examples = KeyedRng(seed), log.of(self.group).examples
        model = MultitaskModel(self.design, layout, keyed_rng.generator("network"))
        requests = tuning.passes * len(examples)
        model.train(examples, requests, tuning.learning_rate, keyed_rng.generator("batches"))
        return model

    def scores(self, model: MultitaskModel, tests: Mapping[str, TrainingLog]) -> dict[str, Scores]:
        """Score the trained network on the test rows of each group that it predicts for."""
        return {
            group: _score_with_attention(log, model.chances(log.examples.inputs))
            for group, log in tests.items()
            if self.group in (None, group)
        }


def recipes(variant: str, layout: Layout) -> list[Recipe]:
    """Return the networks that make up a variant."""
    if variant == "separate":
        return [Recipe(Design(), "new"), Recipe(Design(), "regular")]
    if variant == "wide":
        return [Recipe(widened(_DESIGNS["count"], layout))]
    return [Recipe(_DESIGNS[variant])]


def widened(design: Design, layout: Layout) -> Design:
    """Return the design, widened until it has at least as many parameters as POSO."""
    least = POSO.parameter_count(layout)
    while design.parameter_count(layout) < least:
        design = replace(design, width=design.width + 1)
    return design


def candidates(plan: Plan, layout: Layout, learning_rate: float) -> list[tuple[Recipe, Tuning]]:
    """Return every network of the plan with each tuning that it tries at this learning rate."""
    return [
        (recipe, Tuning(learning_rate, plan.passes * factor))
        for name in plan.names
        for recipe in recipes(name, layout)
        # A pass over newcomers alone is very few steps, so their network may also take more.
        for factor in ((1, 3, 9) if recipe.group == "new" else (1,))
    ]


def try_rate(plan: Plan, learning_rate: float, task: Task) -> dict[str, Run]:
    """Return the test "losses" of the `candidates`. New and regular users weigh the same."""
    train, test, _ = simulate_log(task, plan)
    tests, layout = {group: test.of(group) for group in USERS}, task.scenario.layout()
    tried, losses = candidates(plan, layout, learning_rate), []
    for recipe, tuning in tried:
        scores = recipe.scores(recipe.fit(train, layout, tuning, task.seed), tests).values()
        losses.append(np.mean(np.array([group[SUMMED_UP]["log_loss"] for group in scores], float)))
        task.add_work(task.work / len(tried))
    return {task.names[0]: {"losses": losses}}


def run_variants(
    plan: Plan, names: Sequence[str], tunings: Mapping[Recipe, Tuning], task: Task
) -> dict[str, Run]:
    """Train and test the named variants. The run's "scores" are keyed by variant, then group."""
    world, layout = task.scenario, task.scenario.layout()
    train, test, log_files = simulate_log(task, plan)
    tests = {group: test.of(group) for group in USERS}
    shown = train.shown.sum(axis=1)
    rows = {"train": float(shown.sum()), "new_share": float(shown @ train.is_new / shown.sum())}
    rows |= {f"test_{group}": float(log.shown.sum()) for group, log in tests.items()}

    scores = {"constant": {group: _score_constant(train, log) for group, log in tests.items()}}
    probes: dict[str, Any] = {"behaviour": behaviour(train, world), "submergence": {}, "gates": {}}
    for name in names:
        scores[name] = {}
        for recipe in recipes(name, layout):
            model = recipe.fit(train, layout, tunings[recipe], task.seed)
            scores[name] |= recipe.scores(model, tests)
        if name in _PROBED_FOR_SUBMERGENCE:
            probes["submergence"][name] = submergence(model, test, rows["new_share"], world)
        if name in _PROBED_FOR_GATES:
            probes["gates"][name] = gate_values(model)
        task.add_work(1)
    scores["truth"] = {group: score(log, log.truth) for group, log in tests.items()}
    return {task.names[0]: {"rows": rows, "scores": scores, **probes, **log_files}}


def _score_constant(train: TrainingLog, test: TrainingLog) -> Scores:
    """Score the model that predicts each task's rate in the training rows for every slot."""
    happened = train.examples.happened
    rates = [happened[labelled(train, task), task].mean() for task in range(len(TASKS))]
    rates[0] = min(happened[..., 0].sum() / train.examples.attention.sum(), 1)
    return _score_with_attention(test, np.full(test.truth.shape, rates))


def _score_with_attention(log: TrainingLog, chances: Floats) -> Scores:
    """Multiply the chances of a click by each slot's attention, in place, and score them."""
    chances[..., 0] *= log.examples.attention
    return score(log, chances)
