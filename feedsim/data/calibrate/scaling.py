"""Shrinking a large feed, when the user asks or the simulator's limits demand it.

Items, the no-repeat window and each user's visits are divided by one factor, and the users stay.
That keeps the impressions per new item, and the share of the catalogue that a user has seen. But a
slate stays as long as it was, so users reach further down a smaller catalogue, and exploring gains
less. Even halving can take over a tenth off a gain (docs/validation.md), so no factor is a default.
"""

import math
from dataclasses import replace

from feedsim.api.simulation import LONGEST_WINDOW
from feedsim.data.calibrate.result import Calibration, Findings, Scale

DAYS, SWITCH_DAY, SEEDS = 30, 10, 5
# Below these, a slate is much of the catalogue and a few new items decide the result.
FEWEST_SLATES_OF_ITEMS, FEWEST_NEW_PER_DAY = 10, 3
MOST_USERS = 200_000
LARGEST_FACTOR = 1e9


def quicker_factor(found: Findings, scale: Scale, times: float) -> float | None:
    """The factor that runs so many times faster, or the nearest that leaves a catalogue."""
    factor = min(_round_up(scale.traffic * times), _room(found))
    return factor if factor >= 2 * scale.traffic else None


def scale_by(found: Findings, factor: float) -> Scale:
    # Without a no-repeat rule, it makes no difference who makes a request.
    spare = 0 if found.number("feed.no_repeat_items") else found.number("users.initial")
    return Scale(factor, factor, _round_up(spare / MOST_USERS))


def halved(found: Findings, scale: Scale) -> Scale:
    """The next smaller world. A small catalogue is spared."""
    if found.number("users.initial") / scale.users > 2 * MOST_USERS:
        return replace(scale, users=2 * scale.users)
    items = max(min(2 * scale.items, _room(found)), scale.items)
    return replace(scale, items=items, traffic=2 * scale.traffic)


def _room(found: Findings) -> float:
    initial, per_day = found.number("items.initial"), found.number("items.per_day")
    live = max(initial, per_day * min(found.number("items.lifetime_days") or DAYS, DAYS))
    room = live / (FEWEST_SLATES_OF_ITEMS * found.number("feed.slots"))
    return float(max(math.floor(min(room, per_day / FEWEST_NEW_PER_DAY or room)), 1))


def at_scale(calibration: Calibration, scale: Scale) -> Calibration:
    """With its settings rounded as the scenario will hold them."""
    found = calibration.findings
    scaled = {key: _scaled(key, value.value, found, scale) for key, value in found.values.items()}
    if past := calibration.past:
        earlier = {"items.initial": past.initial, "items.initial_age_days": past.initial_age_days}
        scaled |= {key: _scaled(key, value, found, scale) for key, value in earlier.items()}
    return replace(calibration, scale=scale, scaled=scaled, swept=_values_to_try(found, scale))


def _values_to_try(found: Findings, scale: Scale) -> dict[str, list[float | None]]:
    """For each assumed setting that has any, its other values as the scenario will hold them."""
    tried = {}
    for key, setting in found.values.items():
        values = (_scaled(key, value, found, scale) for value in (setting.value, *setting.others))
        if others := list(dict.fromkeys(values))[1:]:
            tried[key] = others
    return tried


def _scaled(key: str, value: float | None, found: Findings, scale: Scale) -> float | None:
    if value is None:
        return None
    divisors = {
        "items.initial": scale.items,
        "items.per_day": scale.items,
        "feed.no_repeat_items": scale.items,
        "users.initial": scale.users,
        "users.visits_per_day": scale.traffic / scale.users,
    }
    mean = found.values["items.ctr.mean"]
    highest_mean = float(f"{max(filter(None, [mean.value, *mean.others])):.4g}")
    least = {"items.initial": 1, "users.initial": 1, "items.half_life_days": 0.01}
    least |= {"items.lifetime_days": 0.001, "items.ctr.mean": 1e-6}
    most = {"feed.no_repeat_items": LONGEST_WINDOW, "items.half_life_days": 1e6}
    # No Beta with that mean has a wider spread.
    most |= {"items.ctr.spread": min(0.99 * math.sqrt(1 / highest_mean - 1), 100)}
    value = min(max(value / divisors.get(key, 1), least.get(key, 0)), most.get(key, math.inf))
    whole = key.endswith((".initial", "_impressions", "_items", ".slots", "_minutes"))
    return round(value) if whole else float(f"{value:.4g}")


def explain_scale(scale: Scale, found: Findings, *, is_chosen: bool) -> None:
    window = found.number("feed.no_repeat_items")
    how = f"items and each user's visits are divided by {scale.items:,g}"
    if scale.items != scale.traffic:
        how = f"items are divided by {scale.items:,g} and requests by {scale.traffic:,g}"
    if scale.traffic > 1:
        why = "As --scale asks" if is_chosen else "To fit the simulator's limits"
        found.warnings.append(
            f"{why}, {how}. Gains can be far from the full-size ones, mostly smaller, and the "
            "best policy can change."
        )
    fewer = f"To save memory, 1 in {scale.users:,g} of the users make all the visits"
    if scale.users > 1 and window:
        found.warnings.append(f"{fewer}. Each sees more of the catalogue, which can change gains.")
    elif scale.users > 1:
        found.notes.append(f"{fewer}, which changes no result here.")
    if window / scale.items > LONGEST_WINDOW:
        found.notes.append(f"The no-repeat window is cut to {LONGEST_WINDOW:,} items, the limit.")


def _round_up(factor: float) -> float:
    """To a whole number with two significant digits, and at least 1."""
    unit = 10 ** max(math.floor(math.log10(max(factor, 1))) - 1, 0)
    return float(max(math.ceil(factor / unit - 0.05), 1) * unit)
