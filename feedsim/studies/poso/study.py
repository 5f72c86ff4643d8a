"""Tune every variant alike on a seed of its own, then compare them on the scenario's seeds."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from feedsim.neural.learner import JAX_BYTES
from feedsim.runner.cores import run_tasks
from feedsim.runner.meter import Meter, OnProgress, metered
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import differences, estimate, interval
from feedsim.studies.check.timing import default_jobs, worker_bytes
from feedsim.studies.poso.plan import WARM_UP_DAYS, Plan, control_of
from feedsim.studies.poso.result import BASELINE, IN_CONTROL, STUDY, PosoResults
from feedsim.studies.poso.trials import Trial, run_trial, try_rate
from feedsim.studies.poso.variants import (
    LEARNING_RATES,
    TUNING_MARGIN,
    USUAL_RATE,
    Recipe,
    Tuning,
    parameters,
    recipes,
)
from feedsim.version import __version__


def run_study(
    scenario: Scenario,
    plan: Plan | None = None,
    *,
    jobs: int | None = None,
    on_progress: OnProgress | None = None,
) -> PosoResults:
    plan = plan or Plan()
    world, seeds = plan.world(scenario), scenario.seed_list
    arms = [(world, plan.names)]
    if plan.control:
        arms.append((control_of(world), [name for name in plan.names if name in IN_CONTROL]))
    work = len(LEARNING_RATES) * len(plan.names) + len(seeds) * sum(len(n) for _, n in arms)
    jobs = jobs or default_jobs(worker_bytes(world) + plan.log_bytes(world) + JAX_BYTES)
    with metered(work, on_progress) as meter:
        tunings = _tune(world, seeds.stop, plan, jobs, meter)
        tasks = [(w, seed, plan, names, tunings, meter) for w, names in arms for seed in seeds]
        finished = dict(run_tasks(run_trial, tasks, jobs))
    ordered = [finished[number] for number in range(len(tasks))]
    trials, control = ordered[: len(seeds)], ordered[len(seeds) :]

    layout = world.layout()
    summary = {
        "format": FORMAT,
        "version": __version__,
        "study": STUDY,
        "baseline": BASELINE,
        "logged_by": world.baseline_name,
        "seeds": list(seeds),
        "tuning": {
            "seed": seeds.stop,
            "learning_rates": list(LEARNING_RATES),
            "usual_rate": USUAL_RATE,
            "margin": TUNING_MARGIN,
        },
        "days": {"warm_up": WARM_UP_DAYS, "train": plan.train_days, "test": plan.test_days},
        "rows": _over_seeds([trial.rows for trial in trials]),
        "networks": {
            name: [
                {"users": recipe.group or "all", "parameters": parameters(recipe.design, layout)}
                | asdict(tunings[recipe])
                for recipe in recipes(name, layout)
            ]
            for name in plan.names
        },
        "variants": _compared(trials),
        "control": _compared(control),
        "gain_over_control": _gain_over_control(trials, control),
        "behaviour": _over_seeds([_with_ratios(trial.behaviour) for trial in trials]),
        "submergence": _over_seeds([trial.submergence for trial in trials]),
        # A unit means something else on each seed, so gates cannot be averaged over seeds.
        "gates": trials[0].gates,
    }
    return PosoResults(world, summary)


def _tune(
    world: Scenario, seed: int, plan: Plan, jobs: int | None, meter: Meter | None
) -> dict[Recipe, Tuning]:
    tasks = [(world, seed, plan, rate, meter) for rate in LEARNING_RATES]
    finished = dict(run_tasks(try_rate, tasks, jobs))
    losses: dict[Recipe, dict[Tuning, float]] = {}
    for number in range(len(tasks)):
        for recipe, tried in finished[number].items():
            losses.setdefault(recipe, {}).update(tried)
    for tried in losses.values():
        tried[Tuning(USUAL_RATE, plan.passes)] -= TUNING_MARGIN
    return {recipe: min(tried, key=tried.__getitem__) for recipe, tried in losses.items()}


def _over_seeds(trees: Sequence[Any], baselines: Sequence[Any] | None = None) -> Any:
    """Like nested tables, one for each seed, as one with an interval in place of each number."""
    if not isinstance(trees[0], dict):
        return interval(trees) if baselines is None else estimate(trees, baselines)
    return {
        key: _over_seeds([tree[key] for tree in trees], baselines and [b[key] for b in baselines])
        for key in trees[0]
    }


def _compared(trials: Sequence[Trial]) -> dict[str, Any]:
    baselines = [trial.scores[BASELINE] for trial in trials]
    names = trials[0].scores if trials else ()
    return {name: _over_seeds([t.scores[name] for t in trials], baselines) for name in names}


def _gain_over_control(trials: Sequence[Trial], control: Sequence[Trial]) -> dict[str, Any]:
    """For new users: a variant's gap to the baseline, less the same gap in the control."""

    def gaps(arm: Sequence[Trial], name: str, task: str, metric: str) -> list[float | None]:
        own, baseline = ([t.scores[n]["new"][task][metric] for t in arm] for n in (name, BASELINE))
        return differences(own, baseline)

    return {
        name: {
            task: {
                metric: interval(
                    differences(gaps(trials, name, task, metric), gaps(control, name, task, metric))
                )
                for metric in ("gauc", "log_loss")
            }
            for task in scores["new"]
        }
        for name, scores in (control[0].scores if control else {}).items()
        if name in IN_CONTROL and name != BASELINE
    }


def _with_ratios(behaviour: dict[str, dict[str, float | None]]) -> dict[str, Any]:
    def ratio(new: float | None, regular: float | None) -> float | None:
        return new / regular if new is not None and regular else None

    return {name: groups | {"ratio": ratio(**groups)} for name, groups in behaviour.items()}
