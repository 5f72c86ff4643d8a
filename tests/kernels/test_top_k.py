"""The fast ways to pick a slate, against the direct ones."""

import numpy as np
import pytest
from scipy import stats

from feedsim.arrays import read_only
from feedsim.kernels.ordering import Ordered, stable_order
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


def test_skipping_through_long_ties_loses_no_winner():
    rng, ids = np.random.default_rng(0), read_only(np.arange(1_000))
    score, topic = (rng.random(1_000) < 0.01) + 0.5, rng.integers(3, size=1_000)
    weight = rng.integers(1, 3, size=(100, 3)) / 2
    seen = rng.integers(1_000, size=(100, 300), dtype=np.int32)
    plain, _ = top_dense(ids, score * weight.take(topic, axis=1), seen, keys(100), 8)
    assert (top_by_niche(Ordered(ids, score), topic, weight, seen, keys(100), 8)[0] == plain).all()


@pytest.mark.parametrize("distinct", [1, 7, 10**9])
def test_the_quick_sort_is_stable(distinct):
    values = np.random.default_rng(0).integers(distinct, size=1_000) / 3
    assert (stable_order(values) == values.argsort(kind="stable")).all()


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
