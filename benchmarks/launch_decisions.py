"""From a log to a launch decision, on platforms that the fit does not assume.

    python benchmarks/launch_decisions.py [PLATFORM ...] [--seed N]

Each platform is a simulated feed with rules or a ranker that `calibrate` cannot write. Two weeks of
its log go through `calibrate` and `sensitivity`. The truth is the same changes, made to its real
ranker for 20 days, on other seeds. A platform takes two to four minutes on two cores.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from log_accuracy import gains, write_exports

import feedsim
from feedsim.data.calibrate.result import BASELINE
from feedsim.data.calibrate.scenario_file import DAYS, SWITCH_DAY, scenario_of
from feedsim.data.calibrate.study import CalibrationOptions, calibrate
from feedsim.data.readers.click_log import LogChoice
from feedsim.runner.execute import Execution
from feedsim.scenario.keys import with_values

# The fit knows nothing of niches, profiles, unequal ageing or late clicks.
FEED = {
    "items": {
        "initial": 750,
        "per_day": 50,
        "ctr": {"mean": 0.06, "spread": 0.8},
        "half_life_days": 8,
        "ageing_spread": 0.5,
        "lifetime_days": 15,
        "initial_age_days": 15,
        "initial_impressions": 20,
    },
    "users": {"initial": 9_000, "visits_per_day": 0.4, "activity_spread": 0.5, "daily_rhythm": 0.5},
    "feed": {
        "slots": 8,
        "position_bias": 0.3,
        "no_repeat_items": 100,
        "refresh_minutes": 240,
        "click_delay_minutes": 20,
    },
    "scrolling": {"stop_chance": 0.25},
    "profiles": {},
    "topics": {"count": 4, "taste_spread": 0.5, "niches": 2, "niche_spread": 0.3},
    "warm_up": {"days": 20, "policy": BASELINE},
}
PERSONAL = {"kind": "greedy", "personal": True}
WARY = PERSONAL | {"prior": {"mean": 0.025, "strength": 25}}
PLATFORMS = {
    "wary": (WARY, {}),
    "trusting": (PERSONAL | {"prior": {"mean": 0.11, "strength": 15}}, {}),
    "keen_users": (
        WARY,
        {"users.initial": 1_500, "users.visits_per_day": 2.4, "feed.no_repeat_items": 500},
    ),
    "fatigue_and_sessions": (
        WARY,
        {"fatigue": {}, "sessions.requests": 2, "users.visits_per_day": 0.2},
    ),
    "unlisted_topics": ({"kind": "personal_greedy", "prior": WARY["prior"]}, {"topics.count": 6}),
    "ucb": ({"kind": "ucb", "c": 0.05, "personal": True}, {}),
    "tiered_pool": (WARY | {"pool": {"kind": "tiered", "tiers": [30, 100]}}, {}),
    "content_model": (
        PERSONAL | {"prior": "content"},
        {"content.quality_correlation": 0.7, "items.per_day": 100, "items.initial": 1_500},
    ),
    "short_memory": ({"kind": "greedy", "counts": "lifetime", "memory_days": 1}, {}),
    "one_list": ({"kind": "greedy", "counts": "lifetime", "random_traffic": 0.03}, {}),
}
LARGE_GAIN = 0.08


def world_of(platform, values):
    ranker, own = PLATFORMS[platform]
    return feedsim.from_tables(with_values(FEED | {"policies": {BASELINE: ranker}}, own | values))


def export(platform, folder, values):
    """Write two weeks of the platform's clicks.csv and items.csv, and return them as a choice."""
    world = world_of(platform, {"days": 14, "seeds": 1} | values)
    (run := folder / "run").mkdir()
    feedsim.run(world, jobs=1, log=run / "log.parquet").write_numbers(run)
    write_exports(run, folder, topics=platform != "unlisted_topics")
    return LogChoice(folder / "clicks.csv", items=folder / "items.csv")


def true_gains(platform, calibration, values, jobs=None):
    """Return each seed's gain from the scenario's changes, when made to the real ranker."""
    ranker = PLATFORMS[platform][0]
    policies = {BASELINE: ranker} | calibration.rivals_of(ranker)
    run = {"days": DAYS, "switch_day": SWITCH_DAY, "seed": 10**6, "seeds": 8, "policies": policies}
    return gains(world_of(platform, run | values), jobs)


def judge(platform, seed):
    """Print one log's decision beside the truth, and return how it did."""
    with tempfile.TemporaryDirectory() as scratch:
        choice = export(platform, Path(scratch), {"seed": seed})
        started = time.perf_counter()
        calibration = calibrate(choice, CalibrationOptions(), Execution())
    result = feedsim.sensitivity(scenario_of(calibration))
    seconds, truth = time.perf_counter() - started, true_gains(platform, calibration, {})
    print(f"\n{platform}: {calibration.impressions:,} rows, {seconds:.0f} s")
    print(f"  baseline {calibration.baseline.policy}\n  {result.report().verdict[0]}")
    held, outcome = [], result.decision["outcome"]
    for name in result.changes:
        gain, true = result.summary["policies"][name]["gain"], truth.get(name, np.zeros(2))
        if gain["low"] is not None and outcome != "withheld":
            held.append(gain["low"] <= true.mean() <= gain["high"])
            print(
                f"  {name:13} true {true.mean():+.1%} ± {true.std(ddof=1) / len(true) ** 0.5:.1%},",
                f"predicted {gain['low']:+.1%} to {gain['high']:+.1%}",
                "" if held[-1] else "MISSED",
                flush=True,
            )
    chosen = truth.get(result.decision["recommended"], np.zeros(1)).mean()
    has_large_gain = max(each.mean() for each in truth.values()) >= LARGE_GAIN
    return [chosen < 0, has_large_gain, has_large_gain and chosen > 0, sum(held), len(held)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("platforms", nargs="*", default=list(PLATFORMS))
    parser.add_argument("--seed", type=int, default=1_000)
    asked = parser.parse_args()
    losses, large, launched, held, ranges = np.sum(
        [judge(p, asked.seed) for p in asked.platforms], 0
    )
    print(f"\nLosing changes recommended: {losses} in {len(asked.platforms)} logs")
    print(f"Gains launched where one of {LARGE_GAIN:.0%} or more exists: {launched} of {large}")
    print(f"Ranges that hold the truth: {held} of {ranges}")
