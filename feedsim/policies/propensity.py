"""The exact chance of each item in its position, wherever every item had some chance.

That is so in a uniformly random slate, and in a fixed ranking with random slots. A propensity of 1
would be exact too, but would invite estimates that the log cannot support.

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
from feedsim.policies.ranker import SCORES_AT_ONCE, Ranker, personalised, weighted
from feedsim.policies.settings import PolicySettings


def propensities(
    settings: PolicySettings,
    ranker: Ranker,
    items: Items,
    requests: Requests,
    choices: Ints,
    slates: Slates,
) -> Floats:
    """Given whether a request was random traffic. `choices` counts what each may be shown."""
    found = np.full(slates.item.shape, np.nan)
    epsilon = ranker.random_slot_share if ranker.scores_are_fixed else 0.0
    # Were they known for regulars alone, those rows would pass for a sample of all users.
    stages = settings.candidates, settings.diversity, settings.pool, settings.newcomers
    if epsilon and len(items) and not any(stages):
        by_request = ranker.personal or items.is_personal
        step = max(SCORES_AT_ONCE // len(items), 1) if by_request else len(requests)
        for start in range(0, len(requests), step):
            some = requests[rows := slice(start, start + step)]
            scores = _scores(settings, ranker, items, some)
            found[rows] = _with_random_slots(
                items.id, scores, some.seen, choices[rows], slates.item[rows], epsilon
            )
    random = slates.source[:, 0] == Source.RANDOM.value
    found[random] = 1 / np.maximum(choices[random, None], 1)
    return found


def _scores(settings: PolicySettings, ranker: Ranker, items: Items, requests: Requests) -> Floats:
    scores = np.atleast_2d(np.asarray(ranker.score(requests, items), float))
    if (taste := ranker.niche_weights(requests, items)) is not None:
        scores = personalised(scores, taste.take(items.niche, axis=1))
    if (tilt := items.tilt) is not None:
        scores = weighted(scores, tilt)
    if boost := settings.boost:
        scores = weighted(scores, np.where(boost.covers(items), boost.factor, 1.0))
    return scores


def _with_random_slots(
    ids: Ints, scores: Floats, barred: Ints, choices: Ints, shown: Ints, epsilon: float
) -> Floats:
    """`scores` are one row for all requests, or a row for each. Ignore the empty slots' values."""
    slots = shown.shape[1]
    places = np.searchsorted(ids, shown)
    own = np.take_along_axis(np.broadcast_to(scores, (len(shown), len(ids))), places, axis=1)
    if len(scores) == 1 and (spare := len(ids) - slots - barred.shape[1]) > 0:
        near_top = scores[0] >= np.partition(scores[0], spare)[spare]
        ids, scores = ids[near_top], scores[:, near_top]
    above, reaching = rank_ranges(ids, np.ascontiguousarray(scores), barred, own)
    chances, position = np.zeros(shown.shape), np.arange(slots)
    for count in np.unique(choices[choices > 0]):
        rows = choices == count
        summed, at_random = _chances(int(count), slots, epsilon)
        first, end = np.minimum(above[rows], slots), np.minimum(reaching[rows], slots)
        ranked = summed[position, end] - summed[position, first]
        chances[rows] = ranked / np.maximum(reaching[rows] - above[rows], 1) + at_random
    return chances


@lru_cache(maxsize=1024)
def _chances(items: int, slots: int, epsilon: float) -> tuple[Floats, Floats]:
    """By position: the chance of being put there by rank, summed over the ranks before each; and
    each item's chance of being put there at random."""
    first, second, random_slots = np.ogrid[:slots, :slots, :slots]
    left = items - np.minimum(random_slots, items)

    # That a position gets the so-manieth of the ranking's items that are left, given so many
    # random slots in all.
    position, turn = first, second
    before = position - turn
    pattern = _binomial(position, before, epsilon) * (1 - epsilon) * (turn < left)
    pattern = pattern * _binomial(slots - 1 - position, random_slots - before, epsilon)

    # That the item of a rank is the so-manieth that is left.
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
