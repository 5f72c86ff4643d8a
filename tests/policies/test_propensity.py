"""A logged propensity is the frequency with which that item comes up in that position."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom
from worlds import logged, small

import feedsim
from feedsim.data.readers.click_log import LogChoice, read_log
from feedsim.data.readers.columns import Hints

FROZEN = {"days": 1, "users.initial": 60_000, "feed.refresh_minutes": 1440, "items.per_day": 0}
PAST = {"items.initial_impressions": 6, "items.initial_age_days": 4, "items.ctr.mean": 0.3}


class NotOwnNumber(feedsim.Eligibility):
    personal = False

    def allowed(self, requests, items):
        return items.id >= 3 * (requests.user[:, None] % 2)


@pytest.mark.parametrize(
    ("items", "slots", "world", "policy"),
    [
        (6, 1, PAST, {}),
        (9, 4, PAST, {}),
        (9, 4, {}, {}),
        (3, 5, PAST, {}),
        (4, 4, PAST, {"epsilon": 1.0}),
        (9, 3, PAST, {"boost": {}}),
        (9, 3, PAST, {"freshness_days": 2}),
        (8, 3, PAST, {"eligibility": NotOwnNumber}),
        (
            8,
            3,
            PAST | {"topics": {}, "feed.click_delay_minutes": 2000},
            {"kind": "personal_greedy"},
        ),
        (8, 3, PAST | {"topics": {}, "feed.click_delay_minutes": 2000}, {"personal": True}),
    ],
)
def test_it_is_the_frequency_of_the_item_in_its_position(items, slots, world, policy):
    values = FROZEN | world | {"items.initial": items, "feed.slots": slots}
    _, log = logged(small(values, own={"kind": "epsilon_greedy", "epsilon": 0.4} | policy))
    slot = "position", "group"
    cells = (
        log.with_columns(group=pl.col("user_id") % 2)
        .group_by(*slot, "item_id")
        .agg(pl.len(), pl.mean("propensity"), spread=pl.std("propensity"))
        .with_columns(requests=pl.sum("len").over(slot), total=pl.sum("propensity").over(slot))
    )
    assert cells["spread"].max() < 1e-12
    assert cells["total"].to_numpy() == pytest.approx(1)
    low, high = binom.interval(1 - 1e-5, cells["requests"], cells["propensity"])
    assert ((low <= cells["len"].to_numpy()) & (cells["len"].to_numpy() <= high)).all()


@pytest.mark.parametrize("stages", [{}, {"freshness_days": 2, "boost": {}}])
def test_personal_weights_average_one(stages):
    """Where slates differ by user, Σ 1 ÷ propensity over the requests counts each item once."""
    values = FROZEN | PAST | {"items.initial": 6, "feed.slots": 2, "topics": {"niches": 2}}
    values |= {"users": {"initial": 3_000, "visits_per_day": 12}}
    del values["users.initial"]
    policy = {"kind": "epsilon_greedy", "epsilon": 0.4, "personal": True} | stages
    _, log = logged(small(values, own=policy))
    weight, requests = 1 / pl.col("propensity"), log["request_id"].n_unique()
    cells = log.group_by("position", "item_id").agg(sum=weight.sum(), squares=(weight**2).sum())
    assert ((cells["sum"] - requests).abs() < 4 * cells["squares"].sqrt()).all()


@pytest.mark.parametrize(
    "policy",
    [
        {"kind": "greedy"},
        {"kind": "thompson"},
        {"kind": "epsilon_greedy", "pool": "explore"},
        {"kind": "epsilon_greedy", "newcomers": {"curated": True}},
    ],
)
def test_there_is_none_where_it_is_not_known_or_supports_nothing(policy):
    _, log = logged(small({"days": 1, "users.signups_per_day": 20}, own=policy))
    assert log["propensity"].is_null().all()


def test_evaluate_recovers_a_targets_ctr_from_an_epsilon_greedy_log(cli):
    rates = np.linspace(0.05, 0.4, 8)
    values = {"items": {"ctr": rates}, "feed.slots": 2, "users.initial": 5_000, "days": 4}
    feedsim.run(small(values, own={"kind": "epsilon_greedy", "epsilon": 0.3}), log="log.parquet")
    pl.DataFrame({"item_id": [2, 7], "position": [1, 2], "probability": 1}).write_csv("target.csv")
    found = json.loads(cli("evaluate log.parquet --target target.csv --json").out)["ips"]
    assert abs(found["mean"] - rates[[2, 7]].mean()) < found["high"] - found["low"] < 0.05


def test_a_run_with_random_traffic_is_still_the_one_that_is_read(tmp_path):
    policies = {"a": {"kind": "epsilon_greedy"}, "b": {"kind": "greedy", "random_traffic": 0.5}}
    feedsim.run(small({"days": 1}, **policies), jobs=1, log="log.parquet")
    log = read_log(LogChoice(tmp_path / "log.parquet", Hints(), None, None, None), ["propensity"])
    assert "random" in log.frame["source"].cast(pl.String)
