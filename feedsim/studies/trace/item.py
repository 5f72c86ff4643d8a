"""An item's diary: who showed it, what was believed of it, and what its gates decided."""

import math

import numpy as np
from scipy.special import ndtr

from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Source
from feedsim.kernels.tally import SHOWN, WHILE_NEW
from feedsim.metrics.period import tier_progress
from feedsim.policies.policy import Policy
from feedsim.policies.pools.tiered import Standing
from feedsim.studies.trace.result import Event
from feedsim.studies.trace.tracer import Tracer

_PLACED_BY = {
    Source.RANKER: "the ranker",
    Source.POOL: "the pool",
    Source.EPSILON: "a random slot",
    Source.RANDOM: "a random slate",
    Source.NEWCOMER: "the newcomers' ladder",
    Source.FRESH: "the fresh pool",
}


class ItemTracer(Tracer):
    def observe(self, round_: ServedRound) -> None:
        requests, slates = round_.requests, round_.slates
        policy = round_.policy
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
        self._note_verdicts(policy)

    def _note_verdicts(self, policy: Policy) -> None:
        progress = tier_progress(policy)
        if progress is None or self.id >= len(progress):
            return
        passed, standing = int(progress.tier[self.id]), progress.standing[self.id]
        item = policy.items.with_ids(np.array([self.id]))
        now, kept = item.now_days, "remembered " * item.fades
        record = f"at {item.clicks[0]:,.0f} {kept}clicks in {item.impressions[0]:,} impressions"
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
        cast = simulation.world.cast
        name = cast and cast.item_names(np.array([self.id]))[0]
        facts = [
            (cast, f"In the {cast and cast.dataset} it is item {name}."),
            (scenario.creators, f"Creator {items.creator[self.id]}."),
            (scenario.topics, f"Topic {items.topic[self.id]}."),
            (scenario.signals, f"{items.length_seconds[self.id]:,.0f} seconds long."),
        ]
        return " ".join([f"{text}.", *(fact for mechanism, fact in facts if mechanism)])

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
            events += self._coming_of_age(simulation)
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

    def _coming_of_age(self, simulation: Simulation) -> list[Event]:
        ledger, settings = simulation.recorder.items, simulation.scenario.metrics
        day, seen = float(ledger.new_until[self.id]), ledger.counts[self.id, WHILE_NEW]
        if day >= simulation.day or simulation.world.items.retired_day[self.id] < day:
            return []
        verdict = ": starved" if seen < settings.starved_impressions else ""
        age = f"{settings.new_item_days:g} days old"
        return [Event(day, f"Turned {age} with {seen:,} impressions{verdict}.")]
