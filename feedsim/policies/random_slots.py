"""Giving some slots to items picked at random."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.kernels.slots import overlay
from feedsim.policies.ranker import shuffle
from feedsim.randomness import uniforms


def fill_random_slots(
    slates: Slates, requests: Requests, ids: Ints, chance: Floats | float, source: Source
) -> Slates:
    """Each slot goes, with the given chance, to one of `ids` drawn uniformly."""
    slots = slates.item.shape[1]
    taken = uniforms(requests.key, 10 + source.value, slots) < chance
    if not np.count_nonzero(taken):
        return slates
    drawn, _ = shuffle(requests.for_stage(source.value), ids, slots)
    in_turn = drawn[np.arange(len(drawn))[:, None], taken.cumsum(axis=1) - 1]
    inserts = np.where(taken, in_turn, EMPTY)
    return Slates(*overlay(slates.item, slates.source, inserts, source.value))
