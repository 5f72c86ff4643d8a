"""The three designs, each as a way to share one world's requests between two policies."""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.feed.platform import Platform
from feedsim.policies.policy import Policy
from feedsim.policies.pools.allocator import SlotAllocator
from feedsim.randomness import uniforms
from feedsim.studies.abtest.merge import merge
from feedsim.studies.abtest.pools import admitting, serve_in_turn, with_allocator
from feedsim.studies.abtest.split import Split

# Purposes of a request's luck that no stage of a policy uses.
_POOL_TURN, _TIES, _LATER_PAGES = 30, 31, 10_000


class _TwoArms(ABC):
    """`serving` names the control, then the treatment, so that `treated` indexes it."""

    def __init__(self, serving: tuple[str, str], split: Split, platform: Platform) -> None:
        self.serving, self._split = serving, split
        self._catalogue, self._slots = platform.catalogue, platform.layout.slots

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        control, treatment = (policies[name] for name in self.serving)
        if control.eligibility or treatment.eligibility:
            theirs = treatment.allowed(requests), control.allowed(requests)
            allowed = np.where(self._treated_pairs(requests), *theirs)
            requests = requests.limited_to(self._catalogue.live, allowed)
        return requests, self._place(policies, requests)

    @abstractmethod
    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates: ...

    def _treated_pairs(self, requests: Requests) -> Bools:
        """By request and live item, whether the treatment's eligibility holds."""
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

    def _owns(self, treated: bool, ids: Ints) -> Bools:
        return np.asarray(self._split.items(ids, self._catalogue.creator) == treated)

    def _by_user(self, arms: Sequence[Policy], requests: Requests) -> Slates:
        slates, treated = Slates.empty(len(requests), self._slots), self._split.users(requests.user)
        for policy, rows in zip(arms, (~treated, treated), strict=True):
            slates.put(rows, policy.serve(requests[rows]))
        return slates


class ByUser(_TwoArms):
    """Each user is served by their arm's policy, from all items and the shared counts."""

    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates:
        arms = [policies[name] for name in self.serving]
        if all(policy.allocator is not None for policy in arms):
            treated = self._split.users(requests.user)
            return serve_in_turn(arms, treated, requests, self._catalogue, self._slots)
        return self._by_user(arms, requests)

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        found, treated = np.empty(slates.item.shape), self._split.users(requests.user)
        for name, rows in zip(self.serving, (~treated, treated), strict=True):
            if rows.any():
                found[rows] = policies[name].propensities(requests[rows], slates[rows])
        return found


class ByBoth(_TwoArms):
    """An arm's users are shown only its own creators' items: two small feeds, side by side."""

    def _place(self, policies: Mapping[str, Policy], requests: Requests) -> Slates:
        arms = [self._confined(policies, treated) for treated in (False, True)]
        return _not_uniform(self._by_user(arms, requests))

    def _confined(self, policies: Mapping[str, Policy], treated: bool) -> Policy:
        policy = copy.copy(policies[self.serving[treated]])
        everything = policy.items
        policy.items = everything.keep(self, lambda: everything[self._owns(treated, everything.id)])
        return policy


class ByCreator(_TwoArms):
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
            own = self._own(False, pages[0]), self._own(True, pages[1])
            slates.put(short, merge(slates[short], *own, wins))
            has_more = (pages[0].item[:, -1] != EMPTY) | (pages[1].item[:, -1] != EMPTY)
            again = has_more & (slates.item[short, -1] == EMPTY)
            if not again.any():
                break
            short = short[again]
            # As if the user scrolled on, though the pools have had their slots.
            for arm, name in enumerate(self.serving):
                rest = asked[arm][again].without(pages[arm].item[again])
                asked[arm] = rest.for_stage(_LATER_PAGES + number)
                pages[arm] = with_allocator(policies[name], None).serve(asked[arm])
        return _not_uniform(slates)

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        for treated, allocator in self._allocators.items():
            allocator.take_back(self._own(treated, unreached))

    def _treated_pairs(self, requests: Requests) -> Bools:
        return self._owns(True, self._catalogue.live)

    def _own(self, treated: bool, ranking: Slates) -> Slates:
        own = ranking.item != EMPTY
        own[own] = self._owns(treated, ranking.item[own])
        return ranking.only(own)

    def _first_page(
        self, policies: Mapping[str, Policy], treated: bool, requests: Requests
    ) -> Slates:
        """The arms' pools take turns, so each has its creators' share of a launch's pool slots."""
        policy = policies[self.serving[treated]]
        if policy.allocator is None:
            return policy.serve(requests)
        if treated not in self._allocators:
            self._allocators[treated] = admitting(
                policy.allocator, self._catalogue, lambda ids: self._owns(treated, ids)
            )
        turn = (uniforms(requests.key, _POOL_TURN)[:, 0] < self._split.share) == treated
        page = Slates.empty(len(requests), self._slots)
        for rows, allocator in (turn, self._allocators[treated]), (~turn, None):
            page.put(rows, with_allocator(policy, allocator).serve(requests[rows]))
        return page


def _not_uniform(slates: Slates) -> Slates:
    """Here a random slate is not uniform over all items, so the log must not claim that it is."""
    slates.source[slates.source == Source.RANDOM.value] = Source.EPSILON.value
    return slates
