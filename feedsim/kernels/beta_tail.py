"""Exact Thompson sampling that makes only the draws which can reach a slate.

Above a cut-off c, an item's Beta density lies under the curve f(c)·exp(-slope·(x - c)), whose area
is its `mass`. Proposing a point under that curve with probability `mass`, and keeping it with
probability density ÷ curve, yields exactly the draws that would have exceeded c. Proposals are
rare, so a request jumps from one to the next along the items' summed hazards. Items without a
tight curve are simply drawn. If too few draws exceed c, the others are drawn from below it.
The choice of c therefore changes the speed and never the distribution.

A score is a draw times its item's weight, so each item's own cut-off is c ÷ its weight.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from feedsim.arrays import Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import beta, child, uniform
from feedsim.kernels.marks import empty_marks
from feedsim.kernels.top_k import Ranking, pad, push, room_for

_LARGEST_MASS = 0.4
_FLAT = 1e-9
_NEVER = -40.0
"""The log of a chance that is lost in rounding, and smaller than any uniform draw."""
_DRAWS = -2
_CUTOFF, _SLOPE, _REACH, _CURVATURE = range(4)
"""What is kept of each item's curve."""


def draw_each(a: Floats, b: Floats, keys: Keys) -> Floats:
    """A fresh draw for every request and item."""
    _draw_each(a, b, keys, draws := np.empty((len(keys), len(a))))
    return draws


@kernel
def _draw_each(a: Floats, b: Floats, keys: Keys, draws: Floats) -> None:
    for row in range(len(keys)):
        draw_row(a, b, keys[row], draws[row])


@helper
def draw_row(a: Floats, b: Floats, key: np.uint64, draws: Floats) -> None:
    state = child(key, _DRAWS)
    for at in range(len(a)):
        draws[at], state = beta(a[at], b[at], state)


class Tails(NamedTuple):
    """What `top_draws` needs, worked out once a refresh. Each row is for one cut-off."""

    cutoffs: Floats
    curves: Floats
    hazards: Floats
    """Summed over the items up to each. An item that is simply drawn adds none."""
    guide: Ints
    """The item at each of equally spaced points along the summed hazards."""
    direct: Ints
    direct_count: Ints
    beats_lowest: Floats
    """By item id, from the lowest: about how likely the item is to beat the lowest cut-off."""


def tail_tables(ids: Ints, a: Floats, b: Floats, weights: Floats, cutoffs: Floats) -> Tails:
    """The ids rise, and the cut-offs come highest first."""
    shape = levels, items = len(cutoffs), len(a)
    tails = Tails(
        cutoffs,
        np.empty((*shape, 4)),
        np.zeros((levels, items + 1)),
        np.zeros(shape, np.int32),
        np.empty(shape, np.int32),
        np.zeros(levels, np.int64),
        np.zeros(ids[-1] - ids[0] + 1),
    )
    _fill_tables(ids, a, b, weights, gammaln(a + b) - gammaln(a) - gammaln(b), *tails)
    return tails


@kernel
def _fill_tables(
    ids: Ints,
    a: Floats,
    b: Floats,
    weights: Floats,
    log_scale: Floats,
    cutoffs: Floats,
    curves: Floats,
    hazards: Floats,
    guide: Ints,
    direct: Ints,
    direct_count: Ints,
    beats_lowest: Floats,
) -> None:
    for level in range(len(cutoffs)):
        shared, summed = cutoffs[level], hazards[level]
        cutoff = log_c = log_rest = -1.0
        for at in range(len(a)):
            mass = 0.0  # No draw is above 1.
            if shared < weights[at]:
                if cutoff != shared / weights[at]:
                    cutoff = shared / weights[at]
                    log_c, log_rest = math.log(cutoff), math.log1p(-cutoff)
                # The tangent to the log density. With a < 1, x^(a-1) only falls, and is held at
                # its start.
                rising, rest, mass = (a[at] - 1) / cutoff if a[at] > 1 else 0.0, 1 - cutoff, 1.0
                slope = (b[at] - 1) / rest - rising
                log_density = log_scale[at] + (a[at] - 1) * log_c + (b[at] - 1) * log_rest
                if b[at] >= 1 and slope >= 0 and log_density < _NEVER:
                    mass = 0.0
                elif b[at] >= 1 and slope >= 0:
                    whole = 1.0 if -slope * rest < _NEVER else -math.expm1(-slope * rest)
                    reach, curve = rest if slope < _FLAT else whole / slope, curves[level, at]
                    curve[_CUTOFF], curve[_SLOPE], curve[_REACH] = cutoff, slope, reach
                    curve[_CURVATURE] = rising / cutoff / 2
                    mass = math.exp(log_density) * reach
            beats_lowest[ids[at] - ids[0]] = mass if mass < 1 else 1.0
            summed[at + 1] = summed[at]
            if mass < _LARGEST_MASS:
                summed[at + 1] -= math.log1p(-mass) if mass else 0.0
            else:
                direct[level, direct_count[level]] = at
                direct_count[level] += 1
        at, spacing = 0, summed[len(a)] / len(a)
        for point in range(len(a)):
            while at + 1 < len(a) and summed[at + 1] < point * spacing:
                at += 1
            guide[level, point] = at


@helper
def _accepts(a: float, b: float, curve: Floats, excess: float, u: float) -> bool:
    """Whether `u` is under the ratio of the density to the curve, this far past the cut-off."""
    cutoff, rest = curve[_CUTOFF], 1 - curve[_CUTOFF]
    # Most are settled by a bound on the logarithms, from their second derivatives.
    bend = excess * excess * (curve[_CURVATURE] + (b - 1) / (2 * rest * (rest - excess)))
    if a >= 1 and u < 1 - bend:
        return True
    log_ratio = (a - 1) * math.log1p(excess / cutoff) + (b - 1) * math.log1p(-excess / rest)
    return math.log(u) < log_ratio + curve[_SLOPE] * excess  # type: ignore[no-any-return]


def top_draws(
    ids: Ints,
    a: Floats,
    b: Floats,
    weights: Floats,
    tails: Tails,
    spare: Ints,
    seen: Ints,
    keys: Keys,
    count: int,
) -> Ranking:
    """The highest-scoring items. Cut-off j leaves room for `spare[j]` seen ones above it."""
    found = room_for(len(keys), count)
    _top_draws(ids, a, b, weights, *tails, spare, *empty_marks(ids), seen, keys, *found)
    return found


@kernel
def _top_draws(
    ids: Ints,
    a: Floats,
    b: Floats,
    weights: Floats,
    cutoffs: Floats,
    curves: Floats,
    hazards: Floats,
    guide: Ints,
    direct: Ints,
    direct_count: Ints,
    beats_lowest: Floats,
    spare: Ints,
    settled: Ints,
    lowest: int,
    seen: Ints,
    keys: Keys,
    best: Ints,
    scores: Floats,
) -> None:
    for row in range(len(keys)):
        lost, level, slate, own, key = 0.0, 0, best[row], scores[row], keys[row]
        for column in range(seen.shape[1]):
            item = seen[row, column] - lowest
            if 0 <= item < len(settled):
                settled[item] = row + 1
                lost += beats_lowest[item]
        while level + 1 < len(cutoffs) and spare[level] + 1 < lost:
            level += 1
        shared, summed = cutoffs[level], hazards[level]
        filled, floor, state, total = 0, -np.inf, child(key, _DRAWS), summed[len(ids)]

        for at in direct[level][: direct_count[level]]:
            if settled[ids[at] - lowest] != row + 1:
                settled[ids[at] - lowest] = row + 1
                draw, state = beta(a[at], b[at], state)
                if draw * weights[at] >= floor:
                    filled, floor = push(slate, own, filled, key, ids[at], draw * weights[at])

        at = -1
        while True:
            u, state = uniform(state)
            target = summed[at + 1] - math.log(u)
            if target >= total:
                break
            point = int(target / total * len(ids))
            near = guide[level, point if point < len(ids) else point - 1]
            at = near if near > at else at + 1
            while summed[at + 1] <= target:
                at += 1
            if settled[ids[at] - lowest] == row + 1:
                continue
            u, state = uniform(state)
            curve = curves[level, at]
            slope, area = curve[_SLOPE], u * curve[_REACH]
            excess = area if slope < _FLAT else -math.log(1 - area * slope) / slope
            # Under the floor, the slate is already full above the cut-off, and the draw is moot.
            score = (curve[_CUTOFF] + excess) * weights[at]
            if score >= floor:
                u, state = uniform(state)
                if _accepts(a[at], b[at], curve, excess, u):
                    settled[ids[at] - lowest] = row + 1
                    filled, floor = push(slate, own, filled, key, ids[at], score)

        for at in range(len(ids) if floor < shared else 0):
            if settled[ids[at] - lowest] != row + 1:
                score = np.inf
                while score == np.inf or (score >= shared and shared < weights[at]):
                    draw, state = beta(a[at], b[at], state)
                    score = draw * weights[at]
                if score >= floor:
                    filled, floor = push(slate, own, filled, key, ids[at], score)
        pad(slate, own, filled)
