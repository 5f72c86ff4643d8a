"""The settings that the live page lets a class move."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self, get_args

from pydantic import model_validator
from pydantic.fields import FieldInfo

from feedsim.errors import InputError, suggest
from feedsim.scenario.keys import look_up, split_key
from feedsim.scenario.problems import Problem, fault_in
from feedsim.settings import Settings, setting

MOST_SLIDERS = 8
_RANGE = "low", "high", "step"
_NOT_FOR_SLIDERS = {
    "seed": "the page has its own box for the seed.",
    "seeds": "the page runs one seed.",
}


class Slider(Settings):
    """One control on the live page. It is left out while its setting is switched off."""

    key: str = setting(..., "The dotted key of a number, or of a true-or-false setting")
    label: str = setting(..., "The control's caption")
    low: float | None = setting(None, "Lowest value, for a number")
    high: float | None = setting(None, "Highest value, for a number")
    step: float | None = setting(None, "Size of a step, for a number", gt=0)

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.low is None or self.high is None or self.step is None:
            return self
        if self.low >= self.high:
            raise ValueError("low must be below high.")
        if self.step > (self.high - self.low) * (1 + 1e-9):
            raise ValueError("step is longer than the way from low to high. Shorten it.")
        return self


def number_type(field: FieldInfo) -> type[int] | type[float] | None:
    """Return int or float if the setting is a number of that type, or else None."""
    kinds = (field.annotation, *get_args(field.annotation))
    return float if float in kinds else int if int in kinds else None


def slider_problems(scenario: Settings, sliders: Sequence[Slider]) -> Iterator[Problem]:
    """Yield the sliders' mistakes.

    A slider whose table or policy is absent is allowed, so that `--set KEY=off` stays possible.
    """
    if len(sliders) > MOST_SLIDERS:
        yield Problem("sliders", f"the page has room for {MOST_SLIDERS}. Remove some.")
        return
    keys: list[list[str]] = []
    for number, slider in enumerate(sliders):
        place = f"sliders[{number}]"
        try:
            keys.append(split_key(slider.key))
        except InputError as error:
            yield Problem(f"{place}.key", str(error))
            continue
        field, _ = look_up(scenario, slider.key) or (None, None)
        if keys[-1] in keys[:-1]:
            yield Problem(f"{place}.key", "already has a slider. Remove one.", slider.key)
        elif slider.key in _NOT_FOR_SLIDERS:
            yield Problem(f"{place}.key", f"{_NOT_FOR_SLIDERS[slider.key]} Remove it.", slider.key)
        elif field is None:
            if hint := _misspelling(scenario, keys[-1]):
                yield Problem(f"{place}.key", f"is not a setting. {hint}", slider.key)
        elif field.annotation is bool:
            for name in _RANGE:
                if getattr(slider, name) is not None:
                    yield Problem(f"{place}.{name}", f"{slider.key} is true or false. Remove it.")
        elif number_type(field) is None:
            yield Problem(f"{place}.key", "is not a number, so it cannot slide.", slider.key)
        else:
            yield from _range_problems(place, slider, field)


def _misspelling(node: Any, parts: list[str]) -> str | None:
    """Return a hint if a part of the key is unknown, or None if its table is merely absent."""
    for part in parts:
        if not isinstance(node, Settings):
            return None
        if part not in type(node).model_fields:
            return suggest(part, type(node).model_fields)
        node = getattr(node, part)
    return None


def _range_problems(place: str, slider: Slider, field: FieldInfo) -> Iterator[Problem]:
    bounded = Annotated[float, None, *field.metadata]
    for name in _RANGE:
        value = getattr(slider, name)
        if value is None:
            yield Problem(f"{place}.{name}", "is missing. A number needs low, high and step.")
        elif number_type(field) is int and not value.is_integer():
            yield Problem(f"{place}.{name}", f"must be a whole number, as {slider.key} is.", value)
        elif name != "step" and (fault := fault_in(value, bounded)):
            yield Problem(f"{place}.{name}", f"{slider.key} {fault}", value)
