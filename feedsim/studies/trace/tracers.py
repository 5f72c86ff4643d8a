"""Observers that follow one item or one user through a run, and write down its story."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from feedsim.arrays import EMPTY, Floats
from feedsim.engine.branches import arms_of, branch
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Source
from feedsim.kernels.tally import SHOWN, WHILE_NEW
from feedsim.metrics.period import tier_progress
from feedsim.policies.policy import Policy
from feedsim.policies.pools.tiered import Standing
from feedsim.runner.task import Run, Task
from feedsim.studies.tasks import run_and_record
from feedsim.world.mechanisms.retention import Retention
from feedsim.world.mechanisms.topics import Topics

_FAVOURITE_TOPICS = 3
_PLACED_BY = {
    Source.RANKER: "the ranker",
    Source.POOL: "the pool",
    Source.EPSILON: "a random slot",
    Source.RANDOM: "a random slate",
    Source.NEWCOMER: "the newcomers' ladder",
    Source.FRESH: "the fresh pool",
}


@dataclass(frozen=True, order=True)
class Event:
    time_days: float
    text: str


@dataclass(frozen=True)
class Story:
    """What happened to an item or a user under one policy."""

    start_day: int
    """The day on which the policy took over from the baseline."""
    impressions: int
    clicks: int
    events: list[Event]
    daily: list[dict[str, Any]]
    """A row for each day on which the item was live, or on which the user came."""


def run_traced(kind: type["Tracer"], number: int, task: Task) -> dict[str, Run]:
    """Run the task's policies with a tracer, and add "about" and "story" to each run."""

    def finish(name: str, simulation: Simulation) -> Run:
        run, (tracer,) = run_and_record(task, simulation), simulation.observers
        assert isinstance(tracer, Tracer)
        start_day = 0 if name == task.scenario.baseline_name else task.scenario.start_day(name)
        story = tracer.story(simulation, start_day)
        return run | {"about": tracer.about(simulation), "story": story}

    arms = arms_of(task.scenario, task.names)
    return branch(task.scenario, task.seed, arms, finish, [kind(number)], task.add_work)


class Tracer(ABC):
    """An observer that keeps daily sums and a few moments, so that a busy item costs no memory."""

    def __init__(self, number: int) -> None:
        self.id = number
        self.days: dict[int, dict[str, Any]] = {}
        self._moments: dict[object, Event] = {}

    @abstractmethod
    def observe(self, round_: ServedRound) -> None: ...

    @abstractmethod
    def about(self, simulation: Simulation) -> str:
        """Return the hidden truth about the subject, or "" if it never existed in this run."""

    @abstractmethod
    def _from_records(self, simulation: Simulation) -> list[Event]:
        """Return the events that can be read from the finished run's records."""

    def story(self, simulation: Simulation, start_day: int) -> Story:
        events = [*self._from_records(simulation), *self._moments.values()]
        events.sort(key=lambda event: event.time_days)
        daily = list(self.days.values())
        impressions, clicks = (sum(day[key] for day in daily) for key in ("impressions", "clicks"))
        return Story(start_day, impressions, clicks, events, daily)

    def _note(self, label: object, time_days: float, text: str) -> None:
        """Keep the earliest moment with this label. Rounds do not come in time order."""
        if label not in self._moments or time_days < self._moments[label].time_days:
            self._moments[label] = Event(float(time_days), text)


class ItemTracer(Tracer):
    """Notes which stages showed an item, what was believed of it, and what its gates decided."""

    def observe(self, round_: ServedRound) -> None:
        requests, slates, policy = round_.requests, round_.slates, round_.policy
        live = policy.items.id
        place = int(live.searchsorted(self.id))
        if place == len(live) or live[place] != self.id:
            return
        if round_.day not in self.days:
            believed = policy.estimate()
            true = round_.world.usual_ctr(live[place : place + 1], policy.items.now_days)
            self.days[round_.day] = {
                "day": round_.day,
                "impressions": 0,
                "pool_impressions": 0,
                "clicks": 0,
                "believed_ctr": None if believed is None else float(believed[place]),
                "true_ctr": float(true[0]),
            }
        today, shown = self.days[round_.day], slates.item == self.id
        today["impressions"] += int(shown.sum())
        today["pool_impressions"] += int((slates.source[shown] == Source.POOL.value).sum())
        today["clicks"] += int(round_.reactions.click[shown].sum())

        for source in map(Source, np.unique(slates.source[shown])):
            row, slot = np.argwhere(shown & (slates.source == source.value))[0]
            text = f"First shown by {_PLACED_BY[source]}, in slot {slot + 1}."
            self._note(("shown", source), requests.time_days[row], text)
        for row, _ in np.argwhere(shown & round_.reactions.click)[:1]:
            text = f"First click, from user {requests.user[row]}."
            self._note("click", requests.time_days[row], text)
        self._note_gates(policy)

    def _note_gates(self, policy: Policy) -> None:
        progress = tier_progress(policy)
        if progress is None or self.id >= len(progress):
            return
        passed, standing = int(progress.tier[self.id]), progress.standing[self.id]
        item = policy.items.with_ids(np.array([self.id]))
        now, clicks = item.now_days, "remembered clicks" if item.fades else "clicks"
        record = f"at {item.clicks[0]:,.0f} {clicks} in {item.impressions[0]:,} impressions"
        for tier in range(1, passed + 1):
            self._note(("passed", tier), now, f"Passed the gate of tier {tier}, {record}.")
        if standing == Standing.ELIMINATED:
            self._note("eliminated", now, f"Eliminated at tier {passed + 1}, {record}.")
        elif standing == Standing.GRADUATED:
            self._note("graduated", now, "Graduated from the pool.")

    def about(self, simulation: Simulation) -> str:
        items, scenario = simulation.world.items, simulation.scenario
        if not self._published(simulation):
            return ""
        text = f"Its true CTR at publication is {items.ctr[self.id]:.2%}"
        if scenario.dataset or getattr(scenario.items.ctr, "spread", None):
            text += f", better than {math.floor(100 * ndtr(items.quality[self.id]))}% of items"
        facts = [f"{text}."]
        if cast := simulation.world.cast:
            name = cast.item_names(np.array([self.id]))[0]
            facts.append(f"In the {cast.dataset} it is item {name}.")
        if scenario.creators:
            facts.append(f"Creator {items.creator[self.id]}.")
        if scenario.topics:
            facts.append(f"Topic {items.topic[self.id]}.")
        if scenario.signals:
            facts.append(f"{items.length_seconds[self.id]:,.0f} seconds long.")
        return " ".join(facts)

    def _published(self, simulation: Simulation) -> bool:
        items = simulation.world.items
        return self.id < len(items) and not math.isnan(items.published_day[self.id])

    def _from_records(self, simulation: Simulation) -> list[Event]:
        items, ledger = simulation.world.items, simulation.recorder.items
        if not self._published(simulation):
            return []
        if self.id < simulation.scenario.items.starting or items.published_day[self.id] < 0:
            earlier = ledger.history[self.id] + ledger.before_run[self.id, SHOWN]
            text = f"In the catalogue from the start, with {earlier:,} earlier impressions."
            events = [Event(0.0, text)]
        else:
            events = [Event(float(items.published_day[self.id]), "Published.")]
            events += self._end_of_newness(simulation)
        for count in np.unique(ledger.milestones[:-2]):
            if 0 <= (day := ledger.reached(count)[self.id]) < math.inf:
                events.append(Event(float(day), f"Reached {count:,} impressions."))
        if 0 <= (day := ledger.found_day[self.id]) < math.inf:
            text = f"Had won {ledger.milestones[-2]:,} impressions by its score."
            events.append(Event(float(day), text))
        if not math.isnan(day := items.retired_day[self.id]):
            events.append(Event(float(day), "Retired."))
        progress = tier_progress(simulation.serving)
        if progress is not None and Standing.TESTING in progress.standing[self.id : self.id + 1]:
            text = f"Never got a verdict at tier {progress.tier[self.id] + 1}: it was still queued."
            events.append(Event(float(np.fmin(day, simulation.day)), text))
        return events

    def _end_of_newness(self, simulation: Simulation) -> list[Event]:
        ledger, settings = simulation.recorder.items, simulation.scenario.metrics
        day, seen = float(ledger.new_until[self.id]), ledger.counts[self.id, WHILE_NEW]
        if day >= simulation.day or simulation.world.items.retired_day[self.id] < day:
            return []
        verdict = ": starved" if seen < settings.starved_impressions else ""
        age = f"{settings.new_item_days:g} days old"
        return [Event(day, f"Turned {age} with {seen:,} impressions{verdict}.")]


class UserTracer(Tracer):
    """Notes what a user was shown, what they did, and whether they stayed."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._last_on_ladder = math.inf

    def observe(self, round_: ServedRound) -> None:
        requests, slates = round_.requests, round_.slates
        rows = requests.user == self.id
        if not rows.any():
            return
        requests, slates, click = requests[rows], slates[rows], round_.reactions.click[rows]
        shown, topics = slates.item != EMPTY, round_.scenario.topics
        empty = {"day": round_.day, "requests": 0, "impressions": 0, "clicks": 0}
        today = self.days.setdefault(round_.day, empty)
        today["requests"] += len(requests)
        today["impressions"] += int(shown.sum())
        today["clicks"] += int(click.sum())
        if topics:
            topic = round_.world.items.topic[slates.item[shown]]
            counts = np.bincount(topic, minlength=topics.count)
            today["topics"] = (counts + today.get("topics", 0)).tolist()

        now = float(requests.time_days[0])
        self._note("visit", now, "First visit.")
        for row, slot in np.argwhere(click)[:1]:
            text = f"First click, on item {slates.item[row, slot]} in slot {slot + 1}."
            self._note("click", requests.time_days[row], text)
        if (slates.source[shown] == Source.NEWCOMER.value).any():
            self._note("ladder", now, "Served by the newcomers' ladder.")
            self._last_on_ladder = now
        elif now > self._last_on_ladder and (slates.source[shown] == Source.RANKER.value).any():
            seen = round_.platform.audience.impressions[self.id]
            self._note("hand-over", now, f"Handed over to the ranker after {seen:,} items.")

    def about(self, simulation: Simulation) -> str:
        users, scenario = simulation.world.users, simulation.scenario
        if self.id >= len(users):
            return ""
        rate = scenario.users.visits_per_day * users.activity[self.id]
        facts = [f"Their usual rate is {rate:,.2f} visits a day."]
        if scenario.profiles:
            profile = simulation.platform.audience.profile[self.id]
            facts.append("Region {}, device {}, age band {}.".format(*profile))
        tastes = simulation.world.mechanisms.get("topics")
        if cast := simulation.world.cast:
            user = np.array([self.id])
            facts.append(f"In the {cast.dataset} they are user {cast.user_names(user)[0]}.")
            if (real := cast.tastes(user)) is not None:
                facts.append(f"They like {_favourites(real[0])}.")
        elif isinstance(tastes, Topics) and not scenario.drift:
            facts.append(f"They like {_favourites(tastes.tastes[self.id])}.")
        return " ".join(facts)

    def _from_records(self, simulation: Simulation) -> list[Event]:
        world, events = simulation.world, list[Event]()
        if self.id >= len(world.users):
            return events
        joined, gone = float(world.users.signup_day[self.id]), not world.users.habit[self.id]
        if joined == math.inf:
            return [Event(0.0, "Never signed up: this feed drew too few people to reach them.")]
        if gone and not self.days and joined < 0:
            return [Event(0.0, "Had left before day 0.")]
        if gone and not self.days:
            return [Event(joined, "Was asked to pick topics, and gave up signing up.")]
        if joined >= 0:
            picked = np.flatnonzero(simulation.platform.audience.picked[self.id])
            picks = f", and picked topics {', '.join(map(str, picked))}" if len(picked) else ""
            events.append(Event(joined, f"Signed up{picks}."))
        end = max(self.days, default=0) + 1.0
        if gone and isinstance(retention := world.mechanisms.get("retention"), Retention):
            enjoyed = retention.satisfaction(np.array([self.id]))[0]
            text = f"Left for good, having enjoyed {enjoyed:.0%} of what they expected."
            events.append(Event(end, text))
        elif gone:
            events.append(Event(end, "Left for good."))
        tastes = world.mechanisms.get("topics")
        has_drifted = simulation.scenario.drift and self.days and not world.cast
        if has_drifted and isinstance(tastes, Topics):
            text = f"In the end they like {_favourites(tastes.tastes[self.id])}."
            events.append(Event(end, text))
        return events


def _favourites(taste: Floats) -> str:
    if not np.ptp(taste):
        return "all topics alike"
    best = np.argsort(-taste, kind="stable")[:_FAVOURITE_TOPICS]
    return "topics " + ", ".join(f"{topic} (×{taste[topic]:.1f})" for topic in best) + " most"
