"""How the time and memory of whole commands grow, and what `check` expects of them.

python benchmarks/scale.py [growth] [estimates]

It needs Linux or macOS.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LARGE = str(Path(__file__).parent / "scenarios" / "large.toml")
BASE = {
    "requests": "off",
    "days": 5,
    "users.initial": 50_000,
    "items.initial": 5_000,
    "items.per_day": 100,
}
ESTIMATED = "death_spiral slot_machines contextual filter_bubble new_users tiered_pools"


def measure(label: str, scenario: str, *options: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "feedsim", "run", scenario, "--out", folder, *options]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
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
    parts = {"growth": growth, "estimates": estimates}
    for name in sys.argv[1:] or parts:
        parts[name]()
