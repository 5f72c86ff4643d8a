"""No stage shows what a user may not see, and a ranker never shows what it scores −inf."""

import numpy as np
import polars as pl
import pytest
from worlds import logged, rich, simulate, small

import feedsim
from feedsim.runner.execute import Execution
from feedsim.studies.abtest.study import AbTest
from feedsim.studies.check.contract import check_policy


class ByParity(feedsim.Eligibility):
    def allowed(self, requests, items):
        return requests.user[:, None] % 2 == items.id % 2


class Everything(feedsim.Eligibility):
    def allowed(self, requests, items):
        return np.ones(len(items), bool)


class FewOrNone(feedsim.Eligibility):
    def allowed(self, requests, items):
        return items.id < requests.user[:, None] % 4


class Picky(feedsim.Ranker):
    class Settings(feedsim.Settings):
        personally: bool = False

    def score(self, requests, items):
        scores = np.where(items.id < 3, items.mean, -np.inf)
        return np.tile(scores, (len(requests), 1)) if self.settings.personally else scores


LADDER = {"curated": {"fresh_share": 0.5}, "topic_thompson": True, "epsilon": 0.3}
PIPELINES = {
    "oracle": {"kind": "oracle"},
    "random": {"kind": "random"},
    "thompson": {"kind": "thompson", "boost": {}},
    "epsilon": {"kind": "epsilon_greedy", "epsilon": 0.5, "random_traffic": 0.3},
    "personal": {"kind": "personal_greedy", "newcomers": LADDER, "diversity": {"depth": 9}},
    "candidates": {"kind": "linucb", "candidates": {"kind": "popular", "count": 10}},
    **{
        kind: {"kind": "ucb", "pool": {"kind": kind, "share": 0.6}}
        for kind in ("explore", "tiered", "guarantee")
    },
}


@pytest.mark.parametrize("name", PIPELINES)
def test_every_stage_keeps_to_it_and_still_fills_the_slate(name):
    values = {"days": 3, "feed.no_repeat_items": 10}
    _, log = logged(rich(values, own=PIPELINES[name] | {"eligibility": ByParity}))
    assert (log["user_id"] % 2 == log["item_id"] % 2).all()
    assert log["request_id"].unique_counts().min() == 5


def test_allowing_everything_changes_nothing():
    policy = PIPELINES["personal"] | {"pool": "explore"}
    scenario = rich({"days": 3}, free=policy, bound=policy | {"eligibility": Everything})
    assert simulate(scenario, "free").recorder.daily == simulate(scenario, "bound").recorder.daily


def test_regret_is_against_the_best_slate_that_may_be_shown():
    scenario = small(
        {"days": 1, "items.per_day": 0}, own={"kind": "random", "eligibility": ByParity}
    )
    run, log = logged(scenario)
    best = [np.sort(run.world.items.ctr[parity::2])[-5:].sum() for parity in (0, 1)]
    possible = np.take(best, log.filter(position=1)["user_id"] % 2).sum()
    assert run.record().summary["regret"] == pytest.approx(possible - log["click_chance"].sum())
    assert log["propensity"].to_numpy() == pytest.approx(1 / 60)


def test_a_slate_is_as_long_as_what_may_be_shown():
    policy = PIPELINES["epsilon"] | {"pool": "explore", "eligibility": FewOrNone}
    run, log = logged(small({"days": 1}, own=policy))
    lengths = log.group_by("request_id", "user_id").len()
    assert (lengths["len"] == lengths["user_id"] % 4).all()
    assert run.record().summary["regret"] == pytest.approx(0, abs=1e-9)


def test_regret_cannot_rank_policies_with_different_rules():
    gated = {"kind": "greedy", "eligibility": ByParity}
    values = {"objective.minimize": "regret", "days": 1}
    feedsim.run(small(values, a=gated, b=gated | {"kind": "ucb"}), jobs=1)
    with pytest.raises(feedsim.InputError, match="eligibility"):
        feedsim.run(small(values, a=gated, b={"kind": "ucb"}), jobs=1)


def test_in_an_ab_test_each_arm_keeps_its_own_rule(tmp_path):
    gated = {"kind": "random", "eligibility": ByParity}
    study = AbTest(small({"days": 1}, free={"kind": "random"}, gated=gated), "free", "gated", 0.3)
    study.run_into(tmp_path / "out", Execution(1), log=True)
    log, arms = (pl.read_parquet(f"out/{name}.parquet") for name in ("log", "arms"))
    for design, unit in ("user", "user"), ("both", "user"), ("creator", "item"):
        treated = arms.filter("treated", unit=unit)["id"].implode()
        breaks = (pl.col("user_id") % 2 != pl.col("item_id") % 2).any()
        by_arm = (
            log.filter(policy=design).group_by(pl.col(f"{unit}_id").is_in(treated)).agg(x=breaks)
        )
        assert dict(by_arm.iter_rows()) == {True: False, False: True}


@pytest.mark.parametrize("returned", [lambda r, i: np.ones(len(i)), lambda r, i: r.user > 3])
def test_an_answer_of_the_wrong_form_is_refused(returned):
    class Wrong(feedsim.Eligibility):
        def allowed(self, requests, items):
            return returned(requests, items)

    with pytest.raises(feedsim.PluginError, match=r"Wrong\) failed.*must be booleans of shape"):
        simulate(small(own={"kind": "greedy", "eligibility": Wrong}))


@pytest.mark.parametrize(
    "stages",
    [
        {},
        {"personally": True},
        {"boost": {}, "freshness_days": 3},
        {"diversity": {"depth": 9}},
        {"candidates": {"kind": "random", "count": 200}},
    ],
)
def test_a_ranker_never_shows_what_it_scores_minus_infinity(stages):
    scenario = small({"days": 2, "topics": {}}, own={"kind": Picky} | stages)
    _, log = logged(scenario)
    assert log["item_id"].max() == 2
    assert log["request_id"].unique_counts().unique().to_list() == [3]
    assert check_policy(scenario, "own").failed is None
