"""Does the death spiral's finding survive other baselines, other creators and other worlds?

python benchmarks/spiral_robustness.py [weeks] [rivals] [settings] [baselines] [creators] [worlds]

The rivals were tuned on seeds 1,000 to 1,007. All but `weeks` run on seeds from 2,000.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import feedsim
from feedsim.scenario.keys import look_up
from feedsim.statistics import interval

BONUS = f"{Path(__file__).resolve().parent}/bonus.py:FadingBonus"
SEEDS = {"seed": 2_000}
POOL = "explore_pool"
RIVALS = ["freshness", "epsilon_greedy", POOL, "tiered_pools", "ucb", "thompson"]
CHALLENGERS = {
    "optimism": {"kind": "greedy", "prior": {"a": 8, "b": 92}},
    "fading_bonus": {"kind": BONUS, "bonus": 0.8, "half_life_days": 0.5},
}
TUNED_BASELINE = {"policies.greedy.prior.strength": 380}
MISTUNED = {
    "ucb_doubled": {"kind": "ucb", "c": 0.08, "prior": "fitted", "untried_first": False},
    "ucb_untried_first": {"kind": "ucb", "c": 0.04},
    "thompson_60": {"kind": "thompson", "prior": {"strength": 60}},
    "thompson_300": {"kind": "thompson", "prior": {"strength": 300}},
    "epsilon_5": {"kind": "epsilon_greedy", "epsilon": 0.05},
    "epsilon_40": {"kind": "epsilon_greedy", "epsilon": 0.4},
}
BASELINES = [
    {},
    {"counts": "lifetime"},
    {"counts": "lifetime", "memory_days": 3},
    {"counts": "lifetime", "freshness_days": 10},
    {"memory_days": 7},
    {"memory_days": 30},
    {"prior": CHALLENGERS["optimism"]["prior"]},
    {"freshness_days": 12},
    {"prior": {"strength": 380}},
]
REACTIONS = {
    "None": {"creators.react": False},
    "Weak": {"creators.sensitivity": 0.025, "creators.quit_chance": 0.04},
    "Medium, as bundled": {},
    "Strong": {"creators.sensitivity": 0.15, "creators.quit_chance": 0.24},
}
MOVED = """
items.per_day items.ctr.mean items.ctr.spread items.half_life_days items.ageing_spread
creators.initial creators.enough_impressions users.visits_per_day sessions.requests
sessions.leave_chance retention.sensitivity retention.habit feed.slots feed.position_bias
feed.no_repeat_items feed.refresh_minutes
"""
FAR = [
    {"items.half_life_days": 5},
    {"items.half_life_days": 80},
    {"items.ageing_spread": 0},
    {"items.ageing_spread": 1.5},
    {"feed.no_repeat_items": 500},
    {"feed.refresh_minutes": 60},
    {"users.visits_per_day": 2.5},
]


def run(values: dict, *rivals: str) -> feedsim.Results:
    return feedsim.run(feedsim.load("death_spiral", SEEDS | values).comparing(["greedy", *rivals]))


def mean_by_seed(results: feedsim.Results, policy: str, metric: str, days: range) -> np.ndarray:
    rows = results.daily.filter(pl.col("day").is_in(days), policy=policy)
    return rows.group_by("seed").agg(pl.mean(metric)).sort("seed")[metric].to_numpy()


def gap(results: feedsim.Results, policy: str, other: str, metric: str, days: range) -> str:
    """The policy's mean over those days against the other's, in per cent, paired by seed."""
    own, others = (mean_by_seed(results, name, metric, days) for name in (policy, other))
    found = interval((100 * (own - others) / others.mean()).tolist())
    return f"{found['mean']:+.1f}% ± {found['high'] - found['mean']:.1f}"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compare(label: str, values: dict) -> None:
    results = run(values, "freshness", POOL)
    after = range(results.scenario.switch_day, results.scenario.days)
    starved = results.estimate("greedy", "starved_share")["mean"]
    gains = (gap(results, POOL, other, "clicks", after) for other in ("greedy", "freshness"))
    row(label, f"{starved:.0%}", *gains)


def words(values: dict) -> str:
    return ", ".join(f"`{key} = {value}`" for key, value in values.items()) or "As bundled"


def weeks() -> None:
    """Daily means on the scenario's own seeds, as `feedsim run` saves them."""
    results = run({"seed": 0}, POOL, "always_explored")
    metrics = "starved_share", "active_creators", "ctr", "daily_active_users"
    row("Policy", "Week", *metrics)
    for name in results.scenario.policies:
        for week in 1, 6, 9, 12:
            days = range(7 * week - 7, 7 * week)
            means = (mean_by_seed(results, name, metric, days).mean() for metric in metrics)
            row(f"`{name}`", str(week), *(f"{mean:.4g}" for mean in means))


def rivals() -> None:
    added = {f"policies.{name}": table for name, table in CHALLENGERS.items()}
    results = run({"seeds": 24} | added, *RIVALS, *CHALLENGERS)
    after = range(results.scenario.switch_day, results.scenario.days)
    row("Policy", "Starved", "Clicks over greedy", "Over freshness", "Creators", "Users")
    for name in results.scenario.policies:
        starved = results.estimate(name, "starved_share")["mean"]
        clicks = (gap(results, name, other, "clicks", after) for other in ("greedy", "freshness"))
        people = (
            gap(results, name, "greedy", metric, after[-7:])
            for metric in ("active_creators", "daily_active_users")
        )
        row(f"`{name}`", f"{starved:.0%}", *clicks, *people)


def settings() -> None:
    """UCB against a baseline whose prior is tuned too, and rivals away from their best."""
    results = run({"seeds": 24} | TUNED_BASELINE, "ucb")
    after = range(results.scenario.switch_day, results.scenario.days)
    row("Policy", "Clicks over greedy")
    row("`ucb`, over the tuned baseline", gap(results, "ucb", "greedy", "clicks", after))
    added = {f"policies.{name}": table for name, table in MISTUNED.items()}
    results = run(added, "ucb", "thompson", *MISTUNED)
    for name in "ucb", "thompson", *MISTUNED:
        row(f"`{name}`", gap(results, name, "greedy", "clicks", after))


def baselines() -> None:
    row("The baseline", "Starved", f"{POOL} over it", "Over freshness")
    for keys in BASELINES:
        compare(words(keys), {f"policies.greedy.{key}": value for key, value in keys.items()})


def creators() -> None:
    columns = "Output in two weeks", "Week 6: creators", "CTR", "users", f"{POOL} over greedy"
    row("Reactions", *columns, "Week 12 after it: creators", "CTR", "users")
    for label, values in REACTIONS.items():
        results = run(values | {"seeds": 12}, POOL, "always_explored")
        switch, end = results.scenario.switch_day, results.scenario.days
        before, last = (
            [
                gap(results, policy, "always_explored", metric, range(day - 7, day))
                for metric in ("active_creators", "ctr", "daily_active_users")
            ]
            for policy, day in (("greedy", switch), (POOL, end))
        )
        output = gap(results, "always_explored", "greedy", "items_published", range(14))
        gain = gap(results, POOL, "greedy", "clicks", range(switch, end))
        row(label, output, *before, gain, *last)


def worlds() -> None:
    row("World", "Starved", f"{POOL} over greedy", "Over freshness")
    base, changes = feedsim.load("death_spiral"), []
    for key in MOVED.split():
        _, value = look_up(base, key)
        digits = None if isinstance(value, int) else 6
        changes += [{key: round(value * factor, digits)} for factor in (0.7, 1.3)]
    for values in changes + FAR:
        compare(words(values), values)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (weeks, rivals, settings, baselines, creators, worlds)}
    for name in sys.argv[1:] or parts:
        parts[name]()
