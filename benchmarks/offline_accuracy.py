"""The four offline estimators, measured against the simulator's truth.

    python benchmarks/offline_accuracy.py coverage|scrolling
    python benchmarks/offline_accuracy.py public OBD_LOG OBD_TARGET

The tests import its worlds, and try them at a small size.
"""

import sys
import tempfile
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import feedsim
from feedsim.data.evaluate.study import evaluate
from feedsim.data.readers.click_log import LogChoice
from feedsim.engine.log import impression_columns, impression_table
from feedsim.engine.simulation import Simulation
from feedsim.studies.offline.shadow import RANDOM_SLICE_METHODS, accuracy_of

FIRST_SEED = 1_000  # Apart from the seeds of the tests.
OBP = {"ips": 0.00453356, "snips": 0.00460423, "dm": 0.00473095, "dr": 0.00464978}
"""The estimates of obp 0.5.7, whose DM and DR were given the predictions of feedsim's model."""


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


def judge_best_slates(folder, seed, users, share, *, tastes=True):
    """The true click rate of the best slates on a log's requests, and its offline estimates.

    Without tastes, items do not age either, so that the click model is right.
    """
    items = {"initial": 20, "per_day": 2, "ctr": {"mean": 0.1}}
    tables = {
        "days": 4,
        "items": items,
        "users": {"initial": users, "visits_per_day": 1, "activity_spread": 0.7},
        "feed": {"slots": 3, "position_bias": 0.5, "no_repeat_items": 6, "refresh_minutes": 720},
        "policies": {"logger": {"kind": "greedy", "random_traffic": share}},
    }
    if tastes:
        tables |= {"items": items | {"half_life_days": 10}, "topics": {"count": 3}}
    seen = BestSlates()
    run = Simulation(feedsim.from_tables(tables), seed, "logger", observers=[seen]).advance()
    log, target, catalogue = (folder / f"{name}.parquet" for name in ("log", "target", "items"))
    impression_table(seen.rounds).write_parquet(log)
    pl.DataFrame(run.record().items).write_parquet(catalogue)
    columns = ["request_id", "position", "item_id"]
    pl.DataFrame(np.concatenate(seen.targets), columns, orient="row").write_parquet(target)
    found = evaluate(LogChoice(log, items=catalogue), target, no_repeat=6)
    return np.concatenate(seen.chances).mean(), found.estimates


def print_accuracy(title, truths, accuracies):
    """Prints each method's bias, RMSE and coverage, and its RMSE ÷ that of SNIPS, paired by log."""
    print(title, flush=True)
    errors = {
        name: np.divide(accuracies[name]["values"], truths) - 1 for name in RANDOM_SLICE_METHODS
    }
    resamples = np.random.default_rng(0).integers(len(truths), size=(1_000, len(truths)))
    for name, each in errors.items():
        found, squares = accuracies[name], np.array([each, errors["snips"]]) ** 2
        low, high = np.percentile(np.divide(*squares[:, resamples].mean(-1)) ** 0.5, [2.5, 97.5])
        print(
            f"  {name:5} bias {each.mean():+.1%} ± {each.std(ddof=1) / len(each) ** 0.5:.1%},",
            f"RMSE {found['error']:.1%} ({low:.2f} to {high:.2f} of SNIPS's),",
            f"{found['covered']} of {found['intervals']} intervals hold",
        )


def coverage(folder, seeds=200):
    """`evaluate` on each request's best slate, where the click model is right and is wrong."""
    for tastes, share in (False, 0.25), (True, 0.25), (True, 0.05):
        runs = [
            judge_best_slates(folder, FIRST_SEED + seed, 3_000, share, tastes=tastes)
            for seed in range(seeds)
        ]
        truths, found = [truth for truth, _ in runs], [asdict(each) for _, each in runs]
        clicks = np.mean([each["effective_clicks"] for each in found])
        print_accuracy(
            f"{'' if tastes else 'no '}tastes, {share:.0%} random: {clicks:.0f} effective clicks",
            truths,
            {
                name: accuracy_of([each[name] for each in found], truths)
                for name in RANDOM_SLICE_METHODS
            },
        )


def scrolling(_):
    """The `[offline]` study of half-random logs whose users stop after a click."""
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
        topics = {"count": 3, "taste_spread": spread, "niches": 2, "niche_spread": 0.75 * spread}
        values = {"topics": topics, "scrolling": {"stop_chance": stop}}
        found = feedsim.run(feedsim.from_tables(world | values), jobs=1).summary["offline"]["log"]
        for name, target in found["targets"].items():
            title = f"taste spread {spread}, stop chance {stop}, {name}"
            print_accuracy(title, target["truth"]["values"], target["estimates"])


def public(_):
    """The Open Bandit sample of the men's campaign served at random.

    The target is that campaign's Thompson sampling, whose probabilities obp 0.5.7 computed.
    """
    log, target = map(Path, sys.argv[2:])
    found = evaluate(LogChoice(log), target).estimates
    for name, theirs in OBP.items():
        print(f"{name:5} {getattr(found, name).mean:.6g}; obp: {theirs}")
    print(found.no_interval)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {each.__name__: each for each in (coverage, scrolling, public)}[sys.argv[1]](Path(scratch))
