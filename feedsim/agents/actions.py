"""What an agent's action does: it scores the live items, or it sets live settings.

Each of the two classes is the `Driver` of its episode's simulation. Actions are numbers from -1
to 1, as libraries of agents expect.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from feedsim.api import InputError, suggest
from feedsim.api.arrays import Floats, Ints
from feedsim.api.policies import Items, Ranker, Requests
from feedsim.api.scenario import (
    Choice,
    Scenario,
    flattened,
    is_live,
    look_up,
    number_type,
    split_key,
)
from feedsim.api.simulation import Simulation, metrics_of

_ROUNDING = 1e-4
"""How far an action may overshoot a bound, as it can when a wrapper rescales it in float32."""

Ranges = Mapping[str, tuple[float, float]]
"""The lowest and highest value of each setting that an agent may move, by its dotted key."""


class ScoreActions:
    """Actions that give a score to each row of the observation, in place of a ranker."""

    def __init__(self, rows: int) -> None:
        self.space = spaces.Box(-1, 1, (rows,), np.float32)

    def take_over(self, run: Simulation) -> None:
        """Become the driver of a new episode's run, and replace its policy's ranker."""
        run.hand_to(self)
        policy = run.serving
        policy.ranker = self._ranker = _AgentRanker(policy.ranker)
        # Otherwise a replaced random ranker's slates would still count as random traffic.
        policy.change(policy.settings)

    def apply(self, run: Simulation, action: Any) -> dict[str, Any]:
        """Use the action's scores until the next refresh, and return the step's `info`."""
        ids = run.serving.items.id
        meaning = "a score for each row of the observation, padding included"
        scores = _as_array(action, self.space, meaning)[: len(ids)]
        if (undefined := np.isnan(scores)).any():
            raise InputError(
                f"The score in row {undefined.argmax()} is NaN. Look for 0 ÷ 0 on untried items."
            )
        self._ranker.ids, self._ranker.scores = ids, scores
        return {}

    def adjust(self, scenario: Scenario) -> Scenario:
        return scenario


class _AgentRanker(Ranker):
    """A ranker that returns the agent's scores, and leaves all else to the one that it replaces."""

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


class SettingActions:
    """Actions that move live settings: an array of numbers from -1 to 1, or a dict of values."""

    def __init__(self, scenario: Scenario, policy: str, ranges: Ranges) -> None:
        self._ranges = [_checked_range(scenario, policy, key, ends) for key, ends in ranges.items()]
        self.space = spaces.Box(-1, 1, (len(ranges),), np.float32)
        lows, highs = ({r.key: r.value_at(end) for r in self._ranges} for end in (-1, 1))
        singly = [{key: value} for ends in (lows, highs) for key, value in ends.items()]
        self.extremes = [_checked_variant(scenario, values) for values in (*singly, lows, highs)]
        """The scenario at the ends of the ranges. These are validated, so steps need not be."""

    def take_over(self, run: Simulation) -> None:
        """Become the driver of a new episode's run, whose settings stay until the first action."""
        self._overrides: dict[tuple[str, ...], float] = {}
        run.hand_to(self)
        settings = (look_up(run.scenario, r.key) for r in self._ranges)
        self._values: list[Any] = [setting and setting[1] for setting in settings]

    def apply(self, run: Simulation, action: Any) -> dict[str, Any]:
        """Put the action's values in force, and return the step's `info`, which lists them."""
        ranges, keys = self._ranges, [r.key for r in self._ranges]
        if not isinstance(action, Mapping):
            positions = _as_array(action, self.space, "a number from -1 to 1 for each setting")
            values = list(map(_SettingRange.value_at, ranges, positions.tolist()))
        elif set(action) == set(keys):
            values = [r.checked(action[r.key]) for r in ranges]
        else:
            raise InputError(f"The action sets {list(action)}. It must set {keys}.")
        if values != self._values:
            self._overrides = {r.path: value for r, value in zip(ranges, values, strict=True)}
            self._values = values
            run.change(run.scenario)
            run.serving.refresh(None)  # Otherwise priors and tilts would lag by one refresh.
        return {"settings": dict(zip(keys, values, strict=True))}

    def adjust(self, scenario: Scenario) -> Scenario:
        """Return the scenario with the agent's values. It is not validated, since that is slow."""
        for path, value in self._overrides.items():
            scenario = _with_value(scenario, path, value)
        return scenario


class _SettingRange(NamedTuple):
    """One live setting, and the range in which the agent may move it."""

    key: str
    path: tuple[str, ...]
    kind: type[float] | type[int] | type[bool]
    low: float
    high: float

    def value_at(self, position: float) -> float:
        """Return the value at a position from -1, for `low`, to 1, for `high`."""
        if not abs(position) <= 1 + _ROUNDING:
            raise InputError(
                f"The action for {self.key} is {position}. It must be from -1, for {self.low:g}, "
                f"to 1, for {self.high:g}. To give the value itself, pass a dict by key."
            )
        value = min(self.low + max(position + 1, 0) / 2 * (self.high - self.low), self.high)
        return self.checked(value if self.kind is float else round(value))

    def checked(self, value: Any) -> float:
        """Return the value in the setting's type, or raise an InputError if it does not fit."""
        slack = _ROUNDING * (self.high - self.low)
        if not (_is_number(value) and self.low - slack <= value <= self.high + slack):
            raise InputError(
                f"{self.key} = {value!r} is not a number from {self.low:g} to {self.high:g}."
            )
        if self.kind is not float and value != round(value):
            raise InputError(f"{self.key} = {value!r} must be a whole number.")
        return self.kind(min(max(float(value), self.low), self.high))


def policy_named_in(ranges: Ranges) -> str | None:
    """Return the first policy that one of the keys belongs to, if any does."""
    paths = map(split_key, ranges)
    return next((path[1] for path in paths if path[0] == "policies" and path[2:]), None)


def _checked_range(scenario: Scenario, policy: str, key: str, ends: Any) -> _SettingRange:
    """Return a setting's range, or raise an InputError that says why the agent cannot move it."""
    path, setting = tuple(split_key(key)), look_up(scenario, key)
    if setting is None:
        hint = suggest(key, _live_keys(scenario, policy))
        raise InputError(f"{key} is not a setting of this scenario. {hint}")
    if not is_live(field := setting[0]):
        live = ", ".join(_live_keys(scenario, policy))
        raise InputError(f"{key} cannot change in mid-run. These can: {live}.")
    if path[0] == "policies" and path[1] != policy:
        raise InputError(f"{key} would do nothing, since the agent runs policy {policy}.")
    for change in scenario.changes:
        if tuple(split_key(change.key)) == path and change.day > scenario.start_day(policy):
            raise InputError(f"[[changes]] also sets {key}, on day {change.day}. Remove one.")
    if (kind := bool if field.annotation is bool else number_type(field)) is None:
        raise InputError(f"{key} is not a number, so it has no range.")
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2 and all(map(_is_number, ends))
    if not (is_pair and ends[0] < ends[1]):
        raise InputError(f"The range of {key} is {ends!r}. Write (low, high), the lower first.")
    given = _SettingRange(key, path, kind, *ends)
    return given._replace(low=given.checked(given.low), high=given.checked(given.high))


def _live_keys(scenario: Scenario, policy: str) -> list[str]:
    """Return the keys of the world's and one policy's settings that can change in mid-run."""
    tables = scenario.model_dump()
    tables["policies"] = {policy: tables["policies"][policy]}
    settings = {key: look_up(scenario, key) for key, _ in flattened(tables)}
    return [key for key, setting in settings.items() if setting and is_live(setting[0])]


def _checked_variant(scenario: Scenario, values: dict[str, float]) -> Scenario:
    """Return the changed scenario, or raise an InputError if it has metrics the original lacks."""
    changed = scenario.changed(values)
    if {m.name for m in metrics_of(changed)} - {m.name for m in metrics_of(scenario)}:
        raise InputError(
            f"{', '.join(values)} is off in this scenario, so the agent cannot turn it on. "
            "Set it above 0 there."
        )
    return changed


def _with_value(node: Any, path: tuple[str, ...], value: float) -> Any:
    """Return settings with one value replaced. Only the tables along its path are copied."""
    if not path:
        return value
    if isinstance(node, Choice):
        return replace(node, settings=_with_value(node.settings, path, value))
    name, rest = path[0], path[1:]
    if isinstance(node, dict):
        return node | {name: _with_value(node[name], rest, value)}
    if name not in type(node).model_fields:  # A ranker's keys are written in its policy's table.
        name, rest = "ranker", path
    return node.model_copy(update={name: _with_value(getattr(node, name), rest, value)})


def _as_array(action: Any, space: spaces.Box, meaning: str) -> Floats:
    """Return a float64 copy, so that nothing is rounded and the caller may reuse its array."""
    try:
        array = np.array(action, float)
    except (TypeError, ValueError):
        raise InputError(f"The action is not an array of numbers. It must be {meaning}.") from None
    if (shape := array.shape) != space.shape:
        raise InputError(f"The action has shape {shape}. It must be {space.shape}: {meaning}.")
    return array


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
