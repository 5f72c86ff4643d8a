"""A scenario's world and policies in sentences, made from their settings."""

import re
from collections.abc import Iterator

from feedsim.plugins.choice import Choice
from feedsim.policies.pools.pool import AUDIENCE_SHARE
from feedsim.policies.settings import PolicySettings
from feedsim.registry import KINDS
from feedsim.report.labels import policy_setting, setting_label, setting_value
from feedsim.report.wording import counted, listed, number, period, value_text
from feedsim.scenario.keys import flattened, split_key
from feedsim.scenario.scenario import Scenario

_NEWCOMER_STEPS = {
    "curated": "proven items",
    "similar_profiles": "what similar profiles like",
    "picked_topics": "the topics that they picked",
    "topic_thompson": "a search for their tastes",
    "shorter_items": "shorter items",
}


def describe_world(scenario: Scenario) -> str:
    """Return a paragraph on the scenario's feed, users, items and mechanisms."""
    users, items = scenario.users, scenario.items
    joining = f" and {number(users.signups_per_day)} more a day" if users.signups_per_day else ""
    new = f" and {number(items.per_day)} new a day" if items.per_day else ""
    length = counted(scenario.days, "day") if scenario.days else period(scenario)
    rules = ["items lose their appeal with age"] if items.half_life_days else []
    for mechanism in scenario.built_in_mechanisms().values():
        if clause := mechanism.ask("describe"):
            rules.append(clause)
    text = (
        f"A feed of {counted(scenario.feed.slots, 'slot')} over {length}, with "
        f"{counted(users.initial, 'user')}{joining}. It has {counted(items.starting, 'item')}{new}."
    )
    if scenario.dataset and scenario.dataset.recorded:
        text += f" {scenario.dataset.describe()}"
    if rules:
        text += f" The model assumes that {listed(rules)}."
    for name, rule in (scenario.mechanisms or {}).items():
        text += f" Its rule {name} is {_plugin(rule)}."
    if scenario.first_day:
        text += (
            f" Before day 0 it runs for {counted(-scenario.first_day, 'day')} that are not counted."
        )
    text += _changes(scenario, None)
    if scenario.switch_day and len(scenario.policies) > 1:
        text += (
            f" {scenario.baseline_name} serves until day {scenario.switch_day}, and then each "
            "policy takes over its own copy of that world."
        )
    return text


def describe_policy(scenario: Scenario, name: str, contrast: bool = False) -> str:
    """Return a paragraph on one policy, which tells it apart from the scenario's others.

    With `contrast` it opens with what the baseline does not do, for a reader who sees few lines.
    """
    ageing = bool(scenario.items.half_life_days)
    text = describe_settings(scenario.policies[name], ageing)
    alike = [p for p in scenario.policies.values() if describe_settings(p, ageing) == text]
    if contrast:
        text = _novelty_first(scenario, name, ageing) or text
    text += _differences(scenario.policies[name], alike) + _changes(scenario, name)
    if name == scenario.baseline_name:
        return f"The baseline. {text}"
    if (day := scenario.start_day(name)) != scenario.switch_day:
        role = ", as a reference" if day < scenario.switch_day else ""
        return f"{text} It starts on day {day}{role}."
    return text


def describe_settings(policy: PolicySettings, ageing: bool = True) -> str:
    """Return one sentence on what a policy does. `ageing` is whether the world's items age."""
    text = "; ".join(_clauses(policy, ageing))
    return f"{text[0].upper()}{text[1:]}."


def _clauses(policy: PolicySettings, ageing: bool) -> list[str]:
    return [f"ranks items {_ranking(policy.ranker)}", *_stages(policy, ageing)]


def _novelty_first(scenario: Scenario, name: str, ageing: bool) -> str:
    """Describe a policy, beginning with what the baseline lacks. Return "" if it lacks nothing."""

    def without_numbers(clause: str) -> str:
        return re.sub(r"\d[\d,.]*( \w+)?", "", clause)  # The unit too, which may be plural.

    usual = set(map(without_numbers, _clauses(scenario.policies[scenario.baseline_name], ageing)))
    clauses = _clauses(scenario.policies[name], ageing)
    novel = [clause for clause in clauses if without_numbers(clause) not in usual]
    if not novel:
        return ""
    rest = "; ".join(clause for clause in clauses if clause not in novel)
    text = f"Unlike {scenario.baseline_name}, it {'; '.join(novel)}."
    return f"{text} It also {rest}." if rest else text


def _differences(policy: PolicySettings, alike: list[PolicySettings]) -> str:
    """Return a sentence on the settings in which a policy differs from those described alike."""
    settings, *others = (dict(flattened(p.without_switch_day())) for p in [policy, *alike])
    clauses = [
        f"{policy_setting(policy, key.removeprefix('ranker.'))} is {setting_value(value)}"
        for key, value in settings.items()
        if any(other.get(key) != value for other in others)
    ]
    return f" Its {listed(clauses)}." if clauses else ""


def _changes(scenario: Scenario, policy: str | None) -> str:
    """Return a sentence for each scheduled change to a policy, or with None to the world."""
    text = ""
    for change in sorted(scenario.changes, key=lambda change: change.day):
        parts = split_key(change.key)
        if (parts[1] if parts[0] == "policies" else None) == policy:
            label = setting_label(scenario, change.key, with_owner=False)
            text += f" From day {change.day}, the {label} is {setting_value(change.value)}."
    return text


def _stages(policy: PolicySettings, ageing: bool) -> Iterator[str]:
    """Yield a clause for each thing that the policy does besides ranking."""
    if policy.personal:
        yield "favours what each user has clicked, and allows for who was shown each item"
    if policy.eligibility:
        yield f"shows only what {_plugin(policy.eligibility)} allows"
    if candidates := policy.candidates:
        yield f"sees only {candidates.count} candidates, picked {_ranking(candidates.ranker)}"
    if (prior := policy.prior) and (prior.kind != "fitted" or prior.settings.strength):
        yield _phrase("prior", prior) or f"guesses at new items with {_plugin(prior)}"
    if ageing and policy.counts == "lifetime":
        yield "takes no account of an item's ageing"
    if policy.memory_days:
        yield f"forgets half of what it has seen in {counted(policy.memory_days, 'day')}"
    if policy.freshness_days:
        yield f"halves an item's score with every {counted(policy.freshness_days, 'day')} of age"
    if weights := policy.score_weights:
        worths = [f"{worth:g} for a {what}" for what, worth in weights.worths().items() if worth]
        yield f"weighs a click by what follows it, at {listed(worths)}"
    if boost := policy.boost:
        yield f"multiplies scores by {boost.factor:g} up to {counted(boost.age_days, 'day')} of age"
    if diversity := policy.diversity:
        yield _phrase("reranker", diversity) or f"re-ranks with {_plugin(diversity)}"
    random_slots = policy.ranker.kind in ("epsilon_greedy", "personal_greedy")
    if random_slots and (epsilon := policy.ranker.settings.epsilon):
        yield f"fills {number(epsilon, 'share')} of slots at random"
    if pool := policy.pool:
        share = number(pool.as_table().get("share"), "share")
        yield f"keeps up to {share} of slots {_phrase('pool', pool) or f'for {_plugin(pool)}'}"
        yield from _pool_rules(policy, pool)
    if ladder := policy.newcomers:
        steps = [_NEWCOMER_STEPS[step] for step in ladder.steps()]
        if ladder.epsilon is not None:
            steps.append(f"{number(ladder.epsilon, 'share')} random slots")
        if steps:
            yield f"gives newcomers {listed(steps)} for {ladder.handover_impressions:,} items"
    if policy.random_traffic:
        yield f"serves {number(policy.random_traffic, 'share')} of requests at random"


def _pool_rules(policy: PolicySettings, pool: Choice) -> Iterator[str]:
    table = pool.as_table()
    if policy.pool_is_matched:
        keenest = number(table.get("audience_share", AUDIENCE_SHARE), "share")
        yield f"offers a pool's item only to the {keenest} of requests that are keenest on it"
    elif policy.personal:
        yield "offers a pool's items to anyone"
    if hours := table.get("pace_hours"):
        yield f"spreads an item's budget over {counted(hours, 'hour')}"
    if table.get("quality_power"):
        yield "scales those impressions up or down, by what it expects of each item"


def _ranking(ranker: Choice) -> str:
    return _phrase("ranker", ranker) or f"by {_plugin(ranker)}"


def _phrase(family: str, choice: Choice) -> str:
    """Return the registry's phrase with the settings filled in, or nothing for a plug-in."""
    if (kind := KINDS[family].get(choice.kind)) is None:
        return ""

    def in_words(key: str, value: object) -> str:
        if isinstance(value, list):
            return listed([in_words(key, entry) for entry in value])
        if isinstance(value, dict) and key == "gate":
            gate = KINDS["gate"].get(value["kind"])
            return gate.phrase if gate else f"by the plug-in {value['kind']}"
        if isinstance(value, int | float):
            return f"{value:,g}"
        return kind.words.get(str(value), str(value))

    return kind.phrase.format_map({k: in_words(k, v) for k, v in choice.as_table().items()})


def _plugin(choice: Choice) -> str:
    table = choice.as_table()
    name, settings = table.pop("kind"), [f"{k} = {value_text(v)}" for k, v in table.items()]
    return f"the plug-in {name} ({', '.join(settings)})" if settings else f"the plug-in {name}"
