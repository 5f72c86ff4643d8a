"""The fitted prior, and the traps in fitting it."""

import numpy as np
import pytest
from worlds import simulate, small

import feedsim
from feedsim.feed.beta_binomial import fit_rates


def test_the_fit_recovers_the_beta_behind_noisy_counts():
    fits = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        trials = rng.integers(1, 300, 2_000).astype(float)
        clicks = rng.binomial(trials.astype(int), rng.beta(2, 38, 2_000)).astype(float)
        model = fit_rates(clicks, trials, np.empty((2_000, 0)))
        fits.append([model.mean, model.strength])
    error = np.std(fits, axis=0, ddof=1) / np.sqrt(12)
    assert (abs(np.mean(fits, axis=0) - [0.05, 40]) < 4 * error).all()


def test_identical_items_do_not_send_the_strength_to_infinity():
    model = fit_rates(np.full(100, 50.0), np.full(100, 1_000.0), np.empty((100, 0)))
    assert model.strength == pytest.approx(10 / 0.05, rel=0.01)


def test_items_without_a_click_still_give_a_usable_prior():
    model = fit_rates(np.zeros(40), np.ones(40), np.empty((40, 0)))
    assert 0.001 < model.mean < 0.1


def test_the_prior_stays_flat_until_thirty_items_have_counts():
    values = {"items.per_day": 0, "items.initial_impressions": 100}
    few, enough = (simulate(small(values | {"items.initial": n})) for n in (29, 30))
    assert few.policies["greedy"].items.prior() == (1, 1)
    assert enough.policies["greedy"].items.prior()[1] > 5


def test_ageing_and_position_do_not_drag_the_prior_down():
    values = {"days": 30, "items.half_life_days": 10, "feed.position_bias": 1, "items.per_day": 20}
    run = simulate(small(values | {"users.initial": 2_000}, only={"kind": "random"}))
    items, error = run.policies["only"].items, 0.08 * 0.9 / np.sqrt(600)
    assert items.typical()[0] == pytest.approx(0.08, abs=4 * error)
    assert items.clicks.sum() / items.impressions.sum() < 0.08 / 2


def test_a_prediction_of_zero_or_one_is_no_certainty():
    class Certain(feedsim.Prior):
        def predict(self, items):
            return items.id % 2

    items = simulate(small({"days": 1})).policies["greedy"].items
    a, b = Certain(Certain.Settings(), None, None).parameters(items)
    assert min(a.min(), b.min()) > 0
    assert np.allclose(a + b, 20)


@pytest.mark.parametrize("half_life", [None, 200])
def test_a_prior_is_fitted_even_when_every_item_is_old(half_life):
    values = {"items.per_day": 0, "items.initial_age_days": 30, "items.half_life_days": half_life}
    a, b = simulate(small(values, only={"kind": "thompson"})).policies["only"].items.prior()
    assert a / (a + b) == pytest.approx(0.08, abs=4 * 0.08 / np.sqrt(120))
