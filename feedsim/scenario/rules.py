"""Mistakes that only show when tables are read together."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from feedsim.errors import suggest
from feedsim.policies.settings import PolicySettings
from feedsim.registry import ADDED_MECHANISMS, DATASETS
from feedsim.scenario.keys import join_key
from feedsim.scenario.problems import Problem, value_at
from feedsim.scenario.schema import RunSettings, ScenarioSchema, split_metrics
from feedsim.world.settings import MECHANISMS

_LONGEST_NAME = 60
_MOST_POLICIES = 100


def outline_problems(data: dict[str, Any]) -> Iterator[Problem]:
    """Found in the raw tables, so that they are told even when other keys are wrong."""
    if "days" in data and "requests" in data:
        yield Problem("requests", "days already ends the run. Keep one of them.", data["requests"])
    elif "days" not in data and "requests" not in data:
        yield Problem("days", "is missing. Add days = 30, or requests = 10_000.")

    policies = data.get("policies")
    if not isinstance(policies, dict) or not policies:
        yield Problem("policies", 'there are none. Add [policies.greedy] with kind = "greedy".')
        policies = {}
    elif isinstance(baseline := data.get("baseline"), str) and baseline not in policies:
        yield Problem("baseline", f"is not a policy here. {suggest(baseline, policies)}", baseline)
    warm_up = data.get("warm_up")
    named = warm_up.get("policy") if isinstance(warm_up, dict) else None
    if policies and isinstance(named, str) and named not in policies:
        yield Problem("warm_up.policy", f"is not a policy here. {suggest(named, policies)}", named)
    if len(policies) > _MOST_POLICIES:
        yield Problem("policies", f"there are over {_MOST_POLICIES}. Use `feedsim sweep` instead.")
    for name in policies:
        control = any(unicodedata.category(letter) == "Cc" for letter in name)
        if control or not name.strip() or len(name) > _LONGEST_NAME:
            yield Problem("policies", f"a name needs 1 to {_LONGEST_NAME} printable letters.", name)

    switches = {"switch_day": data.get("switch_day")} | {
        join_key(["policies", name, "switch_day"]): table.get("switch_day")
        for name, table in policies.items()
        if isinstance(table, dict)
    }
    for key, day in switches.items():
        if isinstance(day, int) and day > 0:
            if "requests" in data and "days" not in data:
                yield Problem(
                    key, "needs a run that ends by days. Replace requests with days.", day
                )
            elif isinstance(days := data.get("days"), int) and day >= days > 0:
                yield Problem(key, f"must be below days = {days}, or nothing is compared.", day)

    baseline = data.get("baseline", next(iter(policies), ""))
    if own := switches.get(key := join_key(["policies", str(baseline), "switch_day"])):
        yield Problem(key, "the baseline serves from the start. Remove it.", own)

    changes, days = data.get("changes"), data.get("days")
    for number, change in enumerate(changes if isinstance(changes, list) else []):
        day = change.get("day") if isinstance(change, dict) else None
        if isinstance(day, int) and isinstance(days, int) and day >= days:
            yield Problem(f"changes[{number}].day", f"must be below days = {days}.", day)

    if (
        not DATASETS.keys() & data.keys()
        and isinstance(items := data.get("items", {}), dict)
        and "ctr" not in items
    ):
        fix = "is missing. Add one such as { mean = 0.05, spread = 0.7 }, or a list of exact CTRs."
        yield Problem("items.ctr", fix)
    mechanisms = data.get("mechanisms")
    own = [("mechanisms", name) for name in mechanisms] if isinstance(mechanisms, dict) else []
    for table, name in own + [("metrics", name) for name in split_metrics(data.get("metrics"))[1]]:
        if not re.fullmatch(rf"[^\W\d]\w{{0,{_LONGEST_NAME - 1}}}", name):
            yield Problem(
                table, "a name is a word of letters, digits and _, such as bait_share.", name
            )

    for table, mechanism in MECHANISMS.items():
        if table in data and (base := mechanism.built_on) and base not in data:
            yield Problem(table, f"needs a [{base}] table. Add one; it may be empty.")


def world_problems(settings: ScenarioSchema) -> Iterator[Problem]:
    for name in settings.mechanisms or ():
        if name in MECHANISMS or name in ADDED_MECHANISMS:
            yield Problem(
                "mechanisms", "that is a built-in mechanism's name. Choose another.", name
            )
    for name, (mechanism, table) in settings.built_in_mechanisms().items():
        if objection := mechanism.objection(table, settings.layout()):
            yield Problem(name, objection)
    for key, choice in settings.world_choices().items():
        if objection := choice.objection(settings.layout()):
            yield Problem(key, objection)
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


def policy_problems(
    settings: RunSettings, place: list[str], policy: PolicySettings, table: dict[str, Any]
) -> Iterator[Problem]:
    for key, text in policy.objections(settings.layout()):
        yield Problem(f"{join_key(place)}.{key}", text, value_at(table, key))
    if value_at(table, "pool.audience") == "matched" and _users_are_alike(settings):
        fix = "users have no tastes to match items to. Raise topics.taste_spread above 0."
        yield Problem(f"{join_key(place)}.pool.audience", fix, "matched")


def _users_are_alike(settings: RunSettings) -> bool:
    """Whether the world has topics, but nothing that makes users differ in their liking of them."""
    if (topics := settings.topics) is None:
        return False
    by_niche = topics.niches > 1 and topics.niche_spread
    others = settings.dataset_facts, settings.fatigue, settings.drift, settings.mechanisms
    return not (topics.taste_spread or by_niche or any(others))
