"""The world as one object: who comes, and what they do with what they are shown."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from feedsim.arrays import Bools, Floats, Ints
from feedsim.feed.audience import Audience
from feedsim.feed.catalogue import Catalogue
from feedsim.feed.messages import Reactions, Requests
from feedsim.kernels.clicks import draw_clicks
from feedsim.kernels.draws import children
from feedsim.kernels.tally import EVERY_SLOT, remember
from feedsim.randomness import KeyedRng
from feedsim.world.items import TrueItems
from feedsim.world.matrix import MatrixCast
from feedsim.world.mechanism import Mechanism, Surroundings
from feedsim.world.own import own_mechanism
from feedsim.world.round import Draw, Round, TrueChances
from feedsim.world.settings import MECHANISMS, WorldSettings
from feedsim.world.supply import Supply
from feedsim.world.truth import Truth
from feedsim.world.users import Users, Visits


class World:
    """Items, users and clicks. All else is a mechanism, of which it knows only the hooks."""

    def __init__(
        self, settings: WorldSettings, keyed_rng: KeyedRng, audience: Audience, first_day: int
    ) -> None:
        self.settings, self._audience, layout = settings, audience, settings.layout()
        matrix, at_first = settings.click_matrix, (settings.users.initial, settings.items.starting)
        self.cast = MatrixCast(matrix, *at_first, keyed_rng) if matrix else None
        given = self.cast.items if self.cast else None
        self.items = TrueItems(settings.items, layout.content_features, keyed_rng, given)
        self.users = Users(settings.users, keyed_rng)
        self.mechanisms: dict[str, Any] = {}
        """Those that are on, by the name of their table."""
        shared = Surroundings(self.items, self.users, audience, layout, self.cast, self.mechanisms)
        for name, built_in in MECHANISMS.items():
            if (table := getattr(settings, name)) is not None:
                self.mechanisms[name] = built_in(table, shared, keyed_rng)
        self._hooked: list[Mechanism] = list(self.mechanisms.values())
        for name, choice in (settings.mechanisms or {}).items():
            self.mechanisms[name], guarded = own_mechanism(name, choice, shared, keyed_rng)
            self._hooked.append(guarded)
        self._set_day(first_day)
        for mechanism in self._hooked:
            mechanism.setup()
        self._counts_impressions = any(each.reacts and each.remembers for each in self._hooked)
        self.remembers = self._counts_impressions or bool(settings.feed.no_repeat_items)
        """Whether one request can change what happens at the same user's next."""
        self.supply = Supply(self.items, self._hooked, keyed_rng, first_day)
        self._truth = Truth(
            self.items, layout.attention, self._hooked, self.cast, settings.stop_chance
        )
        self._admit(self.users.add(np.full(settings.users.initial, -math.inf)), veteran=True)

    def change(self, settings: WorldSettings) -> None:
        """Take over settings whose live values differ."""
        self.settings, own = settings, settings.mechanisms or {}
        self.items.settings, self.users.settings = settings.items, settings.users
        self._truth.stop_chance = settings.stop_chance
        for name, mechanism in self.mechanisms.items():
            mechanism.settings = own[name].settings if name in own else getattr(settings, name)

    def _set_day(self, day: int) -> None:
        for mechanism in self.mechanisms.values():
            mechanism.day = day

    def begin_day(
        self, day: int, asked: Callable[[Ints], Bools], check: Callable[[float], None]
    ) -> Visits:
        """Plan the day's items, sign-ups and visits. `asked` says who must pick topics.

        `check` is told the expected visits before they are drawn, and may raise.
        """
        self._set_day(day)
        for mechanism in self._hooked:
            mechanism.begin_day(day)
        self.supply.plan(day)
        if len(newcomers := self.users.sign_up(day)):
            self.users.asked_topics[newcomers] = asked(newcomers)
            self._admit(newcomers, veteran=False)
        check(float((rates := self.users.visit_rates()).sum()))
        visits = self.users.visits(day, rates, newcomers[self.users.members[newcomers]])
        for mechanism in self._hooked:
            visits = mechanism.plan_visits(day, visits)
        visits.policy_key = children(visits.world_key, np.array([Draw.POLICY.value]))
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

    def respond(self, visits: Visits, requests: Requests, shown: Ints) -> Round:
        """React to the slates, and be changed by them."""
        affinity = self._truth.affinity(requests.user)
        click, clicks = self._truth.chances(requests, shown, affinity)
        chances = TrueChances(click, clicks, self._truth.best_clicks(requests, affinity))
        reactions = Reactions(draw_clicks(visits.world_key, shown, click))
        round = Round(visits, shown, affinity, chances, reactions)
        for mechanism in self._hooked:
            mechanism.after_round(round)
        if self._counts_impressions:
            no_ring = np.empty((len(self.users), 0), np.int32)
            remember(requests.user, round.shown, EVERY_SLOT, no_ring, self.users.impressions)
        return round

    def click_chance(self, requests: Requests, shown: Ints) -> Floats:
        """The chance of a click on each slot of any slates, were it reached now."""
        return self._truth.chances(requests, shown, self._truth.affinity(requests.user))[0]

    def best(
        self, requests: Requests, ids: Ints, count: int, tilt: Floats | None = None
    ) -> tuple[Ints, Floats]:
        """The truly best of the items for each request, with scores in proportion to CTR × tilt."""
        return self._truth.best(requests, ids, count, self._truth.affinity(requests.user), tilt)

    def usual_ctr(self, ids: Ints, now: float) -> Floats:
        """The items' CTRs in the top slot, for a user of average taste."""
        return self._truth.usual_ctr(ids, len(self.users), now)
