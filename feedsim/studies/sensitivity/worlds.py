"""Drawing worlds from the ranges in a scenario's `[uncertain]` table.

A list may hold tables, such as whole baselines, and those may hold ranges of their own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from feedsim.arrays import Floats
from feedsim.errors import InputError, suggest
from feedsim.policies.settings import PolicySettings
from feedsim.scenario.keys import (
    OFF,
    as_changes,
    flattened,
    join_key,
    parse_assignment,
    parse_value,
    split_key,
    with_values,
)
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import parse_range
from feedsim.studies.knobs import Knob, leading_number, requested_knob

_OF_THE_STUDY = {"seed", "seeds", "baseline", "objective", "uncertain", "log", "sweep", "tune"}
"""The keys that say how policies are compared, and so must be the same in every world."""


class World(NamedTuple):
    """One draw from the ranges."""

    number: int
    values: dict[str, Any]
    """What was drawn for each key. A table is named by its place in its list, as "option 2"."""
    changes: dict[str, Any]
    """The same and the world's first seed, as `Scenario.changed` takes them."""


class Worlds:
    """The worlds that a scenario allows, each with a first seed of its own."""

    def __init__(self, scenario: Scenario) -> None:
        ranges = {key: asked for key, asked in (scenario.uncertain or {}).items() if asked != OFF}
        if not ranges:
            raise InputError(
                f"{scenario.source} has nothing in an [uncertain] table. Give a range, such as "
                "--range items.ctr.spread=0.4..1."
            )
        # The sliders were written for other values, and the sweep for other keys.
        self._scenario = scenario.changed(dict.fromkeys(["uncertain", "sliders", "sweep"]))
        self.conflict = ""
        """The first reason why a world was skipped, since values that are each valid can clash."""
        self._knobs: list[Knob] = []
        self._inner: dict[tuple[str, int], list[Knob]] = {}
        """The knobs inside the tables of a list, by the list's key and the table's index."""
        for key, asked in ranges.items():
            try:
                self._add(key, asked)
            except InputError as error:
                raise InputError(f"The range of {key} cannot be used. {error}") from None
        inner = (knob.key for knobs in self._inner.values() for knob in knobs)
        self._keys = list(dict.fromkeys([*ranges, *inner]))

    def _add(self, key: str, asked: Any) -> None:
        if (table := split_key(key)[0]) in _OF_THE_STUDY:
            raise InputError(f"{table} must be the same in every world.")
        if isinstance(asked, list):
            asked = [self._without_ranges(key, index, entry) for index, entry in enumerate(asked)]
        self._knobs.append(knob := requested_knob(self._scenario, key, key, asked))
        for end in knob.ends:
            _check_roles(self._scenario, self._scenario.changed(as_changes([(key, end)])))

    def _without_ranges(self, key: str, index: int, entry: Any) -> Any:
        """Return a list's entry with each range at its low end, and keep those ranges as knobs."""
        if not isinstance(entry, dict):
            return entry
        ranges, lows = {}, {}
        for inner, value in flattened(entry):
            with suppress(ValueError):
                low = parse_range(str(value))[0]
                ranges[f"{key}.{inner}"], lows[inner] = value, int(low) if low % 1 == 0 else low
        table = with_values(entry, lows)
        chosen = self._scenario.changed({key: table})
        self._inner[key, index] = [requested_knob(chosen, k, k, ranges[k]) for k in ranges]
        return table

    def draw(self, count: int) -> list[World]:
        """Return so many worlds, spread evenly. A larger count only adds to the same ones."""
        sobol = qmc.Sobol(len(self._keys), seed=self._scenario.seed)
        points = sobol.random_base2(math.ceil(math.log2(count)))[:count].tolist()
        return [self._world(n, dict(zip(self._keys, p, strict=True))) for n, p in enumerate(points)]

    def _world(self, number: int, positions: Mapping[str, float]) -> World:
        drawn, named = {}, {}
        for knob in self._knobs:
            value = drawn[knob.key] = knob.value_at(positions[knob.key])
            if isinstance(value, dict):
                index = knob.choices.index(value)
                named[knob.key] = f"option {index + 1}"
                for inner in self._inner[knob.key, index]:  # A key's own range comes before these.
                    drawn.setdefault(inner.key, inner.value_at(positions[inner.key]))
        seeds = {"seed": self._scenario.seed + number, "seeds": 1}
        return World(number, drawn | named, as_changes(drawn.items()) | seeds)

    def valid(self, worlds: Iterable[World]) -> Iterator[tuple[World, Scenario]]:
        """Yield the worlds with their scenarios, skipping those whose values conflict."""
        for world in worlds:
            try:
                yield world, _changed(self._scenario, world.changes)
            except InputError as error:
                self.conflict = self.conflict or str(error)

    def columns(self, key: str, worlds: Sequence[World]) -> Floats:
        """Return a key's inputs to a regression: a column for a range, or one for each choice.

        They are centred and about 1 wide. A world that lacks the key gets 0.
        """
        inner = (knob for knobs in self._inner.values() for knob in knobs)
        knob = next(knob for knob in (*self._knobs, *inner) if knob.key == key)
        values = [world.values.get(key) for world in worlds]
        if knob.choices:
            texts = np.array([str(value) for value in values])
            columns = (texts[:, None] == np.unique(texts)).astype(float)
        else:
            numbers = np.array([[leading_number(v)] for v in [*values, knob.low, knob.high]], float)
            numbers = np.log(numbers) if np.nanmin(numbers) > 0 else numbers
            columns = numbers[:-2] / (numbers[-1] - numbers[-2])
        return np.asarray(np.nan_to_num(columns - np.nanmean(columns, axis=0)))


def _check_roles(scenario: Scenario, world: Scenario) -> None:
    """Refuse a world whose policies cannot be compared as the scenario's are."""
    if added := [name for name in world.policies if name not in scenario.policies]:
        raise InputError(f"There is no policy {added[0]}. {suggest(added[0], scenario.policies)}")
    for name in scenario.rivals:
        if name not in world.rivals:
            raise InputError(f"{name} must be compared in every world, from the switch or later.")
        if world.is_oracle(name) != scenario.is_oracle(name):
            raise InputError(f"{name} must be an oracle in every world, or in none.")


def _changed(scenario: Scenario, changes: Mapping[str, Any]) -> Scenario:
    """Return the scenario with the changes. If it is fitted, its rivals follow the baseline."""
    world, baseline = scenario.changed(changes), scenario.baseline_name
    _check_roles(scenario, world)
    old, new = (_split(each.policies[baseline]) for each in (scenario, world))
    if not scenario.log or old == new:
        return world

    def following(policy: PolicySettings) -> Any:
        table = dict(_merged(old, new, _split(policy)))
        return table.pop("ranker") | table

    tables = {"policies": {name: following(policy) for name, policy in world.policies.items()}}
    if world.warm_up and world.warm_up_policy and not isinstance(world.warm_up.policy, str):
        tables["warm_up.policy"] = following(world.warm_up_policy)
    return world.changed(tables)


def _split(policy: PolicySettings) -> dict[str, Any]:
    """Return a policy's table, with its ranker's kind and settings under the key "ranker"."""
    table, shared = policy.model_dump(exclude_none=True), PolicySettings.model_fields
    ranker = {key: table.pop(key) for key in list(table) if key not in shared}
    return table | {"ranker": ranker}


def _merged(old: Any, new: Any, rival: Any) -> Any:
    """Return the rival's value where it differs from the old baseline's, and else the new one's."""
    if rival == old:
        return new
    tables = old, new, rival
    if not all(isinstance(t, dict) and t.get("kind") == rival.get("kind") for t in tables[::-1]):
        return rival
    merged = {key: _merged(*(t.get(key) for t in tables)) for key in rival | new}
    return {key: value for key, value in merged.items() if value is not None}


def uncertain_table(
    written: dict[str, Any], assignments: list[str], ranges: dict[str, Any]
) -> dict[str, Any]:
    """Return the `[uncertain]` table with the --set values fixed, and the --range options added."""

    def is_within(key: str, outer: str) -> bool:
        return split_key(key)[: len(parts := split_key(outer))] == parts

    table = dict(written)
    for key, text in map(parse_assignment, assignments):
        table |= {inner: OFF for inner in table if is_within(inner, key)}
        if any(is_within(key, outer) and table[outer] != OFF for outer in table):
            # A drawn table would replace the value, so it is set again in every world.
            value = parse_value(text)
            table[join_key(split_key(key))] = [OFF if value is None else value]
    for key, asked in ranges.items():
        if asked == OFF and not any(split_key(key) == split_key(other) for other in table):
            hint = suggest(key, table) if table else ""
            raise InputError(f"--range {key}=off: that key has no range of its own. {hint}".strip())
    return table | ranges
