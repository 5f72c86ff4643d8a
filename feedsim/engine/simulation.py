"""One world, one platform, and the policies that serve and learn in it."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from feedsim.arrays import Bools, Ints
from feedsim.engine.agenda import TICKS_PER_DAY, Agenda, LateClicks, Schedule, Step
from feedsim.engine.hooks import Driver, Observer, Router, ServedRound, SinglePolicy
from feedsim.engine.log import LogWriter
from feedsim.engine.plain import is_plain, plain_slates
from feedsim.errors import FeedsimError, PluginError
from feedsim.feed.items import Feedback
from feedsim.feed.layout import BLOCK, MINUTES_PER_DAY, SCREENED_AT_ONCE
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


class Simulation:
    """`serving` is a policy's name, or a router. `waiting` policies only learn, until a fork."""

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        serving: str | Router,
        waiting: Iterable[str] = (),
        observers: Sequence[Observer] = (),
        block: int = BLOCK,
    ) -> None:
        self.scenario, self.seed, self.observers, self._block = scenario, seed, observers, block
        self.router: Router = SinglePolicy(serving) if isinstance(serving, str) else serving
        declared = {name: scenario.policies[name] for name in (*self.router.serving, *waiting)}
        keyed_rng, feed = KeyedRng(seed), scenario.feed
        first_day, warming = scenario.first_day, scenario.warm_up_policy
        personal = any(map(is_personal, filter(None, [*declared.values(), warming])))
        self.platform = Platform(feed, scenario.layout(), personal, first_day)
        self.world = World(scenario, keyed_rng, self.platform.audience, first_day)
        self.recorder = Recorder(scenario, self.world, keyed_rng)
        self.policies = {
            name: Policy(name, settings, self.platform, keyed_rng)
            for name, settings in declared.items()
        }
        # A copy of its own, so that a policy is no different for having served the warm-up.
        self._warming = Policy("warm_up", warming, self.platform, keyed_rng) if warming else None
        for policy in self._present():
            policy.reveal(self.world.best)
        self._keep_records()
        self._served = 0
        """Requests since the warm-up began, and later since day 0."""
        self.finished = False
        self._schedule = Schedule()
        self._late = LateClicks(feed.click_delay_minutes / MINUTES_PER_DAY)
        self._visit_counts: Ints = np.zeros(0, np.int64)
        self._agenda = Agenda(start := first_day * TICKS_PER_DAY)
        self._agenda.wakes = dict.fromkeys(self._steps(), start)
        self._agenda.wakes["evening"] += TICKS_PER_DAY
        self._driver: Driver | None = None
        self._refreshed = False
        """Whether the refresh that the next request sets off has been made already."""

    @property
    def day(self) -> int:
        """The day that is under way, or about to begin. It is below 0 in the warm-up."""
        return self.recorder.day

    @property
    def serving(self) -> Policy:
        """The policy that serves; of a router's, the first."""
        if self._warming is not None and self.day < 0:
            return self._warming
        return self.policies[self.router.serving[0]]

    @property
    def progress(self) -> float:
        """The share of the run that is done. A warm-up's days lead up to 0."""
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

    def hand_to(self, driver: Driver) -> None:
        """Let a driver take the run on from a midnight. `advance` then stops after each refresh.

        This call runs until the platform knows all that it will know at the next request.
        """
        self._driver, timed = driver, "refresh" in self._agenda.wakes
        self._agenda.run(self._steps(), self._agenda.now, after="refresh" if timed else "morning")
        if not timed and self._served % (self.scenario.feed.refresh_requests or 1) == 0:
            self.advance()

    def fork(self, serving: str | Router, waiting: Iterable[str] = ()) -> Self:
        """A copy in which another of the policies takes over. This one can run on, undisturbed."""
        router = SinglePolicy(serving) if isinstance(serving, str) else serving
        kept = {name: self.policies[name] for name in (*router.serving, *waiting)}
        trimmed = copy.copy(self)
        trimmed.policies, trimmed.router = kept, router
        try:
            fork = copy.deepcopy(trimmed)
        except TypeError as error:  # Only a plug-in can hold what cannot be copied.
            raise PluginError(
                f"The run of {', '.join(kept)} cannot be copied in mid-run: {error}. A plug-in "
                "must keep files, locks and generators out of self."
            ) from None
        fork._keep_records()
        return fork

    def _present(self) -> list[Policy]:
        return [*self.policies.values(), *([] if self._warming is None else [self._warming])]

    def _keep_records(self) -> None:
        """Let the platform keep only what the policies that are left will read."""
        self.platform.personal = any(is_personal(policy.settings) for policy in self._present())
        self.platform.learning = any(policy.learners for policy in self._present())
        self.platform.catalogue.keep_only([policy.counts for policy in self._present()])

    def change(self, scenario: Scenario) -> None:
        """Go on under a scenario that differs only in live settings, or in its future changes."""
        self.scenario = scenario = self._driver.adjust(scenario) if self._driver else scenario
        self.world.change(scenario)
        for name, policy in self.policies.items():
            policy.change(scenario.policies[name])

    def record(self) -> Record:
        return self.recorder.record(self.serving, self.seed)

    def _steps(self) -> dict[str, Step]:
        """The processes, in the order in which they act at one instant."""
        steps: dict[str, Step] = {"evening": self._evening, "morning": self._morning}
        if self.scenario.feed.refresh_minutes:
            steps["refresh"] = self._timed_refresh
        return steps | {"traffic": self._traffic}

    def _morning(self, now: int) -> int:
        if self.day == 0 and self._warming is not None:
            self._warming, self._served, self._schedule.next_id = None, 0, 0
            self._keep_records()
        if any(change.day == self.day for change in self.scenario.changes):
            self.change(self.scenario.on_day(self.day))
        check = partial(check_traffic, self.scenario, self.day)
        visits = self.world.begin_day(self.day, self._asks_topics, check)
        self._schedule.add(visits)
        self.recorder.begin_day()
        if len(self._visit_counts) < len(self.world.users):
            self._visit_counts = np.zeros(2 * len(self.world.users), np.int64)
        if self.scenario.requests and not (
            self.world.users.habit.any() or "signups" in self.scenario.switched_on()
        ):
            self._give_up("every user has left")
        return now + TICKS_PER_DAY

    def _asks_topics(self, users: Ints) -> Bools:
        if self._warming is not None:
            return np.full(len(users), self._warming.asks_topics)
        return self.router.asks_topics(self.policies, users)

    def _evening(self, now: int) -> int:
        self.world.end_day(self.day)
        self.recorder.close_day(self.day + 1, self.serving)
        return now + TICKS_PER_DAY

    def _timed_refresh(self, now: int) -> int:
        self._refresh(now / TICKS_PER_DAY)
        minutes = self.scenario.feed.refresh_minutes or 0
        return now + round(minutes * TICKS_PER_DAY / MINUTES_PER_DAY)

    def _traffic(self, now: int) -> int:
        """Serve all requests before the next event, since nothing that policies know changes."""
        until, schedule, feed = self._agenda.next_event, self._schedule, self.scenario.feed
        every = None if feed.refresh_minutes else feed.refresh_requests or 1
        due = schedule.due_before(until / TICKS_PER_DAY)
        last = self.scenario.requests if self.day >= 0 else None
        block, plain = self._most_at_once(), every and self._is_plain()
        while due:
            count = min(due, block, last - self._served if last else due)
            refresh_is_due = every and not (self._served % every or self._refreshed)
            if plain and every and refresh_is_due:
                visits = self._serve_plainly(count, every)
                due, self._served = due - len(visits), self._served + len(visits)
            else:
                count = min(count, every - self._served % every) if every else count
                visits = self.world.still_coming(schedule.upcoming(count))
                if refresh_is_due and len(visits.id):
                    self._refresh(float(visits.time_days[0]))
                    self._refreshed = True
                    if self._agenda.stopped:
                        return now
                schedule.skip(count)
                due -= count
                if not len(visits.id):
                    continue
                self._served += self._serve(visits)
                self._refreshed = False
            if self._served == last:
                end = float(np.nextafter(visits.time_days[-1], np.inf))
                self.recorder.close_day(end, self.serving)
                self.finished = True
                self._agenda.stop()
                break
        return until

    def _is_plain(self) -> bool:
        """Agents and most observers look into the policy, so they get each refresh as it comes.

        So does a log of random slots, whose propensities depend on each refresh's scores.
        """
        slots = self.serving.ranker.random_slot_share
        watched = any(slots or not isinstance(each, LogWriter) for each in self.observers)
        alone = type(self.router) is SinglePolicy and not (watched or self._driver)
        records = self.platform.personal or self.platform.learning
        return alone and not records and is_plain(self.scenario, self.serving)

    def _serve_plainly(self, most: int, every: int) -> Visits:
        """Refresh, and serve up to so many requests, with the refreshes among them."""
        visits = self._schedule.upcoming(most)
        self._refresh(visits.time_days.item(0))
        requests = self.platform.receive(
            visits.id, visits.user, visits.time_days, visits.policy_key
        )
        if not (found := plain_slates(self.serving, self.world, visits, requests, every)):
            self._serve(visits := self._schedule.take(min(most, every)))
            return visits
        slates, refreshed = found
        visits, requests = self._schedule.take(len(slates)), requests[: len(slates)]
        served, chances = self._show(visits, requests, slates)
        self.recorder.observe(served, chances)
        if refreshed:
            self._late.add(served[:refreshed])
            self._refresh(visits.time_days.item(refreshed))
        self._late.add(served[refreshed:])
        return visits

    def _refresh(self, now: float) -> None:
        """The one moment at which the platform, and so every policy, learns anything shared."""
        catalogue = self.platform.catalogue
        catalogue.move_to(now)
        self.world.report(now, catalogue)
        closed = self._late.release(now)
        for served in closed:
            self.platform.settle(served)
        catalogue.refit()

        feedback, policies = None, self._present()
        if closed and self.platform.learning:
            feedback = Feedback.of(Served.join(closed), self.platform.layout.attention)
        for policy in policies:
            policy.refresh(feedback)
        if self._driver:
            self._agenda.stop()

    def _serve(self, visits: Visits) -> int:
        """A user's second request waits for a later round, so that their history is current.

        Returns how many of the requests were made.
        """
        ends: list[int] = []
        if len(visits.id) > 1 and (self.world.remembers or self._serves_personally()):
            order, ends = in_rounds(visits.user, self._visit_counts)
        if len(ends) < 2:
            served, chances = self._serve_round(visits)
        else:
            visits = visits.take(order)
            coming = (self.world.still_coming(visits[a:b]) for a, b in pairwise([0, *ends]))
            parts = [self._serve_round(some) for some in coming if len(some.id)]
            served = Served.join([served for served, _ in parts])
            in_time = served.requests.id.argsort()
            chances = TrueChances.join([chances for _, chances in parts])
            served, chances = served.take(in_time), chances.take(in_time)
        self._late.add(served)
        for policy in self._present() if self.platform.learning else ():
            policy.note_shown(served.slates)
        self.recorder.observe(served, chances)
        return len(chances.best_clicks)

    def _all_serving(self) -> list[Policy]:
        if self._warming is not None:
            return [self._warming]
        return [self.policies[name] for name in self.router.serving]

    def _serves_personally(self) -> bool:
        return any(is_personal(policy.settings) for policy in self._all_serving())

    def _most_at_once(self) -> int:
        if not any(policy.eligibility for policy in self._all_serving()):
            return self._block
        items = len(self.world.items.live) or len(self.world.items)  # None is live at first.
        return min(self._block, 1 + SCREENED_AT_ONCE // (items + 1))

    def _serve_round(self, visits: Visits) -> tuple[Served, TrueChances]:
        requests = self.platform.receive(
            visits.id, visits.user, visits.time_days, visits.policy_key
        )
        if self._warming is None:
            requests, slates = self.router.serve(self.policies, requests)
        else:
            slates = self._warming.serve(requests := self._warming.screen(requests))
        return self._show(visits, requests, slates)

    def _show(
        self, visits: Visits, requests: Requests, slates: Slates
    ) -> tuple[Served, TrueChances]:
        round_ = self.world.respond(visits, requests, slates.item)
        reactions, chances = round_.reactions, round_.chances
        if round_.depth is not None:
            slates, unreached = slates.cut_at(round_.depth)
            if self._warming is None:
                self.router.take_back(self.policies, requests, unreached)
            else:
                self._warming.take_back(unreached)
        for observer in self.observers if self._warming is None else ():
            propensities = partial(self.router.propensities, self.policies, requests, slates)
            run = self.scenario, self.world, self.platform, self.recorder, self.serving
            observer.observe(ServedRound(requests, slates, reactions, chances, *run, propensities))
        return self.platform.log(requests, slates, reactions, self.serving.counts), chances

    def _give_up(self, reason: str) -> None:
        served = self._served if self.day >= 0 else 0
        raise FeedsimError(
            f"Only {served:,} of {self.scenario.requests:,} requests came, and {reason}. End the "
            "run by days instead."
        )
