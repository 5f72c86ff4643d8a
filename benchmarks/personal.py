"""The figures of the guide to personal feeds.

python benchmarks/personal.py [pools] [indexes] [baselines] [sparse] [speed]
"""

import statistics
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
from released import Versions

import feedsim
from feedsim.report.wording import change, number

FRESH_SEEDS = {"seed": 50_000, "seeds": 16}
ANY_GAIN = {"objective.negligible": 0.001}
"""The gains here are small, so a rival must not be left untuned for gaining under 1%."""


def lesson(**policies: dict) -> feedsim.Scenario:
    """Return the world of `personal_feed`, with its baseline and these policies."""
    kept = {
        "policies": {"greedy": table_of("greedy"), **policies},
        "tune": {"trials": 32, "seeds": 4},
    }
    return feedsim.load("personal_feed", FRESH_SEEDS | kept | dict.fromkeys(["sliders", "lesson"]))


def table_of(name: str, scenario: str = "personal_feed") -> dict:
    return tomllib.loads(feedsim.load(scenario).to_toml())["policies"][name]


def gain(results: feedsim.Results, name: str, other: str = "greedy", metric: str = "clicks") -> str:
    """Return the policy's metric against the other's, in per cent, paired by seed."""
    gap = results.compare(name, other, metric).row(0, named=True)
    return change({"mean": gap["difference"], **gap}, "count", gap["against"])


def gains(results: feedsim.Results, pairs: list[tuple[str, str]], *metrics: str) -> None:
    print("| Policy | Against |", " | ".join(metrics), "|")
    for name, other in pairs:
        cells = (gain(results, name, other, metric) for metric in metrics)
        print(f"| {name} | {other} |", " | ".join(cells), "|", flush=True)


def pools() -> None:
    """Take one part away from a matched, paced pool at a time, as AliBoost's authors do."""
    ranker = table_of("matched_pool")
    for new_items in 240, 60:
        whole = {"share": 0.2, "graduate_at": 10, "order": "best_first", "pace_hours": 48}
        variants = {
            "whole": whole,
            "unpaced": whole | {"pace_hours": None},
            "for_anyone": whole | {"pace_hours": None, "audience": "anyone"},
        }
        policies = {
            name: ranker | {"pool": {key: value for key, value in pool.items() if value}}
            for name, pool in variants.items()
        }
        print(f"With {new_items} new items a day")
        catalogue = {"items.per_day": new_items, "items.initial": 40 * new_items}
        results = feedsim.run(lesson(**policies).changed(catalogue))
        pairs = [("for_anyone", "whole"), ("unpaced", "whole"), ("unpaced", "for_anyone")]
        gains(results, pairs, "pool_ctr", "pool_share", "discoverable_corpus", "clicks")


class FirstLooks(feedsim.Ranker):
    """Multiplies the mean by a lift that fades over an item's first impressions."""

    personal = False
    scores_are_fixed = True

    class Settings(feedsim.Settings):
        lift: float = feedsim.setting(1.0, "Added to the factor at first", tune=(0.1, 5))
        trials: float = feedsim.setting(10.0, "It fades over so many trials", tune=(2, 200))

    def score(self, requests, items):
        return items.mean * (1 + self.settings.lift * np.exp(-items.trials / self.settings.trials))


class ForFans(feedsim.Ranker):
    """Adds deviations to the mean, and more of them for a user who likes the item's niche."""

    class Settings(feedsim.Settings):
        z: float = feedsim.setting(0.1, "Deviations, for an average user", tune=(0.003, 1))
        power: float = feedsim.setting(2.0, "They go as the taste to this power", tune=(0.5, 4))

    def score(self, requests, items):
        deviation = np.sqrt(items.mean / (items.alpha + items.beta))
        keenness = requests.context.taste(1.5) ** self.settings.power
        return items.mean + self.settings.z * keenness[:, items.niche] * deviation


def indexes() -> None:
    """Try to beat the lesson's best pool with rankers of a few lines, each tuned as it was."""
    personal = {"personal": {"strength": 1.5}}
    rivals = {
        "bayes_ucb": table_of("bayes_ucb"),
        "ucb": personal | {"kind": "ucb", "c": 0.02, "prior": "fitted", "untried_first": False},
        "hopeful_prior": personal | {"kind": "greedy", "prior": {"a": 6, "b": 100}},
        "boost": personal | {"kind": "greedy", "boost": {"factor": 1.3}},
        "first_looks": personal | {"kind": FirstLooks},
        # A row of scores for each request is slow, so a very hopeful ranker picks its candidates.
        "for_fans": personal | {"kind": ForFans, "candidates": {"kind": "bayes_ucb", "z": 1.5}},
    }
    ranges = {f"policies.{name}.personal.strength": "off" for name in rivals}
    ranges |= {
        "policies.bayes_ucb.z": "0.25..16",
        "policies.ucb.c": "0.002..0.2",
        "policies.boost.boost.factor": "1.05..3",
    }
    ranges |= {
        "policies.hopeful_prior.prior.a": "1..60",
        "policies.hopeful_prior.prior.b": "20..1000",
    }
    ranges |= {
        f"policies.{name}.prior.strength": "30..10000" for name in rivals if name != "hopeful_prior"
    }
    ranges["policies.for_fans.prior.strength"] = "30..300"
    scenario = lesson(pool=table_of("matched_pool"), tiers=table_of("matched_tiers"), **rivals)
    fixed = {"tune.fixed": ["greedy", "pool", "tiers"], "tune.ranges": ranges}
    results = feedsim.tune(scenario.changed(fixed))
    gains(results, [(name, "greedy") for name in ("pool", "tiers", *rivals)], "clicks")
    for name, tuned in results.summary["tuning"]["policies"].items():
        print(name, {key: each["chosen"] for key, each in tuned["settings"].items()})


def baselines() -> None:
    """Set the baseline beside rankers that ignore the audience, and that ignore tastes."""
    rivals = {"ignores_audience": {"kind": "personal_greedy"}, "impersonal": {"kind": "greedy"}}
    ranges = {f"policies.{name}.prior.strength": "30..10000" for name in rivals}
    rivals["untuned"] = {"kind": "greedy", "personal": True}
    scenario = lesson(**rivals).changed(
        {"tune.fixed": ["greedy", "untuned"], "tune.ranges": ranges} | ANY_GAIN
    )
    results = feedsim.tune(scenario)
    gains(results, [(name, "greedy") for name in rivals], "clicks")
    for name in scenario.policies:
        print(
            name,
            "misjudges CTRs by",
            number(results.estimate(name, "estimate_error")["mean"], "share"),
        )


def sparse() -> None:
    """Tune every policy of the lesson again, where its map shows no gain."""
    catalogue = {"items.per_day": 30, "items.initial": 1_200, "policies.greedy.prior.strength": 60}
    results = feedsim.tune(feedsim.load("personal_feed", FRESH_SEEDS | catalogue | ANY_GAIN))
    gains(results, [(name, "greedy") for name in results.scenario.rivals[1:]], "clicks")


PERSONAL = {"kind": "greedy", "personal": True}
TIMED = {
    "greedy": PERSONAL,
    "epsilon_greedy": PERSONAL | {"kind": "epsilon_greedy"},
    "ucb": PERSONAL | {"kind": "ucb", "c": 0.05, "prior": "fitted", "untried_first": False},
    "bayes_ucb": PERSONAL | {"kind": "bayes_ucb"},
    "thompson": PERSONAL | {"kind": "thompson"},
    "freshness": PERSONAL | {"freshness_days": 30},
    "learned prior": PERSONAL | {"prior": "creator"},
    "matched pool": PERSONAL | {"pool": {"graduate_at": 40, "pace_hours": 24, "quality_power": 1}},
    "matched tiers": PERSONAL | {"pool": {"kind": "tiered", "tiers": [10, 40]}},
}


def speed() -> None:
    """Time personal policies against the release's `personal_greedy`, in its spiral with tastes."""
    world = dict.fromkeys(["warm_up", "sliders", "lesson", "switch_day", "baseline"])
    world |= {"topics.taste_spread": 1.0, "seeds": 1}
    sizes = {"4,000 users": {"days": 84}, "40,000 users": {"days": 20, "users.initial": 40_000}}
    print("| Times as long as personal_greedy of 0.2.0 |", " | ".join(sizes), "|")
    with tempfile.TemporaryDirectory() as scratch:
        versions = Versions(Path(scratch))

        def ratio(size: dict, policy: dict) -> float:
            policies = ({"policies": {"own": p}} for p in ({"kind": "personal_greedy"}, policy))
            then, now = versions.per_request("death_spiral", *(world | size | p for p in policies))
            return now / then

        for name, policy in TIMED.items():
            ratios = (
                statistics.median(ratio(size, policy) for _ in range(3)) for size in sizes.values()
            )
            print(f"| {name} |", " | ".join(f"{each:.2f}" for each in ratios), "|", flush=True)


PARTS = {part.__name__: part for part in (pools, indexes, baselines, sparse, speed)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
