"""The click model's likelihood, against independent calculations."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, optimize, sparse, stats

from feedsim.data.calibrate.likelihood import BIAS, DECAY, Counts, NonClicks, fit_clicks


def counts(impressions, clicks, item=None, position=1.0, age=0.0):
    columns = {"impressions": impressions, "clicks": clicks, "position": position, "age": age}
    item = np.arange(len(clicks)) if item is None else item
    return Counts(pl.DataFrame({"item": item, **columns}))


def test_plain_counts_give_scipys_beta_binomial_fit():
    rng = np.random.default_rng(0)
    shown = rng.integers(20, 400, 2_000)
    clicks = rng.binomial(shown, rng.beta(2, 60, 2_000))
    best = optimize.minimize(
        lambda logs: -stats.betabinom.logpmf(clicks, shown, *np.exp(logs)).sum(),
        [1, 4],
        method="Nelder-Mead",
    )
    fit = fit_clicks(counts(shown, clicks), [])
    assert fit.beta == pytest.approx(np.exp(best.x), rel=1e-3)
    raw = clicks / shown
    low, high = fit.spread_interval
    assert low < stats.beta(2, 60).std() / (2 / 62) < high < raw.std() / raw.mean()


@pytest.mark.parametrize(("a", "b", "each"), [(2, 38, 3), (40, 38, 300), (20, 7, 25), (5, 6, 10)])
def test_the_integral_matches_quadrature(a, b, each):
    factors = np.array([1, 0.5, 0.1])
    found = NonClicks(sparse.csr_array([[each] * 3]), factors).integral(np.array([a]), b)[0]

    def scaled(x):
        misses = each * np.log1p(-factors * x).sum()
        return np.exp((a - 1) * np.log(x) + (b - 1) * np.log1p(-x) + misses - found)

    assert integrate.quad(scaled, 0, 1, points=[0.05, 0.1, 0.3])[0] == pytest.approx(1, abs=0.02)


def test_dropping_items_that_start_badly_is_not_mistaken_for_ageing():
    """Survivors were lucky on their first day, so their raw CTR falls though nothing ages."""
    rng, items = np.random.default_rng(1), 6_000
    ctr = rng.beta(2, 38, items)
    first = rng.binomial(30, ctr)
    kept = np.flatnonzero(first >= 3)
    second = rng.binomial(30, ctr[kept])
    assert second.mean() < 0.7 * first[kept].mean()
    age = np.repeat([0.0, 1.0], [items, len(kept)])
    rows = counts(30, np.append(first, second), np.append(np.arange(items), kept), age=age)
    fit = fit_clicks(rows, [DECAY])
    assert fit.parameters[DECAY] == pytest.approx(0, abs=3 * fit.errors[DECAY])
    assert fit.errors[DECAY] / rows.mean_age < 0.05


def test_a_few_old_rows_among_young_ones_make_no_false_peak():
    """With a negative decay, the oldest rows' chances would be far above 1."""
    rng, items = np.random.default_rng(3), 500
    item, age = np.repeat(np.arange(items), 4), np.tile([0.1, 0.5, 1.5, 14], items)
    shown = np.tile([300, 200, 50, 2], items)
    clicks = rng.binomial(shown, rng.beta(2, 38, items)[item] * 2 ** (-age / 6))
    rows = counts(shown, clicks, item, age=age)
    fit = fit_clicks(rows, [DECAY])
    assert fit.is_peak
    assert fit.parameters[DECAY] == pytest.approx(rows.mean_age / 6, abs=3 * fit.errors[DECAY])


@pytest.mark.parametrize(
    ("items", "shown", "shape"), [(30, 250, 1e6), (200, 100, 1e6), (10_000, 8_000_000, 2)]
)
def test_rounding_hides_no_peak_in_a_thin_log_or_a_vast_one(items, shown, shape):
    rng = np.random.default_rng(5)
    for _ in range(5):
        clicks = rng.binomial(shown, rng.beta(shape, 99 * shape, items))
        assert fit_clicks(counts(shown, clicks, np.arange(items)), []).is_peak


def test_items_that_truly_gain_with_age_are_told_from_noise():
    rng = np.random.default_rng(4)
    item, age = np.repeat(np.arange(500), 2), np.tile([0.0, 2.0], 500)
    ctr = rng.beta(2, 38, 500)[item]
    for gain in 0, 0.15:
        fit = fit_clicks(
            counts(200, rng.binomial(200, ctr * (1 + gain * age)), item, age=age), [DECAY]
        )
        assert fit.is_peak
        assert fit.is_negative(DECAY) == bool(gain)


def test_position_bias_with_high_ctrs():
    rng = np.random.default_rng(2)
    item, position = np.repeat(np.arange(3_000), 5), np.tile(np.arange(1.0, 6), 3_000)
    clicks = rng.binomial(20, rng.beta(3, 7, 3_000)[item] * position**-0.8)
    fit = fit_clicks(counts(20, clicks, item, position), [BIAS])
    assert fit.parameters[BIAS] == pytest.approx(0.8, abs=3 * fit.errors[BIAS])
    assert fit.mean == pytest.approx(0.3, abs=0.01)
