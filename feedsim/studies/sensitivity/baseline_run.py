"""Simulating a scenario's baseline up to the end of a log, and measuring it as that log was."""

import math
from collections.abc import Container

import numpy as np

from feedsim.arrays import EMPTY, Array, Ints
from feedsim.engine.branches import run_until
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.runner.task import Run, Task
from feedsim.scenario.limits import requests_per_day
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import LogWindow
from feedsim.studies.sensitivity.log_statistics import (
    ITEM_BITS,
    MOST_USER_ROWS,
    ImpressionCounts,
    UserRows,
    measure_items,
    measure_users,
)

_ROWS_TO_HOLD = 1_000_000


def baseline_alone(scenario: Scenario, window: LogWindow) -> Scenario:
    """Return the scenario with only its baseline, and only the days that `run_baseline` needs."""
    alone, days = scenario.comparing([scenario.baseline_name]), math.ceil(window.end)
    changes = [change.model_dump() for change in alone.changes if change.day < days]
    run = {"days": days, "requests": None, "switch_day": 0, "seeds": 1, "changes": changes}
    return alone.changed(run | dict.fromkeys(["tune", "uncertain", "log"])).without_regret()


def run_baseline(window: LogWindow, wanted: Container[str], task: Task) -> dict[str, Run]:
    """Simulate the task's baseline, and return at least the `wanted` statistics as its one run."""
    (name,), scenario = task.names, task.scenario
    impressions = requests_per_day(scenario, 0) * scenario.feed.slots * window.days
    tally = _Tally(window, every=math.ceil(impressions / MOST_USER_ROWS) or 1)
    run = Simulation(scenario, task.seed, scenario.baseline_name, observers=[tally])
    items = run_until(run, None, task.add_work).world.items
    of_items = measure_items(tally.counts(items.published_day[: len(items)]), window)
    return {name: of_items | measure_users(tally.rows(items.topic), wanted)}


class _Tally:
    """An observer that counts by item and step of time, and keeps one in `every` users' rows."""

    def __init__(self, window: LogWindow, every: int) -> None:
        self._window, self._every = window, every
        self._rounds: list[tuple[Array, ...]] = []
        self._rows = 0
        self._counted: list[tuple[Array, ...]] = []
        self._kept: list[tuple[Array, ...]] = []

    def observe(self, round_: ServedRound) -> None:
        if round_.day >= math.floor(self._window.opening):
            asked, items = round_.requests, round_.slates.item
            self._rounds.append(
                (asked.id, asked.user, asked.time_days, items, round_.reactions.click)
            )
            self._rows += items.size
            if self._rows > _ROWS_TO_HOLD:
                self._count()

    def _count(self) -> None:
        if not self._rounds:
            return
        window = self._window
        request, user, time, item, click = map(np.concatenate, zip(*self._rounds, strict=True))
        shown = (item != EMPTY) & ((time >= window.opening) & (time < window.end))[:, None]
        keys = ((time * window.steps_a_day).astype(np.int64) << ITEM_BITS)[:, None] + item
        # The lowest bit is the click, so that one sort counts both.
        self._counted.append(np.unique((2 * keys + click)[shown], return_counts=True))
        shown &= ((time >= window.start) & (user % self._every == 0))[:, None]
        row, slot = np.nonzero(shown)
        self._kept.append((request[row], user[row], item[shown], slot + 1, click[shown]))
        self._rounds, self._rows = [], 0

    def rows(self, topic_of_item: Ints) -> UserRows:
        self._count()
        parts = self._kept or [(np.empty(0, np.int64),) * 5]
        request, user, item, position, click = map(np.concatenate, zip(*parts, strict=True))
        return UserRows(request, user, item, position, topic_of_item[item], click.astype(float))

    def counts(self, published: Array) -> ImpressionCounts:
        self._count()
        parts = self._counted or [(np.empty(0, np.int64),) * 2]
        keys, count = map(np.concatenate, zip(*parts, strict=True))
        cells, row = np.unique(keys >> 1, return_inverse=True)
        step, item = np.divmod(cells, 1 << ITEM_BITS)
        shown, clicks = (np.bincount(row, n).astype(float) for n in (count, count * (keys & 1)))
        return ImpressionCounts(item, step, shown, clicks, published)
