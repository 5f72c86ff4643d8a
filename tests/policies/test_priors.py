"""The fitted prior and the learned ones, inside a run."""

import numpy as np
import pytest
from worlds import simulate, small

import feedsim

KNOWN = {"days": 2, "items.initial": 1_500, "items.initial_impressions": 300, "items.per_day": 300}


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


@pytest.fixture(scope="module")
def predictions():
    """What each prior predicts for items that the feed has never shown, and their true CTRs."""
    world = KNOWN | {"users.initial": 5, "content": {}, "creators": {}, "search": {}}
    found = {}
    for prior in "content", "creator", "search", "combined":
        run = simulate(small(world, p={"kind": "greedy", "prior": prior}))
        items = run.policies["p"].items
        unseen = items[items.impressions == 0]
        found[prior] = unseen, run.world.items.ctr[unseen.id]
    return found


@pytest.mark.parametrize("prior", ["content", "creator", "search", "combined"])
def test_a_learned_prior_is_calibrated_and_worth_20_impressions(predictions, prior):
    items, true = predictions[prior]
    assert items.alpha + items.beta == pytest.approx(20)
    high = items.predicted > np.median(items.predicted)
    assert true[high].mean() > 1.3 * true[~high].mean()
    for half in high, ~high:
        errors = (items.predicted - true)[half]
        assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(errors))


def test_the_combined_prior_predicts_best(predictions):
    errors = {
        prior: np.mean((items.predicted - true) ** 2)
        for prior, (items, true) in predictions.items()
    }
    assert min(errors, key=errors.get) == "combined"
