"""The lab: several policies' worlds that run side by side, and all that a class may do to them.

Every action is kept as something that a scenario file can say: a live slider's move is a
`[[changes]]` entry, and a rescue is a policy's own `switch_day`. That is why `feedsim run` can
repeat a lesson, and why an address can bring it back.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from feedsim.api import InputError
from feedsim.api.policies import Part
from feedsim.api.scenario import Scenario, choices_in, expected_days
from feedsim.classroom.export import scenario_file
from feedsim.classroom.lesson import (
    PageSlider,
    opening_policies,
    page_sliders,
    policy_of,
    rescue_slider,
)
from feedsim.classroom.protocol import (
    MOST_COLUMNS,
    MOST_MOVES,
    MOST_TRIED,
    NEXT_RUN,
    Address,
    Move,
    World,
    pick,
)
from feedsim.classroom.runs import Run, Setup, Shelf

_SHELVING_DAYS = 14
"""A run under way is shelved this often, so that a reload has few days to simulate again."""

Moves = Mapping[tuple[PageSlider, int | None], float]
"""Values by slider and the day from which they apply. A day of None includes the warm-up."""


@dataclass(eq=False)
class Lane:
    """One world on the page: its policy, the day on which that takes over, and its run."""

    policy: str
    start_day: int = 0
    """The day on which the policy takes over from the baseline."""
    rescued: bool = False
    """Whether the class chose the start day, and not the file."""
    declared: bool = True
    """Whether the lane first had the file's start day, to which Reset returns it."""
    name: str = ""
    """The policy's name, with a number added if the policy has several lanes."""
    run: Run | None = None
    """The lane's run, or None until `Lab.work` has built it."""

    @property
    def day(self) -> int:
        return self.run.day if self.run else 0

    @property
    def finished(self) -> bool:
        return self.run is not None and self.run.finished


class Lab:
    """The lanes of one tab, with the baseline's first.

    The controls return at once, since they only change the settings, the lanes or the target
    `day`. The caller then repeats `work` for as long as the lab is `busy`.
    """

    def __init__(
        self, scenario: Scenario, address: Address | None = None, shelf: Shelf | None = None
    ) -> None:
        address, self._shelf = address or Address(), shelf or Shelf()
        self.lanes: list[Lane] = []
        self.sliders, self._original = page_sliders(scenario), scenario
        self.rescue_slider = rescue_slider(scenario)
        moves = {}
        for index, value, day in address.sliders:
            slider = pick(self.sliders, index)
            moves[slider, (day or 0) if slider.live else None] = slider.checked(value)
        self._set_scenario(address.seed_or(scenario.seed), moves)
        if self.scenario.days and address.day > self.scenario.days:
            raise InputError(f"The run has only {self.scenario.days:,} days.")
        self.day = address.day
        self.tried = [self._tried_day(day) for day in dict.fromkeys(address.tried)]
        """The days to which the rescue was dragged, the latest drag last."""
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

    @property
    def cut_day(self) -> int | None:
        """The day on which the class first threw the loop's switch, if that day has come."""
        days = [
            day
            for (slider, day), value in self._moves.items()
            if slider.cuts_loop and day is not None and value != slider.read(self._original)
        ]
        return min((day for day in days if 0 <= day <= self.day), default=None)

    def today(self) -> Scenario:
        """Return the scenario with the changes that have been made so far."""
        due = sum(change.day <= self.day for change in self.scenario.changes)
        if due not in self._with_changes:
            self._with_changes[due] = self.scenario.on_day(self.day)
        return self._with_changes[due]

    def run_of(self, lane: Lane) -> Run | None:
        """Return the run whose numbers a lane shows: the baseline's until it forks."""
        return self.lanes[0].run if self._waits_to_fork(lane) else lane.run

    def acts_like(self, policy: str, other: str) -> bool:
        """Return whether two policies differ only in the day on which they take over."""
        changed = {policy_of(change.key) for change in self.scenario.changes} & {policy, other}
        one, another = (self.scenario.policies[name] for name in (policy, other))
        alike = one.without_switch_day() == another.without_switch_day()
        return policy == other or (alike and not changed)

    def moves_of(self, slider: PageSlider) -> dict[int, float]:
        """Return the values that the class gave a live slider in mid-run, by day."""
        moves = {day: v for (s, day), v in self._moves.items() if s == slider and day and day > 0}
        return dict(sorted(moves.items()))

    def slider_values(self) -> list[float]:
        today = self.today()
        return [self._moves.get((slider, NEXT_RUN), slider.read(today)) for slider in self.sliders]

    def address(self) -> Address:
        policies, worlds = list(self.scenario.policies), []
        for lane in self.lanes:
            rescue_day = lane.start_day if lane.rescued else None
            worlds.append(World(policies.index(lane.policy), rescue_day, lane.declared))
        moves = [Move(self.sliders.index(s), float(v), day) for (s, day), v in self._moves.items()]
        seed = self.scenario.seed
        return Address(seed=seed, day=self.day, worlds=worlds, sliders=moves, tried=self.tried)

    def address_without_cut(self) -> Address:
        """Return the address of the same lesson, had the loop's switch been left alone."""
        address = self.address()
        moves = [move for move in address.sliders if not self.sliders[move.slider].cuts_loop]
        return address.model_copy(update={"sliders": moves})

    def to_toml(self) -> str:
        worlds = {lane.name: (lane.policy, lane.start_day) for lane in self.lanes}
        return scenario_file(self.scenario, worlds)

    def work(self) -> None:
        """Build the lane that is furthest behind, or simulate one more day of it."""
        lane = min(self._lanes_behind(), key=lambda lane: lane.day)
        if lane.run:
            lane.run.advance(self.setup)
            if lane.finished or lane.day % _SHELVING_DAYS == 0:
                self._shelf.keep(lane.run, passing=not lane.finished)
        else:
            lane.run = self._build(lane)
        if all(lane.finished for lane in self.lanes):
            self.day = max(lane.day for lane in self.lanes)

    def shelve(self) -> None:
        """Keep the worlds as they are now, so that Undo can return here at once."""
        for lane in self.lanes:
            if lane.run:
                self._shelf.keep(lane.run)

    def step(self) -> None:
        if not self.finished:
            self.day += 1

    def reset(self) -> None:
        """Go back to day 0 and undo the rescues after it. The sliders will move on their days."""
        self._restart(self.scenario.seed, self._moves, keep_rescues=False)

    def restore(self) -> None:
        """Reset, and put the sliders back to the file's values."""
        self._restart(self.scenario.seed, {}, keep_rescues=False)
        self.tried = []

    def reseed(self, seed: int) -> None:
        """Go back to day 0 with another seed. Rescues and moves will be repeated on their days."""
        self._restart(seed, self._moves, keep_rescues=True)

    def slide(self, slider: PageSlider, value: float) -> None:
        """Move a rescue, change a live setting from today, or restart with any other's value."""
        value, seed = slider.checked(value), self.scenario.seed
        if slider.moves_rescue:
            self._move_rescue(slider, int(value))
        elif not slider.live:
            self._restart(seed, {**self._moves, (slider, None): value}, keep_rescues=True)
        elif slider.cuts_loop and self.finished:  # No day is left, so the whole run is compared.
            self._set_scenario(seed, self._from_day_0(self._moves, slider, value))
        else:
            moves = {**self._moves, (slider, NEXT_RUN if self.finished else self.day): value}
            if len(moves) > MOST_MOVES:
                raise InputError(
                    f"A run holds {MOST_MOVES} moves of the sliders. Restart with the original "
                    "values first."
                )
            self._set_scenario(seed, moves)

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

    def _build(self, lane: Lane) -> Run:
        """Return a lane's run from the shelf, or forked from the baseline's, or else from day 0."""
        baseline = self.lanes[0]
        run = self._shelf.take(self.setup, lane.policy, lane.start_day, self.day)
        if baseline.run and self._waits_to_fork(lane) and not (run and run.day >= baseline.day):
            return baseline.run.fork(lane.policy, lane.start_day)
        if not run:
            waiting = self._waiting_policies() if lane is baseline else []
            self._shelf.keep(run := Run.begin(self.setup, lane.policy, lane.start_day, waiting))
        return run

    def _move_rescue(self, slider: PageSlider, day: int) -> None:
        """Let the slider's policy take over on another day. The other worlds and the clock stay."""
        assert slider.policy
        lanes, moved = list(self.lanes), Lane(slider.policy, day)
        own = [lane for lane in lanes if lane.policy == slider.policy and lane.declared]
        place = lanes.index(min(own, key=lambda lane: lane.rescued)) if own else len(lanes)
        lanes[place : place + 1] = [moved]
        self._check_lanes(lanes)
        seen = [int(slider.read(self.scenario))] if self.finished else []
        self._set_scenario(self.scenario.seed, {**self._moves, (slider, None): day})
        self._set_lanes(lanes)
        if slider == self.rescue_slider:
            self.tried = [*(d for d in dict.fromkeys(self.tried + seen) if d != day), day]
            del self.tried[:-MOST_TRIED]

    def _from_day_0(self, moves: Moves, slider: PageSlider, value: float) -> Moves:
        """Return the moves, with all of a live slider's replaced by one value from day 0."""
        others = {key: v for key, v in moves.items() if key[0] != slider}
        is_original = value == slider.read(self._original.on_day(0))
        return others if is_original else others | {(slider, 0): value}

    def _tried_day(self, day: int) -> int:
        if not self.rescue_slider or day >= (self.scenario.days or 0):
            raise InputError(f"No rescue can be dragged to day {day:,}.")
        return int(self.rescue_slider.checked(day))

    def _set_scenario(self, seed: int, moves: Moves) -> None:
        """Apply a seed and the sliders' moves, or raise an InputError and keep the old ones.

        A lane whose past would now have been different is replayed.
        """
        changes = [change.model_dump() for change in self._original.changes] + [
            {"day": day, "key": slider.key, "value": value}
            for (slider, day), value in moves.items()
            if day not in (None, NEXT_RUN)
        ]
        values = {"seed": seed, "changes": changes}
        fixed = {slider: value for (slider, day), value in moves.items() if day is None}
        self.scenario = self._original.changed(values | {s.key: v for s, v in fixed.items()})
        # Each lane has its own start day, and totals count from day 0.
        values |= {slider.key: value for slider, value in fixed.items() if not slider.moves_rescue}
        self.setup = Setup(self._original.changed(values | {"switch_day": 0}))
        self._moves, self._with_changes = moves, {0: self.scenario}
        for lane in self.lanes:
            if lane.run and not lane.run.fits(self.setup):
                lane.run = None

    def _restart(self, seed: int, moves: Moves, keep_rescues: bool) -> None:
        for (slider, day), value in list(moves.items()):
            if day == NEXT_RUN:
                moves = self._from_day_0(moves, slider, value)
        # A slider may have shortened the run, so that some days never come.
        fixed = {slider.key: value for (slider, day), value in moves.items() if day is None}
        days = expected_days(self._original.changed(fixed))
        self._set_scenario(seed, {(s, d): v for (s, d), v in moves.items() if (d or 0) < days})
        self.tried = [day for day in self.tried if day < days]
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

    def _check_lanes(self, lanes: Sequence[Lane]) -> None:
        if lanes[0].policy != self.scenario.baseline_name:
            raise InputError("The baseline's world comes first.")
        for one, other in itertools.combinations(lanes, 2):
            if (one.policy, one.start_day) == (other.policy, other.start_day):
                raise InputError(f"{one.policy} is already on the page, from day {one.start_day}.")
        if len(lanes) > MOST_COLUMNS:
            raise InputError(f"The page holds {MOST_COLUMNS} worlds. Close one with its × first.")

    def _set_lanes(self, lanes: Sequence[Lane]) -> None:
        """Show these lanes under unique names, or raise an InputError and keep the old ones."""
        self._check_lanes(lanes)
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
            if (lane.run is None or (lane.day < self.day and not lane.finished))
            and not (self._waits_to_fork(lane) and self.lanes[0].day < lane.start_day)
        ]

    def _waits_to_fork(self, lane: Lane) -> bool:
        """Return whether the lane is unbuilt, and can be copied from the baseline's on its day."""
        trunk = self.lanes[0].run
        return not lane.run and trunk is not None and trunk.can_fork(lane.policy, lane.start_day)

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
