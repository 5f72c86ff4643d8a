"""The worlds behind one tab, and all that a class may do to them.

Everything that the class does is kept as something a scenario file can say: a live slider's move
is a `[[changes]]` entry, and a rescue is a policy's own `switch_day`. That is why `feedsim run`
can repeat it, and why an address can bring it back.
"""

import itertools
from collections.abc import Mapping, Sequence

from feedsim.api import InputError
from feedsim.api.simulation import Part, Scenario, choices_in, metrics_of
from feedsim.classroom.address import MOST_MOVES, NEXT_RUN, Address, Move, World
from feedsim.classroom.commands import chosen
from feedsim.classroom.export import scenario_file
from feedsim.classroom.lanes import MOST_LANES, Lane
from feedsim.classroom.lesson import healthy_policy, opening_policies
from feedsim.classroom.sliders import PageSlider, page_sliders

Moves = Mapping[tuple[PageSlider, int | None], float]
"""Sliders' values, with the day from which each counts. None is for the warm-up too."""


class Lab:
    """Controls only set the goal. `work` then simulates towards it, a lane's day at a time."""

    def __init__(self, scenario: Scenario, address: Address | None = None) -> None:
        address = address or Address()
        self.sliders, self._file = page_sliders(scenario), scenario
        self._draws_loop = healthy_policy(scenario) is not None
        moves = {}
        for place, value, day in address.sliders:
            slider = chosen(self.sliders, place)
            moves[slider, (day or 0) if slider.live else None] = slider.checked(value)
        self._settle(address.seed_or(scenario.seed), moves)
        if self.scenario.days and address.day > self.scenario.days:
            raise InputError(f"The run has only {self.scenario.days:,} days.")
        self.day = address.day
        declared = [self._declared(policy) for policy in opening_policies(scenario)]
        self._line_up([self._lane_of(world) for world in address.worlds] or declared)

    def address(self) -> Address:
        policies = list(self.scenario.policies)
        worlds = [
            World(policies.index(lane.policy), lane.start_day, lane.declared)
            if lane.rescued
            else World(policies.index(lane.policy))
            for lane in self.lanes
        ]
        moves = [
            Move(self.sliders.index(slider), float(value), day)
            for (slider, day), value in self._moves.items()
        ]
        return Address(seed=self.scenario.seed, day=self.day, worlds=worlds, sliders=moves)

    @property
    def finished(self) -> bool:
        return self.day == self.scenario.days or all(lane.finished for lane in self.lanes)

    @property
    def busy(self) -> bool:
        return bool(self._behind())

    @property
    def awaits_rescue(self) -> bool:
        """Whether the file would switch today, and nothing on the page does."""
        on_its_own = not any(lane.start_day for lane in self.lanes)
        return on_its_own and 0 < self.day == self.scenario.switch_day

    @property
    def awaits_reset(self) -> bool:
        """Whether a live slider was moved after the last day."""
        return any(day == NEXT_RUN for _, day in self._moves)

    def shown_for(self, lane: Lane) -> Lane:
        """Until a lane forks, the baseline's world is its world."""
        return self.lanes[0] if self._follows_trunk(lane) else lane

    def slider_values(self) -> list[float]:
        today = self.scenario.on_day(self.day) if self.scenario.changes else self.scenario
        return [self._moves.get((slider, NEXT_RUN), slider.read(today)) for slider in self.sliders]

    def work(self) -> None:
        lane, trunk = min(self._behind(), key=lambda lane: lane.day), self.lanes[0]
        if lane.simulation:
            lane.advance(self._draws_loop)
        elif lane is trunk:
            lane.begin(self._running, self._waiting())
        elif self._follows_trunk(lane):
            lane.branch_from(trunk)
        else:
            lane.begin(self._running)
        if all(lane.finished for lane in self.lanes):
            self.day = max(lane.day for lane in self.lanes)

    def step(self) -> None:
        self.day += not self.finished

    def reset(self) -> None:
        """Back to the line-up of day 0, before any later rescue. The sliders stay."""
        self._restart(self.scenario.seed, self._standing(), keep_rescues=False)

    def restore(self) -> None:
        """As a reset, with the sliders where the file has them."""
        self._restart(self.scenario.seed, {}, keep_rescues=False)

    def reseed(self, seed: int) -> None:
        self._restart(seed, self._standing(), keep_rescues=True)

    def slide(self, slider: PageSlider, value: float) -> None:
        value, seed = slider.checked(value), self.scenario.seed
        if not slider.live:
            self._restart(seed, {**self._standing(), (slider, None): value}, keep_rescues=True)
            return
        moves = {**self._moves, (slider, NEXT_RUN if self.finished else self.day): value}
        if len(moves) > MOST_MOVES:
            raise InputError(f"A run holds {MOST_MOVES} moves of the sliders. Press Reset first.")
        measured = metrics_of(self.scenario)
        self._settle(seed, moves)
        for lane in self.lanes:
            # The first sign-ups, say, bring records that a run keeps from its start.
            if metrics_of(self.scenario) != measured:
                lane.forget()
            elif lane.simulation:
                lane.simulation.change(self._running.on_day(lane.day))

    def rescue(self, policy: str) -> int:
        """Fork the baseline's world today, hand the copy to this policy, and give its place."""
        if self.finished:
            raise InputError("The run is over. Press Reset, and rescue it sooner.")
        lanes, rescue = list(self.lanes), self._rescue(policy, self.day, declared=False)
        due = [lane for lane in lanes if lane.policy == policy and lane.start_day > self.day]
        if due:  # A takeover that was still to come is brought forward.
            rescue.declared = due[0].declared
            lanes[lanes.index(due[0])] = rescue
        self._line_up(lanes if due else [*lanes, rescue])
        return self.lanes.index(rescue)

    def add(self, policy: str) -> None:
        """Show a policy as the file declares it, caught up to today."""
        self._line_up([*self.lanes, self._declared(policy)])

    def close(self, place: int) -> None:
        if not 0 < place < len(self.lanes):
            raise InputError("Only a world beside the baseline's can be closed.")
        self._line_up(self.lanes[:place] + self.lanes[place + 1 :])

    def to_toml(self) -> str:
        return scenario_file(self.scenario, self.lanes)

    def _settle(self, seed: int, moves: Moves) -> None:
        """Take over these settings, or raise an InputError and keep the old ones."""
        values = {slider.key: value for (slider, day), value in moves.items() if day is None}
        changes = [change.model_dump() for change in self._file.changes] + [
            {"day": day, "key": slider.key, "value": value}
            for (slider, day), value in moves.items()
            if day not in (None, NEXT_RUN)
        ]
        self.scenario = self._file.changed({**values, "seed": seed, "changes": changes})
        # Each lane has a start day of its own, and totals count from day 0.
        self._running = self.scenario.changed({"switch_day": 0})
        self._moves = moves

    def _standing(self) -> Moves:
        """Each slider's latest value, from the start."""
        return {
            (slider, 0 if slider.live else None): value
            for (slider, _), value in self._moves.items()
        }

    def _restart(self, seed: int, moves: Moves, keep_rescues: bool) -> None:
        self._settle(seed, moves)
        last_rescue = (self.scenario.days or 1) - 1 if keep_rescues else 0
        lanes: dict[tuple[str, int], Lane] = {}
        for old in self.lanes:
            if old.rescued and old.start_day <= last_rescue:
                lane = self._rescue(old.policy, old.start_day, old.declared)
            elif old.declared:
                lane = self._declared(old.policy)
            else:
                continue
            lanes.setdefault((lane.policy, lane.start_day), lane)
        self.day = 0
        self._line_up(list(lanes.values()))

    def _declared(self, policy: str) -> Lane:
        is_baseline = policy == self.scenario.baseline_name
        return Lane(policy, 0 if is_baseline else self.scenario.start_day(policy))

    def _rescue(self, policy: str, day: int, declared: bool) -> Lane:
        if not self.scenario.days:
            raise InputError("A rescue needs a run that ends by days. This one ends by requests.")
        if day >= self.scenario.days:
            raise InputError(f"A rescue must come before day {self.scenario.days:,}.")
        if policy == self.scenario.baseline_name:
            raise InputError(f"{policy} is what the world needs rescuing from. Choose another.")
        return Lane(policy, day, rescued=True, declared=declared)

    def _lane_of(self, world: World) -> Lane:
        policy = chosen(list(self.scenario.policies), world.policy)
        if world.rescue_day is None:
            return self._declared(policy)
        return self._rescue(policy, world.rescue_day, world.declared)

    def _line_up(self, lanes: Sequence[Lane]) -> None:
        """Show these lanes and name them, or raise an InputError and keep the old ones."""
        if lanes[0].policy != self.scenario.baseline_name:
            raise InputError("The baseline's world comes first.")
        for one, other in itertools.combinations(lanes, 2):
            if (one.policy, one.start_day) == (other.policy, other.start_day):
                raise InputError(f"{one.policy} is already on the page, from day {one.start_day}.")
        if len(lanes) > MOST_LANES:
            raise InputError(f"The page holds {MOST_LANES} worlds. Close one with its × first.")
        for place, lane in enumerate(lanes):
            taken = {other.name for other in lanes[:place]}
            taken |= set(self.scenario.policies) - {lane.policy}
            numbered = (f"{lane.policy[:55]}_{n}" for n in itertools.count(2))
            lane.name = next(n for n in itertools.chain([lane.policy], numbered) if n not in taken)
        self.lanes = list(lanes)

    def _behind(self) -> list[Lane]:
        trunk = self.lanes[0]
        return [
            lane
            for lane in self.lanes
            if (lane.simulation is None or (lane.day < self.day and not lane.finished))
            and not (self._follows_trunk(lane) and trunk.day < lane.start_day)
        ]

    def _follows_trunk(self, lane: Lane) -> bool:
        """Whether the lane can wait inside the baseline's world, and fork from it on its day."""
        trunk = self.lanes[0]
        return (
            lane.simulation is None
            and trunk.simulation is not None
            and lane.policy in trunk.simulation.policies
            and lane.start_day >= max(trunk.day, 0 if self.scenario.warm_up else 1)
            and not self.scenario.offline  # A shadow belongs to one world, and cannot fork.
        )

    def _waiting(self) -> list[str]:
        """The policies that follow the baseline's world, ready to take over at once.

        Training models that the class may never call on would slow every day down. If it does
        call on one, that replays the baseline's days, with the same result.
        """
        due = {lane.policy for lane in self.lanes if lane.start_day or self.scenario.warm_up}
        return [
            name
            for name, policy in self.scenario.policies.items()
            if name in due or all(choice.part.learn is Part.learn for choice in choices_in(policy))
        ]
