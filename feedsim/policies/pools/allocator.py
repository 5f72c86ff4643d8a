"""Handing a pool's slots to its queue, and keeping its accounts."""

import numpy as np

from feedsim.arrays import EMPTY, GrowingColumns, Ints
from feedsim.errors import PluginError
from feedsim.feed.catalogue import Catalogue
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.kernels.slots import allocate_slots, overlay
from feedsim.kernels.tally import count_shown
from feedsim.policies.blame import Blame
from feedsim.policies.pools.pool import Pool, Queue

_UNIT = 10**9
"""Shares are added up in billionths of a slot, so that rounding never gains or loses one."""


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
        slots = self.pool.layout.slots
        quotas = self._quotas(len(requests), self.pool.settings.share * slots)
        received = self._catalogue.served[ids]
        budgets = goals - received
        if even:
            order = np.argsort(received * len(ids) + np.arange(len(ids)))  # Stable, but faster.
            ids, budgets, received = ids[order], budgets[order], received[order]
        places = self.pool.settings.places(slots)
        turns = np.zeros_like(quotas)
        if self.pool.settings.positions:  # Each gets its turn, even if a slate has room for few.
            turns = self._turn + quotas.cumsum() - quotas
            self._turn += int(quotas.sum())
        inserts = allocate_slots(
            ids, budgets, received, even, quotas, places, turns, slates.item, requests.seen
        )
        count_shown(inserts, self.pool_impressions)
        if (inserts == EMPTY).all():
            return slates
        return Slates(*overlay(slates.item, slates.source, inserts, Source.POOL.value))

    def _quotas(self, requests: int, slots_each: float) -> Ints:
        """Whole slots for each request. The fraction left over is carried to the next."""
        self.capacity += requests * slots_each
        running = self._carry + round(slots_each * _UNIT) * np.arange(requests + 1)
        self._carry = int(running[-1] % _UNIT)
        whole = running // _UNIT
        return whole[1:] - whole[:-1]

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
            rows = items.id.searchsorted(ids)
            live = np.array_equal(items.id.take(rows, mode="clip"), ids)
            if (
                live
                and np.bincount(rows).max(initial=0) <= 1
                and np.shape(queue.goal) in ((), ids.shape)
            ):
                return ids, np.zeros(len(ids), np.int64) + np.asarray(queue.goal, np.int64)
        raise PluginError(
            f"{type(self.pool).__name__}.queue must return a feedsim.Queue of different ids from "
            "items.id, with one goal for all or one for each."
        )
