"""How the baseline's fit is bounded, told and written."""

import copy
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from log_accuracy import RANKERS, logged_run

import feedsim
from feedsim.data.calibrate import baseline, report, scaling, study
from feedsim.data.calibrate.baseline import with_warm_up
from feedsim.data.calibrate.report import as_json
from feedsim.data.calibrate.result import rival_policies
from feedsim.data.calibrate.scaling import shrink
from feedsim.data.calibrate.scenario_file import scenario_of, scenario_text
from feedsim.data.calibrate.study import CalibrationOptions, calibrate, fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.engine.simulation import Simulation
from feedsim.runner.execute import Execution

REFRESH = {"feed.refresh_minutes": 720}
SMALL = REFRESH | {"users.initial": 800, "items.initial": 160, "items.per_day": 20}
SMALL |= {"items.ctr.mean": 0.15, "feed.slots": 4, "feed.no_repeat_items": 12}
QUICK = "--jobs 1 --set feed.refresh_minutes=720"
HERE = Execution(jobs=1)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return logged_run(tmp_path_factory.mktemp("runs") / "run", RANKERS["Thompson"], SMALL)


@pytest.fixture(scope="module")
def random_log(tmp_path_factory):
    """A log that leaves the search only one ranker to try."""
    policy = {"kind": "random", "random_traffic": 1}
    return logged_run(tmp_path_factory.mktemp("runs") / "run", policy, SMALL)


@pytest.fixture(scope="module")
def fitted_once(random_log):
    return fit_world(LogChoice(random_log), REFRESH)


@pytest.fixture
def world(fitted_once):
    return copy.deepcopy(fitted_once)


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    """Skip the pilot runs that time a written scenario, which the command's own test checks."""
    monkeypatch.setattr(scaling, "seconds_needed", lambda scenario: 1.0)


def test_a_match_is_shown_everywhere_and_does_not_depend_on_jobs(cli, log, monkeypatch):
    made = []

    def recorded(*arguments):
        made.append(calibrate(*arguments))
        return made[-1]

    monkeypatch.setattr(study, "calibrate", recorded)
    status, output, _ = cli(f"calibrate {QUICK} --out feed.toml --no-plots", log)
    assert status == 0
    assert 'The baseline "current" matches your log' in output
    assert max(map(len, output.splitlines())) <= 80
    text = Path("feed.toml").read_text()
    policies = text[text.index("# The baseline") : text.index("\n[uncertain]")]
    assert max(map(len, policies.splitlines())) <= 100
    for shown in output, text:
        assert shown.count(" yes\n") == len(made[0].baseline.checks) > 6
    scenario = feedsim.load("feed.toml")
    assert (scenario.baseline, scenario.tune.fixed, scenario.caveat) == (
        "current",
        ["current"],
        "",
    )

    named = cli(f"calibrate {QUICK} --json --jobs 2 --baseline thompson", log)
    found = json.loads(named.out)["baseline"]
    assert found["matches"]
    assert (found["name"], found["policy"]) == ("current", {"kind": "thompson"})
    assert found["checks"]["ctr"]["simulated"] == made[0].baseline.checks["ctr"].simulated


def test_where_nothing_matches_a_later_run_says_so_too(cli, log):
    """No ranker gets the log's CTR from items this poor."""
    command = "calibrate --jobs 1 --set items.ctr.mean=0.03 --out feed.toml --json"
    command += " --set feed.refresh_minutes=1440 --set users.initial=300"
    command += " --set feed.no_repeat_items=0"
    status, output, errors = cli(command, log)
    found = json.loads(output)["baseline"]
    assert (status, found["matches"], found["checks"]["ctr"]["matches"]) == (0, False, False)
    assert found["caveat"] == feedsim.load("feed.toml").caveat
    assert Path("feed.png").exists()
    ran = cli("run feed.toml --jobs 1 --no-plots --seeds 2 --set days=12").out
    for told in errors, ran:
        assert "do not apply to that feed" in " ".join(told.split())


def test_a_table_without_times_is_checked_on_its_ctr_alone():
    clicks = np.random.default_rng(0).binomial(500, np.random.default_rng(1).beta(2, 38, 300))
    pl.DataFrame({"impressions": 500, "clicks": clicks}).write_csv("table.csv")
    known = REFRESH | {"users.initial": 2_000, "items.initial": 200, "items.per_day": 10}
    calibration = calibrate(LogChoice(Path("table.csv")), CalibrationOptions(overrides=known), HERE)
    assert list(calibration.baseline.checks) == ["ctr"]
    assert "Only the baseline's CTR" in scenario_of(calibration).caveat
    assert "Not checked, since the log does not follow items" in scenario_text(calibration)


def test_a_match_among_assumed_ctrs_is_no_clean_bill(world):
    world.findings.assume("items.ctr.mean", 0.15, "a ranker chose")
    calibration = baseline.fit_baseline(world, HERE)
    assert calibration.baseline.matches
    assert "CTRs are assumed" in report.caveat(calibration)


def test_random_traffic_is_read_from_the_propensities(tmp_path, random_log):
    mixed_log = logged_run(tmp_path / "run", {"kind": "greedy", "random_traffic": 0.2}, SMALL)
    for log, kind, share in (mixed_log, "greedy", 0.2), (random_log, "random", 1):
        found = calibrate(LogChoice(log), CalibrationOptions(overrides=REFRESH), HERE).baseline
        assert found.matches
        assert found.policy["kind"] == kind
        assert found.policy.get("random_traffic", 1) == pytest.approx(share, abs=0.025)


def test_a_large_feed_is_simulated_in_small_and_says_so(world, monkeypatch):
    monkeypatch.setattr(baseline, "SEARCH_WORK", 3e4)
    for check_work, is_small in (1e6, False), (3e4, True):
        monkeypatch.setattr(baseline, "CHECK_WORK", check_work)
        calibration = baseline.fit_baseline(world, HERE)
        found = calibration.baseline
        assert (found.search_scale, found.check_scale) == (2, 1 + is_small)
        assert ("effective_items" in found.unchecked) == is_small
        assert bool(scenario_of(calibration).caveat) == is_small
        assert "Raise --effort" in report.check_notes(found)[-1 - (not found.matches)]
        assert scenario_of(calibration).items.initial == 160


def test_the_work_is_bounded_whatever_the_feeds_size(world):
    giant = {"users.initial": 4e8, "items.per_day": 5e6, "items.initial": 4e7}
    for key, value in giant.items():
        world.findings.fit(key, value, "")
    small, scale = baseline._affordable_world(shrink(world, None), baseline.SEARCH_WORK, 1e9)
    impressions = small.users.initial * small.users.visits_per_day * small.feed.slots * small.days
    assert impressions <= baseline.SEARCH_WORK
    assert scale > 1_000


def test_a_catalogue_that_cannot_be_shrunk_is_not_simulated(world):
    for key, value in {"items.initial": 6e5, "items.per_day": 1}.items():
        world.findings.fit(key, value, "")
    calibration = baseline.fit_baseline(shrink(world, None), HERE)
    assert not calibration.baseline.matches
    assert "No baseline was fitted" in scenario_of(calibration).caveat


@pytest.mark.parametrize(("lifetime", "days"), [(None, 14), (100, 14), (30, 14), (12, 5), (8, 0)])
def test_a_warm_up_grows_into_the_logs_catalogue(world, lifetime, days):
    age = min(30, lifetime or 30)
    feed = {"items.initial": 20 * age, "items.per_day": 20, "items.initial_age_days": age}
    for key, value in (feed | {"items.lifetime_days": lifetime}).items():
        world.findings.fit(key, value, "")
    scenario = scenario_of(with_warm_up(shrink(world, None)))
    assert scenario.first_day == -days
    run = Simulation(scenario, 0, "current").advance(days + 1)
    ages = 1 - run.world.items.published_day[run.world.items.live]
    assert len(ages) == pytest.approx(20 * age, abs=4 * (20 * age) ** 0.5)
    assert ages.mean() == pytest.approx(age / 2, rel=0.15)


def test_each_rival_changes_one_thing_in_the_baseline():
    real = {"kind": "epsilon_greedy", "epsilon": 0.1, "counts": "lifetime", "freshness_days": 1}
    kept = {"counts": "lifetime", "freshness_days": 1}
    pool = {"kind": "explore", "share": 0.1, "graduate_at": 100}
    assert rival_policies(real, 100, 5, has_tastes=False) == {
        "greedy": {"kind": "greedy"},
        "freshness": real | {"freshness_days": 5},
        "pool": {"kind": "greedy", "pool": pool} | kept,
        "thompson": {"kind": "thompson"} | kept,
    }
    assert list(rival_policies({"kind": "thompson"}, 100, None, False)) == ["greedy", "pool"]


@pytest.mark.parametrize(
    "ranker", [{"kind": "greedy", "personal": {"strength": 5}}, {"kind": "linucb"}]
)
def test_the_rivals_of_a_personalised_baseline_are_personalised(ranker):
    rivals = rival_policies(ranker, 100, 5, has_tastes=True)
    assert {"freshness", "pool", "matched_pool", "thompson"} <= rivals.keys()
    for table in rivals.values():
        assert table["kind"] == "linucb" or table["personal"] == ranker.get("personal", True)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set feed.refresh_minute=5", "refresh_minutes"),
        ("--set feed.slots=many", "needs a number"),
        ("--set feed.slots=off", "needs a number"),
        ("--set feed.slots=5000", "slots"),
        ("--set items.ctr.mean=0", "above 0"),
        ("--set items.ctr.mean=3", "below 1"),
        ("--effort 0", "outside"),
    ],
)
def test_bad_options_are_refused(cli, log, option, message):
    status, _, errors = cli(f"calibrate {option}", log)
    assert status == 2
    assert message in errors


ROWS = np.arange(600)
ODD_LOGS = {
    "one row": {"item": [1], "click": [0]},
    "no clicks": {"time_days": ROWS / 200, "item": ROWS % 40, "click": 0},
    "all clicks": {"day": ROWS // 300, "item": ROWS % 3, "click": 1},
    "a stray time": {
        "time_days": np.append(ROWS[1:] / 300, 90),
        "item": ROWS % 40,
        "click": ROWS % 2,
    },
    "two hours": {"time_days": ROWS / 7_000, "item": ROWS % 40, "click": ROWS % 9 == 0},
}


@pytest.mark.parametrize("name", ODD_LOGS)
def test_an_odd_log_gets_a_scenario_with_a_caveat(name):
    pl.DataFrame(ODD_LOGS[name]).write_csv("odd.csv")
    known = {"feed.refresh_minutes": 1_440, "users.initial": 100, "items.initial": 40}
    calibration = calibrate(LogChoice(Path("odd.csv")), CalibrationOptions(overrides=known), HERE)
    assert scenario_of(calibration).caveat
    json.dumps(as_json(calibration, None), allow_nan=False)
