"""The lessons' claims: that they cover the lessons, and that their directions hold in small worlds.

`python benchmarks/lessons.py` checks all of them at full size.
"""

import re

import lessons
import numpy as np
import pytest
from claims import CLAIMS, Runs
from claims.evidence import Claim, Figure

import feedsim
from feedsim.scenario.loading import bundled
from feedsim.studies.tune.study import TuneStudy


def load(name):
    if name in ("two_towers", "poso", "poso_new_items"):
        pytest.importorskip("jax")
    return feedsim.load(name)


@pytest.mark.parametrize("name", bundled())
def test_every_quote_stands_in_its_lesson_and_every_sentence_has_a_claim(name):
    lesson, quotes = load(name).lesson, [claim.quote for claim in CLAIMS[name]]
    for quote in quotes:
        assert quote in lesson.notice or quote in lesson.try_next
    for sentence in re.split(r"(?<=[.?!])\s+", lesson.notice.strip()):
        assert any(quote in sentence for quote in quotes), sentence


@pytest.mark.parametrize("name", bundled())
def test_every_scenario_says_how_it_was_tuned(name):
    scenario = load(name)
    assert scenario.tune.seeds
    TuneStudy(scenario)


FEWER_ITEMS = {
    "seeds": 8,
    "days": 14,
    "switch_day": 2,
    "items.initial": 400,
    "items.per_day": 40,
    "creators.initial": 40,
    "creators.joining_per_day": 5,
    "users.initial": 10_000,
    "feed.refresh_minutes": 480,
    "metrics.creator_survival_days": 8,
}
FEWER_USERS = {"seeds": 5, "days": 45, "switch_day": 20, "users.initial": 400}
FEWER_USERS |= {"users.signups_per_day": 0}

# A scenario, the keys that reduce it, the policies to run, and how its claims' quotes begin.
REDUCED = [
    (
        "item_cold_start",
        FEWER_ITEMS,
        "blind_pool content_prior creator_prior",
        ["blind_pool gives", "content_prior adds", "Under creator_prior", "content_prior then"],
    ),
    (
        "new_users",
        {"seeds": 5, "days": 4, "users.signups_per_day": 500},
        "no_ladder add_profiles add_picks add_thompson add_shorter",
        ["add_picks helps", "at the cost", "add_shorter raises"],
    ),
    ("new_users_handover", {"seeds": 5, "days": 6}, None, ["after_12_items", "The same"]),
    (
        "filter_bubble",
        FEWER_USERS,
        "personal diversity diversity_from_day_0",
        ["Then each feed", "diversity restores", "It stems", "The feed gets narrower"],
    ),
    (
        "contextual",
        {"seeds": 5, "days": 10, "users.initial": 400, "feed.refresh_minutes": 480},
        "no_context linucb linear_thompson",
        ["The user's history", "a gain that grows", "Context then"],
    ),
    (
        "whole_new_system",
        {"seed": 300, "seeds": 12},
        "greedy thompson thompson_flat",
        ["pays for its search", "By the fourth", "thompson_flat"],
    ),
    (
        "personal_feed",
        {"seeds": 4, "days": 10, "warm_up.days": 15, "users.activity_spread": 0},
        "greedy pool_for_anyone matched_pool matched_tiers",
        ["matched_pool's slots", "It wins"],
    ),
    ("slot_machines", {"seeds": 12}, None, ["It never", "The learners", "ucb_tuned"]),
    ("tiered_pools", {"seeds": 4, "days": 8}, "raw_ctr lower_bound", ["lower_bound kills"]),
]


@pytest.mark.parametrize(
    ("name", "values", "policies", "starts"), REDUCED, ids=[row[0] for row in REDUCED]
)
def test_directions_hold_in_a_reduced_world(name, values, policies, starts):
    runs = Runs(name, values, policies, jobs=1)
    for start in starts:
        (claim,) = (claim for claim in CLAIMS[name] if claim.quote.startswith(start))
        directions = [check for check in claim.checks(runs) if not check.of_size]
        assert directions
        assert [check.text for check in directions if not check.held] == []


def test_items_climb_every_tier_and_smoothing_changes_the_first_verdict():
    runs = Runs("tiered_pools", {"seeds": 3, "days": 8}, "raw_ctr smoothed", jobs=1)
    raw, smoothed = runs.results.summary["funnels"].values()
    assert raw[-1]["impressions"] == 50_000 and raw[-1]["promoted"] > 0
    assert smoothed[0]["promoted"] < raw[0]["promoted"]


def test_noise_proves_neither_a_difference_nor_the_lack_of_one():
    noisy = Figure("gap", np.array([-1.0, 0.5, 2.0]))
    assert not any(check.held for check in (noisy.above(), noisy.below(), noisy.within(1)))
    assert noisy.about(0, 1).held and noisy.within(5).held
    assert not Figure("gap", np.array([np.nan, 1.0])).above().held


def test_the_benchmark_tells_a_failure_and_exits_with_1(monkeypatch, capsys):
    def seeds(runs):
        return Figure("seed", np.array(runs.scenario.seed_list, float))

    late = Claim("late seeds", lambda runs: [seeds(runs).above(100)])
    monkeypatch.setitem(CLAIMS, "slot_machines", [late])
    assert lessons.main(["--seed", "500", "slot_machines"]) == 0
    assert lessons.main(["slot_machines"]) == 1
    assert 'FAILED "late seeds"' in capsys.readouterr().out
