"""The last day that works, from invented numbers."""

import numpy as np
import pytest
from worlds import small

from feedsim.statistics import estimates
from feedsim.studies.sweep.analysis import SweepView
from feedsim.studies.sweep.verdict import verdict

KEY = "policies.late.switch_day"
LUCK = np.array([-30, -10, 10, 30])


def opening(levels, baseline=50, metric="final_daily_users"):
    """Return the verdict's first two lines, given the rescue's level by day. Healthy has 1,000."""
    pool = {"kind": "greedy", "pool": "explore"}
    values = {"days": 9, "switch_day": 1, "retention": {}}
    scenario = small(values, greedy={"kind": "greedy"}, healthy=pool | {"switch_day": 0}, late=pool)
    cells = []
    for day, level in levels.items():
        runs = {"greedy": baseline + LUCK / 10, "healthy": 1000 - LUCK, "late": level + LUCK}
        rows = {name: [{metric: float(value)} for value in of] for name, of in runs.items()}
        cell = {"settings": {KEY: day}, "baseline": "greedy", "error": None, "leaders": ["late"]}
        cells.append(cell | {"rivals": ["greedy", "late"], "policies": estimates(rows, "greedy")})
    summary = {
        "baseline": "greedy",
        "seeds": list(range(len(LUCK))),
        "axes": [{"name": KEY, "values": list(levels), "bundles": None, "chosen": True}],
        "objective": {"metric": metric, "higher_is_better": True, "limits": []},
        "flips": [],
        "answers": [],
        "cells": cells,
    }
    return " ".join(verdict(SweepView(summary, scenario))[:2])


def test_a_day_works_only_if_it_is_clearly_over_half_of_the_healthy_feed():
    text = opening({8: 100, 1: 900, 2: 700, 3: 510, 4: 490, 6: 300})
    assert text.startswith("Start late by day 2,")
    assert "keeps 70% of the final daily users of healthy" in text
    assert "Days 3 and 4 are too close to call. From day 6, which keeps 30%, it is too late" in text


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        ({1: 900, 2: 800}, "late works on every day tried, up to day 2."),
        ({1: 300, 2: 200}, "Even day 1 is too late for late."),
        ({1: 500, 2: 200}, "Not yet known: whether late works"),
        ({1: 900, 2: 500, 3: 900}, "Start late by day 1,"),  # A later success may be luck.
    ],
)
def test_it_claims_no_more_than_the_days_show(levels, words):
    assert opening(levels).startswith(words)


def test_where_no_feed_dies_a_rescue_must_keep_half_the_earliest_gain():
    text = opening({1: 1000, 2: 950, 3: 820}, baseline=800, metric="clicks")
    assert "by day 2," in text and "75% of the gain in clicks that day 1 brings" in text
    assert "works" not in opening({1: 800, 2: 800}, baseline=800, metric="clicks")
