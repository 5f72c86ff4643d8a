"""The designs' estimates against the truth."""

import numpy as np
import pytest
from scipy.stats import binom
from worlds import rich, small

import feedsim
from feedsim.statistics import clear_sign, interval
from feedsim.studies.abtest.result import DESIGNS
from feedsim.studies.abtest.study import AbTest

GREEDY = {"kind": "greedy"}
POOL = GREEDY | {"pool": {"kind": "explore", "share": 0.2, "graduate_at": 30}}
FIXED_PRIOR = {"prior": {"a": 1, "b": 9}}  # Fitting a prior takes a quarter of a tiny world's time.


def abtest(scenario, control, treatment, share=0.5):
    return AbTest(scenario, control, treatment, share).run(jobs=1)


def readings(results):
    for metric in results.truth:
        for design in DESIGNS:
            if (reading := results.reading(design, metric))["estimate"]:
                yield design, metric, reading


def standard_error(series):
    return np.std(series["values"], ddof=1) / np.sqrt(len(series["values"]))


def test_the_truth_is_what_a_comparison_finds():
    scenario = rich({"seeds": 2, "days": 3, "switch_day": 1}, a=GREEDY, b=POOL)
    truth, compared = abtest(scenario, "a", "b").truth, feedsim.run(scenario, jobs=1)

    def values(policy, metric):
        if metric == "new_item_impressions":
            return values(policy, "new_item_share") * values(policy, "impressions")
        return np.array(compared.estimate(policy, metric)["values"])

    assert len(truth) == 4
    for metric, effect in truth.items():
        assert effect["values"] == pytest.approx(values("b", metric) - values("a", metric))
        assert effect["control"]["mean"] == pytest.approx(values("a", metric).mean())


def test_the_test_starts_on_the_treatments_own_switch_day():
    own = small({"switch_day": 4}, a=GREEDY, b=POOL | {"switch_day": 2})
    shared = small({"switch_day": 2}, a=GREEDY, b=POOL)
    assert abtest(own, "a", "b").summary == abtest(shared, "a", "b").summary


def test_an_a_a_test_finds_an_effect_about_one_time_in_twenty():
    """Each group of three seeds is one study, with intervals of its own."""
    groups = 60
    world = {
        "seeds": 3 * groups,
        "days": 2,
        "items.per_day": 30,
        "items.initial": 40,
        "users.initial": 60,
        "feed.refresh_minutes": 1440,
        "creators": {"initial": 40, "patience_days": 0.5, "sensitivity": 0.8},
    }
    results = abtest(small(world, a=POOL | FIXED_PRIOR), "a", "a")
    assert not any(any(effect["values"]) for effect in results.truth.values())
    alarms = []
    for design, metric, reading in readings(results):
        studies = np.reshape(reading["estimate"]["values"], (groups, 3))
        alarms.append(sum(clear_sign(interval(list(study))) != 0 for study in studies))
        assert alarms[-1] <= binom.isf(0.001, groups, 0.05), (design, metric)
        assert abs(studies.mean()) < 4 * standard_error(reading["estimate"]), (design, metric)
    # The ten readings share their worlds, so they are taken to be worth only three.
    assert np.mean(alarms) / groups == pytest.approx(0.05, abs=2.5 * np.sqrt(0.0475 / groups / 3))


@pytest.mark.parametrize("share", [0.5, 0.25])
def test_every_design_agrees_with_the_truth_where_the_arms_cannot_affect_each_other(
    tmp_path, share
):
    """Neither policy learns, so the arms share no knowledge. Both give every creator the same
    share of the slots, so none is taken from another. And good items are too plentiful to miss.
    """
    (plugin := tmp_path / "fresh.py").write_text(
        "import feedsim\n"
        "class Fresh(feedsim.Ranker):\n"
        "    personal = False\n"
        "    def score(self, requests, items):\n"
        "        return 1.0 * ((items.age_days < 1) & (items.published_day > 0))\n"
    )
    world = {
        "seeds": 20,
        "days": 3,
        "switch_day": 1,
        "items": {"initial": 600, "per_day": 300, "ctr": {"mean": 0.3}, "half_life_days": 0.7},
        "users.initial": 1_500,
        "feed.refresh_minutes": 720,
        "creators": {"initial": 400, "react": False},
    }
    scenario = small(world, a={"kind": "random"}, b={"kind": f"{plugin}:Fresh"})
    results = abtest(scenario, "a", "b", share)
    for design, metric, reading in readings(results):
        truth, bias = results.truth[metric], reading["bias"]
        assert abs(bias["mean"]) <= 3.5 * standard_error(bias), (design, metric)
        if metric in ("clicks", "new_item_impressions"):
            assert standard_error(bias) < 0.05 * truth["mean"], "too noisy to show a bias"


def test_creators_who_do_not_compete_react_in_a_test_as_in_a_launch():
    """The pool has room for every new item, and the control never shows one."""
    world = {
        "seeds": 12,
        "days": 5,
        "items.initial_impressions": 500,
        "items.per_day": 30,
        "feed.refresh_minutes": 1440,
        "creators": {
            "initial": 60,
            "patience_days": 1.0,
            "enough_impressions": 3,
            "sensitivity": 0.8,
        },
    }
    pool = GREEDY | {"pool": {"kind": "explore", "share": 0.2, "graduate_at": 3}}
    results = abtest(small(world, a=GREEDY, b=pool), "a", "b")
    for design in "creator", "both":
        for metric in "active_creators", "items_published":
            bias = results.reading(design, metric)["bias"]
            assert clear_sign(results.truth[metric]) == 1
            assert abs(bias["mean"]) <= 3.5 * standard_error(bias), (design, metric)


def test_in_a_death_spiral_a_user_split_hides_the_gain_and_a_creator_split_inflates_it():
    world = {
        "seeds": 6,
        "days": 16,
        "switch_day": 2,
        "items.initial": 60,
        "items.initial_impressions": 500,
        "items.half_life_days": 20,  # Where items fade in days, greedy tries new ones anyway.
        "items.per_day": 40,
        "users.initial": 800,
        "feed.no_repeat_items": 20,
        "feed.refresh_minutes": 1440,
    }
    results = abtest(small(world, a=GREEDY, b=POOL), "a", "b")
    assert clear_sign(results.truth["clicks"]) == 1 and results.summary["warning"] is None
    assert clear_sign(results.reading("user", "clicks")["bias"]) == -1
    assert clear_sign(results.reading("creator", "clicks")["bias"]) == 1


def test_a_user_split_counts_the_users_whom_a_sign_up_question_drives_away():
    world = {
        "seeds": 8,
        "days": 2,
        "users": {"initial": 0, "signups_per_day": 400},
        "items.ctr": {"mean": 0.3, "spread": 0.0},
        "topics": {"taste_spread": 0.0},
        "onboarding": {"dropout": 0.5},
        "feed.refresh_minutes": 1440,
    }
    asking = GREEDY | {"newcomers": {"picked_topics": True}}
    results = abtest(small(world, a=GREEDY, b=asking), "a", "b")
    reading = results.reading("user", "clicks")
    assert clear_sign(reading["estimate"]) == -1
    assert abs(reading["bias"]["mean"]) < 3.5 * standard_error(reading["bias"])
    assert "either asked or not" in results.reading("creator", "clicks")["why_not"]


def test_what_a_design_cannot_measure_has_a_reason_and_no_number():
    results = abtest(small({"days": 1, "creators": {}}), "greedy", "random")
    reading = results.reading("user", "active_creators")
    assert (reading["estimate"], reading["bias"]) == (None, None)
    assert "both arms" in reading["why_not"]

    alone = abtest(small({"days": 1, "creators": {"initial": 1}}), "greedy", "random")
    assert {design for design, _, _ in readings(alone)} == {"user"}
    assert "too few creators (1)" in alone.reading("both", "clicks")["why_not"]


def test_a_world_without_new_items_reports_only_clicks_and_may_end_by_requests():
    world = {"days": None, "requests": 500, "items": {"ctr": [0.1, 0.9] * 10}, "feed.slots": 1}
    results = abtest(small(world), "random", "oracle")
    assert list(results.truth) == ["clicks"]
    assert results.truth["clicks"]["mean"] == pytest.approx(0.4 * 500, abs=4 * np.sqrt(500 * 0.34))


def test_an_a_a_test_changes_both_copies_in_mid_run():
    change = {"changes": [{"day": 2, "key": "policies.a.epsilon", "value": 1.0}]}
    results = abtest(small(change, a={"kind": "epsilon_greedy"}), "a", "a")
    assert results.truth["clicks"]["values"] == [0]
