"""What a notebook hands over, and what it gets back."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from worlds import logged, rich, small

import feedsim
from feedsim.policies.rankers.oracle import Oracle

RANKER = """
import feedsim
SIGN = {sign}

class Mine(feedsim.Ranker):
    class Settings(feedsim.Settings):
        weight: float = 1.0

    def score(self, requests, items):
        return SIGN * self.settings.weight * items.mean
"""
CELLS = """
def clicks(scenario, jobs):
    return feedsim.run(scenario, jobs=jobs).estimate("Mine", "clicks")["values"]

world = feedsim.load("slot_machines", {"requests": 200, "seeds": 2, "feed.refresh_requests": 20})
first = world.comparing([Mine])
good = clicks(first, 2)
assert good == clicks(first, 1) == clicks(world.comparing(["__main__:Mine"]), 2)
SIGN = -1
assert good != clicks(first, 2) == clicks(first, 1)
feedsim.run(first, jobs=1).save("out")
"""


@pytest.fixture(scope="module")
def results():
    policies = {"a": {"kind": "random"}, "<b>": {"kind": "greedy"}, "c": {"kind": "thompson"}}
    return feedsim.run(small({"days": 2, "seeds": 3}, **policies), jobs=1)


def test_a_class_of_the_main_module_runs_on_workers_and_its_results_open_without_it():
    subprocess.run([sys.executable, "-c", RANKER.format(sign=1) + CELLS], check=True)
    opened = feedsim.open_results("out")
    assert opened.estimate("Mine", "clicks")["mean"] > 0
    with pytest.raises(feedsim.InputError, match="__main__:Mine"):
        feedsim.run(opened.scenario)


def test_workers_run_a_module_as_it_is_now(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for sign in "1", "-1.0":
        Path("edited_ranker.py").write_text(RANKER.format(sign=sign))
        importlib.invalidate_caches()
        importlib.reload(importlib.import_module("edited_ranker"))
        scenario = small({"days": 2, "seeds": 2}, own={"kind": "edited_ranker:Mine"})
        found.append(feedsim.run(scenario, jobs=2).summary)
        assert found[-1] == feedsim.run(scenario, jobs=1).summary
    assert found[0] != found[1]


def test_two_versions_of_one_class_stay_apart():
    old, new = ({"__name__": "__main__"} for _ in range(2))
    exec(RANKER.format(sign=1), old)
    exec(RANKER.format(sign=-1), new)
    scenario = small(old={"kind": old["Mine"]}).changed({"policies.new.kind": new["Mine"]})
    assert [own.ranker.part for own in scenario.policies.values()] == [old["Mine"], new["Mine"]]


def test_the_oracle_is_known_as_a_class_too():
    assert small(own={"kind": Oracle}).is_oracle("own")


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("no_such_module:Mine", "no_such_module.py:Mine"),
        ("json:Mine", "no class in json"),
        (dict, "subclass"),
    ],
)
def test_a_wrong_class_is_refused(kind, message):
    with pytest.raises(feedsim.InputError, match=message):
        small(own={"kind": kind})


def test_numpy_values_are_taken_as_plain_ones():
    def world(days, rate, flag, ctr, tiers):
        values = {"days": days, "users.visits_per_day": rate, "creators.react": flag}
        values |= {"items": {"ctr": ctr}, "sweep.vary": {"feed.slots": tiers}}
        scenario = small(own={"kind": "greedy", "pool": {"kind": "tiered", "tiers": tiers}})
        return scenario.changed(values).to_toml()

    plain = world(3, 0.1, False, [0.25, 0.5], [2, 3])
    assert (
        world(np.int64(3), np.float32(0.1), np.False_, np.array([0.25, 0.5]), np.arange(2, 4))
        == plain
    )
    assert (
        world(np.array(3), np.float64(0.1), False, pl.Series([0.25, 0.5]), (2, np.int8(3))) == plain
    )


def test_results_show_as_their_table(results):
    text, html = repr(results), results._repr_html_()
    assert len(text) < 1_500
    assert len(repr(results.scenario)) < 100
    assert f"{results.estimate('c', 'clicks')['mean']:,.0f}" in text
    assert "<table " in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


def test_any_two_policies_compare_as_if_one_were_the_baseline(results):
    rebased = feedsim.run(results.scenario.comparing(["c", "<b>"]), jobs=1)
    for row in results.compare("<b>", "c").iter_rows(named=True):
        expected = rebased.estimate("<b>", row["metric"])
        gap = {"mean": row["difference"], "low": row["low"], "high": row["high"]}
        assert (row["value"], gap) == (expected["mean"], expected["vs_baseline"])


def test_a_mistyped_name_gets_a_suggestion(results):
    with pytest.raises(feedsim.InputError, match="Did you mean clicks"):
        results.estimate("a", "clikcs")
    with pytest.raises(feedsim.InputError, match="Choose from: a, <b>, c"):
        results.compare("a", "z")


def test_the_log_holds_what_a_model_is_trained_on():
    run, log = logged(rich({"days": 1}))
    features = log.select(f"feature_{number}" for number in range(1, 5)).to_numpy()
    assert (features == run.world.items.features[log["item_id"]]).all()
    profiles = log.select("region", "device", "age_band").to_numpy()
    assert (profiles == run.platform.audience.profile[log["user_id"]]).all()
