"""Thompson sampling that skips draws, against drawing every item."""

from functools import lru_cache

import numpy as np
import pytest
from scipy import stats

from feedsim.arrays import read_only
from feedsim.kernels.ordering import stable_order
from feedsim.kernels.thompson import (
    draw_each,
    posteriors_of,
    tail_tables,
    top_draws,
    top_personal_draws,
)
from feedsim.randomness import KeyedRng

REQUESTS = 8_000


def keys(count, purpose="test"):
    return KeyedRng(0).keys(purpose, np.arange(count))


def direct_top(scores, seen, count):
    scores = scores.copy()
    np.put_along_axis(scores, seen, -np.inf, axis=1)
    return np.argsort(-scores, axis=1)[:, :count]


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (0.3, 0.4), (0.2, 30), (2, 38), (900, 8000), (5, 0.5)]
)
def test_beta_draws_follow_the_beta_distribution(a, b):
    draws = draw_each(
        read_only(np.array([a], float)), read_only(np.array([b], float)), keys(50_000)
    )
    assert stats.kstest(draws[:, 0], stats.beta(a, b).cdf).pvalue > 1e-4


def beta_parameters(case, rng):
    trials = rng.integers(0, 400, 150) * (rng.random(150) < 0.6)
    clicks = rng.binomial(trials, rng.beta(2, 38, 150))
    return {
        "learning": (2.0 + clicks, 38.0 + trials - clicks),
        "flat prior": (1.0 + clicks * (trials < 9), 1.0 + (trials - clicks) * (trials < 9)),
        "below one": (0.2 + clicks, 0.6 + trials - clicks),
        "small a": (0.3 + clicks, 9.0 + trials - clicks),
        "equal": (np.full(150, 2.0), np.full(150, 38.0)),
    }[case]


@lru_cache(maxsize=1)  # Neighbouring tests share a case.
def drawn_directly(case, most_halvings, seed):
    """Return 150 items' Beta parameters and weights, and NumPy's weighted draws for them."""
    rng = np.random.default_rng(seed)
    a, b = beta_parameters(case, rng)
    weights = np.exp2(-most_halvings * rng.random(150))
    return a, b, weights, rng.beta(a, b, (REQUESTS, 150)) * weights


@pytest.mark.parametrize("above", [3, 20, 60], ids=["mostly short", "usual", "generous"])
@pytest.mark.parametrize("head_seen", [0, 12])
@pytest.mark.parametrize("case", ["learning", "flat prior", "below one", "small a", "equal"])
@pytest.mark.parametrize("most_halvings", [0, 5], ids=["plain", "tilted"])
def test_skipping_draws_gives_the_slates_of_drawing_everything(
    most_halvings, case, head_seen, above
):
    (a, b, weights, draws), ids = drawn_directly(case, most_halvings, seed=1), np.arange(150)
    seen = np.tile(np.argsort(-a / (a + b))[:head_seen].astype(np.int32), (REQUESTS, 1))

    shares = [1 - above / 150, 1 - (above + 12) / 150]
    cutoffs = np.quantile(draws[:300], shares).clip(1e-12, 1 - 1e-12)
    items = posteriors_of(ids, a, b, weights, ids)
    tails = tail_tables(items, cutoffs)
    assert_alike(*top_draws(items, tails, np.array([0, 8]), seen, keys(REQUESTS), 5), draws, seen)


@pytest.mark.parametrize("ladder", [[1, 2], [2, 9, 25, 60], [40, 41, 100]], ids=str)
@pytest.mark.parametrize("taste", [[1, 1, 1, 1], [0.3, 2, 9, 1.6]], ids=["none", "strong"])
@pytest.mark.parametrize("case", ["learning", "flat prior", "below one", "small a", "equal"])
def test_personal_draws_give_the_slates_of_drawing_everything(taste, case, ladder):
    (a, b, weights, draws), ids = drawn_directly(case, 2, seed=2), np.arange(150)
    niche = np.random.default_rng(3).choice([0, 1, 3], 150)  # The favourite niche is empty.
    seen = np.tile(np.argsort(-a / (a + b))[:12].astype(np.int32), (REQUESTS, 1))
    tastes = np.tile(np.array(taste, float), (REQUESTS, 1))

    items = posteriors_of(ids, a, b, weights, order := stable_order(niche))
    tails = tail_tables(items, np.quantile(draws[:300], 1 - np.array(ladder) / 150))
    starts = niche[order].searchsorted(np.arange(5))
    found = top_personal_draws(items, tails, starts, tastes, seen, keys(REQUESTS), 5)
    assert_alike(*found, draws * tastes[0, niche], seen)


def assert_alike(found, scores, draws, seen):
    expected = direct_top(draws, seen, 5)
    assert not np.isin(found, seen[0]).any()
    assert (np.diff(np.sort(found), axis=1) > 0).all()
    for position in 0, 4:
        counts = np.array([np.bincount(s[:, position], minlength=150) for s in (found, expected)])
        common = counts.sum(axis=0) >= 20
        table = np.column_stack([counts[:, common], counts[:, ~common].sum(axis=1) + 1])
        assert stats.chi2_contingency(table).pvalue > 1e-4
        wanted = np.take_along_axis(draws, expected, axis=1)[:, position]
        assert stats.ks_2samp(scores[:, position], wanted, method="asymp").pvalue > 1e-4
