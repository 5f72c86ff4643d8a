"""The search space: which of a policy's settings are tuned, and over what ranges."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic.fields import FieldInfo

from feedsim.plugins.choice import Choice
from feedsim.policies.pools.pool import PoolSettings
from feedsim.policies.priors import Fitted
from feedsim.scenario.keys import OFF, join_key, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.sliders import number_type
from feedsim.settings import Settings, bounds_of, tuning_range
from feedsim.studies.knobs import WIDE, Knob, leading_number, requested_knob


def knobs_of(scenario: Scenario, name: str) -> list[Knob]:
    """Return a policy's tunable settings: those that are in use, and those given a range."""
    policy = scenario.policies[name]
    knobs = {knob.key: knob for knob in _declared_knobs(policy, [])}
    if policy.prior is None and policy.ranker.part.default_prior == "fitted":
        knobs |= {knob.key: knob for knob in _declared_knobs(Fitted.Settings(), ["prior"])}
    if policy.pool and policy.pool_is_matched:
        field = PoolSettings.model_fields["audience_share"]
        written = policy.pool.settings.audience_share
        if knob := _knob("pool.audience_share", field, written, even_if_off=True):
            knobs[knob.key] = knob
    for full_key, asked in (scenario.tune.ranges if scenario.tune else {}).items():
        if (parts := split_key(full_key))[:2] == ["policies", name]:
            key = join_key(parts[2:])
            # A table that is set whole leaves nothing inside it to search.
            knobs = {k: knob for k, knob in knobs.items() if not f"{k}.".startswith(f"{key}.")}
            if asked != OFF:
                knobs[key] = requested_knob(scenario, full_key, key, asked)
    return list(knobs.values())


def _declared_knobs(settings: Settings, path: list[str], plugin: bool = False) -> Iterator[Knob]:
    """Yield a knob for each tunable field of these settings, and of the tables within them."""
    is_fitted = isinstance(settings, Fitted.Settings)
    for name, value in settings:
        field = type(settings).model_fields[name]
        inner = path if name == "ranker" else [*path, name]
        if isinstance(value, Choice):
            yield from _declared_knobs(value.settings, inner, value.is_plugin)
        elif isinstance(value, Settings):
            yield from _declared_knobs(value, inner, plugin)
        elif knob := _knob(join_key(inner), field, value, plugin=plugin, even_if_off=is_fitted):
            yield knob


def _knob(
    key: str, field: FieldInfo, value: Any, *, plugin: bool = False, even_if_off: bool = False
) -> Knob | None:
    """Return a field's knob, with its range widened to hold `value`, or None if it is not tuned.

    A plug-in's number needs no declared range: it gets one around its value.
    """
    declared, bounds = tuning_range(field), bounds_of(field)
    if isinstance(declared, list):
        return Knob(key, value, declared)
    if declared is None and plugin and type(value) in (int, float):
        ends = sorted([value / WIDE, value * WIDE])
        low, high = bounds if bounds[1] - bounds[0] <= 1 else ends
        declared = max(low, bounds[0]), min(high, bounds[1])
    elif not (value or even_if_off or plugin):
        return None  # An absent value, or 0, means that the mechanism is off.
    if not declared:
        return None
    low, high = declared
    if written := leading_number(value):
        low, high = min(low, written), max(high, written)
    is_integer = number_type(field) is int or (isinstance(value, list) and type(value[0]) is int)
    if is_integer:
        low, high = math.ceil(low), math.floor(high)
    return Knob(key, value, (), low, high, is_integer, bounds) if low < high else None
