"""Each bundled scenario's claim, and its control, in a reduced world.

A gain is the 95% interval of a difference over seeds, paired.
"""

import polars as pl
from worlds import level

import feedsim
from feedsim.statistics import differences, interval


def run(name, policies, values):
    return feedsim.run(feedsim.load(name, values).comparing(policies.split()), jobs=1)


def gain(results, metric, policy, over):
    own, other = (results.estimate(name, metric)["values"] for name in (policy, over))
    return interval(differences(own, other))


FEWER_ITEMS = {
    "seeds": 6,
    "days": 14,
    "switch_day": 2,
    "items.initial": 400,
    "items.per_day": 40,
    "creators.initial": 40,
    "creators.joining_per_day": 5,
    "users.initial": 10_000,
    "feed.refresh_minutes": 480,
    "metrics.creator_survival_days": 8,
}


def test_priors_beat_a_blind_pool_and_a_creator_prior_shuts_out_new_creators():
    policies = "no_remedy blind_pool creator_prior combined_prior"
    results = run("item_cold_start", policies, FEWER_ITEMS | {"seeds": 10})
    assert gain(results, "ctr", "blind_pool", "no_remedy")["low"] > 0
    assert gain(results, "ctr", "combined_prior", "blind_pool")["low"] > 0
    assert gain(results, "new_creator_survival", "creator_prior", "blind_pool")["high"] < 0


def test_a_content_prior_gains_only_if_content_predicts_quality():
    def gain_at(correlation):
        world = FEWER_ITEMS | {"content.quality_correlation": correlation}
        results = run("item_cold_start", "blind_pool content_prior", world)
        return gain(results, "ctr", "content_prior", "blind_pool")

    useful, useless = gain_at(0.6), gain_at(0)
    assert useless["low"] < 0
    assert useless["high"] < useful["mean"]
    assert useful["low"] > 0


def test_picks_bring_newcomers_back_but_cost_sign_ups():
    policies = "no_ladder add_curated add_profiles add_picks add_shorter"
    results = run("new_users", policies, {"seeds": 5, "days": 4, "users.signups_per_day": 500})
    assert gain(results, "next_day_retention", "add_picks", "no_ladder")["low"] > 0
    assert gain(results, "signups", "add_picks", "no_ladder")["high"] < 0
    assert gain(results, "newcomer_ctr", "add_curated", "no_ladder")["high"] < 0
    assert gain(results, "newcomer_ctr", "add_profiles", "add_curated")["low"] > 0
    assert gain(results, "newcomer_finish_rate", "add_shorter", "add_picks")["low"] > 0
    assert gain(results, "newcomer_watch_minutes_per_user", "add_shorter", "add_picks")["high"] < 0


def test_an_early_hand_over_pays_in_video_and_costs_in_commerce():
    commerce, video = (
        run(
            "new_users_handover",
            "never after_12_items",
            {"seeds": 5, "days": 6} | bundle,
        )
        for bundle in feedsim.load("new_users_handover").sweep.bundles["feed_type"].values()
    )
    assert 0.01 < commerce.estimate("never", "ctr")["mean"] < 0.02
    assert 0.35 < video.estimate("after_12_items", "ctr")["mean"] < 0.45
    assert gain(commerce, "ctr", "after_12_items", "never")["high"] < 0
    assert gain(video, "ctr", "after_12_items", "never")["low"] > 0


FEWER_USERS = {"seeds": 5, "days": 45, "switch_day": 20, "users.initial": 400}
FEWER_USERS |= {"users.signups_per_day": 0}


def test_the_bubble_closes_and_diversity_reopens_it_but_lost_users_stay_lost():
    results = run("filter_bubble", "personal diversity diversity_from_day_0", FEWER_USERS)
    entropy = results.daily.filter(policy="personal").group_by("day").agg(pl.mean("topic_entropy"))
    by_day = dict(entropy.iter_rows())
    assert by_day[19] < by_day[0] - 0.8
    assert gain(results, "topic_entropy", "diversity", "personal")["low"] > 1
    assert gain(results, "ctr", "diversity", "personal")["low"] > 0
    assert gain(results, "daily_active_users", "diversity", "personal")["low"] > 0
    assert gain(results, "daily_active_users", "diversity_from_day_0", "diversity")["low"] > 0


def test_without_fatigue_and_drift_the_bubble_does_no_harm():
    world = FEWER_USERS | {"seeds": 4, "days": 25, "switch_day": 0, "fatigue": None, "drift": None}
    results = run("filter_bubble", "personal diversity", world | {"sliders": None})
    assert gain(results, "topic_entropy", "diversity", "personal")["low"] > 1
    assert gain(results, "ctr", "diversity", "personal")["high"] < 0
    assert gain(results, "daily_active_users", "diversity", "personal")["high"] < 0


SMALL_AUDIENCE = {"seeds": 5, "days": 10, "users.initial": 400, "feed.refresh_minutes": 480}


def test_context_pays():
    results = run("contextual", "no_context linucb linear_thompson", SMALL_AUDIENCE)
    for policy in "linucb", "linear_thompson":
        assert gain(results, "ctr", policy, "no_context")["low"] > 0


def test_without_tastes_context_gains_nothing():
    results = run("contextual", "no_context linucb", SMALL_AUDIENCE | {"topics.taste_spread": 0})
    assert gain(results, "ctr", "linucb", "no_context")["high"] < 0


def test_a_new_system_needs_a_fitted_prior_and_exploring_costs_users_before_it_pays():
    # On 100 other seeds each gap is 1.5 standard deviations or more, so 12 nearly always show it.
    results = run("whole_new_system", "greedy thompson thompson_flat", {"seed": 300, "seeds": 12})

    def in_week(week, metric):
        days = 7 * week - 7, 7 * week - 1
        own, other = (level(results, name, metric, days) for name in ("thompson", "greedy"))
        return interval((own - other).to_list())

    assert gain(results, "ctr", "thompson", "thompson_flat")["low"] > 0
    assert in_week(2, "daily_active_users")["high"] < 0
    assert in_week(4, "ctr")["low"] > 0
