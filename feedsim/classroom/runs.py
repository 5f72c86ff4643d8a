"""One world's run with the numbers that the page reads from it, and the shelf that keeps runs.

A run is a pure function of its settings, its seed, its policy and that policy's first day. So
Undo, Reset, a reload or another tab can take a run from the shelf, and need not simulate it again.
"""

import copy
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from feedsim.api.arrays import CLICKED, CLICKS, RANKED, SHOWN, TRIALS, Array, Bools, Floats, Ints
from feedsim.api.scenario import Scenario
from feedsim.api.simulation import Simulation, Values, metrics_of, run_until
from feedsim.api.studies import LogEstimates, Shadow
from feedsim.classroom.audience import AudienceTally
from feedsim.classroom.lesson import shows_audience

BEST_ITEMS = 50
"""How many of the truly best items the loop panel follows. Gems found would be far noisier."""
SHELF_BYTES = 500e6
_BYTES_PER_DAY = 10_000  # Roughly what one day's metrics take.


class Setup:
    """A scenario and seed as the page simulates them, with totals that count from day 0."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        changes = sorted(scenario.changes, key=lambda change: change.day)
        self.changes = tuple((change.day, change.key, change.value) for change in changes)
        # A change may need a new metric, as when sign-ups begin, and so records from day 0.
        metrics = [metric.name for metric in metrics_of(scenario)]
        settings = scenario.model_copy(update={"changes": []}).to_toml()
        self.key = repr([settings, metrics, sorted(scenario.switched_on())])
        # A plug-in may hold what cannot be copied, and its file may be edited.
        self.can_be_shelved = not any(choice.is_plugin for choice in scenario.choices())

    def past(self, day: int) -> tuple[Any, ...]:
        """Return all that decides the days before this one."""
        return self.key, *(change for change in self.changes if change[0] < day)

    def offline_targets(self, policy: str, start_day: int) -> list[str]:
        """Return the policies that are judged from the log of this policy's world."""
        targets = self.scenario.offline.targets if self.scenario.offline else []
        return [] if start_day or policy in targets else targets


class ItemSnapshot(NamedTuple):
    """What the wall shows of the items that one world has published, each shaped (items,)."""

    id: Ints
    published_day: Floats
    new: Bools
    measured_ctr: Floats
    """Clicks per trial in the platform's records, or 0 for an item that it has never tried."""
    impressions: Ints
    true_ctr: Floats | None
    gem: Bools
    found_gem: Bools


@dataclass(eq=False)
class Run:
    """The baseline's world, in which `policy` takes over on `start_day`.

    A finished run drops its simulation, which is most of its memory, and never changes again.
    """

    setup: Setup
    policy: str
    start_day: int
    simulation: Simulation | None
    daily: list[Values] = field(default_factory=list)
    totals: list[Values] = field(default_factory=list)
    """For each finished day, the metrics of all days up to it."""
    counts: list[Values] = field(default_factory=list)
    """For each finished day, the result of `_midnight_counts`."""
    topics: Floats | None = None
    """The followed users' impressions, shaped (days, users, topics)."""
    audience: Floats | None = None
    """The sums of an `AudienceTally` since the policy took over, if the page has that panel."""
    _items: ItemSnapshot | None = None
    _estimates: dict[str, LogEstimates] | None = None

    @classmethod
    def begin(cls, setup: Setup, policy: str, start_day: int, waiting: Iterable[str] = ()) -> "Run":
        """Build the world of day 0, in which the `waiting` policies learn but do not serve."""
        scenario, targets = setup.scenario, setup.offline_targets(policy, start_day)
        serving = scenario.baseline_name if start_day else policy
        simulation = Simulation(scenario, scenario.seed, serving, [policy, *waiting, *targets])
        run_until(simulation, 0, None)
        if targets:
            simulation.router = shadow = Shadow(simulation, policy, targets)
            simulation.observers = [shadow]
        if shows_audience(scenario):
            simulation.observers = [*simulation.observers, AudienceTally()]
        return cls(setup, policy, start_day, simulation)

    @property
    def day(self) -> int:
        return len(self.daily)

    @property
    def finished(self) -> bool:
        return self.simulation is None

    def fits(self, setup: Setup) -> bool:
        """Return whether the days so far would have been the same under this setup."""
        return self.setup.past(self.day) == setup.past(self.day)

    def can_fork(self, policy: str, start_day: int) -> bool:
        """Return whether a copy of this run of the baseline can become another policy's run."""
        scenario = self.setup.scenario
        return (
            self.simulation is not None
            and policy in self.simulation.policies
            and start_day >= max(self.day, 0 if scenario.warm_up else 1)
            and not scenario.offline  # A shadow belongs to one policy's log.
        )

    def fork(self, policy: str, start_day: int) -> "Run":
        """Return a copy of this run of the baseline, in which a waiting policy will take over."""
        assert self.simulation
        simulation = self.simulation.fork(self.policy, waiting=[policy])
        return replace(self._with(simulation), policy=policy, start_day=start_day)

    def copy(self, copied: dict[int, Any] | None = None) -> "Run":
        """Return an independent run. `copied` is given every object that was copied, by id."""
        return self if self.finished else self._with(copy.deepcopy(self.simulation, copied))

    def advance(self, setup: Setup) -> None:
        """Simulate one day under a setup that `fits`. The policy takes over first if it is due."""
        simulation = self.simulation
        assert simulation
        if setup.changes != self.setup.changes:
            simulation.change(setup.scenario.on_day(self.day))
        if self.day == self.start_day and self.policy not in simulation.router.serving:
            simulation = self.simulation = simulation.fork(self.policy)
        record = simulation.advance(1).record()
        for tally in simulation.observers:
            if isinstance(tally, AudienceTally):
                today = tally.close_day(simulation)
                before = None if self.day == self.start_day else self.audience
                self.audience = today if before is None else before + today
        self.setup, self.daily, self.topics = setup, record.daily, record.topics
        self.totals.append(record.summary)
        self.counts.append(_midnight_counts(simulation) if setup.scenario.creators else {})
        self._items = self._estimates = None
        if simulation.finished:
            self._items, self._estimates = self.items(), self.estimates()
            self.simulation = None

    def items(self) -> ItemSnapshot | None:
        if self._items is None and self.simulation:
            self._items = _snapshot_of(self.simulation)
        return self._items

    def estimates(self) -> dict[str, LogEstimates] | None:
        """Return what this world's log says of each offline target, or None if it has no log."""
        router = self.simulation and self.simulation.router
        if self._estimates is None and isinstance(router, Shadow) and self.day:
            self._estimates = router.findings()["targets"]
        return self._estimates

    def numbers_only(self) -> "Run":
        """Return a finished run without its items and topics, or any total but the last."""
        return replace(self, totals=self.totals[-1:], topics=None, _items=None)

    def _with(self, simulation: Simulation | None) -> "Run":
        totals, counts = list(self.totals), list(self.counts)
        return replace(self, simulation=simulation, totals=totals, counts=counts)


class Shelf:
    """Copies of runs, which all tabs share. The longest unused go when it is full."""

    def __init__(self, most_bytes: float = SHELF_BYTES) -> None:
        self._most_bytes, self._lock = most_bytes, threading.Lock()
        self._sizes: dict[Run, float] = {}
        self._passing: set[Run] = set()

    def keep(self, run: Run, passing: bool = False) -> None:
        """Keep a copy of a run. A `passing` one stays only until a later day of it is kept."""
        if not run.setup.can_be_shelved:
            return
        with self._lock:
            earlier = self._days_of(run.setup, run.policy, run.start_day, run.day)
            if any(other.day == run.day for other in earlier):
                return
            for other in self._passing.intersection(earlier):
                self._drop(other)
        copied: dict[int, Any] = {}
        kept = run.copy(copied)
        arrays = [*copied.values(), *(kept.items() or () if kept.finished else ())]
        size = sum(a.nbytes for a in arrays if isinstance(a, np.ndarray)) + run.day * _BYTES_PER_DAY
        with self._lock:
            if size <= self._most_bytes:
                self._sizes[kept] = size
                self._passing |= {kept} if passing else set()
            while sum(self._sizes.values()) > self._most_bytes:
                self._drop(next(iter(self._sizes)))

    def take(self, setup: Setup, policy: str, start_day: int, day: int) -> Run | None:
        """Return a run that has come as near to a day as can be, without passing it.

        It is a copy of the same run, or else a fork of the baseline's from before the takeover.
        """
        with self._lock:
            own = self._days_of(setup, policy, start_day, day)
            trunks = self._days_of(setup, setup.scenario.baseline_name, 0, day)
            found = [*own, *(run for run in trunks if run.can_fork(policy, start_day))]
            if not found:
                return None
            best = max(found, key=lambda run: run.day)
            self._sizes[best] = self._sizes.pop(best)
        return best.copy() if best in own else best.fork(policy, start_day)

    def _days_of(self, setup: Setup, policy: str, start_day: int, last_day: int) -> list[Run]:
        return [
            run
            for run in self._sizes
            if (run.policy, run.start_day) == (policy, start_day)
            and run.day <= last_day
            and run.fits(setup)
        ]

    def _drop(self, run: Run) -> None:
        del self._sizes[run]
        self._passing.discard(run)


def _snapshot_of(simulation: Simulation) -> ItemSnapshot:
    scenario, items = simulation.scenario, simulation.world.items
    ids = np.flatnonzero(~np.isnan(items.published_day) & ~(items.retired_day < 0))
    new = (ids >= scenario.items.starting) & (items.published_day[ids] >= 0)

    def column(values: Array) -> Array:
        return np.pad(values, (0, len(items) - len(values)))[ids]

    counts, history = simulation.serving.counts, scenario.items.initial_impressions
    clicks, trials = (column(counts.read(count, slice(None))) for count in (CLICKS, TRIALS))
    if not len(counts):  # The platform reads the starting items' history only on its first day.
        clicks, trials = items.past_clicks(ids, history), np.full(len(ids), history)
    ledger = simulation.recorder.items.counts
    gem = items.ctr[ids] > scenario.ctr_quantile(0.9)
    if scenario.takes_new_items:
        gem &= new
    return ItemSnapshot(
        id=ids,
        published_day=items.published_day[ids],
        new=new,
        measured_ctr=clicks / np.maximum(trials, 1e-9),
        impressions=column(ledger[:, SHOWN]) + np.where(ids < scenario.items.starting, history, 0),
        true_ctr=items.ctr[ids],
        gem=gem,
        found_gem=gem & (column(ledger[:, RANKED]) >= scenario.metrics.audience_impressions),
    )


def _midnight_counts(simulation: Simulation) -> Values:
    """Count what the panels about the spiral need, and no metric measures.

    "judged" items ceased to be new today, and "clicked" of them have a click. "best" items are
    live and truly best, and "ranked" of them have won their first impressions by their score.
    "members" are the users who have signed up and not left.
    """
    today, ledger, live = simulation.day, simulation.recorder.items, simulation.world.items.live
    judged = (ledger.new_until >= today - 1) & (ledger.new_until < today)
    best = live[np.argsort(-simulation.world.usual_ctr(live, today), kind="stable")[:BEST_ITEMS]]
    impressions = ledger.counts[best, RANKED] + ledger.history[best]
    return {
        "judged": float(judged.sum()),
        "clicked": float((ledger.counts[judged, CLICKED] > 0).sum()),
        "best": len(best),
        "ranked": float((impressions >= simulation.scenario.metrics.first_impressions).sum()),
        "members": len(simulation.world.users.members()),
    }
