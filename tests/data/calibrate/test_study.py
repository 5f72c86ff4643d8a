"""What calibration says of thin data, how it scales, and the scenario that it writes."""

import numpy as np
import polars as pl
import pytest

from feedsim.data.calibrate import scaling
from feedsim.data.calibrate.report import as_json
from feedsim.data.calibrate.scaling import shrink
from feedsim.data.calibrate.scenario_file import scenario_of, scenario_text
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.runner.cores import worker_bytes


@pytest.fixture
def fit(tmp_path):
    def fit(**columns):
        pl.DataFrame(columns).write_csv(tmp_path / "a 'log'.csv")
        return fit_world(LogChoice(tmp_path / "a 'log'.csv"))

    return fit


def test_a_sparse_log_is_called_sparse_and_its_spread_is_assumed(fit):
    clicks = np.random.default_rng(0).binomial(300, 0.0046, 34)
    calibration = fit(impressions=300, clicks=clicks)
    assert as_json(calibration)["ctr"] == {
        "mean": pytest.approx(clicks.mean() / 300, rel=0.01),
        "spread": None,
    }
    assert "too sparse" in calibration.findings.warnings[0]
    assert scenario_of(calibration).items.ctr.spread == 0.6


def test_items_that_are_truly_alike_are_not_called_sparse(fit):
    clicks = np.random.default_rng(0).binomial(5_000, 0.05, 500)
    assert as_json(fit(impressions=5_000, clicks=clicks))["ctr"]["spread"] < 0.03


@pytest.mark.parametrize("clicks", [[0, 0, 0], [50, 50, 50], [0, 50, 50], [20]])
def test_extreme_counts_still_give_a_valid_scenario(fit, clicks):
    assert 0 < scenario_of(fit(impressions=50, clicks=clicks)).items.ctr.mean < 1


def test_every_value_is_marked(fit):
    text = scenario_text(fit(impressions=1_000, clicks=np.arange(100)))
    world = text[text.index("[items]") : text.index("[policies.")].splitlines()
    marks = [line.rpartition(" # ")[2].split()[0] for line in world if "=" in line]
    assert [mark.rstrip(":") for mark in marks] == ["fitted"] * 2 + ["assumed"] * (len(marks) - 2)


def test_one_row_for_each_item_gives_arrivals_and_impressions_per_new_item(fit):
    rng = np.random.default_rng(0)
    day = rng.uniform(0, 50, 2_000)
    calibration = fit(published_day=day, impressions=800, clicks=rng.binomial(800, 0.05, 2_000))
    world = scenario_of(calibration)
    assert world.items.per_day == pytest.approx(40, abs=3 * np.sqrt(1_000) / 25)
    impressions = world.users.initial * world.users.visits_per_day * world.feed.slots
    assert impressions / world.items.per_day == pytest.approx(800, rel=0.01)


def test_a_heavy_tail_is_mentioned(fit):
    rng = np.random.default_rng(0)
    clicks = rng.binomial(5_000, np.where(rng.random(3_000) < 0.04, 0.2, rng.beta(8, 400, 3_000)))
    assert any("more hits" in note for note in fit(impressions=5_000, clicks=clicks).findings.notes)


@pytest.fixture
def large_feed(fit):
    def large_feed(values, factor=None):
        calibration = fit(impressions=1_000, clicks=np.arange(100))
        feed = {"items.initial": 40_000, "items.per_day": 2_000, "items.lifetime_days": 20}
        feed |= {"users.initial": 15_000, "users.visits_per_day": 20, "feed.no_repeat_items": 0}
        for key, value in (feed | values).items():
            calibration.findings.fit(key, value, "")
        return shrink(calibration, factor)

    return large_feed


@pytest.mark.parametrize("window", [0, 600])
def test_a_large_feed_keeps_its_size(large_feed, window):
    calibration = large_feed({"feed.no_repeat_items": window})
    world = scenario_of(calibration)
    assert (world.items.initial, world.items.per_day) == (40_000, 2_000)
    assert (world.users.initial, world.users.visits_per_day) == (15_000, 20)
    assert calibration.findings.warnings == []


def test_scaling_keeps_impressions_per_new_item_and_the_share_that_a_user_sees(large_feed):
    calibration = large_feed({"feed.no_repeat_items": 600}, 13)
    small = calibration.scaled
    assert small["items.per_day"] == pytest.approx(2_000 / 13, rel=0.001)
    requests = small["users.initial"] * small["users.visits_per_day"]
    assert requests / small["items.per_day"] == pytest.approx(150, rel=0.001)
    assert small["users.visits_per_day"] / small["items.initial"] == pytest.approx(20 / 4e4, 0.001)
    assert small["feed.no_repeat_items"] / small["items.initial"] == pytest.approx(600 / 4e4, 0.01)
    assert "Gains can be far" in calibration.findings.warnings[-1]


@pytest.fixture
def timed(monkeypatch):
    """Times a calibration on a machine that serves 10,000 of a day's requests a second."""

    def seconds_needed(world):
        assert worker_bytes(world) <= scaling.PILOT_BYTES
        return world.users.initial * world.users.visits_per_day / 10_000

    monkeypatch.setattr(scaling, "seconds_needed", seconds_needed)
    monkeypatch.setattr(scaling, "run_jobs", lambda world: 2)
    return scaling.time_run


def test_a_world_too_large_to_try_is_timed_in_small(large_feed, timed):
    calibration = large_feed({"users.initial": 600_000, "feed.no_repeat_items": 500})
    assert worker_bytes(scenario_of(calibration)) > 2 * scaling.PILOT_BYTES
    assert timed(calibration) == (pytest.approx(1_200, rel=0.001), 2, 10)


def test_a_quicker_scale_is_only_for_long_runs_and_leaves_a_catalogue(large_feed, timed):
    assert timed(large_feed({})).quicker_scale is None
    few = {"users.initial": 600_000, "items.per_day": 12}
    assert timed(large_feed(few)).quicker_scale == 4


def test_a_rhythm_past_the_simulators_has_no_interval(fit):
    rng = np.random.default_rng(0)
    days = rng.integers(5, size=3_000) + rng.normal(9, 1, 3_000) / 24
    found = fit(
        time_days=days, item=rng.integers(9, size=3_000), click=days % 0.01 < 0.001
    ).findings
    rhythm = found.values["users.daily_rhythm"]
    assert (rhythm.value, rhythm.low) == (1, None)
    assert found.fitted("users.peak_hour") == pytest.approx(9, abs=4 / 3_000**0.5)


def test_users_who_are_alike_get_no_spread_from_the_optimisers_bound(fit):
    row = np.arange(2_000)
    found = fit(user=row % 200, item=row % 7, click=row % 11 == 0).findings
    assert found.fitted("users.activity_spread") == 0


@pytest.mark.parametrize("per_day", [30, 5e6])
def test_a_feed_past_the_simulators_limits_is_shrunk_until_it_loads(large_feed, per_day):
    giant = {"users.initial": 4e8, "feed.no_repeat_items": 2_000, "items.per_day": per_day}
    calibration = large_feed(giant)
    assert scenario_of(calibration).items.per_day >= 3
    assert "simulator's limits" in str(calibration.findings.warnings)


def test_a_freshness_rival_is_suggested_where_items_age(large_feed):
    assert "freshness" not in scenario_of(large_feed({})).policies
    policies = scenario_of(large_feed({"items.half_life_days": 4})).policies
    assert policies["freshness"].freshness_days == 4
    assert policies["current"].counts == "age_corrected"


@pytest.mark.parametrize(("per_day", "graduate_at"), [(2_000, 90), (200, 100), (20_000, 9)])
def test_the_suggested_pool_can_afford_its_promise(large_feed, per_day, graduate_at):
    pool = scenario_of(large_feed({"items.per_day": per_day})).policies["pool"].pool
    assert pool.settings.graduate_at == graduate_at
