"""Who is in which arm, and what they are shown under each design."""

import numpy as np
import polars as pl
import pytest
from worlds import Impressions, logged, rich, small

from feedsim.arrays import EMPTY
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Slates, Source
from feedsim.studies.abtest.designs import ByBoth, ByCreator, ByUser, Split, merge

GREEDY, RANDOM = {"kind": "greedy"}, {"kind": "random"}
ESTABLISHED = {"items.initial_impressions": 500, "creators": {"initial": 40, "react": False}}
_ = EMPTY


def pooled(**pool):
    return GREEDY | {"pool": {"kind": "explore", "share": 0.2} | pool}


def run_design(router, scenario, share=0.5):
    """A finished run, and its impressions with their users' and items' arms."""
    control, treatment = scenario.policies
    split, seen = Split(0, share), Impressions()
    run = Simulation(scenario, 0, control, [treatment], [seen])
    run.router = router((control, treatment), split, run.platform)
    run.advance()
    log = seen.table()
    return run, log.with_columns(
        treated_user=split.users(log["user_id"].to_numpy()),
        treated_item=split.items(log["item_id"].to_numpy(), run.world.items.creator),
    )


def test_a_user_split_serves_each_user_by_their_own_arm():
    _, log = run_design(ByUser, small(a=GREEDY, b=RANDOM))
    assert ((log["source"] == "random") == log["treated_user"]).all()


def test_a_user_split_shares_what_the_treatment_finds_out():
    def new_items_shown(log):
        return log.filter(pl.col("item_id") >= 120).height

    scenario = small(ESTABLISHED, a=GREEDY, b=pooled(graduate_at=30))
    assert new_items_shown(logged(scenario)[1]) == 0
    assert new_items_shown(run_design(ByUser, scenario)[1].filter(~pl.col("treated_user"))) > 0


def test_splitting_both_keeps_the_arms_apart_with_full_slates():
    _, log = run_design(ByBoth, small(ESTABLISHED, a=GREEDY, b=pooled()))
    assert (log["treated_user"] == log["treated_item"]).all()
    assert (log.group_by("request_id").len()["len"] == 5).all()


@pytest.mark.parametrize("router", [ByUser, ByCreator])
@pytest.mark.parametrize("kind", ["greedy", "thompson"])
def test_two_copies_of_a_policy_serve_as_one(router, kind):
    scenario = small(ESTABLISHED | {"items.initial": 20}, a={"kind": kind}, b={"kind": kind})
    scenario = scenario.changed({"items.per_day": 0})
    assert run_design(router, scenario)[1]["item_id"].equals(logged(scenario)[1]["item_id"])


@pytest.mark.parametrize("router", [ByUser, ByCreator, ByBoth])
def test_slates_keep_the_contract_with_every_mechanism_on(router):
    treatment = {
        "kind": "thompson",
        "pool": {"kind": "tiered", "share": 0.3, "tiers": [10, 40]},
        "diversity": {},
        "newcomers": {"curated": True},
        "random_traffic": 0.1,
    }
    control = {"kind": "personal_greedy", "pool": {"kind": "guarantee", "impressions": 10}}
    run, log = run_design(router, rich({"days": 3}, a=control, b=treatment))
    slates = log.group_by("request_id").agg(pl.len(), pl.col("item_id").n_unique())
    assert (slates["len"] == 5).all() and (slates["item_id"] == 5).all()
    assert (run.world.items.listed_day[log["item_id"]] <= log["time_days"].to_numpy()).all()
    place = log.with_columns(place=pl.int_range(pl.len()).over("user_id"))
    again = place.select(pl.col("place").diff().over("user_id", "item_id"))["place"]
    assert again.min() > 20 - 5


def test_a_creator_split_fills_slates_when_each_arm_prefers_the_others_items(tmp_path):
    (plugin := tmp_path / "parity.py").write_text(
        "import feedsim\n"
        "class Odd(feedsim.Ranker):\n"
        "    def score(self, requests, items): return items.id % 2\n"
        "class Even(feedsim.Ranker):\n"
        "    def score(self, requests, items): return 1 - items.id % 2\n"
    )
    treats_even = Split(0, 0.5).creators(np.array([0]))[0]
    kinds = ("Even", "Odd") if treats_even else ("Odd", "Even")
    a, b = ({"kind": f"{plugin}:{kind}"} for kind in kinds)
    _, log = run_design(ByCreator, small({"days": 1, "items.per_day": 0}, a=a, b=b))
    assert (log.group_by("request_id").len()["len"] == 5).all()
    assert log["treated_item"].mean() == pytest.approx(0.5, abs=0.05)


def test_a_catalogue_smaller_than_the_slate_is_shown_whole():
    scenario = small({"items": {"ctr": [0.1, 0.2, 0.3]}, "days": 1}, a=GREEDY, b=RANDOM)
    assert (run_design(ByCreator, scenario)[1].group_by("request_id").len()["len"] == 3).all()


def test_ties_favour_neither_arm_when_the_arms_differ_in_size():
    world = {"items": {"ctr": [0.1] * 100 + [0.2] * 100}, "users.initial": 4_000}
    scenario = small(world, a=RANDOM, b={"kind": "epsilon_greedy", "epsilon": 1.0})
    top = run_design(ByCreator, scenario, share=0.1)[1].filter(position=1)
    error = np.sqrt(0.1 * 0.9 / len(top))
    assert top["treated_item"].mean() == pytest.approx(0.1, abs=4 * error)


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_a_pool_gets_its_creators_share_of_the_slots_and_spends_it_on_them(share):
    busy = ESTABLISHED | {"items.per_day": 100}
    _, log = run_design(ByCreator, small(busy, a=GREEDY, b=pooled(graduate_at=400)), share)
    log = log.filter(pl.col("time_days") > 1)
    from_pool, requests = log.filter(source="pool"), log["request_id"].n_unique()
    assert from_pool["treated_item"].all()
    error = np.sqrt(share * (1 - share) / requests)
    assert len(from_pool) / requests == pytest.approx(share, abs=4 * error)


@pytest.mark.parametrize("router", [ByUser, ByCreator, ByBoth])
def test_two_pools_at_once_never_overspend_an_items_budget(router):
    scenario = small(ESTABLISHED, a=pooled(graduate_at=10), b=pooled(graduate_at=10))
    from_pool = run_design(router, scenario)[1].filter(source="pool").group_by("item_id").len()
    assert from_pool["len"].max() == 10


def test_two_pools_share_a_budget_as_their_users_share_the_requests():
    world = ESTABLISHED | {"items.per_day": 20, "users.initial": 1_000, "days": 3}
    scenario = small(world, a=pooled(graduate_at=20), b=pooled(graduate_at=20))
    run, log = run_design(ByUser, scenario, share=0.2)
    from_pool = log.filter(source="pool")
    assert from_pool["treated_user"].mean() == pytest.approx(
        0.2, abs=4 * np.sqrt(0.16 / len(from_pool))
    )
    assert run.platform.catalogue.served.sum() == len(log) + 120 * 500


def test_a_pools_share_can_change_during_a_creator_split():
    stop = {"changes": [{"day": 3, "key": "policies.b.pool.share", "value": 0.0}]}
    _, log = run_design(ByCreator, small(ESTABLISHED | stop, a=GREEDY, b=pooled(graduate_at=400)))
    assert 2.9 < log.filter(source="pool")["time_days"].max() < 3


@pytest.mark.parametrize("router", [ByCreator, ByBoth])
def test_slates_that_are_not_uniform_over_all_items_log_no_propensity(router):
    _, log = run_design(router, small({"days": 1}, a=GREEDY, b=RANDOM))
    assert log["propensity"].null_count() == len(log)


def merged(control, treatment, treatment_first, so_far=(_, _, _, _)):
    return merge(
        Slates.of(np.array([so_far]), Source.RANKER),
        Slates.of(np.array([control]), Source.RANKER),
        Slates.of(np.array([treatment]), Source.POOL),
        np.full((1, 4), treatment_first),
    )


def test_items_keep_their_ranks_where_the_arms_want_different_slots():
    slates = merged([1, _, _, 2], [_, 11, 12, _], True)
    assert slates.item.tolist() == [[1, 11, 12, 2]]
    assert slates.source.tolist() == [[Source.RANKER, Source.POOL, Source.POOL, Source.RANKER]]


def test_a_tie_pushes_the_rest_down_and_the_last_out():
    assert merged([1, 2, _, 3], [_, 11, 12, _], True).item.tolist() == [[1, 11, 2, 12]]
    assert merged([1, 2, _, 3], [_, 11, 12, _], False).item.tolist() == [[1, 2, 11, 12]]


def test_gaps_close_up_and_a_later_page_fills_what_is_left():
    first = merged([_, _, _, 1], [_, 11, _, _], True).item[0].tolist()
    assert first == [11, 1, _, _]
    assert merged([_, 2, _, 3], [12, _, _, _], True, first).item.tolist() == [[11, 1, 12, 2]]


@pytest.mark.parametrize("share", [0.01, 0.1, 0.37, 0.5, 0.99])
def test_any_run_of_ids_holds_the_treated_share(share):
    treated = Split(3, share).users(np.arange(123, 900))
    assert abs(treated.sum() - share * len(treated)) < 1


def test_each_id_is_treated_with_the_stated_chance_and_users_apart_from_creators():
    ids, seeds = np.arange(3), 2_000
    splits = [Split(seed, 0.3) for seed in range(seeds)]
    users = np.array([split.users(ids) for split in splits])
    creators = np.array([split.creators(ids) for split in splits])
    for treated, chance in (users, 0.3), (creators, 0.3), (users & creators, 0.09):
        error = np.sqrt(chance * (1 - chance) / seeds)
        assert treated.mean(axis=0) == pytest.approx(chance, abs=4 * error)


def test_an_item_goes_with_its_creator_or_else_by_itself():
    split, ids = Split(0, 0.5), np.arange(4)
    assert split.items(ids, np.array([7, 7, 7, 2])).tolist() == [
        *split.creators(np.array([7, 7, 7, 2]))
    ]
    assert split.items(ids, np.full(4, -1)).sum() == 2
