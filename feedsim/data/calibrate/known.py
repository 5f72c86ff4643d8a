"""Settings that the user knows, in place of those that are fitted or assumed."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from feedsim.api import InputError, suggest
from feedsim.api.simulation import PolicySettings, problems_in, refuse
from feedsim.data.calibrate.result import GIVEN, Findings

MAY_BE_OFF = "items.half_life_days", "items.lifetime_days"
MAY_BE_ZERO = (
    *("items.ctr.spread", "items.per_day", "items.initial_age_days", "items.initial_impressions"),
    *("users.activity_spread", "users.daily_rhythm", "users.peak_hour"),
    *("feed.position_bias", "feed.no_repeat_items"),
)


def take_as_given(known: Mapping[str, Any], found: Findings) -> None:
    for key, value in known.items():
        if key not in found.values:
            hint = suggest(key, found.values)
            raise InputError(f"--set {key}: calibrate writes no such setting. {hint}")
        if value is not None or key not in MAY_BE_OFF:
            _check_number(key, value)
        found.assume(key, value, GIVEN)
    lifetime, age = found.number("items.lifetime_days"), "items.initial_age_days"
    if 0 < lifetime < found.number(age) and age not in known:
        found.assume(age, lifetime, "of every age, as in a steady feed")


def as_policy(baseline: object) -> dict[str, Any]:
    """The user's own ranker, as a built-in kind or a policy's table."""
    table = {"kind": baseline} if isinstance(baseline, str) else baseline
    if not isinstance(table, dict) or "switch_day" in table or ".py:" in str(table):
        example = '{kind="greedy",memory_days=1}'
        raise InputError(f"--baseline needs a built-in kind, or a table such as '{example}'.")
    try:
        PolicySettings.model_validate(table)
    except ValidationError as failure:
        raise refuse("--baseline", list(problems_in(failure))) from None
    return table


def _check_number(key: str, value: Any) -> None:
    """Only what scaling needs. The scenario checks the rest."""
    most = 1 if key == "items.ctr.mean" else math.inf
    is_number = type(value) in (int, float)
    if not is_number or not 0 <= value < most or (value == 0 and key not in MAY_BE_ZERO):
        bounds = "from 0 up" if key in MAY_BE_ZERO else "above 0" + " and below 1" * (most == 1)
        raise InputError(f"--set {key} needs a number {bounds}{', or off' * (key in MAY_BE_OFF)}.")
