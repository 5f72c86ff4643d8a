"""Running trials. Those that take over from the baseline share its days before the switch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedsim.engine.branches import work_by_family
from feedsim.errors import InputError
from feedsim.runner.execute import Execution, attempt
from feedsim.runner.task import Task, run_key
from feedsim.scenario.keys import as_changes, join_key
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest
from feedsim.statistics import estimates
from feedsim.studies.sweep.task import run_briefly
from feedsim.studies.tune.search import Trial

_MOST_TOGETHER = 8
"""Each waiting policy learns, and takes memory."""


def with_settings(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's values by their full keys, as `Scenario.changed` takes them."""
    policy = join_key(["policies", name])
    return as_changes((f"{policy}.{key}", value) for key, value in values.items())


def run_trials(
    base: Scenario, trials: Sequence[tuple[str, Trial]], seeds: range, on: Execution, caption: str
) -> None:
    """Give each trial of the named policy its metrics, or its error."""
    tasks, placed = [], list[tuple[str, Trial]]()
    for scenario, own in _scenarios(base, trials):
        past = scenario.policies[scenario.baseline_name].model_dump()
        ids = {label: digest([past, name, trial.values]) for label, (name, trial) in own.items()}
        placed += [(ids[label], trial) for label, (_, trial) in own.items()]
        for names, size in work_by_family(scenario, own).items():
            tasks += [Task(run_briefly, scenario, seed, names, size, ids) for seed in seeds]
    runs, failures = attempt(sorted(tasks, key=lambda task: task.seed), on, caption)
    for run_id, trial in placed:
        keys = [run_key(run_id, seed) for seed in seeds]
        trial.error = next((failures[key] for key in keys if key in failures), None)
        if not trial.error:
            trial.metrics = estimates({"": [runs[key]["summary"] for key in keys]}, "")[""]


def _scenarios(
    base: Scenario, trials: Sequence[tuple[str, Trial]]
) -> Iterator[tuple[Scenario, dict[str, tuple[str, Trial]]]]:
    """Scenarios that hold the trials, each under a label of its own."""
    baseline = base.baseline_name
    group, own = base.comparing([baseline]), dict[str, tuple[str, Trial]]()
    for number, (name, trial) in enumerate(trials):
        try:
            changed = base.changed(with_settings(name, trial.values))
            alone = changed.comparing(list(dict.fromkeys([baseline, name])))
        except InputError as error:  # Settings that are each valid can be at odds.
            trial.error = str(error)
            continue
        if name == baseline:  # It has a past of its own.
            yield alone, {name: (name, trial)}
            continue
        label = f"{name[:40]} (trial {number})"
        try:
            larger = group.with_policy(label, alone, name) if len(own) < _MOST_TOGETHER else None
        except InputError:  # Together they would need too much memory.
            larger = None
        if larger is None:
            yield group, own
            larger, own = alone.with_policy(label, alone, name).comparing([baseline, label]), {}
        group, own[label] = larger, (name, trial)
    yield group, own
