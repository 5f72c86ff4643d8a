"""Settings as a reader meets them: in words, and as the options that would apply them."""

import json
from collections.abc import Mapping
from typing import Any

from feedsim.policies.settings import PolicySettings
from feedsim.registry import KINDS
from feedsim.report.terminal import for_shell
from feedsim.report.wording import value_text
from feedsim.scenario.keys import OFF, join_key, split_key
from feedsim.scenario.scenario import Scenario

WORLD_LABELS = {
    "days": "number of days",
    "requests": "number of requests",
    "switch_day": "day of the switch",
    "items.ctr": "items' CTRs",
    "items.ctr.mean": "items' mean CTR",
    "items.ctr.spread": "spread of items' CTRs",
    "items.initial": "starting number of items",
    "items.per_day": "daily number of new items",
    "items.half_life_days": "items' half-life in days",
    "items.lifetime_days": "items' lifetime in days",
    "items.capacity": "cap on live items",
    "items.initial_age_days": "starting items' age in days",
    "items.initial_impressions": "starting items' impressions",
    "users.initial": "starting number of users",
    "users.visits_per_day": "number of visits a day",
    "users.signups_per_day": "number of sign-ups a day",
    "users.activity_spread": "spread of users' activity",
    "feed.slots": "number of slots",
    "feed.position_bias": "position bias",
    "feed.no_repeat_items": "number of items before a repeat",
    "feed.refresh_minutes": "refresh interval in minutes",
    "feed.refresh_requests": "refresh interval in requests",
    "feed.click_delay_minutes": "click delay in minutes",
    "scrolling.stop_chance": "chance of stopping at a click",
    "creators.initial": "starting number of creators",
    "creators.joining_per_day": "number of new creators a day",
    "creators.react": "creators' reaction to exposure",
    "creators.enough_impressions": "impressions that satisfy a creator",
    "content.quality_correlation": "content's correlation with quality",
    "search.quality_correlation": "search's correlation with quality",
    "topics.count": "number of topics",
    "topics.niches": "number of niches in a topic",
    "topics.taste_spread": "spread of tastes",
    "retention.churn": "daily churn",
    "retention.sensitivity": "churn's sensitivity to enjoyment",
    "growth.follows_feed": "growth loop",
    "growth.word_of_mouth": "share of sign-ups by word of mouth",
    "growth.sensitivity": "referrals' sensitivity to enjoyment",
    "growth.audience_pull": "audience's pull on creators",
    "growth.market_share": "starting market share",
}
"""Each label can follow "the". A key that is not listed reads well enough as its own words."""
RANKER_LABELS = {
    "epsilon": "share of random slots",
    "c": "exploration bonus",
    "z": "exploration bonus",
    "alpha": "exploration bonus",
    "ridge": "strength of shrinkage",
    "noise": "assumed noise",
    "strength": "taste prior's strength",
}
"""The same for the settings of built-in rankers. A plug-in may mean something else by them."""
POLICY_LABELS = {
    "kind": "ranker",
    "switch_day": "start day",
    "personal.strength": "taste prior's strength",
    "memory_days": "memory in days",
    "freshness_days": "freshness half-life in days",
    "random_traffic": "share of random requests",
    "prior.a": "prior's clicks",
    "prior.b": "prior's non-clicks",
    "prior.mean": "guess at a new item's CTR",
    "candidates.count": "number of candidates",
    "boost.age_days": "boost's length in days",
    "pool.graduate_at": "impressions to leave the pool",
    "pool.tiers": "impressions at each tier",
    "pool.audience_share": "matched audience's share",
    "pool.pace_hours": "pool's pacing in hours",
    "pool.quality_power": "pool's tilt to quality",
    "pool.impressions": "guaranteed impressions",
    "pool.gate.z": "gate's strictness",
    "newcomers.handover_impressions": "newcomers' impressions before handover",
    "newcomers.epsilon": "newcomers' share of random slots",
    "newcomers.curated.variety": "curated items' variety",
    "newcomers.curated.fresh_share": "curated items' fresh share",
    "newcomers.picked_topics.lift": "picked topics' lift",
    "newcomers.topic_thompson.strength": "topic search's prior strength",
    "newcomers.shorter_items.power": "tilt to shorter items",
}
"""The same for the other keys within a policy's table."""


def policy_setting(policy: PolicySettings | None, key: str) -> str:
    """Return a key within a policy's table in words, such as "pool share"."""
    if key in RANKER_LABELS and policy and policy.ranker.kind in KINDS["ranker"]:
        return RANKER_LABELS[key]
    return POLICY_LABELS.get(key) or _own_words(key)


def setting_label(scenario: Scenario, key: str, *, with_owner: bool = True) -> str:
    """Return a scenario's dotted key in words, such as "start day of late_rescue"."""
    match parts := split_key(key):
        case ["policies", name]:
            return f"policy {name}"
        case ["policies", name, *inner]:
            label = policy_setting(scenario.policies.get(name), join_key(inner))
            return f"{label} of {name}" if with_owner else label
    return WORLD_LABELS.get(join_key(parts)) or _own_words(key)


def setting_value(value: Any) -> str:
    """Return a setting's value for a sentence or a table."""
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not set" if value is None else value_text(value)


def as_options(settings: Mapping[str, Any]) -> str:
    """Return the --set options that apply these settings, quoted for the shell."""
    pairs = (f"{key}={OFF if v in (None, OFF) else _toml(v)}" for key, v in settings.items())
    return " ".join(f"--set {for_shell(pair)}" for pair in pairs)


def _own_words(key: str) -> str:
    return " ".join(split_key(key)).replace("_", " ").strip() or key


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{join_key([k])}={_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
