"""A setting that a study varies: `tune` searches its range, and `sensitivity` draws from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedsim.errors import InputError
from feedsim.plugins.choice import Choice
from feedsim.scenario.keys import OFF, look_up
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.sliders import number_type
from feedsim.scenario.study_tables import parse_range
from feedsim.settings import Settings, bounds_of

WIDE = 10
"""A range whose ends differ by this factor is divided by its logarithm."""


@dataclass(frozen=True)
class Knob:
    """One varied setting. Positions from 0 to 1 map onto its range, or onto its choices."""

    key: str
    """The setting's dotted key. In a tuning, that is its key within its policy's table."""
    written: Any
    """The value that the scenario gives it, or None if it is absent."""
    choices: Sequence[Any] = ()
    low: float = 0.0
    high: float = 1.0
    is_integer: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The least and the greatest value that the setting accepts, whatever the range."""
    is_asked_for: bool = False
    """Whether the range is the user's own, which rules out a written value beyond it."""

    @property
    def excludes_written(self) -> bool:
        """Whether the user's range leaves out the written value."""
        if not self.is_asked_for:
            return False
        if self.choices:
            return (OFF if self.written is None else self.written) not in self.choices
        return self.written is None or not self.low <= leading_number(self.written) <= self.high

    @property
    def logarithmic(self) -> bool:
        return self.low > 0 and self.high >= WIDE * self.low

    @property
    def ends(self) -> list[Any]:
        """The two ends of the range, or all the choices."""
        return list(self.choices or (self.value_at(0), self.value_at(1)))

    def value_at(self, position: float) -> Any:
        if self.choices:
            return self.choices[min(int(position * len(self.choices)), len(self.choices) - 1)]
        low, high = self.low, self.high
        if self.logarithmic:
            value = low * (high / low) ** position
        else:
            value = low + (high - low) * position
        # Round to two significant digits, as a person would, or to more in a narrow range.
        digits = 2 + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
        value = min(max(float(f"{value:.{digits}g}"), low), high)
        if isinstance(self.written, list):  # A list, such as tiers, keeps its proportions.
            scaled = [value * entry / self.written[0] for entry in self.written]
            return list(map(round, scaled)) if self.is_integer else scaled
        return round(value) if self.is_integer else value

    def position_of(self, value: Any) -> float:
        """Return a value's position. One that is absent, or not a choice, is put in the middle."""
        if value in self.choices:
            return (self.choices.index(value) + 0.5) / len(self.choices)
        if self.choices or (number := leading_number(value)) is None:
            return 0.5
        number = min(max(number, self.low), self.high)
        if self.logarithmic:
            return math.log(number / self.low) / math.log(self.high / self.low)
        return (number - self.low) / (self.high - self.low)


def leading_number(value: Any) -> Any:
    """Return the value itself, or the first entry of a list, which is the one that is tuned."""
    return value[0] if isinstance(value, list) else value


def requested_knob(scenario: Scenario, full_key: str, key: str, asked: Any) -> Knob:
    """Return the knob for a user's range, after checking that the scenario accepts its ends."""
    _, written = look_up(scenario, full_key) or (None, None)
    if isinstance(asked, list):
        if isinstance(written, Choice):
            written = written.as_table() if written.settings.model_fields_set else written.kind
        elif isinstance(written, Settings):
            written = written.model_dump(exclude_none=True)
        knob = Knob(key, written, asked, is_asked_for=True)
    elif "..." in asked:
        raise InputError(
            f"{full_key}: {asked} has three dots, so its ends are unclear. Write two, as in 0.1..2."
        )
    else:
        low, high = parse_range(asked)
        if isinstance(written, list) and not (written and written[0]):
            raise InputError(
                f"{full_key} is a list with no size to scale. List the values instead."
            )
        # Setting the key reveals its type, even if its table is absent. An integer suits any type.
        probe = written if isinstance(written, list) else round(high) if high % 1 == 0 else high
        field, _ = look_up(scenario.changed({full_key: probe}), full_key) or (None, None)
        if field is None:
            raise InputError(f"{full_key} is no number. List the values to try instead.")
        is_integer = number_type(field) is int or type(leading_number(written)) is int
        knob = Knob(key, written, (), low, high, is_integer, bounds_of(field), is_asked_for=True)
    for end in knob.ends:
        scenario.changed({full_key: None if end == OFF else end})
    return knob
