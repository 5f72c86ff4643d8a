"""`--seeds auto` stops once the answer is known, and looking again does not make it wrong."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom
from worlds import small

import feedsim
from feedsim.runner import execute
from feedsim.statistics import count_known, padded, series
from feedsim.studies.decision import Contest
from feedsim.studies.goal import Goal
from feedsim.studies.race import Race
from feedsim.studies.verdict import in_words

QUICK = "--jobs", 1, "--no-plots"


def raced(gains, rng, *limits, gini=None, negligible=0.01, noise=10):
    """Race options whose clicks are 1,000 plus these gains, with noise and the luck of the seed."""
    goal = Goal.of(small({"objective.limits": list(limits), "objective.negligible": negligible}))
    race, worlds = Race.up_to(100), rng.normal(1000, 100, 100)
    values = {
        name: {
            "clicks": worlds + rng.normal(gain, noise, 100),
            "exposure_gini": rng.normal((gini or {}).get(name, 0.3), 0.01, 100),
        }
        for name, gain in ({"old": 0} | gains).items()
    }
    for count in race.schedule:
        ran = dict.fromkeys(values, count) | {n: stop["seeds"] for n, stop in race.stopped.items()}
        options = {
            name: {m: series(padded(list(own[m][: ran[name]]), count)) for m in own}
            for name, own in values.items()
        }
        race.look(goal, contest := Contest(options, "old", most_seeds=count))
        if race.settled:
            break
    decision = race.decide(goal, contest)
    return race, decision, " ".join(in_words(decision, goal))


def test_looking_again_and_again_does_not_turn_luck_into_a_change():
    # Tests at 5% at every look would choose the twin in about one race in ten.
    rng, races = np.random.default_rng(1), 150
    chosen = [raced({"twin": 0}, rng, negligible=1e-9)[1]["recommended"] for _ in range(races)]
    assert chosen.count("twin") <= binom.ppf(0.99, races, 0.025)


def test_options_stop_as_they_are_ruled_out_and_the_close_ones_go_on():
    gains = {"best": 200, "close": 196, "fair": 60, "poor": -80, "unfair": 300}
    rng, gini = np.random.default_rng(2), {"unfair": 0.9}
    race, decision, words = raced(gains, rng, "exposure_gini<0.5", gini=gini, negligible=1e-3)
    reasons = {name: stop["reason"] for name, stop in race.stopped.items()}
    assert reasons == {"fair": "beaten", "poor": "no gain", "unfair": "limit", "old": "beaten"}
    assert max(stop["seeds"] for stop in race.stopped.values()) < decision["seeds"]
    assert (decision["settled"], decision["recommended"]) == (True, "best")
    assert decision["gain"]["low"] < 200 < decision["gain"]["high"]
    assert "Outside the limit (exposure Gini < 0.500): unfair." in words
    assert decision["outside_limits"] == ["unfair"]


def test_an_option_that_may_break_a_limit_puts_no_other_out():
    gains, gini = {"risky": 300, "safe": 100}, {"risky": 0.503}
    _, decision, _ = raced(gains, np.random.default_rng(3), "exposure_gini<0.5", gini=gini)
    assert decision["recommended"] == "safe"


def test_the_baseline_is_kept_once_every_change_is_ruled_out():
    _, decision, words = raced({"same": 0, "worse": -100}, np.random.default_rng(4))
    assert (decision["settled"], decision["recommended"]) == (True, "old")
    assert words.startswith("Keep old. Its best rival, same,")


def test_an_oracles_gain_is_not_taken_against_seeds_that_it_did_not_run():
    old = [100, 101, 99, 100, 300, 300]
    values = {"old": old, "twin": old[::-1], "oracle": padded([200, 200, 200, 200], 6)}
    options = {name: {"clicks": series(values[name])} for name in values}
    goal, contest = Goal.of(small()), Contest(options, "old", ["old", "twin"], ["oracle"])
    lines = in_words(Race.up_to(6).decide(goal, contest), goal)
    # It doubles the clicks on its own seeds, which would read as 60% of the mean of all six.
    assert "oracle reads the truth, so it is only a bound." in lines


@pytest.fixture
def field():
    """A scenario file with a hopeless policy, and two good ones that are hard to tell apart."""
    policies = {
        "greedy": {"kind": "greedy"},
        "random": {"kind": "random"},
        "thompson": {"kind": "thompson"},
        "ucb": {"kind": "bayes_ucb", "pool": {"kind": "tiered", "share": 0.01}},
    }
    scenario = small({"days": 3, "seeds": 2, "switch_day": 1, "users.initial": 1000}, **policies)
    Path("field.toml").write_text(scenario.to_toml())
    return scenario


def test_a_race_has_the_numbers_of_a_plain_run_on_any_number_of_workers(cli, field):
    done = cli("run field.toml --seeds auto --max-seeds 12 --out o --log", *QUICK)
    results, plain = feedsim.open_results("o"), feedsim.run(field, seeds=12, jobs=1)
    assert results.seeds_of("random") < results.scenario.seeds == 12
    assert "Out: random" in done.err and "reached its limit of 12 seeds" in " ".join(
        done.out.split()
    )
    for name in field.policies:
        own, count = results.estimate(name, "clicks")["values"], results.seeds_of(name)
        assert own == padded(plain.estimate(name, "clicks")["values"][:count], 12)
        assert pl.read_parquet("o/log.parquet").filter(policy=name)["seed"].n_unique() == count
    pair = results.compare("thompson", "random", "clicks").row(0, named=True)
    assert pair["value"] - pair["against"] == pytest.approx(pair["difference"])
    raced, fixed = (of.compare("thompson", "greedy", "clicks") for of in (results, plain))
    assert raced["low"][0] < fixed["low"][0] < fixed["high"][0] < raced["high"][0]
    assert results.decision == results.summary["decision"]
    assert not results.decision["settled"]
    assert list(results.balanced.scenario.policies) == ["greedy", "thompson", "ucb"]
    assert "main" in feedsim.figures(results)
    assert (
        feedsim.run(field, max_seeds=12, jobs=2).summary["policies"] == results.summary["policies"]
    )
    assert set(json.loads(cli("trace o --item 3 --seed 11 --json --jobs 1").out)["policies"]) == {
        "greedy", "thompson", "ucb",
    }  # fmt: skip


def test_ctrl_c_gives_the_answer_so_far_and_the_race_resumes(cli, field, monkeypatch):
    command = "run field.toml --max-seeds 8 --json", *QUICK
    whole, perform = cli(*command), execute.perform

    def until_seed_5(task, keep_going):
        if task.seed == 5:
            raise SystemError("from compiled code") from KeyboardInterrupt()
        return perform(task, keep_going)

    with monkeypatch.context() as patch:
        patch.setattr(execute, "perform", until_seed_5)
        stopped = cli(*command, "--out", "o")
    decision = json.loads(stopped.out)["decision"]
    assert (decision["seeds"], decision["settled"]) == (4, False)
    assert "repeat with --out o" in stopped.err
    assert "interrupted after 4 seeds" in Path("o/report.html").read_text()
    assert cli(*command, "--out", "o").out == whole.out
    assert "interrupted" not in Path("o/report.html").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "run field.toml --seeds=2 --set objective.negligible=0.05",
        "tune field.toml --seeds 1 --trials 2 --set objective.negligible=0.05",
        "sweep field.toml --vary policies.ucb.pool.share=0.01,0.02 --maximize clicks",
    ],
)
def test_the_advice_is_one_command_that_reuses_the_runs(cli, field, command):
    first = cli(command, *QUICK, "--out", "first try")
    program, *advised = shlex.split(
        first.out.rpartition("To add seeds to these runs:")[2].splitlines()[0]
    )
    again = cli(*advised)
    assert (program, again.status) == ("feedsim", 0)
    assert f"{len(list(Path('first try/saved').glob('*.gz')))} of " in again.err


def test_a_tuning_races_against_the_baseline_as_written():
    policies = {"old": {"kind": "epsilon_greedy", "epsilon": 0.9}, "new": {"kind": "thompson"}}
    results = feedsim.tune(small({"days": 3, "seeds": 2}, **policies), 4, max_seeds=8, jobs=1)
    written = results.tuning["baseline_as_written"]["clicks"]
    assert count_known(written) == results.seeds_of("old") > 4
    assert results.retuning["outcome"] == "change"
    assert "Retune old" in results.report().text()


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("run field.toml --seeds 3 --max-seeds 9", "the limit of --seeds auto"),
        ("run field.toml --max-seeds 99999", "from 2 to 10,000"),
        ("run field.toml --seeds many", "not a whole number"),
        ("abtest field.toml greedy ucb --seeds auto", "auto is for run, compare and tune"),
    ],
)
def test_options_that_make_no_race_are_refused(cli, field, command, told):
    done = cli(command)
    assert (done.status, told in done.err) == (2, True)
