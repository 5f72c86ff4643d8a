"""Knobs are fitted to noisy statistics, with ranges that say how well."""

import numpy as np

from feedsim.data.calibrate.refining import Knob, refine

KNOBS = dict.fromkeys(["seen", "also_seen", "unseen"], Knob(0.1, 10, 0.3))
SLOPES = np.array([[1, 1, 0.3], [1, -1, 0], [0, 0, 0]])


def test_the_ranges_hold_the_truth_and_are_wide_only_for_a_knob_that_nothing_shows():
    rng, held, widths, tries = np.random.default_rng(0), [], [], 200
    for _ in range(tries):
        truth = rng.normal(0, 0.5, 3)
        target = truth @ SLOPES + rng.normal(0, 0.05, 3)

        def simulate(trials, _, target=target):
            logs = np.log([list(values.values()) for values, _ in trials])
            return target - logs @ SLOPES - rng.normal(0, 0.05, (len(trials), 3))

        ranges = refine(dict.fromkeys(KNOBS, 1.0), KNOBS, simulate, np.full(3, 0.04)).ranges
        low, high = np.log(list(ranges.values())).T
        held.append((low < truth) & (truth < high))
        widths.append(high - low)
    assert np.mean(held, axis=0).min() > 0.9 - 3 * (0.09 / tries) ** 0.5
    seen, also_seen, unseen = np.median(widths, axis=0)
    assert max(seen, also_seen) < 0.25 < 0.8 < unseen
