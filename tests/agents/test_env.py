"""FeedEnv keeps Gymnasium's contract, and says what is wrong with bad input."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from episodes import greedy, play
from gymnasium.utils.env_checker import check_env, data_equivalence
from worlds import MOODY_WORLD, rich, small

import feedsim
from feedsim.scenario.loading import bundled

TINY = {"days": 3, "users.initial": 60, "items.initial": 30}
SHARE = "policies.own.pool.share"
POOL = {"kind": "greedy", "pool": "explore"}
NEURAL = "poso", "poso_new_items", "two_towers"
SHORT_WARM_UP = {"warm_up.days": 1, "users.initial": 200, "items.initial": 200}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in bundled() if name not in NEURAL])
def test_bundled_scenarios_pass_check_env_with_no_warning(name):
    scenario = feedsim.load(name)
    if scenario.warm_up:  # Every reset repeats the warm-up, and the days before the switch.
        scenario = scenario.changed(SHORT_WARM_UP)
    if scenario.switch_day:
        scenario = scenario.comparing([scenario.baseline_name]).changed({"switch_day": 1})
    check_env(feedsim.FeedEnv(scenario))


@pytest.mark.filterwarnings("error")
def test_settings_pass_check_env_with_no_warning():
    settings = {SHARE: (0.05, 0.3), "policies.own.pool.graduate_at": (10, 500)}
    check_env(feedsim.FeedEnv(rich(TINY, own=POOL), settings=settings | {"items.per_day": (0, 40)}))


def test_a_scenario_may_be_a_name_or_a_path():
    for given in "slot_machines", bundled()["slot_machines"]:
        assert feedsim.FeedEnv(given).reset(seed=0)[0]["id"].tolist() == [0, 1, 2, 3, 4]


def test_without_the_extra_only_feedenv_fails():
    code = "import sys; sys.modules['gymnasium'] = None; import feedsim; "
    code += "assert 'FeedEnv' not in feedsim.__all__; feedsim.load; feedsim.FeedEnv"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "InputError: feedsim.FeedEnv needs the gym extra" in done.stderr


def test_resets_move_on_from_the_seed_and_name_their_worlds():
    env = feedsim.FeedEnv(rich(TINY))
    first, again = ([env.reset(seed=5), env.reset(), env.reset()] for _ in range(2))
    assert data_equivalence(first, again, exact=True)
    seeds = [info["seed"] for _, info in first]
    assert seeds[0] == 5 and len({*seeds, 6, 7}) == 5
    assert data_equivalence(env.reset(seed=seeds[2]), first[2], exact=True)
    assert not data_equivalence(first[1][0], first[2][0])


def test_a_step_needs_an_episode():
    env = feedsim.FeedEnv(small(TINY))
    for _ in range(2):
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(env.action_space.sample())
        play(env, greedy)


def test_a_world_with_no_request_ends_in_one_step():
    values = {"users.initial": 1, "users.visits_per_day": 1e-9, "feed.refresh_minutes": None}
    assert play(feedsim.FeedEnv(small(values)), greedy).rewards == [0]


def test_observations_lie_in_their_space_and_are_the_agents_own():
    env = feedsim.FeedEnv(rich(TINY | {"warm_up": {"days": 1, "policy": "greedy"}}))
    tidy = play(env, greedy)
    for seen in tidy.observations:
        assert seen in env.observation_space
        assert 0 < seen["mask"].sum() < len(seen["mask"])
        assert (seen["id"][~seen["mask"]] == -1).all() and not seen["mean"][~seen["mask"]].any()

    def scribble(seen):
        scores = np.where(seen["mask"], seen["mean"], np.nan)  # Padding's scores are not read.
        for column in seen.values():
            column[:] = 1
        return scores

    assert play(env, scribble).info == tidy.info


def test_nothing_tells_of_the_truth_until_clicks_arrive():
    values = TINY | {"feed.click_delay_minutes": 1440, "topics": {}, "creators": {}}
    poor, good = (
        play(feedsim.FeedEnv(small(values | {"items.ctr.mean": mean})), greedy).observations
        for mean in (0.02, 0.3)
    )
    assert data_equivalence(poor[:5], good[:5], exact=True)
    assert poor[5]["clicks"].sum() < good[5]["clicks"].sum()


def test_scores_outside_the_box_are_not_clipped():
    env = feedsim.FeedEnv(small(TINY))
    assert play(env, lambda seen: 2**20 * seen["mean"]).info == play(env, greedy).info


def test_an_agent_in_a_random_rankers_place_earns_its_impressions():
    values = TINY | {"items.initial": 0, "items.per_day": 30, "metrics.audience_impressions": 1}
    env = feedsim.FeedEnv(small(values, own={"kind": "random"}))
    assert play(env, lambda seen: seen["id"]).info["metrics"]["gems_found"] > 0


@pytest.mark.parametrize(
    ("settings", "action", "message"),
    [
        (None, np.zeros(3), r"shape \(3,\). It must be \(99,\)"),
        (None, np.zeros((1, 99)), r"shape \(1, 99\)"),
        (None, None, r"shape \(\)"),
        (None, {"mean": 1}, "not an array of numbers"),
        (None, np.where(np.arange(99) == 7, np.nan, 0), "row 7 is NaN"),
        ({SHARE: (0, 0.5)}, [0, 0], r"It must be \(1,\)"),
        ({SHARE: (0, 0.5)}, [1.5], "from -1, for 0, to 1, for 0.5"),
        ({SHARE: (0, 0.5)}, [np.nan], "is nan"),
        ({SHARE: (0, 0.5)}, {SHARE: 0.6}, "not a number from 0 to 0.5"),
        ({SHARE: (0, 0.5)}, {"share": 0.1}, "It must set"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(settings, action, message):
    env = feedsim.FeedEnv(small(TINY, own=POOL), settings=settings, max_items=99)
    good = env.action_space.sample()
    env.reset(seed=0)
    wanted = env.step(good)
    env.reset(seed=0)
    with pytest.raises(feedsim.InputError, match=message):
        env.step(action)
    assert data_equivalence(env.step(good), wanted, exact=True)


def test_an_action_spans_each_range():
    count = "policies.own.pool.graduate_at"
    env = feedsim.FeedEnv(small(TINY, own=POOL), settings={SHARE: (0.1, 0.3), count: (10, 20)})
    env.reset(seed=0)
    assert env.step([-1, 1])[4] == {"settings": {SHARE: 0.1, count: 20}}
    assert env.step([1, 0.15])[4] == {"settings": {SHARE: 0.3, count: 16}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "owm"}, "Did you mean own"),
        ({"max_items": 0}, "above 0"),
        ({"settings": {}}, "must be a dict"),
        ({"settings": [SHARE]}, "must be a dict"),
        ({"settings": {"policies.own.pool.shar": (0, 1)}}, f"Did you mean {SHARE}"),
        ({"settings": {"feed.slots": (1, 5)}, "policy": "own"}, f"in mid-run. These can.*{SHARE}"),
        ({"settings": {SHARE: (0, 1)}, "policy": "old"}, "would do nothing"),
        ({"settings": {SHARE: (0, 2)}}, "must be at most 1"),
        ({"settings": {SHARE: (0.3, 0.1)}}, "the lower first"),
        ({"settings": {SHARE: 0.3}}, r"Write \(low, high\)"),
        ({"settings": {SHARE: (0, 0.9)}}, "List 5 positions"),
        ({"settings": {"policies.own.pool.graduate_at": (1.5, 9)}}, "whole number"),
        ({"settings": {"items.per_day": (0, 9)}}, "also sets items.per_day, on day 1"),
        ({"settings": {"users.signups_per_day": (0, 9)}}, "Set it above 0 there"),
    ],
)
def test_a_bad_argument_is_refused_at_once(options, message):
    values = {"changes": [{"day": 1, "key": "items.per_day", "value": 3}]}
    values["policies.own.pool.positions"] = [2]
    with pytest.raises(feedsim.InputError, match=message):
        feedsim.FeedEnv(small(values, old={"kind": "greedy"}, own=POOL), **options)


def test_items_that_do_not_fit_end_the_episode_with_an_error():
    env = feedsim.FeedEnv(small(TINY), max_items=35)
    with pytest.raises(feedsim.InputError, match="Give FeedEnv a higher max_items"):
        play(env, greedy)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(35))


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"items.capacity": 150},
        {"items.lifetime_days": 2},
        {"items.lifetime_days": 3, "items.initial_age_days": 3},
        {"changes": [{"day": 1, "key": "items.per_day", "value": 400}]},
        {"creators": {"initial": 10, "joining_per_day": 20}},
        {"creators": {"initial": 50, "joining_per_day": 40, "turnover_per_day": 0.3}},
        {"days": None, "requests": 300, "warm_up": {"days": 3, "policy": "greedy"}},
    ],
)
def test_the_default_rows_hold_every_item_without_much_waste(values):
    base = {"days": 8, "users.initial": 40, "items.per_day": 100, "feed.refresh_minutes": 720}
    keen = {"creators.react": False} if "creators" in values else {}
    episode = play(feedsim.FeedEnv(small(base | values | keen)), greedy)
    assert max(seen["mask"].mean() for seen in episode.observations) > 0.25


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("settings", [None, {SHARE: (0, 0.5)}])
def test_a_copy_in_mid_episode_runs_on_alike(duplicate, settings):
    values = TINY | {"feed.refresh_minutes": None, "feed.refresh_requests": 60}
    env = feedsim.FeedEnv(rich(values, own=POOL), settings=settings)
    env.reset(seed=1)
    env.step(action := env.action_space.sample())
    twin, done = duplicate(env), False
    while not done:
        step = env.step(action)
        assert data_equivalence(twin.step(action), step, exact=True)
        done = step[2]


def test_a_vector_of_worlds_pays_what_each_does_alone():
    env = feedsim.FeedEnv(small(TINY))
    alone = [play(env, greedy, seed).rewards for seed in (7, 8)]
    worlds = gymnasium.vector.SyncVectorEnv([env.spec.make] * 2)
    seen, _ = worlds.reset(seed=7)
    for wanted in zip(*alone, strict=True):
        seen, rewards, done, _, info = worlds.step(seen["mean"])
        assert rewards.tolist() == list(wanted)
    assert done.all() and info["metrics"]["clicks"].tolist() == list(map(sum, alone))
    assert len(set(worlds.step(seen["mean"])[4]["seed"])) == 2


def test_a_plugins_failure_is_told_under_its_name(home):
    Path("world.toml").write_text(MOODY_WORLD + 'fate = "raise"')
    env = feedsim.FeedEnv("world.toml", settings={"policies.moody.random_traffic": (0, 1)})
    with pytest.raises(feedsim.PluginError, match="Policy moody"):
        play(env, lambda _: [-1])
