"""What each feature costs, in a small world and in a large one.

python benchmarks/features.py [engine] [commands]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import feedsim

SIZES = {"small": (150, 700, 20), "large": (8_000, 40_000, 3)}
"""Items, users and days."""


class Bonus(feedsim.Ranker):
    personal = False

    def score(self, requests, items):
        return items.mean + 0.1 / np.sqrt(items.trials + 1)


class Gate(feedsim.Eligibility):
    def allowed(self, requests, items):
        return ~((requests.user[:, None] % 4 == 0) & (items.id % 8 == 0))


class ByItem(feedsim.Mechanism):
    def appeal(self, users, items, time_days):
        return 1.0 + (items % 10 == 0)


class ByPair(feedsim.Mechanism):
    def appeal(self, users, items, time_days):
        return 1.0 + (items % 10 == users % 10)


class TopSlot(feedsim.Metric):
    tallies = ("clicks",)

    def observe(self, shown):
        self.sums["clicks"] += shown.click[shown.position == 0].sum()

    def measure(self, sums):
        return sums["clicks"]


PERSONAL = {"topics": {}, "policies.own.kind": "personal_greedy"}
MATRIX = {"items.ctr": None, "matrix.missing": "no_click"}
FEATURES = {
    "Greedy": {},
    "Thompson": {"policies.own.kind": "thompson"},
    "An explore pool": {"policies.own.pool": "explore"},
    "Tiered pools": {"policies.own.pool": {"kind": "tiered", "tiers": [30, 200]}},
    "No repeats": {"feed.no_repeat_items": 100},
    "Candidates": {"policies.own.candidates": {"kind": "popular"}},
    "Personal": PERSONAL,
    "Diversity": PERSONAL | {"policies.own.diversity": "mmr"},
    "The ladder": PERSONAL
    | {"users.signups_per_day": 100, "policies.own.newcomers": {"curated": True}},
    "A plug-in ranker": {"policies.own.kind": Bonus},
    "An eligibility": {"policies.own.eligibility": Gate},
    "A rule by item": {"mechanisms.own.kind": ByItem},
    "A rule by user and item": {"mechanisms.own.kind": ByPair},
    "The same without regret": {"mechanisms.own.kind": ByPair, "metrics.regret": False},
    "An own metric": {"metrics.own.kind": TopSlot},
    "A matrix, 5% full": MATRIX,
    "A matrix without regret": MATRIX | {"metrics.regret": False},
    "A log": {},
    "A log of ε-greedy": {"policies.own.kind": "epsilon_greedy"},
}
COMMANDS = [
    "list",
    "check {world}",
    "run {world} --log --out run",
    "report run",
    "trace run --item 5",
    "evaluate run --policy own --seed 0 --target target.csv",
    "calibrate run --policy own --seed 0 --out fitted.toml",
    "abtest {world} own pool",
    "tune {world} --trials 6",
]


def world(size: str) -> feedsim.Scenario:
    items, users, days = SIZES[size]
    return feedsim.from_tables(
        {
            "days": days,
            "seeds": 1,
            "items": {"initial": items, "per_day": items / 50, "ctr": {"mean": 0.06}},
            "users": {"initial": users},
            "feed": {"slots": 8, "refresh_minutes": 240},
            "policies": {"own": {"kind": "greedy"}},
        }
    )


def microseconds(feature: str, size: str, folder: Path) -> float:
    values, log = dict(FEATURES[feature]), folder / "log.parquet"
    if "matrix" in feature:
        items, users, _ = SIZES[size]
        rng, cells = np.random.default_rng(0), min(users, 4_000) * items // 10
        pairs = {
            "user_id": rng.integers(min(users, 4_000), size=cells),
            "item_id": rng.integers(2 * items, size=cells),
        }
        pl.DataFrame(pairs).write_parquet(values.setdefault("matrix.file", folder / "m.parquet"))
    scenario, spent = world(size).changed(values), []
    for each in scenario.changed({"days": 1}), scenario:  # The first loads the kernels.
        log.unlink(missing_ok=True)
        start = time.process_time()
        results = feedsim.run(each, jobs=1, log=log if "log" in feature else None)
        spent.append(time.process_time() - start)
    return 1e6 * spent[1] / results.estimate("own", "requests")["mean"]


def engine(folder: Path) -> None:
    print("| CPU µs a request | Small | Large |\n|---|---|---|")
    for feature in FEATURES:
        costs = (f"{microseconds(feature, size, folder):.2g}" for size in SIZES)
        print(f"| {feature} |", " | ".join(costs), "|", flush=True)


def commands(folder: Path) -> None:
    print("| Seconds | Small | Large |\n|---|---|---|")
    more = {"seeds": 4, "policies.own.random_traffic": 0.05}
    more["policies.pool"] = {"kind": "greedy", "pool": "explore"}
    for size in SIZES:
        (home := folder / size).mkdir()
        (home / "world.toml").write_text(world(size).changed(more).to_toml())
        target = {"position": range(1, 9), "item_id": range(8), "probability": 1}
        pl.DataFrame(target).write_csv(home / "target.csv")
    for line in COMMANDS:
        seconds = []
        for size in SIZES:
            start, words = time.perf_counter(), line.format(world="world.toml").split()
            command = [sys.executable, "-m", "feedsim", *words]
            subprocess.run(command, cwd=folder / size, capture_output=True, check=True)
            seconds.append(f"{time.perf_counter() - start:.2g}")
        print(f"| `{line.split()[0]}` |", " | ".join(seconds), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for part in engine, commands:
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(scratch))
