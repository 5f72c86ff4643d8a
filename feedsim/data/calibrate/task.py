"""One simulated run of a candidate baseline, measured as the log is."""

import math

import numpy as np

from feedsim.api.simulation import EMPTY, Array, Run, ServedRound, Simulation, Task, run_until
from feedsim.data.calibrate.footprint import Showings, Window, measure

_ITEM_BITS = 32
_ROWS_TO_HOLD = 1_000_000


def run_candidate(window: Window, task: Task) -> dict[str, Run]:
    (name,), tally = task.names, _Tally(window)
    run = Simulation(task.scenario, task.seed, task.scenario.baseline_name, observers=[tally])
    items = run_until(run, None, task.add_work).world.items
    return {name: measure(tally.showings(items.published_day[: len(items)]), window)}


class _Tally:
    """An observer that counts impressions and clicks by item and step of time."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._rounds: list[tuple[Array, Array, Array]] = []
        self._rows = 0
        self._counted: list[tuple[Array, ...]] = []

    def observe(self, round_: ServedRound) -> None:
        if round_.day >= math.floor(self._window.opening):
            items = round_.slates.item
            self._rounds.append((round_.requests.time_days, items, round_.reactions.click))
            self._rows += items.size
            if self._rows > _ROWS_TO_HOLD:
                self._count()

    def _count(self) -> None:
        if not self._rounds:
            return
        window = self._window
        time, item, click = map(np.concatenate, zip(*self._rounds, strict=True))
        kept = (item != EMPTY) & ((time >= window.opening) & (time < window.end))[:, None]
        keys = ((time * window.steps_a_day).astype(np.int64) << _ITEM_BITS)[:, None] + item
        cells, shown = np.unique(keys[kept], return_counts=True)
        clicks = np.bincount(cells.searchsorted(keys[kept & (click > 0)]), minlength=len(cells))
        self._counted.append((cells, shown, clicks))
        self._rounds, self._rows = [], 0

    def showings(self, published: Array) -> Showings:
        self._count()
        parts = self._counted or [(np.empty(0, np.int64),) * 3]
        cells, shown, clicks = map(np.concatenate, zip(*parts, strict=True))
        step, item = np.divmod(cells, 1 << _ITEM_BITS)
        return Showings(item, step, shown.astype(float), clicks.astype(float), published)
