"""Handing a pool's slots to the items in its queue, and keeping the pool's accounts.

A matched pool saves each item for the requests that are keenest on its niche.
"""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import Floats, GrowingColumns, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.feed.platform import Catalogue
from feedsim.kernels.barred import empty_marks
from feedsim.kernels.pool import SLOT_UNIT, Bids, Lanes, Quota, pool_slots
from feedsim.kernels.slots import overlay_room
from feedsim.plugins.guarded import check_range
from feedsim.policies.part import Blame
from feedsim.policies.pools.pool import AUDIENCE_SHARE, Pool, Queue
from feedsim.policies.ranker import checked_scores, chunks

BARS = 8
"""The number of bands that a niche's audience is divided into, from the keenest down."""
_SAMPLE = 1_000
"""The number of recent requests whose tastes are kept."""
_MOST_DELAY = 0.25
"""How late a paced item must be, as a share of its time, to go to its whole audience."""
_UNUSED: Floats = np.empty((0, 0))


class _Owed(NamedTuple):
    """The items that are owed impressions until the next refresh. See `Lanes` and `Bids`."""

    id: Ints
    goal: Ints
    due_day: Floats
    gap_days: Floats
    even: bool
    bars: Floats


class SlotAllocator(GrowingColumns):
    """Runs a pool: it deals the slots, holds items to their budgets and keeps the accounts."""

    def __init__(self, pool: Pool, catalogue: Catalogue, matched: bool) -> None:
        super().__init__()
        self.pool, self._catalogue, self.matched = pool, catalogue, matched
        self.pool_impressions = self.column("pool_impressions", np.int64)
        self._promised_to = self.column("_promised_to", np.int64)
        # When each item's present budget began, and the impressions that it had then.
        self._budget_day = self.column("_budget_day", float)
        self._budget_from = self.column("_budget_from", np.int64)
        self._keenest = KeenestRequests(pool.layout.niches)
        self._carry = self._turn = 0
        self._opened: float | None = None
        self.capacity = 0.0
        """The number of slots that the pool has been offered."""
        self.promised = 0
        """Impressions promised to items published since the pool opened."""
        self.backlog = 0
        """The number of items in the queue that have not had a pool slot yet."""

    def fill(self, slates: Slates, requests: Requests, items: Items) -> Slates:
        """Put the queue's items into the pool's slots. Slots that it cannot use are handed back."""
        owed = items.keep(self, lambda: self._review(items))
        self.capacity += len(requests.id) * self.pool.settings.share * self.pool.layout.slots
        lanes = self._lanes(owed)
        if not (self.pool.sees_requests() and len(owed.id)):
            self._deal(slates, requests, items, lanes, owed.bars, None)
            return slates
        queued = items.narrowed(np.sort(items.id.searchsorted(owed.id)))
        columns = queued.id.searchsorted(lanes.id)
        for rows in chunks(requests, queued):
            some = requests[rows]
            scores = Blame("pool").call(checked_scores, self.pool, some, queued)
            scores = np.broadcast_to(scores, (len(some), len(queued))).take(columns, axis=1)
            self._deal(slates[rows], some, items, lanes, owed.bars, scores.astype(float))
        return slates

    def _lanes(self, owed: _Owed) -> Lanes:
        """Split the owed items into lanes: one for each item or niche, or one for all."""
        received, niches = self._catalogue.served.take(owed.id), self.pool.layout.niches
        order = place = np.arange(size := len(owed.id))
        if owed.even:
            order = (received * size + place).argsort()  # As a stable sort, but faster.
        if self.pool.sees_requests():
            lengths, niche = np.ones(size, np.int64), self._catalogue.niche.take(owed.id[order])
        elif self.matched:
            of_item = self._catalogue.niche.take(owed.id[order])
            place = (of_item * size + place).argsort()
            order, lengths = order[place], np.bincount(of_item, minlength=niches)
            niche = np.arange(niches)
        else:
            lengths, niche = np.array([size]), np.zeros(1, np.int64)
        end = lengths.cumsum()
        return Lanes(
            id=owed.id.take(order),
            place=place,
            goal=owed.goal.take(order),
            received=received.take(order),
            due_day=owed.due_day.take(order),
            gap_days=owed.gap_days.take(order),
            front=end - lengths,
            cursor=np.zeros(len(end), np.int64),
            end=end,
            niche=niche,
            even=owed.even,
        )

    def _deal(
        self,
        slates: Slates,
        requests: Requests,
        items: Items,
        lanes: Lanes,
        bars: Floats,
        scores: Floats | None,
    ) -> None:
        """Fill the pool's slots in place. `scores`, if the pool has any, go by request and lane."""
        settings, slots, taste = self.pool.settings, self.pool.layout.slots, _UNUSED
        if self.matched:
            self._keenest.add(taste := items.taste_of(requests))
        delay_days = (settings.pace_hours or 0) / 24 * _MOST_DELAY / (BARS - 1)
        per_request = round(settings.share * slots * SLOT_UNIT)
        turn = self._turn if settings.positions else -1
        self._carry, self._turn = pool_slots(
            (slates.item, slates.source),
            Source.POOL.value,
            lanes,
            Bids(requests.time_days, taste if scores is None else scores, taste, bars, delay_days),
            Quota(per_request, self._carry, settings.places(slots), turn),
            self.pool_impressions,
            (requests.seen, *empty_marks(items.id)),
            overlay_room(slots),
        )

    def take_back(self, unreached: Slates) -> None:
        """Take the pool's slots among these off its accounts, since no user reached them."""
        ids = unreached.item[unreached.source == Source.POOL.value]
        np.subtract.at(self.pool_impressions, ids, 1)
        self.capacity -= len(ids)

    def _review(self, items: Items) -> _Owed:
        """Ask the pool for its queue, update the accounts, and return the items that are owed."""
        self.grow(len(self._catalogue))
        served = self._catalogue.served
        with Blame("pool"):
            queue = self.pool.queue(items, served[items.id], self.pool_impressions[items.id])
            ids, goals = self._checked(queue, items)
        if self._opened is None:
            # A pool that is there from the first day answers for the starting items too.
            self._opened = items.now_days if items.now_days >= 1 else -np.inf
        # A goal that falls takes back what was promised and not yet given.
        had, before = served[ids], self._promised_to[ids]
        more = np.maximum(goals, had) - np.maximum(before, had)
        self.promised += int(more[self._catalogue.published_day[ids] > self._opened].sum())
        self._promised_to[ids] = goals

        owed = goals > had
        begun = ids[owed & (had >= before)]
        self._budget_day[begun], self._budget_from[begun] = items.now_days, served[begun]
        ids, goals = ids[owed], goals[owed]
        self.backlog = int(np.count_nonzero(self.pool_impressions[ids] == 0))
        share = self.pool.settings.audience_share or AUDIENCE_SHARE
        bars = self._keenest.bars(share) if self.matched else _UNUSED
        return _Owed(ids, goals, *self._pace(ids, goals), bool(queue.even), bars)

    def _pace(self, ids: Ints, goals: Ints) -> tuple[Floats, Floats]:
        """Return each item's `due_day` and `gap_days`, which spread its budget evenly."""
        if (hours := self.pool.settings.pace_hours) is None:
            return np.full(len(ids), -np.inf), np.zeros(len(ids))
        gap_days = hours / 24 / (goals - self._budget_from[ids])
        return self._budget_day[ids] - self._budget_from[ids] * gap_days, gap_days

    def _checked(self, queue: Queue, items: Items) -> tuple[Ints, Ints]:
        """Return the queue's ids and a goal for each, after checking those of a plug-in."""
        name = type(self.pool).__name__
        if not type(self.pool).__module__.startswith(f"{__package__}."):
            if not _is_valid(queue, items):
                raise PluginError(
                    f"{name}.queue must return a feedsim.Queue of different ids from items.id, "
                    "with one goal for all or one for each."
                )
            check_range(queue.goal, f"{name}.queue has a goal of", -(2**62), 2**62)
        ids = np.array(queue.id, np.int64)
        return ids, np.zeros(len(ids), np.int64) + np.asarray(queue.goal, np.int64)


class KeenestRequests:
    """A sample of recent requests' tastes, which tells how keen a new request is by comparison."""

    def __init__(self, niches: int) -> None:
        self._sample: Floats = np.empty((0, niches))
        self._keenest_first: Floats = np.ones((1, niches))  # With no sample, the bar is 1.
        self._fresh: list[Floats] = []
        self._fresh_count = 0

    def add(self, taste: Floats) -> None:
        self._fresh.append(taste)
        self._fresh_count += len(taste)

    def bars(self, share: float) -> Floats:
        """Return falling tastes, shaped (niches, BARS). `share` of requests reach the last."""
        # Sorting the sample again for only a few new requests would slow frequent refreshes.
        if self._fresh_count > len(self._sample) / 4:
            fresh = np.vstack(self._fresh)[:: -(-self._fresh_count // _SAMPLE)]
            self._sample = np.vstack([self._sample, fresh])[-_SAMPLE:]
            self._keenest_first = np.sort(self._sample, axis=0)[::-1]
            self._fresh, self._fresh_count = [], 0
        shares = share * np.arange(1, BARS + 1) / BARS
        bars = self._keenest_first[(shares * (len(self._keenest_first) - 1)).astype(np.int64)]
        bars[shares >= 1] = 0
        return np.ascontiguousarray(bars.T)


def _is_valid(queue: object, items: Items) -> bool:
    """Return whether it is a queue of live ids, all different, with goals of the right shape."""
    if not isinstance(queue, Queue) or np.ndim(queue.id) != 1:
        return False
    rows = items.id.searchsorted(ids := np.array(queue.id, np.int64))
    live = np.array_equal(items.id.take(rows, mode="clip"), ids)
    distinct = bool(np.bincount(rows).max(initial=0) <= 1)
    return live and distinct and np.shape(queue.goal) in ((), ids.shape)
