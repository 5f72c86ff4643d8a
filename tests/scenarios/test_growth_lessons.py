"""The lessons with a growth loop, at full size, on seeds on which no policy was tuned."""

import re

import numpy as np
import pytest
from claims import CLAIMS, Runs
from claims.growth import HEALTHY, USERS
from guides import DOCS

import feedsim
from feedsim.studies.compare.verdict import audience_lost

README = " ".join((DOCS.parent / "README.md").read_text(encoding="utf-8").split())


def failures(runs, claims):
    return [check.text for claim in claims for check in claim.checks(runs) if not check.held]


def test_the_main_command_shows_the_spiral_and_prints_the_readmes_figures():
    runs = Runs("death_spiral", {}, jobs=1)
    results = runs.results
    assert " ".join(results.report().verdict[:2]) in README.replace("> ", "")
    assert results.decision["contenders"] == ["tiered_pools"] and results.decision["settled"]
    (audience,) = audience_lost(results, results.loop_cut)
    shares = re.compile(r"(\d+%) of the daily users.*? or (\d+%)")
    assert shares.findall(audience) == shares.findall(README)

    assert failures(runs, CLAIMS["death_spiral"]) == []
    first, last = (runs(HEALTHY, USERS, week).values for week in ((0, 6), runs.last(7)))
    assert np.mean(last) / np.mean(first) == pytest.approx(1, abs=0.15)


def test_an_early_rescue_works_and_a_late_one_does_not(monkeypatch):
    """The last claim, about cutting the loop, is left to docs/test_teaching.py, which plays it."""
    monkeypatch.setattr(feedsim.Scenario, "compounds", False)  # So that no control is run.
    runs = Runs("point_of_no_return", {"seed": 5_000, "seeds": 3}, jobs=1)
    assert failures(runs, CLAIMS["point_of_no_return"][:-1]) == []


def test_the_two_lessons_differ_only_in_their_growth():
    spiral, cliff = (feedsim.load(name) for name in ("death_spiral", "point_of_no_return"))
    for table in "items", "topics", "creators", "users", "retention", "feed", "warm_up":
        assert getattr(spiral, table) == getattr(cliff, table)
    for own, other in ("greedy", "greedy"), ("late_rescue", "tiered_pools"), (HEALTHY, HEALTHY):
        assert (
            cliff.policies[own].without_switch_day() == spiral.policies[other].without_switch_day()
        )
