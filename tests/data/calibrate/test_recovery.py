"""Calibrating from a simulated log recovers the settings that made it."""

import shutil
from pathlib import Path

import log_accuracy
import polars as pl
import pytest
from log_accuracy import CLICK_MODEL, KNOWING, LOGGERS, SLOW_AGEING, TASTES

from feedsim.data.calibrate.report import as_json
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.data.readers.columns import Hints

# For the settings that come without an interval: about four standard deviations over seeds.
TOLERANCES = {"users.visits_per_day": 0.07, "feed.slots": 0, "feed.no_repeat_items": 0}
# Half the benchmark's items and users, so each item gets as many impressions.
HALF = {"items.initial": 200, "items.per_day": 25, "users.initial": 2_500}
TRUTH = log_accuracy.TRUTH | HALF


def logged_run(folder, policy, values=None):
    shorter = {"days": 11, "feed.refresh_minutes": 240}
    return log_accuracy.logged_run(folder, policy, HALF | shorter | (values or {}))


@pytest.fixture(scope="module")
def random_run(tmp_path_factory):
    return logged_run(tmp_path_factory.mktemp("runs") / "random", LOGGERS["random"])


def assert_recovered(found, keys=TRUTH):
    for key in keys:
        fitted = found.values[key]
        assert fitted.basis == "fitted", key
        margin = TOLERANCES.get(key, 0.05) * TRUTH[key]
        if fitted.high:
            margin = (fitted.high - fitted.low) * 0.9  # 3.5 standard errors
            assert margin < 0.5 * TRUTH[key], key
        assert fitted.value == pytest.approx(TRUTH[key], abs=margin), key


def test_from_a_random_log(random_run):
    found = fit_world(LogChoice(random_run)).findings
    assert_recovered(found)
    assert found.warnings == []


def test_from_the_log_alone_without_its_catalogue(random_run, tmp_path):
    shutil.copy(random_run / "log.parquet", tmp_path)
    assert_recovered(fit_world(LogChoice(tmp_path / "log.parquet")).findings)


def test_from_daily_counts(random_run, tmp_path):
    log = pl.read_parquet(random_run / "log.parquet")
    daily = log.group_by("item_id", "position", day=pl.col("time_days").floor())
    daily.agg(views=pl.len(), clicks=pl.col("click").sum()).write_csv(tmp_path / "daily.csv")
    found = fit_world(LogChoice(tmp_path / "daily.csv")).findings
    assert_recovered(found, [*CLICK_MODEL, "items.per_day", "feed.slots"])
    assert found.values["users.daily_rhythm"].basis == "assumed"


@pytest.mark.parametrize("name", list(LOGGERS)[1:])
def test_from_any_ranker_that_goes_by_the_logs_own_clicks(tmp_path, name):
    """Users have tastes here, which do no harm while the ranker ignores them."""
    world = TASTES | ({"days": 16} if name == "popular" else {})  # It tries the fewest items.
    found = fit_world(LogChoice(logged_run(tmp_path / "run", LOGGERS[name], world))).findings
    assert_recovered(found, [key for key in TRUTH if key != "items.half_life_days"])
    ageing = found.values["items.half_life_days"]
    error = (1 / ageing.low - 1 / ageing.high) / 4
    assert 1 / ageing.value == pytest.approx(1 / 5, abs=3.5 * error)
    assert found.warnings == []


@pytest.mark.parametrize("seed", [1, 2])
def test_a_freshness_ranker_does_not_hide_slow_ageing(tmp_path, seed):
    world = SLOW_AGEING | {"seed": seed}  # So faint an effect needs the whole log.
    run = log_accuracy.logged_run(tmp_path / "run", LOGGERS["freshness"], world)
    ageing = fit_world(LogChoice(run)).findings.values["items.half_life_days"]
    error = (1 / ageing.low - 1 / ageing.high) / 4
    assert 1 / ageing.value == pytest.approx(1 / 20, abs=3.5 * error)


@pytest.mark.parametrize("name", list(KNOWING)[:-1])
def test_a_ranker_that_knew_more_leaves_the_ctrs_assumed(tmp_path, name):
    policy, world = KNOWING[name]
    calibration = fit_world(LogChoice(logged_run(tmp_path / "run", policy, world | {"days": 10})))
    assert as_json(calibration)["ctr"] == {"mean": None, "spread": None}
    tried = calibration.open_values["items.ctr.mean"]
    assert min(tried) < TRUTH["items.ctr.mean"] < max(tried)
    if "tastes" in name:
        ageing = calibration.findings.values["items.half_life_days"]
        assert ageing.basis == "assumed"
        assert min(filter(None, ageing.others)) < TRUTH["items.half_life_days"]
    else:
        assert_recovered(calibration.findings, ["items.half_life_days", "feed.position_bias"])


def test_a_rankers_log_without_users_or_catalogue_proves_little(tmp_path):
    run = logged_run(tmp_path / "run", LOGGERS["explore pool"], {"days": 8})
    without_users = fit_world(LogChoice(run, Hints({"user": ""}))).findings
    assert "may be personalised" in without_users.values["items.ctr.mean"].why
    alone = fit_world(LogChoice(Path(shutil.copy(run / "log.parquet", tmp_path)))).findings
    for key in "items.ctr.mean", "items.per_day":
        assert alone.values[key].basis == "assumed"
        assert alone.number(key) == pytest.approx(TRUTH[key], rel=0.3)


def test_random_traffic_overrules_a_personalised_rankers_rows(tmp_path):
    policy = {"kind": "personal_greedy", "random_traffic": 0.1}
    run = logged_run(tmp_path / "personal", policy, TASTES | {"days": 16})
    found = fit_world(LogChoice(run)).findings
    assert found.values["items.ctr.mean"].why.startswith("random traffic")
    assert_recovered(found, ["items.ctr.mean"])
