"""Propensities: the exact chance that each shown item had of being in its position.

They are given only where every item had some chance: in a uniformly random slate, and in a fixed
ranking with random slots. A propensity of 1 would be exact too, but would invite estimates that the
log cannot support.

Each slot is random with chance ε. The random slots get different items, drawn uniformly; those
leave the ranking, whose other items fill the other slots in order. Ties rank at random.
"""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from feedsim.arrays import Floats, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.kernels.barred import rank_ranges
from feedsim.policies.ranker import Ranker, chunks, personalised, weighted
from feedsim.policies.settings import PolicySettings


def propensities(
    settings: PolicySettings,
    ranker: Ranker,
    items: Items,
    requests: Requests,
    choices: Ints,
    slates: Slates,
) -> Floats:
    """Return the propensities shaped (requests, slots), with NaN where they are not known.

    They are conditional on whether the request was random traffic. `choices` holds the number of
    items that each request may be shown.
    """
    chances = np.full(slates.item.shape, np.nan)
    epsilon = ranker.random_slot_share if ranker.scores_are_fixed else 0.0
    # With `newcomers`, regulars get none either: their rows would pass for a sample of all users.
    stages = settings.candidates, settings.diversity, settings.pool, settings.newcomers
    if epsilon and len(items) and not any(stages):
        by_request = ranker.personal or items.is_personal
        for rows in chunks(requests, items) if by_request else [slice(None)]:
            some = requests[rows]
            scores = _scores(settings, ranker, items, some)
            chances[rows] = _with_random_slots(
                items.id, scores, some.seen, choices[rows], slates.item[rows], epsilon
            )
    random = slates.source[:, 0] == Source.RANDOM.value
    chances[random] = 1 / np.maximum(choices[random, None], 1)
    return chances


def _scores(settings: PolicySettings, ranker: Ranker, items: Items, requests: Requests) -> Floats:
    """Return the scores that were ranked by, shaped (requests, items) or (1, items)."""
    scores = np.atleast_2d(np.asarray(ranker.score(requests, items), float))
    if (taste := ranker.niche_weights(requests, items)) is not None:
        scores = personalised(scores, taste.take(items.niche, axis=1))
    if (tilt := items.tilt) is not None:
        scores = weighted(scores, tilt)
    if boost := settings.boost:
        scores = weighted(scores, boost.factors(items))
    return scores


def _with_random_slots(
    ids: Ints, scores: Floats, barred: Ints, choices: Ints, shown: Ints, epsilon: float
) -> Floats:
    """Return the propensities of a ranking with random slots. Those of empty slots mean nothing."""
    slots = shown.shape[1]
    places = np.searchsorted(ids, shown)
    shown_scores = np.take_along_axis(
        np.broadcast_to(scores, (len(shown), len(ids))), places, axis=1
    )
    if len(scores) == 1 and (spare := len(ids) - slots - barred.shape[1]) > 0:
        near_top = scores[0] >= np.partition(scores[0], spare)[spare]
        ids, scores = ids[near_top], scores[:, near_top]
    above, reaching = rank_ranges(ids, np.ascontiguousarray(scores), barred, shown_scores)
    chances, position = np.zeros(shown.shape), np.arange(slots)
    for count in np.unique(choices[choices > 0]):
        rows = choices == count
        summed, at_random = _chances_by_position(int(count), slots, epsilon)
        first, end = np.minimum(above[rows], slots), np.minimum(reaching[rows], slots)
        ranked = summed[position, end] - summed[position, first]
        chances[rows] = ranked / np.maximum(reaching[rows] - above[rows], 1) + at_random
    return chances


@lru_cache(maxsize=1024)
def _chances_by_position(items: int, slots: int, epsilon: float) -> tuple[Floats, Floats]:
    """Return the chances of reaching each position by rank, and at random.

    The first, shaped (slots, slots + 1), holds at [position, r] the chance that the position is
    filled in order by one of the top r ranks. The second, shaped (slots,), is any one item's chance
    of being put there at random.
    """
    first, second, random_slots = np.ogrid[:slots, :slots, :slots]
    left = items - np.minimum(random_slots, items)

    # The chance that the slate has `random_slots` random slots, and that `position` gets item
    # number `turn` of those that are left in the ranking.
    position, turn = first, second
    before = position - turn
    pattern = _binomial(position, before, epsilon) * (1 - epsilon) * (turn < left)
    pattern = pattern * _binomial(slots - 1 - position, random_slots - before, epsilon)

    # The chance that the item at `rank` is number `turn` of those that are left.
    rank = first
    ways = _log_choose(rank, turn) + _log_choose(items - 1 - rank, left - 1 - turn)
    is_left = np.exp(ways - _log_choose(np.array(items), left))

    by_rank = pattern.reshape(slots, -1) @ is_left.reshape(slots, -1).T
    summed = np.pad(by_rank.cumsum(axis=1), ((0, 0), (1, 0)))
    return summed, (1 - pattern.sum(axis=(1, 2))) / items


def _binomial(trials: Ints, successes: Ints, chance: float) -> Floats:
    some = np.clip(successes, 0, trials)
    log_chance = xlogy(some, chance) + xlog1py(trials - some, -chance)
    return np.asarray(np.exp(_log_choose(trials, successes) + log_chance))


def _log_choose(total: Ints, part: Ints) -> Floats:
    possible = (part >= 0) & (part <= total)
    total, part = total * possible, part * possible
    ways = gammaln(total + 1) - gammaln(part + 1) - gammaln(total - part + 1)
    return np.where(possible, ways, -np.inf)
