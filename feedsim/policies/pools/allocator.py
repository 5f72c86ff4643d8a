"""Handing a pool's slots to its queue, and keeping its accounts."""

import numpy as np

from feedsim.arrays import GrowingColumns, Ints
from feedsim.errors import PluginError
from feedsim.feed.catalogue import Catalogue
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.kernels.marks import empty_marks
from feedsim.kernels.slots import SLOT_UNIT, overlay_room, pool_slots
from feedsim.policies.blame import Blame
from feedsim.policies.pools.pool import Pool, Queue


class SlotAllocator(GrowingColumns):
    def __init__(self, pool: Pool, catalogue: Catalogue) -> None:
        super().__init__()
        self.pool, self._catalogue = pool, catalogue
        self.pool_impressions = self.column("pool_impressions", np.int64)
        self._promised_to = self.column("_promised_to", np.int64)
        self._carry = self._turn = 0
        self._opened: float | None = None
        self.capacity = 0.0
        """Slots that the pool has been offered."""
        self.promised = 0
        """Impressions promised to items published since the pool opened."""
        self.backlog = 0
        """Items in the queue that have not had a pool slot yet."""

    def fill(self, slates: Slates, requests: Requests, items: Items) -> Slates:
        """Put the queue's items into the pool's slots. Slots that it cannot use are handed back."""
        ids, goals, even = items.keep(self, lambda: self._review(items))
        settings, slots = self.pool.settings, self.pool.layout.slots
        self.capacity += len(requests.id) * settings.share * slots
        received = self._catalogue.served.take(ids)
        if even:
            order = (received * len(ids) + np.arange(len(ids))).argsort()  # Stable, but faster.
            ids, goals, received = ids.take(order), goals.take(order), received.take(order)
        self._carry, self._turn = pool_slots(
            slates.item,
            slates.source,
            Source.POOL.value,
            ids,
            goals,
            received,
            even,
            (self._carry, round(settings.share * slots * SLOT_UNIT)),
            settings.places(slots),
            self._turn if settings.positions else -1,
            self.pool_impressions,
            requests.seen,
            *empty_marks(items.id),
            overlay_room(slots),
        )
        return slates

    def _review(self, items: Items) -> tuple[Ints, Ints, bool]:
        self.grow(len(self._catalogue))
        served = self._catalogue.served
        with Blame("pool"):
            queue = self.pool.queue(items, served[items.id], self.pool_impressions[items.id])
            ids, goals = self._checked(queue, items)
        owed = goals > served[ids]
        ids, goals = ids[owed], goals[owed]

        if self._opened is None:
            # A pool that is there from the first day answers for the starting items too.
            self._opened = items.now_days if items.now_days >= 1 else -np.inf
        more = np.maximum(goals - np.maximum(self._promised_to[ids], served[ids]), 0)
        self.promised += int(more[self._catalogue.published_day[ids] > self._opened].sum())
        self._promised_to[ids] = goals
        self.backlog = int(np.count_nonzero(self.pool_impressions[ids] == 0))
        return ids, goals, bool(queue.even)

    def _checked(self, queue: Queue, items: Items) -> tuple[Ints, Ints]:
        if isinstance(queue, Queue) and np.ndim(queue.id) == 1:
            ids = np.array(queue.id, np.int64)
            trusted = type(self.pool).__module__.startswith(f"{__package__}.")
            if trusted or (_all_live(ids, items) and np.shape(queue.goal) in ((), ids.shape)):
                return ids, np.zeros(len(ids), np.int64) + np.asarray(queue.goal, np.int64)
        raise PluginError(
            f"{type(self.pool).__name__}.queue must return a feedsim.Queue of different ids from "
            "items.id, with one goal for all or one for each."
        )


def _all_live(ids: Ints, items: Items) -> bool:
    """And all different."""
    rows = items.id.searchsorted(ids)
    live = np.array_equal(items.id.take(rows, mode="clip"), ids)
    return live and bool(np.bincount(rows).max(initial=0) <= 1)
