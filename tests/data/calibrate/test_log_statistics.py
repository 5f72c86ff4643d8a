"""A log and a simulation are measured alike, on what the log can show."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from feedsim.data.calibrate.log_statistics import STATISTICS, ImpressionCounts, Window, measure
from log_accuracy import RANKERS, logged_run, true_world

from feedsim.data.calibrate import log_statistics
from feedsim.data.calibrate.baseline import check_statistic
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.runner.task import Task

SMALL = {"users.initial": 300, "items.initial": 80, "items.per_day": 10}
SMALL |= {"feed.refresh_minutes": 720}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return logged_run(tmp_path_factory.mktemp("runs") / "run", RANKERS["ε-greedy"], SMALL)


@pytest.fixture
def observed(run, tmp_path):
    def observed(change, listed=True):
        change(pl.read_parquet(run / "log.parquet")).write_parquet(tmp_path / "changed.parquet")
        items = pl.read_parquet(run / "items.parquet").select("item", "published_day")
        items.write_parquet(listing := tmp_path / "listing.parquet")
        choice = LogChoice(tmp_path / "changed.parquet", items=listing if listed else None)
        return fit_world(choice).observed

    return observed


def plain(log):
    return log.select("time_days", "item_id", "click")


def daily(log):
    days = log.group_by("item_id", day=pl.col("time_days").floor())
    return days.agg(views=pl.len(), clicks=pl.col("click").sum())


def test_the_statistics_of_a_table_worked_by_hand():
    item, day, shown, clicks = np.array([[0, 1, 30, 3], [1, 1, 10, 2], [1, 2, 40, 3]]).T
    showings = ImpressionCounts(item, day, shown, clicks, published=np.array([-1, 1.5, 2.5]))
    assert measure(showings, Window(1, 2, 0, 1, 1, lists_unshown=True)) == pytest.approx(
        {
            "ctr": 0.1,
            "new_share": 10 / 80,
            "age_days": 2.5 ** (3 / 8) * 0.5 ** (1 / 8) * 1.5 ** (4 / 8),
            "first_day_impressions": (11 * 1) ** 0.5 - 1,
            "effective_items": (1.6 + 1) / 2,
            "items_shown": 1.5,
        }
    )


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("form", [plain, daily])
def test_the_run_that_made_a_log_measures_exactly_as_the_log(observed, form, listed, monkeypatch):
    monkeypatch.setattr(log_statistics, "_ROWS_TO_HOLD", 5_000)
    seen = observed(form, listed)
    again = Task(dict, true_world(RANKERS["ε-greedy"], SMALL), 0, ("it",))
    assert (seen.period, list(seen.values)) == ("days 8 to 14 of the log", list(STATISTICS))
    assert log_statistics.run_candidate(seen.window, again)["it"] == pytest.approx(seen.values)


def test_a_short_log_meets_a_simulation_that_has_settled(observed):
    seen = observed(lambda log: plain(log).filter(pl.col("time_days").is_between(2.6, 7.4)))
    assert (seen.window.start, seen.window.days, seen.window.lead_days) == (7, 2, 2)


def test_some_hours_are_compared_with_the_same_hours(observed):
    seen = observed(lambda log: plain(log).filter(pl.col("time_days").is_between(9.5, 9.9)), False)
    assert (seen.window.start, seen.window.end) == pytest.approx((7.5, 7.9), abs=0.02)
    assert list(seen.values) == ["ctr", "effective_items", "items_shown"]
    assert "--items" in seen.unchecked["new_share"]


def test_without_times_there_is_only_the_ctr(observed):
    seen = observed(lambda log: log.select("item_id", "click"))
    assert list(seen.values) == ["ctr"]
    assert {*seen.values, *seen.unchecked} == set(STATISTICS)


def test_a_run_with_no_impressions_has_statistics_that_match_nothing():
    nothing = ImpressionCounts(*[np.empty(0, int)] * 4, published=np.zeros(3))
    window = Window(7, 7, 7, 24, 24, lists_unshown=True)
    for each in window, replace(window, publication_steps=None):
        assert measure(nothing, each)["ctr"] == 0


def test_the_allowance_is_a_prediction_interval_within_bounds():
    def ratio(deviation):
        check = check_statistic("ctr", 0.05, np.log(0.05) + deviation * np.array([-1, 1] * 4), 6)
        return check.high / check.simulated

    assert (ratio(0), ratio(1)) == pytest.approx((1.1, 1.25), rel=0.001)
    draws = np.random.default_rng(0).normal(0, 0.13, (4_000, 9)) + np.log(1e4)
    misses = [not check_statistic("age_days", np.exp(row[0]), row[1:], 1).matches for row in draws]
    assert np.mean(misses) == pytest.approx(0.05, abs=4 * (0.05 / 4_000) ** 0.5)
