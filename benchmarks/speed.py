"""feedsim side by side with a user's own loop, with SARDINE, and with the release 0.2.0.

pip install ".[benchmark,neural]" && python benchmarks/speed.py [PART...]

Leave the machine idle. Each row's cases are printed to stderr, and the row is their geometric mean.
"""

import statistics
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy_loops
import scipy.optimize  # noqa: F401 (loaded first, so that the thread limit reaches its BLAS)
from released import Versions
from textbook import Textbook
from threadpoolctl import threadpool_limits

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.statistics import interval

SCENARIOS = Path(__file__).parent / "scenarios"
REPEATS = 5
LINUCB = {
    "requests": 200_000,
    "topics.count": 15,  # With the constant, 16 features.
    "policies.linucb": {"kind": "linucb", "context": "history"},
}
SPREADS = 0.4, 0.8, 1.2
"""The spreads of CTRs in the worlds that are raced and tuned, from close contests to clear ones."""
FRESH_SEED = 91_000
PERSONAL = dict.fromkeys(["warm_up", "sliders", "lesson", "switch_day", "baseline"]) | {
    "topics.taste_spread": 1.0,
    "policies": {"own": {"kind": "personal_greedy"}},
    "seed": FRESH_SEED,
    "seeds": 2,
}
"""These keys turn the release's spiral into a personalised world."""
LOGGED = "compare {death_spiral} greedy --seeds 1 --log --no-plots --out logged"
COMMANDS = {
    "calibrate logged --policy greedy --seed 0": 1.5,
    "poso --seeds 2 --strengths none": 1.5,
    "sweep {how_much_to_explore} --seeds 6": 1.5,
    "abtest {death_spiral} greedy explore_pool": 1.5,
    "run death_spiral": 1,
}
"""The targets of commands. A name in braces is the release's file, and any other each one's own."""


class Row(NamedTuple):
    work: str
    rival: str
    ratio: float
    """How many times as fast feedsim is."""
    target: float | None = None


Rows = Iterator[Row]


def simulation(name: str, policy: str, values: dict | None = None) -> Callable[[], int]:
    scenario = feedsim.load(SCENARIOS / f"{name}.toml", values)
    Simulation(scenario, 0, policy).advance(1)  # Loads the compiled kernels.
    return lambda: int(Simulation(scenario, 0, policy).advance().record().summary["requests"])


def contest(ours: Callable[[], int], theirs: Callable[[], int]) -> float:
    """Return the ratio of two sides' requests for each CPU second."""

    def rate(side: Callable[[], int]) -> float:
        start = time.process_time()
        return side() / (time.process_time() - start)

    rates = [(rate(ours), rate(theirs)) for _ in range(REPEATS)]
    own, other = map(statistics.median, zip(*rates, strict=True))
    note(f"{own:,.0f} requests a second against {other:,.0f}")
    return own / other


def gain(case: str, then: float, now: float) -> float:
    note(f"{case}: {now:.3g} s against {then:.3g} s, {then / now:.2f}×")
    return then / now


def note(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


def timed(work: Callable[[], feedsim.Results]) -> tuple[float, feedsim.Results]:
    start, results = time.process_time(), work()
    return time.process_time() - start, results


def remedies(spread: float) -> dict:
    """Return the keys that make remedies.toml a world with eight policies."""
    ctr, seed = {"mean": 0.05, "spread": spread}, FRESH_SEED + round(1000 * spread)
    return {"items.ctr": ctr, "policies.freshness": None, "seed": seed, "days": 20}


def bandits(_: Versions) -> Rows:
    values = {"items.ctr": numpy_loops.CTR, "requests": 200_000}
    for policy in "thompson", "ucb1", "epsilon":
        loop = partial(getattr(numpy_loops, policy), 50_000)
        ratio = contest(simulation("ten_arms", policy, values), loop)
        yield Row(f"12 arms, learning after every request: `{policy}`", "A NumPy loop", ratio)


def feeds(_: Versions) -> Rows:
    for policy in "thompson", "greedy":
        textbook = partial(lambda name: Textbook(name).run(20_000), policy)
        ratio = contest(simulation("throughput", policy), textbook)
        yield Row(f"1,000 items: `{policy}`", "A textbook SimPy loop", ratio)


def linucb(_: Versions) -> Rows:
    import sardine_linucb

    ratio = contest(simulation("throughput", "linucb", LINUCB), partial(sardine_linucb.run, 10_000))
    yield Row("1,000 items: `linucb`, 16 features", "SARDINE", ratio, 30)


def race(_: Versions) -> Rows:
    gains = []
    for spread in SPREADS:
        scenario = feedsim.load(SCENARIOS / "remedies.toml", remedies(spread))
        feedsim.run(scenario, seeds=1, jobs=1)  # Loads the kernels.
        now, raced = timed(partial(feedsim.run, scenario, seeds="auto", jobs=1))
        seeds, settled = raced.decision["seeds"], raced.decision["settled"]
        then, _ = timed(partial(feedsim.run, scenario, seeds=seeds, jobs=1))
        ran = [raced.seeds_of(name) for name in scenario.policies]
        gains.append(gain(f"spread {spread}, seeds {ran}, {settled=}", then, now))
    work, rival = "`--seeds auto` among eight policies", "Every policy on as many seeds"
    yield Row(work, rival, statistics.geometric_mean(gains), 3)


def tune(versions: Versions) -> Rows:
    """Tune with the default budget, and then compare both versions' policies on other seeds."""
    gains, gaps = [], []
    for spread in SPREADS:
        keys = remedies(spread) | {"tune": None, "seeds": 5, "days": 12}
        (then, old), (now, new) = versions.tune(SCENARIOS / "remedies.toml", keys)
        gains.append(gain(f"spread {spread}", then, now))
        tuned = (feedsim.from_tables(tomllib.loads(text)) for text in (old, new))
        before, after = (feedsim.run(each.changed({"seed": 0}), seeds=16) for each in tuned)
        names = after.scenario.policies
        gaps += [after.mean(name, "clicks") / before.mean(name, "clicks") - 1 for name in names]
    mean, low, high = (interval(gaps)[end] for end in ("mean", "low", "high"))
    note(f"{len(gaps)} tuned policies have {mean:+.2%} clicks ({low:+.2%} to {high:+.2%})")
    note(f"each has from {min(gaps):+.1%} to {max(gaps):+.1%}")
    yield Row("`tune`", "0.2.0", statistics.geometric_mean(gains), 2)


def personal(versions: Versions) -> Rows:
    ratios = []
    for _ in range(REPEATS):
        then, now = versions.per_request("death_spiral", PERSONAL, PERSONAL)
        note(f"{1 / now:,.0f} requests a second against {1 / then:,.0f}")
        ratios.append(then / now)
    yield Row("`personal_greedy` in a world with tastes", "0.2.0", statistics.median(ratios), 2)


def rescues(versions: Versions) -> Rows:
    line = ["run", "point_of_no_return", "--seeds", "1", "--no-plots", "--jobs"]
    _, in_turn, shared = (versions.now(*line, jobs).wall for jobs in (2, 1, 2))
    work = "One seed with several rescues, on two cores"
    yield Row(work, "Its forks in turn", gain("wall time", in_turn, shared))


def commands(versions: Versions) -> Rows:
    """Time the same command in both versions. The best of three leaves compiling out."""
    versions.now(*LOGGED.format(**versions.files).split())
    for line, target in COMMANDS.items():
        words = line.format(**versions.files).split()
        then, now = map(min, zip(*(versions.command(*words) for _ in range(3)), strict=True))
        gain(f"{words[0]}, CPU time", then.cpu, now.cpu)
        yield Row(f"`feedsim {words[0]}`", "0.2.0", gain("wall time", then.wall, now.wall), target)


PARTS = {f.__name__: f for f in (bandits, feeds, linucb, personal, race, tune, rescues, commands)}

if __name__ == "__main__":
    print("| Work | Compared with | Times as fast | Target |\n|---|---|---|---|")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        versions = Versions(Path(scratch))
        for part in sys.argv[1:] or PARTS:
            for work, rival, ratio, target in PARTS[part](versions):
                aim = f"{target:g}, {'met' if ratio >= target else 'missed'}" if target else ""
                print(f"| {work} | {rival} | {ratio:.1f} | {aim} |", flush=True)
