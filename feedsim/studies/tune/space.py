"""The settings of a policy that are searched, and their ranges."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo

from feedsim.errors import InputError
from feedsim.plugins.choice import Choice
from feedsim.policies.pools.pool import PoolSettings
from feedsim.policies.priors import Fitted
from feedsim.scenario.keys import OFF, join_key, look_up, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.sliders import number_type
from feedsim.scenario.study_tables import parse_range
from feedsim.settings import Settings, bounds_of, tuning_range

_WIDE = 10
"""A range whose ends differ by this factor is searched by its logarithm."""


@dataclass(frozen=True)
class Knob:
    """One setting, laid out along the way from 0 to 1."""

    key: str
    """Within its policy's table."""
    written: Any
    choices: Sequence[Any] = ()
    low: float = 0.0
    high: float = 1.0
    whole: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """What the setting itself allows."""
    is_asked_for: bool = False
    """Whether the range is the user's own, which rules out a written value beyond it."""

    @property
    def excludes_written(self) -> bool:
        if not self.is_asked_for:
            return False
        if self.choices:
            return (OFF if self.written is None else self.written) not in self.choices
        return self.written is None or not self.low <= first(self.written) <= self.high

    @property
    def logarithmic(self) -> bool:
        return self.low > 0 and self.high >= _WIDE * self.low

    @property
    def ends(self) -> list[Any]:
        return list(self.choices or (self.at(0), self.at(1)))

    def at(self, place: float) -> Any:
        if self.choices:
            return self.choices[min(int(place * len(self.choices)), len(self.choices) - 1)]
        low, high = self.low, self.high
        value = low * (high / low) ** place if self.logarithmic else low + (high - low) * place
        # Two digits, as one would write it, unless the range is too narrow for that.
        digits = 2 + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
        value = min(max(float(f"{value:.{digits}g}"), low), high)
        if isinstance(self.written, list):  # Such as tiers. The rest keep their proportions.
            scaled = [value * entry / self.written[0] for entry in self.written]
            return list(map(round, scaled)) if self.whole else scaled
        return round(value) if self.whole else value

    def place(self, value: Any) -> float:
        """Where a value lies. One that is absent, or no choice, counts as the middle."""
        if self.choices:
            return (
                (self.choices.index(value) + 0.5) / len(self.choices)
                if value in self.choices
                else 0.5
            )
        if (number := first(value)) is None:
            return 0.5
        number = min(max(number, self.low), self.high)
        if self.logarithmic:
            return math.log(number / self.low) / math.log(self.high / self.low)
        return (number - self.low) / (self.high - self.low)


def first(value: Any) -> Any:
    return value[0] if isinstance(value, list) else value


def knobs_of(scenario: Scenario, name: str) -> list[Knob]:
    """What the policy has switched on is searched. Tuning adds no stage, unless a range asks."""
    policy, own = scenario.policies[name], ["policies", name]
    knobs = {knob.key: knob for knob in _built_in(policy, [])}
    ranker = policy.ranker
    if policy.prior is None and ranker.part.default_prior == "fitted":
        knobs |= {knob.key: knob for knob in _built_in(Fitted.Settings(), ["prior"])}
    if policy.pool and policy.pool_is_matched:
        field = PoolSettings.model_fields["audience_share"]
        written = policy.pool.settings.audience_share
        if knob := _knob("pool.audience_share", field, written, False, True):
            knobs[knob.key] = knob
    for full_key, asked in (scenario.tune.ranges if scenario.tune else {}).items():
        if (parts := split_key(full_key))[:2] == own:
            key = join_key(parts[2:])
            # A table that is set whole leaves nothing inside it to search.
            knobs = {k: knob for k, knob in knobs.items() if not f"{k}.".startswith(f"{key}.")}
            if asked != OFF:
                knobs[key] = _asked_for(scenario, full_key, key, asked)
    return list(knobs.values())


def _built_in(settings: Settings, path: list[str], plugin: bool = False) -> Iterator[Knob]:
    for name, value in settings:
        field = type(settings).model_fields[name]
        inner = path if name == "ranker" else [*path, name]
        if isinstance(value, Choice):
            yield from _built_in(value.settings, inner, value.is_plugin)
        elif isinstance(value, Settings):
            yield from _built_in(value, inner, plugin)
        elif knob := _knob(
            join_key(inner), field, value, plugin, isinstance(settings, Fitted.Settings)
        ):
            yield knob


def _knob(key: str, field: FieldInfo, value: Any, plugin: bool, if_absent: bool) -> Knob | None:
    declared, bounds = tuning_range(field), bounds_of(field)
    if isinstance(declared, list):
        return Knob(key, value, declared)
    whole = number_type(field) is int or (isinstance(value, list) and type(first(value)) is int)
    if declared is None and plugin and type(value) in (int, float):
        ends = sorted([value / _WIDE, value * _WIDE])
        low, high = bounds if bounds[1] - bounds[0] <= 1 else ends
        declared = max(low, bounds[0]), min(high, bounds[1])
    elif not (value or if_absent or plugin):
        return None  # Absent or 0 is a mechanism that is off.
    if not declared:
        return None
    low, high = declared
    if written := first(value):
        low, high = min(low, written), max(high, written)
    if whole:
        low, high = math.ceil(low), math.floor(high)
    return Knob(key, value, (), low, high, whole, bounds) if low < high else None


def _asked_for(scenario: Scenario, full_key: str, key: str, asked: Any) -> Knob:
    """Its ends are validated here, so that a mistake is told before anything runs."""
    found = look_up(scenario, full_key)
    written = found[1] if found else None
    if isinstance(asked, list):
        if isinstance(written, Choice):
            written = written.as_table() if written.settings.model_fields_set else written.kind
        elif isinstance(written, Settings):
            written = written.model_dump(exclude_none=True)
        knob = Knob(key, written, asked, is_asked_for=True)
    else:
        low, high = parse_range(asked)
        # Set, it shows its type even where its table is absent. A whole number suits any type.
        probe = written if isinstance(written, list) else round(high) if high % 1 == 0 else high
        field, _ = look_up(scenario.changed({full_key: probe}), full_key) or (None, None)
        if field is None:
            raise InputError(f"{full_key} is no number. List the values to try instead.")
        whole = number_type(field) is int or type(first(written)) is int
        knob = Knob(key, written, (), low, high, whole, bounds_of(field), is_asked_for=True)
    for end in knob.ends:
        scenario.changed({full_key: None if end == OFF else end})
    return knob
