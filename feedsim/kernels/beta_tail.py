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

from feedsim.arrays import Floats, Ints, Keys
from feedsim.kernels.compiler import kernel
from feedsim.kernels.draws import beta, child, uniform
from feedsim.kernels.top_k import empty_marks, empty_top_k, push_top_k

_LARGEST_MASS = 0.4
_FLAT = 1e-9


@kernel
def draw_each(a: Floats, b: Floats, keys: Keys) -> Floats:
    """A fresh draw for every request and item."""
    draws = np.empty((len(keys), len(a)))
    for row in range(len(keys)):
        state = child(keys[row], -2)
        for at in range(len(a)):
            draws[row, at], state = beta(a[at], b[at], state)
    return draws


@kernel
def _slope(a: float, b: float, cutoff: float) -> float:
    # The tangent to the log density. With a < 1, x^(a-1) only falls, and is held at its start.
    return (b - 1) / (1 - cutoff) - max(a - 1, 0.0) / cutoff


@kernel
def _reach(slope: float, cutoff: float) -> float:
    """The area under exp(-slope·(x - c)) between c and 1."""
    return 1 - cutoff if slope < _FLAT else -math.expm1(-slope * (1 - cutoff)) / slope


class Tails(NamedTuple):
    """What `top_draws` needs, worked out once a refresh. Each row is for one cut-off."""

    cutoffs: Floats
    reach: Floats
    hazards: Floats
    """Summed over the items up to each. An item that is simply drawn adds none."""
    guide: Ints
    """The item at each of equally spaced points along the summed hazards."""
    direct: Ints
    direct_count: Ints
    beats_lowest: Floats
    """By item id, from the lowest: about how likely the item is to beat the lowest cut-off."""


@kernel
def tail_tables(ids: Ints, a: Floats, b: Floats, weights: Floats, cutoffs: Floats) -> Tails:
    """The cut-offs come highest first."""
    shape = len(cutoffs), len(a)
    reach, hazards = np.empty(shape), np.zeros((shape[0], shape[1] + 1))
    guide, direct = np.zeros(shape, np.int32), np.empty(shape, np.int32)
    marks, lowest = empty_marks(ids)
    direct_count, beats_lowest = np.zeros(shape[0], np.int64), np.zeros(len(marks))
    log_scale = np.empty(len(a))
    for at in range(len(a)):
        log_scale[at] = math.lgamma(a[at] + b[at]) - math.lgamma(a[at]) - math.lgamma(b[at])

    for level, shared in enumerate(cutoffs):
        cutoff = log_c = log_rest = -1.0
        for at in range(len(a)):
            mass = 0.0  # No draw is above 1.
            if shared < weights[at]:
                if cutoff != shared / weights[at]:
                    cutoff = shared / weights[at]
                    log_c, log_rest = math.log(cutoff), math.log1p(-cutoff)
                slope, mass = _slope(a[at], b[at], cutoff), 1.0
                if b[at] >= 1 and slope >= 0:
                    reach[level, at] = _reach(slope, cutoff)
                    log_density = log_scale[at] + (a[at] - 1) * log_c + (b[at] - 1) * log_rest
                    mass = math.exp(log_density) * reach[level, at]
            beats_lowest[ids[at] - lowest] = min(mass, 1.0)
            hazards[level, at + 1] = hazards[level, at]
            if mass < _LARGEST_MASS:
                hazards[level, at + 1] -= math.log1p(-mass)
            else:
                direct[level, direct_count[level]] = at
                direct_count[level] += 1
        at, spacing = 0, hazards[level, -1] / len(a)
        for point in range(len(a)):
            while at + 1 < len(a) and hazards[level, at + 1] < point * spacing:
                at += 1
            guide[level, point] = at
    return Tails(cutoffs, reach, hazards, guide, direct, direct_count, beats_lowest)


@kernel
def _accepts(a: float, b: float, cutoff: float, excess: float, u: float) -> bool:
    """Whether `u` is under the ratio of the density to the curve, this far past the cut-off."""
    log_ratio = (a - 1) * math.log1p(excess / cutoff) + (b - 1) * math.log1p(-excess / (1 - cutoff))
    return math.log(u) < log_ratio + _slope(a, b, cutoff) * excess


@kernel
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
) -> tuple[Ints, Floats]:
    """The highest-scoring items. Cut-off j leaves room for `spare[j]` seen ones above it."""
    cutoffs, reach, hazards, guide, direct, direct_count, beats_lowest = tails
    best, scores = empty_top_k(len(keys), count)
    settled, lowest = empty_marks(ids)
    for row in range(len(keys)):
        lost, level = 0.0, 0
        for column in range(seen.shape[1]):
            item = seen[row, column] - lowest
            if 0 <= item < len(settled):
                settled[item] = row + 1
                lost += beats_lowest[item]
        while level + 1 < len(cutoffs) and spare[level] + 1 < lost:
            level += 1
        shared, total = cutoffs[level], hazards[level, len(ids)]
        floor, state = -np.inf, child(keys[row], -2)

        for number in range(direct_count[level]):
            at = direct[level, number]
            if settled[ids[at] - lowest] != row + 1:
                settled[ids[at] - lowest] = row + 1
                draw, state = beta(a[at], b[at], state)
                if draw * weights[at] >= floor:
                    floor = push_top_k(best, scores, keys, row, ids[at], draw * weights[at])

        at = -1
        while True:
            u, state = uniform(state)
            target = hazards[level, at + 1] - math.log(u)
            if target >= total:
                break
            at = max(at + 1, guide[level, min(int(target / total * len(ids)), len(ids) - 1)])
            while hazards[level, at + 1] <= target:
                at += 1
            if settled[ids[at] - lowest] == row + 1:
                continue
            u, state = uniform(state)
            cutoff = shared / weights[at]
            slope, area = _slope(a[at], b[at], cutoff), u * reach[level, at]
            excess = area if slope < _FLAT else -math.log1p(-area * slope) / slope
            # Under the floor, the slate is already full above the cut-off, and the draw is moot.
            score = (cutoff + excess) * weights[at]
            if score >= floor:
                u, state = uniform(state)
                if _accepts(a[at], b[at], cutoff, excess, u):
                    settled[ids[at] - lowest] = row + 1
                    floor = push_top_k(best, scores, keys, row, ids[at], score)

        if floor < shared:
            for at in range(len(ids)):
                if settled[ids[at] - lowest] != row + 1:
                    draw, state = beta(a[at], b[at], state)
                    while draw * weights[at] >= shared and shared < weights[at]:
                        draw, state = beta(a[at], b[at], state)
                    if draw * weights[at] >= floor:
                        floor = push_top_k(best, scores, keys, row, ids[at], draw * weights[at])
    return best, scores
