import textwrap
from pathlib import Path

import pytest
from worlds import rich, small

import feedsim
from feedsim.registry import KINDS
from feedsim.scenario.limits import memory_needed
from feedsim.scenario.loading import bundled
from feedsim.studies.check.contract import CHECKS, check_policy, miniature

PRIORS = {"fixed": {"a": 1, "b": 9}, "constant": {"mean": 0.1}}
PLACES = {
    "ranker": lambda kind: {"kind": kind},
    "prior": lambda kind: {"prior": PRIORS.get(kind, kind)},
    "pool": lambda kind: {"pool": kind},
    "gate": lambda kind: {"pool": {"kind": "tiered", "gate": kind}},
    "reranker": lambda kind: {"diversity": kind},
}


@pytest.mark.parametrize(
    ("family", "kind"), [(family, kind) for family in KINDS for kind in KINDS[family]]
)
def test_every_built_in_keeps_the_contract(family, kind):
    if KINDS[family][kind].extra:
        pytest.importorskip("equinox")
    scenario = rich(tried={"kind": "greedy"} | PLACES[family](kind))
    assert check_policy(scenario, "tried") == ([*CHECKS], None, None)


FAULTS = {
    "one score too few": (
        "ranker",
        "def score(self, requests, items): return items.mean[1:]",
        ("shapes", "returned shape"),
    ),
    "squeezes a lone item": (
        "ranker",
        "def score(self, requests, items): return items.mean.squeeze()[:]",
        ("shapes", "IndexError"),
    ),
    "divides by all clicks": (
        "ranker",
        "def score(self, requests, items): return items.clicks / items.clicks.sum()",
        ("no_nan", "returned NaN"),
    ),
    "estimates NaN": (
        "ranker",
        """
        def score(self, requests, items): return items.mean
        def estimate(self, items): return items.clicks / items.clicks.sum()
        """,
        ("no_nan", "estimate"),
    ),
    "raw means": (
        "ranker",
        "def score(self, requests, items): return items.clicks / items.trials",
        ("empty_history", "returned NaN"),
    ),
    "sized once": (
        "ranker",
        """
        def score(self, requests, items):
            self.own = getattr(self, "own", np.zeros(len(items)))
            return self.own[items.id]
        """,
        ("growing_catalogue", "IndexError"),
    ),
    "a generator of its own": (
        "ranker",
        "def score(self, requests, items): return np.random.default_rng().random(len(items))",
        ("determinism", "self.rng"),
    ),
    "state in a closure": (
        "ranker",
        """
        def setup(self): self.draw = lambda count: self.rng.random(count)
        def score(self, requests, items): return self.draw(len(items))
        """,
        ("fork", "closure"),
    ),
    "cannot be copied": (
        "ranker",
        """
        def setup(self): self.numbers = (number for number in range(9))
        def score(self, requests, items): return items.mean
        """,
        ("fork", "generator"),
    ),
    "no return": ("ranker", "def score(self, *_): pass", ("shapes", "returned None")),
    "exits": ("ranker", "def score(self, *_): raise SystemExit(0)", ("shapes", "SystemExit")),
    "reads its own answer": (
        "prior",
        "def predict(self, items): return items.mean",
        ("shapes", "RecursionError"),
    ),
    "no method": ("ranker", "pass", ("shapes", "has no score")),
    "a CTR above 1": (
        "prior",
        "def predict(self, items): return 2 + items.clicks",
        ("shapes", "from 0 to 1"),
    ),
    "places for ids": (
        "pool",
        "def queue(self, items, *_): return feedsim.Queue(np.arange(len(items)), 10)",
        ("growing_catalogue", "ids from items.id"),
    ),
    "booleans for verdicts": (
        "gate",
        "def judge(self, evidence): return evidence.rate > evidence.bar",
        ("empty_history", "PROMOTE, WAIT or DROP"),
    ),
    "repeats an item": (
        "reranker",
        "def rerank(self, requests, items, listed, scores): return listed[:, [0, 0, 1, 2, 3]]",
        ("shapes", "same item twice"),
    ),
    "leaves a slot empty": (
        "reranker",
        """
        def rerank(self, requests, items, listed, scores):
            return np.where(np.arange(5) < 4, listed[:, :5], -1)
        """,
        ("shapes", "short"),
    ),
}


def write_plugin(family, body):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    head = f"import numpy as np, feedsim\nclass Bad(feedsim.{family.capitalize()}):\n"
    Path("bad.py").write_text(head + body)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_fails_the_check_that_is_named_for_it(fault):
    family, body, (check, cause) = FAULTS[fault]
    write_plugin(family, body)
    outcome = check_policy(small(bad={"kind": "greedy"} | PLACES[family]("bad.py:Bad")), "bad")
    assert outcome.failed == check
    assert cause in outcome.cause
    assert len(outcome.cause.splitlines()) < 40


def test_a_huge_scenario_is_checked_in_a_small_world():
    huge = {
        "days": 300,
        "switch_day": 200,
        "seeds": 2,
        "users.initial": 1_000_000,
        "items.initial": 1_000_000,
        "creators.initial": 1_000_000,
        "changes": [{"day": 250, "key": "items.per_day", "value": 1_000}],
    }
    scenario = rich(huge)
    assert sum(memory_needed(miniature(scenario, "greedy")).values()) < 1e6
    assert miniature(scenario, "greedy").switched_on() == scenario.switched_on()
    assert not check_policy(scenario, "greedy").failed


@pytest.mark.parametrize("name", bundled())
def test_every_bundled_policy_has_a_valid_miniature(name):
    pytest.importorskip("equinox")
    scenario = feedsim.load(name)
    for policy in scenario.policies:
        assert miniature(scenario, policy).switched_on() == scenario.switched_on()


def test_a_textbook_bandit_is_checked_too():
    tables = {"requests": 100, "items": {"ctr": [0.1, 0.2]}, "feed": {"slots": 1}}
    scenario = feedsim.from_tables(tables | {"policies": {"ucb.1": {"kind": "ucb"}}})
    assert not check_policy(scenario, "ucb.1").failed
