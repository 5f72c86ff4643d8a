"""Do the remedies come in the same order on real reactions as in a made-up world?

python benchmarks/real_matrix.py MATRIX_FILE [ITEMS_FILE]

The made-up world draws CTRs from a Beta with the matrix's mean and spread, and has no tastes.
scenarios/remedies.toml has the rest of both worlds, and the trials and seeds. Given a file of the
items' topics, the remedies are those of `personal_feed`, and the made-up world has the default
tastes for as many topics.
"""

import itertools
import sys
import tomllib
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau

import feedsim
from feedsim.report.wording import change, number
from feedsim.statistics import clear_signs, differences, interval

WORLD = Path(__file__).parent / "scenarios" / "remedies.toml"


def clicks(results: feedsim.Results, policy: str) -> dict:
    return results.estimate(policy, "clicks")


def gain(results: feedsim.Results, policy: str) -> str:
    base = clicks(results, "greedy")["mean"]
    if policy == "greedy":
        return f"CTR {number(results.estimate(policy, 'ctr')['mean'], 'share')}"
    return change(clicks(results, policy)["vs_baseline"], "count", base)


def order(results: feedsim.Results) -> dict[tuple[str, str], int]:
    """For each pair of policies, 1 or -1 if the first is clearly ahead or behind, and else 0."""
    values = {name: clicks(results, name)["values"] for name in results.scenario.policies}
    pairs = itertools.combinations(values, 2)
    gaps = {(a, b): interval(differences(values[a], values[b])) for a, b in pairs}
    return clear_signs(gaps, results.scenario.seeds)


def personal_remedies() -> dict:
    """Return the lesson's policies and ranges. How far to trust a taste is tuned here too."""
    lesson = tomllib.loads(feedsim.load("personal_feed").to_toml())
    ranges = {key: own for key, own in lesson["tune"]["ranges"].items() if "personal" not in key}
    ranges |= {key: "3..3000" for key in ranges if key.endswith("prior.strength")}
    # The gains here are small, so a policy must not be left untuned for gaining under 1%.
    tuning = {"tune.ranges": ranges, "tune.trials": 48, "objective.negligible": 0.001}
    return {"policies": lesson["policies"], **tuning}


def main(file: str, items: str | None = None) -> None:
    matrix = {"file": str(Path(file).resolve()), "missing": "no_click"}
    matrix |= {"items": str(Path(items).resolve())} if items else {}
    remedies = personal_remedies() if items else {}
    real = feedsim.load(WORLD, {"matrix": matrix} | remedies)
    ctr = real.dataset_content.items.ctr
    beta = {"mean": ctr.mean(), "spread": ctr.std() / ctr.mean()}
    print(f"Mean {beta['mean']:.5f}, spread {beta['spread']:.3f}")

    tastes = {"topics.count": real.topics.count} if items else {}
    made_up = feedsim.tune(feedsim.load(WORLD, {"items.ctr": beta} | tastes | remedies))
    settings = tomllib.loads(made_up.scenario.to_toml())["policies"]
    worlds = {
        "Made up": made_up,
        "Real": feedsim.tune(real),
        "Real, with the made-up world's settings": feedsim.run(
            real.changed({"policies": settings})
        ),
    }
    names = sorted(real.policies, key=lambda name: -clicks(worlds["Real"], name)["mean"])
    print("| Policy |", " | ".join(worlds), "|")
    for name in names:
        print(f"| `{name}` |", " | ".join(gain(each, name) for each in worlds.values()), "|")

    expected = order(made_up)
    for title, results in worlds.items():
        means = [[clicks(each, name)["mean"] for name in names] for each in (made_up, results)]
        found = order(results)
        agreement = np.array([found[pair] * expected[pair] for pair in expected])
        print(
            f"{title}: may be the best: {results.decision['best']}. Kendall's tau "
            f"{kendalltau(*means).statistic:.2f}. Of {len(agreement)} pairs, "
            f"{(agreement > 0).sum()} clearly agree. Clearly reversed: "
            f"{[pair for pair in expected if found[pair] * expected[pair] < 0]}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
