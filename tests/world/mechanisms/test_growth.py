"""Sign-ups and new creators that follow the feed's health."""

import math

import numpy as np
import pytest
from worlds import simulate, small

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.errors import InputError
from feedsim.runner.execute import Execution
from feedsim.studies.trace.study import trace

POLICIES = {"good": {"kind": "oracle"}, "poor": {"kind": "random"}}
WORLD = {
    "days": 30,
    "warm_up": {"days": 10, "policy": "good"},
    "items.lifetime_days": 10,
    "items.initial_age_days": 10,
    "users.signups_per_day": 30,
    "feed.refresh_minutes": 1440,
    "creators": {"initial": 60, "joining_per_day": 6, "turnover_per_day": 0.1, "react": False},
    "retention": {"churn": 0.08, "expected_enjoyment": 0.2},
    "growth": {},
}


def world(values=None):
    return small(WORLD | (values or {}), **POLICIES)


def daily(run, metric):
    return np.array([day[metric] for day in run.recorder.daily])


def assert_poisson(count, mean):
    assert count == pytest.approx(mean, abs=4 * math.sqrt(mean))


def test_the_healthier_feed_takes_all_whom_the_other_takes_and_more():
    scenario = world({"growth.market_share": 0.1, "growth.word_of_mouth": 0.9})
    good, poor = (simulate(scenario, name).world for name in POLICIES)
    for days_of in lambda w: w.users.signup_day, lambda w: w.mechanisms["creators"].joined_day:
        many, few = days_of(good), days_of(poor)
        joined = np.isfinite(few) & (few > 5)
        assert (many[joined] == few[joined]).all()
        assert 0 < 1.5 * joined.sum() < np.count_nonzero(np.isfinite(many) & (many > 5))
    assert (good.users.activity == poor.users.activity).all()
    both = ~np.isnan(good.items.published_day + poor.items.published_day)
    assert both[-200:].any() and (good.items.ctr[both] == poor.items.ctr[both]).all()
    assert (good.items.creator == poor.items.creator).all()


def test_those_who_pass_by_never_visit_or_publish():
    run = simulate(world(), "poor")
    users, items, creators = run.world.users, run.world.items, run.world.mechanisms["creators"]
    passed, absent = users.signup_day == np.inf, creators.joined_day == np.inf
    assert passed.sum() > 1_000 and absent.sum() > 200
    assert not users.impressions[passed].any() and not creators.active[absent].any()
    assert np.isnan(items.published_day[absent[items.creator]]).all()
    assert daily(run, "signups").sum() == np.count_nonzero((users.signup_day >= 0) & ~passed)


def test_with_the_loop_cut_every_policy_gets_the_same_arrivals_at_the_written_rates():
    good, poor = (simulate(world().with_loop_cut(), name) for name in POLICIES)
    for metric, per_day in ("signups", 30), ("new_creators", 6):
        assert (daily(good, metric) == daily(poor, metric)).all()
        assert_poisson(daily(good, metric).sum(), 30 * per_day)


@pytest.mark.parametrize("standard", [{}, {"usual_enjoyment": 0.3}])
def test_the_control_shares_its_past_and_its_first_day_with_the_loop(standard):
    scenario = world({"growth": {"market_share": 0.1, "word_of_mouth": 0.9, **standard}})
    closed, cut = (simulate(each, "poor") for each in (scenario, scenario.with_loop_cut()))
    assert closed.recorder.daily[0] == cut.recorder.daily[0]
    assert daily(closed, "daily_active_users")[-1] < 0.8 * daily(cut, "daily_active_users")[-1]


def test_the_rates_follow_the_equations_of_the_model():
    growth = {"word_of_mouth": 0.7, "sensitivity": 0.5, "audience_pull": 0.4, "memory_days": 1}
    scenario = world({"growth": growth, "users.initial": 4_000, "users.signups_per_day": 300})
    run = Simulation(scenario, 0, "poor").advance(10)
    first_users, first_members = (
        run.world.users.visits_today.sum(),
        (run.world.users.habit > 0).sum(),
    )
    run.advance(5)
    yesterday, members = run.recorder.daily[-1], (run.world.users.habit > 0).sum()
    audience, market = yesterday["daily_active_users"] / first_users, first_members / 0.3
    room = (market - members) / (market - first_members)
    signups = (0.3 + 0.7 * audience * yesterday["enjoyment"] ** 0.5) * room
    assert audience < 0.9 and yesterday["enjoyment"] < 0.6
    run.advance(1)
    assert run.world.users.intake.factor == pytest.approx(signups)
    assert run.world.mechanisms["creators"].intake.factor == pytest.approx(0.6 + 0.4 * audience)
    assert_poisson(run.recorder.daily[-1]["signups"], 300 * signups)


@pytest.mark.parametrize("warm_up_days", [2, 20])
def test_a_feed_that_goes_on_as_before_keeps_its_enjoyment_however_short_the_warm_up(warm_up_days):
    values = {"warm_up": {"days": warm_up_days, "policy": "poor"}, "items.ctr.spread": 0}
    run = simulate(world(values | {"users.initial": 5_000, "days": 2}), "poor")
    error = math.sqrt(2 / daily(run, "clicks").sum())
    assert run.record().summary["enjoyment"] == pytest.approx(1, abs=4 * error)


def test_without_a_warm_up_both_policies_are_held_to_one_standard():
    good, poor = (simulate(world({"warm_up": None, "days": 20}), name) for name in POLICIES)
    for run in good, poor:
        assert daily(run, "enjoyment") == pytest.approx(daily(run, "ctr") / 0.2)
    assert daily(poor, "signups").sum() < 0.85 * daily(good, "signups").sum()


def test_growth_levels_off_at_the_size_of_the_market():
    values = {"warm_up": None, "retention": None, "days": 60, "growth.market_share": 0.25}
    members = np.count_nonzero(simulate(world(values), "good").world.users.habit)
    assert members == pytest.approx(4 * 300, rel=0.02)


def test_no_rate_passes_the_ceiling():
    values = {"warm_up": None, "retention": None, "growth": {"market_share": 0.01, "ceiling": 1.5}}
    assert_poisson(daily(simulate(world(values), "good"), "signups")[10:].sum(), 20 * 45)


def test_a_feed_that_nobody_visits_any_more_runs_on():
    dying = {"retention": {"churn": 0.9, "first_day_churn": 0.9}, "growth.word_of_mouth": 1}
    run = simulate(world(dying | {"growth.memory_days": 1, "growth.sensitivity": 5}), "poor")
    assert (daily(run, "daily_active_users")[-1], daily(run, "enjoyment")[-1]) == (0, None)


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ({"users.signups_per_day": 0, "creators.joining_per_day": 0}, "nobody arrives"),
        ({"users.initial": 0, "warm_up": None}, "day 0's users, and there are none"),
        ({"users.signups_per_day": 1e5, "growth.market_share": 0.01}, "growth.ceiling"),
    ],
)
def test_a_loop_that_cannot_run_is_refused_with_the_cause(values, told):
    with pytest.raises(InputError, match=told):
        world(values)


def test_the_diary_of_one_who_passed_by_says_so(tmp_path):
    scenario = world({"days": 3})
    feedsim.run(scenario, jobs=1).write_numbers(tmp_path)
    passed = np.flatnonzero(simulate(scenario, "poor").world.users.signup_day == np.inf)
    (event,) = trace(tmp_path, "user", int(passed[0]), Execution(1)).policies["poor"].events
    assert event.text.startswith("Never signed up")


class WinBack(feedsim.Mechanism):
    def admit_users(self, ids):
        self.users.habit[ids] = 1.5

    def begin_day(self, day):
        self.users.habit[self.users.habit == 0] = 1


def test_no_rule_of_ones_own_makes_users_of_those_who_passed_by():
    changes = [{"day": 5, "key": "users.signups_per_day", "value": 0}]
    run = simulate(world({"mechanisms.back.kind": WinBack, "changes": changes, "days": 12}))
    users = run.world.users
    assert not users.impressions[users.signup_day == np.inf].any()
    assert not daily(run, "signups")[5:].any()
    last_week = daily(run, "daily_active_users")[-7:].mean()
    assert run.record().summary["final_daily_users"] == pytest.approx(last_week)


def test_final_users_count_no_day_of_the_warm_up():
    run = simulate(world({"days": 3}))
    assert run.record().summary["final_daily_users"] == daily(run, "daily_active_users").mean()


@pytest.mark.parametrize("layout", [{}, {"feed.position_bias": 1}, {"signals": {}}])
def test_with_nothing_else_to_go_by_a_random_slate_is_the_usual_enjoyment(layout):
    values = {"warm_up": None, "retention": None, "days": 3, "items.ctr.spread": 0}
    run = simulate(world(values | {"users.initial": 5_000} | layout), "poor")
    assert run.record().summary["enjoyment"] == pytest.approx(1, abs=0.1)
