"""The click model: what it recovers, and what cross-fitting keeps from it."""

import numpy as np
import pytest

from feedsim.studies.offline.click_model import FOLDS, cross_fit


def test_it_tells_items_from_positions_though_the_best_items_are_mostly_on_top():
    rng, rows = np.random.default_rng(0), 100_000
    rates, attention = np.array([0.4, 0.2, 0.1]), np.array([1, 0.7, 0.5])
    position = rng.integers(3, size=rows)
    item = np.where(rng.random(rows) < 0.2, rng.integers(3, size=rows), position)
    clicks = rng.random(rows) < rates[item] * attention[position]
    model = cross_fit(item, position, clicks, np.arange(rows) // 100, 3)
    truth = np.outer(rates, attention)
    errors = np.sqrt(truth * (1 - truth) / (0.8 * rows * 0.2 / 9))  # Those of the rarest cells.
    assert (np.abs(model.chance(0, *np.indices((3, 3))) - truth) < 3 * errors).all()


def test_items_with_few_impressions_are_shrunk_and_an_unseen_one_is_average():
    rng, items = np.random.default_rng(0), 500
    rates, item = rng.beta(4, 36, items), np.tile(np.arange(items), 10)
    clicks = rng.random(len(item)) < rates[item]
    model = cross_fit(item, 0 * item, clicks, np.arange(len(item)), items + 1)
    found = model.chance(0, np.arange(items + 1), 0)
    raw = np.bincount(item, clicks) / 10
    assert np.mean((found[:-1] - rates) ** 2) < np.mean((raw - rates) ** 2) / 3
    assert found[-1] == pytest.approx(0.1, abs=3 * np.sqrt(0.1 / 4_000))


def test_a_users_clicks_change_the_predictions_of_every_fold_but_their_own():
    rng = np.random.default_rng(0)
    user, item, position = (rng.integers(count, size=2_000) for count in (20, 5, 2))
    clicks = rng.random(2_000) < 0.1
    before, after = (
        cross_fit(item, position, each, user, 5) for each in (clicks, clicks | (user == 3))
    )
    same = before.chance(before.fold, item, position) == after.chance(after.fold, item, position)
    (own,) = set(before.fold[user == 3])
    assert (same == (before.fold == own)).all()
    assert len(set(before.fold)) == FOLDS


@pytest.mark.parametrize("click", [0, 1])
def test_two_users_who_always_do_the_same_give_chances_near_that(click):
    user, zeros = np.arange(200) % 2, np.zeros(200, int)
    model = cross_fit(zeros, zeros, zeros + click, user, 1)
    chances = model.chance(model.fold, zeros, zeros)
    assert chances == pytest.approx(click, abs=0.03)
    assert chances.max() <= 1
