"""Makes the figures of the guides again: runs each page's commands, and prints what it quotes."""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from launch_decisions import export
from spiral_robustness import mean_by_seed

import feedsim
from feedsim.policies.pools import tiered
from feedsim.statistics import interval


@dataclass(frozen=True)
class Studies:
    """Runs commands in one folder. A study that has finished there is shown, and not run again."""

    folder: Path
    options: tuple[str, ...] = ()

    def command(self, *words: str) -> None:
        command = [sys.executable, "-m", "feedsim", *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8")
        if done.returncode:
            sys.exit(done.stderr)
        print(done.stdout, flush=True)

    def __call__(self, line: str, out: str | None = None) -> Path:
        print(f"$ feedsim {line}")
        results = self.folder / (out or re.sub(r"\W+", "_", line))
        if (results / "manifest.json").exists():
            self.command("report", str(results), "--no-plots")
        else:
            self.command(*shlex.split(line), "--no-plots", "--out", str(results), *self.options)
        return results

    def results(self, line: str) -> feedsim.Results:
        return feedsim.open_results(self(line))


def plus_minus(mean: float, high: float) -> str:
    return f"{mean:+.3g} ± {high - mean:.2g}"


def gaps(results: feedsim.Results, metric: str, pairs=None) -> None:
    """Between these pairs of policies, or else from the baseline, in the metric's own unit."""
    names, baseline = results.scenario.policies, results.scenario.baseline_name
    for name, other in pairs or [(name, baseline) for name in names if name != baseline]:
        gap = results.compare(name, other, metric).select("difference", "high").row(0)
        print(f"{metric}, {name} − {other}: {plus_minus(*gap)}")


def sweeps(run: Studies) -> None:
    run("sweep how_much_to_explore")


def ab_tests(run: Studies) -> None:
    for treatment in "explore_pool", "thompson":
        run(f"abtest plain_spiral greedy {treatment}")


def random_traffic(run: Studies) -> None:
    run("run random_traffic")


def remedies(run: Studies) -> None:
    gaps(run.results("run item_cold_start"), "ctr")
    run("run item_cold_start --set content.quality_correlation=0")
    finish_gate(run)

    results = run.results("run new_users")
    steps = list(results.scenario.policies)
    gaps(results, "next_day_retention", zip(steps[1:], steps, strict=False))
    run("sweep new_users_handover")

    gaps(run.results("run contextual"), "ctr")
    gaps(run.results("run contextual --set topics.taste_spread=0"), "ctr")

    gaps(run.results("run filter_bubble"), "daily_active_users")
    gaps(run.results("run filter_bubble --set policies.personal.strength=9"), "daily_active_users")
    gaps(run.results("run filter_bubble --set fatigue.strength=0"), "ctr")

    users = "daily_active_users"
    results = run.results("run whole_new_system")
    gaps(results, users)
    for name, week in product(sorted({*results.scenario.policies} - {"greedy"}), range(1, 5)):
        days = range(7 * week - 7, 7 * week)
        own, greedy = (mean_by_seed(results, each, users, days) for each in (name, "greedy"))
        gap = interval((own - greedy).tolist())
        print(f"{users}, {name} − greedy, week {week}: {plus_minus(gap['mean'], gap['high'])}")
    gaps(run.results("run whole_new_system --set users.signups_per_day=200"), users)


def finish_gate(run: Studies) -> None:
    """A tiered pool whose first gate reads finishes, against the same pool gated on CTR."""
    pool = {"kind": "tiered", "share": 0.15, "tiers": [100, 500]}
    policies = {
        f"{signal}_gate": {"kind": "greedy", "pool": pool | {"signals": [signal, "ctr"]}}
        for signal in ("ctr", "finish")
    }
    values = {"policies": policies, "baseline": "ctr_gate", "signals": {}, "switch_day": 0}
    scenario = feedsim.load("item_cold_start", values | {"lesson": None, "sliders": None})
    (run.folder / "finish_gate.toml").write_text(scenario.to_toml(), "utf-8")
    results = run.results("run finish_gate.toml")
    for metric in "finish_rate", "ctr":
        gaps(results, metric)


def neural(run: Studies) -> None:
    gaps(run.results("run two_towers"), "ctr")
    blind = "--set content.quality_correlation=0"
    gaps(run.results(f"compare two_towers id_only id_free {blind}"), "ctr")
    ageless = "--set policies.id_only.counts=lifetime --set policies.sum.counts=lifetime"
    gaps(run.results(f"compare two_towers id_only sum {ageless}"), "ctr")
    for name in "poso", "poso_new_items":
        gaps(run.results(f"run {name} --set seed=10000"), "next_day_retention")
    run("poso")


def poso_strengths(run: Studies) -> None:
    days = "--train-days 30 --test-days 10"
    run(f"poso --variants flag --no-control {days} --seeds 12 --set seed=200")


def your_data(run: Studies) -> None:
    """The guide's steps, on the simulated log of a personalised ranker that distrusts new items."""
    with tempfile.TemporaryDirectory() as scratch:
        export("wary", Path(scratch), {"seed": 7})
        for name in "clicks.csv", "items.csv":
            shutil.copy(Path(scratch) / name, run.folder)
    if not (run.folder / "my_feed.toml").exists():
        fit = "calibrate clicks.csv --items items.csv --out my_feed.toml"
        run.command(*fit.split(), *run.options)
    run("sensitivity my_feed.toml")


def gate_errors(_: Studies, count: int = 400_000) -> None:
    """Items get 500 impressions at a time, three times at most, and the bar is their mean CTR."""
    a, b, rng = 2.29, 166, np.random.default_rng(0)
    ctr, bar = rng.beta(a, b, count), a / (a + b)
    good, poor = ctr > np.quantile(ctr, 0.8), ctr < np.median(ctr)
    for gate in tiered.Raw, tiered.LowerBound, tiered.ThreeWay:
        verdict, clicks = np.full(count, tiered.WAIT), np.zeros(count)
        for trials in 500, 1_000, 1_500:
            clicks += rng.binomial(500, ctr)
            smoothed = (clicks + a) / (trials + a + b)
            evidence = tiered.Evidence(clicks, np.full(count, trials), smoothed, bar)
            latest = gate(gate.Settings(), None, None).judge(evidence)
            verdict = np.where(verdict == tiered.WAIT, latest, verdict)
        passed = np.where(verdict == tiered.WAIT, smoothed >= bar, verdict == tiered.PROMOTE)
        killed, promoted = 1 - passed[good].mean(), passed[poor].mean()
        print(
            f"{gate.__name__}: {killed:.1%} of good items killed, {promoted:.1%} of poor promoted"
        )


PAGES = {
    "sweeps": sweeps,
    "ab-tests": ab_tests,
    "random-traffic": random_traffic,
    "remedies": remedies,
    "your-data": your_data,
    "neural": neural,
    "poso-strengths": poso_strengths,
    "gates": gate_errors,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=f"default: {', '.join(PAGES)}")
    parser.add_argument("--jobs", help="default: every core")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save results here, or reuse them")
    options = parser.parse_args(arguments)
    if unknown := [page for page in options.pages if page not in PAGES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(PAGES)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for page in options.pages or PAGES:
            print(f"# {page}\n")
            PAGES[page](Studies(folder, ("--jobs", options.jobs) if options.jobs else ()))


if __name__ == "__main__":
    main()
