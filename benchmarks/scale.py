"""How the time and memory of whole commands grow, and what `check` expects of them.

python benchmarks/scale.py [growth] [linear] [estimates]

It needs Linux or macOS.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.scenario.keys import look_up

LARGE = str(Path(__file__).parent / "scenarios" / "large.toml")
BASE = {
    "requests": "off",
    "days": 5,
    "users.initial": 50_000,
    "items.initial": 5_000,
    "items.per_day": 100,
}
ESTIMATED = "death_spiral slot_machines contextual filter_bubble new_users tiered_pools"
PEAK_UNITS_PER_GB = 1e9 if sys.platform == "darwin" else 1e6
WORLDS = {"personal_feed": "matched_pool", "point_of_no_return": "always_explored"}
"""A world with tastes and one with `[growth]` too, each with the policy that serves it."""
USERS = "users.initial users.signups_per_day"
ITEMS = "items.initial items.per_day creators.initial creators.joining_per_day"
TENFOLD = {"usual": "", "days": "days", "users": USERS, "items": ITEMS}
TENFOLD["users and items"] = f"{USERS} {ITEMS}"


def measure(label: str, scenario: str, *options: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "feedsim", "run", scenario, "--out", folder, *options]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    gigabytes = usage.ru_maxrss / PEAK_UNITS_PER_GB
    print(f"{label:28}{seconds:8.1f} s{gigabytes:8.2f} GB", flush=True)
    return seconds, gigabytes


def grown(label: str, values: dict, *options: str) -> None:
    assignments = [f"--set={key}={value}" for key, value in (BASE | values).items()]
    measure(label, LARGE, "--no-plots", *assignments, *options)


def growth() -> None:
    measure("death_spiral, warming up", "death_spiral")
    measure("death_spiral", "death_spiral")
    grown("base", {})
    grown("10 × days", {"days": 50})
    grown("10 × users", {"users.initial": 500_000})
    grown("10 × items", {"items.initial": 50_000, "items.per_day": 1_000})
    grown("base, --log", {}, "--log")
    grown("10 × days, --log", {"days": 50}, "--log")
    measure("100,000,000 impressions", LARGE, "--no-plots")


def one_run(name: str, keys: str) -> tuple[float, float, float]:
    """Return the requests, CPU seconds and peak GB of a run, with these keys ten times as large.

    Starting up would hide how a run grows, so it does not count. Nor does the warm-up's time.
    """
    scenario, policy = feedsim.load(name, {"seeds": 1}), WORLDS[name]
    present = [key for key in keys.split() if getattr(scenario, key.partition(".")[0])]
    larger = scenario.changed({key: 10 * look_up(scenario, key)[1] for key in present})
    Simulation(scenario, 0, policy).advance(2)  # Loads the kernels.
    loaded = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with threadpool_limits(1):
        run = Simulation(larger, 0, policy).advance(-scenario.first_day)
        start = time.process_time()
        requests = sum(day["requests"] for day in run.advance().record().daily)
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - loaded
    return requests, time.process_time() - start, added / PEAK_UNITS_PER_GB


def linear() -> None:
    """Time one run at its usual size and at ten times it. Linear is at most 10 times as long."""
    print("| World | Tenfold | Requests | CPU s | Times as long | µs a request | Added GB |")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_process:
        for name in WORLDS:
            usual = None
            for label, keys in TENFOLD.items():
                requests, seconds, gigabytes = fresh_process.submit(one_run, name, keys).result()
                usual = usual or seconds
                print(
                    f"| {name} | {label} | {requests:,.0f} | {seconds:.1f} | {seconds / usual:.1f} "
                    f"| {1e6 * seconds / requests:.1f} | {gigabytes:.2f} |",
                    flush=True,
                )


def estimates() -> None:
    for scenario in [*ESTIMATED.split(), LARGE]:
        command = [sys.executable, "-m", "feedsim", "check", scenario, "--json"]
        expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        seconds, gigabytes = measure(Path(scenario).stem, scenario, "--no-plots")
        ratios = (
            expected["cpu_seconds"] / expected["jobs"] / seconds,
            expected["bytes"] / 1e9 / gigabytes,
        )
        print(f"{'  expected ÷ measured':28}{ratios[0]:8.2f}  {ratios[1]:8.2f}")


if __name__ == "__main__":
    parts = {"growth": growth, "linear": linear, "estimates": estimates}
    for name in sys.argv[1:] or parts:
        parts[name]()
