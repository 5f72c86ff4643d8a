"""Thompson's regret when feedback comes in batches, beside Chapelle and Li (2011), Table 1.

python benchmarks/delayed_feedback.py [SEEDS]

Of ten items, one is replaced with probability 0.001 a step, which takes effect at the next update.
"""

import sys

import feedsim

PUBLISHED = {1: 9_105, 3: 9_199, 10: 9_049, 32: 9_451, 100: 11_550, 316: 21_594, 1_000: 59_256}
STEPS_PER_DAY = 10_000


def main(seeds: int) -> None:
    print("| Steps between updates | Paper | feedsim (95% interval) | Gap |\n|---|---|---|---|")
    for delay, theirs in PUBLISHED.items():
        scenario = feedsim.from_tables(
            {
                "requests": 1_000_000,
                "seeds": seeds,
                "items": {
                    "initial": 10,
                    "capacity": 10,
                    "per_day": 0.001 * STEPS_PER_DAY,
                    "ctr": {"mean": 0.5, "spread": 1 / 3},  # Beta(4, 4).
                },
                "users": {"initial": STEPS_PER_DAY},
                "feed": {"slots": 1, "refresh_requests": delay},
                "policies": {"thompson": {"kind": "thompson", "prior": {"a": 1, "b": 1}}},
            }
        )
        ours = feedsim.run(scenario).estimate("thompson", "regret")
        print(
            f"| {delay:,} | {theirs:,} | {ours['mean']:,.0f} ({ours['low']:,.0f} to "
            f"{ours['high']:,.0f}) | {ours['mean'] / theirs - 1:+.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
