"""The lab: several policies' worlds that run side by side, and all that a class may do to them.

Every action is kept as something that a scenario file can say: a live slider's move is a
`[[changes]]` entry, and a rescue is a policy's own `switch_day`. That is why `feedsim run` can
repeat a lesson, and why an address can bring it back.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from feedsim.api import InputError
from feedsim.api.arrays import CLICKED, RANKED, Floats
from feedsim.api.policies import Part
from feedsim.api.scenario import Scenario, choices_in
from feedsim.api.simulation import Simulation, Values, metrics_of, run_until
from feedsim.api.studies import Shadow
from feedsim.classroom.export import scenario_file
from feedsim.classroom.lesson import PageSlider, healthy_policy, opening_policies, page_sliders
from feedsim.classroom.protocol import (
    MOST_COLUMNS,
    MOST_MOVES,
    NEXT_RUN,
    Address,
    Move,
    World,
    pick,
)

BEST_ITEMS = 50
"""How many of the truly best items the loop panel follows. Gems found would be far noisier."""

Moves = Mapping[tuple[PageSlider, int | None], float]
"""Values by slider and the day from which they apply. A day of None includes the warm-up."""


@dataclass(eq=False)
class Lane:
    """One world on the page: its policy, its simulation and the numbers of its finished days."""

    policy: str
    start_day: int = 0
    """The day on which the policy takes over from the baseline."""
    rescued: bool = False
    """Whether the class chose the start day, and not the file."""
    declared: bool = True
    """Whether the lane first had the file's start day, to which Reset returns it."""
    name: str = ""
    """The policy's name, with a number added if the policy has several lanes."""
    simulation: Simulation | None = None
    """The lane's run, or None until `Lab.work` has built it."""
    totals: list[Values] = field(default_factory=list)
    """For each finished day, the metrics of all days up to it."""
    loop_counts: list[Values] = field(default_factory=list)
    """For each finished day, the result of `_loop_counts`, if the page has a loop panel."""
    topics: Floats | None = None
    """The followed users' impressions, shaped (days, users, topics)."""

    @property
    def day(self) -> int:
        return len(self.totals)

    @property
    def daily(self) -> list[Values]:
        return self.simulation.recorder.daily if self.simulation else []

    @property
    def finished(self) -> bool:
        return self.simulation is not None and self.simulation.finished

    @property
    def shadow(self) -> Shadow | None:
        """The router that judges the offline targets from this world's log, if there is one."""
        router = self.simulation and self.simulation.router
        return router if isinstance(router, Shadow) else None

    def offline_targets(self, scenario: Scenario) -> list[str]:
        """Return the policies that are judged from this world's log."""
        targets = scenario.offline.targets if scenario.offline else []
        return [] if self.start_day or self.policy in targets else targets

    def begin(self, scenario: Scenario, waiting: Iterable[str] = ()) -> None:
        """Build the world of day 0, in which the `waiting` policies learn but do not serve."""
        serving = scenario.baseline_name if self.start_day else self.policy
        targets = self.offline_targets(scenario)
        run = Simulation(scenario, scenario.seed, serving, [self.policy, *waiting, *targets])
        self.simulation = run_until(run, 0, None)
        if targets:
            run.router = shadow = Shadow(run, self.policy, targets)
            run.observers = [shadow]

    def fork_from(self, baseline: "Lane") -> None:
        """Begin as a copy of the baseline's world, in which this policy has been waiting."""
        assert baseline.simulation
        self.simulation = baseline.simulation.fork(baseline.policy, waiting=[self.policy])
        self.totals, self.loop_counts = list(baseline.totals), list(baseline.loop_counts)
        self.topics = baseline.topics

    def advance(self, with_loop_counts: bool) -> None:
        """Simulate one day. The lane's policy takes over first if this is its start day."""
        assert self.simulation
        if self.day == self.start_day and self.policy not in self.simulation.router.serving:
            self.simulation = self.simulation.fork(self.policy)
        record = self.simulation.advance(1).record()
        self.totals.append(record.summary)
        self.topics = record.topics
        if with_loop_counts:
            self.loop_counts.append(_loop_counts(self.simulation))

    def clear(self) -> None:
        """Drop the simulation and its numbers, so that `Lab.work` replays them from day 0."""
        self.simulation = self.topics = None
        self.totals, self.loop_counts = [], []


class Lab:
    """The lanes of one tab, with the baseline's first.

    The controls return at once, since they only change the settings, the lanes or the target
    `day`. The caller then repeats `work` for as long as the lab is `busy`.
    """

    def __init__(self, scenario: Scenario, address: Address | None = None) -> None:
        address = address or Address()
        self.sliders, self._original = page_sliders(scenario), scenario
        self._has_loop_panel = healthy_policy(scenario) is not None
        moves = {}
        for index, value, day in address.sliders:
            slider = pick(self.sliders, index)
            moves[slider, (day or 0) if slider.live else None] = slider.checked(value)
        self._set_scenario(address.seed_or(scenario.seed), moves)
        if self.scenario.days and address.day > self.scenario.days:
            raise InputError(f"The run has only {self.scenario.days:,} days.")
        self.day = address.day
        names = list(scenario.policies)
        lanes = [self._lane(pick(names, i), day, declared) for i, day, declared in address.worlds]
        self._set_lanes(lanes or [self._lane(policy) for policy in opening_policies(scenario)])

    @property
    def finished(self) -> bool:
        return self.day == self.scenario.days or all(lane.finished for lane in self.lanes)

    @property
    def busy(self) -> bool:
        return bool(self._lanes_behind())

    @property
    def awaits_rescue(self) -> bool:
        """Whether today is the file's switch day, and no lane has a takeover."""
        has_takeover = any(lane.start_day for lane in self.lanes)
        return not has_takeover and 0 < self.day == self.scenario.switch_day

    @property
    def awaits_reset(self) -> bool:
        """Whether a live slider was moved after the last day."""
        return any(day == NEXT_RUN for _, day in self._moves)

    def shown_for(self, lane: Lane) -> Lane:
        """Return the lane whose numbers this one shows: the baseline's until it forks."""
        return self.lanes[0] if self._waits_to_fork(lane) else lane

    def slider_values(self) -> list[float]:
        today = self.scenario.on_day(self.day) if self.scenario.changes else self.scenario
        return [self._moves.get((slider, NEXT_RUN), slider.read(today)) for slider in self.sliders]

    def address(self) -> Address:
        policies, worlds = list(self.scenario.policies), []
        for lane in self.lanes:
            rescue_day = lane.start_day if lane.rescued else None
            worlds.append(World(policies.index(lane.policy), rescue_day, lane.declared))
        moves = [Move(self.sliders.index(s), float(v), day) for (s, day), v in self._moves.items()]
        return Address(seed=self.scenario.seed, day=self.day, worlds=worlds, sliders=moves)

    def to_toml(self) -> str:
        worlds = {lane.name: (lane.policy, lane.start_day) for lane in self.lanes}
        return scenario_file(self.scenario, worlds)

    def work(self) -> None:
        """Build the lane that is furthest behind, or simulate one more day of it."""
        lane, baseline = min(self._lanes_behind(), key=lambda lane: lane.day), self.lanes[0]
        if lane.simulation:
            lane.advance(self._has_loop_panel)
        elif lane is baseline:
            lane.begin(self._simulated, self._waiting_policies())
        elif self._waits_to_fork(lane):
            lane.fork_from(baseline)
        else:
            lane.begin(self._simulated)
        if all(lane.finished for lane in self.lanes):
            self.day = max(lane.day for lane in self.lanes)

    def step(self) -> None:
        if not self.finished:
            self.day += 1

    def reset(self) -> None:
        """Go back to day 0 and undo the rescues after it. The sliders keep their values."""
        self._restart(self.scenario.seed, self._moves_from_start(), keep_rescues=False)

    def restore(self) -> None:
        """Reset, and put the sliders back to the file's values."""
        self._restart(self.scenario.seed, {}, keep_rescues=False)

    def reseed(self, seed: int) -> None:
        """Go back to day 0 with another seed. The rescues will be repeated on their days."""
        self._restart(seed, self._moves_from_start(), keep_rescues=True)

    def slide(self, slider: PageSlider, value: float) -> None:
        """Change a live setting from today, or restart with the new value of any other."""
        value, seed = slider.checked(value), self.scenario.seed
        if not slider.live:
            moves = {**self._moves_from_start(), (slider, None): value}
            self._restart(seed, moves, keep_rescues=True)
            return
        moves = {**self._moves, (slider, NEXT_RUN if self.finished else self.day): value}
        if len(moves) > MOST_MOVES:
            raise InputError(f"A run holds {MOST_MOVES} moves of the sliders. Press Reset first.")
        old_metrics = metrics_of(self.scenario)
        self._set_scenario(seed, moves)
        for lane in self.lanes:
            # A new metric, as when sign-ups begin, needs records from the start of the run.
            if metrics_of(self.scenario) != old_metrics:
                lane.clear()
            elif lane.simulation:
                lane.simulation.change(self._simulated.on_day(lane.day))

    def rescue(self, policy: str) -> int:
        """Let a policy take over a copy of the baseline's world today. Return the lane's index."""
        if self.finished:
            raise InputError("The run is over. Press Reset, and rescue it sooner.")
        lanes, rescue = list(self.lanes), self._lane(policy, self.day, declared=False)
        later = [lane for lane in lanes if lane.policy == policy and lane.start_day > self.day]
        if later:  # A takeover that was still to come is brought forward.
            rescue.declared = later[0].declared
            lanes[lanes.index(later[0])] = rescue
        self._set_lanes(lanes if later else [*lanes, rescue])
        return self.lanes.index(rescue)

    def add(self, policy: str) -> None:
        """Add a lane for a policy, with the start day that the file declares."""
        self._set_lanes([*self.lanes, self._lane(policy)])

    def close(self, index: int) -> None:
        if not 0 < index < len(self.lanes):
            raise InputError("Only a world beside the baseline's can be closed.")
        self._set_lanes(self.lanes[:index] + self.lanes[index + 1 :])

    def _set_scenario(self, seed: int, moves: Moves) -> None:
        """Apply a seed and the sliders' moves, or raise an InputError and keep the old ones."""
        values = {slider.key: value for (slider, day), value in moves.items() if day is None}
        changes = [change.model_dump() for change in self._original.changes] + [
            {"day": day, "key": slider.key, "value": value}
            for (slider, day), value in moves.items()
            if day not in (None, NEXT_RUN)
        ]
        self.scenario = self._original.changed({**values, "seed": seed, "changes": changes})
        # Each lane has its own start day, and totals count from day 0.
        self._simulated = self.scenario.changed({"switch_day": 0})
        self._moves = moves

    def _moves_from_start(self) -> Moves:
        """Return each slider's latest value, as a move that applies from the start of a run."""
        return {(s, 0 if s.live else None): value for (s, _), value in self._moves.items()}

    def _restart(self, seed: int, moves: Moves, keep_rescues: bool) -> None:
        self._set_scenario(seed, moves)
        last_rescue_day = (self.scenario.days or 1) - 1 if keep_rescues else 0
        lanes: dict[tuple[str, int], Lane] = {}
        for old in self.lanes:
            repeated = old.rescued and old.start_day <= last_rescue_day
            if repeated or old.declared:
                lane = self._lane(old.policy, old.start_day if repeated else None, old.declared)
                lanes.setdefault((lane.policy, lane.start_day), lane)
        self.day = 0
        self._set_lanes(list(lanes.values()))

    def _lane(self, policy: str, rescue_day: int | None = None, declared: bool = True) -> Lane:
        """Return an unbuilt lane that starts on a rescue's day, or else on the file's."""
        is_baseline = policy == self.scenario.baseline_name
        if rescue_day is None:
            return Lane(policy, 0 if is_baseline else self.scenario.start_day(policy))
        if not self.scenario.days:
            raise InputError("A rescue needs a run that ends by days. This one ends by requests.")
        if rescue_day >= self.scenario.days:
            raise InputError(f"A rescue must come before day {self.scenario.days:,}.")
        if is_baseline:
            raise InputError(f"{policy} is what the world needs rescuing from. Choose another.")
        return Lane(policy, rescue_day, rescued=True, declared=declared)

    def _set_lanes(self, lanes: Sequence[Lane]) -> None:
        """Show these lanes under unique names, or raise an InputError and keep the old ones."""
        if lanes[0].policy != self.scenario.baseline_name:
            raise InputError("The baseline's world comes first.")
        for one, other in itertools.combinations(lanes, 2):
            if (one.policy, one.start_day) == (other.policy, other.start_day):
                raise InputError(f"{one.policy} is already on the page, from day {one.start_day}.")
        if len(lanes) > MOST_COLUMNS:
            raise InputError(f"The page holds {MOST_COLUMNS} worlds. Close one with its × first.")
        for index, lane in enumerate(lanes):
            taken = {other.name for other in lanes[:index]}
            taken |= set(self.scenario.policies) - {lane.policy}
            numbered = (f"{lane.policy[:55]}_{n}" for n in itertools.count(2))
            lane.name = next(n for n in itertools.chain([lane.policy], numbered) if n not in taken)
        self.lanes = list(lanes)

    def _lanes_behind(self) -> list[Lane]:
        """Return the lanes that can be built or advanced now, on the way to the target day."""
        return [
            lane
            for lane in self.lanes
            if (lane.simulation is None or (lane.day < self.day and not lane.finished))
            and not (self._waits_to_fork(lane) and self.lanes[0].day < lane.start_day)
        ]

    def _waits_to_fork(self, lane: Lane) -> bool:
        """Return whether the lane is unbuilt, and can be copied from the baseline's on its day."""
        baseline = self.lanes[0]
        return (
            lane.simulation is None
            and baseline.simulation is not None
            and lane.policy in baseline.simulation.policies
            and lane.start_day >= max(baseline.day, 0 if self.scenario.warm_up else 1)
            and not self.scenario.offline  # A shadow belongs to one world, and cannot fork.
        )

    def _waiting_policies(self) -> list[str]:
        """Return the policies that learn in the baseline's world, ready to take over at once.

        A policy that trains a model is left out unless it is due to take over, since it would slow
        every day down. A rescue by it replays the baseline's days, with the same result.
        """
        due = {lane.policy for lane in self.lanes if lane.start_day or self.scenario.warm_up}
        return [
            name
            for name, policy in self.scenario.policies.items()
            if name in due or all(choice.part.learn is Part.learn for choice in choices_in(policy))
        ]


def _loop_counts(simulation: Simulation) -> Values:
    """Count items at midnight, for the two nodes of the loop panel that no metric measures.

    "judged" items ceased to be new today, and "clicked" of them have a click. "best" items are
    live and truly best, and "ranked" of them have won their first impressions by their score.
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
    }
