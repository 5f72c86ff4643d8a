"""Estimates of a run's size, and the limits that refuse one too large to fit or to end."""

import math
from collections.abc import Iterator
from numbers import Real

from feedsim.errors import FeedsimError, PluginError
from feedsim.feed.layout import MINUTES_PER_DAY, REQUESTS_AT_ONCE, Layout, PeakLoad
from feedsim.machine import total_bytes
from feedsim.scenario.problems import Problem
from feedsim.scenario.schema import MOST_DAYS, RunSettings, ScenarioSchema
from feedsim.world.mechanism import Mechanism

MOST_BYTES = 8e9
"""The memory limit for one worker, and also for the result tables of all runs together."""
MOST_IMPRESSIONS = 1e11
_LIMIT = f"and the limit is {MOST_BYTES / 1e9:g} GB"
_FEWEST_TO_STOP, _RUNAWAY = 1e6, 100
"""A day with a million requests has run away if they are 100 times the plan, or do not fit."""
_SPARE_ROWS = 1.5
"""Growing arrays reserve spare rows, so their memory estimate is multiplied by this."""


def limit_problems(scenario: ScenarioSchema) -> Iterator[Problem]:
    """Yield the ways in which a run, or the results of all runs, would be too large."""
    days, runs = expected_days(scenario), scenario.seeds * len(scenario.policies)
    if days > MOST_DAYS:
        fix = f"would take over {MOST_DAYS:,} days to arrive. Add users, or ask for fewer."
        yield Problem("requests", fix, scenario.requests)
    elif too_large := list(memory_problems(scenario)):
        yield from too_large
    elif (tables := runs * (200 * _item_rows(scenario, days) + 2000 * days)) > MOST_BYTES:
        fix = f"the results need about {tables / 1e9:,.0f} GB, {_LIMIT}. Lower it."
        yield Problem("seeds", fix, scenario.seeds)
    requests = expected_requests(scenario)
    impressions = requests * scenario.feed.slots
    if impressions > MOST_IMPRESSIONS:
        yield Problem(
            "",
            f"A run would show about {impressions:.0e} items, and the limit is "
            f"{MOST_IMPRESSIONS:.0e}. Lower days, users.initial or users.visits_per_day.",
        )


def memory_problems(scenario: ScenarioSchema, always_forks: bool = False) -> Iterator[Problem]:
    """Yield a problem if a run would pass the memory limit."""
    needed = memory_needed(scenario, always_forks)
    if (total := sum(needed.values())) > MOST_BYTES:
        keys = max(needed, key=lambda key: needed[key])
        if scenario.arrival_ceiling > 1:
            keys += (
                f", or growth.ceiling, which lets arrivals grow {scenario.arrival_ceiling:g}-fold"
            )
        yield Problem(
            "", f"A run needs about {total / 1e9:,.1f} GB of memory, {_LIMIT}. Lower {keys}."
        )


def check_traffic(scenario: ScenarioSchema, day: int, visits: float) -> None:
    """Stop a run whose visits have run away from its scenario's, before a day's are drawn."""
    requests = visits * (scenario.sessions.requests if scenario.sessions else 1)
    if requests < _FEWEST_TO_STOP or requests < 2 * (planned := most_requests_per_day(scenario)):
        return
    needed = sum(memory_needed(scenario, daily=requests).values())
    most = min(MOST_BYTES, total_bytes())
    if requests < _RUNAWAY * planned and needed < most:
        return
    text = (
        f"The world has run away: day {day} would have {requests:,.0f} requests, "
        f"{requests / planned:,.0f} times the most that the scenario plans."
    )
    if needed > most:
        text += f" They would need about {needed / 1e9:,.1f} GB, and the limit is {most / 1e9:.1f}."
    if scenario.mechanisms:
        suspects = " or ".join(f"{name} ({c.kind})" for name, c in scenario.mechanisms.items())
        raise PluginError(f"{text} See what {suspects} does to users' habit and activity.")
    raise FeedsimError(f"{text} Lower users.activity_spread, or whatever raises users' habit.")


def requests_per_day(settings: RunSettings, days: float) -> float:
    """Return the expected daily requests after so many days of sign-ups, if nobody leaves."""
    users = settings.users
    visits = (users.initial + users.signups_per_day * days) * users.visits_per_day
    requests_per_visit = settings.sessions.requests if settings.sessions else 1
    return (visits + users.signups_per_day) * requests_per_visit


def most_requests_per_day(settings: RunSettings) -> float:
    """Return the requests of the last day, if every sign-up that could come does, and stays."""
    days = expected_days(settings) - settings.first_day
    growth = settings.arrival_ceiling if settings.compounds else 1
    return requests_per_day(settings, days) * growth


def expected_requests(settings: RunSettings) -> float:
    """Return the requests of one run, with its warm-up, if no user leaves."""
    days, warm_up = expected_days(settings), requests_per_day(settings, 0) * -settings.first_day
    return (settings.requests or requests_per_day(settings, days / 2) * days) + warm_up


def expected_days(settings: RunSettings) -> float:
    """Return how many days the run lasts, if no user leaves."""
    if settings.days:
        return settings.days
    days, wanted = 1.0, settings.requests or 0
    while requests_per_day(settings, days / 2) * days < wanted and days <= MOST_DAYS:
        days *= 1.05
    return days


def memory_needed(
    scenario: ScenarioSchema, always_forks: bool = False, daily: float | None = None
) -> dict[str, float]:
    """Return roughly the bytes that a worker takes at its peak, by the keys that decide them.

    `daily` is a number of requests a day, in place of the most that the scenario plans.
    """
    daily = daily or most_requests_per_day(scenario)
    feed, layout, load = scenario.feed, scenario.layout(), _peak_load(scenario, daily)
    switches = [scenario.switch_day, *(policy.switch_day for policy in scenario.policies.values())]
    forks = always_forks or any([*switches, scenario.first_day, scenario.offline])
    # Before a switch every policy waits in one world, of which each then takes a copy.
    worlds = 2 if forks else 1
    policies = {name: p.bytes_needed(layout, load) for name, p in scenario.policies.items()}
    largest = max(policies, key=lambda name: policies[name], default="")
    creators = scenario.creators
    joining = ", creators.joining_per_day" if creators and creators.joining_per_day else ""
    needed = {
        "users.initial, users.signups_per_day and feed.no_repeat_items": (
            worlds * load.users * (104 + 4 * feed.no_repeat_items + 52 * layout.niches)
            + 12 * load.batch * feed.no_repeat_items
        ),
        f"items.initial{joining} and items.per_day": worlds * load.items * 576,
        "users.initial and users.visits_per_day": daily * (110 + 40 * worlds),
        "the refresh interval and feed.click_delay_minutes": (
            load.feedback * (100 + 80 * feed.slots + 32 * layout.niches)
        ),
        "the size of the dataset": scenario.dataset_bytes,
        f"what policy {largest} keeps for each item, such as topics.count": (
            policies.get(largest, 0) + (sum(policies.values()) if forks else 0)
        ),
    }
    for keys, size in _mechanisms_memory(scenario, layout, load):
        needed[keys] = needed.get(keys, 0) + worlds * size
    return needed


def _item_rows(settings: RunSettings, days: float) -> float:
    """Return the expected number of item ids after so many days."""
    per_day = settings.items.per_day
    if creators := settings.creators:
        # The mean number of creators, which tends to arrivals ÷ turnover.
        leaving = max(creators.turnover_per_day * days, 1e-6)
        stayed = -math.expm1(-leaving) / leaving
        joining = creators.joining_per_day * settings.arrival_ceiling
        mean = creators.initial * stayed + joining * days * (1 - stayed) / leaving
        per_day = per_day * mean / creators.initial + joining
    return settings.items.starting + per_day * days


def _peak_load(scenario: RunSettings, daily: float) -> PeakLoad:
    """Return the largest sizes that a run reaches, with `daily` requests a day."""
    days, feed = expected_days(scenario) - scenario.first_day, scenario.feed
    signed_up = scenario.users.signups_per_day * scenario.arrival_ceiling * days
    users = (scenario.users.initial + signed_up) * (_SPARE_ROWS if signed_up else 1)
    items = _item_rows(scenario, days) * (_SPARE_ROWS if scenario.takes_new_items else 1)
    creators = 0.0
    if table := scenario.creators:
        creators = table.initial + table.joining_per_day * scenario.arrival_ceiling * days
    waiting_days = ((feed.refresh_minutes or 0) + feed.click_delay_minutes) / MINUTES_PER_DAY
    waiting = daily * min(waiting_days, days) + min(feed.refresh_requests or 0, daily * days)
    waiting = min(waiting, scenario.requests or waiting)
    return PeakLoad(users, items, creators, waiting, min(max(waiting, 1), REQUESTS_AT_ONCE))


def _mechanisms_memory(
    scenario: RunSettings, layout: Layout, load: PeakLoad
) -> Iterator[tuple[str, float]]:
    """Yield the mechanisms' estimates for one world, after checking them."""
    for choice in (scenario.built_in_mechanisms() | scenario.own_mechanisms()).values():
        if not issubclass(choice.part, Mechanism):  # A plug-in of saved results is not loaded.
            continue
        sizes = choice.ask("memory_needed", layout, load)
        if not isinstance(sizes, dict) or not all(
            isinstance(size, Real) and 0 <= float(size) < math.inf for size in sizes.values()
        ):
            raise PluginError(
                f"{choice.kind} failed: memory_needed returned {sizes!r}. It must return bytes by "
                'setting, such as {"users.initial": 8 * load.users}.'
            )
        yield from sizes.items()
