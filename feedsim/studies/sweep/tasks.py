"""A sweep's tasks. Cells that differ only in a rival share the baseline's days before it starts.

A run does not depend on which other policies wait beside it. So one cell's rival can be added to
another cell's scenario under a new name, and keep its run id and its numbers.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import joblib

from feedsim.errors import InputError
from feedsim.runner.execute import Execution
from feedsim.runner.task import Task
from feedsim.scenario.scenario import Scenario
from feedsim.studies.sweep.grid import Cell
from feedsim.studies.tasks import policy_tasks, run_briefly

Wanted = Sequence[tuple[Cell, Collection[str]]]
"""Cells, each with the policies to run in it."""
_MOST_CELLS = 8
_TASKS_PER_WORKER = 3
"""With fewer tasks than this, workers would stand idle while the last ones finish."""


def cell_tasks(wanted: Wanted, seeds: range, execution: Execution) -> list[Task]:
    """Return tasks that make each wanted run once on every seed."""
    most = _most_cells(len(wanted) * len(seeds), execution)
    groups, latest, known = list[_Group](), dict[str, _Group](), set[str]()
    for cell, names in wanted:
        ids = {name: cell.run_ids[name] for name in names if cell.run_ids[name] not in known}
        known.update(ids.values())
        past = cell.run_ids[cell.scenario.baseline_name]
        group = latest.get(past)
        if ids and not (group and group.cells < most and group.take(cell.scenario, ids)):
            latest[past] = _Group(cell.scenario, ids)
            groups.append(latest[past])
    return [
        task
        for group in groups
        for task in policy_tasks(group.scenario, group.ids, run_briefly, seeds=seeds, ids=group.ids)
    ]


def _most_cells(tasks: int, execution: Execution) -> int:
    """Return how many cells may share a task, given the number of tasks if none did."""
    # A log names its policy, and the size of a cluster is not known.
    if execution.log_folder or execution.cluster:
        return 1
    workers: int = execution.jobs or joblib.cpu_count()
    return _MOST_CELLS if workers == 1 else min(tasks // (workers * _TASKS_PER_WORKER), _MOST_CELLS)


@dataclass
class _Group:
    """A scenario that holds the policies of one or more cells, with their run ids by name."""

    scenario: Scenario
    ids: dict[str, str]
    cells: int = 1

    def take(self, other: Scenario, ids: dict[str, str]) -> bool:
        """Add these policies of a scenario with the same baseline, or return False."""
        are_late = all(other.start_day(name) > other.first_day for name in ids)
        # A plug-in's errors must name its own policy, and it may be in another file in each cell.
        has_plugins = any(c.is_plugin for each in (self.scenario, other) for c in each.choices())
        if other.baseline_name in ids or has_plugins or not are_late:
            return False
        labels, joined = {name: f"{name[:40]} {ids[name][:12]}" for name in ids}, self.scenario
        with suppress(InputError):  # Together they may need too much memory.
            for name, label in labels.items():
                joined = joined.with_policy(label, other, name)
            self.scenario, self.cells = joined, self.cells + 1
            self.ids |= {labels[name]: ids[name] for name in ids}
            return True
        return False
