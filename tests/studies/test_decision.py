"""The one rule by which every study chooses, and its words."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from worlds import small

import feedsim
from feedsim.scenario.study_tables import Limit
from feedsim.statistics import interval, series, signs_against
from feedsim.studies.compare.report import main_table
from feedsim.studies.decision import Contest, Evidence, decide, with_fresh_seeds
from feedsim.studies.goal import Goal
from feedsim.studies.verdict import Gain, in_words

WORLDS = np.array([900.0, 1100, 1000, 950, 1050])
NOISE = np.array([1.0, -1, 0, 2, -2])
"""Its mean has a 95% interval of ±1.96."""


def goal_with(*limits):
    return Goal.of(small({"objective.limits": list(limits)}))


PLAIN = goal_with()


def contest(clicks, gini=None, **more):
    options = {name: {"clicks": series(list(own))} for name, own in clicks.items()}
    for name, own in (gini or {}).items():
        options[name]["exposure_gini"] = series(list(own))
    return Contest(options, next(iter(options)), **more)


def judge(gains, *limits, gini=None):
    goal = goal_with(*limits)
    decision = decide(
        goal, contest({"old": WORLDS} | {n: WORLDS + g for n, g in gains.items()}, gini)
    )
    return decision, " ".join(in_words(decision, goal))


@pytest.mark.parametrize(
    ("gain", "recommended", "told"),
    [
        (30 + NOISE, "new", "Choose new, with 3.00% ±0.20 more clicks than old."),
        (30 + 20 * NOISE, None, "Not yet known: new cannot be told from the baseline, old."),
        (5 + NOISE, "old", "Keep old. new has 0.500% ±0.196 more clicks"),
        (9 + NOISE, None, "Not yet known: the gain may be under the 1% that matters."),
        (-5 + 20 * NOISE, None, "Not yet known"),
        (-30 + 10 * NOISE, "old", "Keep old. new has 3.00% ±1.96 fewer clicks"),
    ],
)
def test_a_change_needs_a_clear_gain_that_matters_and_keeping_needs_evidence(
    gain, recommended, told
):
    decision, words = judge({"new": gain})
    assert (decision["recommended"], words[: len(told)]) == (recommended, told)
    assert decision["settled"] == (recommended is not None) == (decision["seeds_needed"] is None)


def test_a_leader_does_not_borrow_the_clear_gain_of_another():
    decision, words = judge({"lucky": 60 + 40 * NOISE, "steady": 30 + NOISE})
    assert (decision["recommended"], decision["contenders"][0]) == ("steady", "lucky")
    assert "lucky may be better still, but its own gain is not clear." in words
    assert not decision["settled"]


@pytest.mark.parametrize("level", [0.795, 0.805])
def test_a_limit_that_is_straddled_is_undecided_whichever_side_the_mean_is_on(level):
    gini = {"old": 0.2 + NOISE / 100, "new": level + NOISE / 100}
    decision, words = judge({"new": 300 + NOISE}, "exposure_gini<0.8", gini=gini)
    assert (decision["recommended"], decision["undecided_limits"]) == (None, ["new"])
    assert decision["outside_limits"] == []
    assert words.startswith("Not yet known: whether new meets the limits is undecided.")


@pytest.mark.parametrize(
    ("level", "recommended", "told"),
    [(0.9, "new", "since old breaks a limit."), (0.81, None, "baseline, old,")],
)
def test_a_loss_is_accepted_only_if_the_baseline_clearly_breaks_a_limit(level, recommended, told):
    gini = {"old": level + NOISE / 100, "new": 0.2 + NOISE / 100}
    decision, words = judge({"new": -50 + NOISE}, "exposure_gini<0.8", gini=gini)
    assert (decision["recommended"], told in words) == (recommended, True)


def test_a_baseline_without_a_value_for_a_limit_is_no_reason_to_lose_clicks():
    gini = {"old": [None] * 5, "new": 0.2 + NOISE / 100}
    assert judge({"new": -50 + NOISE}, "exposure_gini<0.8", gini=gini)[0]["recommended"] is None
    assert judge({"new": 50 + NOISE}, "exposure_gini<0.8", gini=gini)[0]["recommended"] == "new"


@pytest.mark.parametrize(("factor", "recommended"), [(1.005, "new"), (1.01, None), (1.02, "old")])
def test_a_relative_limit_is_paired_by_seed(factor, recommended):
    # The worlds differ by far more than the limit's 1%.
    gini = {"old": WORLDS / 2000, "new": WORLDS / 2000 * (factor + NOISE / 1000)}
    decision, _ = judge({"new": 50 + NOISE}, "exposure_gini<=1.01*baseline", gini=gini)
    assert decision["recommended"] == recommended
    assert decision["limits"]["new"][0]["mean"] == pytest.approx(factor, abs=1e-3)


def test_the_baseline_never_breaks_a_relative_limit():
    decision, _ = judge({"new": 30 + NOISE}, "clicks>1.1*baseline")
    assert (decision["recommended"], decision["outside_limits"]) == ("old", ["new"])


@pytest.mark.parametrize(
    ("text", "bound"),
    [("ctr>=0.99*baseline", 0.99), (" ctr >= baseline * 99% ", 0.99), ("ctr>=baseline", 1)],
)
def test_relative_limits_are_read_as_people_write_them(text, bound):
    assert Limit.parse(text)[:4] == ("ctr", ">=", bound, True)


@pytest.mark.parametrize("bar", ["*baseline", "baseline-1", "baseline*2*baseline", "2*greedy", ""])
def test_other_bars_are_refused(bar):
    with pytest.raises(feedsim.InputError, match=r"0\.99\*baseline"):
        goal_with(f"ctr>={bar}")


def test_a_bar_that_every_seed_lies_on_is_met_only_with_an_equals_sign():
    gini = dict.fromkeys(["old", "new"], np.zeros(5))
    assert judge({"new": 30 + NOISE}, "exposure_gini<=0", gini=gini)[0]["recommended"] == "new"
    assert judge({"new": 30 + NOISE}, "exposure_gini<0", gini=gini)[0]["outcome"] == "nothing"


def test_two_equal_counts_prove_nothing():
    decision = decide(PLAIN, contest({"old": [20, 31], "new": [22, 33]}))
    assert decision["outcome"] == "unknown"


def test_advice_on_seeds_is_a_modest_step_that_the_command_accepts():
    two = contest({"old": [700, 760], "new": [1_050, 2_010]})
    assert 4 <= decide(PLAIN, two)["seeds_needed"] <= 8
    assert decide(PLAIN, replace(two, most_seeds=3))["seeds_needed"] == 3
    full = decide(PLAIN, replace(two, most_seeds=2))
    assert full["seeds_needed"] is None and "no more seeds" in in_words(full, PLAIN)[-1]


def test_the_verdict_the_tables_marks_and_the_interval_agree():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(400):
        count, seeds = rng.integers(2, 7), rng.integers(2, 8)
        gains = rng.choice([0, 5, 15, 40, -40], (count, 1))
        rows = 1000 + gains + rng.normal(size=(count, seeds)) * rng.choice([1, 5, 20], (count, 1))
        field = contest({str(name): row for name, row in enumerate(rows)})
        found = decide(PLAIN, field)
        signs = signs_against("0", {name: own["clicks"] for name, own in field.options.items()})
        base, gain = found["means"]["0"], found["gain"]
        winners = [n for n, sign in signs.items() if sign == 1 and found["means"][n] > 1.01 * base]
        assert (found["outcome"] == "change") == bool(winners)
        assert found["outcome"] != "change" or found["recommended"] in winners
        assert ("0" in found["contenders"]) == (1 not in signs.values())
        assert found["gain_is_clear"] == (gain["low"] >= 0 or gain["high"] <= 0)
        assert in_words(found, PLAIN)[0].startswith(
            {"change": "Choose", "keep": "Keep", "unknown": "Not yet known"}[found["outcome"]]
        )
        outcomes.add(found["outcome"])
    assert len(outcomes) == 3


@pytest.mark.parametrize("seeds", [2, 6])
def test_among_ten_equals_a_change_is_rare_and_the_leaders_interval_holds(seeds):
    rng, studies, wrong, missed = np.random.default_rng(seeds), 400, 0, 0
    for rows in rng.normal(1000, 50, size=(studies, 10, seeds)):
        evidence = Evidence(PLAIN, contest({str(name): row for name, row in enumerate(rows)}))
        gain = evidence.gain(evidence.candidate)
        wrong += evidence.outcome == "change"
        missed += not gain["low"] < 0 < gain["high"]
    assert max(wrong, missed) / studies < 0.05 + 2 * np.sqrt(0.05 * 0.95 / studies)


def test_none_of_many_winners_that_just_miss_a_limit_is_often_recommended():
    rng, studies, wrong, goal = np.random.default_rng(1), 300, 0, goal_with("exposure_gini<0.8")
    clicks = {"old": WORLDS} | {str(number): WORLDS + 300 + NOISE for number in range(9)}
    for _ in range(studies):
        gini = {name: rng.normal(0.2 if name == "old" else 0.8001, 0.02, 5) for name in clicks}
        wrong += Evidence(goal, contest(clicks, gini)).outcome == "change"
    assert wrong / studies < 0.05 + 2 * np.sqrt(0.05 * 0.95 / studies)


def test_a_table_marks_the_limits_and_the_choice_as_the_decision_has_them(invented):
    clicks = {
        n: (WORLDS + g + NOISE * g / 50)[:, None]
        for n, g in zip("abcd", [0, 50, 90, 99], strict=True)
    }
    starved = {
        n: level + NOISE / 100 for n, level in zip("abcd", [0.1, 0.1, 0.5, 0.9], strict=True)
    }
    values = {"objective.limits": ["starved_share<50%"]}
    results = invented(clicks, values=values, starved_share=starved)
    rows = main_table(results).rows
    assert [row[3].text for row in rows] == ["10%", "10%", "? 50%", "! 90%"]
    assert [row[0].text for row in rows if row[0].tone == "strong"] == ["b"]
    decision = results.summary["decision"]
    assert (decision["recommended"], decision["undecided_limits"]) == ("b", ["c"])


@pytest.mark.parametrize(
    "marker",
    [{"baseline_matches_log": False}, {"caveat": "No baseline matches the log, so the gains..."}],
)
@pytest.mark.parametrize(
    "command",
    [
        "run w.toml",
        "tune w.toml --trials 2",
        "abtest w.toml random greedy",
        "sweep w.toml --maximize clicks --vary policies.greedy.random_traffic=0,0.1",
    ],
)
def test_no_study_recommends_where_no_baseline_matched_the_log(cli, tmp_path, marker, command):
    values = {"days": 2, "seeds": 3, "items": {"ctr": [0.9, 0.1], "initial_impressions": 99}}
    policies = {"random": {"kind": "random"}, "greedy": {"kind": "greedy"}}
    scenario = small(values | {"feed.slots": 1}, **policies)
    (tmp_path / "w.toml").write_text(tomli_w.dumps(tomllib.loads(scenario.to_toml()) | marker))
    printed = cli(f"{command} --jobs 1 --no-plots").out
    assert "Nothing can be recommended" in printed and "Choose" not in printed
    mended = cli(f"{command} --jobs 1 --no-plots --set baseline_matches_log=true").out
    assert "Choose greedy" in mended


def test_finalists_on_fresh_seeds_do_not_settle_what_the_other_options_leave_open():
    goal, level = goal_with("exposure_gini<0.8"), NOISE / 100
    clicks = {"old": WORLDS, "safe": WORLDS + 30 + NOISE, "bold": WORLDS + 300 + NOISE}
    grid = contest(clicks, {"old": 0.2 + level, "safe": 0.2 + level, "bold": 0.8 + level})
    fresh = {name: grid.options[name] for name in ("old", "safe")}
    decision = with_fresh_seeds(goal, grid, fresh)
    assert (decision["recommended"], decision["undecided_limits"]) == ("safe", ["bold"])
    assert "bold may be better still, but it may break a limit." in in_words(decision, goal)
    assert decision["seeds_needed"]

    fresh["safe"] = fresh["safe"] | {"clicks": series(list(WORLDS - 30 + NOISE))}
    assert with_fresh_seeds(goal, grid, fresh)["outcome"] == "unknown"


def test_a_choice_that_only_the_growth_loop_bears_out_says_so():
    decision, _ = judge({"new": 60 + NOISE})
    first, *_ = in_words(decision, PLAIN, direct=Gain(interval(list(20 + 20 * NOISE)), 1000))
    assert first.startswith("Choose new, with 6.00%") and "rests on the growth loop" in first


def test_a_relative_limit_without_values_keeps_nothing():
    gini = dict.fromkeys(["old", "new"], [None] * 5)
    decision, words = judge({"new": 60 + NOISE}, "exposure_gini<=baseline", gini=gini)
    assert decision["recommended"] is None and "no value of" in words


def test_a_choice_against_an_oracle_baseline_without_a_value_says_that_no_gain_is_known():
    field = contest({"seer": [None] * 5, "new": WORLDS}, rivals=["new"], oracles=["seer"])
    assert in_words(decide(PLAIN, field), PLAIN) == [
        "Choose new. Its gain over seer cannot be measured.",
        "There is no value of clicks for seer.",
    ]
