"""How often the verdict is wrong, and how often it decides, in worlds whose truth is known.

    python benchmarks/verdicts.py [--pool 3000] [--studies 2000] [--seed 300000]

Every policy is simulated on a large pool of seeds, whose means are taken as the truth. A study
draws a few of those seeds, and makes the decision that `feedsim run` would make from them. A race
draws more as it goes, as with `--seeds auto`. So the
noise is the simulator's own, and not a normal distribution. The tied policies differ only in their
random numbers. Each study shuffles them within each seed, which makes their tie exact.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

import feedsim
from feedsim.scenario.study_tables import Limit, ObjectiveSettings
from feedsim.statistics import padded, series
from feedsim.studies.decision import Contest, decide
from feedsim.studies.goal import Goal
from feedsim.studies.race import USUAL_MOST_SEEDS, Race

SEEDS = 2, 5, 20, "auto"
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


def draw(pool, names, seeds, rng):
    """Return these policies' values on a few of the pool's seeds, by metric."""
    drawn = rng.choice(len(pool[BASELINE]["clicks"]), seeds, replace=False)
    places = rng.permuted(np.tile(np.arange(len(TIED)), (seeds, 1)), axis=1).T

    def values(name, metric):
        if name not in TIED:
            return pool[name][metric][drawn].tolist()
        tied = np.array([pool[each][metric][drawn] for each in TIED])
        return tied[places[TIED.index(name)], np.arange(seeds)].tolist()

    return {name: {metric: values(name, metric) for metric in METRICS} for name in names}


def study(goal, pool, names, seeds, rng):
    """Return the decision on so many seeds, or at the end of a race."""
    values = draw(pool, names, USUAL_MOST_SEEDS if seeds == "auto" else seeds, rng)
    race = Race.up_to(USUAL_MOST_SEEDS)

    def contest(count):
        ran = dict.fromkeys(names, count) | {n: stop["seeds"] for n, stop in race.stopped.items()}
        options = {
            name: {m: series(padded(values[name][m][: ran[name]], count)) for m in METRICS}
            for name in names
        }
        return Contest(options, BASELINE, most_seeds=count)  # No advice is needed.

    if seeds != "auto":
        return decide(goal, contest(seeds))
    for count in race.schedule:
        race.look(goal, so_far := contest(count))
        if race.settled:
            break
    return race.decide(goal, so_far)


def rates(goal, pool, case, seeds, studies, rng):
    """Return the shares of studies that are wrong, that are right, and whose interval holds.

    The mean number of seeds comes last.
    """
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
    choices, holds, used = [], [], []
    for _ in range(studies):
        decision = study(goal, pool, [BASELINE, *case.rivals], seeds, rng)
        used.append(decision["seeds"])
        choices.append(decision["recommended"])
        if (gain := decision["gain"])["low"] is not None:
            holds.append(gain["low"] <= gains[decision["candidate"]] <= gain["high"])
    is_wrong = [choice not in {None, *right} for choice in choices]
    return list(map(np.mean, (is_wrong, [c in right for c in choices], holds, used)))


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
    print(f"| The truth | {' | '.join(f'{seeds} seeds' for seeds in SEEDS)} | Used |")
    rng = np.random.default_rng(options.seed)
    for case in cases(truth_of(pool)):
        cells = []
        for seeds in SEEDS:
            wrong, right, holds, used = rates(goal, pool, case, seeds, options.studies, rng)
            cells.append(f"{100 * wrong:.1f}/{100 * right:.0f}/{100 * holds:.0f}")
        print(f"| {case.name} | {' | '.join(cells)} | {used:.0f} |", flush=True)


if __name__ == "__main__":
    main()
