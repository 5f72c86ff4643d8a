"""Pools that choose an item's audience, pace its budget, and size it by its promise."""

import numpy as np
import polars as pl
import pytest
from worlds import logged, simulate, small

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Source
from feedsim.studies.abtest.designs import ROUTERS, Split

WORLD = {
    "days": 12,
    "topics": {"count": 4, "taste_spread": 1.2},
    "users.visits_per_day": 4,
    "items.initial_impressions": 1_000,
    "feed.no_repeat_items": 10,
}
EXPLORE = {"share": 0.2, "graduate_at": 40}
TIERS = {"kind": "tiered", "share": 0.2, "tiers": [40], "gate": "raw"}


def pooled(pool, values=None, **policy):
    return small(WORLD | (values or {}), own={"kind": "popular", "pool": pool} | policy)


def true_taste_in_pool(scenario):
    run, log = logged(scenario)
    rows = log.filter(pl.col("time_days") > 6, source="pool")
    tastes = run.world.mechanisms["topics"].tastes
    return tastes[rows["user_id"], run.world.items.topic[rows["item_id"]]].mean()


@pytest.mark.parametrize("pool", [EXPLORE, TIERS], ids=["explore", "tiered"])
def test_a_matched_item_goes_to_its_fans(pool):
    anyone = true_taste_in_pool(pooled(pool | {"audience": "anyone"}, personal=True))
    matched = true_taste_in_pool(pooled(pool, personal=True))
    narrow = true_taste_in_pool(pooled(pool | {"audience_share": 0.08}, personal=True))
    assert anyone < 1.3 and 2 < matched < narrow


def test_it_is_matched_by_default_only_in_a_personal_policy():
    def daily(audience, **policy):
        pool = EXPLORE | ({"audience": audience} if audience else {})
        return simulate(pooled(pool, {"days": 3}, **policy)).recorder.daily

    assert daily(None, personal=True) == daily("matched", personal=True)
    assert daily(None) == daily("anyone") != daily("matched")


def test_a_request_that_suits_no_item_keeps_its_slot():
    class Watcher:
        def observe(self, round_):
            if round_.policy.items.now_days == 9:
                keenness = round_.requests.context.taste().max(axis=1)
                served = (round_.slates.source == Source.POOL).any(axis=1)
                self.rows.append(np.column_stack([keenness, served]))

    (watcher := Watcher()).rows = []
    pool = {"share": 0.2, "graduate_at": 10**6, "audience_share": 0.1}
    run = simulate(pooled(pool, personal=True), observers=[watcher])
    keenness, served = np.vstack(watcher.rows).T
    assert 0.25 < served.mean() < 0.5  # Four topics, with a tenth of the requests each.
    assert np.median(keenness[served == 1]) > np.quantile(keenness[served == 0], 0.9)
    assert run.record().summary["impressions"] == 5 * run.record().summary["requests"]


@pytest.mark.parametrize("personal", [True, False])
def test_a_gate_allows_for_the_audience(personal):
    """Fans click twice as much, so a gate that took their clicks at face value would pass all."""
    values = {"days": 24, "items.ctr": {"mean": 0.08, "spread": 0}, "items.per_day": 4}
    pool = TIERS | {"tiers": [100], "audience": "matched", "relative": False, "bars": [0.12]}
    run, log = logged(pooled(pool, values, personal=personal))
    items = pl.DataFrame(run.record().items).filter(pl.col("published_day").is_between(8, 20))
    assert log.filter(pl.col("time_days") > 8, source="pool")["click"].mean() > 0.15
    assert set(items["standing"]) <= {"graduated", "eliminated"}
    assert items["tiers_passed"].mean() < 0.2


@pytest.mark.parametrize("pool", [EXPLORE, TIERS], ids=["explore", "tiered"])
@pytest.mark.parametrize("audience", ["anyone", "matched"])
def test_a_paced_budget_is_spread_over_its_time(pool, audience):
    def spent(**pace):
        run, log = logged(pooled(pool | {"audience": audience} | pace, {"items.per_day": 4}))
        listed = run.world.items.listed_day[log["item_id"]]
        rows = log.with_columns(age=log["time_days"] - listed, listed=listed)
        rows = rows.filter(pl.col("listed").is_between(4, 8), source="pool")
        return rows.with_columns(before=pl.int_range(pl.len()).over("item_id"))

    hasty, paced = spent(), spent(pace_hours=48)
    assert hasty["age"].median() < 0.25
    assert (paced["before"] <= 40 * paced["age"] / 2 + 1e-9).all()
    assert len(paced) == len(hasty) == 40 * paced["item_id"].n_unique()
    assert paced["age"].max() < (2.1 if audience == "anyone" else 2.6)


def test_a_paced_item_waits_for_keener_users():
    pool = EXPLORE | {"graduate_at": 20}
    hasty, paced = (pooled(pool | pace, personal=True) for pace in ({}, {"pace_hours": 48}))
    assert true_taste_in_pool(paced) > 1.15 * true_taste_in_pool(hasty)


@pytest.mark.parametrize("pool", [EXPLORE, TIERS], ids=["explore", "tiered"])
def test_a_budget_follows_predicted_quality(pool):
    def new_items(power):
        values = {"content.quality_correlation": 0.95}
        run = simulate(pooled(pool | {"quality_power": power}, values, prior="content"))
        return pl.DataFrame(run.record().items).filter(pl.col("listed_day").is_between(1, 9))

    flat, sized = new_items(0), new_items(1)
    assert set(flat["pool_impressions"]) == {40}
    assert sized.select(pl.corr("true_ctr", "pool_impressions")).item() > 0.7
    assert 10 <= sized["pool_impressions"].min() < sized["pool_impressions"].max() <= 160


def test_without_a_prior_a_budget_follows_the_items_own_clicks():
    run = simulate(pooled(EXPLORE | {"quality_power": 2}, prior="none"))
    items = pl.DataFrame(run.record().items).filter(pl.col("listed_day").is_between(1, 9))
    assert items.select(pl.corr("true_ctr", "pool_impressions")).item() > 0.4


class SameParity(feedsim.Pool):
    """Odd users get odd items, the highest id first, and even users get nothing."""

    def queue(self, items, served, dealt):
        return feedsim.Queue(items.id[served < 30], 30)

    def score(self, requests, items):
        assert (np.diff(items.id) > 0).all() and (items.impressions < 30).all()
        assert len(requests.context.impressions) == len(requests)
        return np.where(requests.user[:, None] % 2 * (items.id % 2), items.id, -np.inf)


def test_a_pool_of_ones_own_sees_the_request():
    run, log = logged(pooled({"kind": SameParity, "share": 0.2}, {"days": 4}))
    rows = log.filter(source="pool")
    assert set(rows["user_id"] % 2) == set(rows["item_id"] % 2) == {1}
    assert run.record().items["pool_impressions"].max() == 30
    first = rows.row(0, named=True)
    listed = np.flatnonzero(run.world.items.listed_day <= first["time_days"])
    assert first["item_id"] == listed[listed % 2 == 1].max()


class Even(feedsim.Pool):
    def queue(self, items, served, dealt):
        return feedsim.Queue(items.id, 10**5, even=True)


class EvenAndIndifferent(Even):
    def score(self, requests, items):
        return np.zeros(len(items))


def test_equal_scores_leave_an_even_queue_even():
    values = {"days": 3, "items.initial_impressions": 0, "feed.no_repeat_items": 0}
    for kind in Even, EvenAndIndifferent:
        run = simulate(pooled({"kind": kind, "share": 0.2}, values))
        assert np.quantile(run.record().items["impressions"][:120], 0.05) >= 15


def test_budgets_that_move_are_promised_only_once():
    pool = {"share": 0.3, "graduate_at": 20, "pace_hours": 48, "quality_power": 4}
    scenario = pooled(pool, {"feed.refresh_minutes": 60}, prior="fitted")
    allocator = simulate(scenario).serving.allocator
    assert 1 <= allocator.promised / allocator.pool_impressions.sum() < 1.2


class Broken(SameParity):
    def score(self, requests, items):
        return np.full((len(requests), len(items)), np.nan)


@pytest.mark.parametrize("design", [None, "user", "creator"])
def test_a_pools_bad_score_is_blamed_on_it(design):
    scenario = small(
        WORLD | {"creators": {}},
        other={"kind": "greedy", "pool": "explore"},
        own={"kind": "greedy", "pool": {"kind": Broken}},
    )
    with pytest.raises(feedsim.PluginError, match=r"Policy own .*Broken.score returned NaN"):
        if design is None:
            Simulation(scenario, 0, "own").advance()
        run = Simulation(scenario, 0, "other", waiting=["own"])
        run.router = ROUTERS[design](("other", "own"), Split(0, 0.5), run.platform)
        run.advance()


def test_the_pools_ctr_and_the_discoverable_corpus_can_be_worked_out_from_the_log():
    values = {"metrics": {"discoverable_clicks": 3, "discoverable_days": 2.5}, "switch_day": 4}
    run, log = logged(pooled(EXPLORE, values, kind="epsilon_greedy", personal=True))
    born = run.world.items.published_day[log["item_id"]]
    won = log.with_columns(born=born).filter(pl.col("born") > 0, source="ranker", click=1)
    third = won.filter(pl.int_range(pl.len()).over("item_id") == 2)
    in_time = third.filter(pl.col("time_days") - pl.col("born") <= 2.5)
    by_day = np.bincount(in_time["time_days"].cast(int), minlength=12)

    record = run.record()
    assert 0 < len(in_time) < len(third)
    assert [day["discoverable_corpus"] for day in record.daily] == by_day.tolist()
    assert record.summary["discoverable_corpus"] == by_day[4:].sum()
    clicks = log.filter(pl.col("time_days") >= 4, source="pool")["click"]
    assert record.summary["pool_ctr"] == pytest.approx(clicks.mean())


@pytest.mark.parametrize(
    "objective", [{"maximize": "discoverable_corpus"}, {"limits": ["discoverable_corpus>=3"]}]
)
def test_the_discoverable_corpus_can_decide(objective):
    stale = {"kind": "greedy", "prior": {"a": 0.01, "b": 100}, "personal": True}
    values = {"days": 6, "seeds": 4, "objective": objective, "metrics.discoverable_clicks": 2}
    scenario = small(WORLD | values, stale=stale, pool=stale | {"pool": EXPLORE})
    assert feedsim.run(scenario, jobs=1).decision["best"] == ["pool"]
