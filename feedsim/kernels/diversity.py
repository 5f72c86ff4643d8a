"""Maximal marginal relevance, where two items are alike if they share a topic."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.kernels.compiler import helper, kernel


def diversify(
    listed: Ints, scores: Floats, topic_of_id: Ints, topics: int, weight: float, slots: int
) -> Ints:
    """Each row of `listed` is best first, and ends in EMPTY."""
    slates, scratch = np.empty((len(listed), slots), np.int64), np.empty(listed.shape[1], np.int64)
    _diversify(listed, scores, topic_of_id, weight, np.zeros(topics, np.int64), scratch, slates)
    return slates


@kernel
def _diversify(
    listed: Ints, scores: Floats, topic: Ints, weight: float, used: Ints, taken: Ints, slates: Ints
) -> None:
    """Only two items can come next: the best that is left, and the best of an unused topic."""
    for row in range(len(listed)):
        ids, own, length, low, high = listed[row], scores[row], 0, 1e300, -1e300
        while length < len(ids) and ids[length] != EMPTY:
            if own[length] < np.inf:
                low, high = own[length], own[length] if own[length] > high else high
            taken[length], length = False, length + 1
        best = novel = 0
        for slot in range(slates.shape[1]):
            while best < length and taken[best]:
                best += 1
            while novel < length and used[topic[ids[novel]]] == row + 1:
                novel += 1
            pick = best
            if best < novel < length:
                repeating = (1 - weight) * _relevance(own[best], low, high) - weight
                pick = (
                    novel if (1 - weight) * _relevance(own[novel], low, high) > repeating else best
                )
            slates[row, slot] = ids[pick] if pick < length else EMPTY
            if pick < length:
                taken[pick], used[topic[ids[pick]]] = True, row + 1


@helper
def _relevance(score: float, low: float, high: float) -> float:
    """From 0 to 1 over the finite scores."""
    span = high - low
    return 1.0 if score == np.inf else (score - low) / (span if span > 1e-300 else 1e-300)
