"""Tuning, in worlds whose best settings are known."""

import json
from pathlib import Path

import polars as pl
import pytest
from worlds import small

import feedsim
from feedsim.scenario.loading import bundled
from feedsim.studies.tune.study import TuneStudy

PEAKED = """
import math
import numpy as np
import feedsim


class Peaked(feedsim.Ranker):
    '''Shows the best item less often, the further `width` is from 3. `idle` does nothing.'''

    class Settings(feedsim.Settings):
        width: float = feedsim.setting(1.0, "", gt=0, tune=(0.1, 100))
        idle: int = 10
        left: float = feedsim.setting(0.5, "", tune=False)
        name: str = "x"

    personal = False
    default_prior = None

    def score(self, requests, items):
        if self.settings.idle == 13:
            raise ValueError("unlucky")
        return items.id == 0

    @property
    def random_slot_share(self):
        return min(abs(math.log(self.settings.width / 3)) / 4, 1)
"""
# CTR falls from 0.9 by 0.6 times the share of random slots.
GEM = {"days": 2, "seeds": 3, "users.initial": 500, "feed": {"slots": 1, "refresh_minutes": 1440}}
GEM |= {"items": {"ctr": [0.9, 0.1, 0.1, 0.1], "initial_impressions": 1000}}
QUICK = "--jobs 1 --no-plots"


@pytest.fixture
def world():
    Path("p.py").write_text(PEAKED)
    policies = {"even": {"kind": "random"}, "mine": {"kind": "p.py:Peaked"}}
    policies["noisy"] = {"kind": "epsilon_greedy", "epsilon": 0.4, "prior": "none"}
    Path("world.toml").write_text((scenario := small(GEM, **policies)).to_toml())
    return scenario


def test_each_gets_equal_trials_and_comes_near_its_best(world):
    results = feedsim.tune(world, 16, jobs=1)
    mine, noisy = (results.tuning["policies"][name] for name in ("mine", "noisy"))
    assert list(results.tuning["policies"]) == ["mine", "noisy"]
    for policy in mine, noisy:
        assert len({str(trial["values"]) for trial in policy["trials"]}) == 16
        assert policy["as_written"]["sign"] == -1
    assert 2.3 < results.scenario.policies["mine"].ranker.settings.width < 3.9
    assert not set(results.tuning["seeds"]) & set(range(10_000))

    width, idle = mine["settings"].values()
    assert (width["edge"], [move["sign"] for move in width["moves"]]) == (None, [-1, -1])
    assert {move["change"]["mean"] for move in idle["moves"]} == {0}
    assert noisy["settings"]["epsilon"]["edge"] == "low"
    assert "the share of random slots of noisy (low end)" in " ".join(results.report().verdict)


def test_tuned_toml_gives_the_numbers_that_were_reported(world, cli):
    done = cli(f"tune world.toml --trials 4 {QUICK} --out o")
    assert (done.status, max(map(len, done.out.splitlines())) <= 80) == (0, True)
    assert cli("report o").out in done.out
    assert Path("o/tuning.png").exists()
    assert len(pl.read_csv("o/trials.csv")) == 4 * 2 + 4
    Path("p.py").unlink()
    again = json.loads(cli(f"run o/tuned.toml {QUICK} --json").out)
    saved = feedsim.open_results("o").summary
    assert (again["policies"], again["decision"]) == (saved["policies"], saved["decision"])


def test_the_objective_and_its_limits_steer_the_search(world, cli):
    goal = "--minimize ctr --limit ctr>60% --fixed mine --range policies.noisy.epsilon=0..1"
    found = json.loads(cli(f"tune world.toml --trials 12 {goal} {QUICK} --json").out)
    assert list(found["tuning"]["policies"]) == ["noisy"]
    assert 0.38 < found["tuning"]["policies"]["noisy"]["settings"]["epsilon"]["chosen"] <= 0.52
    assert found["decision"]["outside_limits"] == ["even"]


def test_a_trial_that_fails_is_told_and_the_rest_go_on(world, cli):
    ranges = "--range policies.mine.idle=12,13 --range policies.mine.width=off --fixed noisy"
    done = cli(f"tune world.toml --trials 6 {ranges} {QUICK} --out o")
    assert (done.status, "1 of mine's trials failed" in done.out) == (0, True)
    page = Path("o/report.html").read_text("utf-8")
    assert "unlucky" in page and "hold only 2 different trials" in page


@pytest.mark.parametrize(
    ("option", "told"),
    [
        ("--range policies.noisy.epsilon=0..2", "must be at most 1"),
        ("--range policies.noisy.epsilon=2..1", "must be a range"),
        ("--range policies.noisy.epsilon=a..b", "must be a range"),
        ("--range policies.noisy.epsilon=0.1...2", "three dots"),
        ("--range policies.noisy.epsilom=0..1", "Did you mean epsilon"),
        ("--range policies.nosy.epsilon=0..1", "Did you mean noisy"),
        ("--range feed.slots=1..3", "is no setting to tune"),
        ("--range policies.mine.name=1..3", "must be text"),
        ("--fixed nosy", "Did you mean noisy"),
        ("--fixed noisy --fixed mine", "No policy has a setting to tune"),
        ("--maximize click", "Did you mean clicks"),
        ("--trials 5000", "at most 1,000"),
    ],
)
def test_mistakes_are_told_before_anything_runs(world, cli, option, told):
    done = cli(f"tune world.toml {option}")
    assert (done.status, told in done.err) == (2, True), done.err
    assert not Path("outputs").exists()


def test_trials_meet_the_tuned_baselines_past_and_a_reference_follows_its_policy():
    pool = {"kind": "greedy", "pool": {"graduate_at": 20}}
    scenario = small(
        {"days": 4, "switch_day": 2, "seeds": 2, "warm_up": {"days": 1, "policy": "base"}},
        base={"kind": "epsilon_greedy", "epsilon": 0.5},
        pool=pool,
        early=pool | {"switch_day": 0},
    )
    results = feedsim.tune(scenario, 6, jobs=1)
    tuned = results.scenario
    assert tuned.policies["base"].ranker.settings.epsilon < 0.5
    assert tuned.warm_up_policy.ranker.settings.epsilon == 0.5
    assert tuned.policies["early"].pool == tuned.policies["pool"].pool
    direct = feedsim.run(tuned.changed({"seed": results.tuning["seeds"][0]}), jobs=1)
    for name, policy in results.tuning["policies"].items():
        (chosen,) = (trial for trial in policy["trials"] if trial["chosen"])
        assert chosen["means"]["clicks"] == direct.estimate(name, "clicks")["mean"]


def test_a_policy_that_cannot_meet_the_limits_is_not_weakened_for_them(world):
    goal = {"objective.limits": ["ctr<1%"], "tune.fixed": ["mine"]}
    results = feedsim.tune(world.changed(goal), 6, jobs=1)
    trials = results.tuning["policies"]["noisy"]["trials"]
    assert max(trials, key=lambda trial: trial["means"]["clicks"])["chosen"]
    assert results.decision["best"] == []


def test_a_retuned_baseline_is_not_told_to_stay_as_it_is(world):
    results = feedsim.tune(world.comparing(["noisy", "even"]), 6, jobs=1)
    written = feedsim.run(world, jobs=1).estimate("noisy", "clicks")["mean"]
    gain = results.estimate("noisy", "clicks")["mean"] / written - 1
    first, second, *_ = results.report().verdict
    assert first.startswith(f"Retune noisy, for {gain:.1%}") and "than noisy as written" in first
    assert second.startswith("With that done: Keep noisy.")
    assert "Not tuned, being fixed or without settings: even" in results.report().scope


def test_a_change_that_overrides_a_tuned_setting_is_told(world):
    change = {"day": 1, "key": "policies.noisy.epsilon", "value": 0.9}
    report = feedsim.tune(world.changed({"changes": [change]}), 2, jobs=1).report()
    assert "it was tuned only until then" in " ".join(report.verdict)
    assert "From day 1, the share of random slots is 0.9." in report.html()


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_scenario_can_be_tuned_as_it_stands(name):
    assert TuneStudy(feedsim.load(name)).name == f"{name}_tuning"


JITTER = """
import feedsim


class Jitter(feedsim.Ranker):
    # The setting picks only the random numbers.

    class Settings(feedsim.Settings):
        idle: int = feedsim.setting(500, "", tune=(1, 1000))

    default_prior = None

    def score(self, requests, items):
        return self.rng.random(len(items.id) + self.settings.idle)[-len(items.id) :]
"""


def test_a_setting_that_only_picks_the_random_numbers_stays_as_written():
    Path("j.py").write_text(JITTER)
    world, changed, checked = small(GEM, mine={"kind": "j.py:Jitter"}), 0, 0
    for seed in range(0, 800, 100):
        results = feedsim.tune(world.changed({"seed": seed, "users.initial": 100}), 8, jobs=1)
        changed += results.scenario.policies["mine"].ranker.settings.idle != 500
        checked += results.tuning["policies"]["mine"]["final"] is not None
    # Each tuning errs one time in 40, so two of eight would come one time in 60.
    assert changed <= 1 and checked >= 4
    assert not set(results.tuning["final_seeds"]) & set(results.tuning["seeds"])


@pytest.mark.parametrize(("asked", "allowed"), [("0.6..0.9", (0.6, 0.7)), ([0.9, 0.7], (0.7, 0.7))])
def test_it_chooses_only_within_what_was_asked_for(world, asked, allowed):
    tune = {"fixed": ["mine"], "ranges": {"policies.noisy.epsilon": asked}}
    results = feedsim.tune(world.changed({"tune": tune}), 4, jobs=1)
    assert allowed[0] <= results.scenario.policies["noisy"].ranker.settings.epsilon <= allowed[1]
    assert "noisy does clearly better as written" in " ".join(results.report().verdict)


def test_no_rival_wins_against_a_baseline_that_its_range_has_weakened():
    policies = {
        name: {"kind": "epsilon_greedy", "epsilon": epsilon, "prior": "none"}
        for name, epsilon in {"live": 0.1, "rival": 0.4}.items()
    }
    tune = {"fixed": ["rival"], "ranges": {"policies.live.epsilon": "0.8..1"}}
    results = feedsim.tune(small(GEM | {"tune": tune}, **policies), 3, jobs=1)
    assert results.estimate("rival", "clicks")["vs_baseline"]["low"] > 0
    decision = results.summary["decision"]
    assert (decision["outcome"], decision["recommended"]) == ("keep", None)
    assert results.report().verdict[0].startswith("Keep live as written.")


def test_a_relative_limit_is_a_multiple_of_the_scenarios_baseline(world):
    # The baseline's CTR is 0.3, so the bar is 0.75, which an epsilon of 0.25 just meets.
    values = {"objective.limits": ["ctr<=2.5*baseline"], "tune.fixed": ["mine"], "seeds": 8}
    values |= {"policies.noisy.epsilon": 0.9, "tune.ranges": {"policies.noisy.epsilon": "0..1"}}
    results = feedsim.tune(world.changed(values), 12, jobs=1)
    assert 0.25 < results.scenario.policies["noisy"].ranker.settings.epsilon < 0.55


def test_a_clear_retuning_is_told_first_though_a_rival_is_undecided():
    live = {"kind": "epsilon_greedy", "epsilon": 0.9, "prior": "none"}
    tune = {"fixed": ["rival"], "ranges": {"policies.live.epsilon": [0.9, 0.3]}}
    values = GEM | {"tune": tune, "users.initial": 60}
    results = feedsim.tune(
        small(values, live=live, rival={"kind": "greedy", "random_traffic": 0.3}), 2, jobs=1
    )
    first, second, *_ = results.report().verdict
    assert first.startswith("Retune live, for") and "Not yet known" in second
    assert results.summary["tuning"]["retuning"]["recommended"] == "live"
