"""feedsim side by side with what a user would write, with SARDINE, and with its first release.

pip install ".[benchmark,neural]" && python benchmarks/speed.py [PART...]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy_loops
import scipy.optimize  # noqa: F401 (loaded first, so that the thread limit reaches its BLAS)
from released import NEURAL, Versions
from textbook import Textbook
from threadpoolctl import threadpool_limits

import feedsim
from feedsim.engine.simulation import Simulation

SCENARIOS = Path(__file__).parent / "scenarios"
REPEATS = 5
LINUCB = {
    "requests": 200_000,
    "topics.count": 15,  # With the constant, 16 features.
    "policies.linucb": {"kind": "linucb", "context": "history"},
}
Rows = Iterator[tuple[str, str, str, float]]
"""The work, feedsim's figure, the other's, and how many times faster feedsim is."""


def simulation(name: str, policy: str, values: dict | None = None) -> Callable[[], int]:
    scenario = feedsim.load(SCENARIOS / f"{name}.toml", values)
    Simulation(scenario, 0, policy).advance(1)  # Loads the compiled kernels.
    return lambda: int(Simulation(scenario, 0, policy).advance().record().summary["requests"])


def contest(work: str, ours: Callable[[], int], rival: str, theirs: Callable[[], int]) -> Rows:
    def rate(side: Callable[[], int]) -> float:
        start = time.process_time()
        return side() / (time.process_time() - start)

    rates = [(rate(ours), rate(theirs)) for _ in range(REPEATS)]
    own, other = (float(f"{statistics.median(side):.3g}") for side in zip(*rates, strict=True))
    yield work, f"{own:,.0f} a second", f"{rival}: {other:,.0f}", own / other


def against_release(work: str, seconds: dict[str, list[float]]) -> Rows:
    for name, (then, now) in seconds.items():
        print(f"  {name}: {now:.1f} s against {then:.1f} s, {then / now:.1f}×", file=sys.stderr)
    then, now = (statistics.geometric_mean(side) for side in zip(*seconds.values(), strict=True))
    least = min(old / new for old, new in seconds.values())
    work += f" (the least gain is {least:.1f}×)" * (len(seconds) > 1)
    yield work, f"{now:.3g} s", f"0.1.0: {then:.3g} s", then / now


def bandits(_: Versions) -> Rows:
    values = {"items.ctr": numpy_loops.CTR, "requests": 200_000}
    for policy in "thompson", "ucb1", "epsilon":
        loop = partial(getattr(numpy_loops, policy), 50_000)
        work = f"12 arms, learning after every request: `{policy}`"
        yield from contest(work, simulation("ten_arms", policy, values), "A NumPy loop", loop)


def feeds(_: Versions) -> Rows:
    for policy in "thompson", "greedy":
        ours = simulation("throughput", policy)
        textbook = partial(lambda name: Textbook(name).run(20_000), policy)
        yield from contest(f"1,000 items: `{policy}`", ours, "The textbook loop", textbook)


def linucb(_: Versions) -> Rows:
    import sardine_linucb

    ours, theirs = simulation("throughput", "linucb", LINUCB), partial(sardine_linucb.run, 10_000)
    yield from contest("1,000 items: `linucb`, 16 features", ours, "SARDINE", theirs)


def engine(versions: Versions) -> Rows:
    seconds = {name: versions.engine(name) for name in versions.plain}
    yield from against_release("Non-neural scenarios, CPU time", seconds)


def commands(versions: Versions) -> Rows:
    for name in versions.plain:
        versions.warm(name)
    seconds = {name: versions.command(name) for name in versions.plain}
    yield from against_release("The same as commands with figures, on two cores", seconds)


def first_run(versions: Versions) -> Rows:
    seconds = {name: versions.compiling(name) for name in ("death_spiral", "new_users")}
    yield from against_release("What compiling adds to a first run", seconds)


def neural(versions: Versions) -> Rows:
    for name in NEURAL:
        versions.warm(name)
    seconds = {name: versions.command(name) for name in NEURAL}
    yield from against_release("Neural scenarios as commands, on two cores", seconds)


def poso(versions: Versions) -> Rows:
    then, whole, same = versions.poso()
    yield from against_release("`feedsim poso --strengths none`, CPU time", {"poso": [then, same]})
    yield from against_release(
        "`feedsim poso`, which also studies strengths", {"poso": [then, whole]}
    )


PARTS = {f.__name__: f for f in (bandits, feeds, linucb, engine, commands, first_run, neural, poso)}

if __name__ == "__main__":
    print("| Work | feedsim | Compared with | Ratio |\n|---|---|---|---|")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        versions = Versions(Path(scratch))
        for part in sys.argv[1:] or PARTS:
            for *cells, ratio in PARTS[part](versions):
                print("|", " | ".join(cells), f"| {ratio:.1f}× |", flush=True)
