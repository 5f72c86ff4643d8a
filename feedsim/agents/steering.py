"""Actions that set live settings, while the policy's own ranker serves."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from feedsim.agents.actions import action_box, numbers_in
from feedsim.engine.overrides import Place
from feedsim.engine.simulation import Simulation
from feedsim.errors import InputError, suggest
from feedsim.metrics.definitions import metrics_of
from feedsim.scenario.keys import flattened, look_up, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.sliders import number_type
from feedsim.settings import is_live

Ranges = Mapping[str, tuple[float, float]]
_ROUNDING = 1e-4
"""A wrapper that rescales in float32 can land this far past a bound, if its range is narrow."""


class Dial(NamedTuple):
    """One live setting, and the range in which the agent may move it."""

    key: str
    place: Place
    kind: type[float] | type[int] | type[bool]
    low: float
    high: float

    def at(self, position: float) -> float:
        if not abs(position) <= 1 + _ROUNDING:
            raise InputError(
                f"The action for {self.key} is {position}. It must be from -1, for {self.low:g}, "
                f"to 1, for {self.high:g}. To give the value itself, pass a dict by key."
            )
        value = min(self.low + max(position + 1, 0) / 2 * (self.high - self.low), self.high)
        return self.checked(value if self.kind is float else round(value))

    def checked(self, value: Any) -> float:
        slack = _ROUNDING * (self.high - self.low)
        if not (_is_number(value) and self.low - slack <= value <= self.high + slack):
            raise InputError(
                f"{self.key} = {value!r} is not a number from {self.low:g} to {self.high:g}."
            )
        if self.kind is not float and value != round(value):
            raise InputError(f"{self.key} = {value!r} must be a whole number.")
        return self.kind(min(max(float(value), self.low), self.high))


class Steering:
    def __init__(self, scenario: Scenario, policy: str, ranges: Ranges) -> None:
        self._dials = [_dial(scenario, policy, key, ends) for key, ends in ranges.items()]
        self.space = action_box(len(ranges))
        lows, highs = ({dial.key: dial.at(end) for dial in self._dials} for end in (-1, 1))
        alone = [{key: value} for ends in (lows, highs) for key, value in ends.items()]
        self.extremes = [_with_room_for(scenario, values) for values in (*alone, lows, highs)]
        """The scenario at the ends of the ranges. Validating these spares every step from it."""

    def take_over(self, run: Simulation) -> None:
        found = (look_up(run.scenario, dial.key) for dial in self._dials)
        self._in_force: list[Any] = [setting and setting[1] for setting in found]

    def apply(self, run: Simulation, action: Any) -> dict[str, Any]:
        """Returns what the step's `info` says of the action."""
        dials, keys = self._dials, [dial.key for dial in self._dials]
        if not isinstance(action, Mapping):
            positions = numbers_in(action, len(dials), "a number from -1 to 1 for each setting")
            values = list(map(Dial.at, dials, positions.tolist()))
        elif set(action) == set(keys):
            values = [dial.checked(action[dial.key]) for dial in dials]
        else:
            raise InputError(f"The action sets {list(action)}. It must set {keys}.")
        if values != self._in_force:
            run.override({dial.place: value for dial, value in zip(dials, values, strict=True)})
            self._in_force = values
        return {"settings": dict(zip(keys, values, strict=True))}


def policy_named_in(ranges: Ranges) -> str | None:
    places = map(split_key, ranges)
    return next((place[1] for place in places if place[0] == "policies" and place[2:]), None)


def _dial(scenario: Scenario, policy: str, key: str, ends: Any) -> Dial:
    place, found = tuple(split_key(key)), look_up(scenario, key)
    if found is None or not is_live(found[0]):
        fault = "cannot change in mid-run" if found else "is not a setting of this scenario"
        live = _live_keys(scenario, policy)
        raise InputError(
            f"{key} {fault}. " + (f"These can: {', '.join(live)}." if found else suggest(key, live))
        )
    if place[0] == "policies" and place[1] != policy:
        raise InputError(f"{key} would do nothing, since the agent runs policy {policy}.")
    for change in scenario.changes:
        if tuple(split_key(change.key)) == place and change.day > scenario.start_day(policy):
            raise InputError(f"[[changes]] also sets {key}, on day {change.day}. Remove one.")
    if (kind := bool if found[0].annotation is bool else number_type(found[0])) is None:
        raise InputError(f"{key} is not a number, so it has no range.")
    pair = isinstance(ends, tuple | list) and len(ends) == 2 and all(map(_is_number, ends))
    if not (pair and ends[0] < ends[1]):
        raise InputError(f"The range of {key} is {ends!r}. Write (low, high), the lower first.")
    dial = Dial(key, place, kind, *ends)
    return dial._replace(low=dial.checked(dial.low), high=dial.checked(dial.high))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _live_keys(scenario: Scenario, policy: str) -> list[str]:
    tables = scenario.model_dump()
    tables["policies"] = {policy: tables["policies"][policy]}
    found = {key: look_up(scenario, key) for key, _ in flattened(tables)}
    return [key for key, setting in found.items() if setting and is_live(setting[0])]


def _with_room_for(scenario: Scenario, values: dict[str, float]) -> Scenario:
    """The changed scenario, unless it has something that a run of the original cannot record."""
    changed = scenario.changed(values)
    if {each.name for each in metrics_of(changed)} - {each.name for each in metrics_of(scenario)}:
        raise InputError(
            f"{', '.join(values)} is off in this scenario, so the agent cannot turn it on. "
            "Set it above 0 there."
        )
    return changed
