"""One world, one platform, and the policies that serve and learn in it."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from feedsim.arrays import Ints
from feedsim.engine.agenda import TICKS_PER_DAY, Agenda, LateClicks, Schedule, Step
from feedsim.engine.hooks import Driver, Observer, Router, ServedRound, SinglePolicy
from feedsim.engine.log import LogWriter
from feedsim.engine.plain import is_plain, plain_slates
from feedsim.errors import FeedsimError, PluginError
from feedsim.feed.items import Feedback
from feedsim.feed.layout import MINUTES_PER_DAY, REQUESTS_AT_ONCE, SCREENED_AT_ONCE
from feedsim.feed.messages import Requests, Served, Slates
from feedsim.feed.platform import Platform
from feedsim.kernels.tally import in_rounds
from feedsim.metrics.recorder import Record, Recorder
from feedsim.policies.policy import Policy, is_personal
from feedsim.randomness import KeyedRng
from feedsim.scenario.limits import check_traffic
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import MOST_DAYS
from feedsim.world.round import TrueChances
from feedsim.world.users import Visits
from feedsim.world.world import World

_WARM_UP = "warm_up"


class Simulation:
    """One run of a scenario on one seed.

    Four processes act on one clock. The morning plans a day, the traffic serves its requests, a
    refresh lets the policies learn, and the evening closes the day. Policies learn only at a
    refresh, so the requests between two events are served in batches.

    `serving` is a policy's name, or a router. `waiting` policies learn without serving, so that
    they can take over in a fork.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        serving: str | Router,
        waiting: Iterable[str] = (),
        observers: Sequence[Observer] = (),
    ) -> None:
        self.scenario, self.seed, self.observers = scenario, seed, observers
        self.router = _as_router(serving)
        self.finished = False
        keyed_rng, feed, first_day = KeyedRng(seed), scenario.feed, scenario.first_day
        declared = {name: scenario.policies[name] for name in (*self.router.serving, *waiting)}
        warm_up = scenario.warm_up_policy
        personal = any(map(is_personal, filter(None, [*declared.values(), warm_up])))

        self.platform = Platform(feed, scenario.layout(), personal, first_day)
        cast = scenario.cast(keyed_rng)
        audience, regret = self.platform.audience, scenario.metrics.regret
        self.world = World(scenario, keyed_rng, audience, first_day, cast, regret=regret)
        self.recorder = Recorder(scenario, self.world, keyed_rng)
        self.policies = {
            name: Policy(name, settings, self.platform, keyed_rng)
            for name, settings in declared.items()
        }
        # The warm-up has its own instance, so that no policy is changed by having served it.
        self._warm_up = Policy(_WARM_UP, warm_up, self.platform, keyed_rng) if warm_up else None
        for policy in self._all_policies():
            policy.reveal(self.world.best)
        self._trim_platform()

        self._schedule = Schedule()
        self._late = LateClicks(feed.click_delay_minutes / MINUTES_PER_DAY)
        self._agenda = Agenda(start := first_day * TICKS_PER_DAY)
        self._agenda.wakes = dict.fromkeys(self._steps(), start)
        self._agenda.wakes["evening"] += TICKS_PER_DAY
        self._driver: Driver | None = None
        self._refresh_every = 0 if feed.refresh_minutes else feed.refresh_requests or 1
        """The number of requests between refreshes, or 0 if refreshes come by the clock."""
        self._served = 0
        """The number of requests served since day 0, or in a warm-up since it began."""
        self._refreshed = False
        """Whether the refresh that is due before the next request has been made already."""
        self._visit_counts: Ints = np.zeros(0, np.int64)
        """Scratch space for `in_rounds`, indexed by user id."""

    @property
    def day(self) -> int:
        """The day that is under way, or about to begin. It is below 0 in the warm-up."""
        return self.recorder.day

    @property
    def serving(self) -> Policy:
        """The policy that serves, or the first of several."""
        if self._warm_up is not None and self.day < 0:
            return self._warm_up
        return self.policies[self.router.serving[0]]

    @property
    def progress(self) -> float:
        """The share of the run that is done. It is not above 0 in the warm-up."""
        if self.scenario.requests:
            return self._served / self.scenario.requests if self.day > 0 else 0.0
        return self.day / (self.scenario.days or 1)

    def advance(self, days: int = 2 * MOST_DAYS) -> Self:
        """Run so many more days, or to the end. A run that has a driver stops at each refresh."""
        last = min(self.day + days, self.scenario.days or MOST_DAYS)
        if not self.finished and last > self.day:
            self._agenda.run(self._steps(), last * TICKS_PER_DAY, after="evening")
            self.finished |= self.day == self.scenario.days
        if self.day == MOST_DAYS and not self.finished:
            self._give_up(f"{MOST_DAYS:,} days have passed")
        return self

    def record(self) -> Record:
        """Return the results up to the last finished day."""
        return self.recorder.record(self.serving, self.seed)

    def change(self, scenario: Scenario) -> None:
        """Go on under a scenario that differs only in live settings, or in its future changes."""
        self.scenario = scenario = self._driver.adjust(scenario) if self._driver else scenario
        self.world.change(scenario)
        for name, policy in self.policies.items():
            policy.change(scenario.policies[name])

    def fork(self, serving: str | Router, waiting: Iterable[str] = ()) -> Self:
        """Return an independent copy of the run, in which another of its policies takes over."""
        trimmed = copy.copy(self)
        trimmed.router = _as_router(serving)
        trimmed.policies = {n: self.policies[n] for n in (*trimmed.router.serving, *waiting)}
        try:
            fork = copy.deepcopy(trimmed)
        except TypeError as error:  # Only a plug-in can hold what cannot be copied.
            raise PluginError(
                f"The run of {', '.join(trimmed.policies)} cannot be copied in mid-run: {error}. "
                "A plug-in must keep files, locks and generators out of self."
            ) from None
        fork._trim_platform()
        return fork

    def hand_to(self, driver: Driver) -> None:
        """Let a driver take the run on from a midnight. `advance` then stops after each refresh.

        This call runs until the platform knows all that it will know at the next request.
        """
        self._driver, timed = driver, not self._refresh_every
        self._agenda.run(self._steps(), self._agenda.now, after="refresh" if timed else "morning")
        if self._refresh_is_due():
            self.advance()

    # The four processes. Each takes the current tick, and returns the tick of its next turn.

    def _steps(self) -> dict[str, Step]:
        """Return the processes, in the order in which they act at one instant."""
        steps: dict[str, Step] = {"evening": self._evening, "morning": self._morning}
        if self.scenario.feed.refresh_minutes:
            steps["refresh"] = self._timed_refresh
        return steps | {"traffic": self._traffic}

    def _morning(self, now: int) -> int:
        if self.day == 0 and self._warm_up is not None:
            self._warm_up, self._served, self._schedule.next_id = None, 0, 0
            self._trim_platform()
        if any(change.day == self.day for change in self.scenario.changes):
            self.change(self.scenario.on_day(self.day))
        router, policies = self._on_duty()
        check = partial(check_traffic, self.scenario, self.day)
        visits = self.world.begin_day(self.day, partial(router.asks_topics, policies), check)
        self._schedule.add(visits)
        self.recorder.begin_day()
        if len(self._visit_counts) < len(self.world.users):
            self._visit_counts = np.zeros(2 * len(self.world.users), np.int64)
        if self.scenario.requests and not (
            self.world.users.habit.any() or "signups" in self.scenario.switched_on()
        ):
            self._give_up("every user has left")
        return now + TICKS_PER_DAY

    def _traffic(self, now: int) -> int:
        """Serve every request that comes before another process's next turn."""
        until, schedule = self._agenda.next_event, self._schedule
        end_id = schedule.next_id + schedule.due_before(until / TICKS_PER_DAY)
        quota = self.scenario.requests if self.day >= 0 else None
        largest, plain = self._largest_batch(), self._refresh_every and self._is_plain()
        while due := end_id - schedule.next_id:
            most = min(due, largest, quota - self._served if quota else due)
            if plain and self._refresh_is_due():
                visits = self._serve_plainly(most)
            else:
                visits = self._serve_next(most)
            if self._agenda.stopped:  # A driver's turn. This process goes on from here after it.
                return now
            if self._served == quota:
                end = float(np.nextafter(visits.time_days[-1], np.inf))
                self.recorder.close_day(end, self.serving)
                self.finished = True
                self._agenda.stop()
                break
        return until

    def _timed_refresh(self, now: int) -> int:
        self._refresh(now / TICKS_PER_DAY)
        minutes = self.scenario.feed.refresh_minutes or 0
        return now + round(minutes * TICKS_PER_DAY / MINUTES_PER_DAY)

    def _evening(self, now: int) -> int:
        self.world.end_day(self.day)
        self.recorder.close_day(self.day + 1, self.serving)
        return now + TICKS_PER_DAY

    # Learning.

    def _refresh_is_due(self) -> bool:
        every = self._refresh_every
        return bool(every) and self._served % every == 0 and not self._refreshed

    def _refresh(self, now: float) -> None:
        """Update the catalogue, count the clicks that have arrived, and let every policy learn."""
        catalogue = self.platform.catalogue
        catalogue.move_to(now)
        self.world.report(now, catalogue)
        closed = self._late.release(now)
        for served in closed:
            self.platform.settle(served)
        catalogue.refit()

        feedback = None
        if closed and self.platform.learning:
            feedback = Feedback.of(Served.join(closed), self.platform.layout.attention)
        for policy in self._all_policies():
            policy.refresh(feedback)
        if self._driver:
            self._agenda.stop()

    # Serving, from a batch down to one round.

    def _serve_next(self, most: int) -> Visits:
        """Refresh if that is due, then serve and return up to `most` requests before the next."""
        if every := self._refresh_every:
            most = min(most, every - self._served % every)
        visits = self.world.still_coming(self._schedule.upcoming(most))
        if len(visits.id) and self._refresh_is_due():
            self._refresh(float(visits.time_days[0]))
            self._refreshed = True
            if self._agenda.stopped:  # The requests stay in the schedule until the driver is done.
                return visits
        self._schedule.skip(most)
        if len(visits.id):
            self._serve_batch(visits)
            self._refreshed = False
        return visits

    def _serve_batch(self, visits: Visits) -> None:
        """Serve and record requests. Where history matters, a round holds each user only once."""
        ends: list[int] = []
        if len(visits.id) > 1 and (self.world.remembers or self._serves_personally()):
            order, ends = in_rounds(visits.user, self._visit_counts)
        if len(ends) < 2:
            served, chances = self._serve_round(visits)
        else:
            visits = visits.take(order)
            rounds = (self.world.still_coming(visits[a:b]) for a, b in pairwise([0, *ends]))
            parts = [self._serve_round(coming) for coming in rounds if len(coming.id)]
            served = Served.join([served for served, _ in parts])
            chances = TrueChances.join([chances for _, chances in parts])
            in_time = served.requests.id.argsort()
            served, chances = served.take(in_time), chances.take(in_time)
        self._late.add(served)
        if self.platform.learning:
            for policy in self._all_policies():
                policy.note_shown(served.slates)
        self.recorder.observe(served, chances)
        self._served += len(chances.clicks)

    def _serve_round(self, visits: Visits) -> tuple[Served, TrueChances]:
        router, policies = self._on_duty()
        return self._show(visits, *router.serve(policies, self._receive(visits)))

    def _receive(self, visits: Visits) -> Requests:
        return self.platform.receive(visits.id, visits.user, visits.time_days, visits.policy_key)

    def _show(
        self, visits: Visits, requests: Requests, slates: Slates
    ) -> tuple[Served, TrueChances]:
        """Show the slates to their users, tell the observers, and log what the platform saw."""
        round_ = self.world.respond(visits, requests, slates.item)
        reactions, chances = round_.reactions, round_.chances
        if round_.depth is not None:
            router, policies = self._on_duty()
            slates, unreached = slates.cut_at(round_.depth)
            router.take_back(policies, requests, unreached)
        if self.observers and self._warm_up is None:
            propensities = partial(self.router.propensities, self.policies, requests, slates)
            run = self.scenario, self.world, self.platform, self.recorder, self.serving
            seen = ServedRound(requests, slates, reactions, chances, *run, propensities)
            for observer in self.observers:
                observer.observe(seen)
        return self.platform.log(requests, slates, reactions, self.serving.counts), chances

    # The fast path for plain bandits, which `engine/plain.py` explains.

    def _is_plain(self) -> bool:
        # Drivers and most observers look into the policy, so they need each refresh as it comes.
        # So does a log of random slots, whose propensities depend on each refresh's scores.
        random_slots = self.serving.ranker.random_slot_share
        watched = any(random_slots or not isinstance(o, LogWriter) for o in self.observers)
        alone = type(self.router) is SinglePolicy and not (watched or self._driver)
        keeps_history = self.platform.personal or self.platform.learning
        return alone and not keeps_history and is_plain(self.scenario, self.serving)

    def _serve_plainly(self, most: int) -> Visits:
        """Refresh, then serve and return up to `most` requests, across further refreshes."""
        visits, every = self._schedule.upcoming(most), self._refresh_every
        self._refresh(visits.time_days.item(0))
        requests = self._receive(visits)
        if not (played := plain_slates(self.serving, self.world, visits, requests, every)):
            self._refreshed = True
            return self._serve_next(most)
        slates, last_refresh = played
        visits, requests = visits[: len(slates)], requests[: len(slates)]
        self._schedule.skip(len(slates))
        served, chances = self._show(visits, requests, slates)
        self.recorder.observe(served, chances)
        self._served += len(slates)
        if last_refresh:
            self._late.add(served[:last_refresh])
            self._refresh(visits.time_days.item(last_refresh))
        self._late.add(served[last_refresh:])
        return visits

    # Helpers.

    def _on_duty(self) -> tuple[Router, Mapping[str, Policy]]:
        """Return the router and the policies that serve now, which in a warm-up are its own."""
        if self._warm_up is None:
            return self.router, self.policies
        return SinglePolicy(_WARM_UP), {_WARM_UP: self._warm_up}

    def _all_policies(self) -> list[Policy]:
        """Return every policy that learns: serving, waiting, or running the warm-up."""
        return [*self.policies.values(), *([] if self._warm_up is None else [self._warm_up])]

    def _serves_personally(self) -> bool:
        router, policies = self._on_duty()
        return any(is_personal(policies[name].settings) for name in router.serving)

    def _largest_batch(self) -> int:
        """Return the most requests to serve at once. Screening for eligibility lowers it."""
        router, policies = self._on_duty()
        if not any(policies[name].eligibility for name in router.serving):
            return REQUESTS_AT_ONCE
        items = len(self.world.items.live) or len(self.world.items)  # No item is live at first.
        return min(REQUESTS_AT_ONCE, 1 + SCREENED_AT_ONCE // (items + 1))

    def _trim_platform(self) -> None:
        """Let the platform keep only the records that the remaining policies will read."""
        policies = self._all_policies()
        self.platform.personal = any(is_personal(policy.settings) for policy in policies)
        ladders = filter(None, (policy.settings.newcomers for policy in policies))
        self.platform.by_profile = any(ladder.similar_profiles for ladder in ladders)
        self.platform.learning = any(policy.learners for policy in policies)
        self.platform.catalogue.keep_only([policy.counts for policy in policies])

    def _give_up(self, reason: str) -> None:
        served = self._served if self.day >= 0 else 0
        raise FeedsimError(
            f"Only {served:,} of {self.scenario.requests:,} requests came, and {reason}. End the "
            "run by days instead."
        )


def _as_router(serving: str | Router) -> Router:
    return SinglePolicy(serving) if isinstance(serving, str) else serving
