"""Refusing at once a scenario that could not fit in memory or would never end."""

import math
from collections.abc import Iterator

from feedsim.errors import FeedsimError, PluginError
from feedsim.feed.layout import BLOCK, MINUTES_PER_DAY, PeakLoad
from feedsim.machine import total_bytes
from feedsim.scenario.problems import Problem
from feedsim.scenario.schema import MOST_DAYS, RunSettings, ScenarioSchema
from feedsim.world.mechanism import Mechanism

MOST_BYTES = 8e9
"""For one worker's runs; also for the tables that all runs leave."""
MOST_IMPRESSIONS = 1e11
_LIMIT = f"and the limit is {MOST_BYTES / 1e9:g} GB"
_FEWEST_TO_STOP, _RUNAWAY = 1e6, 100
"""A day with this many requests has run away if they are so many times the plan, or do not fit."""
_SPARE_ROWS = 1.5
"""Growing arrays reserve spare rows, so their memory estimate is multiplied by this."""


def requests_per_day(settings: RunSettings, days: float) -> float:
    users = settings.users
    visits = (users.initial + users.signups_per_day * days) * users.visits_per_day
    requests_per_visit = settings.sessions.requests if settings.sessions else 1
    return (visits + users.signups_per_day) * requests_per_visit


def most_requests_per_day(settings: RunSettings) -> float:
    """Return the requests of the last day, if every sign-up that could come does, and stays."""
    days = expected_days(settings) - settings.first_day
    return requests_per_day(settings, days) * (
        settings.arrival_ceiling if settings.compounds else 1
    )


def expected_days(settings: RunSettings) -> float:
    """How long the run lasts, if no user leaves."""
    if settings.days:
        return settings.days
    days, wanted = 1.0, settings.requests or 0
    while requests_per_day(settings, days / 2) * days < wanted and days <= MOST_DAYS:
        days *= 1.05
    return days


def _item_rows(settings: RunSettings, days: float) -> float:
    per_day = settings.items.per_day
    if creators := settings.creators:
        # The mean number of creators, which tends to arrivals ÷ turnover.
        leaving = max(creators.turnover_per_day * days, 1e-6)
        stayed = -math.expm1(-leaving) / leaving
        joining = creators.joining_per_day * settings.arrival_ceiling
        mean = creators.initial * stayed + joining * days * (1 - stayed) / leaving
        per_day = per_day * mean / creators.initial + joining
    return settings.items.starting + per_day * days


def memory_needed(
    scenario: ScenarioSchema, always_forks: bool = False, daily: float | None = None
) -> dict[str, float]:
    """Return roughly the bytes that a worker takes at its peak, by the keys that decide them.

    `daily` is a number of requests a day, in place of the most that the scenario plans.
    """
    days, feed, layout = (
        expected_days(scenario) - scenario.first_day,
        scenario.feed,
        scenario.layout(),
    )
    signed_up = scenario.users.signups_per_day * scenario.arrival_ceiling * days
    users = (scenario.users.initial + signed_up) * (_SPARE_ROWS if signed_up else 1)
    items = _item_rows(scenario, days) * (_SPARE_ROWS if scenario.takes_new_items else 1)
    daily = daily or most_requests_per_day(scenario)
    waiting_days = ((feed.refresh_minutes or 0) + feed.click_delay_minutes) / MINUTES_PER_DAY
    waiting = daily * min(waiting_days, days) + min(feed.refresh_requests or 0, daily * days)
    waiting = min(waiting, scenario.requests or waiting)
    creators, joining = 0.0, ""
    if table := scenario.creators:
        creators = table.initial + table.joining_per_day * scenario.arrival_ceiling * days
        joining = ", creators.joining_per_day" if table.joining_per_day else ""
    load = PeakLoad(users, items, creators, waiting, min(max(waiting, 1), BLOCK))
    own_days = [policy.switch_day for policy in scenario.policies.values()]
    forks = always_forks or any(
        [scenario.switch_day, scenario.first_day, scenario.offline, *own_days]
    )
    # Before a switch every policy waits in one world, of which each then takes a copy.
    worlds = 2 if forks else 1
    policies = {
        name: policy.bytes_needed(layout, load) for name, policy in scenario.policies.items()
    }
    largest = max(policies, key=lambda name: policies[name], default="")
    needed = {
        "users.initial, users.signups_per_day and feed.no_repeat_items": (
            worlds * users * (104 + 4 * feed.no_repeat_items + 52 * layout.niches)
            + 12 * load.batch * feed.no_repeat_items
        ),
        f"items.initial{joining} and items.per_day": worlds * items * 576,
        "users.initial and users.visits_per_day": daily * (110 + 40 * worlds),
        "the refresh interval and feed.click_delay_minutes": (
            waiting * (100 + 80 * feed.slots + 32 * layout.niches)
        ),
        "the size of the dataset": scenario.dataset_bytes,
        f"what policy {largest} keeps for each item, such as topics.count": (
            policies.get(largest, 0) + forks * sum(policies.values())
        ),
    }
    own = [(each.part, each.settings) for each in (scenario.mechanisms or {}).values()]
    for mechanism, settings in [*scenario.built_in_mechanisms().values(), *own]:
        if issubclass(mechanism, Mechanism):  # A plug-in of saved results is not loaded.
            for keys, size in mechanism.memory_needed(settings, layout, load).items():
                needed[keys] = needed.get(keys, 0) + worlds * size
    return needed


def memory_problems(scenario: ScenarioSchema, always_forks: bool = False) -> Iterator[Problem]:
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
    needed, most = (
        sum(memory_needed(scenario, daily=requests).values()),
        min(MOST_BYTES, total_bytes()),
    )
    if requests < _RUNAWAY * planned and needed < most:
        return
    text = (
        f"The world has run away: day {day} would have {requests:,.0f} requests, "
        f"{requests / planned:,.0f} times the most that the scenario plans."
    )
    if needed > most:
        text += f" They would need about {needed / 1e9:,.1f} GB, and the limit is {most / 1e9:.1f}."
    if own := [f"{name} ({each.kind})" for name, each in (scenario.mechanisms or {}).items()]:
        raise PluginError(f"{text} See what {' or '.join(own)} does to users' habit and activity.")
    raise FeedsimError(f"{text} Lower users.activity_spread, or whatever raises users' habit.")


def limit_problems(scenario: ScenarioSchema) -> Iterator[Problem]:
    days, policies = expected_days(scenario), len(scenario.policies)
    if days > MOST_DAYS:
        fix = f"would take over {MOST_DAYS:,} days to arrive. Add users, or ask for fewer."
        yield Problem("requests", fix, scenario.requests)
    elif too_large := list(memory_problems(scenario)):
        yield from too_large
    elif (
        tables := scenario.seeds * policies * (200 * _item_rows(scenario, days) + 2000 * days)
    ) > MOST_BYTES:
        yield Problem(
            "seeds",
            f"the results need about {tables / 1e9:,.0f} GB, {_LIMIT}. Lower it.",
            scenario.seeds,
        )
    warm_up = requests_per_day(scenario, 0) * -scenario.first_day
    requests = (scenario.requests or requests_per_day(scenario, days / 2) * days) + warm_up
    impressions = requests * scenario.feed.slots
    if impressions > MOST_IMPRESSIONS:
        yield Problem(
            "",
            f"A run would show about {impressions:.0e} items, and the limit is "
            f"{MOST_IMPRESSIONS:.0e}. Lower days, users.initial or users.visits_per_day.",
        )
