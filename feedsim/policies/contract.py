"""What any slate must be, checked wherever a plug-in had a hand in it."""

import numpy as np

from feedsim.arrays import EMPTY, Ints
from feedsim.errors import PluginError
from feedsim.feed.messages import Requests
from feedsim.kernels.barred import shows_barred


def check_slates(slates: Ints, requests: Requests, live: Ints, slots: int) -> None:
    if slates.shape != (len(requests), slots):
        raise PluginError(f"slates have shape {slates.shape}, not {(len(requests), slots)}.")
    shown, ordered = slates != EMPTY, np.sort(slates, axis=1)
    faults = {
        "an item that is not live": ~np.isin(slates[shown], live),
        "the same item twice": (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != EMPTY),
        "a gap above an item": shown[:, 1:] > shown[:, :-1],
    }
    for fault, found in faults.items():
        if found.any():
            raise PluginError(f"a slate holds {fault}.")
    if requests.seen.size and shows_barred(live, slates, requests.seen):
        raise PluginError("a slate holds an item that its user has seen, or may not see.")
