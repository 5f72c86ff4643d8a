"""Giving the simulated feed a past like the real one's.

A real ranker knows the old items that it liked, and next to nothing of those that it starved. Only
serving them can leave that knowledge, so where items last, the world begins before the log does.
"""

import math
from dataclasses import replace

from feedsim.data.calibrate.observed import SETTLING_DAYS
from feedsim.data.calibrate.result import Calibration, Findings, Past
from feedsim.data.calibrate.scaling import at_scale

HISTORY = "items.initial_impressions"
FEWEST_DAYS, MOST_DAYS = 3, 14
# With starting items this near their lifetime, as many retire as arrive.
STEADY = 0.8


def with_past(calibration: Calibration) -> Calibration:
    found = calibration.findings
    if not (past := _past(found)):
        return calibration
    typical = calibration.observed.values.get("first_day_impressions")
    if typical is not None and not found.values[HISTORY].is_given:
        found.assume(HISTORY, round(typical), "what the log's typical item gets on its first day")
    return at_scale(replace(calibration, past=past), calibration.scale)


def _past(found: Findings) -> Past | None:
    """The earlier start from which the catalogue grows into the log's, in number and mean age."""
    items, per_day = found.number("items.initial"), found.number("items.per_day")
    oldest = found.fitted("items.initial_age_days")
    if not (oldest and items):
        return None
    lifetime = found.number("items.lifetime_days") or math.inf
    days = min(MOST_DAYS, oldest, lifetime - SETTLING_DAYS)
    if oldest >= STEADY * lifetime:
        return Past(int(days), items, oldest) if days >= FEWEST_DAYS else None
    days = int(min(days, 0.9 * items / per_day if per_day else days))
    if days < FEWEST_DAYS:
        return None
    earlier = items - per_day * days
    mean_age = (items * oldest - per_day * days**2) / 2 / earlier - days
    return Past(days, earlier, min(max(2 * mean_age, 0), lifetime))
