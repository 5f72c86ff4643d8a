"""The four estimators: their arithmetic, and the honesty of their intervals."""

import numpy as np
import pytest

from feedsim.studies.offline.estimators import Predictions, offline_estimates, target_reach

CTR = np.linspace(0.02, 0.2, 10)
TARGET = CTR**2 / (CTR**2).sum()
TRUTH = TARGET @ CTR


def random_log(rng, users, each):
    """Users differ a lot in how readily they click, so their rows are not independent."""
    user = np.repeat(np.arange(users), each)
    keenness = rng.choice([0.1, 1.9], users)[user]
    item = rng.integers(10, size=len(user))
    return rng.random(len(user)) < CTR[item] * keenness, TARGET[item] * 10, user


def test_a_small_example():
    found = offline_estimates(np.array([1, 0, 1, 0]), np.array([2.0, 1.0, 0.5, 0.0]))
    assert found.ips.mean == 2.5 / 4
    assert found.snips.mean == 2.5 / 3.5
    assert found.effective_sample_size == 3.5**2 / 5.25
    assert found.effective_clicks == 2.5**2 / 4.25
    assert found.ips.low is found.snips.high is None
    assert "Too few clicks" in found.no_interval


def test_many_clicks_from_few_users_give_no_interval():
    found = offline_estimates(*random_log(np.random.default_rng(0), users=8, each=1_000))
    assert found.effective_clicks > 200
    assert found.ips.low is None
    assert "Too few users" in found.no_interval


def test_no_overlap_gives_no_snips_or_dr():
    found = offline_estimates(np.ones(3), np.zeros(3), None, None, Predictions(*np.ones((2, 3))))
    assert found.snips.mean is found.dr.mean is None


def test_dm_and_dr_in_a_small_example():
    predictions = Predictions(np.array([0.5, 0.25, 0.5, 1]), np.array([0.25, 0.25, 0.5, 0.5]))
    clicks, weights = np.array([1, 0, 1, 0]), np.array([2.0, 1.0, 0.5, 0.0])
    found = offline_estimates(clicks, weights, predictions=predictions)
    assert found.dm.mean == 1.5 / 4
    assert found.dr.mean == (1.5 + 2 * 0.5 - 0.25 + 0.5 * 0.5) / 4


def test_dr_with_a_model_that_expects_nothing_is_ips_and_dm_has_no_interval():
    clicks, weights, user = random_log(np.random.default_rng(0), users=100, each=50)
    nothing, some = np.zeros(len(user)), np.full(len(user), 0.1)
    found = offline_estimates(clicks, weights, user, None, Predictions(nothing, nothing))
    assert found.dr == found.ips and found.dr.low
    assert offline_estimates(clicks, weights, user, None, Predictions(some, some)).dm.low is None


def test_a_negative_dr_has_no_interval():
    clicks, weights, user = random_log(np.random.default_rng(0), users=100, each=50)
    absurd = Predictions(np.ones(len(user)), np.zeros(len(user)))
    found = offline_estimates(clicks, weights, user, None, absurd)
    assert found.dr.mean < 0 and found.dr.low is None


def test_dm_and_dr_count_each_position_as_often_as_the_target_would_reach_it():
    """Every click ends the visit. The log's top slot earns 0.4, and the target's 0.6."""
    position = np.repeat([0, 0, 0, 0, 1, 1], [300, 200, 100, 400, 60, 540])
    clicks = np.repeat([1, 0, 1, 0, 1, 0], [300, 200, 100, 400, 60, 540])
    weights = np.repeat([2.0, 0, 1], [500, 500, 600])
    reach = target_reach(position, (clicks == 1) | (position == 1), clicks, weights)
    chances = np.array([0.5, 0.2])[position]
    found = offline_estimates(clicks, weights, None, reach, Predictions(chances, chances))
    assert found.dm.mean == pytest.approx((0.5 + 0.4 * 0.2) / 1.4)
    assert found.dr.mean == pytest.approx((0.6 + 0.4 * 0.1) / 1.4)


def test_unbiased_with_intervals_that_cover_only_because_they_are_clustered():
    rng, logs = np.random.default_rng(1), 600
    samples = [random_log(rng, users=100, each=50) for _ in range(logs)]
    clustered = [offline_estimates(*sample) for sample in samples]
    means = np.array([found.ips.mean for found in clustered])
    assert means.mean() == pytest.approx(TRUTH, abs=3 * means.std() / np.sqrt(logs))

    def coverage(intervals):
        return np.mean([each.low <= TRUTH <= each.high for each in intervals])

    margin = 3 * np.sqrt(0.95 * 0.05 / logs)
    assert coverage(found.ips for found in clustered) == pytest.approx(0.95, abs=margin)
    assert coverage(found.snips for found in clustered) == pytest.approx(0.95, abs=margin)
    wrong = Predictions(*np.full((2, 5_000), 0.3))
    robust = [offline_estimates(*sample, predictions=wrong).dr for sample in samples]
    assert coverage(robust) == pytest.approx(0.95, abs=margin)
    assert coverage(offline_estimates(*sample[:2]).ips for sample in samples) < 0.8
