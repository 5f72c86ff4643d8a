"""The world as one object: what is published, who comes, and how they react to their slates."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedsim.arrays import Bools, Floats, Ints
from feedsim.feed.messages import Reactions, Requests
from feedsim.feed.platform import Audience, Catalogue, Listing
from feedsim.kernels.clicks import draw_clicks
from feedsim.kernels.draws import arrivals, children
from feedsim.kernels.tally import EVERY_SLOT, remember
from feedsim.measures import MetricSettings, Tally
from feedsim.randomness import KeyedRng
from feedsim.world.dataset import Cast
from feedsim.world.guards import GuardedMechanism
from feedsim.world.items import TrueItems
from feedsim.world.mechanism import Mechanism, PublishChances, Surroundings
from feedsim.world.round import Draw, Round, TrueChances
from feedsim.world.settings import WorldSettings
from feedsim.world.truth import Truth
from feedsim.world.users import Users, Visits


class World:
    """The items, the users and their clicks. All else is a mechanism, called by its hooks."""

    def __init__(
        self,
        settings: WorldSettings,
        keyed_rng: KeyedRng,
        audience: Audience,
        first_day: int,
        cast: Cast | None,
        *,
        regret: bool,
    ) -> None:
        self._regret = regret
        """Whether each request's best slate is searched for."""
        self.settings, self._audience, layout = settings, audience, settings.layout()
        self.cast, given = cast, cast.items if cast else None
        self.items = TrueItems(settings.items, layout.content_features, keyed_rng, given)
        self.users = Users(settings.users, keyed_rng)
        self.mechanisms: dict[str, Any] = {}
        """The mechanisms that are on, by the name of their table."""
        shared = Surroundings(self.items, self.users, audience, layout, cast, self.mechanisms)
        for name, choice in settings.built_in_mechanisms().items():
            self.mechanisms[name] = choice.part(choice.settings, shared, keyed_rng)
        self._hooked: list[Mechanism] = list(self.mechanisms.values())
        """The same mechanisms in calling order, with each user's mechanism inside its guard."""
        for name, choice in (settings.mechanisms or {}).items():
            guarded: Any = GuardedMechanism(name, choice, shared, keyed_rng.seed)
            self.mechanisms[name] = guarded.plugin
            self._hooked.append(guarded)
        self._set_day(first_day)
        for mechanism in self._hooked:
            mechanism.setup()
        self._counts_impressions = any(m.reacts and m.remembers for m in self._hooked)
        self.remembers = self._counts_impressions or bool(settings.feed.no_repeat_items)
        """Whether one request can change what happens at the same user's next."""
        self.supply = Supply(self.items, self._hooked, keyed_rng, first_day)
        self._truth = Truth(self.items, layout.attention, self._hooked, cast, settings.stop_chance)
        self._admit(self.users.add(np.full(settings.users.initial, -math.inf)), veteran=True)

    def change(self, settings: WorldSettings) -> None:
        """Continue with settings that differ only in live values."""
        self.settings, plugins = settings, settings.mechanisms or {}
        self.items.settings, self.users.settings = settings.items, settings.users
        self._truth.stop_chance = settings.stop_chance
        for name, mechanism in self.mechanisms.items():
            mechanism.settings = (
                plugins[name].settings if name in plugins else getattr(settings, name)
            )

    def begin_day(
        self, day: int, asked: Callable[[Ints], Bools], check: Callable[[float], None]
    ) -> Visits:
        """Plan the day's items and sign-ups, and return its requests.

        `asked` returns which new users must pick topics. `check` is given the expected number of
        visits before they are drawn, and may raise.
        """
        self._set_day(day)
        for mechanism in self._hooked:
            mechanism.begin_day(day)
        self.supply.plan(day)
        known = len(self.users)
        if len(newcomers := self.users.sign_up(day)):
            self.users.asked_topics[newcomers] = asked(newcomers)
            self._admit(newcomers, veteran=False)
        members = self.users.members()
        check(float((rates := self.users.visit_rates(members)).sum()))
        visits = self.users.visits(day, members, rates, members[members.searchsorted(known) :])
        for mechanism in self._hooked:
            visits = mechanism.plan_visits(day, visits)
        visits.policy_key = children(visits.world_key, np.array([Draw.POLICY.value]))
        return visits

    def report(self, now: float, catalogue: Catalogue) -> None:
        """Bring the platform's catalogue up to date at a refresh."""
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

    def tallies(self, day: int, settings: MetricSettings) -> list[Tally]:
        """Return the sums for the day that has ended, from each mechanism that keeps any."""
        return [m.tally(day, settings) for m in self._hooked if m.has_hook("tally")]

    def still_coming(self, visits: Visits) -> Visits:
        """Return the planned requests without those that a mechanism has cancelled."""
        for mechanism in self._hooked:
            if (cancelled := mechanism.cancelled(visits)) is not None and cancelled.any():
                visits = visits[~cancelled]
        return visits

    def respond(self, visits: Visits, requests: Requests, shown: Ints) -> Round:
        """Draw the users' reactions to the slates `shown`, and let the mechanisms react too."""
        affinity = self._truth.affinity(requests.user)
        click, clicks = self._truth.chances(requests, shown, affinity)
        best_clicks = self._truth.best_clicks(requests, affinity) if self._regret else None
        chances = TrueChances(click, clicks, best_clicks)
        reactions = Reactions(draw_clicks(visits.world_key, shown, click))
        round = Round(visits, shown, affinity, chances, reactions)
        for mechanism in self._hooked:
            mechanism.after_round(round)
        if self._counts_impressions:
            no_ring = np.empty((len(self.users), 0), np.int32)
            remember(requests.user, round.shown, EVERY_SLOT, no_ring, self.users.impressions)
        return round

    def click_chance(self, requests: Requests, shown: Ints) -> Floats:
        """Return the chance of a click on each slot of any slates, if it were reached now."""
        return self._truth.chances(requests, shown, self._truth.affinity(requests.user))[0]

    def best(
        self, requests: Requests, ids: Ints, count: int, tilt: Floats | None = None
    ) -> tuple[Ints, Floats]:
        """Return the truly best items for each request, and their scores, as `Truth.best` does."""
        return self._truth.best(requests, ids, count, self._truth.affinity(requests.user), tilt)

    def usual_ctr(self, ids: Ints, now: float) -> Floats:
        """Return the items' CTRs in the top slot, for a user of average taste."""
        return self._truth.usual_ctr(ids, len(self.users), now)

    def _set_day(self, day: int) -> None:
        for mechanism in self.mechanisms.values():
            mechanism.day = day

    def _admit(self, users: Ints, *, veteran: bool) -> None:
        self._audience.add(users, veteran=veteran)
        for mechanism in self._hooked:
            mechanism.admit_users(users)


class Supply:
    """The flow of items: it plans what is published, and lists and retires items on time."""

    def __init__(
        self, items: TrueItems, mechanisms: Sequence[Mechanism], keyed_rng: KeyedRng, first_day: int
    ) -> None:
        self.items, self._mechanisms, self._keyed_rng = items, mechanisms, keyed_rng
        self._waiting: Ints = np.empty(0, np.int64)
        self.next_change = -math.inf
        """No item is listed or retired before this time."""

        ids = np.arange(items.settings.starting)
        items.grow(len(ids))
        age_days = items.settings.initial_age_days * keyed_rng.uniform("age", ids)
        self._publish(ids, first_day - age_days)

    def plan(self, day: int) -> None:
        """Create the items that will be published during the day."""
        if not (self.items.settings.per_day or self._mechanisms):
            return
        keys = self._keyed_rng.keys("chances", np.arange(1), day)
        times = day + arrivals(keys, np.array([self.items.settings.per_day]))[1]
        chances = PublishChances(times, np.full(len(times), -1), np.ones(len(times), bool))
        for mechanism in self._mechanisms:
            chances = mechanism.plan_items(day, chances)
        ids = len(self.items) + np.arange(len(chances.taken))
        self.items.grow(len(self.items) + len(ids))
        self.items.creator[ids] = chances.creator
        taken = chances.taken & self.items.exist(ids)
        self._publish(ids[taken], chances.time_days[taken])

    def _publish(self, ids: Ints, times: Floats) -> None:
        if not len(ids):
            return
        self.items.create(ids, times)
        for mechanism in self._mechanisms:
            mechanism.admit_items(ids)
        self.items.settle_ctr(ids)
        self._waiting = np.concatenate([self._waiting, ids])
        self.next_change = min(self.next_change, float(times.min()))

    def turn_over(self, now: float) -> Listing:
        """List and retire the items that are due, and return the listing of the new ones."""
        items = self.items
        due = items.published_day[self._waiting] <= now
        ids, self._waiting = self._waiting[due], self._waiting[~due]
        items.turn_over(ids, now)
        next_listing = items.published_day[self._waiting].min(initial=math.inf)
        self.next_change = min(next_listing, items.next_retirement)

        starting = ids < items.settings.starting
        history, clicks = items.settings.initial_impressions, np.zeros(len(ids), np.int64)
        if history and starting.any():
            clicks[starting] = items.past_clicks(ids[starting], history)
        return Listing(
            id=ids,
            published_day=items.published_day[ids],
            creator=items.creator[ids],
            topic=items.topic[ids],
            niche=items.niche[ids],
            features=items.features[ids],
            length_seconds=items.length_seconds[ids],
            past_impressions=starting * history,
            past_clicks=clicks,
        )
