"""The worlds behind one tab, and all that a class may do to them.

Everything that the class does is kept as something a scenario file can say: a live slider's move
is a `[[changes]]` entry, and a rescue is a policy's own `switch_day`. That is why `feedsim run`
can repeat it.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from feedsim.classroom.export import scenario_file
from feedsim.classroom.game import classic_rivals, is_plain_bandit
from feedsim.classroom.lanes import MOST_LANES, Lane
from feedsim.classroom.sliders import PageSlider, featured, page_sliders, steered_first
from feedsim.errors import InputError
from feedsim.metrics.definitions import metrics_of
from feedsim.plugins.choice import choices_in
from feedsim.policies.part import Part
from feedsim.scenario.scenario import Scenario

Moves = Mapping[tuple[int, str], float]
"""Live sliders' values, by day and key."""


class Lab:
    """Controls only set the goal. `work` then simulates towards it, a lane's day at a time."""

    def __init__(self, scenario: Scenario) -> None:
        self.sliders = page_sliders(scenario)
        self.day = 0
        self._file = scenario
        self._settle({}, {})
        self._line_up(opening_policies(scenario))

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

    def shown_for(self, lane: Lane) -> Lane:
        """Until a lane forks, the baseline's world is its world."""
        return self.lanes[0] if self._shadows_trunk(lane) else lane

    def work(self) -> None:
        lane, trunk = min(self._behind(), key=lambda lane: lane.day), self.lanes[0]
        if lane.simulation:
            lane.advance()
        elif lane is trunk:
            lane.begin(self._running, self._waiting())
        elif self._shadows_trunk(lane):
            lane.branch_from(trunk)
        else:
            lane.begin(self._running)
        if all(lane.finished for lane in self.lanes):
            self.day = max(lane.day for lane in self.lanes)

    def step(self) -> None:
        self.day += not self.finished

    def reset(self, values: Mapping[str, Any] | None = None) -> None:
        """Back to day 0, without the rescues. The sliders stay where they are."""
        moves = {(0, key): value for (_, key), value in sorted(self._moves.items())}
        self._settle({**self._values, **(values or {})}, moves)
        self._line_up([lane.policy for lane in self.lanes if not lane.rescued])

    def restore(self) -> None:
        """Back to day 0, with the sliders where the file has them."""
        self._settle({"seed": self.scenario.seed}, {})
        self.reset()

    def reseed(self, seed: int) -> None:
        self.reset({"seed": seed})

    def slide(self, slider: PageSlider, value: float) -> None:
        value = slider.checked(value)
        if not slider.live:
            self.reset({slider.key: value})
            return
        if self.finished:
            self.reset()
        measured = metrics_of(self.scenario)
        self._settle(self._values, {**self._moves, (self.day, slider.key): value})
        for lane in self.lanes:
            # The first sign-ups, say, bring records that a run keeps from its start.
            if metrics_of(self.scenario) != measured:
                lane.forget()
            elif lane.simulation:
                lane.simulation.change(self._running.on_day(lane.day))

    def rescue(self, policy: str) -> None:
        """Fork the baseline's world today, and hand the copy to this policy."""
        if not self.scenario.days:
            raise InputError("A rescue needs a run that ends by days. This one ends by requests.")
        if self.finished:
            raise InputError("The run is over. Press Reset, and rescue it sooner.")
        if policy == self.scenario.baseline_name:
            raise InputError(f"{policy} is what the world needs rescuing from. Choose another.")
        # A takeover that was still to come is brought forward.
        others = [
            lane for lane in self.lanes if lane.policy != policy or lane.start_day <= self.day
        ]
        self._join(others, policy, self.day, rescued=self.day > 0)

    def add(self, policy: str) -> None:
        """Show a policy as the file declares it, caught up to today."""
        self._join(self.lanes, policy, self._declared_start(policy), rescued=False)

    def close(self, place: int) -> None:
        if not 0 < place < len(self.lanes):
            raise InputError("Only a world beside the baseline's can be closed.")
        del self.lanes[place]

    def in_force(self) -> Scenario:
        return self.scenario.on_day(self.day) if self.scenario.changes else self.scenario

    def to_toml(self) -> str:
        return scenario_file(self.scenario, self.lanes)

    def _settle(self, values: Mapping[str, Any], moves: Moves) -> None:
        """Take over these settings, or raise an InputError and keep the old ones."""
        changes = [change.model_dump() for change in self._file.changes]
        changes += [{"day": day, "key": key, "value": value} for (day, key), value in moves.items()]
        self.scenario = self._file.changed({**values, "changes": changes})
        # Each lane has a start day of its own, and totals count from day 0.
        self._running = self.scenario.changed({"switch_day": 0})
        self._values, self._moves = values, moves

    def _line_up(self, policies: Sequence[str]) -> None:
        self.day = 0
        self.lanes = [
            Lane(policy, policy, self._declared_start(policy)) for policy in dict.fromkeys(policies)
        ]

    def _declared_start(self, policy: str) -> int:
        return 0 if policy == self.scenario.baseline_name else self.scenario.start_day(policy)

    def _join(self, lanes: list[Lane], policy: str, start_day: int, rescued: bool) -> None:
        if any((lane.policy, lane.start_day) == (policy, start_day) for lane in lanes):
            raise InputError(f"{policy} is already on the page, from day {start_day}.")
        if len(lanes) >= MOST_LANES:
            raise InputError(f"The page holds {MOST_LANES} worlds. Close one with its × first.")
        taken = {lane.name for lane in lanes} | (set(self.scenario.policies) - {policy})
        names = itertools.chain([policy], (f"{policy[:55]}_{n}" for n in itertools.count(2)))
        name = next(name for name in names if name not in taken)
        self.lanes = [*lanes, Lane(name, policy, start_day, rescued)]

    def _behind(self) -> list[Lane]:
        trunk = self.lanes[0]
        return [
            lane
            for lane in self.lanes
            if (lane.simulation is None or (lane.day < self.day and not lane.finished))
            and not (self._shadows_trunk(lane) and trunk.day < lane.start_day)
        ]

    def _shadows_trunk(self, lane: Lane) -> bool:
        """Whether the lane can wait inside the baseline's world, and fork from it on its day."""
        trunk = self.lanes[0]
        return (
            lane.simulation is None
            and trunk.simulation is not None
            and lane.policy in trunk.simulation.policies
            and lane.start_day >= max(trunk.day, 0 if self.scenario.warm_up else 1)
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


def opening_policies(scenario: Scenario) -> list[str]:
    """The baseline, then its rivals in the file's order."""
    baseline, chosen = scenario.baseline_name, featured(scenario) or _likely_rivals(scenario)
    return [baseline, *[name for name in scenario.policies if name in chosen and name != baseline]]


def _likely_rivals(scenario: Scenario) -> list[str]:
    """Room is left for a rescue. Policies that wait for the switch are the class's to call on."""
    classics = classic_rivals(scenario) if is_plain_bandit(scenario) else []
    names = dict.fromkeys(classics + steered_first(scenario))
    rivals = [name for name in names if name != scenario.baseline_name]
    if scenario.switch_day:
        own_day = [name for name in rivals if scenario.policies[name].switch_day is not None]
        rivals = own_day or rivals[:1]
    return rivals[: MOST_LANES - 2]
