"""The world does what docs/model.md says."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from worlds import logged, rich, simulate, small

from feedsim.engine.simulation import Simulation
from feedsim.kernels.barred import empty_marks

RANDOM = {"kind": "random"}


def test_ctrs_keep_their_beta_whatever_the_creators_share():
    values = {"items.initial": 5_000, "creators": {"initial": 10**5, "skill_share": 0.6}, "days": 1}
    ctr = simulate(small(values)).world.items.ctr[:5_000]
    strength = 0.92 / (0.08 * 0.7**2) - 1
    assert stats.kstest(ctr, stats.beta(0.08 * strength, 0.92 * strength).cdf).pvalue > 1e-4


def test_skill_content_and_search_relate_to_quality_as_set():
    values = {"items.initial": 8_000, "creators.initial": 8_000, "content": {}, "search": {}}
    world = Simulation(small(values), 0, "greedy").world
    items, error = world.items, 4 / math.sqrt(8_000)
    features = items.features
    best_mix = features @ np.linalg.lstsq(features, items.quality)[0]
    in_search = stats.norm.ppf(stats.rankdata(world.mechanisms["search"].ctr) / 8_001)
    skill = world.mechanisms["creators"].skill[items.creator]
    for trait, wanted in (skill, math.sqrt(0.3)), (best_mix, 0.6), (in_search, 0.7):
        assert np.corrcoef(trait, items.quality)[0, 1] == pytest.approx(wanted, abs=error)


def test_click_chance_is_attention_times_aged_appeal_and_clicks_follow_it():
    values = {"items.half_life_days": 3, "feed.position_bias": 0.7, "items.initial_age_days": 4}
    run, log = logged(small(values, only=RANDOM))
    items, ids = run.world.items, log["item_id"].to_numpy()
    age = log["time_days"].to_numpy() - items.published_day[ids]
    wanted = log["position"].to_numpy() ** -0.7 * items.ctr[ids] * 2 ** (-age / 3)
    assert np.allclose(log["click_chance"], wanted)
    assert abs(log["click"].sum() - wanted.sum()) < 4 * math.sqrt(wanted.sum())


def test_traffic_has_its_rate_rhythm_and_skew():
    values = {"users": {"initial": 4_000, "activity_spread": 0.8, "daily_rhythm": 0.6}}
    run, log = logged(small(values | {"feed.slots": 1}))
    activity = run.world.users.activity
    assert abs(len(log) - 6 * activity.sum()) < 4 * math.sqrt(len(log))
    assert np.log(activity).std() == pytest.approx(0.8, abs=4 * 0.8 / math.sqrt(8_000))
    assert activity.mean() == pytest.approx(1, abs=4 * stats.sem(activity))
    wave = np.cos(2 * np.pi * (log["time_days"].to_numpy() - 20 / 24))
    assert wave.mean() == pytest.approx(0.6 / 2, abs=4 * stats.sem(wave))


def test_sessions_have_their_mean_length():
    _, log = logged(small({"sessions.requests": 4, "feed.slots": 1}))
    visits, variance_each = 300 * 6, 4**2 + 12  # Poisson visits of geometric length.
    assert abs(len(log) - 4 * visits) < 4 * math.sqrt(visits * variance_each)


def test_no_user_sees_an_item_again_within_their_history():
    values = {"users.initial": 20, "users.visits_per_day": 30, "feed.no_repeat_items": 23}
    _, log = logged(small(values))
    numbered = log.with_columns(nth=pl.int_range(pl.len()).over("user_id"))
    gaps = numbered.select(pl.col("nth").diff().over("user_id", "item_id"))["nth"]
    assert 23 < gaps.min() <= 28


def test_items_are_shown_only_between_listing_and_retirement():
    run, log = logged(small({"items.lifetime_days": 1.3}, only=RANDOM))
    items, ids, times = run.world.items, log["item_id"].to_numpy(), log["time_days"].to_numpy()
    assert (times >= np.ceil(items.published_day[ids] * 4) / 4).all()
    assert (times < np.ceil((items.published_day[ids] + 1.3) * 4) / 4).all()


def test_a_full_catalogue_replaces_items():
    run = simulate(small({"items.capacity": 120}))
    assert len(run.world.items.live) == 120 < len(run.world.items)


def test_starting_items_bring_a_binomial_history():
    values = {"items.initial": 3_000, "items.initial_impressions": 200, "users.initial": 1}
    run = simulate(small(values | {"days": 1, "users.visits_per_day": 1e-9}))
    ctr, clicks = run.world.items.ctr[:3_000], run.policies["greedy"].items.clicks[:3_000]
    z = (clicks - 200 * ctr) / np.sqrt(200 * ctr * (1 - ctr))
    assert abs(z.mean()) < 4 * stats.sem(z)
    assert abs((z**2).mean() - 1) < 4 * stats.sem(z**2)


def test_an_impression_counts_only_once_its_click_window_has_closed():
    run, log = logged(small({"feed.click_delay_minutes": 500}))
    closed = log.filter(pl.col("time_days") <= 5.75 - 500 / 1440)
    catalogue = run.platform.catalogue
    assert catalogue.impressions.sum() == len(closed) < catalogue.served.sum() == len(log)
    assert run.policies["greedy"].items.clicks.sum() == closed["click"].sum()


@pytest.mark.parametrize("leave_chance", [0.4, 1])
def test_a_slate_without_a_click_may_end_the_visit(leave_chance):
    values = {"sessions": {"requests": 4, "leave_chance": leave_chance}, "users.initial": 1_000}
    run = simulate(small(values | {"items.ctr": {"mean": 0.1, "spread": 0}}))
    goes_on = 3 / 4 * (1 - leave_chance * 0.9**5)
    mean, visits = 1 / (1 - goes_on), 6_000
    error = math.sqrt(visits * (1 + goes_on) * mean**2)
    assert run.record().summary["requests"] == pytest.approx(visits * mean, abs=4 * error)


def test_a_run_counts_only_the_requests_that_were_made():
    values = {"sessions": {"requests": 4, "leave_chance": 1.0}, "days": None, "requests": 900}
    values |= {"feed.refresh_minutes": None, "feed.refresh_requests": 100}
    run = simulate(small(values))
    assert run.record().summary["requests"] == 900
    assert run.platform.catalogue.impressions.sum() == 800 * 5


def test_a_session_that_passes_midnight_is_no_return():
    values = {"users": {"initial": 0, "signups_per_day": 300}, "sessions.gap_seconds": 7_200}
    values["retention"] = {"first_day_churn": 0.999999, "sensitivity": 0}
    run, log = logged(small(values))
    days = log.group_by("user_id").agg(pl.col("time_days").floor().n_unique())["time_days"]
    assert (days > 1).sum() > 100
    assert run.record().summary["next_day_retention"] == 0


def test_a_day_reads_only_the_items_that_still_matter():
    run = simulate(small({"days": 40, "items.lifetime_days": 1, "feed.refresh_minutes": 1440}))
    rows = run.recorder._rows_of_the_day()
    assert run.world.items.published_day[rows].min() > 36
    assert len(empty_marks(run.world.items.live)[0]) == len(run.world.items.live)


def test_users_who_enjoy_more_stay_longer():
    scenario = rich({"days": 8, "users.signups_per_day": 150}, a={"kind": "oracle"}, b=RANDOM)
    good, poor = (simulate(scenario, name).record().summary for name in "ab")
    error = math.sqrt(2 * 0.25 / (7 * 150))
    assert good["next_day_retention"] - poor["next_day_retention"] > 4 * error


def test_a_change_takes_effect_as_its_day_begins():
    changes = [{"day": 3, "key": "items.per_day", "value": 0}]
    plain, changed = (simulate(small(v)).recorder.daily for v in ({}, {"changes": changes}))
    assert changed[:3] == plain[:3]
    assert [day["items_published"] for day in changed[3:]] == [0, 0, 0]
