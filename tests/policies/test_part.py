"""A failure is laid at the part that failed, whatever else is in its policy."""

from pathlib import Path

import numpy as np
import pytest
from worlds import small

import feedsim
from feedsim.policies.pools import allocator
from feedsim.policies.pools.tiered import Raw, TieredPool
from feedsim.policies.priors import Fitted
from feedsim.policies.rankers.greedy import Greedy
from feedsim.studies.abtest.study import AbTest

PARTS = """
import numpy as np, feedsim
def step(name, value): return 1 / 0 if name == BROKEN else value
class Ranker(feedsim.Ranker):
    def score(self, requests, items): return step("Ranker", items.mean)
class First(feedsim.Ranker):
    def score(self, requests, items): return step("First", items.mean)
class Prior(feedsim.Prior):
    def predict(self, items): return step("Prior", None)
class Reranker(feedsim.Reranker):
    def rerank(self, requests, items, listed, scores): return step("Reranker", listed[:, :5])
class Gate(feedsim.Gate):
    def judge(self, evidence): return step("Gate", np.full(len(evidence.rate), feedsim.DROP))
class Pool(feedsim.Pool):
    def queue(self, items, served, dealt): return step("Pool", feedsim.Queue(items.id, 5))
class Vague(Ranker):
    def estimate(self, items): return items.mean[1:]
"""
GATED = {"kind": "tiered", "tiers": [5], "gate": "p.py:Gate"}
ALL_PLUGGED = {
    "kind": "p.py:Ranker",
    "candidates": {"kind": "p.py:First"},
    "prior": "p.py:Prior",
    "diversity": "p.py:Reranker",
    "pool": GATED,
}


def scenario(table, broken=None):
    Path("p.py").write_text(f"BROKEN = {broken!r}{PARTS}")
    return small({"days": 2}, mine=table)


@pytest.mark.parametrize("broken", ["Ranker", "First", "Prior", "Reranker", "Gate", "Pool"])
def test_among_many_plugins_only_the_one_that_failed_is_named(broken):
    table = ALL_PLUGGED | ({"pool": "p.py:Pool"} if broken == "Pool" else {})
    with pytest.raises(feedsim.PluginError, match=rf"^Policy mine \(p.py:{broken}\) failed"):
        feedsim.run(scenario(table, broken), jobs=1)


def test_an_ab_test_names_the_part_too():
    table = {"kind": "p.py:Ranker", "pool": "p.py:Pool"}
    with pytest.raises(feedsim.PluginError, match=r"^Policy mine \(p.py:Pool\) failed"):
        AbTest(scenario(table, "Pool"), "greedy", "mine").run(jobs=1)


def test_an_estimate_of_the_wrong_shape_is_the_rankers_fault():
    with pytest.raises(feedsim.PluginError, match=r"\(p.py:Vague\) failed: estimate must"):
        feedsim.run(scenario(ALL_PLUGGED | {"kind": "p.py:Vague"}), jobs=1)


@pytest.mark.parametrize(
    ("owner", "method", "table", "place"),
    [
        (Greedy, "setup", {"kind": "greedy"}, "its built-in ranker, greedy"),
        (Greedy, "score", {"kind": "greedy"}, "its built-in ranker, greedy"),
        (Fitted, "parameters", {"prior": "fitted"}, "its built-in prior, fitted"),
        (TieredPool, "_evidence", {}, "its built-in pool, tiered"),
        (Raw, "judge", {"pool": GATED | {"gate": "raw"}}, "its built-in gate, raw"),
        (allocator, "pool_slots", {"pool": "p.py:Pool"}, "feedsim's own code"),
    ],
)
def test_a_built_ins_failure_is_no_plugins(monkeypatch, owner, method, table, place):
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as failure:
        feedsim.run(scenario(ALL_PLUGGED | table), jobs=1)
    assert failure.value.__notes__ == [f"Policy mine failed in {place}."]


def test_nor_is_a_built_ins_breach_of_the_contract(monkeypatch):
    monkeypatch.setattr(Greedy, "score", lambda _, __, items: np.full(len(items), np.nan))
    with pytest.raises(feedsim.FeedsimError, match=r"built-in ranker, greedy: .*NaN") as failure:
        feedsim.run(scenario(ALL_PLUGGED | {"kind": "greedy"}), jobs=1)
    assert not isinstance(failure.value, feedsim.PluginError)
