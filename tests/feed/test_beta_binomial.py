"""Fitting a Beta to noisy counts."""

import numpy as np
import pytest
from scipy import special

from feedsim.feed.beta_binomial import fit_rates
from feedsim.kernels.likelihood import log_rising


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


def test_the_likelihoods_series_agrees_with_scipy():
    rng = np.random.default_rng(0)
    x, n = 10 ** rng.uniform(-9, 4, 500), 10 ** rng.uniform(-2, 6, 500) * rng.integers(2, size=500)
    total, slopes = log_rising(x, n)
    assert total == pytest.approx((special.gammaln(x + n) - special.gammaln(x)).sum(), rel=1e-13)
    assert slopes == pytest.approx(
        special.digamma(x + n) - special.digamma(x), rel=1e-12, abs=1e-13
    )
