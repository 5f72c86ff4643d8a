import numpy as np
import polars as pl
import pytest
from worlds import logged, simulate, small

from feedsim.policies.ranker import weighted

KNOWN = {"days": 2, "items.initial": 1_500, "items.initial_impressions": 300, "items.per_day": 300}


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


def test_a_boost_lifts_young_items_only():
    world = {"items.initial_impressions": 500, "items.initial_age_days": 500, "days": 4}
    boost = {"factor": 1_000, "age_days": 1}
    run, log = logged(small(world, p={"kind": "greedy", "boost": boost}))
    born = run.world.items.published_day
    for (refresh,), shown in log.group_by(pl.col("time_days") // 0.25 / 4):
        young = np.flatnonzero((born <= refresh) & (born > refresh - 1))
        each_slate = shown.group_by("request_id").agg(pl.col("item_id").is_in(young).sum())
        assert (each_slate["item_id"] == min(len(young), 5)).all()


def test_a_boost_never_sinks_a_negative_score():
    assert weighted(np.array([0.2, -0.2]), 2).tolist() == [0.4, -0.1]


def test_a_gate_on_finish_rate_keeps_what_is_finished_rather_than_what_is_clicked():
    def promoted_over_eliminated(signal):
        pool = {"kind": "tiered", "share": 1, "tiers": [100], "signals": [signal], "gate": "raw"}
        world = {"users.initial": 800, "signals": {"quality_correlation": 0}}
        run = simulate(small(world, p={"kind": "random", "pool": pool}))
        items = pl.DataFrame(run.record().items)
        good, poor = (items.filter(standing=fate) for fate in ("graduated", "eliminated"))
        return {key: good[key].mean() / poor[key].mean() for key in ("true_ctr", "length_seconds")}

    on_ctr, on_finish = promoted_over_eliminated("ctr"), promoted_over_eliminated("finish")
    assert on_ctr["true_ctr"] > 2 > on_finish["true_ctr"]
    assert on_finish["length_seconds"] < 0.7 < on_ctr["length_seconds"]
