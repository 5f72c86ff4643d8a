"""Fitting several knobs at once, to statistics that are noisy and dear to simulate.

Each round runs pairs of points on either side of the present one, with a seed to a pair. A pair's
difference gives slopes, and its mean gives the gap from the target. A Gauss-Newton step then closes
that gap, under a normal prior that spans each knob's bounds.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from feedsim.api.arrays import Floats

_MOST_ROUNDS, _LONGEST_MOVE = 4, 2.5
"""The rounds of refining, and the steps that a knob may move in one."""
_DEVIATIONS = 1.65
"""A knob's range reaches this many standard deviations either way, and so holds 90%."""

Values = dict[str, float]
Ranges = dict[str, tuple[float, float]]
"""The lowest and highest value that the target allows, by knob."""
Simulate = Callable[[Sequence[tuple[Values, int]], int], Floats]
"""A function from trials and a round's number to gaps from the target, shaped (trials, statistics).

A trial is the knobs' values, and a seed counted from 0.
"""


class Knob(NamedTuple):
    """The values that a knob can take. It is fitted by the logarithm of its value plus `offset`."""

    least: float
    most: float
    step: float
    """The change in that logarithm over which slopes are measured."""
    scanned: tuple[float, ...] = ()
    """The values that are tried first, from the weakest effect to the strongest."""
    offset: float = 0.0

    def place_of(self, value: float) -> float:
        """Return a value's place, which is measured in steps."""
        return math.log(value + self.offset) / self.step

    def value_at(self, place: float) -> float:
        return min(max(math.exp(place * self.step) - self.offset, self.least), self.most)


class Refined(NamedTuple):
    """The knobs' fitted values and ranges, and each statistic's variance in one run."""

    values: Values
    ranges: Ranges
    noise: Floats


def refine(start: Values, knobs: Mapping[str, Knob], simulate: Simulate, floor: Floats) -> Refined:
    """Fit the knobs in `start`. `floor` is each gap's deviation that no number of runs removes."""

    def places_of(value: Callable[[str], float]) -> Floats:
        return np.array([knobs[name].place_of(value(name)) for name in start])

    def values_at(places: Floats) -> Values:
        return {name: knobs[name].value_at(at) for name, at in zip(start, places, strict=True)}

    place = places_of(start.__getitem__)
    least, most = places_of(lambda n: knobs[n].least), places_of(lambda n: knobs[n].most)
    prior_precision = (4 / (most - least)) ** 2
    pairs, places, gaps = max(len(start), 3), [], []
    for round_ in range(_MOST_ROUNDS):
        offsets = _offsets(pairs, len(start), round_)[:, None] * np.array([[1], [-1]])
        places.append(np.clip(place + offsets, least, most))
        trials = [
            (values_at(point), round_ * pairs + number)
            for number, pair in enumerate(places[-1])
            for point in pair
        ]
        gaps.append(simulate(trials, round_ + 1).reshape(pairs, 2, -1))
        gap, slopes, noise = _linearised(np.vstack(places) - place, np.vstack(gaps))
        weighted = slopes / (noise + floor**2)
        covariance = np.linalg.inv(weighted @ slopes.T + np.diag(prior_precision))
        move = covariance @ (prior_precision * ((least + most) / 2 - place) - weighted @ gap)
        place = np.clip(place + move.clip(-_LONGEST_MOVE, _LONGEST_MOVE), least, most)
        if round_ and abs(move).max() < 1:
            break
    reach = _DEVIATIONS * np.sqrt(np.diag(covariance))
    lows, highs = values_at(place - reach), values_at(place + reach)
    return Refined(values_at(place), {name: (lows[name], highs[name]) for name in start}, noise)


def _offsets(pairs: int, knobs: int, round_: int) -> Floats:
    """Return moves of about a step, shaped (pairs, knobs), in which no two knobs move alike."""
    waves = np.cos(np.pi * np.outer(np.arange(pairs) + 0.5, np.arange(pairs)) / pairs)
    rng = np.random.default_rng(round_)
    waves = rng.permutation(waves / np.sqrt((waves**2).mean(axis=0)), axis=1)[:, :knobs]
    return np.asarray(waves * rng.choice([-1, 1], knobs))


def _linearised(places: Floats, gaps: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the gap at place 0, its slopes shaped (knobs, statistics), and one run's variance.

    `places` is shaped (pairs, 2, knobs) and `gaps` (pairs, 2, statistics). Near pairs count most.
    """
    centres, means = places.mean(axis=1), gaps.mean(axis=1)
    weights = 1 / (1 + (centres**2).sum(axis=1) / 3)
    moves, changes = (np.sqrt(weights)[:, None] * (a[:, 0] - a[:, 1]) for a in (places, gaps))
    slopes = np.linalg.lstsq(moves, changes, rcond=None)[0]
    at_zero = means - centres @ slopes
    gap = np.average(at_zero, axis=0, weights=weights**2)
    variance = np.average((at_zero - gap) ** 2, axis=0, weights=weights**2)
    effective = (weights**2).sum() ** 2 / (weights**4).sum()
    return gap, slopes, variance * effective / (effective - 1)
