"""An agent that copies a policy gets that policy's numbers, to the last digit."""

import pytest
from episodes import greedy, numbers, play, popular, reported, ucb
from worlds import rich, small

import feedsim

TINY = {"days": 4, "users.initial": 60, "users.signups_per_day": 8, "items.initial": 40}
COPIES = {
    "greedy": ({"kind": "greedy"}, greedy),
    "popular": ({"kind": "popular"}, popular),
    "ucb": ({"kind": "ucb", "c": 0.3}, ucb),
}
COUNTED = {"feed.refresh_minutes": None, "feed.refresh_requests": 37}
BY_REQUESTS = {"days": None, "requests": 333}
WARM_UP = {"warm_up": {"days": 2, "policy": {"kind": "thompson"}}}
CHANGES = [
    {"day": 1, "key": "items.per_day", "value": 30},
    {"day": 3, "key": "policies.own.random_traffic", "value": 0.2},
]
TIMINGS = {
    "six hours": {},
    "minutes that do not divide a day": {"feed.refresh_minutes": 500},
    "less than daily": {"feed.refresh_minutes": 2500},
    "longer than the run": {"feed.refresh_minutes": 10_000, "switch_day": 1},
    "counted": COUNTED,
    "every request": {"feed.refresh_minutes": None, "days": 2},
    "ends by requests": BY_REQUESTS,
    "counted, ends by requests": COUNTED | BY_REQUESTS,
    "ends in mid-count": COUNTED | BY_REQUESTS | {"requests": 100},
    "warm-up": WARM_UP | {"feed.refresh_minutes": 500},
    "counted warm-up": WARM_UP | COUNTED | BY_REQUESTS,
    "switch": {"switch_day": 2},
    "switch in mid-interval": {"switch_day": 2, "feed.refresh_minutes": 500},
    "switch in mid-count": {"switch_day": 2} | COUNTED,
    "switch before the others": {"switch_day": 2, "policies.own.switch_day": 1},
    "switch after the others": {"switch_day": 1, "policies.own.switch_day": 3},
    "changes": {"changes": CHANGES, "feed.refresh_minutes": 500},
    "empty at first": {"items.initial": 0, "items.per_day": 1, "creators": None},
    "empty at last": {"items.per_day": 0, "creators": None}
    | {"items.lifetime_days": 2, "items.initial_age_days": 1},
}


def assert_copies(scenario, agent, policy="own", **options):
    episode = play(feedsim.FeedEnv(scenario, policy=policy, **options), agent, seed=3)
    assert numbers(episode) == reported(scenario, policy, seed=3)
    assert sum(episode.rewards) == episode.info["metrics"]["clicks"] > 0


@pytest.mark.parametrize("timing", TIMINGS)
def test_scores_copy_a_ranker_however_the_run_is_timed(timing):
    policies = {"old": {"kind": "epsilon_greedy"}, "own": COPIES["ucb"][0]}
    assert_copies(rich(TINY | TIMINGS[timing], **policies), ucb)


@pytest.mark.parametrize("kind", COPIES)
@pytest.mark.parametrize("world", [small, rich])
def test_scores_copy_each_ranker_that_reads_only_counts(kind, world):
    table, agent = COPIES[kind]
    assert_copies(world(TINY, own=table), agent)


@pytest.mark.parametrize(
    "stages",
    [
        {"kind": "epsilon_greedy", "pool": {"kind": "tiered", "tiers": [5, 20]}},
        {"boost": {}, "freshness_days": 3, "memory_days": 2, "diversity": {"depth": 12}},
        {"candidates": {"kind": "thompson", "count": 10}, "score_weights": {"like": 1}},
        {"newcomers": {"topic_thompson": True}, "counts": "lifetime"},
    ],
)
def test_the_rest_of_the_pipeline_stays(stages):
    assert_copies(rich(TINY, own={"kind": "greedy"} | stages), greedy)


def test_looking_does_not_move_a_learned_prior():
    """Search and late clicks bring evidence in intervals in which no request reads the prior."""
    quiet = TINY | {"feed.refresh_minutes": 15, "users.initial": 30, "items.initial_impressions": 3}
    assert_copies(rich(quiet, own={"kind": "greedy", "prior": "combined"}), greedy)


@pytest.mark.parametrize("timing", ["six hours", "switch in mid-interval", "switch in mid-count"])
@pytest.mark.parametrize("policy", ["old", "own"])
def test_settings_held_at_a_policys_own_values_copy_it(policy, timing):
    table = {"kind": "thompson", "prior": "content", "pool": {"kind": "tiered", "share": 0.2}}
    scenario = rich(TINY | TIMINGS[timing], old=table, own=table | {"memory_days": 2})
    key = f"policies.{policy}.pool.share"
    for action in {key: 0.2}, [0]:
        assert_copies(scenario, lambda _, a=action: a, policy, settings={key: (0, 0.4)})


@pytest.mark.parametrize(
    ("key", "ends", "value"),
    [
        ("policies.own.pool.share", (0, 0.5), 0.3),
        ("policies.own.pool.graduate_at", (1, 100), 4),
        ("policies.own.c", (0, 2), 0.05),
        ("policies.own.prior.strength", (1, 100), 3.0),
        ("policies.own.freshness_days", (0.1, 10), 0.5),
        ("policies.own.candidates.c", (0, 2), 0.01),
        ("creators.react", (False, True), False),
    ],
)
def test_a_setting_held_elsewhere_gives_the_run_of_that_value(key, ends, value):
    """From the first step, and through another setting's change in mid-interval."""
    own = {"kind": "ucb", "untried_first": False, "prior": "content", "pool": "explore"}
    own["candidates"] = {"kind": "ucb", "count": 15}
    scenario = rich(TINY | TIMINGS["changes"], own=own)
    episode = play(feedsim.FeedEnv(scenario, settings={key: ends}), lambda _: {key: value})
    assert numbers(episode) == reported(scenario.changed({key: value}), "own")
    assert numbers(episode) != reported(scenario, "own")


def test_a_setting_moved_at_midnight_is_a_change_on_that_day():
    key = "policies.own.pool.share"
    scenario = small(TINY, own={"kind": "thompson", "pool": "explore"})
    env = feedsim.FeedEnv(scenario, settings={key: (0, 0.5)})
    episode = play(env, lambda seen: {key: 0.5 if seen["now_days"][0] >= 2 else 0.1})
    changed = scenario.changed({"changes": [{"day": 2, "key": key, "value": 0.5}]})
    assert numbers(episode) == reported(changed, "own")
