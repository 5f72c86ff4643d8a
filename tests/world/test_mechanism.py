"""A scenario's own mechanisms and metrics."""

import json
from pathlib import Path

import numpy as np
import pytest
from guides import write_files
from worlds import BestByTrial, logged, rich, simulate, small

import feedsim
from feedsim.scenario.limits import memory_needed
from feedsim.studies.check.contract import check_policy
from feedsim.world.settings import MECHANISMS


class Rule(feedsim.Mechanism):
    reacts = False

    class Settings(feedsim.Settings):
        by: str = "pair"
        lift: float = feedsim.setting(4.0, "The most", ge=0, live=True)

    def appeal(self, users, items, time_days):
        ids = {"item": items, "user": users, "pair": 10_000 * users + items, "all": np.array(0)}
        return self.settings.lift * self.keyed_rng.uniform("quality", ids[self.settings.by])


class Clicks(feedsim.Metric):
    unit, better, tallies = "count", "higher", ("clicks",)

    def observe(self, shown):
        self.sums["clicks"] += shown.click.sum()

    def measure(self, sums):
        return sums["clicks"]


@pytest.mark.parametrize("by", ["item", "user", "pair", "all"])
def test_no_slate_beats_the_oracles_whatever_a_rule_depends_on(by):
    values = {"days": 2, "topics": {}, "items.half_life_days": 2, "items.ageing_spread": 1}
    values["mechanisms.rule"] = {"kind": Rule, "by": by}
    run, log, best = BestByTrial.run(small(values, own={"kind": "oracle"}), "own")
    assert log["click_chance"].sum() == pytest.approx(best)
    assert run.record().summary["regret"] == pytest.approx(0, abs=1e-9)


def test_a_rule_and_a_metric_that_do_nothing_change_nothing():
    own = {"mechanisms.idle.kind": feedsim.Mechanism, "metrics.mine.kind": Clicks}
    plain, watched = (simulate(rich({"days": 3} | v)).recorder.daily for v in ({}, own))
    assert [day | {"mine": day["clicks"]} for day in plain] == watched


def test_its_draws_are_the_same_under_every_policy_and_its_own():
    values = {"days": 1, "mechanisms.rule": {"kind": Rule, "by": "item"}}
    scenario = small(values | {"items.initial": 500}, a={"kind": "random"}, b={"kind": "ucb"})
    (run, one), (_, other) = logged(scenario, "a"), logged(scenario, "b")
    both = one.unique("item_id").join(other.unique("item_id"), "item_id")
    assert (both["click_chance"] == both["click_chance_right"]).all()
    ctr = run.world.items.ctr[both["item_id"]]
    assert abs(np.corrcoef(both["click_chance"] / ctr, ctr)[0, 1]) < 4 / np.sqrt(len(both))


def test_a_rankers_belief_is_held_against_the_lifted_truth():
    values = {"items": {"ctr": [0.1, 0.2]}, "users.initial": 3_000, "days": 3}
    run = simulate(small(values | {"mechanisms.rule": {"kind": Rule, "by": "user"}}))
    assert run.recorder.daily[-1]["estimate_error"] < 0.03  # The lift alone would make it 0.15.


def test_a_live_setting_changes_on_its_day():
    change = {"day": 2, "key": "mechanisms.rule.lift", "value": 0.0}
    run = simulate(small({"days": 4, "mechanisms.rule.kind": Rule, "changes": [change]}))
    assert [day["clicks"] > 0 for day in run.recorder.daily] == [True, True, False, False]


def test_traits_fork_with_the_world_and_workers_agree():
    class Tiring(feedsim.Mechanism):
        def setup(self):
            self.users.column("seen", float)

        def after_round(self, round):
            np.add.at(self.users.seen, round.impressions().user, 1)

        def appeal(self, users, items, time_days):
            return 1 / (1 + self.users.seen[users] / 10)

    values = {"seeds": 2, "switch_day": 3, "users.signups_per_day": 20, "metrics.mine.kind": Clicks}
    twins = {name: {"kind": "greedy"} for name in "ab"}
    scenario = small(values | {"mechanisms.tiring.kind": Tiring}, **twins)
    here, there = (feedsim.run(scenario, jobs=jobs) for jobs in (1, 2))
    assert here.summary == there.summary
    assert here.summary["policies"]["a"] == here.summary["policies"]["b"]
    assert here.estimate("a", "mine") == here.estimate("a", "clicks")
    assert here.daily["ctr"][5] < here.daily["ctr"][1]


def test_regret_is_an_objective_only_if_no_rule_reacts():
    scenario = small({"days": 1, "objective.minimize": "regret", "mechanisms.rule.kind": Rule})
    feedsim.run(scenario, jobs=1)
    with pytest.raises(feedsim.InputError, match=r"\[mechanisms.other\]"):
        feedsim.run(scenario.changed({"mechanisms.other.kind": feedsim.Mechanism}))


@pytest.mark.parametrize(
    "line",
    [
        "run bait.toml",
        "tune bait.toml --trials 2",
        "abtest bait.toml random thompson",
        "sweep bait.toml --vary mechanisms.clickbait.share=0.1,0.2",
    ],
)
def test_every_study_takes_an_own_objective_and_reopens_without_its_code(cli, line):
    write_files("own-world.md")
    done = cli(f"{line} --minimize bait_share --seeds 2 --set days=2 --jobs 1 --no-plots --out out")
    assert "bait_share" in json.dumps(json.loads(Path("out/summary.json").read_text()))
    for name in "guardrail.py", "clickbait.py":
        Path("out", name).write_text("raise SystemExit('ran')")
    again = cli("report out --no-plots")
    assert (done.status, again.status) == (0, 0)
    assert "ait share" in again.out
    assert again.out.split("Results:")[0] == done.out.split("Results:")[0]


def test_saved_results_run_again_only_if_trusted(cli):
    write_files("own-world.md")
    cli("run bait.toml --seeds 1 --set days=2 --jobs 1 --no-plots --out out")
    assert "guardrail.py" in cli("trace out --item 3").err
    assert cli("trace out --item 3 --trust --jobs 1").status == 0


def broken(base, **members):
    return type("Broken", (base,), members)


@pytest.mark.parametrize(
    ("key", "own", "message"),
    [
        ("mechanisms", broken(Rule, appeal=lambda *_: -1), "returned -1"),
        ("mechanisms", broken(Rule, appeal=lambda *_: np.nan), "returned nan"),
        ("mechanisms", broken(Rule, appeal=lambda *_: None), "return missing"),
        ("mechanisms", broken(Rule, appeal=lambda _, u, i, t: u[:, 0]), "two axes"),
        ("mechanisms", broken(Rule, end_day=lambda *_: 1 / 0), "ZeroDivisionError"),
        ("mechanisms", broken(Rule, setup=lambda s: s.users.column("habit", float)), "taken"),
        (
            "mechanisms",
            broken(Rule, end_day=lambda s, _: s.items.ctr.fill(0)),
            "mechanism's appeal",
        ),
        (
            "mechanisms",
            broken(Rule, appeal=lambda s, u, i, t: s.keyed_rng.uniform("x", t)),
            "whole",
        ),
        ("mechanisms", broken(Rule, tally=lambda *_: {"bait": 1}), "that `tallies` names"),
        ("mechanisms", broken(Rule, tally=lambda *_: 1 / 0), "ZeroDivisionError"),
        ("metrics", broken(Clicks, observe=lambda _, shown: shown.like), r"needs a \[signals\]"),
        ("metrics", broken(Clicks, tallies=("click",)), "KeyError: 'clicks'"),
        ("metrics", broken(Clicks, unit="share"), "from 0 to 1"),
        (
            "metrics",
            broken(Clicks, observe=lambda s, x: s.sums.update(clicks=x.click)),
            "one finite",
        ),
    ],
)
def test_a_failure_is_told_under_the_plug_ins_name(key, own, message):
    with pytest.raises(feedsim.PluginError, match=f"(?s)mine .*Broken.* failed.*{message}"):
        simulate(small({"days": 1, f"{key}.mine.kind": own}))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mechanisms.rule": {"kind": Rule, "lfit": 2}}, "mechanisms.rule.lfit.*Did you mean lift"),
        ({"mechanisms.rule": {"kind": Clicks}}, "subclass of feedsim.Mechanism"),
        ({"mechanisms.topics.kind": Rule}, "built-in mechanism"),
        ({"mechanisms.rule.kind": broken(feedsim.Mechanism, apeal=len)}, "Did you mean appeal"),
        ({"mechanisms.rule.kind": broken(Rule, built_on="topics")}, r"rule: needs a \[topics\]"),
        ({"metrics.ctr.kind": Clicks}, "taken"),
        ({"metrics.my clicks.kind": Clicks}, "a word"),
        ({"metrics.mine.kind": broken(Clicks, unit="percent")}, "unit of Broken must be"),
        ({"metrics.mine.kind": broken(Clicks, tallies="clicks")}, "must name its sums"),
        ({"metrics.mine": {"unit": "count"}}, r"metrics.mine.kind.*file.py:Class"),
        ({"metrics.mine.kind": Clicks, "objective.maximize": "mien"}, "Did you mean mine"),
    ],
)
def test_a_mistake_is_refused_before_the_run(values, message):
    with pytest.raises(feedsim.InputError, match=message):
        feedsim.run(small(values), jobs=1)


class Hoarder(feedsim.Mechanism):
    class Settings(feedsim.Settings):
        size: int = 1_000

    @classmethod
    def memory_needed(cls, settings, layout, load):
        return {"mechanisms.mine.size": settings.size * load.users}


def test_a_mechanisms_estimate_counts_towards_the_memory_limit():
    scenario = small({"mechanisms.mine.kind": Hoarder})
    assert memory_needed(scenario)["mechanisms.mine.size"] == 300_000
    assert memory_needed(scenario, always_forks=True)["mechanisms.mine.size"] == 600_000
    with pytest.raises(feedsim.InputError, match=r"30.0 GB .* Lower mechanisms\.mine\.size"):
        scenario.changed({"mechanisms.mine.size": 10**8})


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("objection", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("diverges", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("memory_needed", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("memory_needed", lambda *_: 800, "returned 800. It must return bytes by setting"),
        ("memory_needed", lambda *_: {"size": np.nan}, "bytes by setting"),
        ("memory_needed", lambda *_: {"size": -1}, "bytes by setting"),
    ],
)
def test_a_failing_class_method_is_reported_as_the_plug_ins(method, answer, message):
    kind = broken(Rule, **{method: classmethod(answer)})
    with pytest.raises(feedsim.PluginError, match=f"(?s)Broken failed.*{message}"):
        small({"mechanisms.mine.kind": kind}).diverging()


def test_a_mechanism_runs_with_the_table_that_it_is_built_on():
    simulate(small({"days": 1, "topics": {}, "mechanisms.x.kind": broken(Rule, built_on="topics")}))


def test_a_mechanism_may_keep_tallies_under_any_name_but_feedsims_own():
    def daily(name):
        kind = broken(feedsim.Mechanism, tallies=(name,), tally=lambda *_: {name: 1})
        return simulate(small({"days": 1, "mechanisms.mine.kind": kind})).recorder.daily

    assert daily("bait") == simulate(small({"days": 1})).recorder.daily
    with pytest.raises(feedsim.PluginError, match="Broken's tally 'clicks' is feedsim's own"):
        daily("clicks")


@pytest.mark.parametrize("value", [0, {"clicks": 0}, [{"day": 0}]])
@pytest.mark.parametrize("name", ["tallies", "tally"])
def test_a_mechanism_without_the_tally_hook_may_use_its_names_for_state(name, value):
    kind = broken(feedsim.Mechanism, setup=lambda self: setattr(self, name, value))
    run = simulate(small({"days": 1, "mechanisms.mine.kind": kind}))
    assert run.recorder.daily == simulate(small({"days": 1})).recorder.daily


def test_every_built_in_mechanism_describes_itself():
    assert [name for name, part in MECHANISMS.items() if "describe" not in vars(part)] == []


def test_a_metric_with_nothing_to_divide_by_has_no_value():
    ratio = broken(Clicks, measure=lambda _, sums: 1 / sums["clicks"])
    run = simulate(small({"days": 1, "items": {"ctr": [0.0]}, "metrics.mine.kind": ratio}))
    assert run.record().summary["mine"] is None


def drive_off(self, shown):
    self.users.habit[shown.user[shown.click]] = 0


@pytest.mark.parametrize(
    ("key", "own", "failed"),
    [
        ("mechanisms", Rule, None),
        (
            "mechanisms",
            broken(Rule, appeal=lambda *_: np.random.default_rng().random()),
            "determinism",
        ),
        (
            "mechanisms",
            broken(Rule, after_round=lambda s, r: drive_off(s, r.impressions())),
            "pairing",
        ),
        (
            "metrics",
            broken(Clicks, measure=lambda *_: np.random.default_rng().random()),
            "determinism",
        ),
        (
            "metrics",
            broken(Clicks, observe=lambda s, x: drive_off(s.mechanisms["idle"], x)),
            "pairing",
        ),
    ],
)
def test_check_finds_what_would_unpair_the_runs(key, own, failed):
    assert (
        check_policy(
            small({f"{key}.mine.kind": own, "mechanisms.idle.kind": Rule}), "greedy"
        ).failed
        == failed
    )
