"""What a log cannot tell is assumed, and gets a range in `[uncertain]`."""

import tomllib

import numpy as np
import polars as pl
import pytest

import feedsim
from feedsim.data.calibrate.report import as_json
from feedsim.data.calibrate.scenario_file import scenario_text
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice

MEAN, USERS, ITEMS, REQUESTS, SLOTS = 0.08, 500, 200, 5_000, 4


@pytest.fixture
def fit(tmp_path):
    def fit(log, items=None):
        log.write_parquet(tmp_path / "log.parquet")
        if items is not None:
            items.write_parquet(tmp_path / "items.parquet")
            items = tmp_path / "items.parquet"
        return fit_world(LogChoice(tmp_path / "log.parquet", items=items))

    return fit


def shuffled(length, taste_spread=0.7):
    """Each user's best `length` items, shuffled. Tastes follow no topic."""
    rng = np.random.default_rng(3)
    tastes = rng.lognormal(-(taste_spread**2) / 2, taste_spread, (USERS, ITEMS))
    chance = rng.beta(2, 2 / MEAN - 2, ITEMS) * tastes
    user = rng.integers(USERS, size=REQUESTS)
    places = rng.random((REQUESTS, length)).argsort()[:, :SLOTS]
    item = np.take_along_axis(np.argsort(-chance)[user], places, 1)
    return pl.DataFrame(
        {
            "request_id": np.arange(REQUESTS).repeat(SLOTS),
            "user_id": user.repeat(SLOTS),
            "time_days": np.linspace(0, 6, REQUESTS).repeat(SLOTS),
            "position": np.tile(np.arange(SLOTS), REQUESTS),
            "item_id": item.ravel(),
            "click": (rng.random(item.shape) < chance[user[:, None], item]).ravel(),
            "propensity": 1 / length,
        }
    )


def showings(days, item):
    rng = np.random.default_rng(4)
    click = rng.random(len(item)) < rng.beta(3, 27, item.max() + 1)[item]
    return pl.DataFrame({"time_days": days, "item_id": item, "click": click})


@pytest.mark.parametrize("without", [[], ["propensity"], ["user_id"], ["time_days", "user_id"]])
def test_a_shuffled_shortlist_is_no_random_traffic(fit, without):
    calibration = fit(shuffled(25).drop(without))
    assert as_json(calibration)["ctr"] == {"mean": None, "spread": None}
    assert (
        min(calibration.open_values["items.ctr.mean"])
        < MEAN
        < max(calibration.open_values["items.ctr.mean"])
    )
    if "propensity" not in without:
        assert "1 ÷ propensity is 25" in calibration.findings.warnings[-1]


def test_one_shortlist_for_all_shows_against_the_catalogue(fit):
    catalogue = pl.DataFrame({"item_id": range(ITEMS), "published_day": -1})
    found = fit(shuffled(40, taste_spread=0), catalogue).findings
    assert found.values["items.ctr.mean"].basis == "assumed"
    assert "is 40, with about 200 items" in found.warnings[-1]


def test_a_shuffle_of_everything_is(fit):
    mean = fit(shuffled(ITEMS)).findings.values["items.ctr.mean"]
    assert mean.why.startswith("random traffic")
    assert mean.value == pytest.approx(MEAN, abs=0.9 * (mean.high - mean.low))


def test_propensities_that_the_items_belie_make_no_random_traffic(fit):
    found = fit(shuffled(25).with_columns(propensity=1 / 1_000)).findings
    assert found.values["items.ctr.mean"].basis == "assumed"
    assert any("propensities are not used" in note for note in found.notes)


@pytest.mark.parametrize("days", [3, 150])
def test_a_long_tail_of_old_items_is_no_supply_of_new_ones(fit, days):
    rng = np.random.default_rng(5)
    item = rng.zipf(1.3, 6_000) % 400
    per_day = fit(showings(rng.uniform(0, days, len(item)), item)).findings.values["items.per_day"]
    assert (per_day.basis, per_day.value) == ("assumed", 0)
    assert 0 < max(per_day.others) <= 400 / days


def test_one_rare_item_is_no_new_one(fit):
    rng = np.random.default_rng(6)
    days = np.append(rng.uniform(0, 10, 9_000), np.linspace(3, 9, 6))
    log = showings(days, np.append(rng.integers(60, size=9_000), [60] * 6))
    assert fit(log).findings.number("items.per_day") == 0


def test_a_ranker_that_works_through_old_items_proves_no_arrivals(fit):
    rng = np.random.default_rng(7)
    days = rng.uniform(0, 10, 20_000)
    log = showings(days, (8 * days).astype(int) + rng.integers(10, size=len(days)))
    assert fit(log).findings.values["items.per_day"].basis == "assumed"


def test_a_fit_on_a_bound_is_assumed(fit):
    """Clicks fall far faster with position than the simulator's can."""
    rng = np.random.default_rng(8)
    position = np.tile([1, 2], 300)
    clicks = rng.binomial(2_000, rng.beta(3, 27, 300).repeat(2) * position**-6.0)
    log = pl.DataFrame({"item": np.arange(300).repeat(2), "position": position, "clicks": clicks})
    found = fit(log.with_columns(views=2_000)).findings
    assert found.values["feed.position_bias"].basis == "assumed"


def test_users_more_unequal_than_the_bound_are_not_fitted(fit):
    rng = np.random.default_rng(9)
    user = np.append(np.arange(3_000), rng.integers(40, size=20_000))
    log = showings(rng.uniform(0, 5, len(user)), rng.integers(50, size=len(user)))
    found = fit(log.with_columns(user_id=user)).findings
    assert found.values["users.activity_spread"].basis == "assumed"
    assert found.values["users.initial"].basis == "assumed"


def test_every_doubt_is_written_as_a_range_that_runs(fit, tmp_path):
    (tmp_path / "feed.toml").write_text(scenario_text(fit(shuffled(25))), "utf-8")
    quick = {"days": 1, "switch_day": 0, 'uncertain."feed.refresh_minutes"': "500..700"}
    scenario = feedsim.load(tmp_path / "feed.toml", quick).comparing(["current", "pool"])
    assert {"items.ctr.mean", "items.ctr.spread", "items.half_life_days"} <= set(scenario.uncertain)
    result = feedsim.sensitivity(scenario, 8, seeds=1, jobs=1)
    means = [world["values"]["items.ctr.mean"] for world in result.worlds]
    clicks = result.tables["runs.parquet"].filter(policy="current")["clicks"]
    assert np.corrcoef(means, clicks)[0, 1] > 0.5
    assert result.decision["outcome"] == "withheld"


@pytest.mark.parametrize(("length", "spread"), [(1, 0.9), (4, 0), (4, 0.9)])
def test_a_visit_of_several_requests_is_no_sign_of_a_busy_user(tmp_path, length, spread):
    world = {
        "days": 8,
        "seeds": 1,
        "items": {"initial": 60, "ctr": {"mean": 0.1}},
        "users": {"initial": 2_000, "activity_spread": spread, "daily_rhythm": 0.8},
        "sessions": {"requests": length},
        "feed": {"slots": 2, "refresh_minutes": 720},
        "policies": {"random": {"kind": "random"}},
    }
    feedsim.run(feedsim.from_tables(world), jobs=1, log=tmp_path / "log.parquet")
    calibration = fit_world(LogChoice(tmp_path / "log.parquet"))
    fitted = feedsim.from_tables(tomllib.loads(scenario_text(calibration)))
    # Beside noise, visits that fall within a pause of each other merge: up to 7% of them here.
    assert fitted.users.activity_spread == pytest.approx(spread, abs=0.15)
    assert fitted.users.visits_per_day == pytest.approx(1, rel=0.12)
    assert (fitted.sessions.requests if fitted.sessions else 1) == pytest.approx(length, rel=0.12)
    assert (fitted.sessions is None) == (length == 1)
