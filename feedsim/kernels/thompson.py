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
"""The mass from which an item is simply drawn, since its proposals would not be rare."""
_FLAT = 1e-9
_NEVER = -40.0
"""The log of a chance that is lost in rounding, and smaller than any uniform draw."""
_DRAWS = -2
_CUTOFF, _SLOPE, _REACH, _CURVATURE = range(4)
"""The columns of `Tails.curves`. An item's mass is its density at the cut-off times `_REACH`."""


class Posteriors(NamedTuple):
    """The items in any order, each with its Beta(a, b) and the weight that multiplies its draws."""

    id: Ints
    a: Floats
    b: Floats
    weight: Floats
    place: Ints
    """Each item's index in these arrays, by id from the lowest. It is -1 for other ids."""
    lowest: int


class Tails(NamedTuple):
    """The items' tails above each cut-off, worked out once a refresh. A row is for one cut-off."""

    cutoffs: Floats
    curves: Floats
    """The curve over each item's tail, shaped (cut-offs, items, 4)."""
    hazards: Floats
    """The sum of -ln(1 - mass) over the items before each. One that is simply drawn adds none."""
    guide: Ints
    """The item at each of equally spaced points along the summed hazards."""
    direct: Ints
    """The indices of the items that are simply drawn."""
    direct_before: Ints
    """How many items that are simply drawn come before each item."""
    masses: Floats
    """Roughly the chance that each item beats the cut-off."""


class _Request(NamedTuple):
    """One request's slate so far. An item is seen or drawn once `settled` holds the stamp."""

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
    """A bound that the weighted draws of the unsettled items are known to lie under."""


_Progress = tuple[int, float, np.uint64]
"""The number of places filled, the score needed to enter the slate, and the random state."""


def draw_each(a: Floats, b: Floats, keys: Keys) -> Floats:
    """Return a fresh draw from each item's Beta(a, b) for each key, shaped (keys, items)."""
    _draw_each(a, b, keys, draws := np.empty((len(keys), len(a))))
    return draws


@kernel
def _draw_each(a: Floats, b: Floats, keys: Keys, draws: Floats) -> None:
    for row in range(len(keys)):
        draw_row(a, b, keys[row], draws[row])


@helper
def draw_row(a: Floats, b: Floats, key: np.uint64, draws: Floats) -> None:
    """Write one request's draw from each item's Beta(a, b) to `draws`."""
    state = child(key, _DRAWS)
    for at in range(len(a)):
        draws[at], state = beta(a[at], b[at], state)


def posteriors_of(ids: Ints, a: Floats, b: Floats, weights: Floats, order: Ints) -> Posteriors:
    """Return the items, given by rising id, with their rows arranged in `order`."""
    lowest, arranged = ids.item(0), ids.take(order)
    place = np.full(ids.item(-1) - lowest + 1, -1)
    place[arranged - lowest] = np.arange(len(ids))
    return Posteriors(arranged, a.take(order), b.take(order), weights.take(order), place, lowest)


def tail_tables(items: Posteriors, cutoffs: Floats) -> Tails:
    """Work out the items' tails above each of the cut-offs, which come highest first."""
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
                # The curve is the log density's tangent. If a < 1, x^(a-1) is held at its peak.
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


def top_draws(
    items: Posteriors, tails: Tails, spare: Ints, seen: Ints, keys: Keys, count: int
) -> Ranking:
    """Return each request's `count` unseen items with the highest weighted draws, and those draws.

    A request takes the first cut-off j that allows for its seen items: `spare[j]` of them above it.
    """
    ranking, settled = room_for(len(keys), count), np.zeros(len(items.id), np.int32)
    _top_draws(items, tails, spare, settled, seen, keys, ranking)
    return ranking


@kernel
def _top_draws(
    items: Posteriors,
    tails: Tails,
    spare: Ints,
    settled: Ints,
    seen: Ints,
    keys: Keys,
    ranking: Ranking,
) -> None:
    for row in range(len(keys)):
        request = _Request(keys[row], row + 1, settled, ranking[0][row], ranking[1][row])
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
    """Return each request's `count` unseen items with the highest weighted draw × taste.

    `taste` is shaped (requests, niches). The items are grouped by niche, and `starts` holds the
    index at which each niche begins, and then their total.
    """
    ranking, niches = room_for(len(keys), count), taste.shape[1]
    scratch = np.zeros(len(items.id), np.int32), np.empty(niches, np.int64), np.empty(niches)
    _top_personal_draws(items, tails, starts, taste, scratch, seen, keys, ranking)
    return ranking


@kernel
def _top_personal_draws(
    items: Posteriors,
    tails: Tails,
    starts: Ints,
    taste: Floats,
    scratch: tuple[Ints, Ints, Floats],
    seen: Ints,
    keys: Keys,
    ranking: Ranking,
) -> None:
    (settled, levels, bounds), cutoffs = scratch, tails.cutoffs
    for row in range(len(keys)):
        request = _Request(keys[row], row + 1, settled, ranking[0][row], ranking[1][row])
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
            level, liking = levels[niche] + 1, taste[row, niche]
            ceiling = cutoffs[level - 1] if level > 1 else np.inf
            group = _Group(starts[niche], starts[niche + 1], liking, ceiling)
            if level < len(cutoffs):
                progress = _draw_above(items, tails, level, group, request, progress)
                levels[niche], bounds[niche] = level, cutoffs[level] * liking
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
    """Return the index of an id in the items' arrays, or -1 if it is not among them."""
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
    """Offer the slate the group's items that are simply drawn, and those that beat the cut-off."""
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
def _accepts(a: float, b: float, curve: Floats, excess: float, u: float) -> bool:
    """Return whether `u` is under the density ÷ the curve, at `excess` past the cut-off."""
    cutoff, rest = curve[_CUTOFF], 1 - curve[_CUTOFF]
    # Most are settled by a bound on the logarithms, from their second derivatives.
    bend = excess * excess * (curve[_CURVATURE] + (b - 1) / (2 * rest * (rest - excess)))
    if a >= 1 and u < 1 - bend:
        return True
    log_ratio = (a - 1) * math.log1p(excess / cutoff) + (b - 1) * math.log1p(-excess / rest)
    return math.log(u) < log_ratio + curve[_SLOPE] * excess  # type: ignore[no-any-return]


@helper
def _draw_all(
    items: Posteriors, group: _Group, request: _Request, progress: _Progress
) -> _Progress:
    """Draw every unsettled item of the group, and offer it to the slate."""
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
