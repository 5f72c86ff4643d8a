"""Exact Thompson sampling that makes only the draws which can reach a slate.

Above a cut-off c, an item's Beta density lies under the curve f(c)·exp(-slope·(x - c)), whose area
is its `mass`. Proposing a point under that curve with probability `mass`, and keeping it with
probability density ÷ curve, yields exactly the draws that would have exceeded c. Proposals are
rare, so a request jumps from one to the next along the items' summed hazards. Items without a
tight curve are simply drawn. If too few draws exceed c, the others are drawn from below it.
The choice of c therefore changes the speed and never the distribution.

A score is a draw times its item's weight, so each item's own cut-off is c ÷ its weight.

Where a request's taste multiplies the scores too, each niche goes down a ladder of cut-offs until
none of its other items could enter the slate. An item that did not beat one cut-off is known to lie
under it, so on the next step any draw above that ceiling is made again.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from feedsim.arrays import Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import beta, child, uniform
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
    """The items that are simply drawn."""
    direct_before: Ints
    """How many of those come before each item."""
    masses: Floats
    """About how likely each item is to beat the cut-off."""


class Posteriors(NamedTuple):
    """The items in any order, with the Beta that each is drawn from."""

    id: Ints
    a: Floats
    b: Floats
    weight: Floats
    place: Ints
    """Each item's index in these arrays, by id from the lowest. It is -1 for other ids."""
    lowest: int


def posteriors_of(ids: Ints, a: Floats, b: Floats, weights: Floats, order: Ints) -> Posteriors:
    """Arrange the items in that order. Their ids rise."""
    lowest, arranged = ids.item(0), ids.take(order)
    place = np.full(ids.item(-1) - lowest + 1, -1)
    place[arranged - lowest] = np.arange(len(ids))
    return Posteriors(arranged, a.take(order), b.take(order), weights.take(order), place, lowest)


def tail_tables(items: Posteriors, cutoffs: Floats) -> Tails:
    """The cut-offs come highest first."""
    a, b = items.a, items.b
    shape = levels, count = len(cutoffs), len(a)
    tails = Tails(
        cutoffs,
        np.empty((*shape, 4)),
        np.zeros((levels, count + 1)),
        np.zeros(shape, np.int32),
        np.empty(shape, np.int32),
        np.zeros((levels, count + 1), np.int32),
        np.empty(shape),
    )
    _fill_tables(a, b, items.weight, gammaln(a + b) - gammaln(a) - gammaln(b), tails)
    return tails


@kernel
def _fill_tables(a: Floats, b: Floats, weights: Floats, log_scale: Floats, tails: Tails) -> None:
    cutoffs, curves, hazards, guide, direct, direct_before, masses = tails
    for level in range(len(cutoffs)):
        shared, summed, before = cutoffs[level], hazards[level], direct_before[level]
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
            masses[level, at] = mass if mass < 1 else 1.0
            summed[at + 1], before[at + 1] = summed[at], before[at]
            if mass < _LARGEST_MASS:
                summed[at + 1] -= math.log1p(-mass) if mass else 0.0
            else:
                direct[level, before[at]] = at
                before[at + 1] += 1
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


class _Request(NamedTuple):
    """One request's slate so far. An item is settled for it once `settled` holds its stamp."""

    key: np.uint64
    stamp: int
    settled: Ints
    slate: Ints
    scores: Floats


class _Group(NamedTuple):
    """A run of items that one request likes equally."""

    start: int
    end: int
    taste: float
    ceiling: float
    """The weighted draws of those that are not settled are known to lie under this."""


_Progress = tuple[int, float, np.uint64]
"""How much of the slate is filled, the score that is needed to enter it, and the random state."""


def top_draws(
    items: Posteriors, tails: Tails, spare: Ints, seen: Ints, keys: Keys, count: int
) -> Ranking:
    """The highest-scoring items. Cut-off j leaves room for `spare[j]` seen ones above it."""
    found, settled = room_for(len(keys), count), np.zeros(len(items.id), np.int32)
    _top_draws(items, tails, spare, settled, seen, keys, found)
    return found


@kernel
def _top_draws(
    items: Posteriors,
    tails: Tails,
    spare: Ints,
    settled: Ints,
    seen: Ints,
    keys: Keys,
    found: Ranking,
) -> None:
    for row in range(len(keys)):
        request = _Request(keys[row], row + 1, settled, found[0][row], found[1][row])
        lost, level, everything = 0.0, 0, _Group(0, len(items.id), 1.0, np.inf)
        for item in seen[row]:
            at = _place_of(items, item)
            if at >= 0:
                settled[at] = request.stamp
                lost += tails.masses[-1, at]
        while level + 1 < len(tails.cutoffs) and spare[level] + 1 < lost:
            level += 1
        progress = 0, -np.inf, child(request.key, _DRAWS)
        progress = _draw_above(items, tails, level, everything, request, progress)
        if progress[1] < tails.cutoffs[level]:
            rest = _Group(0, len(items.id), 1.0, tails.cutoffs[level])
            progress = _draw_all(items, rest, request, progress)
        pad(request.slate, request.scores, progress[0])


def top_personal_draws(
    items: Posteriors, tails: Tails, starts: Ints, taste: Floats, seen: Ints, keys: Keys, count: int
) -> Ranking:
    """The items with the highest score × taste. `starts` says where each niche's items begin."""
    found, niches = room_for(len(keys), count), taste.shape[1]
    scratch = np.zeros(len(items.id), np.int32), np.empty(niches, np.int64), np.empty(niches)
    _top_personal_draws(items, tails, starts, taste, scratch, seen, keys, found)
    return found


@kernel
def _top_personal_draws(
    items: Posteriors,
    tails: Tails,
    starts: Ints,
    taste: Floats,
    scratch: tuple[Ints, Ints, Floats],
    seen: Ints,
    keys: Keys,
    found: Ranking,
) -> None:
    (settled, levels, bounds), cutoffs = scratch, tails.cutoffs
    for row in range(len(keys)):
        request = _Request(keys[row], row + 1, settled, found[0][row], found[1][row])
        for item in seen[row]:
            at = _place_of(items, item)
            if at >= 0:
                settled[at] = request.stamp
        progress = 0, -np.inf, child(request.key, _DRAWS)
        for niche in range(len(levels)):
            levels[niche], bounds[niche] = 0, taste[row, niche] * cutoffs[0]
        # The niche whose undrawn items could score highest takes the next step down.
        while True:
            niche = 0
            for other in range(len(bounds)):
                niche = other if bounds[other] > bounds[niche] else niche
            if bounds[niche] <= progress[1]:
                break
            level, own = levels[niche] + 1, taste[row, niche]
            ceiling = cutoffs[level - 1] if level > 1 else np.inf
            group = _Group(starts[niche], starts[niche + 1], own, ceiling)
            if level < len(cutoffs):
                progress = _draw_above(items, tails, level, group, request, progress)
                levels[niche], bounds[niche] = level, cutoffs[level] * own
            else:
                progress = _draw_all(items, group, request, progress)
                levels[niche], bounds[niche] = level, -np.inf
        # In the niches that took no step, only a draw above the highest cut-off can still enter.
        for niche in range(len(levels)):
            if levels[niche] == 0:
                group = _Group(starts[niche], starts[niche + 1], taste[row, niche], np.inf)
                progress = _draw_above(items, tails, 0, group, request, progress)
        pad(request.slate, request.scores, progress[0])


@helper
def _place_of(items: Posteriors, item: int) -> int:
    offset = item - items.lowest
    return items.place[offset] if 0 <= offset < len(items.place) else -1


@helper
def _draw_above(
    items: Posteriors,
    tails: Tails,
    level: int,
    group: _Group,
    request: _Request,
    progress: _Progress,
) -> _Progress:
    """Enter those of the group's items that are simply drawn, and those that beat the cut-off."""
    (ids, a, b, weights, _, _), (key, stamp, settled, slate, scores) = items, request
    (filled, floor, state), (start, end, taste, ceiling) = progress, group
    summed, before = tails.hazards[level], tails.direct_before[level]
    for at in tails.direct[level][before[start] : before[end]]:
        if settled[at] != stamp:
            settled[at] = stamp
            score, state = _draw_under(a[at], b[at], weights[at], ceiling, state)
            if score * taste >= floor:
                filled, floor = push(slate, scores, filled, key, ids[at], score * taste)

    at = start - 1
    while True:
        u, state = uniform(state)
        if 1 - u >= summed[end] - summed[at + 1]:  # As below, but often spares the logarithm.
            break
        target = summed[at + 1] - math.log(u)
        if target >= summed[end]:
            break
        point = int(target / summed[len(ids)] * len(ids))
        near = tails.guide[level, point if point < len(ids) else point - 1]
        at = near if near > at else at + 1
        while summed[at + 1] <= target:
            at += 1
        if settled[at] == stamp:
            continue
        u, state = uniform(state)
        curve = tails.curves[level, at]
        slope, area = curve[_SLOPE], u * curve[_REACH]
        excess = area if slope < _FLAT else -math.log(1 - area * slope) / slope
        # Under the floor, the slate is already full above the cut-off, and the draw is moot.
        score = (curve[_CUTOFF] + excess) * weights[at]
        if score * taste >= floor:
            u, state = uniform(state)
            if _accepts(a[at], b[at], curve, excess, u):
                settled[at] = stamp
                if score >= ceiling:
                    score, state = _draw_under(a[at], b[at], weights[at], ceiling, state)
                filled, floor = push(slate, scores, filled, key, ids[at], score * taste)
    return filled, floor, state


@helper
def _draw_all(
    items: Posteriors, group: _Group, request: _Request, progress: _Progress
) -> _Progress:
    """Draw and enter every item of the group that is not settled."""
    (ids, a, b, weights, _, _), (key, stamp, settled, slate, scores) = items, request
    filled, floor, state = progress
    for at in range(group.start, group.end):
        if settled[at] != stamp:
            score, state = _draw_under(a[at], b[at], weights[at], group.ceiling, state)
            if score * group.taste >= floor:
                filled, floor = push(slate, scores, filled, key, ids[at], score * group.taste)
    return filled, floor, state


@helper
def _draw_under(
    a: float, b: float, weight: float, ceiling: float, state: np.uint64
) -> tuple[float, np.uint64]:
    """Return a weighted draw, given that it lies under the ceiling, and the new state."""
    while True:
        draw, state = beta(a, b, state)
        if draw * weight < ceiling or weight <= ceiling:
            return draw * weight, state
