"""What an agent's action does: it scores the live items, or it sets live settings.

Actions are numbers from -1 to 1, as libraries of agents expect.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from feedsim.api import InputError, suggest
from feedsim.api.simulation import (
    Choice,
    Floats,
    Ints,
    Items,
    Ranker,
    Requests,
    Scenario,
    Simulation,
    flattened,
    is_live,
    look_up,
    metrics_of,
    number_type,
    split_key,
)


def action_box(size: int) -> spaces.Box:
    return spaces.Box(-1, 1, (size,), np.float32)


def numbers_in(action: Any, size: int, meaning: str) -> Floats:
    """A float64 copy, so that nothing is rounded and the caller may reuse its array."""
    try:
        numbers = np.array(action, float)
    except (TypeError, ValueError):
        raise InputError(f"The action is no array of numbers. It must be {meaning}.") from None
    if numbers.shape != (size,):
        raise InputError(f"The action has shape {numbers.shape}. It must be ({size},): {meaning}.")
    return numbers


class AgentRanker(Ranker):
    """Gives the agent's scores. All else is left to the ranker that it stands in for."""

    ids: Ints
    scores: Floats

    def __init__(self, replaced: Ranker) -> None:
        super().__init__(replaced.settings, replaced.layout, replaced.rng)
        self._replaced = replaced

    def score(self, requests: Requests, items: Items) -> Floats:
        if self._replaced.default_prior:
            items.prior()  # A learned prior refits when it is read, so read it as a ranker does.
        if len(items) == len(self.ids):
            return self.scores
        return self.scores[self.ids.searchsorted(items.id)]

    def estimate(self, items: Items) -> Floats | None:
        return self._replaced.estimate(items)

    @property
    def random_slot_share(self) -> float:
        return self._replaced.random_slot_share


class Scoring:
    def __init__(self, rows: int) -> None:
        self.space, self._rows = action_box(rows), rows

    def adjust(self, scenario: Scenario) -> Scenario:
        return scenario

    def take_over(self, run: Simulation) -> None:
        run.hand_to(self)
        policy = run.serving
        policy.ranker = self._ranker = AgentRanker(policy.ranker)
        policy.change(policy.settings)  # A random ranker's slates counted as random traffic.

    def apply(self, run: Simulation, action: Any) -> dict[str, Any]:
        """Returns what the step's `info` says of the action."""
        ids = run.serving.items.id
        meaning = "a score for each row of the observation, padding included"
        scores = numbers_in(action, self._rows, meaning)[: len(ids)]
        if (undefined := np.isnan(scores)).any():
            raise InputError(
                f"The score in row {undefined.argmax()} is NaN. Look for 0 ÷ 0 on untried items."
            )
        self._ranker.ids, self._ranker.scores = ids, scores
        return {}


Place = tuple[str, ...]
"""The parts of a dotted key."""


def _with_value(node: Any, place: Place, value: float) -> Any:
    """Copies only the tables along the way that `look_up` takes."""
    if not place:
        return value
    if isinstance(node, Choice):
        return replace(node, settings=_with_value(node.settings, place, value))
    name, rest = place[0], place[1:]
    if isinstance(node, dict):
        return node | {name: _with_value(node[name], rest, value)}
    if name not in type(node).model_fields:  # A ranker's settings stand among its policy's.
        name, rest = "ranker", place
    return node.model_copy(update={name: _with_value(getattr(node, name), rest, value)})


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

    def adjust(self, scenario: Scenario) -> Scenario:
        """Set the values without validating the scenario again, which takes milliseconds."""
        for place, value in self._held.items():
            scenario = _with_value(scenario, place, value)
        return scenario

    def take_over(self, run: Simulation) -> None:
        self._held: dict[Place, float] = {}
        run.hand_to(self)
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
            self._held = {dial.place: value for dial, value in zip(dials, values, strict=True)}
            self._in_force = values
            run.change(run.scenario)
            run.serving.refresh(None)  # Or priors and tilts would wait for the next refresh.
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
