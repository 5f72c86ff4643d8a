"""Winners, flips and the best setting, in worlds whose answers are known."""

import re

import pytest
from worlds import small

import feedsim
from feedsim.studies.options import GoalOptions
from feedsim.studies.sweep.flips import changes
from feedsim.studies.sweep.request import with_request
from feedsim.studies.sweep.study import run_sweep
from feedsim.studies.sweep.verdict import verdict
from feedsim.studies.sweep.view import SweepView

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
        swept = GoalOptions(**request).set_on(with_request(scenario, vary, choose), "sweep")
        summary = run_sweep(swept, out=tmp_path, jobs=1).summary
        return summary, " ".join(verdict(SweepView(summary, scenario))), scenario

    return run


@pytest.mark.parametrize(
    ("leaders", "expected"),
    [
        (["a", "a", "b"], [(1, 2, True)]),
        (["a", "ab", "ba", "b"], [(0, 3, True)]),
        (["a", "ba", "a"], [(0, 1, False), (1, 2, False)]),
        (["a", "b", "c"], [(0, 1, True), (1, 2, True)]),
        (["ab", "b"], [(0, 1, False)]),
        (["a", "ab"], []),
    ],
)
def test_a_change_is_clear_only_if_each_end_beats_the_other(leaders, expected):
    assert list(changes(leaders)) == expected


def test_the_flip_lies_where_the_two_policies_cross(sweep):
    summary, words, _ = sweep(f"{SHARE}=1,0,0.3,0.7")
    (flip,) = summary["flips"]
    assert (flip["between"], flip["winners"], flip["clear"]) == ([0.3, 0.7], ["own", "fixed"], True)
    assert "from own to fixed between random_traffic 0.3 and 0.7" in words
    assert summary["answers"] == []


def test_the_best_meets_the_limit_and_is_confirmed_on_fresh_seeds(sweep):
    summary, words, scenario = sweep(
        f"{SHARE}=0,0.2,0.201,1", maximize="clicks", limits=["ctr<85%"]
    )
    (answer,) = summary["answers"]
    assert (answer["tried"], answer["qualified"]) == (5, 4)  # `fixed` counts once.
    assert {best["settings"][SHARE] for best in answer["best"]} == {0.2, 0.201}
    assert "cannot be told apart" in words

    trial = answer["confirmation"]
    assert trial["seeds"] == [4, 5, 6, 7]
    fresh = feedsim.run(scenario.changed(answer["best"][0]["settings"] | {"seed": 4}), jobs=1)
    assert trial["metrics"]["clicks"] == fresh.estimate("own", "clicks")
    assert trial["within_limits"]


def test_a_best_that_met_its_limit_by_luck_is_not_confirmed(sweep):
    own = small(GEM | {"seeds": 8}, own={"kind": "greedy"})
    ctr = feedsim.run(own, jobs=1).estimate("own", "ctr")["values"]
    first, fresh = sum(ctr[:4]) / 4, sum(ctr[4:]) / 4
    limit = f"ctr{'<' if first < fresh else '>'}{(first + fresh) / 2}"
    summary, words, _ = sweep(f"{SHARE}=0", limits=[limit])
    assert summary["answers"][0]["best"][0]["borderline"] == ["ctr"]
    assert "NOT confirmed" in words


def test_it_says_when_none_qualifies(sweep):
    summary, words, _ = sweep(f"{SHARE}=0.1,1", limits=["ctr>0.99"])
    (answer,) = summary["answers"]
    assert (answer["best"], answer["confirmation"]) == ([], None)
    assert answer["nearest"]["settings"] == {SHARE: 0.1}
    assert "None of the 3 settings meets the limits" in words


def test_a_metric_without_a_value_meets_no_limit(sweep):
    summary, words, _ = sweep(f"{SHARE}=0", limits=["starved_share<10%"])
    assert "starved_share has no value" in words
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
    assert said.startswith("own does best with random_traffic 0.6.")
    assert "The worst is random_traffic 0.9" in said
    assert "leads" not in said


def test_a_setting_of_the_world_is_told_by_what_it_changes(sweep):
    _, said, _ = sweep("users.visits_per_day=1,2", "metrics.newcomer_days=2,3")
    assert "newcomer_days changes nothing." in said
    assert re.search(r"2 in place of 1, the change in fixed's clicks is \+(9\d|10\d)", said)


def test_a_sweep_without_an_objective_takes_the_scenarios(sweep):
    summary, _, _ = sweep(f"{SHARE}=0,0.9", values={"objective.minimize": "ctr"})
    assert summary["answers"][0]["best"][0]["settings"] == {SHARE: 0.9}
