"""One slate from two rankings, with each item placed by the rank that its own arm gave it.

Control ranks c1 c2 t1 c3, and treatment c1 t2 t1 c2. Each keeps its own items, so the slate is
c1 t2 c2 t1 if the treated item wins the tie at rank 2. With a treated share p it does so with
chance 1 − p, so that an item of either arm loses a tie equally often. While the slate is short,
both policies serve a further page, which is slow where each prefers the other's items.
"""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Ints
from feedsim.feed.messages import Slates


def merge(so_far: Slates, control: Slates, treatment: Slates, treatment_first: Bools) -> Slates:
    """Fill the slates' free slots from a page of each arm, where the other arm's items are EMPTY.

    Items are taken in order of rank, and gaps close up. Where both arms have an item of one rank,
    `treatment_first` settles it.
    """

    def line_up(placed: Ints, of_control: Ints, of_treatment: Ints) -> Ints:
        first = np.where(treatment_first, of_treatment, of_control)
        second = np.where(treatment_first, of_control, of_treatment)
        return np.hstack([placed, np.stack([first, second], axis=2).reshape(len(placed), -1)])

    items = line_up(so_far.item, control.item, treatment.item)
    sources = line_up(so_far.source, control.source, treatment.source)
    kept = np.argsort(items == EMPTY, axis=1, kind="stable")[:, : so_far.item.shape[1]]
    return Slates(np.take_along_axis(items, kept, 1), np.take_along_axis(sources, kept, 1))
