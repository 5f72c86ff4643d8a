"""Tastes, scrolling and refreshes are fitted where a log shows them, and only there."""

import numpy as np
import polars as pl
import pytest
from launch_decisions import export, true_gains

import feedsim
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.study import CalibrationOptions, calibrate, fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.runner.execute import Execution
from feedsim.studies.sensitivity.verdict import random_traffic_plan

WORLD = {
    "days": 8,
    "seeds": 1,
    "items": {"initial": 150, "ctr": {"mean": 0.12, "spread": 0.4}},
    "users": {"initial": 2_500},
    "feed": {"slots": 6, "refresh_minutes": 360},
    "policies": {"logger": {"kind": "random"}},
}


def fitted(tmp_path, values, change=lambda log: log, topics=None):
    """Return the settings fitted to a run's log. `topics` turns its items into an item list."""
    run = feedsim.run(
        feedsim.from_tables(WORLD).changed(values), jobs=1, log=tmp_path / "run.parquet"
    )
    change(pl.read_parquet(tmp_path / "run.parquet")).write_parquet(tmp_path / "log.parquet")
    if topics:
        topics(run.items.select("item", "published_day", "topic")).write_csv(tmp_path / "items.csv")
    choice = LogChoice(tmp_path / "log.parquet", items=topics and tmp_path / "items.csv")
    return fit_world(choice).findings.values


def assert_holds(setting, truth):
    assert setting.basis == "fitted"
    assert setting.value == pytest.approx(truth, abs=0.9 * (setting.high - setting.low))


def test_a_log_without_tastes_or_scrolling_gets_neither(tmp_path):
    found = fitted(tmp_path, {"topics": {"taste_spread": 0}}, topics=lambda items: items)
    assert not [key for key in found if key.startswith(("topics", "scrolling"))]
    assert found["feed.refresh_minutes"].basis == "assumed"


def test_listed_topics_give_the_spread_of_tastes_though_some_are_blank(tmp_path):
    named = pl.when(pl.col("item") % 10 > 0).then(pl.format("话题 {}", "topic"))
    tastes = {"topics": {"count": 4, "taste_spread": 0.5}}
    found = fitted(tmp_path, tastes, topics=lambda items: items.with_columns(topic=named))
    assert found["topics.count"].value == 4
    assert_holds(found["topics.taste_spread"], 0.5)


@pytest.mark.parametrize(
    "listed", [None, lambda items: items.with_columns(topic=pl.col("item") % 2)]
)
def test_topics_that_are_unlisted_or_wrong_are_found_from_who_clicked_what(tmp_path, listed):
    found = fitted(tmp_path, {"topics": {"count": 3, "taste_spread": 0.9}}, topics=listed)
    spread = found["topics.taste_spread"]
    assert found["topics.count"].value == 3
    assert min(spread.open_values) < 0.9 < max(spread.open_values)


def test_scrolling_is_told_from_giving_up(tmp_path):
    def giving_up(log):
        patience = np.random.default_rng(0).geometric(0.15, log["request_id"].max() + 1)
        return log.filter(pl.col("position") <= patience[log["request_id"].to_numpy()])

    (other := tmp_path / "other").mkdir()
    assert "scrolling.stop_chance" not in fitted(other, {}, giving_up)
    found = fitted(tmp_path, {"scrolling.stop_chance": 0.4}, giving_up)
    assert_holds(found["scrolling.stop_chance"], 0.4)
    assert found["feed.slots"].value == round(sum(0.85**k for k in range(6)))


@pytest.mark.parametrize("minutes", [120, 720])
def test_a_rankers_refreshes_are_found(tmp_path, minutes):
    feed = {"feed.refresh_minutes": minutes, "users.daily_rhythm": 0.7, "items.per_day": 40}
    feed |= {"items.half_life_days": 2}
    found = fitted(tmp_path, feed | {"policies.logger.kind": "greedy"})["feed.refresh_minutes"]
    assert (found.basis, found.value) == ("fitted", minutes)


def test_repeats_to_users_who_have_seen_everything_are_no_short_window(tmp_path):
    def keenest_see_repeats(log):
        again = log.filter(pl.len().over("user_id") > 100, pl.col("time_days") > 7)
        later = pl.col("time_days") + 0.001, pl.col("request_id") + 10**7
        return pl.concat([log, again.with_columns(later)])

    feed = {"feed.no_repeat_items": 140, "users.activity_spread": 0.7}
    assert fitted(tmp_path, feed, keenest_see_repeats)["feed.no_repeat_items"].value > 100


def test_the_advised_random_traffic_does_measure_the_ctrs(tmp_path):
    feed = {"items.initial": 600, "users.initial": 5_000, "items.ctr.spread": 0.8}
    share, days = random_traffic_plan(feedsim.from_tables(WORLD).changed(feed))
    spread = fitted(tmp_path, feed | {"days": days, "users.visits_per_day": share})[
        "items.ctr.spread"
    ]
    assert_holds(spread, 0.8)
    assert 0.1 < (spread.high - spread.low) / 0.8 < 0.25


def test_from_a_personalised_log_to_a_decision(tmp_path):
    """The platform has niches, profiles, unequal ageing and late clicks, which the fit lacks."""
    small = {"users.initial": 3_000, "feed.refresh_minutes": 720, "warm_up.days": 8}
    small |= {"items.lifetime_days": 9, "items.initial_age_days": 9, "items.initial": 450}
    small |= {"items.ctr.mean": 0.07, "feed.slots": 6, "feed.no_repeat_items": 40}
    choice = export("wary", tmp_path, small)
    calibration = calibrate(choice, CalibrationOptions(), Execution(jobs=1))
    assert calibration.baseline.matches
    assert calibration.baseline.policy["personal"]
    assert_holds(calibration.findings.values["items.ctr.mean"], 0.07)
    scenario = scenario_of(calibration).comparing(["current", "matched_pool"])
    result = feedsim.sensitivity(scenario, 12, seeds=1, jobs=1)
    truth = true_gains("wary", calibration, small | {"seeds": 3}, jobs=1)["matched_pool"]
    gain, error = result.summary["policies"]["matched_pool"]["gain"], truth.std(ddof=1) / 3**0.5
    assert 0 < gain["low"] < truth.mean() + 2 * error
    assert gain["high"] > truth.mean() - 2 * error > 0
    assert result.decision["recommended"] == "matched_pool"
