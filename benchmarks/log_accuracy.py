"""The world that `calibrate` fits, measured against the simulator's truth.

    python benchmarks/log_accuracy.py recovery|hidden_knowledge|scales
    python benchmarks/log_accuracy.py public COUNTS_OR_LOG ...

The tests import its worlds, and try them at a small size.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import feedsim
from feedsim.data.calibrate.scaling import shrink
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.scenario.keys import with_values

TRUTH = {
    "items.ctr.mean": 0.05,
    "items.ctr.spread": 0.7,
    "items.initial": 400,
    "items.per_day": 50,
    "items.half_life_days": 5,
    "items.lifetime_days": 8,
    "users.initial": 5_000,
    "users.visits_per_day": 0.6,
    "users.activity_spread": 0.9,
    "users.daily_rhythm": 0.5,
    "users.peak_hour": 20,
    "feed.slots": 10,
    "feed.position_bias": 0.6,
    "feed.no_repeat_items": 30,
}
POOL = {"kind": "explore", "graduate_at": 100}
LOGGERS = {
    "random": {"kind": "random"},
    "greedy": {"kind": "greedy"},
    "greedy, 5% random": {"kind": "greedy", "random_traffic": 0.05},
    "greedy on lifetime counts": {"kind": "greedy", "counts": "lifetime"},
    "freshness": {"kind": "greedy", "counts": "lifetime", "freshness_days": 3},
    "popular": {"kind": "popular"},
    "Thompson": {"kind": "thompson"},
    "explore pool": {"kind": "greedy", "pool": POOL},
    "tiered pool": {"kind": "greedy", "pool": {"kind": "tiered", "tiers": [50, 200]}},
}
TASTES = {"topics": {"count": 8}}
SLOW_AGEING = {"items.half_life_days": 20, "items.lifetime_days": None}
# Rankers that know more than their logs show, each with the world in which it does.
KNOWING = {
    "earlier clicks": (LOGGERS["greedy"], {"items.per_day": 0, "items.lifetime_days": None}),
    "content": (
        {"kind": "thompson", "prior": "content"},
        {"content": {"quality_correlation": 0.9}},
    ),
    "tastes": ({"kind": "personal_greedy"}, TASTES),
    "tastes, with a pool": ({"kind": "personal_greedy", "pool": POOL}, TASTES),
    "tastes, by LinUCB": ({"kind": "linucb"}, TASTES),
    "tastes, 5% random": ({"kind": "personal_greedy", "random_traffic": 0.05}, TASTES),
}
# Rankers whose logs must lead to the right decision.
RANKERS = {
    "greedy": LOGGERS["greedy"],
    "lifetime counts": LOGGERS["greedy on lifetime counts"],
    "freshness": {"kind": "greedy", "counts": "lifetime", "freshness_days": 1},
    "short memory": {"kind": "greedy", "counts": "lifetime", "memory_days": 1},
    "ε-greedy": {"kind": "epsilon_greedy", "epsilon": 0.1},
    "explore pool": {
        "kind": "greedy",
        "pool": {"kind": "explore", "share": 0.2, "graduate_at": 60},
    },
    "Thompson": LOGGERS["Thompson"],
}
FIRST_SEED = 1_000  # Apart from the seeds of the tests.
CLICK_MODEL = "items.ctr.mean", "items.ctr.spread", "items.half_life_days", "feed.position_bias"


def true_world(policy, values=None):
    rest = {"items.initial_age_days": 8, "items.initial_impressions": 500}
    rest |= {"days": 14, "seeds": 1, "feed.refresh_minutes": 120}
    tables = with_values({"policies": {"logger": policy}}, TRUTH | rest | (values or {}))
    return feedsim.from_tables(tables)


def logged_run(folder, policy, values=None):
    """Two weeks of the world of TRUTH, saved as `feedsim run --log` saves them."""
    folder.mkdir()
    run = feedsim.run(true_world(policy, values), jobs=1, log=folder / "log.parquet")
    run.write_numbers(folder)
    return folder


def write_exports(run, folder, topics=False):
    """A run's log and catalogue as a warehouse would export them."""

    def clock(days):
        return pl.datetime(2025, 3, 3) + pl.duration(seconds=(pl.col(days) * 86_400).cast(pl.Int64))

    name = pl.format("video-{}", "item_id")
    pl.read_parquet(run / "log.parquet").select(
        timestamp=clock("time_days"),
        request_id="request_id",
        user_id=pl.format("u{}", "user_id"),
        item_id=name,
        position="position",
        click="click",
        propensity="propensity",
    ).write_csv(folder / "clicks.csv")
    pl.read_parquet(run / "items.parquet").rename({"item": "item_id"}).select(
        item_id=name,
        published=clock("published_day"),
        retired=clock("retired_day"),
        **({"topic": "topic"} if topics else {}),
    ).write_csv(folder / "items.csv")


def gains(scenario, jobs=1):
    """Each seed's gain in clicks over the baseline, by policy. The baseline's own are 0."""
    results = feedsim.run(scenario, jobs=jobs)
    clicks = {
        name: np.array(results.estimate(name, "clicks")["values"]) for name in scenario.policies
    }
    base = clicks[scenario.baseline_name]
    return {name: (each - base) / base.mean() for name, each in clicks.items()}


def true_gains(policy, values, run, calibration):
    """Those of the written scenario's rivals, added to the real ranker in the real world."""
    world = true_world(policy, values)
    others = calibration.rivals_of(policy)
    return gains(world.changed({"policies": {"logger": policy} | others} | run))


def recommended(found, baseline):
    """The rival that gains most, or None to keep the baseline."""
    best = max(found, key=lambda name: found[name].mean())
    return None if best == baseline else best


def report_fits(folder, name, policy, values, seeds, keys):
    fits = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        run = logged_run(folder / "run", policy, values | {"seed": seed})
        fits.append(fit_world(LogChoice(run)).findings.values)
        shutil.rmtree(run)
    print(f"{name}: truth, mean, deviation, logs fitted, intervals that cover, sweeps that span")
    for key in keys:
        truth, found = (TRUTH | values)[key], [fit[key] for fit in fits]
        numbers = [each.value or np.nan for each in found]
        fitted = [each for each in found if each.basis == "fitted"]
        covered = [each.low <= truth <= each.high for each in fitted if each.high]
        tried = [
            [np.inf if value is None else value for value in (each.value, *each.others)]
            for each in found
            if each.basis == "assumed"
        ]
        print(
            f"  {key:24} {truth:6} {np.mean(numbers):8.4g} {np.std(numbers, ddof=1):8.2g}",
            f"{len(fitted):3}  {sum(covered)} of {len(covered)}",
            f" {sum(min(each) <= truth <= max(each) for each in tried)} of {len(tried)}",
            flush=True,
        )


def recovery(folder, seeds=6):
    for name, policy in LOGGERS.items():
        report_fits(folder, name, policy, TASTES, seeds, TRUTH if name == "random" else CLICK_MODEL)
    report_fits(folder, "slow ageing", LOGGERS["freshness"], SLOW_AGEING, seeds, CLICK_MODEL)


def hidden_knowledge(folder, seeds=6):
    for name, (policy, values) in KNOWING.items():
        report_fits(folder, name, policy, values, seeds, CLICK_MODEL)


def scales(folder):
    """A feed of 24,000 requests a day, calibrated at full size and smaller."""
    feed = {"days": 10, "items.initial": 3_200, "items.per_day": 400}
    feed |= {"users.initial": 1_000, "users.visits_per_day": 24}
    for window, seeds in (0, 12), (200, 5):
        values = feed | {"feed.no_repeat_items": window}
        log = logged_run(folder / f"feed{window}", LOGGERS["random"], values)
        calibration = fit_world(LogChoice(log))
        for scale in 1, 2, 5:
            scenario = scenario_of(shrink(calibration, scale)).changed({"seeds": seeds})
            cells = (
                f"{name} {100 * row.mean():+.1f} ± {100 * row.std(ddof=1) / seeds**0.5:.1f}"
                for name, row in gains(scenario).items()
                if name != "current"
            )
            print(f"window {window}, 1 in {scale}:", *cells, flush=True)


def public(_):
    """The CTRs of public logs, such as Upworthy's counts and the Open Bandit Dataset's sample."""
    for file in map(Path, sys.argv[2:]):
        found = fit_world(LogChoice(file)).findings
        fits = (
            f"{key} {found.values[key].value:.4g}, {found.values[key].basis}"
            for key in CLICK_MODEL[:2]
        )
        print(file.name, *fits, *found.warnings, *found.notes, sep="\n  ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        studies = recovery, hidden_knowledge, scales, public
        {study.__name__: study for study in studies}[sys.argv[1]](Path(scratch))
