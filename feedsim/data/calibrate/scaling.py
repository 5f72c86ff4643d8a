"""Sizing the scenario: shrinking a feed when the user or the simulator asks, and timing its run.

Items, the no-repeat window and each user's visits are divided by one factor, and the users stay.
That keeps the impressions per new item, and the share of the catalogue that a user has seen. But a
slate stays as long as it was, so users reach further down a smaller catalogue, and exploring gains
less. Even halving can take over a tenth off a gain (docs/validation.md), so no factor is a default.
"""

import math
from dataclasses import replace

from feedsim.api import InputError
from feedsim.api.policies import LONGEST_WINDOW
from feedsim.api.studies import run_jobs, seconds_needed, worker_bytes
from feedsim.data.calibrate.result import Calibration, Findings, Scale, Timing
from feedsim.data.calibrate.scenario_file import DAYS, scenario_of

LARGEST_FACTOR = 1e9
PILOT_BYTES = 600e6
"""A world that needs more memory than this is timed at a smaller size."""
_FEWEST_SLATES_OF_ITEMS, _FEWEST_NEW_PER_DAY = 10, 3
"""Below these, a slate is much of the catalogue and a few new items decide the result."""
_MOST_USERS = 200_000
_LONG_SECONDS, _QUICK_SECONDS = 300, 60
"""A run that is longer than the first gets a suggested scale that takes about the second."""


def shrink(calibration: Calibration, factor: float | None) -> Calibration:
    """Return the calibration `within_limits`, with warnings of what its scale changes."""
    calibration = within_limits(calibration, factor)
    scale, findings = calibration.scale, calibration.findings
    window = findings.number("feed.no_repeat_items")
    how = f"items and each user's visits are divided by {scale.items:,g}"
    if scale.items != scale.traffic:
        how = f"items are divided by {scale.items:,g} and requests by {scale.traffic:,g}"
    if scale.traffic > 1:
        why = "As --scale asks" if factor else "To fit the simulator's limits"
        findings.warnings.append(
            f"{why}, {how}. Gains can be far from the full-size ones, mostly smaller, and the "
            "best policy can change."
        )
    fewer = f"To save memory, 1 in {scale.users:,g} of the users make all the visits"
    if scale.users > 1 and window:
        findings.warnings.append(
            f"{fewer}. Each sees more of the catalogue, which can change gains."
        )
    elif scale.users > 1:
        findings.notes.append(f"{fewer}, which changes no result here.")
    if window / scale.items > LONGEST_WINDOW:
        findings.notes.append(
            f"The no-repeat window is cut to {LONGEST_WINDOW:,} items, the limit."
        )
    return calibration


def within_limits(calibration: Calibration, factor: float | None) -> Calibration:
    """Shrink by the user's `factor`, or else only as far as the simulator's limits demand."""
    findings = calibration.findings
    scale = scale_by(findings, factor or 1.0)
    while True:
        calibration = at_scale(calibration, scale)
        try:
            scenario_of(calibration)
        except InputError:
            if factor or scale.traffic > LARGEST_FACTOR:
                raise
            scale = halved(findings, scale)
        else:
            return calibration


def scale_by(findings: Findings, factor: float) -> Scale:
    """Return the scale for a factor. Users are thinned too where that changes no result."""
    # Without a no-repeat rule, it makes no difference who makes a request.
    spare = 0 if findings.number("feed.no_repeat_items") else findings.number("users.initial")
    return Scale(factor, factor, _round_up(spare / _MOST_USERS))


def halved(findings: Findings, scale: Scale) -> Scale:
    """Return the scale with half the users or the traffic, sparing a small catalogue."""
    if findings.number("users.initial") / scale.users > 2 * _MOST_USERS:
        return replace(scale, users=2 * scale.users)
    items = max(min(2 * scale.items, _largest_item_divisor(findings)), scale.items)
    return replace(scale, items=items, traffic=2 * scale.traffic)


def at_scale(calibration: Calibration, scale: Scale) -> Calibration:
    """Return the calibration with its settings scaled, and rounded as the scenario holds them."""
    findings = calibration.findings
    scaled, open_values = {}, {}
    for key, setting in findings.values.items():
        scaled[key] = _scaled(key, setting.value, findings, scale)
        # Rounding can make them equal.
        if len(values := {_scaled(key, x, findings, scale) for x in setting.open_values}) > 1:
            open_values[key] = sorted(values, key=lambda x: math.inf if x is None else x)
    if warm_up := calibration.warm_up:
        earlier = {
            "items.initial": warm_up.initial,
            "items.initial_age_days": warm_up.initial_age_days,
        }
        scaled |= {key: _scaled(key, value, findings, scale) for key, value in earlier.items()}
        open_values = {key: open_values[key] for key in open_values if key not in earlier}
    return replace(calibration, scale=scale, scaled=scaled, open_values=open_values)


def time_run(calibration: Calibration) -> Timing:
    """Estimate the scenario's run time, from a smaller pilot if the world is large."""
    findings, scale, pilot = calibration.findings, calibration.scale, calibration
    while worker_bytes(scenario_of(pilot)) > PILOT_BYTES and pilot.scale.traffic < LARGEST_FACTOR:
        pilot = at_scale(pilot, halved(findings, pilot.scale))
    cpu_seconds = seconds_needed(scenario_of(pilot)) * pilot.scale.traffic / scale.traffic
    jobs = run_jobs(scenario_of(calibration))
    if (seconds := cpu_seconds / jobs) < _LONG_SECONDS:
        return Timing(cpu_seconds, jobs, None)
    wanted = _round_up(scale.traffic * (seconds / _QUICK_SECONDS))
    factor = min(wanted, _largest_item_divisor(findings))
    return Timing(cpu_seconds, jobs, factor if factor >= 2 * scale.traffic else None)


def _largest_item_divisor(findings: Findings) -> float:
    """Return the most by which the items can be divided and still leave a useful catalogue."""
    initial, per_day = findings.number("items.initial"), findings.number("items.per_day")
    live = max(initial, per_day * min(findings.number("items.lifetime_days") or DAYS, DAYS))
    room = live / (_FEWEST_SLATES_OF_ITEMS * findings.number("feed.slots"))
    return float(max(math.floor(min(room, per_day / _FEWEST_NEW_PER_DAY or room)), 1))


def _scaled(key: str, value: float | None, findings: Findings, scale: Scale) -> float | None:
    """Return one setting's value, scaled, clipped to what a scenario allows, and rounded."""
    if value is None:
        return None
    divisors = {
        "items.initial": scale.items,
        "items.per_day": scale.items,
        "feed.no_repeat_items": scale.items,
        "users.initial": scale.users,
        "users.visits_per_day": scale.traffic / scale.users,
    }
    mean = findings.values["items.ctr.mean"]
    highest_mean = float(f"{max(filter(None, [mean.value, *mean.open_values])):.4g}")
    least = {"items.initial": 1, "users.initial": 1, "items.half_life_days": 0.01}
    least |= {"items.lifetime_days": 0.001, "items.ctr.mean": 1e-6}
    most = {"feed.no_repeat_items": LONGEST_WINDOW, "items.half_life_days": 1e6}
    # No Beta with that mean has a wider spread.
    most |= {"items.ctr.spread": min(0.99 * math.sqrt(1 / highest_mean - 1), 100)}
    value = min(max(value / divisors.get(key, 1), least.get(key, 0)), most.get(key, math.inf))
    whole = key.endswith((".initial", "_impressions", "_items", ".slots", "_minutes", ".count"))
    return round(value) if whole else float(f"{value:.4g}")


def _round_up(factor: float) -> float:
    """Round up to a whole number with two significant digits, and at least 1."""
    unit = 10 ** max(math.floor(math.log10(max(factor, 1))) - 1, 0)
    return float(max(math.ceil(factor / unit - 0.05), 1) * unit)
