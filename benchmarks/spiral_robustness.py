"""The figures of the page on the death spiral, and the attempts to beat or undo its findings.

python benchmarks/spiral_robustness.py [story] [indexes] [baselines] [worlds] [cliffs]

These run on seeds from 2,000, on which no policy was tuned.
"""

import sys
from functools import partial

import numpy as np
import personal
import polars as pl
from personal import FirstLooks, gain

import feedsim
from feedsim.statistics import interval

FRESH_SEEDS = {"seed": 2_000, "seeds": 12}
POOL, HEALTHY, USERS = "tiered_pools", "always_explored", "daily_active_users"
PERSONAL = {"kind": "greedy", "personal": {"strength": 0.7}}


table_of = partial(personal.table_of, scenario="death_spiral")


def spiral(values: dict, **policies: dict) -> feedsim.Scenario:
    """Return the world of `death_spiral` with these keys set, its baseline, and these policies."""
    scenario = feedsim.load("death_spiral", FRESH_SEEDS).with_fixed_warm_up()
    kept = {"policies": {"greedy": table_of("greedy"), **policies}, "tune": {"trials": 24}}
    return scenario.changed(kept | dict.fromkeys(["sliders", "lesson"]) | values)


def mean_by_seed(results: feedsim.Results, policy: str, metric: str, days: range) -> np.ndarray:
    rows = results.daily.filter(pl.col("day").is_in(days), policy=policy)
    return rows.group_by("seed").agg(pl.mean(metric)).sort("seed")[metric].to_numpy()


def ratio(values: np.ndarray, others: np.ndarray) -> str:
    """Return one mean as a share of another, with the 95% interval of their paired difference."""
    found = interval(((values - others) / others.mean()).tolist())
    return f"{1 + found['mean']:.0%} ± {100 * (found['high'] - found['mean']):.0f}"


def kept(results: feedsim.Results, policy: str) -> str:
    """Return the policy's final daily users as a share of the healthy feed's."""
    own, healthy = (results.estimate(n, "final_daily_users")["values"] for n in (policy, HEALTHY))
    return ratio(np.array(own), np.array(healthy))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def story() -> None:
    """Run the scenario as it is bundled, on 24 fresh seeds."""
    results = feedsim.run(feedsim.load("death_spiral", FRESH_SEEDS | {"seeds": 24}))
    print(results)
    for label, found in ("with the loop", results), ("with it cut", results.loop_cut):
        print(f"greedy's users, {label}: {kept(found, 'greedy')}")

    def week(policy: str, metric: str, number: int) -> np.ndarray:
        return mean_by_seed(results, policy, metric, range(7 * number - 7, 7 * number))

    for policy, first in (HEALTHY, 1), (POOL, 7):
        last_over_first = ratio(week(policy, USERS, 12), week(policy, USERS, first))
        print(f"{policy}'s users in week 12, against week {first}: {last_over_first}")
    metrics = "starved_share", "active_creators", "ctr", USERS
    row("Policy", "Week", *metrics)
    for policy in "greedy", POOL, HEALTHY:
        for number in 1, 4, 6, 12:
            row(policy, str(number), *(f"{week(policy, m, number).mean():.3g}" for m in metrics))


class Lottery(feedsim.Ranker):
    """Gives a random share of the untried items a high score, afresh for each round."""

    personal = False

    class Settings(feedsim.Settings):
        share: float = feedsim.setting(0.01, "Of the untried items", tune=(0.0005, 0.1))
        score: float = feedsim.setting(0.15, "The CTR that they are taken for", tune=(0.05, 0.5))

    def score(self, requests, items):
        drawn = (items.trials < 1) & (self.rng.random(len(items)) < self.settings.share)
        return np.where(drawn, self.settings.score, items.mean)


def tuned(rivals: dict, ranges: dict, values: dict, **fixed: dict) -> feedsim.Results:
    """Give each rival the same trials, and print what they chose."""
    usual = {"prior.strength": "5..3000", "memory_days": "0.2..100"}
    given = {f"policies.{name}.{key}": span for name in rivals for key, span in usual.items()}
    tuning = {"tune.fixed": ["greedy", *fixed], "tune.seeds": 4}
    tuning["tune.ranges"] = {key: span for key, span in (given | ranges).items() if span}
    results = feedsim.tune(spiral(values, **fixed, **rivals).changed(tuning))
    for name, found in results.summary["tuning"]["policies"].items():
        print(name, {key: each["chosen"] for key, each in found["settings"].items()})
    return results


def indexes() -> None:
    """Try to beat the winner with personal rankers of a few lines, and with a matched pool."""
    index = PERSONAL | {"prior": {"strength": 25}, "memory_days": 6}
    pool = {"share": 0.2, "graduate_at": 3, "audience_share": 0.2, "order": "best_first"}
    rivals = {
        "bayes_ucb": index | {"kind": "bayes_ucb", "z": 2},
        "hopeful_prior": index | {"prior": {"a": 3, "b": 20}},
        "first_looks": index | {"kind": FirstLooks, "lift": 2.0},
        "lottery": index | {"kind": Lottery},
        "matched_pool": table_of(POOL) | {"pool": pool},
    }
    ranges = {f"policies.{name}.personal.strength": "off" for name in rivals}
    ranges |= {"policies.hopeful_prior.prior.strength": None, "policies.bayes_ucb.z": "0.5..16"}
    ranges |= {
        "policies.hopeful_prior.prior.a": "0.5..30",
        "policies.matched_pool.pool.graduate_at": "2..30",
    }
    ranges["policies.hopeful_prior.prior.b"] = "3..300"
    ranges["policies.matched_pool.prior.strength"] = "5..100"
    results = tuned(rivals, ranges, {}, **{POOL: table_of(POOL)})
    row("Policy", "Over greedy", f"Over {POOL}")
    for name in rivals:
        row(name, gain(results, name), gain(results, name, POOL))


def baselines() -> None:
    """Try to beat the baseline, over the whole run, with other rankers that do not explore."""
    rivals = {
        "retuned": table_of("greedy"),
        "ignores_age": table_of("greedy") | {"counts": "lifetime"},
        "ignores_audience": {"kind": "personal_greedy", "memory_days": 1},
    }
    untuned = {"untuned": {"kind": "greedy", "personal": True}}
    results = tuned(rivals, {}, {"switch_day": 0}, **untuned)
    row("Policy", "Over greedy")
    for name in *rivals, *untuned:
        row(name, gain(results, name))


WORLDS = {
    "As bundled": {},
    "Counts refresh every 3 hours": {"feed.refresh_minutes": 180},
    "40 new items a day": {"items.per_day": 40},
    "CTRs spread as Upworthy's, 0.7": {"items.ctr": {"mean": 0.08, "spread": 0.7}},
    "Appeal halves in 5 days": {"items.half_life_days": 5, "retention.expected_enjoyment": 0.15},
    "No repeat within 500 items": {"feed.no_repeat_items": 500},
    "Creators differ in skill, and greedy reads their records": {
        "creators.skill_share": 0.3,
        "policies.greedy.prior": {"kind": "creator", "strength": 4.2},
        "policies.greedy.memory_days": 2.8,
    },
    "Creators do not react": {"creators.react": False},
    "No word of mouth": {"growth.word_of_mouth": 0},
    "Referrals in proportion to enjoyment": {"growth.sensitivity": 1},
}
PRIORS_AND_MEMORIES = (15, 0.3), (20, 3), (300, 3), (1_000, 10)


def worlds() -> None:
    """Set the healthy feed against the best of five greedy rankers, and UCB, in other worlds."""
    greedy = {
        f"greedy_{number}": PERSONAL | {"prior": {"strength": strength}, "memory_days": days}
        for number, (strength, days) in enumerate(PRIORS_AND_MEMORIES)
    }
    policies = greedy | {HEALTHY: table_of(POOL), "ucb": table_of("ucb")}
    row("World", "The tiers' direct gain", "UCB's", "Greedy's users in the end")
    for label, values in WORLDS.items():
        values = values | {"switch_day": 0, "seeds": 8, "growth.usual_enjoyment": None}
        cut = feedsim.run(spiral(values, **policies).with_loop_cut())
        best = max(["greedy", *greedy], key=lambda name: cut.estimate(name, "clicks")["mean"])
        closed = feedsim.run(spiral(values, **policies).comparing([best, HEALTHY]))
        row(label, gain(cut, HEALTHY, best), gain(cut, "ucb", best), kept(closed, best))


CLIFFS = {
    "As bundled": {},
    "Word of mouth 0.85": {"growth.word_of_mouth": 0.85},
    "Word of mouth 0.6": {"growth.word_of_mouth": 0.6},
    "Referrals in proportion to enjoyment": {"growth.sensitivity": 1},
    "Creators do not follow the audience": {"growth.audience_pull": 0},
    "The feed has 70% of its market": {"growth.market_share": 0.7},
    "The late pool is twice as large": {
        "policies.late_rescue.pool.share": 0.6,
        "policies.late_rescue.pool.audience_share": 0.4,
    },
}


def cliffs() -> None:
    """Look for the worlds in which a late rescue works after all."""
    row("World", "Early", "Late", "Late, with the loop cut", "Late: last week over rescue's")
    for label, values in CLIFFS.items():
        scenario = feedsim.load("point_of_no_return", FRESH_SEEDS | {"seeds": 8} | values)
        results, day = feedsim.run(scenario), scenario.start_day("late_rescue")
        last, before = (
            mean_by_seed(results, "late_rescue", USERS, range(end - 7, end))
            for end in (scenario.days, day)
        )
        rescues = (kept(results, name) for name in ("early_rescue", "late_rescue"))
        row(label, *rescues, kept(results.loop_cut, "late_rescue"), ratio(last, before))


PARTS = {part.__name__: part for part in (story, indexes, baselines, worlds, cliffs)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
