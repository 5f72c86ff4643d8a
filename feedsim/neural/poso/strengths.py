"""The sweep over strength: how POSO fares as new users or young items differ more in what is liked.

The strength does not affect clicks, so these networks learn only finishes and likes, from the
fifth of rows that were clicked. For the same work they learn much more, and differ less by luck.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from feedsim.api.arrays import Bools, KeyedRng
from feedsim.api.policies import Layout
from feedsim.api.reports import counted
from feedsim.api.scenario import Scenario
from feedsim.api.simulation import Run, Task
from feedsim.api.statistics import differences, interval, series
from feedsim.api.studies import Execution, execute
from feedsim.neural.poso.log import TrainingLog, simulate_log
from feedsim.neural.poso.measures import expected_scores
from feedsim.neural.poso.plan import Plan, until
from feedsim.neural.poso.result import QUESTIONS
from feedsim.neural.poso.variants import POSO, widened
from feedsim.neural.rankers.features import Rows
from feedsim.neural.rankers.multitask import Design, MultitaskModel
from feedsim.neural.rankers.training import Examples

# Scores against the true chances need far fewer rows than scores against labels.
_MOST_TEST_DAYS = 10
# On seeds 100 to 105, neither 0.01 nor 0.04 was clearly better for POSO or the plain input.
_LEARNING_RATE = 0.02
# Reading all 16 of a user's latest clicks is nearly twice the work, and did not help POSO.
_HISTORY_LENGTH = 4


def sweep_strengths(
    world: Scenario, plan: Plan, strengths: Sequence[float], execution: Execution
) -> dict[str, Any]:
    """Study both questions at every strength, and return the "strengths" part of the summary."""
    test_days, seeds = min(plan.test_days, _MOST_TEST_DAYS), world.seed_list
    world = until(world, plan.split_day + test_days)
    # At strength 0 the questions have the same world, and so share its log.
    arms = [(0.0, tuple(QUESTIONS))]
    for question in QUESTIONS:
        arms += [(strength, (question,)) for strength in strengths if strength]
    tasks = [
        Task(
            partial(_run_strength, plan, questions),
            at_strength(world, questions[0], strength),
            seed,
            (f"{questions[0]} at strength {strength}",),
            len(questions),
        )
        for strength, questions in arms
        for seed in seeds
    ]
    caption = f"Training at {counted(len(strengths), 'strength')} on {counted(len(seeds), 'seed')}"
    done = iter(execute(tasks, replace(execution, log_folder=None), caption))
    points: dict[str, list[Any]] = {question: [] for question in QUESTIONS}
    for strength, questions in arms:
        runs = [run for _ in seeds for run in next(done).values()]
        for question in questions:
            points[question].append(_point(strength, [run[question] for run in runs]))
    layout = world.layout()
    networks = designs("new_users", layout)
    sizes = {name: design.parameter_count(layout) for name, design in networks.items()}
    return {"test_days": test_days, "learning_rate": _LEARNING_RATE, "parameters": sizes, **points}


def at_strength(world: Scenario, question: str, strength: float) -> Scenario:
    """Return the world with this question's mechanism at `strength`, and the other's at 0."""
    switched_off = {other.setting: 0.0 for other in QUESTIONS.values()}
    return world.changed(switched_off | {QUESTIONS[question].setting: strength})


def designs(question: str, layout: Layout) -> dict[str, Design]:
    """Return three designs of about one size. "plain" takes POSO's gate input as ordinary input."""
    wide = widened(Design(), layout)
    if question == "new_users":
        return {"flag": wide, "plain": replace(wide, newness="impressions"), "poso": POSO}
    gated = replace(POSO, gate="item_age")
    return {"flag": replace(wide, age_as_flag=True), "plain": wide, "poso": gated}


def _point(strength: float, runs: Sequence[Run]) -> dict[str, Any]:
    """Summarise one question's runs at one strength, with intervals over seeds."""

    def compared(name: str, metric: str) -> dict[str, Any]:
        values = [run["scores"][name][metric] for run in runs]
        return dict(series(values)) | {
            f"vs_{other}": interval(differences(values, [r["scores"][other][metric] for r in runs]))
            for other in ("flag", "plain", "truth")
        }

    return {
        "strength": strength,
        "rows": {key: interval([run["rows"][key] for run in runs]) for key in runs[0]["rows"]},
        "scores": {
            name: {metric: compared(name, metric) for metric in metrics}
            for name, metrics in runs[0]["scores"].items()
        },
    }


def _run_strength(plan: Plan, questions: Sequence[str], task: Task) -> dict[str, Run]:
    """Train on one seed's log, and return each question's counts of rows and models' scores."""
    train, test, _ = simulate_log(task, plan)
    layout, clicks = task.scenario.layout(), _clicks_of(train.examples)

    @cache
    def trained(design: Design) -> MultitaskModel:
        keyed_rng = KeyedRng(task.seed)
        model = MultitaskModel(design, layout, keyed_rng.generator("network"))
        batch_rng = keyed_rng.generator("batches")
        model.train_after_click(clicks, plan.passes * len(clicks), _LEARNING_RATE, batch_rng)
        return model

    run: Run = {}
    for question in questions:
        # The test days hold every newcomer but few regulars, so together they are no fair sample.
        log = test.of("new" if question == "new_users" else "regular")
        slots, rows = _slots_of(question, log), _short_history(log.examples.inputs)
        scores = {
            name: expected_scores(log, slots, trained(design).chances(rows))
            for name, design in designs(question, layout).items()
        }
        group_clicks = train.examples.happened[_slots_of(question, train), 0]
        run[question] = {
            "rows": {
                "train_clicks": float(len(clicks)),
                "own_train_clicks": float(group_clicks.sum()),
                "test": float(slots.sum()),
            },
            "scores": scores | {"truth": expected_scores(log, slots, log.truth)},
        }
        task.add_work(task.work / len(questions))
    return {task.names[0]: run}


def _slots_of(question: str, log: TrainingLog) -> Bools:
    """Return the slots that a question is about: those of new users, or of young items."""
    if question == "new_users":
        return log.shown & log.is_new[:, None]
    young: Bools = log.examples.inputs.age_days < Design.new_item_days
    return log.shown & young


def _clicks_of(examples: Examples) -> Examples:
    """Return an example for each click, as a request with one slot."""
    request, slot = np.nonzero(examples.happened[..., 0])
    rows, clicked = _short_history(examples.inputs), (request, slot, None)
    inputs = Rows(
        rows.user[request],
        rows.impressions[request],
        rows.history[request],
        rows.remembered[request],
        rows.item[clicked],
        rows.age_days[clicked],
    )
    return Examples(inputs, examples.attention[clicked], examples.happened[clicked])


def _short_history(rows: Rows) -> Rows:
    latest = np.s_[:, :_HISTORY_LENGTH]
    return replace(rows, history=rows.history[latest], remembered=rows.remembered[latest])
