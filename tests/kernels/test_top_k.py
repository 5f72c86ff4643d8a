"""The fast ways to pick a slate, against the direct ones."""

import numpy as np
import pytest
from scipy import special, stats

from feedsim.arrays import EMPTY, read_only
from feedsim.kernels.likelihood import log_rising
from feedsim.kernels.ordering import Ordered, stable_order
from feedsim.kernels.slots import diversify, overlay, overlay_room
from feedsim.kernels.thompson import (
    draw_each,
    posteriors_of,
    tail_tables,
    top_draws,
    top_personal_draws,
)
from feedsim.kernels.top_k import top_by_niche, top_dense, top_listed, top_shared
from feedsim.randomness import KeyedRng


def keys(count, purpose="test"):
    return KeyedRng(0).keys(purpose, np.arange(count))


def nothing_seen(count):
    return np.empty((count, 0), np.int32)


def direct_top(scores, seen, count):
    scores = scores.copy()
    np.put_along_axis(scores, seen, -np.inf, axis=1)
    return np.argsort(-scores, axis=1)[:, :count]


@pytest.mark.parametrize(("items", "history", "count"), [(60, 15, 5), (203, 0, 10), (500, 0, 40)])
def test_every_kernel_agrees_with_a_full_sort(items, history, count):
    rng, ids = np.random.default_rng(0), np.arange(items)
    score, topic = rng.random(items), rng.integers(4, size=items)
    weight = rng.lognormal(size=(200, 5))  # The last topic has no items.
    seen = rng.integers(items, size=(200, history), dtype=np.int32)
    ordered, dense = Ordered(ids, score), score * weight.take(topic, axis=1)

    shared, _ = top_shared(ordered, seen, keys(200), count)
    by_topic, _ = top_by_niche(ordered, topic, weight, seen, keys(200), count)
    by_row, _ = top_dense(read_only(ids), dense, seen, keys(200), count)

    assert (shared == direct_top(np.tile(score, (200, 1)), seen, count)).all()
    assert (by_topic == direct_top(dense, seen, count)).all()
    assert (by_row == direct_top(dense, seen, count)).all()


def test_the_quick_searches_break_ties_as_the_plain_one_does():
    rng, ids, nothing = np.random.default_rng(0), read_only(np.arange(200)), nothing_seen(100)
    score, topic = rng.integers(3, size=200) / 2, rng.integers(4, size=200)
    weight = rng.integers(3, size=(100, 4)) / 2
    dense = score * weight.take(topic, axis=1)
    plain, _ = top_listed(np.tile(ids, (100, 1)), dense, keys(100), 8)
    assert (top_dense(ids, dense, nothing, keys(100), 8)[0] == plain).all()
    assert (
        top_by_niche(Ordered(ids, score), topic, weight, nothing, keys(100), 8)[0] == plain
    ).all()


@pytest.mark.parametrize("distinct", [1, 7, 10**9])
def test_the_quick_sort_is_stable(distinct):
    values = np.random.default_rng(0).integers(distinct, size=1_000) / 3
    assert (stable_order(values) == values.argsort(kind="stable")).all()


def test_diversity_takes_the_best_trade_at_every_slot():
    rng, weight = np.random.default_rng(0), 0.3
    topic, scores = rng.integers(4, size=12), -np.sort(-rng.random((50, 12)))
    slates = diversify(np.tile(np.arange(12), (50, 1)), scores, topic, 4, weight, 6)
    for slate, own in zip(slates.tolist(), scores, strict=True):
        relevance = (1 - weight) * (own - own.min()) / np.ptp(own)
        for slot, item in enumerate(slate):
            value = relevance - weight * np.isin(topic, topic[slate[:slot]])
            value[slate[:slot]] = -np.inf
            assert item == value.argmax()


def test_the_likelihoods_series_agrees_with_scipy():
    rng = np.random.default_rng(0)
    x, n = 10 ** rng.uniform(-9, 4, 500), 10 ** rng.uniform(-2, 6, 500) * rng.integers(2, size=500)
    total, slopes = log_rising(x, n)
    assert total == pytest.approx((special.gammaln(x + n) - special.gammaln(x)).sum(), rel=1e-13)
    assert slopes == pytest.approx(
        special.digamma(x + n) - special.digamma(x), rel=1e-12, abs=1e-13
    )


@pytest.mark.parametrize("value", [0.0, np.inf, -1e300])
@pytest.mark.parametrize("dense", [False, True])
def test_equal_items_are_equally_likely_in_every_position(dense, value):
    ids, count = np.arange(7), 20_000
    if dense:
        scores = np.full((count, 7), value)
        best, _ = top_dense(read_only(ids), scores, nothing_seen(count), keys(count), 3)
    else:
        best, _ = top_shared(Ordered(ids, np.full(7, value)), nothing_seen(count), keys(count), 3)
    for position in best.T:
        assert stats.chisquare(np.bincount(position, minlength=7)).pvalue > 1e-4


def test_a_requests_tie_break_does_not_depend_on_its_batch():
    ordered, request_keys = Ordered(np.arange(30), np.repeat([2.0, 1.0], 15)), keys(50)
    together, _ = top_shared(ordered, nothing_seen(50), request_keys, 20)
    alone = [top_shared(ordered, nothing_seen(1), request_keys[[n]], 20)[0][0] for n in range(50)]
    assert (together == alone).all()


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (0.3, 0.4), (0.2, 30), (2, 38), (900, 8000), (5, 0.5)]
)
def test_beta_draws_follow_the_beta_distribution(a, b):
    draws = draw_each(
        read_only(np.array([a], float)), read_only(np.array([b], float)), keys(50_000)
    )
    assert stats.kstest(draws[:, 0], stats.beta(a, b).cdf).pvalue > 1e-4


def posteriors(case, rng):
    trials = rng.integers(0, 400, 150) * (rng.random(150) < 0.6)
    clicks = rng.binomial(trials, rng.beta(2, 38, 150))
    return {
        "learning": (2.0 + clicks, 38.0 + trials - clicks),
        "flat prior": (1.0 + clicks * (trials < 9), 1.0 + (trials - clicks) * (trials < 9)),
        "below one": (0.2 + clicks, 0.6 + trials - clicks),
        "small a": (0.3 + clicks, 9.0 + trials - clicks),
        "equal": (np.full(150, 2.0), np.full(150, 38.0)),
    }[case]


@pytest.mark.parametrize("above", [3, 20, 60], ids=["mostly short", "usual", "generous"])
@pytest.mark.parametrize("head_seen", [0, 12])
@pytest.mark.parametrize("case", ["learning", "flat prior", "below one", "small a", "equal"])
@pytest.mark.parametrize("most_halvings", [0, 5], ids=["plain", "tilted"])
def test_skipping_draws_gives_the_slates_of_drawing_everything(
    most_halvings, case, head_seen, above
):
    rng, count = np.random.default_rng(1), 8_000
    a, b = map(read_only, posteriors(case, rng))
    ids = read_only(np.arange(150))
    seen = np.tile(np.argsort(-a / (a + b))[:head_seen].astype(np.int32), (count, 1))
    weights = read_only(np.exp2(-most_halvings * rng.random(150)))
    draws = rng.beta(a, b, (count, 150)) * weights

    cutoffs = np.quantile(draws, [1 - above / 150, 1 - (above + 12) / 150]).clip(1e-12, 1 - 1e-12)
    items = posteriors_of(ids, a, b, weights, ids)
    tails = tail_tables(items, cutoffs)
    assert_alike(*top_draws(items, tails, np.array([0, 8]), seen, keys(count), 5), draws, seen)


@pytest.mark.parametrize("ladder", [[1, 2], [2, 9, 25, 60], [40, 41, 100]], ids=str)
@pytest.mark.parametrize("case", ["learning", "flat prior", "below one", "small a", "equal"])
@pytest.mark.parametrize("taste", [[1, 1, 1, 1], [0.3, 2, 9, 1.6]], ids=["none", "strong"])
def test_personal_draws_give_the_slates_of_drawing_everything(taste, case, ladder):
    rng, count = np.random.default_rng(2), 8_000
    a, b = posteriors(case, rng)
    ids, niche = np.arange(150), rng.choice([0, 1, 3], 150)  # The favourite niche is empty.
    seen = np.tile(np.argsort(-a / (a + b))[:12].astype(np.int32), (count, 1))
    weights, tastes = np.exp2(-2 * rng.random(150)), np.tile(np.array(taste, float), (count, 1))
    draws = rng.beta(a, b, (count, 150)) * weights

    items = posteriors_of(ids, a, b, weights, order := stable_order(niche))
    tails = tail_tables(items, np.quantile(draws, 1 - np.array(ladder) / 150))
    starts = niche[order].searchsorted(np.arange(5))
    found = top_personal_draws(items, tails, starts, tastes, seen, keys(count), 5)
    assert_alike(*found, draws * tastes[:, niche], seen)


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


def test_inserts_push_items_down_without_a_repeat_or_a_gap():
    items = np.array([[1, 2, 3, 4], [1, 2, 3, 4], [1, EMPTY, EMPTY, EMPTY]])
    inserts = np.array([[-1, 9, -1, -1], [-1, -1, 1, -1], [-1, -1, -1, 9]])
    sources, room = np.zeros((3, 4), np.int8), overlay_room(4)
    for row in range(3):
        room[0] = inserts[row]
        overlay.py_func(items[row], sources[row], room, 1, 0)
    assert items.tolist() == [[1, 9, 2, 3], [2, 3, 1, 4], [1, 9, EMPTY, EMPTY]]
    assert sources.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0]]
