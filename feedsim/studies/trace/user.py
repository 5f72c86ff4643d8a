"""A user's diary: what they were shown, what they did, and whether they stayed."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Floats
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Source
from feedsim.studies.trace.result import Event
from feedsim.studies.trace.tracer import Tracer
from feedsim.world.mechanisms.retention import Retention
from feedsim.world.mechanisms.topics import Topics

_FAVOURITES = 3


class UserTracer(Tracer):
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
        if gone and isinstance(retention := world.mechanisms.get("retention"), Retention):
            enjoyed = retention.satisfaction(np.array([self.id]))[0]
            text = f"Left for good, having enjoyed {enjoyed:.0%} of what they expected."
            events.append(Event(max(self.days) + 1.0, text))
        elif gone:
            events.append(Event(max(self.days) + 1.0, "Left for good."))
        tastes = world.mechanisms.get("topics")
        if (
            isinstance(tastes, Topics)
            and simulation.scenario.drift
            and self.days
            and not world.cast
        ):
            text = f"In the end they like {_favourites(tastes.tastes[self.id])}."
            events.append(Event(max(self.days) + 1.0, text))
        return events


def _favourites(taste: Floats) -> str:
    if not np.ptp(taste):
        return "all topics alike"
    best = np.argsort(-taste, kind="stable")[:_FAVOURITES]
    return "topics " + ", ".join(f"{topic} (×{taste[topic]:.1f})" for topic in best) + " most"
