"""Inserting items into slates, and re-ranking them."""

import numpy as np

from feedsim.arrays import EMPTY
from feedsim.kernels.slots import diversify, overlay, overlay_room


def test_inserts_push_items_down_without_a_repeat_or_a_gap():
    items = np.array([[1, 2, 3, 4], [1, 2, 3, 4], [1, EMPTY, EMPTY, EMPTY]])
    inserts = np.array([[-1, 9, -1, -1], [-1, -1, 1, -1], [-1, -1, -1, 9]])
    sources, room = np.zeros((3, 4), np.int8), overlay_room(4)
    for row in range(3):
        room[0] = inserts[row]
        overlay.py_func(items[row], sources[row], room, 1, 0)
    assert items.tolist() == [[1, 9, 2, 3], [2, 3, 1, 4], [1, 9, EMPTY, EMPTY]]
    assert sources.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0]]


def test_diversity_takes_the_best_trade_at_every_slot():
    rng, weight = np.random.default_rng(0), 0.3
    topic, scores = rng.integers(4, size=12), -np.sort(-rng.random((50, 12)))
    slates = diversify(np.tile(np.arange(12), (50, 1)), scores, topic, 4, weight, 6)
    for slate, own in zip(slates.tolist(), scores, strict=True):
        relevance = (1 - weight) * (own - own.min()) / np.ptp(own)
        for slot, item in enumerate(slate):
            value = relevance - weight * np.isin(topic, topic[slate[:slot]])
            value[slate[:slot]] = -np.inf
            assert item == value.argmax()
