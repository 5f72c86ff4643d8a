"""A run's offline estimates, beside their truth."""

import numpy as np
import polars as pl
import pytest
from worlds import rich, small

import feedsim
from feedsim.report import terminal
from feedsim.report.style import render
from feedsim.studies.offline import report as text
from feedsim.studies.offline.figures import figure
from feedsim.studies.offline.shadow import WHOLE_LOG_METHODS

GREEDY = {"kind": "greedy"}
FIXED = {"items": {"ctr": [0.1] * 6 + [0.5] * 2}, "feed.slots": 2, "days": 2}
FIXED |= {"feed.refresh_minutes": 1440}


def study(world, logger, target, **options):
    scenario = small(world | {"offline.targets": ["target"]}, logger=logger, target=target)
    return feedsim.run(scenario, jobs=1, **options)


def report(results):
    return results.summary["offline"]["logger"]["targets"]["target"]


def misses(results, method):
    found = report(results)
    return np.array(found["estimates"][method]["values"]) - found["truth"]["values"]


def standard_errors_off(misses):
    return misses.mean() / (misses.std(ddof=1) / np.sqrt(len(misses)))


def test_the_targets_disturb_no_run():
    scenario = rich(
        {"days": 4, "switch_day": 2},
        usual=GREEDY,
        random=GREEDY | {"random_traffic": 0.2},
        early={"kind": "thompson", "switch_day": 0},
        target={"kind": "personal_greedy", "pool": "explore"},
    )
    shadowed = feedsim.run(scenario.changed({"offline.targets": ["target"]}), jobs=1)
    assert shadowed.daily.equals(feedsim.run(scenario, jobs=1).daily)
    assert list(shadowed.summary["offline"]) == ["usual", "random", "early"]


def test_the_truth_and_the_cost_are_those_worked_out_by_hand():
    results = study(FIXED, {"kind": "oracle", "random_traffic": 0.25}, {"kind": "oracle"})
    log = results.summary["offline"]["logger"]
    assert report(results)["truth"]["mean"] == pytest.approx(0.5)
    assert log["random_share"] == pytest.approx(0.25, abs=4 * np.sqrt(0.25 * 0.75 / 600))
    # A random slot earns 0.2 in place of 0.5, give or take 0.17.
    error = 0.17 / 0.5 / np.sqrt(300)
    assert log["direct_cost"]["mean"] / log["random_share"] == pytest.approx(0.6, abs=4 * error)


def test_a_policys_truth_on_its_own_requests_is_its_expected_ctr_since_the_switch(tmp_path):
    world = {"topics": {}, "fatigue": {}, "feed.no_repeat_items": 10, "switch_day": 2, "days": 4}
    world["items.initial_impressions"] = 100_000  # So that no ties are left to luck.
    results = study(world, GREEDY, GREEDY, log=tmp_path / "log.parquet")
    log = pl.read_parquet(tmp_path / "log.parquet").filter(
        pl.col("time_days") >= 2, policy="logger"
    )
    assert report(results)["truth"]["mean"] == pytest.approx(log["click_chance"].mean())
    assert report(results)["estimates"]["replay"]["mean"] == pytest.approx(log["click"].mean())


@pytest.fixture(scope="module")
def personalised():
    world = {
        "seeds": 60,
        "days": 2,
        "items": {"initial": 12, "ctr": {"mean": 0.15, "spread": 0.3}},
        "topics": {"count": 4},
        "users": {"initial": 1_500, "visits_per_day": 2},
        "feed": {"slots": 2, "position_bias": 0.5, "no_repeat_items": 2, "refresh_minutes": 1440},
    }
    return study(world, {"kind": "oracle", "random_traffic": 0.5}, {"kind": "random"})


@pytest.mark.parametrize("method", ["ips", "dr"])
def test_weighting_the_random_slice_is_unbiased_and_its_intervals_cover(personalised, method):
    """The target is random too, which would show if it shared the logger's luck."""
    assert abs(standard_errors_off(misses(personalised, method))) < 3.5
    found = report(personalised)["estimates"][method]
    assert (given := found["intervals"]) >= 40
    assert found["covered"] / given > 0.95 - 3 * np.sqrt(0.95 * 0.05 / given)


def test_the_verdict_spans_the_errors_of_the_weighted_methods():
    results = study(FIXED, GREEDY | {"random_traffic": 0.5}, {"kind": "oracle"})
    for method, error in {"ips": 0.3, "snips": 0.1, "dm": 0.9, "dr": 0.2}.items():
        report(results)["estimates"][method]["error"] = error
    assert "random slice by 10% to 30%." in text.verdict(results)[2]
    for error, advice in (0.25, "Judge a policy by DR"), (0.15, "too small to help"):
        for method in WHOLE_LOG_METHODS:
            report(results)["estimates"][method]["error"] = error
        assert advice in text.verdict(results)[0]


def test_results_that_were_saved_without_dm_and_dr_are_still_shown():
    results = study(FIXED, GREEDY | {"random_traffic": 0.5}, {"kind": "oracle"})
    assert text.tables(results)[0].headers[2:4] == ["DR", "DM"]
    del report(results)["estimates"]["dm"], report(results)["estimates"]["dr"]
    assert text.tables(results)[0].headers[2] == "SNIPS"
    assert "SNIPS" in text.verdict(results)[0]
    assert render(figure(results)).startswith(b"\x89PNG")


def test_the_log_of_a_personalised_feed_flatters_an_impersonal_target(personalised):
    for method in WHOLE_LOG_METHODS:
        assert standard_errors_off(misses(personalised, method)) > 5


def test_item_rates_and_dm_are_right_where_all_users_are_alike_and_positions_differ():
    world = FIXED | {"seeds": 20, "feed.position_bias": 1.0, "users.initial": 2_000}
    results = study(world, {"kind": "random"}, {"kind": "oracle"})
    for method in "item_rates", "dm":
        assert np.abs(misses(results, method).mean()) < 4 * np.sqrt(0.25 / 2_000 / 20)
    assert results.summary["offline"]["logger"]["direct_cost"]["mean"] is None


def test_a_log_without_random_traffic_gives_no_ips():
    results = study(FIXED, GREEDY, {"kind": "oracle"})
    assert report(results)["estimates"]["ips"]["values"] == [None]
    assert "No log has random traffic" in text.verdict(results)[0]
    assert render(figure(results)).startswith(b"\x89PNG")


def test_the_tables_hold_the_truth_and_every_method(personalised, capsys):
    for table in text.tables(personalised):
        terminal.show(table)
    printed = capsys.readouterr().out
    assert f"{report(personalised)['truth']['mean']:.1%}" in printed
    for accuracy in report(personalised)["estimates"].values():
        assert f"{accuracy['mean']:.1%} ({accuracy['error']:.0%})" in printed


@pytest.mark.parametrize(
    ("targets", "message"),
    [(["tagret"], "Did you mean target"), (["logger", "target"], "no policy is left")],
)
def test_targets_must_be_policies_and_leave_a_log(targets, message):
    with pytest.raises(feedsim.InputError, match=message):
        small({"offline.targets": targets}, logger=GREEDY, target=GREEDY)


def test_a_comparison_of_chosen_policies_drops_the_study():
    assert feedsim.load("random_traffic").comparing(["no_random", "ucb"]).offline is None
