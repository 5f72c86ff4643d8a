"""Saved runs are trusted only if their files are unchanged, and some of them repeat.

A plan cannot name all that the numbers depend on: a plug-in may read a data file, or use a library.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from feedsim.plugins.choice import choices_in
from feedsim.plugins.inputs import current_digest
from feedsim.runner.task import INPUTS, Run, Task


def changed_input(runs: Iterable[Run], folder: Path) -> str | None:
    """Return the name of a file that is no longer as a run in this results folder read it.

    One that is not there, as after a run on a cluster, is left for a repeated run to judge.
    """
    inputs = {pair for run in runs for pair in run.get(INPUTS, {}).items()}
    for path, digest in sorted(inputs):
        if current_digest((folder.resolve() / path).resolve()) not in (digest, None):
            return Path(path).name
    return None


def to_repeat(tasks: Iterable[Task], repeated: set[str]) -> Iterator[Task]:
    """Yield one saved run, or one seed of each run that a plug-in has a hand in.

    A plug-in's data may matter under some settings only, so no one run can speak for another.
    """
    first = None
    for task in tasks:
        first = first or task.only(task.names[:1])
        by_policy = set(task.names) <= set(task.scenario.policies)
        due = {
            name: source
            for name in task.names
            if (source := task.run_id(name)) not in repeated
            and _has_plugin(task, name if by_policy else None)
        }
        repeated.update(due.values())
        if due:
            yield task.only(due if by_policy else task.names)
    if first and not repeated:
        repeated.add("feedsim")
        yield first


def _has_plugin(task: Task, policy: str | None) -> bool:
    """Without a policy's name, any policy may serve in the run."""
    scenario = task.scenario
    choices = scenario.choices()
    if policy is not None:
        past = scenario.policies[scenario.baseline_name] if scenario.start_day(policy) else None
        serving = filter(None, [scenario.policies[policy], past, scenario.warm_up_policy])
        choices = [choice for each in serving for choice in choices_in(each)]
        choices += scenario.world_choices().values()
    return any(choice.is_plugin for choice in choices)


def same_run(old: Run, new: Run) -> bool:
    ignored = {"log": None, INPUTS: None}
    return same(old | ignored, new | ignored)


def same(old: Any, new: Any) -> bool:
    """Equal, but for the last digits of real numbers, which differ between processors."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(same, old, new))
    old, new = np.asarray(old), np.asarray(new)
    if old.shape == new.shape and old.dtype.kind == new.dtype.kind == "f":
        return bool(np.allclose(old, new, rtol=1e-9, atol=1e-12, equal_nan=True))
    return bool(np.array_equal(old, new))
