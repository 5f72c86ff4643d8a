"""Intervals, paired tests, and who may be called a winner."""

import numpy as np
import pytest
from scipy import stats

from feedsim.statistics import (
    clear_sign,
    clear_signs,
    estimate,
    holm,
    interval,
    signs_against,
    unbeaten,
    widened,
)


def test_intervals_and_p_values_are_students():
    a, b = [3.0, 5.0, 4.5, 8.0], [2.5, 4.0, 4.4, 7.0]
    paired, test = estimate(a, b)["vs_baseline"], stats.ttest_rel(a, b)
    assert (paired["low"], paired["high"]) == pytest.approx(tuple(test.confidence_interval()))
    for others in range(4):
        nothing = {name: interval([-1.0, 1, -1, 1]) for name in range(others)}
        clear = clear_signs({"a": paired, **nothing}, 4)["a"]
        assert clear == (test.pvalue * (others + 1) < 0.05)


def test_a_difference_is_clear_alone_but_not_as_one_of_many():
    gap, nothing = interval([-1.0, -2, -1.2, -2.6]), interval([-1.0, 1, -1, 1])
    assert clear_sign(gap) == clear_signs({"a": gap, "no value": interval([])}, 4)["a"] == -1
    assert clear_signs({"a": gap, "b": nothing}, 4) == {"a": -1, "b": 0}
    assert not any(clear_signs({"a": gap, "b": nothing, "c": nothing}, 4).values())


@pytest.mark.parametrize("policies", [1, 3, 9])
def test_luck_marks_any_policy_in_at_most_one_study_in_twenty(policies):
    rng, studies, marked = np.random.default_rng(policies), 1_500, 0
    for rows in rng.normal(size=(studies, policies + 1, 5)).tolist():
        options = {str(name): {"values": row} for name, row in enumerate(rows)}
        marked += any(signs_against("0", options).values())
    assert 0.02 < marked / studies < 0.05 + 3 * np.sqrt(0.05 * 0.95 / studies)


def test_missing_values_leave_out_their_seed():
    assert interval([2.0]) == {"mean": 2, "low": None, "high": None}
    assert interval([None, None])["mean"] is None
    assert estimate([1.0, None, 5.0], [0.0, 9.0, None])["vs_baseline"]["mean"] == 1


def test_holm_steps_down_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_winner_must_beat_every_rival():
    best, near, poor = [10.0, 20.0, 30.0], [10.5, 19.0, 29.9], [5.0, 15.1, 24.9]
    assert unbeaten({"poor": poor, "best": best}) == ["best"]
    assert unbeaten({"poor": poor, "near": near, "best": best}) == ["best", "near"]
    assert unbeaten({"poor": poor, "best": best}, higher_is_better=False) == ["poor"]
    assert unbeaten({"a": [2.0], "b": [1.0]}) == ["a", "b"]


@pytest.mark.parametrize(
    ("means", "noise"),
    [
        ([0] * 2, 1),
        ([0] * 6, 1),
        ([0] * 20, 1),
        ([0] * 6, [0.1, 0.1, 0.3, 1, 3, 9]),
        ([0, 0, -0.5, -1, -2, -3, -5, -50], 1),
        ([0, 0, *[-6] * 10], 1),
    ],
)
def test_every_true_best_is_unbeaten_95_times_in_100(means, noise):
    rng, trials, seeds = np.random.default_rng(0), 600, 5
    best = {str(number) for number, mean in enumerate(means) if mean == 0}
    missed = 0
    for _ in range(trials):
        worlds = 20 * rng.normal(size=(seeds, 1))  # What pairing removes.
        values = (worlds + means + noise * rng.normal(size=(seeds, len(means)))).T.tolist()
        missed += not best <= set(unbeaten({str(n): row for n, row in enumerate(values)}))
    assert missed / trials < 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / trials)


def test_hopeless_options_do_not_hide_a_winner():
    rng = np.random.default_rng(1)
    close = {"a": [11.0, 21.6, 30.4, 41.9, 50.7], "b": [10.0, 20.0, 30.0, 40.0, 50.0]}
    assert 0.01 < stats.ttest_rel(*close.values()).pvalue < 0.05
    hopeless = {
        str(n): (np.array(close["b"]) - 500 + rng.normal(size=5)).tolist() for n in range(9)
    }
    assert unbeaten(close | hopeless) == ["a"]


def test_the_interval_for_the_best_of_several_is_bonferronis():
    gaps = [3.0, 5.0, 4.5, 8.0]
    found = widened(interval(gaps), 4, picked_from=5)
    expected = stats.ttest_1samp(gaps, 0).confidence_interval(1 - 0.05 / 5)
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))
