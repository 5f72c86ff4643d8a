"""Tune every variant alike on a seed of its own, then compare them on the scenario's seeds."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from feedsim.api.reports import counted
from feedsim.api.simulation import Scenario, Task, differences, estimate, interval
from feedsim.api.studies import Execution, Study, execute, joined_log, worker_bytes
from feedsim.neural.poso.decision import choose_variant
from feedsim.neural.poso.plan import WARM_UP_DAYS, Plan, control_of
from feedsim.neural.poso.result import BASELINE, IN_CONTROL, PosoResults
from feedsim.neural.poso.strengths import along_strengths
from feedsim.neural.poso.trials import Trial, candidates, run_trial, try_rate
from feedsim.neural.poso.variants import (
    LEARNING_RATES,
    TUNING_MARGIN,
    USUAL_RATE,
    Recipe,
    Tuning,
    parameters,
    recipes,
)
from feedsim.neural.rankers.learner import JAX_BYTES


class PosoStudy(Study[PosoResults]):
    command = "poso"

    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self.scenario, self.plan = plan.world(scenario), plan

    @property
    def name(self) -> str:
        return f"{self.scenario.name}_study"

    def choices(self) -> dict[str, Any]:
        return {"an option": asdict(replace(self.plan, variants=self.plan.names))}

    def answer(self, on: Execution) -> PosoResults:
        world, plan, seeds = self.scenario, self.plan, self.scenario.seed_list
        on = replace(on, memory=lambda w: worker_bytes(w) + plan.log_bytes(w) + JAX_BYTES)
        tunings = _tune(world, plan, replace(on, log_folder=None))
        arms = {"scenario": (world, plan.names)}
        if plan.control:
            arms["control"] = control_of(world), [name for name in plan.names if name in IN_CONTROL]
        tasks = [
            Task(partial(run_trial, plan, names, tunings), own, seed, (arm,), len(names))
            for arm, (own, names) in arms.items()
            for seed in seeds
        ]
        caption = f"Training {counted(len(plan.names), 'variant')} on {counted(len(seeds), 'seed')}"
        done = execute(tasks, on, caption)
        runs = {arm: [found[arm] for found in done if arm in found] for arm in arms}
        trials = {arm: [Trial(**run["trial"]) for run in own] for arm, own in runs.items()}
        findings = _findings(world, plan, tunings, trials["scenario"], trials.get("control", []))
        if strengths := plan.strengths_in(world):
            findings["strengths"] = along_strengths(world, plan, strengths, on)
        elif plan.strengths is None:
            on.notify("No strengths were tried, since [content] is absent or has too few features.")
        findings["decision"] = choose_variant(world, findings)
        logs = {"log.parquet": joined_log(on.log_folder, runs, seeds)} if on.log_folder else {}
        return PosoResults.of(world, findings, logs=logs)


def _findings(
    world: Scenario,
    plan: Plan,
    tunings: dict[Recipe, Tuning],
    trials: Sequence[Trial],
    control: Sequence[Trial],
) -> dict[str, Any]:
    layout, seeds = world.layout(), world.seed_list
    return {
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


def _tune(world: Scenario, plan: Plan, on: Execution) -> dict[Recipe, Tuning]:
    seed, work = world.seed_list.stop, len(plan.names)
    tasks = [
        Task(partial(try_rate, plan, rate), world, seed, (f"learning rate {rate}",), work)
        for rate in LEARNING_RATES
    ]
    losses: dict[Recipe, dict[Tuning, float]] = {}
    for rate, done in zip(LEARNING_RATES, execute(tasks, on, "Tuning"), strict=True):
        (run,) = done.values()
        for (recipe, tuning), loss in zip(
            candidates(world, plan, rate), run["losses"], strict=True
        ):
            losses.setdefault(recipe, {})[tuning] = loss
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
