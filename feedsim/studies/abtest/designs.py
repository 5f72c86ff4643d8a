"""The three designs of an A/B test. Each is a router that shares one world between two policies.

A `Split` assigns users and creators to arms. Wherever arms are listed, the control comes first and
the treatment second, so that a `treated` flag is also an index.
"""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.feed.platform import Catalogue, Platform
from feedsim.policies.policy import Policy
from feedsim.policies.pools.allocator import SlotAllocator
from feedsim.policies.pools.pool import Pool, Queue
from feedsim.policies.ranker import checked_scores
from feedsim.randomness import KeyedRng, uniforms
from feedsim.scenario.scenario import Scenario

# These name streams of a request's random numbers that no stage of a policy uses.
_POOL_TURN, _TIES, _LATER_PAGES = 30, 31, 10_000


class Split:
    """Assigns `share` of the users and of the creators to the treatment, by the seed alone.

    Ids are dealt to the arms in turn from a random start. An id says nothing about its owner, so
    that is as good as tossing coins, and the arms have their intended sizes on every day. Ids that
    follow a dataset's file are shuffled first: `in_file_order` counts such users and creators.
    """

    def __init__(self, seed: int, share: float, in_file_order: tuple[int, int] = (0, 0)) -> None:
        self.share, keyed_rng = share, KeyedRng(seed)
        self._user_start, self._creator_start = keyed_rng.uniform("arms", np.arange(2))
        users, creators = in_file_order
        self._user_turns = keyed_rng.permutation("users' arms", users)
        self._creator_turns = keyed_rng.permutation("creators' arms", creators)

    @classmethod
    def of(cls, scenario: Scenario, seed: int, share: float) -> Self:
        if not (facts := scenario.dataset_facts):
            return cls(seed, share)
        items = 0 if scenario.creators else scenario.items.starting
        return cls(seed, share, (scenario.users.initial, facts.creators or items))

    def users(self, ids: Ints) -> Bools:
        """Return which of these users are treated."""
        return self._treats(ids, self._user_turns, self._user_start)

    def creators(self, ids: Ints) -> Bools:
        return self._treats(ids, self._creator_turns, self._creator_start)

    def items(self, ids: Ints, creator_of: Ints) -> Bools:
        """Return which items have a treated creator. An item without one is its own creator."""
        if len(ids) > len(creator_of):  # It is then less work to decide for every item once.
            return self.items(np.arange(len(creator_of)), creator_of)[ids]
        creators = creator_of[ids]
        return self.creators(np.where(creators < 0, ids, creators))

    def _treats(self, ids: Ints, turns: Ints, start: float) -> Bools:
        if len(turns):
            ids = np.where(ids < len(turns), turns.take(ids, mode="clip"), ids)
        return np.floor(start + (ids + 1) * self.share) > np.floor(start + ids * self.share)


class _Design(ABC):
    """A `Router` for two arms. Unless a design says otherwise, the user's arm decides."""

    def __init__(self, serving: tuple[str, str], split: Split, platform: Platform) -> None:
        self.serving, self._split = serving, split
        self._catalogue, self._slots = platform.catalogue, platform.layout.slots

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        control, treatment = (policies[name] for name in self.serving)
        if control.eligibility or treatment.eligibility:
            treated = self._treated_pairs(requests)
            allowed = np.where(treated, treatment.allowed(requests), control.allowed(requests))
            requests = requests.limited_to(self._catalogue.live, allowed)
        return requests, self._place(policies, requests)

    @abstractmethod
    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates:
        """Return the slates for requests that have passed the arms' eligibility rules."""

    def _treated_pairs(self, requests: Requests) -> Bools:
        """Return where the treatment's eligibility applies, for (requests, live items)."""
        return self._split.users(requests.user)[:, None]

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        return np.full(slates.item.shape, np.nan)

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        treated = self._split.users(requests.user)
        for name, rows in zip(self.serving, (~treated, treated), strict=True):
            policies[name].take_back(unreached[rows])

    def asks_topics(self, policies: Mapping[str, Policy], users: Ints) -> Bools:
        control, treatment = (policies[name].asks_topics for name in self.serving)
        return np.where(self._split.users(users), treatment, control)

    def _in_arm(self, treated: bool, ids: Ints) -> Bools:
        """Return which of these items belong to that arm."""
        return np.asarray(self._split.items(ids, self._catalogue.creator) == treated)

    def _by_user(self, arms: Sequence[Policy], requests: Requests) -> Slates:
        slates, treated = Slates.empty(len(requests), self._slots), self._split.users(requests.user)
        for policy, rows in zip(arms, (~treated, treated), strict=True):
            slates.put(rows, policy.serve(requests[rows]))
        return slates


class ByUser(_Design):
    """Each user is served by their arm's policy, from all items and the shared counts."""

    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates:
        arms = [policies[name] for name in self.serving]
        if all(policy.allocator is not None for policy in arms):
            return self._serve_in_turn(arms, requests)
        return self._by_user(arms, requests)

    def _serve_in_turn(self, arms: Sequence[Policy], requests: Requests) -> Slates:
        """Serve two arms whose pools spend the same items' budgets, in the order of the requests.

        If each arm were served at once, both would spend a whole budget, or the first all of it.
        """
        deferred = [_DeferredAllocator(policy, self._catalogue) for policy in arms]
        slates = self._by_user(list(map(_with_allocator, arms, deferred)), requests)
        pooled = np.isin(requests.id, np.concatenate([arm.request_ids for arm in deferred]))
        waiting, treated = np.flatnonzero(pooled), self._split.users(requests.user)
        served = self._catalogue.served
        before = served.copy()
        for rows in np.split(waiting, np.flatnonzero(np.diff(treated[waiting])) + 1):
            if len(rows):
                filled = arms[int(treated[rows[0]])].fill_pool(slates[rows], requests[rows])
                np.add.at(served, filled.item[filled.source == Source.POOL.value], 1)
                slates.put(rows, filled)
        served[:] = before  # The platform counts the whole round once it has been shown.
        return slates

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        chances, treated = np.empty(slates.item.shape), self._split.users(requests.user)
        for name, rows in zip(self.serving, (~treated, treated), strict=True):
            if rows.any():
                chances[rows] = policies[name].propensities(requests[rows], slates[rows])
        return chances


class ByBoth(_Design):
    """An arm's users are shown only its own creators' items: two small feeds, side by side."""

    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates:
        arms = [self._confined(policies, treated) for treated in (False, True)]
        return _marked_not_uniform(self._by_user(arms, requests))

    def _confined(self, policies: Mapping[str, Policy], treated: bool) -> Policy:
        """Return a copy of an arm's policy that sees only that arm's items."""
        policy = copy.copy(policies[self.serving[treated]])
        items = policy.items
        policy.items = items.keep(self, lambda: items[self._in_arm(treated, items.id)])
        return policy


class ByCreator(_Design):
    """Both policies rank all items for every request, and each places only its own arm's."""

    def __init__(self, serving: tuple[str, str], split: Split, platform: Platform) -> None:
        super().__init__(serving, split, platform)
        self._allocators: dict[bool, SlotAllocator] = {}

    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates:
        slates, short = Slates.empty(len(requests), self._slots), np.arange(len(requests))
        asked = [requests, requests]
        pages = [self._first_page(policies, treated, requests) for treated in (False, True)]
        for number in itertools.count():
            # An item of the smaller arm meets more ties, so it must win more of them for both
            # arms' items to lose equally many.
            wins = uniforms(asked[0].key, _TIES, self._slots) >= self._split.share
            control, treatment = self._only_arm(False, pages[0]), self._only_arm(True, pages[1])
            slates.put(short, merge(slates[short], control, treatment, wins))
            has_more = (pages[0].item[:, -1] != EMPTY) | (pages[1].item[:, -1] != EMPTY)
            again = has_more & (slates.item[short, -1] == EMPTY)
            if not again.any():
                break
            short = short[again]
            # Fill the short slates from each arm's next page. The pools have had their slots.
            for arm, name in enumerate(self.serving):
                rest = asked[arm][again].without(pages[arm].item[again])
                asked[arm] = rest.for_stage(_LATER_PAGES + number)
                pages[arm] = _with_allocator(policies[name], None).serve(asked[arm])
        return _marked_not_uniform(slates)

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        for treated, allocator in self._allocators.items():
            allocator.take_back(self._only_arm(treated, unreached))

    def _treated_pairs(self, requests: Requests) -> Bools:
        return self._in_arm(True, self._catalogue.live)

    def _only_arm(self, treated: bool, ranking: Slates) -> Slates:
        """Return the ranking with the other arm's items made EMPTY."""
        kept = ranking.item != EMPTY
        kept[kept] = self._in_arm(treated, ranking.item[kept])
        return ranking.only(kept)

    def _first_page(
        self, policies: Mapping[str, Policy], treated: bool, requests: Requests
    ) -> Slates:
        """Return an arm's ranking. Pools take turns, so each has its arm's share of pool slots."""
        policy = policies[self.serving[treated]]
        if policy.allocator is None:
            return policy.serve(requests)
        if treated not in self._allocators:
            pool = _ArmPool(policy.allocator.pool, partial(self._in_arm, treated))
            narrowed = SlotAllocator(pool, self._catalogue, policy.allocator.matched)
            narrowed.grow(len(policy.allocator))
            narrowed.pool_impressions[:] = policy.allocator.pool_impressions
            self._allocators[treated] = narrowed
        turn = (uniforms(requests.key, _POOL_TURN)[:, 0] < self._split.share) == treated
        page = Slates.empty(len(requests), self._slots)
        for rows, allocator in (turn, self._allocators[treated]), (~turn, None):
            page.put(rows, _with_allocator(policy, allocator).serve(requests[rows]))
        return page


ROUTERS: dict[str, type[_Design]] = {"user": ByUser, "creator": ByCreator, "both": ByBoth}


def merge(so_far: Slates, control: Slates, treatment: Slates, treatment_first: Bools) -> Slates:
    """Fill the slates' free slots from a page of each arm, where the other arm's items are EMPTY.

    Items are taken in order of rank, and gaps close up. `treatment_first` settles ties, by request
    and rank. So the pages c1 c2 _ c3 and _ t2 t1 _ give c1 t2 c2 t1, if t2 wins its tie with c2.
    """

    def line_up(placed: Ints, of_control: Ints, of_treatment: Ints) -> Ints:
        first = np.where(treatment_first, of_treatment, of_control)
        second = np.where(treatment_first, of_control, of_treatment)
        return np.hstack([placed, np.stack([first, second], axis=2).reshape(len(placed), -1)])

    items = line_up(so_far.item, control.item, treatment.item)
    sources = line_up(so_far.source, control.source, treatment.source)
    kept = np.argsort(items == EMPTY, axis=1, kind="stable")[:, : so_far.item.shape[1]]
    return Slates(np.take_along_axis(items, kept, 1), np.take_along_axis(sources, kept, 1))


def _marked_not_uniform(slates: Slates) -> Slates:
    """Relabel random slates, so that the log does not claim them to be uniform over all items."""
    slates.source[slates.source == Source.RANDOM.value] = Source.EPSILON.value
    return slates


def _with_allocator(policy: Policy, allocator: SlotAllocator | None) -> Policy:
    variant = copy.copy(policy)
    variant.allocator = allocator
    return variant


class _ArmPool(Pool):
    """A pool of one arm's items. The other arm's are never shown, so would block its queue."""

    def __init__(self, pool: Pool, in_arm: Callable[[Ints], Bools]) -> None:
        self._pool, self._in_arm = pool, in_arm
        super().__init__(pool.settings, pool.layout, pool.rng)

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        self.settings = self._pool.settings  # It may have changed in mid-run.
        kept = self._in_arm(items.id)
        if not kept.any():
            return Queue(items.id[kept], 0)
        return self._pool.queue(items[kept], served[kept], dealt[kept])

    def score(self, requests: Requests, items: Items) -> ArrayLike:
        return checked_scores(self._pool, requests, items)

    def sees_requests(self) -> bool:
        return self._pool.sees_requests()


class _DeferredAllocator(SlotAllocator):
    """Stands in for a policy's allocator, and only notes which requests reach that last stage."""

    def __init__(self, policy: Policy, catalogue: Catalogue) -> None:
        assert policy.allocator is not None
        self._allocator = policy.allocator
        super().__init__(self._allocator.pool, catalogue, self._allocator.matched)
        self.request_ids: Ints = np.empty(0, np.int64)

    def fill(self, slates: Slates, requests: Requests, items: Items) -> Slates:
        # The queue is drawn up now, before either arm's pool has spent anything in this round.
        self._allocator.fill(slates[:0], requests[:0], items)
        self.request_ids = np.concatenate([self.request_ids, requests.id])
        return slates
