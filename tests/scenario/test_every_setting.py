"""No setting is accepted and then ignored: moving any one of them changes the results."""

import functools

import pytest
from worlds import rich, simulate, small

from feedsim.engine.simulation import Simulation
from feedsim.metrics.definitions import metrics_of
from feedsim.plugins.choice import Choice
from feedsim.registry import ADDED_MECHANISMS
from feedsim.scenario.keys import look_up
from feedsim.settings import Settings, is_live
from feedsim.world.settings import MECHANISMS, WorldSettings

TIERS = {"kind": "tiered", "share": 0.4, "tiers": [15, 40]}
MATCHED = {"graduate_at": 20, "audience_share": 0.4, "pace_hours": 20, "quality_power": 1}
LADDER = {
    "curated": {"proven_impressions": 60, "per_topic": 4},
    "similar_profiles": True,
    "picked_topics": True,
    "topic_thompson": True,
    "shorter_items": True,
}
POLICIES = {
    "world": {"kind": "personal_greedy", "epsilon": 0.05, "newcomers": LADDER},
    "epsilon": {"kind": "epsilon_greedy", "prior": {"a": 1, "b": 9}, "boost": {}},
    "ucb": {"kind": "ucb", "prior": "fitted", "diversity": {"weight": 0.7, "depth": 8}},
    "linucb": {"kind": "linucb", "candidates": {"kind": "greedy", "count": 20}},
    "linear": {"kind": "linear_thompson"},
    "explore": {"kind": "greedy", "prior": "combined", "pool": {"graduate_at": 20}},
    "tiered": {"kind": "greedy", "prior": "fitted", "pool": TIERS},
    "bound": {"kind": "greedy", "pool": TIERS | {"gate": "lower_bound", "bars": [0.5, 0.6]}},
    "guarantee": {"kind": "thompson", "pool": {"kind": "guarantee", "impressions": 30}},
    "matched": {"kind": "bayes_ucb", "personal": True, "pool": MATCHED},
}
WORLD = {"days": 5, "users.initial": 120, "metrics.creator_survival_days": 3}
WORLD |= {"metrics.audience_impressions": 40, "creators.sensitivity": 0.6, "items.per_day": 20}
WORLD |= {"content.features": 6, "newcomer_likes.half_life_impressions": 10, "young_item_likes": {}}
WORLD |= {
    "scrolling.stop_chance": 0.5,
    "topics.niches": 2,
    "growth": {"memory_days": 2, "sensitivity": 2, "market_share": 0.2},
    "creators.joining_per_day": 4,
    "creators.patience_days": 1.0,
    "metrics.discoverable_clicks": 2,
}

# Where halving is no valid or no possible change. Keys are matched by their ending.
MOVES = {
    "items.capacity": {"items.capacity": 120},
    "items.lifetime_days": {"items.lifetime_days": 6},
    "feed.refresh_requests": {"feed.refresh_minutes": None, "feed.refresh_requests": 100},
    "metrics.creator_survival_days": {"metrics.creator_survival_days": 9},
    "topics.count": 6,
    "growth.ceiling": 1,
    "usual_enjoyment": 0.5,
    "growth.memory_days": 20,
    "matched.pool.audience": {
        "policies.matched.pool.audience_share": None,
        "policies.matched.pool.audience": "anyone",
    },
    "matched.pool.order": "best_first",
    "least_motivation": 0.9,
    "audience": "matched",
    "audience_share": 0.1,
    "pace_hours": 50,
    "quality_power": 2,
    "audience_impressions": 2,
    "discoverable_days": 0.5,
    "return_days": 1.0,
    "quit_chance": 1.0,
    "counts": "lifetime",
    "memory_days": 0.5,
    "freshness_days": 1.0,
    "early_days": 0.5,
    "expected_enjoyment": 0.3,
    "random_traffic": 0.2,
    "newcomers.epsilon": 0.4,
    "prior.strength": 3.0,
    "positions": [1, 2],
    "order": "even",
    "tiers": [10, 40],
    "bars": [0.2, 3.0],
    "signals": ["finish", "finish"],
    "context": "profile",
    "depth": 30,
    "bound.pool.relative": False,
    "tiered.pool.relative": {"policies.tiered.pool": TIERS | {"relative": False, "bars": [1, 1]}},
}
# The first two pick what is shown or run, and are tested with the views and the engine. The others
# are refused in the pools that they stand in here.
NOT_OF_ONE_RUN = (
    "metrics.headline",
    "switch_day",
    "bound.pool.helpings",
    "guarantee.pool.pace_hours",
)
NOT_OF_ONE_RUN += tuple(f"{name}.pool.audience_share" for name in POLICIES if name != "matched")
CHOSEN = "prior", "pool", "diversity", "eligibility"


def leaves(node, prefix):
    if isinstance(node, Choice):
        yield from leaves(node.settings, prefix)
    elif isinstance(node, Settings):
        for name, value in node:
            absent_table = value is None and not type(node).model_fields[name].description
            if not absent_table and not (value is None and name in CHOSEN):
                yield from leaves(value, prefix if name == "ranker" else f"{prefix}.{name}")
    elif not prefix.endswith(NOT_OF_ONE_RUN):
        yield prefix


BASE = rich(WORLD, **POLICIES)
KEYS = [
    *(
        key
        for name in (*WorldSettings.model_fields, "metrics")
        if getattr(BASE, name) is not None
        for key in leaves(getattr(BASE, name), name)
    ),
    *(key for name, policy in BASE.policies.items() for key in leaves(policy, f"policies.{name}")),
]


def move(key):
    value = look_up(BASE, key)[1]
    for ending, moved in MOVES.items():
        if f".{key}".endswith(f".{ending}"):
            return moved if isinstance(moved, dict) else {key: moved}
    if isinstance(value, bool):
        return {key: not value}
    return {key: value // 2 if isinstance(value, int) else value / 2}


def policy_for(key):
    if key.startswith("policies."):
        return key.split(".")[1]
    return "explore" if key.startswith(("content.", "search.")) else "world"


@functools.cache
def alone(policy):
    """Return the scenario with only this policy, which is quicker to validate after a change."""
    return BASE.comparing([policy])


@functools.cache
def unmoved(policy):
    return simulate(alone(policy)).recorder.daily


def first_day_that_differs(policy, values):
    run = Simulation(alone(policy).changed(values), 0, policy)
    for day, metrics in enumerate(unmoved(policy)):
        if run.advance(1).recorder.daily[day] != metrics:
            return day
    return None


@pytest.mark.parametrize("policy", POLICIES)
def test_no_day_differs_if_nothing_is_moved(policy):
    assert first_day_that_differs(policy, {}) is None


@pytest.mark.parametrize("key", KEYS)
def test_the_setting_has_an_effect(key):
    assert first_day_that_differs(policy_for(key), move(key)) is not None


@pytest.mark.parametrize("key", [key for key in KEYS if is_live(look_up(BASE, key)[0])])
def test_a_live_setting_has_an_effect_from_its_day_on(key):
    changes = [{"day": 1, "key": key, "value": move(key)[key]}]
    assert first_day_that_differs(policy_for(key), {"changes": changes}) not in (None, 0)


@pytest.mark.parametrize("table", [*MECHANISMS, *ADDED_MECHANISMS])
def test_every_mechanism_is_in_this_world(table):
    assert table in rich(WORLD).switched_on(), "Add it to WORLD, and to MOVES if halving is no use."


@pytest.mark.parametrize("table", MECHANISMS)
def test_a_mechanisms_metrics_are_absent_without_it(table):
    # Results have always had the column active_creators.
    own = {metric.name for metric in MECHANISMS[table].metrics} - {"active_creators"}
    assert not own & {metric.name for metric in metrics_of(small())}, "Give them `needs`."
