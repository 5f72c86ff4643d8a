"""Calibration and offline evaluation, measured against the simulator's truth.

    python benchmarks/log_accuracy.py recovery|hidden_knowledge|decisions|large_feed|scales
    python benchmarks/log_accuracy.py coverage|scrolling
    python benchmarks/log_accuracy.py public UPWORTHY_COUNTS OBD_LOG OBD_TARGET

The tests import its worlds, and try them at a small size.
"""

import shutil
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import feedsim
from feedsim.data.calibrate.report import describe_table
from feedsim.data.calibrate.result import rival_policies
from feedsim.data.calibrate.scaling import shrink
from feedsim.data.calibrate.scenario_file import DAYS, SWITCH_DAY, scenario_of
from feedsim.data.calibrate.study import CalibrationOptions, calibrate, fit_world
from feedsim.data.evaluate.study import evaluate
from feedsim.data.readers.click_log import LogChoice
from feedsim.engine.log import impression_columns, impression_table
from feedsim.engine.simulation import Simulation
from feedsim.runner.execute import Execution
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
# Rankers whose logs must lead to the right decision. The last two are unlike any candidate.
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
    "freshness and ε": {
        "kind": "epsilon_greedy",
        "epsilon": 0.05,
        "counts": "lifetime",
        "freshness_days": 2,
    },
    "tiered pool": LOGGERS["tiered pool"],
    "UCB": {"kind": "ucb"},
}
FEEDS = {
    "expiring": {},
    "lasting": {"items.half_life_days": 20, "items.lifetime_days": None, "feed.no_repeat_items": 0},
}
PAST = {"warm_up": {"days": 30, "policy": "logger"}}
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


def write_exports(run, folder):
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
        item_id=name, published=clock("published_day"), retired=clock("retired_day")
    ).write_csv(folder / "items.csv")


class BestSlates:
    """Keeps every request's impressions, its best eligible slate, and that slate's chances."""

    def __init__(self):
        self.rounds, self.targets, self.chances = [], [], []

    def observe(self, round_):
        self.rounds.append(impression_columns(round_))
        world, requests = round_.world, round_.requests
        best, _ = world.best(requests, world.items.live, round_.scenario.feed.slots)
        self.chances.append(world.click_chance(requests, best).ravel())
        row, slot = np.indices(best.shape).reshape(2, -1)
        self.targets.append(np.column_stack([requests.id[row], slot + 1, best.ravel()]))


def judge_best_slates(folder, seed, users, share):
    """The true click rate of the best slates on a log's requests, and its offline estimates."""
    scenario = feedsim.from_tables(
        {
            "days": 4,
            "items": {"initial": 20, "per_day": 2, "ctr": {"mean": 0.1}, "half_life_days": 10},
            "users": {"initial": users, "visits_per_day": 1, "activity_spread": 0.7},
            "feed": {
                "slots": 3,
                "position_bias": 0.5,
                "no_repeat_items": 6,
                "refresh_minutes": 720,
            },
            "topics": {"count": 3},
            "policies": {"logger": {"kind": "greedy", "random_traffic": share}},
        }
    )
    seen = BestSlates()
    items = Simulation(scenario, seed, "logger", observers=[seen]).advance().record().items
    log, target, catalogue = (folder / f"{name}.parquet" for name in ("log", "target", "items"))
    impression_table(seen.rounds).write_parquet(log)
    pl.DataFrame(items).write_parquet(catalogue)
    columns = ["request_id", "position", "item_id"]
    pl.DataFrame(np.concatenate(seen.targets), columns, orient="row").write_parquet(target)
    found = evaluate(LogChoice(log, items=catalogue), target, no_repeat=6)
    return np.concatenate(seen.chances).mean(), found.estimates


def gains(scenario):
    """Each seed's gain in clicks over the baseline, by policy. The baseline's own are 0."""
    results = feedsim.run(scenario, jobs=1)
    clicks = {
        name: np.array(results.estimate(name, "clicks")["values"]) for name in scenario.policies
    }
    base = clicks[scenario.baseline_name]
    return {name: (each - base) / base.mean() for name, each in clicks.items()}


def true_gains(policy, values, run):
    """Those of the written scenario's rivals, added to the real ranker in the real world."""
    world = true_world(policy, values)
    others = rival_policies(policy, world.items.ctr.mean, world.items.half_life_days)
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


def decide(folder, feed, name, values, logs, seeds=(12, 4), effort=1):
    """Prints the true gains, and then what each log leads to, with and without the baseline."""
    policy = RANKERS[name]
    run = {"days": DAYS, "switch_day": SWITCH_DAY, "seed": 2 * FIRST_SEED, "seeds": seeds[0]}
    truth = true_gains(policy, values, run)

    def cells(found):
        return " ".join(
            f"{rival} {100 * row.mean():+.1f} ± {100 * row.std(ddof=1) / len(row) ** 0.5:.1f}"
            for rival, row in found.items()
            if row.any()
        )

    print(f"{feed}, {name}\n  truth: {recommended(truth, 'logger')}; {cells(truth)}", flush=True)
    for seed in range(FIRST_SEED, FIRST_SEED + logs):
        log = logged_run(folder / "run", policy, values | {"seed": seed})
        started = time.process_time()
        calibration = calibrate(
            LogChoice(log), CalibrationOptions(effort=effort), Execution(jobs=1)
        )
        spent, baseline = time.process_time() - started, calibration.baseline
        shutil.rmtree(log)
        found = gains(scenario_of(calibration).changed({"seeds": seeds[1]}))
        ctr, ranker = baseline.checks["ctr"], describe_table(baseline.policy)
        print(
            f"  fitted: {recommended(found, calibration.baseline_name)}; {cells(found)}\n"
            f"    {'matches' if baseline.matches else 'NO MATCH'}: {ranker};",
            f"CTR {ctr.simulated:.2%} against {ctr.log:.2%};",
            f"scales {baseline.search_scale:g} and {baseline.check_scale:g};",
            f"{baseline.search_runs} runs, {spent:.0f} s",
            flush=True,
        )


def decisions(folder, logs=1):
    """One log of each ranker, after 30 days of serving, is calibrated and run untuned.

    The truth is the same rivals in the real world, on other seeds. The real ranker learns every
    120 minutes, and the fit assumes 60. Further arguments name the feeds and rankers to try.
    """
    for feed in [name for name in FEEDS if name in sys.argv] or FEEDS:
        for name in [name for name in RANKERS if name in sys.argv] or RANKERS:
            decide(folder, feed, name, FEEDS[feed] | PAST, logs, seeds=(6, 4))


def large_feed(folder):
    """A fit whose search has room for only a part of the feed, as a very large feed's has."""
    feed = {"items.initial": 1_600, "items.per_day": 200, "users.initial": 20_000}
    decide(folder, "large", "freshness", feed, logs=1, seeds=(3, 3), effort=0.15)


def coverage(folder, seeds=200):
    for share in 0.05, 0.25:
        runs = [judge_best_slates(folder, seed, 3_000, share) for seed in range(seeds)]
        clicks = np.mean([found.effective_clicks for _, found in runs])
        print(f"{share:.0%} random: {clicks:.0f} effective clicks")
        for name in "ips", "snips":
            pairs = [(truth, getattr(found, name)) for truth, found in runs]
            errors = np.array([found.mean / truth - 1 for truth, found in pairs])
            covered = [found.low <= truth <= found.high for truth, found in pairs if found.low]
            bias = f"{errors.mean():+.1%} ± {errors.std() / seeds**0.5:.1%}"
            print(f"  {name}: bias {bias}, sd {errors.std():.1%}, {sum(covered)} of {len(covered)}")


def scrolling(_):
    """Offline estimates from half-random logs whose users stop after a click."""
    personal = {"kind": "greedy", "personal": True}
    world = {
        "days": 10,
        "seeds": 30,
        "items": {"initial": 30, "ctr": {"mean": 0.1}},
        "users": {"initial": 2_000, "visits_per_day": 2},
        "feed": {"slots": 5, "refresh_minutes": 360},
        "offline": {"targets": ["one_list", "personal"]},
        "policies": {
            "log": personal | {"random_traffic": 0.5},
            "one_list": {"kind": "greedy"},
            "personal": personal,
        },
    }
    for spread, stop in product((0, 0.8), (0.3, 0.8)):
        values = {
            "topics": {
                "count": 3,
                "taste_spread": spread,
                "niches": 2,
                "niche_spread": 0.75 * spread,
            },
            "scrolling": {"stop_chance": stop},
        }
        found = feedsim.run(feedsim.from_tables(world | values)).summary["offline"]["log"]
        for name, target in found["targets"].items():
            truth, snips = target["truth"]["values"], target["estimates"]["snips"]
            errors = np.divide(snips["values"], truth) - 1
            bias = f"{errors.mean():+.1%} ± {errors.std(ddof=1) / len(errors) ** 0.5:.1%}"
            held = f"{snips['covered']} of {len(errors)} intervals hold"
            print(f"taste spread {spread}, stop chance {stop}, {name}: bias {bias}, {held}")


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
                if name != "greedy"
            )
            print(f"window {window}, 1 in {scale}:", *cells, flush=True)


def public(_):
    """Upworthy's counts, and the Open Bandit sample of the men's campaign served at random.

    The target is that campaign's Thompson sampling, whose probabilities obp 0.5.7 computed.
    """
    counts, log, target = map(Path, sys.argv[2:])
    for file in counts, log:
        found = fit_world(LogChoice(file)).findings
        fits = (
            f"{key} {found.values[key].value:.4g}, {found.values[key].basis}"
            for key in CLICK_MODEL[:2]
        )
        print(file.name, *fits, *found.warnings, *found.notes, sep="\n  ")
    found = evaluate(LogChoice(log), target).estimates
    print(f"IPS {found.ips.mean:.6g}, SNIPS {found.snips.mean:.6g}; obp: 0.00453356, 0.00460423")
    print(found.no_interval)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        studies = recovery, hidden_knowledge, decisions, large_feed, scales
        studies += coverage, scrolling, public
        {study.__name__: study for study in studies}[sys.argv[1]](Path(scratch))
