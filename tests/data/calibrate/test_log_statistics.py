"""A log and a simulation are measured alike, on what the log can show."""

import numpy as np
import polars as pl
import pytest
from log_accuracy import RANKERS, logged_run, true_world

from feedsim.data.calibrate.baseline import check_statistic
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.runner.task import Task
from feedsim.scenario.study_tables import LogWindow
from feedsim.studies.sensitivity import baseline_run, log_statistics
from feedsim.studies.sensitivity.log_statistics import (
    ImpressionCounts,
    UserRows,
    measure_items,
    measure_users,
    taste_lift,
)

OF_EVERY_LOG = [
    "ctr",
    "new_share",
    "age_days",
    "first_day_impressions",
    "effective_items",
    "items_shown",
]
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
    found = measure_items(
        showings, LogWindow(start=1, days=2, publication_steps=1, lists_unshown=True)
    )
    assert {name: found[name] for name in [*OF_EVERY_LOG, "first_ctr"]} == pytest.approx(
        {
            "ctr": 0.1,
            "new_share": 10 / 80,
            "age_days": 2.5 ** (3 / 8) * 0.5 ** (1 / 8) * 1.5 ** (4 / 8),
            "first_day_impressions": (11 * 1) ** 0.5 - 1,
            "effective_items": (1.6 + 1) / 2,
            "items_shown": 1.5,
            "first_ctr": (2 + 10 * 3 / 40) / 20,
        }
    )


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("form", [plain, daily])
def test_the_run_that_made_a_log_measures_exactly_as_the_log(observed, form, listed, monkeypatch):
    monkeypatch.setattr(baseline_run, "_ROWS_TO_HOLD", 5_000)
    seen = observed(form, listed)
    again = Task(dict, true_world(RANKERS["ε-greedy"], SMALL), 0, ("it",))
    assert (seen.period, list(seen.values)[:6]) == ("days 8 to 14 of the log", OF_EVERY_LOG)
    simulated = baseline_run.run_baseline(seen.window, seen.values, again)["it"]
    assert {name: simulated[name] for name in seen.values} == pytest.approx(seen.values)


def test_so_does_a_personalised_run_in_every_statistic(tmp_path):
    policy = {"kind": "greedy", "personal": True, "prior": {"mean": 0.03, "strength": 20}}
    world = SMALL | {
        "topics": {"count": 3},
        "users.initial": 2_500,
        "items.per_day": 40,
        "scrolling": {},
    }
    seen = fit_world(LogChoice(logged_run(tmp_path / "run", policy, world))).observed
    assert list(seen.values.keys() ^ log_statistics.STATISTICS.keys()) == []
    simulated = baseline_run.run_baseline(
        seen.window, seen.values, Task(dict, true_world(policy, world), 0, ("it",))
    )
    assert {name: simulated["it"][name] for name in seen.values} == pytest.approx(seen.values)


def test_the_statistics_about_users_worked_by_hand():
    rows = [[0, 0, 0, 1, 0], [0, 0, 1, 2, 0], [5, 1, 1, 1, 0], [5, 1, 2, 2, 1], [6, 0, 3, 1, 0]]
    found = measure_users(UserRows(*np.transpose(rows), click=np.zeros(5)))
    assert found["shared_items"] == 1 / 5
    assert found["topic_focus"] == pytest.approx((6 / 8) / (12 / 25))


@pytest.mark.parametrize("spread", [0, 0.5])
def test_the_lift_measures_tastes_and_not_a_users_habit_of_clicking(spread):
    rng, users, each = np.random.default_rng(0), 8_000, 30
    user, item = np.arange(users).repeat(each), rng.integers(200, size=users * each)
    taste = rng.lognormal(-(spread**2) / 2, spread, (users, 4)) * rng.uniform(0.3, 1.7, (users, 1))
    click = rng.random(len(item)) < 0.08 * taste[user, item % 4]
    order = np.arange(len(item))
    lift, z = taste_lift(UserRows(order, user, item, order * 0 + 1, item % 4, click.astype(float)))
    assert np.log(lift) == pytest.approx(spread**2, abs=4 * np.log(lift) / z)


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
    assert {*seen.values, *seen.unchecked} == set(OF_EVERY_LOG)


def test_a_run_with_no_impressions_has_statistics_that_match_nothing():
    nothing = ImpressionCounts(*[np.empty(0, int)] * 4, published=np.zeros(3))
    window = LogWindow(start=7, days=7, lead_days=7, steps_a_day=24, publication_steps=24)
    for each in window, window.model_copy(update={"publication_steps": None}):
        assert measure_items(nothing, each)["ctr"] == 0


def test_the_allowance_is_a_prediction_interval_within_bounds():
    def ratio(deviation):
        check = check_statistic("ctr", 0.05, np.log(0.05) + deviation * np.array([-1, 1] * 4), 6)
        return check.high / check.simulated

    assert (ratio(0), ratio(1)) == pytest.approx((1.1, 1.25), rel=0.001)
    draws = np.random.default_rng(0).normal(0, 0.13, (4_000, 9)) + np.log(1e4)
    misses = [not check_statistic("age_days", np.exp(row[0]), row[1:], 1).matches for row in draws]
    assert np.mean(misses) == pytest.approx(0.05, abs=4 * (0.05 / 4_000) ** 0.5)
