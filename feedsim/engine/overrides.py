"""Setting live values without validating the scenario again, which takes milliseconds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from feedsim.plugins.choice import Choice
from feedsim.scenario.scenario import Scenario

Place = tuple[str, ...]
"""The parts of a dotted key."""


def overridden(scenario: Scenario, values: Mapping[Place, float]) -> Scenario:
    for place, value in values.items():
        scenario = _with_value(scenario, place, value)
    return scenario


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
