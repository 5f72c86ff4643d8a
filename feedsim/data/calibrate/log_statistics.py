"""The statistics on which a baseline must match a log, and their measurement in a simulated run.

The same code measures the real log and the simulations. An item is new for a day, counted from its
first showing if no catalogue dates it. Ages and first days' impressions are geometric means.
Effective items are 1 ÷ the sum of the squared shares of a day's impressions.

Workers import this module, so it must not load Polars.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedsim.api.arrays import EMPTY, Array, Floats, Ints
from feedsim.api.simulation import Run, ServedRound, Simulation, Task, run_until


class Statistic(NamedTuple):
    """How one statistic is shown, and how far a baseline may be from the log in it."""

    label: str
    unit: str
    slack: float
    """The ratio that always counts as a match, since the world is itself an estimate."""
    offset: float
    """A constant added before ratios are taken, so that tiny values count as equal."""
    widest: float = 3.0
    """The largest ratio that can count as a match, or an erratic ranker would match any log."""


STATISTICS = {
    # Every gain is a ratio to the baseline's CTR, so that must be near.
    "ctr": Statistic("CTR", "share", 1.1, 1e-5, widest=1.25),
    "new_share": Statistic("Impressions on new items", "share", 1.25, 0.02),
    "age_days": Statistic("Typical age when shown", "days", 1.25, 0),
    # The first day's impressions and the items shown follow how often the ranker learns, which a
    # log does not tell. So they have more slack.
    "first_day_impressions": Statistic("First day's impressions", "count", 1.5, 1),
    "effective_items": Statistic("Effective items a day", "count", 1.25, 1),
    "items_shown": Statistic("Items shown a day", "count", 2, 1),
}
NEARLY_ALL_RANDOM = 0.95
"""A log with this share of random impressions is treated as wholly random."""
_ITEM_BITS = 32
"""A step of time and an item are packed into one number, with the item in the low bits."""
_ROWS_TO_HOLD = 1_000_000


@dataclass(frozen=True)
class Window:
    """The stretch of days that is measured, and how finely the log shows it."""

    start: float
    days: float
    lead_days: int
    """The days before the start that are read only to tell which items are new."""
    steps_a_day: int
    """The resolution of impressions' times: 24 for hours, or 1 for dates."""
    publication_steps: int | None
    """The resolution of publication times, or None if first showings stand in for them."""
    lists_unshown: bool
    """Whether the items that are never shown are known too."""

    @property
    def end(self) -> float:
        return self.start + self.days

    @property
    def opening(self) -> float:
        return self.start - self.lead_days

    @property
    def first_step(self) -> int:
        return math.floor(self.start * self.steps_a_day)


@dataclass(frozen=True)
class Observed:
    """The statistics of the real log, and how to measure the same in a simulation."""

    values: dict[str, float]
    unchecked: dict[str, str]
    """The reason why each of the other statistics is missing, by its name."""
    period: str
    """The days of the log that were measured, in words."""
    window: Window
    """The corresponding stretch of a simulated run."""
    random_share: float
    """The share of impressions that the propensities show to be drawn at random."""


class ImpressionCounts(NamedTuple):
    """Counts with a row for each item and step of time, from a window's opening to its end."""

    item: Ints
    step: Ints
    """The step of time, counted from time 0."""
    impressions: Floats
    clicks: Floats
    published: Floats
    """The publication times, indexed by item and not by row, with NaN where unknown."""


def measure(counts: ImpressionCounts, window: Window) -> dict[str, float]:
    """Return every statistic by name, whether or not the window is long enough to support it."""
    born, time = _birth_times(counts, window), counts.step / window.steps_a_day
    age = np.maximum(time - born[counts.item], 0)
    inside = counts.step >= window.first_step
    shown = counts.impressions * inside
    if not (total := shown.sum()):
        return dict.fromkeys(STATISTICS, 0.0) | {"age_days": window.days}

    # Half a step puts an impression in the middle of its own.
    log_age = np.log(age + 0.5 / window.steps_a_day)
    first_day = np.bincount(counts.item, counts.impressions * (age < 1), len(born))
    first_days = first_day[new_items(counts, window)]

    day = counts.step[inside] // window.steps_a_day if window.days >= 1 else 0
    cells, cell = np.unique(day * len(born) + counts.item[inside], return_inverse=True)
    cell_impressions = np.bincount(cell, shown[inside])
    cell_day = np.unique(cells // len(born), return_inverse=True)[1]
    daily = np.bincount(cell_day, cell_impressions)
    return {
        "ctr": float(counts.clicks[inside].sum() / total),
        "new_share": float(shown[age < 1].sum() / total),
        "age_days": math.exp(shown @ log_age / total),
        "first_day_impressions": math.expm1(np.log1p(first_days).sum() / max(len(first_days), 1)),
        "effective_items": float(
            daily @ (daily**2 / np.bincount(cell_day, cell_impressions**2)) / total
        ),
        "items_shown": float(daily @ np.bincount(cell_day) / total),
    }


def new_items(counts: ImpressionCounts, window: Window) -> Ints:
    """Return the items whose whole first day lies within the window."""
    born = _birth_times(counts, window)
    chosen = (born >= window.start) & (born <= window.end - 1)
    if not window.lists_unshown:
        chosen &= np.bincount(counts.item, minlength=len(born)) > 0
    return np.flatnonzero(chosen)


def log_scale(values: dict[str, float], names: list[str]) -> Floats:
    """Return the logarithms of the named statistics, the scale on which gaps are judged."""
    return np.log([values[name] + STATISTICS[name].offset for name in names])


def run_candidate(window: Window, task: Task) -> dict[str, Run]:
    """Simulate one candidate baseline on one seed, and return its statistics under its name."""
    (name,), tally = task.names, _Tally(window)
    run = Simulation(task.scenario, task.seed, task.scenario.baseline_name, observers=[tally])
    items = run_until(run, None, task.add_work).world.items
    return {name: measure(tally.counts(items.published_day[: len(items)]), window)}


def _birth_times(counts: ImpressionCounts, window: Window) -> Floats:
    """Return each item's publication time as the log would round it, or else its first showing."""
    first = np.full(len(counts.published), np.inf)
    np.minimum.at(first, counts.item, counts.step / window.steps_a_day)
    if not (steps := window.publication_steps):
        return first
    dated = np.floor(counts.published * steps) / steps
    return np.where(np.isnan(dated), first, dated)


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

    def counts(self, published: Array) -> ImpressionCounts:
        self._count()
        parts = self._counted or [(np.empty(0, np.int64),) * 3]
        cells, shown, clicks = map(np.concatenate, zip(*parts, strict=True))
        step, item = np.divmod(cells, 1 << _ITEM_BITS)
        return ImpressionCounts(item, step, shown.astype(float), clicks.astype(float), published)
