"""From a ranker's log, the fitted world leads to the decision that the true world does."""

import functools
import json

import numpy as np
import pytest
from log_accuracy import RANKERS, gains, logged_run, recommended, true_gains

import feedsim
from feedsim.data.calibrate.report import as_json
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.study import CalibrationOptions, calibrate
from feedsim.data.readers.click_log import LogChoice
from feedsim.runner.execute import Execution

# A run's cost is mostly in its refreshes.
REFRESH = {"feed.refresh_minutes": 720}
WORLD = REFRESH | {
    "users.initial": 1_000,
    "users.visits_per_day": 1.2,
    "users.activity_spread": 0.3,
}
WORLD |= {"items.ctr.mean": 0.1, "feed.slots": 5, "feed.no_repeat_items": 15}
RUN = {"days": 16, "switch_day": 7, "seeds": 4}
# A world fitted to one log is a little off, however many seeds it is run with.
FITTING_ERROR = 0.02


@pytest.fixture(scope="module")
def fitted_to(tmp_path_factory):
    """`fitted_to(name)` gives a ranker's log and its calibration, each made once."""

    @functools.cache
    def fitted_to(name):
        world = WORLD | {"warm_up": {"days": 10, "policy": "logger"}}
        log = logged_run(tmp_path_factory.mktemp("runs") / "run", RANKERS[name], world)
        options = CalibrationOptions(overrides=REFRESH)
        return log, calibrate(LogChoice(log), options, Execution(jobs=1))

    return fitted_to


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("greedy", "kind"),
        ("freshness", "freshness_days"),
        ("ε-greedy", "epsilon"),
        ("explore pool", "pool"),
        ("Thompson", "kind"),
        ("lifetime counts", "counts"),  # Last, since the next test shares its fit.
    ],
)
def test_the_fitted_world_gives_the_true_gains(fitted_to, name, sign):
    policy, (log, calibration) = RANKERS[name], fitted_to(name)
    assert calibration.baseline.matches
    assert calibration.baseline.policy["kind"] == policy["kind"]
    assert sign in calibration.baseline.policy

    # A log may not tell how its ranker counts. Both ways are then kept, and a user must name one.
    counts = [table.get("counts") for table in calibration.baseline.matching]
    assert policy.get("counts") in counts
    if counts[0] != policy.get("counts"):
        named = CalibrationOptions(overrides=REFRESH, baseline=policy)
        calibration = calibrate(LogChoice(log), named, Execution(jobs=1))

    fitted = gains(scenario_of(calibration).changed(RUN))
    truth = true_gains(policy, WORLD, RUN | {"seed": 100}, calibration)

    def margin(*rows):
        return 3 * np.sqrt(sum(row.var(ddof=1) / len(row) for row in rows) + FITTING_ERROR**2)

    for rival in fitted.keys() & truth.keys():
        one, other = fitted[rival], truth[rival]
        assert one.mean() == pytest.approx(other.mean(), abs=margin(one, other)), rival
    chosen = truth.get(recommended(fitted, "current"), truth["logger"])
    loss = truth[recommended(truth, "logger") or "logger"] - chosen
    assert loss.mean() <= margin(loss)


def test_rankers_that_a_log_cannot_tell_apart_are_all_kept_until_one_is_named(
    fitted_to, tmp_path, cli, monkeypatch
):
    monkeypatch.setattr("feedsim.data.calibrate.scaling.seconds_needed", lambda scenario: 1.0)
    log, calibration = fitted_to("lifetime counts")
    line = f"calibrate {log} --set feed.refresh_minutes=720 --jobs 1 --json --no-plots"
    matching = as_json(calibration)["baseline"]["matching"]
    assert {"memory_days" in table for table in matching} == {True, False}
    named = json.loads(cli(line, "--baseline", '{kind="greedy",counts="lifetime"}').out)["baseline"]
    assert (named["matches"], named["matching"], named["caveat"]) == (True, [named["policy"]], "")

    wrong = cli(line, "--baseline", '{kind="ucb",c=2,prior="none"}', "--out", "feed.toml")
    assert not json.loads(wrong.out)["baseline"]["matches"]
    assert "do not apply" in feedsim.load("feed.toml").caveat
    assert "baseline_matches_log = false" in (tmp_path / "feed.toml").read_text("utf-8")
    for bad, told in ("gredy", "Did you mean greedy"), ("p.py:P", "built-in"), ("3", "built-in"):
        done = cli(line, "--baseline", bad)
        assert (done.status, told in done.err) == (2, True)
