"""Total regret on Bernoulli bandits, beside the figures of independent libraries.

python benchmarks/library_regret.py [SEEDS]

Thompson sampling starts from Beta(1, 1), UCB1 has c = 1, and ε-greedy has ε = 0.1 and raw means.
The first three sets of arms were measured with river 0.27.0 and the last two with obp 0.5.7, over
200 to 400 runs, and 5,000 for the last, whose regret has a long tail.
"""

import math
import sys
from pathlib import Path

import numpy as np

import feedsim

TEN_ARMS = Path(__file__).parent / "scenarios" / "ten_arms.toml"

# The arms, slots and requests; then each policy's mean regret and its standard error.
CASES = [
    ("0.5 and nine at 0.4", [0.5] + [0.4] * 9, 1, 10_000,
     {"thompson": (173.2, 3.7), "ucb1": (594.6, 2.3), "epsilon": (212.3, 8.9)}),
    # With random ties. river breaks them by index, and gets 122.2 ± 3.5.
    ("0.01, 0.02, … 0.10", [n / 100 for n in range(1, 11)], 1, 10_000,
     {"thompson": (107.2, 1.4), "ucb1": (334.0, 0.5), "epsilon": (114.0, 3.0)}),
    ("0.9, 0.6", [0.9, 0.6], 1, 10_000,
     {"thompson": (5.8, 0.2), "ucb1": (47.2, 0.6), "epsilon": (154.5, 0.6)}),
    ("20 arms, 3 slots", [0.15, 0.12, 0.10] + [0.05] * 9 + [0.03] * 8, 3, 10_000,
     {"thompson": (196.8, 2.0)}),
    ("0.7, 0.8, 0.9", [0.7, 0.8, 0.9], 1, 1_000, {"thompson": (11.31, 0.13)}),
]  # fmt: skip


def main(long_seeds: int) -> None:
    print("| Arms | Policy | Library | feedsim | Gap in standard errors |\n|---|---|---|---|---|")
    for label, arms, slots, requests, published in CASES:
        seeds = min(long_seeds * 10_000 // requests, 10_000)
        values = {"items.ctr": arms, "feed.slots": slots, "requests": requests, "seeds": seeds}
        results = feedsim.run(feedsim.load(TEN_ARMS, values).comparing(list(published)))
        for policy, (theirs, their_error) in published.items():
            regrets = np.array(results.estimate(policy, "regret")["values"])
            ours, error = regrets.mean(), regrets.std(ddof=1) / math.sqrt(seeds)
            gap = (ours - theirs) / math.hypot(error, their_error)
            print(
                f"| {label} | {policy} | {theirs} ± {their_error} | {ours:.1f} ± {error:.2g} "
                f"| {gap:+.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000)
