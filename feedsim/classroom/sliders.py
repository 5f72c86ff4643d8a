"""A scenario's sliders, each joined to its setting."""

from dataclasses import dataclass

from feedsim.api import InputError
from feedsim.api.simulation import Scenario, is_live, look_up, number_type, split_key


@dataclass(frozen=True)
class PageSlider:
    key: str
    label: str
    low: float
    high: float
    step: float
    live: bool
    kind: type[bool] | type[int] | type[float]

    @property
    def policy(self) -> str | None:
        return policy_of(self.key)

    @property
    def is_switch(self) -> bool:
        return self.kind is bool

    def read(self, scenario: Scenario) -> float:
        found = look_up(scenario, self.key)
        assert found
        return float(found[1])

    def checked(self, value: float) -> float:
        if not self.low <= value <= self.high:
            raise InputError(f"{self.label} goes from {self.low:g} to {self.high:g}.")
        return value if self.kind is float else self.kind(round(value))


def policy_of(key: str) -> str | None:
    """The policy that a setting belongs to. None for a setting of the world."""
    parts = split_key(key)
    return parts[1] if parts[0] == "policies" and len(parts) > 1 else None


def page_sliders(scenario: Scenario) -> list[PageSlider]:
    """The sliders whose settings are switched on, widened to hold the scenario's own value."""
    sliders = []
    for entry in scenario.sliders:
        field, value = look_up(scenario, entry.key) or (None, None)
        if field and value is not None:
            kind = number_type(field) or bool
            ends = [0, 1] if kind is bool else [entry.low or 0, entry.high or 0, value]
            span = min(ends), max(ends), entry.step or 1
            sliders.append(PageSlider(entry.key, entry.label, *span, is_live(field), kind))
    return sliders
