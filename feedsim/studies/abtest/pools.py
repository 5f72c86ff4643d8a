"""Keeping pools' shares and budgets right when two arms serve at once."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from feedsim.arrays import Bools, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.feed.platform import Catalogue
from feedsim.policies.policy import Policy
from feedsim.policies.pools.allocator import SlotAllocator
from feedsim.policies.pools.pool import Pool, Queue
from feedsim.policies.ranker import checked_scores


def with_allocator(policy: Policy, allocator: SlotAllocator | None) -> Policy:
    variant = copy.copy(policy)
    variant.allocator = allocator
    return variant


def admitting(
    allocator: SlotAllocator, catalogue: Catalogue, owns: Callable[[Ints], Bools]
) -> SlotAllocator:
    """For one arm's items alone. The other's are never shown, so would block its queue."""
    narrowed = SlotAllocator(_OwnPool(allocator.pool, owns), catalogue, allocator.matched)
    narrowed.grow(len(allocator))
    narrowed.pool_impressions[:] = allocator.pool_impressions
    return narrowed


class _OwnPool(Pool):
    def __init__(self, pool: Pool, owns: Callable[[Ints], Bools]) -> None:
        self._pool, self._owns = pool, owns
        super().__init__(pool.settings, pool.layout, pool.rng)

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        self.settings = self._pool.settings  # It may have changed in mid-run.
        own = self._owns(items.id)
        if not own.any():
            return Queue(items.id[own], 0)
        return self._pool.queue(items[own], served[own], dealt[own])

    def score(self, requests: Requests, items: Items) -> ArrayLike:
        return checked_scores(self._pool, requests, items)

    def sees_requests(self) -> bool:
        return self._pool.sees_requests()


def serve_in_turn(
    policies: Sequence[Policy], arms: Bools, requests: Requests, catalogue: Catalogue, slots: int
) -> Slates:
    """Serve two arms whose pools draw on the same items' budgets, in the order of the requests.

    Served whole, each arm would spend all of a budget, or the first would leave the second none.
    """
    slates, pooled = Slates.empty(len(requests), slots), np.zeros(len(requests), bool)
    for arm, policy in enumerate(policies):
        assert policy.allocator is not None
        later, rows = _Later(policy.allocator, catalogue), arms == arm
        slates.put(rows, with_allocator(policy, later).serve(requests[rows]))
        pooled |= np.isin(requests.id, later.requests)

    waiting, served = np.flatnonzero(pooled), catalogue.served
    before = served.copy()
    for rows in np.split(waiting, np.flatnonzero(np.diff(arms[waiting])) + 1):
        if len(rows):
            filled = policies[int(arms[rows[0]])].fill_pool(slates[rows], requests[rows])
            np.add.at(served, filled.item[filled.source == Source.POOL.value], 1)
            slates.put(rows, filled)
    served[:] = before  # The platform counts the whole round once it has been shown.
    return slates


class _Later(SlotAllocator):
    """Only notes which requests reach the pool, the last stage of a policy."""

    def __init__(self, allocator: SlotAllocator, catalogue: Catalogue) -> None:
        super().__init__(allocator.pool, catalogue, allocator.matched)
        self._allocator = allocator
        self.requests: Ints = np.empty(0, np.int64)

    def fill(self, slates: Slates, requests: Requests, items: Items) -> Slates:
        # The queue is drawn up now, before either arm's pool has spent anything in this round.
        self._allocator.fill(slates[:0], requests[:0], items)
        self.requests = np.concatenate([self.requests, requests.id])
        return slates
