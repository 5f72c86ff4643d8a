"""The world as one object: who comes, and what they do with what they are shown."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, highest_first
from feedsim.feed.audience import Audience
from feedsim.feed.catalogue import Catalogue
from feedsim.feed.messages import Reactions, Requests
from feedsim.kernels.clicks import click_chances
from feedsim.kernels.draws import children, uniforms_at
from feedsim.kernels.top_k import NO_AGEING, top_by_topic, top_shared
from feedsim.randomness import KeyedRng
from feedsim.world.items import TrueItems
from feedsim.world.round import Draw, Round, TrueChances
from feedsim.world.settings import MECHANISMS, WorldSettings
from feedsim.world.supply import Supply
from feedsim.world.users import Users, Visits

_NO_TASTES = np.empty((0, 0))


class _Order(NamedTuple):
    """Some items, the most appealing first, and what that order was made from."""

    of: Ints
    tilt: Floats | None
    aged_to: float
    id: Ints
    appeal: Floats
    topic: Ints
    halvings: Floats


class World:
    """Items, users and clicks. All else is a mechanism, of which it knows only the hooks."""

    def __init__(
        self, settings: WorldSettings, keyed_rng: KeyedRng, audience: Audience, first_day: int
    ) -> None:
        self.settings, self._audience = settings, audience
        self._attention = np.array(settings.feed.attention())
        self.items = TrueItems(settings.items, settings.layout().content_features, keyed_rng)
        self.users = Users(settings.users, keyed_rng)
        self.mechanisms = {
            name: mechanism(table, self.items, self.users, audience, keyed_rng)
            for name, mechanism in MECHANISMS.items()
            if (table := getattr(settings, name)) is not None
        }
        """Those that are on, by the name of their table."""
        self._hooked = list(self.mechanisms.values())
        for mechanism in self._hooked:
            mechanism.setup(self.mechanisms)
        self._counts_impressions = any(mechanism.remembers for mechanism in self._hooked)
        self.remembers = self._counts_impressions or bool(settings.feed.no_repeat_items)
        """Whether one request can change what happens at the same user's next."""
        self.supply = Supply(self.items, self._hooked, keyed_rng, first_day)
        self._order: _Order | None = None
        self._best_for_all: tuple[Ints, Floats] | None = None
        self._admit(self.users.add(np.full(settings.users.initial, -math.inf)), veteran=True)

    def change(self, settings: WorldSettings) -> None:
        """Take over settings whose live values differ."""
        self.settings = settings
        self.items.settings, self.users.settings = settings.items, settings.users
        for name, mechanism in self.mechanisms.items():
            mechanism.settings = getattr(settings, name)

    def begin_day(self, day: int, asked: Callable[[Ints], Bools]) -> Visits:
        """Plan the day's items, sign-ups and visits. `asked` says who must pick topics."""
        self.supply.plan(day)
        if len(newcomers := self.users.sign_up(day)):
            self.users.asked_topics[newcomers] = asked(newcomers)
            self._admit(newcomers, veteran=False)
        visits = self.users.visits(day, newcomers[self.users.habit[newcomers] > 0])
        for mechanism in self._hooked:
            visits = mechanism.plan_visits(day, visits)
        visits.policy_key = children(visits.world_key, np.full(len(visits), Draw.POLICY.value))
        return visits

    def _admit(self, users: Ints, *, veteran: bool) -> None:
        self._audience.add(users, veteran=veteran)
        for mechanism in self._hooked:
            mechanism.admit_users(users)

    def report(self, now: float, catalogue: Catalogue) -> None:
        """At a refresh, tell the platform what has happened outside the feed."""
        for mechanism in self._hooked:
            mechanism.report(now, catalogue)
        if self.supply.next_change <= now:
            if len(listing := self.supply.turn_over(now)):
                catalogue.add(listing)
            catalogue.live = self.items.live
        elif not self.items.age_alike:  # The search for the best slate starts from a recent order.
            self.items.age_to(now)

    def end_day(self, day: int) -> None:
        for mechanism in self._hooked:
            mechanism.end_day(day)

    def still_coming(self, visits: Visits) -> Visits:
        """Those of the planned requests that are made, given all that has been served."""
        for mechanism in self._hooked:
            if (cancelled := mechanism.cancelled(visits)) is not None and cancelled.any():
                visits = visits[~cancelled]
        return visits

    def respond(
        self, visits: Visits, requests: Requests, shown: Ints
    ) -> tuple[Reactions, TrueChances]:
        """React to the slates, and be changed by them."""
        affinity = self._affinity(requests.user)
        click = self._chances(requests, shown, affinity)
        chances = TrueChances(click, self._best_clicks(requests, affinity))
        reactions = Reactions(uniforms_at(visits.world_key, Draw.CLICK.value, shown) < click)
        round = Round(visits, shown, affinity, chances, reactions)
        for mechanism in self._hooked:
            mechanism.after_round(round)
        if self._counts_impressions:
            self.users.impressions[requests.user] += (shown != EMPTY).sum(axis=1)
        return round.reactions, chances

    def click_chance(self, requests: Requests, shown: Ints) -> Floats:
        """The chance of a click on each slot of any slates, were they shown now."""
        return self._chances(requests, shown, self._affinity(requests.user))

    def best(
        self, requests: Requests, ids: Ints, count: int, tilt: Floats | None = None
    ) -> tuple[Ints, Floats]:
        """The truly best of the items for each request, with scores in proportion to CTR × tilt."""
        return self._best(requests, ids, count, self._affinity(requests.user), tilt)

    def _affinity(self, users: Ints) -> Floats | None:
        affinity = None
        for mechanism in self._hooked:
            affinity = mechanism.appeal(users, affinity)
        return affinity

    def _chances(self, requests: Requests, shown: Ints, affinity: Floats | None) -> Floats:
        items = self.items
        return click_chances(
            shown,
            self._attention,
            items.recent_appeal,
            requests.time_days,
            items.aged_to,
            items.halvings_per_day,
            items.topic,
            _NO_TASTES if affinity is None else affinity,
        )

    def _best(
        self,
        requests: Requests,
        ids: Ints,
        count: int,
        affinity: Floats | None,
        tilt: Floats | None = None,
    ) -> tuple[Ints, Floats]:
        items, order, seen, keys = self.items, self._ordered(ids, tilt), requests.seen, requests.key
        # Items that all age at one rate keep their order.
        if affinity is None and items.age_alike:
            return top_shared(order.id, order.appeal, seen, keys, count)
        weight = np.ones((len(keys), 1)) if affinity is None else affinity
        days = NO_AGEING if items.age_alike else requests.time_days - order.aged_to
        return top_by_topic(
            order.id, order.appeal, order.topic, weight, order.halvings, days, seen, keys, count
        )

    def _ordered(self, ids: Ints, tilt: Floats | None) -> _Order:
        items, kept = self.items, self._order
        if kept and kept.of is ids and kept.tilt is tilt and kept.aged_to == items.aged_to:
            return kept
        appeal = items.recent_appeal[ids] if tilt is None else items.recent_appeal[ids] * tilt
        rows = highest_first(appeal)
        best = ids[rows]
        self._order = _Order(
            ids,
            tilt,
            items.aged_to,
            best,
            appeal[rows],
            items.topic[best],
            items.halvings_per_day[best],
        )
        return self._order

    def _best_clicks(self, requests: Requests, affinity: Floats | None) -> Floats:
        live, feed = self.items.live, self.settings.feed
        if affinity is not None or feed.no_repeat_items or self.settings.items.half_life_days:
            best, _ = self._best(requests, live, feed.slots, affinity)
            return np.asarray(np.einsum("ij->i", self._chances(requests, best, affinity)))
        if self._best_for_all is None or self._best_for_all[0] is not live:
            best, _ = self._best(requests[:1], live, feed.slots, None)
            self._best_for_all = live, np.einsum("ij->i", self._chances(requests[:1], best, None))
        return self._best_for_all[1].repeat(len(requests.user))
