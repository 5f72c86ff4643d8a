"""The study along the strength: its worlds, and how their runs add up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from feedsim.api.reports import counted
from feedsim.api.simulation import Run, Scenario, Task, differences, interval, series
from feedsim.api.studies import Execution, execute
from feedsim.neural.poso.after_click import LEARNING_RATE, designs, run_strength
from feedsim.neural.poso.plan import Plan, until
from feedsim.neural.poso.result import QUESTIONS
from feedsim.neural.poso.variants import parameters

_MOST_TEST_DAYS = 10
"""Scores against the true chances need far fewer rows than scores against labels."""


def along_strengths(
    world: Scenario, plan: Plan, strengths: Sequence[float], on: Execution
) -> dict[str, Any]:
    test_days, seeds = min(plan.test_days, _MOST_TEST_DAYS), world.seed_list
    world = until(world, plan.split_day + test_days)
    # At 0 the questions have one world, and so share its log.
    arms = [(0.0, tuple(QUESTIONS))]
    arms += [
        (strength, (question,)) for question in QUESTIONS for strength in strengths if strength
    ]
    tasks = [
        Task(
            partial(run_strength, plan, questions),
            at_strength(world, questions[0], strength),
            seed,
            (f"{questions[0]} at strength {strength}",),
            len(questions),
        )
        for strength, questions in arms
        for seed in seeds
    ]
    caption = f"Training at {counted(len(strengths), 'strength')} on {counted(len(seeds), 'seed')}"
    done = iter(execute(tasks, replace(on, log_folder=None), caption))
    points: dict[str, list[Any]] = {question: [] for question in QUESTIONS}
    for strength, questions in arms:
        runs = [run for _ in seeds for run in next(done).values()]
        for question in questions:
            points[question].append(_point(strength, [run[question] for run in runs]))
    layout = world.layout()
    sizes = {name: parameters(each, layout) for name, each in designs("new_users", layout).items()}
    return {"test_days": test_days, "learning_rate": LEARNING_RATE, "parameters": sizes, **points}


def at_strength(world: Scenario, question: str, strength: float) -> Scenario:
    """With the other question's mechanism at 0. The half-lives stay the scenario's."""
    return world.changed(
        {each.setting: strength * (name == question) for name, each in QUESTIONS.items()}
    )


def _point(strength: float, runs: Sequence[Run]) -> dict[str, Any]:
    def compared(name: str, metric: str) -> dict[str, Any]:
        values = {each: [run["scores"][each][metric] for run in runs] for each in runs[0]["scores"]}
        return dict(series(values[name])) | {
            f"vs_{other}": interval(differences(values[name], values[other]))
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
