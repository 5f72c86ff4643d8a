"""Mistakes that only show when tables are read together."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from feedsim.policies.settings import PolicySettings
from feedsim.registry import ADDED_MECHANISMS, DATASETS
from feedsim.scenario.keys import join_key
from feedsim.scenario.problems import Problem, table_in, unknown_policy, value_at
from feedsim.scenario.schema import RunSettings, ScenarioSchema, split_metrics
from feedsim.world.settings import MECHANISMS

_LONGEST_NAME = 60
_MOST_POLICIES = 100


def outline_problems(data: dict[str, Any]) -> Iterator[Problem]:
    """Yield the mistakes that show in the raw tables, so that no invalid key can hide them."""
    if "days" in data and "requests" in data:
        yield Problem("requests", "days already ends the run. Keep one of them.", data["requests"])
    elif "days" not in data and "requests" not in data:
        yield Problem("days", "is missing. Add days = 30, or requests = 10_000.")
    yield from _policy_name_problems(data)
    yield from _day_problems(data)
    items = data.get("items", {})
    if isinstance(items, dict) and "ctr" not in items and not DATASETS.keys() & data.keys():
        fix = "is missing. Add one such as { mean = 0.05, spread = 0.7 }, or a list of exact CTRs."
        yield Problem("items.ctr", fix)
    names = [("mechanisms", name) for name in table_in(data, "mechanisms")]
    names += [("metrics", name) for name in split_metrics(data.get("metrics"))[1]]
    for table, name in names:
        if not re.fullmatch(rf"[^\W\d]\w{{0,{_LONGEST_NAME - 1}}}", name):
            fix = "a name is a word of letters, digits and _, such as bait_share."
            yield Problem(table, fix, name)


def _policy_name_problems(data: dict[str, Any]) -> Iterator[Problem]:
    if not (policies := table_in(data, "policies")):
        yield Problem("policies", 'there are none. Add [policies.greedy] with kind = "greedy".')
        return
    for key in "baseline", "warm_up.policy":
        if isinstance(name := value_at(data, key), str) and name not in policies:
            yield unknown_policy(key, name, policies)
    if len(policies) > _MOST_POLICIES:
        yield Problem("policies", f"there are over {_MOST_POLICIES}. Use `feedsim sweep` instead.")
    for name in policies:
        control = any(unicodedata.category(letter) == "Cc" for letter in name)
        if control or not name.strip() or len(name) > _LONGEST_NAME:
            yield Problem("policies", f"a name needs 1 to {_LONGEST_NAME} printable letters.", name)


def _day_problems(data: dict[str, Any]) -> Iterator[Problem]:
    """Yield the switches and changes that are set for a day on which they cannot happen."""
    policies, days = table_in(data, "policies"), data.get("days")
    switches = {"switch_day": data.get("switch_day")} | {
        join_key(["policies", name, "switch_day"]): table_in(policies, name).get("switch_day")
        for name in policies
    }
    for key, day in switches.items():
        if isinstance(day, int) and day > 0:
            if "requests" in data and "days" not in data:
                fix = "needs a run that ends by days. Replace requests with days."
                yield Problem(key, fix, day)
            elif isinstance(days, int) and day >= days > 0:
                yield Problem(key, f"must be below days = {days}, or nothing is compared.", day)

    baseline = data.get("baseline", next(iter(policies), ""))
    if day := switches.get(key := join_key(["policies", str(baseline), "switch_day"])):
        yield Problem(key, "the baseline serves from the start. Remove it.", day)

    if not isinstance(changes := data.get("changes"), list) or not isinstance(days, int):
        return
    for number, change in enumerate(changes):
        if isinstance(day := value_at(change, "day"), int) and day >= days:
            yield Problem(f"changes[{number}].day", f"must be below days = {days}.", day)


def world_problems(settings: ScenarioSchema) -> Iterator[Problem]:
    """Yield the mistakes that show once the world's tables are each valid."""
    yield from _mechanism_problems(settings)
    signups = "signups" in settings.switched_on()
    if not settings.users.initial and not signups:
        yield Problem("users.initial", "nobody would ever visit. Raise it, or add sign-ups.", 0)
    if not (settings.items.starting or settings.takes_new_items):
        yield Problem("items", "there would never be an item. Set initial or per_day above 0.")
    if settings.creators_join and isinstance(settings.items.ctr, list):
        fix = "a ctr list cannot supply new creators' items. Use ctr = { mean, spread }."
        yield Problem("creators.joining_per_day", fix)
    if settings.growth and not (signups or settings.ever_has("creators.joining_per_day")):
        fix = "Set users.signups_per_day or creators.joining_per_day above 0."
        yield Problem("growth", f"nobody arrives, so there is no rate to change. {fix}")
    if settings.growth and not (settings.users.initial or settings.first_day):
        fix = "Raise users.initial, or add a [warm_up]."
        yield Problem("growth", f"it is measured against day 0's users, and there are none. {fix}")


def _mechanism_problems(settings: ScenarioSchema) -> Iterator[Problem]:
    """Yield what the mechanisms, and the user's metrics, lack or object to."""
    for name in settings.mechanisms or ():
        if name in MECHANISMS or name in ADDED_MECHANISMS:
            fix = "that is a built-in mechanism's name. Choose another."
            yield Problem("mechanisms", fix, name)
    layout = settings.layout()
    for key, choice in (settings.built_in_mechanisms() | settings.world_choices()).items():
        if (base := getattr(choice.part, "built_on", None)) and base not in layout.mechanisms:
            yield Problem(key, f"needs a [{base}] table. Add one; it may be empty.")
        elif objection := choice.objection(layout):
            yield Problem(key, objection)


def policy_problems(
    settings: RunSettings, place: list[str], policy: PolicySettings, table: dict[str, Any]
) -> Iterator[Problem]:
    """Yield what a policy cannot do in this world. `place` is the key of its raw `table`."""
    for key, text in policy.objections(settings.layout()):
        yield Problem(f"{join_key(place)}.{key}", text, value_at(table, key))
    if value_at(table, "pool.audience") == "matched" and _users_are_alike(settings):
        fix = "users have no tastes to match items to. Raise topics.taste_spread above 0."
        yield Problem(f"{join_key(place)}.pool.audience", fix, "matched")


def _users_are_alike(settings: RunSettings) -> bool:
    """Return whether the world has topics, but nothing makes users' tastes for them differ."""
    if (topics := settings.topics) is None:
        return False
    by_niche = topics.niches > 1 and topics.niche_spread
    others = settings.dataset_facts, settings.fatigue, settings.drift, settings.mechanisms
    return not (topics.taste_spread or by_niche or any(others))
