"""Saved runs are trusted only once one has been repeated.

A plan cannot name all that the numbers depend on: a plug-in may read a data file, or use a library.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from feedsim.plugins.choice import choices_in
from feedsim.plugins.untrusted import texts_in
from feedsim.runner.task import Run, Task


def to_repeat(tasks: Iterable[Task], repeated: set[str]) -> Iterator[Task]:
    """One saved run, or one for each plug-in, since no other run would show a change in it."""
    first = None
    for task in tasks:
        first = first or task.only(task.names[:1])
        policies, names = task.scenario.policies, list[str]()
        by_policy = set(task.names) <= set(policies)  # If not, any policy may serve in any run.
        for name in task.names:
            own = choices_in(policies[name]) if by_policy else task.scenario.choices()
            own += task.scenario.world_choices().values()
            # A setting in words may name a file.
            sources = {
                repr([choice.kind, *texts_in(choice.settings.model_dump(mode="json"))])
                for choice in own
                if choice.is_plugin
            }
            if sources - repeated:
                names = [*names, name] if by_policy else list(task.names)
                repeated |= sources
        if names:
            yield task.only(names)
    if first and not repeated:
        repeated.add("feedsim")
        yield first


def same_run(old: Run, new: Run) -> bool:
    return same({**old, "log": None}, {**new, "log": None})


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
