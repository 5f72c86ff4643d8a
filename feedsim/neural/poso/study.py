"""The study's steps: tune the variants on a spare seed, then compare them on the scenario's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from feedsim.api.reports import counted
from feedsim.api.scenario import Scenario
from feedsim.api.simulation import Run, Task
from feedsim.api.statistics import Interval, differences, estimate, interval
from feedsim.api.studies import (
    TUNING_SEED_OFFSET,
    Execution,
    Study,
    execute,
    joined_log,
    worker_bytes,
)
from feedsim.neural.poso.plan import WARM_UP_DAYS, Plan, control_of
from feedsim.neural.poso.result import (
    BASELINE,
    IN_CONTROL,
    METRICS,
    PosoResults,
    Summary,
    choose_variant,
    clear_gaps,
    to_baseline,
)
from feedsim.neural.poso.strengths import sweep_strengths
from feedsim.neural.poso.variants import Recipe, Tuning, candidates, recipes, run_variants, try_rate
from feedsim.neural.rankers.learner import JAX_BYTES

_LEARNING_RATES = (0.003, 0.01, 0.03)
_USUAL_RATE = 0.01
_TUNING_MARGIN = 0.002
"""The log loss that another tuning must save to replace the usual one. Less is within one seed's
noise, and would let gaps between luckily chosen rates pass for gaps between variants."""


class PosoStudy(Study[PosoResults]):
    """The study behind `feedsim poso`."""

    command = "poso"

    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self.scenario, self.plan = plan.world(scenario), plan

    @property
    def name(self) -> str:
        return f"{self.scenario.name}_study"

    def choices(self) -> dict[str, Any]:
        return {"an option": asdict(replace(self.plan, variants=self.plan.names))}

    def answer(self, execution: Execution) -> PosoResults:
        world, plan, seeds = self.scenario, self.plan, self.scenario.seed_list
        execution = replace(execution, memory=self._task_bytes)
        tunings = self._tune(replace(execution, log_folder=None))
        runs = self._train(tunings, execution)
        summary = self._summarise(tunings, runs["scenario"], runs.get("control", []))
        if strengths := plan.strengths_in(world):
            summary["strengths"] = sweep_strengths(world, plan, strengths, execution)
        elif plan.strengths is None:
            execution.notify(
                "No strengths were tried, since [content] is absent or has too few features."
            )
        summary["decision"] = choose_variant(world, summary, clear_gaps(summary))
        log_folder = execution.log_folder
        logs = {"log.parquet": joined_log(log_folder, runs, seeds)} if log_folder else {}
        return PosoResults.of(world, summary, logs=logs)

    def _task_bytes(self, world: Scenario) -> float:
        return worker_bytes(world) + self.plan.log_bytes(world) + JAX_BYTES

    def _tune(self, execution: Execution) -> dict[Recipe, Tuning]:
        """Return each network's best tuning, judged on a seed of its own."""
        world, plan = self.scenario, self.plan
        seed, work = world.seed + TUNING_SEED_OFFSET, len(plan.names)
        tasks = [
            Task(partial(try_rate, plan, rate), world, seed, (f"learning rate {rate}",), work)
            for rate in _LEARNING_RATES
        ]
        losses: dict[Recipe, dict[Tuning, float]] = defaultdict(dict)
        for rate, runs in zip(_LEARNING_RATES, execute(tasks, execution, "Tuning"), strict=True):
            (run,), tried = runs.values(), candidates(plan, world.layout(), rate)
            for (recipe, tuning), loss in zip(tried, run["losses"], strict=True):
                losses[recipe][tuning] = loss
        for by_tuning in losses.values():
            by_tuning[Tuning(_USUAL_RATE, plan.passes)] -= _TUNING_MARGIN
        return {recipe: min(losses[recipe], key=losses[recipe].__getitem__) for recipe in losses}

    def _train(self, tunings: dict[Recipe, Tuning], execution: Execution) -> dict[str, list[Run]]:
        """Return a run for each seed, in the "scenario" and, if there is one, in the "control"."""
        plan, seeds = self.plan, self.scenario.seed_list
        arms = {"scenario": (self.scenario, plan.names)}
        if plan.control:
            in_control = [name for name in plan.names if name in IN_CONTROL]
            arms["control"] = control_of(self.scenario), in_control
        tasks = [
            Task(partial(run_variants, plan, names, tunings), world, seed, (arm,), len(names))
            for arm, (world, names) in arms.items()
            for seed in seeds
        ]
        caption = f"Training {counted(len(plan.names), 'variant')} on {counted(len(seeds), 'seed')}"
        done = execute(tasks, execution, caption)
        return {arm: [runs[arm] for runs in done if arm in runs] for arm in arms}

    def _summarise(
        self, tunings: dict[Recipe, Tuning], runs: Sequence[Run], control_runs: Sequence[Run]
    ) -> Summary:
        plan, layout, seeds = self.plan, self.scenario.layout(), self.scenario.seed_list
        variants = _against_baseline(runs)
        control = _against_baseline(control_runs) if control_runs else {}

        def network(recipe: Recipe) -> dict[str, Any]:
            size = recipe.design.parameter_count(layout)
            return {"users": recipe.group or "all", "parameters": size, **tunings[recipe]._asdict()}

        return {
            "baseline": BASELINE,
            "logged_by": self.scenario.baseline_name,
            "seeds": list(seeds),
            "tuning": {
                "seed": seeds.start + TUNING_SEED_OFFSET,
                "learning_rates": list(_LEARNING_RATES),
                "usual_rate": _USUAL_RATE,
                "margin": _TUNING_MARGIN,
            },
            "days": {"warm_up": WARM_UP_DAYS, "train": plan.train_days, "test": plan.test_days},
            "rows": _over_seeds([run["rows"] for run in runs]),
            "networks": {name: list(map(network, recipes(name, layout))) for name in plan.names},
            "variants": variants,
            "control": control,
            "gain_over_control": _gain_over_control(variants, control),
            "behaviour": _over_seeds([run["behaviour"] for run in runs]),
            "submergence": _over_seeds([run["submergence"] for run in runs]),
            # A unit means something else on each seed, so gates cannot be averaged over seeds.
            "gates": runs[0]["gates"],
        }


def _over_seeds(trees: Sequence[Any], baselines: Sequence[Any] | None = None) -> Any:
    """Merge the seeds' nested dicts into one of intervals, paired with `baselines` if given."""
    if not isinstance(trees[0], dict):
        return interval(trees) if baselines is None else estimate(trees, baselines)
    return {
        key: _over_seeds([tree[key] for tree in trees], baselines and [b[key] for b in baselines])
        for key in trees[0]
    }


def _against_baseline(runs: Sequence[Run]) -> dict[str, Any]:
    """Return every model's scores as estimates over seeds, paired with the baseline's."""
    scores = {name: [run["scores"][name] for run in runs] for name in runs[0]["scores"]}
    return {name: _over_seeds(by_seed, scores[BASELINE]) for name, by_seed in scores.items()}


def _gain_over_control(variants: Summary, control: Summary) -> dict[str, Any]:
    """Return each variant's gap to the baseline for new users, less the same gap in the control."""

    def gain(name: str, task: str, metric: str) -> Interval:
        gaps = (to_baseline(scores, name, "new", task, metric) for scores in (variants, control))
        return interval(differences(*gaps))

    return {
        name: {
            task: {metric: gain(name, task, metric) for metric in METRICS} for task in scores["new"]
        }
        for name, scores in control.items()
        if name in IN_CONTROL and name != BASELINE
    }
