"""Splitting tasks among workers that would otherwise be idle.

Runs share a task so that their common past is simulated once. Where there are too few tasks for the
workers, it is quicker to let each part repeat that past. The runs' numbers are the same either way.
"""

import heapq
from collections.abc import Sequence

from feedsim.runner.task import Task
from feedsim.scenario.limits import expected_requests

_PLENTY = 4
"""With this many tasks for each worker, the wait for the last of them is too short to matter."""
_LEAST_SAVING = 0.1
"""The share of the wait that splitting must save, since it costs processor time."""
_STARTING_REQUESTS = 400_000
"""About this many requests are served in the time that it takes to start workers."""


def split_for(tasks: Sequence[Task], workers: int, must_start: bool) -> list[Task]:
    """Return tasks for the same runs that should finish sooner, or else these tasks.

    `must_start` says whether worker processes are needed even for the tasks as they are.
    """
    best = parts = list(tasks)
    if len(tasks) >= _PLENTY * workers:
        return best
    longest_wait = (1 - _LEAST_SAVING) * (unsplit := _finish_time(tasks, workers))
    if not must_start:
        start = _STARTING_REQUESTS / max(expected_requests(tasks[0].scenario), 1)
        longest_wait = min(longest_wait, unsplit - start)
    for _ in range(2 * (workers - 1)):
        if not (divisible := [task for task in parts if task.work_of and len(task.names) > 1]):
            break
        largest = max(divisible, key=lambda task: task.work)
        parts = [*(task for task in parts if task is not largest), *_halves(largest)]
        parts.sort(key=lambda task: -task.work)
        if (wait := _finish_time(parts, workers)) < longest_wait:
            best, longest_wait = parts, (1 - _LEAST_SAVING) * wait
    return best


def _halves(task: Task) -> list[Task]:
    """Share a task's runs between two, so that the larger has little work."""
    first, second, *rest = sorted(task.names, key=lambda name: -task.only([name]).work)
    halves = [task.only([first]), task.only([second])]
    for name in rest:
        larger = [task.only([*half.names, name]) for half in halves]
        side = int(larger[1].work < larger[0].work)
        halves[side] = larger[side]
    return halves


def _finish_time(tasks: Sequence[Task], workers: int) -> float:
    """Return the work of the busiest worker, if each takes the next task when it is free."""
    loads = [0.0] * workers
    for task in tasks:
        heapq.heapreplace(loads, loads[0] + task.work)
    return max(loads)
