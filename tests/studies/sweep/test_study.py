"""Winners, crossovers and the best setting, in worlds whose answers are known."""

import re

import numpy as np
import pytest
from worlds import small

import feedsim
from feedsim.cli.options import GoalOptions
from feedsim.statistics import clear_sign, estimate
from feedsim.studies.sweep.analysis import SweepView
from feedsim.studies.sweep.grid import with_request
from feedsim.studies.sweep.study import run_sweep
from feedsim.studies.sweep.verdict import verdict

# One known gem among duds, so that CTR falls from 0.9 by 0.6 times the random share.
GEM = {
    "days": 2,
    "seeds": 4,
    "items": {"ctr": [0.9, 0.1, 0.1, 0.1], "initial_impressions": 1000},
    "feed": {"slots": 1, "refresh_minutes": 1440},
}
SHARE = "policies.own.random_traffic"


@pytest.fixture
def sweep(tmp_path):
    def run(*vary, values=None, choose=(), **request):
        fixed = {"kind": "greedy", "random_traffic": 0.5}
        scenario = small(GEM | (values or {}), fixed=fixed, own={"kind": "greedy"})
        swept = GoalOptions(**request).applied_to(with_request(scenario, vary, choose), "sweep")
        summary = run_sweep(swept, out=tmp_path, jobs=1).summary
        return summary, " ".join(verdict(SweepView(summary, scenario))), scenario

    return run


def test_the_crossover_lies_where_the_two_policies_cross(sweep):
    summary, words, _ = sweep(f"{SHARE}=1,0,0.3,0.7")
    (crossover,) = summary["flips"]
    assert (crossover["between"], crossover["winners"]) == ([0.3, 0.7], ["own", "fixed"])
    assert crossover["clear"]
    assert "from own to fixed as the share of random requests goes from 0.3 to 0.7" in words
    assert summary["answers"] == []


def test_the_best_meets_the_limit_and_is_confirmed_on_fresh_seeds(sweep):
    summary, words, scenario = sweep(
        f"{SHARE}=0,0.2,0.201,1", maximize="clicks", limits=["ctr<85%"]
    )
    (answer,) = summary["answers"]
    assert (answer["tried"], answer["qualified"]) == (5, 4)  # `fixed` counts once.
    assert {best["settings"][SHARE] for best in answer["best"]} == {0.2, 0.201}
    assert words.startswith("Choose own (share of random requests 0.2")
    assert (
        "own (share of random requests 0.2" in words.partition("than fixed.")[2]
        and "wins" not in words
    )

    trial = answer["confirmation"]
    assert trial["seeds"] == [4, 5, 6, 7]
    fresh = feedsim.run(scenario.changed(answer["best"][0]["settings"] | {"seed": 4}), jobs=1)
    assert trial["metrics"]["clicks"] == fresh.estimate("own", "clicks")
    assert answer["recommended"] == answer["best"][0]
    assert answer["decision"]["gain"] == pytest.approx(trial["metrics"]["clicks"]["vs_baseline"])


def test_a_best_that_met_its_limit_by_luck_is_not_recommended(sweep):
    own = small(GEM | {"seeds": 8}, own={"kind": "greedy"})
    ctr = feedsim.run(own, jobs=1).estimate("own", "ctr")["values"]
    first, fresh = sum(ctr[:4]) / 4, sum(ctr[4:]) / 4
    limit = f"ctr{'<' if first < fresh else '>'}{(first + fresh) / 2}"
    summary, words, _ = sweep(f"{SHARE}=0", limits=[limit])
    assert summary["answers"][0]["recommended"] is None
    assert words.startswith("Not yet known: whether own (share of random requests 0) meets")


def test_a_tie_with_the_baseline_is_told_first_and_by_name(sweep):
    tie = "policies.own.epsilon=0.499,0.5,0.501,0.502,0.503,0.504"
    values = {"users.initial": 60, "policies.own.kind": "epsilon_greedy"}
    summary, words, _ = sweep(tie, values=values, maximize="clicks")
    assert re.match(r"Not yet known: own \(.*?\) cannot be told from the baseline, fixed", words)
    assert summary["answers"][0]["decision"]["recommended"] is None


def test_without_an_objective_a_baseline_that_the_grid_changes_is_never_kept(sweep):
    _, words, _ = sweep("policies.fixed.random_traffic=0.8,0.9", values={SHARE: 1})
    assert words.startswith("fixed does best with share of random requests 0.8.")
    assert "Keep" not in words and "Next: --maximize clicks" in words


@pytest.mark.parametrize(
    ("shares", "choice"),
    [("0.8,0.9", "fixed as written"), ("0.9,0.5", "fixed (random_traffic 0.5)"), ("0.9,0.1", None)],
)
def test_where_the_grid_changes_the_baseline_the_one_to_beat_is_as_written(sweep, shares, choice):
    summary, words, _ = sweep(
        f"policies.fixed.random_traffic={shares}", values={SHARE: 0.7}, maximize="clicks"
    )
    assert summary["answers"][0]["decision"]["recommended"] == (
        choice or "fixed (random_traffic 0.1)"
    )
    opening = f"Keep {choice}." if choice else "Choose fixed (random_traffic 0.1)"
    assert words.startswith(opening.replace("random_traffic", "share of random requests"))


def test_a_relative_limit_binds_a_sweep(sweep):
    summary, _, _ = sweep(f"{SHARE}=0,0.3,0.9", maximize="clicks", limits=["ctr<=1.35*baseline"])
    assert summary["answers"][0]["recommended"]["settings"] == {SHARE: 0.3}


def test_the_tables_marks_allow_for_every_setting_in_the_world(sweep):
    summary, _, scenario = sweep(f"{SHARE}=0.1,0.2,0.3,0.4")
    base = summary["cells"][0]["policies"]["fixed"]["clicks"]["values"]
    for number, cell in enumerate(summary["cells"]):
        # The first is clear alone, with a p-value of 0.03, and the rest are noise.
        gaps = [4, 10, 14, 20] if number == 0 else [number, -number, 9, -9]
        cell["policies"]["own"]["clicks"] = estimate(list(np.add(base, gaps)), base)
    view = SweepView(summary, scenario)
    assert clear_sign(view.cells[0]["policies"]["own"]["clicks"]["vs_baseline"]) == 1
    assert view.signs(view.cells[0])["own"] == 0
    assert "fixed" in view.cells[0]["leaders"]


def test_it_says_when_none_qualifies(sweep):
    summary, words, _ = sweep(f"{SHARE}=0.1,1", limits=["ctr>0.99"])
    (answer,) = summary["answers"]
    assert (answer["best"], answer["confirmation"]) == ([], None)
    assert answer["nearest"]["settings"] == {SHARE: 0.1}
    assert words.startswith("No policy meets the limits. The nearest is own (share of")
    assert "random requests 0.1), with CTR at" in words


def test_a_metric_without_a_value_meets_no_limit(sweep):
    summary, words, _ = sweep(f"{SHARE}=0", limits=["starved_share<10%"])
    assert "no value of starved new items" in words
    assert summary["answers"][0]["qualified"] == 0


def test_each_world_gets_its_own_answer(sweep):
    summary, _, _ = sweep("users.initial=100,400", f"{SHARE}=0,1", minimize="clicks")
    found = [(answer["where"], answer["best"][0]["settings"]) for answer in summary["answers"]]
    assert found == [({"users.initial": users}, {SHARE: 1}) for users in (100, 400)]


def test_a_world_key_can_be_chosen_but_never_the_oracle(sweep):
    oracle = {"policies.oracle.kind": "oracle", SHARE: 0.2}
    summary, _, _ = sweep("users.initial=100,400", values=oracle, choose=["users.initial"])
    ((best,),) = [answer["best"] for answer in summary["answers"]]
    assert (best["policy"], best["settings"]) == ("own", {"users.initial": 400})


def test_the_trade_off_compares_the_first_and_last_days_after_the_switch(sweep):
    spans = {"short_term_days": 1, "long_term_days": 2}
    values = {"days": 5, "switch_day": 1, "seeds": 1, "sweep.trade_off": spans}
    summary, _, scenario = sweep(f"{SHARE}=0", values=values)
    daily = feedsim.run(scenario, jobs=1).daily
    own, fixed = (daily.filter(policy=name)["clicks"] for name in ("own", "fixed"))
    found = summary["cells"][0]["trade_off"]["own"]
    assert found["short_term"]["mean"] == pytest.approx(own[1] / fixed[1] - 1)
    assert found["long_term"]["mean"] == pytest.approx(own[3:].sum() / fixed[3:].sum() - 1)


def test_the_verdict_is_about_the_swept_setting_though_another_policy_leads(sweep):
    _, said, _ = sweep(f"{SHARE}=0.9,0.6,0.7")
    assert said.startswith("Keep fixed. Its best rival, own (share of random requests 0.6), has")


def test_a_setting_of_the_world_is_told_by_what_it_changes(sweep):
    _, said, _ = sweep("users.visits_per_day=1,2", "metrics.newcomer_days=2,3")
    assert "newcomer days changes nothing." in said
    assert re.search(r"from 1 to 2, the change in fixed's clicks is \+(9\d|10\d)", said)


@pytest.mark.parametrize("aim", [{}, {"maximize": "clicks"}])
def test_the_verdict_leaves_out_an_axis_that_has_one_value(sweep, aim):
    bundle = {"vary": {"size": ["few"]}, "bundles": {"size": {"few": {"users.initial": 200}}}}
    axes = "size=few", "users.visits_per_day=1", f"{SHARE}=0,1"
    _, words, _ = sweep(*axes, values={"sweep": bundle}, **aim)
    assert words.startswith("Choose own")
    assert words.endswith("random requests goes from 0 to 1.")


def test_several_worlds_get_one_piece_of_advice_on_seeds(sweep):
    _, words, _ = sweep("users.initial=50,60", f"{SHARE}=0", values={"seeds": 1}, maximize="clicks")
    assert words.startswith("Where the starting number of users is 50: Not yet known")
    assert words.count("Next:") == 1 and words.endswith("It may take 5 or more.")


def test_a_sweep_without_an_objective_takes_the_scenarios(sweep):
    summary, _, _ = sweep(f"{SHARE}=0,0.9", values={"objective.minimize": "ctr"})
    assert summary["answers"][0]["best"][0]["settings"] == {SHARE: 0.9}
