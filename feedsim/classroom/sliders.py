"""A scenario's sliders, each joined to its setting."""

from dataclasses import dataclass

from feedsim.errors import InputError, suggest
from feedsim.scenario.keys import look_up, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.sliders import number_type
from feedsim.settings import is_live


@dataclass(frozen=True)
class PageSlider:
    key: str
    label: str
    low: float
    high: float
    step: float
    live: bool
    whole: bool

    @property
    def policy(self) -> str | None:
        return policy_of(self.key)

    def read(self, scenario: Scenario) -> float:
        found = look_up(scenario, self.key)
        assert found
        return float(found[1])

    def checked(self, value: float) -> int | float:
        if not self.low <= value <= self.high:
            raise InputError(f"{self.label} goes from {self.low:g} to {self.high:g}.")
        return round(value) if self.whole else value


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
            low, high = min(entry.low, value), max(entry.high, value)
            whole = number_type(field) is int
            sliders.append(
                PageSlider(entry.key, entry.label, low, high, entry.step, is_live(field), whole)
            )
    return sliders


def steered_first(scenario: Scenario) -> list[str]:
    """The policies, with those that a slider steers first."""
    steered = {slider.policy for slider in page_sliders(scenario)}
    return sorted(scenario.policies, key=lambda name: name not in steered)


def featured(scenario: Scenario) -> list[str]:
    """The policies that the lesson wants on the page, less any that `--set` has removed."""
    named = scenario.lesson.featured if scenario.lesson else None
    return [name for name in dict.fromkeys(named or ()) if name in scenario.policies]


def left_out(scenario: Scenario) -> list[str]:
    """What the file asks of the page, and the page cannot give."""
    working = {slider.key for slider in page_sliders(scenario)}
    named = scenario.lesson.featured if scenario.lesson else None
    return [
        f"No slider for {entry.key}: it is absent or switched off."
        for entry in scenario.sliders
        if entry.key not in working
    ] + [
        f"lesson.featured: {name} is not a policy here. {suggest(name, scenario.policies)}"
        for name in named or ()
        if name not in scenario.policies
    ]
