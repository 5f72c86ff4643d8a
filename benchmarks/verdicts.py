"""How often the verdict is wrong, and how often it decides, in worlds whose truth is known.

    python benchmarks/verdicts.py [--pool 3000] [--studies 2000] [--seed 300000]

Every policy is simulated on a large pool of seeds, whose means are taken as the truth. A study
draws a few of those seeds, and makes the decision that `feedsim run` would make from them. So the
noise is the simulator's own, and not a normal distribution. The tied policies differ only in their
random numbers. Each study shuffles them within each seed, which makes their tie exact.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

import feedsim
from feedsim.scenario.study_tables import Limit, ObjectiveSettings
from feedsim.statistics import series
from feedsim.studies.decision import Contest, decide
from feedsim.studies.goal import Goal

SEEDS = 2, 5, 20
METRICS = "clicks", "exposure_gini"
TIED = [f"tied_{number}" for number in range(10)]
BASELINE, *COPIES = TIED
USUAL_SHARE = 0.4
BETTER = {"slight": 0.394, "small": 0.37, "medium": 0.32, "large": 0.2}
"""The better policies' shares of random slots. The smaller the share, the larger the gain."""
MARGIN = 0.001
"""A limit is just met, or just missed, by this share of its bound."""


class Jittered(feedsim.Ranker):
    """Greedy with some noise and some random slots. `stream` picks only its random numbers."""

    class Settings(feedsim.Settings):
        stream: int = 0
        share: float = USUAL_SHARE

    personal = False

    def setup(self):
        self.rng = self.rng.spawn(self.settings.stream + 1)[-1]

    def score(self, requests, items):
        return items.mean + 0.02 * self.rng.random(len(items.id))

    @property
    def random_slot_share(self):
        return self.settings.share


@dataclass
class Case:
    """One row of the table: the policies that face the baseline, and the goal's terms."""

    name: str
    rivals: list[str]
    limits: tuple[Limit, ...] = ()
    negligible: float = ObjectiveSettings().negligible


def simulate(first_seed, seeds):
    """Return the goal, and by policy and metric the values on each seed."""
    shares = dict.fromkeys(TIED, USUAL_SHARE) | BETTER
    policies = {
        name: {"kind": f"{__file__}:Jittered", "stream": stream, "share": share}
        for stream, (name, share) in enumerate(shares.items())
    }
    world = {"days": 3, "users": {"initial": 1500}, "feed": {"slots": 5, "refresh_minutes": 720}}
    world["items"] = {"initial": 60, "initial_impressions": 300, "ctr": {"mean": 0.05}}
    scenario = feedsim.from_tables(
        world | {"seed": first_seed, "seeds": seeds, "policies": policies}
    )
    results = feedsim.run(scenario)
    pool = {
        name: {metric: np.array(results.estimate(name, metric)["values"]) for metric in METRICS}
        for name in policies
    }
    return Goal.of(scenario), pool


def truth_of(pool):
    """Return each policy's true means. The tied policies share theirs."""
    means = {name: {metric: pool[name][metric].mean() for metric in METRICS} for name in pool}
    shared = {metric: np.mean([means[name][metric] for name in TIED]) for metric in METRICS}
    return means | dict.fromkeys(TIED, shared)


def cases(truth):
    """Yield the cases, with their gains and limits worked out from the true means."""

    def gain(name):
        return f"{truth[name]['clicks'] / truth[BASELINE]['clicks'] - 1:.1%}"

    gini, usual = (float(truth[name]["exposure_gini"]) for name in ("large", BASELINE))
    yield Case("A tie of 2", COPIES[:1])
    yield Case("A tie of 10", COPIES)
    yield Case("A tie of 10, where any gain counts", COPIES, negligible=0)
    for name in BETTER:
        yield Case(f"A gain of {gain(name)}", [name])
    for name in "small", "medium":
        yield Case(f"A gain of {gain(name)}, among 9 that tie", [name, *COPIES[:8]])
    for how, factor in {
        "just met": 1 + MARGIN,
        "just missed": 1 - MARGIN,
        "met by 5%": 1.05,
    }.items():
        limit = Limit("exposure_gini", "<", gini * factor)
        yield Case(f"A gain of {gain('large')}, with a limit {how}", ["large"], (limit,))
    limit = Limit("exposure_gini", "<", gini / usual * (1 - MARGIN), relative=True)
    yield Case("The same, with a relative limit just missed", ["large"], (limit,))


def study(pool, names, seeds, rng):
    """Return these policies' metrics on a few of the pool's seeds."""
    drawn = rng.choice(len(pool[BASELINE]["clicks"]), seeds, replace=False)
    swaps = [(seed, dict(zip(TIED, rng.permutation(TIED), strict=True))) for seed in drawn]
    return {
        name: {
            metric: series([pool[swap.get(name, name)][metric][seed] for seed, swap in swaps])
            for metric in METRICS
        }
        for name in names
    }


def rates(goal, pool, case, seeds, studies, rng):
    """Return the shares of studies that are wrong, that are right, and whose interval holds."""
    goal, truth = replace(goal, limits=case.limits, negligible=case.negligible), truth_of(pool)
    base = truth[BASELINE]

    def is_within(name):
        return all(
            limit.allows(truth[name][limit.metric] / (base[limit.metric] if limit.relative else 1))
            for limit in case.limits
        )

    gains = {name: truth[name]["clicks"] - base["clicks"] for name in case.rivals}
    right = {name for name, gain in gains.items() if gain > 0 and is_within(name)}
    if all(gains[name] <= goal.negligible * base["clicks"] for name in right):
        right.add(BASELINE)
    choices, holds = [], []
    for _ in range(studies):
        options = study(pool, [BASELINE, *case.rivals], seeds, rng)
        decision = decide(goal, Contest(options, BASELINE))
        choices.append(decision["recommended"])
        if (gain := decision["gain"])["low"] is not None:
            holds.append(gain["low"] <= gains[decision["candidate"]] <= gain["high"])
    is_wrong = [choice not in {None, *right} for choice in choices]
    return np.array([np.mean(is_wrong), np.mean([c in right for c in choices]), np.mean(holds)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pool", type=int, default=3_000)
    parser.add_argument("--studies", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=300_000)
    options = parser.parse_args()
    goal, pool = simulate(options.seed, options.pool)
    base = pool[BASELINE]["clicks"]
    noise = np.std(pool[COPIES[0]]["clicks"] - base) / base.mean()
    print(f"A seed's paired difference has a deviation of {noise:.1%} of the baseline's clicks.")
    print("Each cell has the per cent that are wrong, that are right, and whose interval holds.")
    print(f"| The truth | {' | '.join(f'{seeds} seeds' for seeds in SEEDS)} |")
    rng = np.random.default_rng(options.seed)
    for case in cases(truth_of(pool)):
        per_cents = (100 * rates(goal, pool, case, seeds, options.studies, rng) for seeds in SEEDS)
        cells = (f"{wrong:.1f} / {right:.0f} / {holds:.0f}" for wrong, right, holds in per_cents)
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
