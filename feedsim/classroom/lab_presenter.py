"""The lab on the page: curves above, a few large numbers for each world, and one panel below."""

import math

import numpy as np

from feedsim.api.reports import describe_policy, number, policy_colours, unlike_colours
from feedsim.api.simulation import MetricSpec, Scenario, Values, expected_days
from feedsim.classroom.address import Address
from feedsim.classroom.charts import Chart, Curves
from feedsim.classroom.commands import MAY_RESTART, Command, chosen
from feedsim.classroom.estimates import estimates_state
from feedsim.classroom.lab import Lab
from feedsim.classroom.lanes import MOST_LANES, Lane
from feedsim.classroom.lesson import (
    READ_AS_TOTALS,
    healthy_policy,
    measures,
    opens_on_totals,
    steered_first,
)
from feedsim.classroom.loop import NODES, loop_state
from feedsim.classroom.presenter import Presenter, State
from feedsim.classroom.topics import Topics
from feedsim.classroom.wall import Wall, snapshot_of

_NEEDS_THE_TRUTH = READ_AS_TOTALS | {"gems_found_share", "estimate_error"}


class LabPresenter(Presenter[Lab]):
    def __init__(self, scenario: Scenario) -> None:
        self.metrics = measures(scenario)
        self.views = _views(scenario, self.metrics)
        self._curves = [Curves(f"curves_{n}", m.unit, "day") for n, m in enumerate(self.metrics)]
        self._wall, self._topics = Wall(), Topics()
        super().__init__(scenario)

    @property
    def charts(self) -> list[Chart]:
        return [*self._curves, *[self._topics] * ("topics" in self.views), self._wall]

    @property
    def elapsed(self) -> int:
        return self.activity.day

    @property
    def columns(self) -> int:
        return len(self.activity.lanes)

    def open(self, address: Address) -> None:
        lab = Lab(self._file, address)
        view = chosen(self.views, address.view)
        watched = _best_log(lab) if address.watch is None else address.watch
        self.watched = chosen(range(len(lab.lanes)), watched)
        self.activity, self.view, self.truth = lab, view, address.truth != 0
        self.totals = opens_on_totals(self._file) if address.totals is None else address.totals > 0

    def address(self) -> Address:
        shown = {"totals": int(self.totals), "view": self.views.index(self.view)}
        return super().address().model_copy(update=shown)

    def layout(self) -> State:
        scenario = self.activity.scenario
        return {
            "game": False,
            "metrics": self.metrics,
            "views": self.views,
            "nodes": NODES,
            "needs_the_truth": _NEEDS_THE_TRUTH,
            "can_rescue": bool(scenario.days),
            "suggested": _suggested(self.activity),
            "thresholds": scenario.metrics,
            "new_items": scenario.takes_new_items,
        }

    def _obey(self, command: Command) -> None:
        lab = self.activity
        match command.action:
            case "step":
                lab.step()
            case "rescue":
                self.watched = lab.rescue(chosen(self.policies, command.place))
            case "totals":
                self.totals = command.on
            case "view":
                self.view = chosen(self.views, command.place)
            case _:
                watched = lab.lanes[self.watched]
                super()._obey(command)
                if command.action in MAY_RESTART:
                    names = [lane.name for lane in lab.lanes]
                    self.watched = names.index(watched.name) if watched.name in names else 0

    def draw(self) -> State:
        lab = self.activity
        lanes, scenario = lab.lanes, lab.scenario
        worlds = [lab.shown_for(lane) for lane in lanes]
        end = scenario.days or max(math.ceil(expected_days(scenario)), lab.day)
        usual = policy_colours(scenario)
        palette = unlike_colours([usual[lane.policy] for lane in lanes])
        marks = {
            lane.start_day: c for lane, c in zip(lanes, palette, strict=True) if lane.start_day
        }
        for metric, curves in zip(self.metrics, self._curves, strict=True):
            series = [[day.get(metric.name) for day in self._days(world)] for world in worlds]
            series = [[] if self._hides(metric) else values for values in series]
            curves.draw([np.array(values, float) for values in series], palette, end, marks)

        state: State = self._controls([lane.policy for lane in lanes]) | {
            "clock": f"Day {lab.day:,}" + (f" of {scenario.days:,}" if scenario.days else ""),
            "totals": self.totals,
            "view": self.view,
            "awaits_rescue": lab.awaits_rescue,
            "prompt": self._prompt(),
            "descriptions": [describe_policy(scenario, name) for name in self.policies],
            "cards": [self._card(*each) for each in zip(lanes, palette, strict=True)],
        }
        if self.view == "loop":
            state["loop"] = loop_state(scenario, lanes, worlds, self.watched, self.truth)
        elif self.view == "topics":
            self._topics.draw([world.topics for world in worlds], palette)
        elif self.view == "estimates":
            state["estimates"] = estimates_state(scenario, lanes[self.watched], self.truth)
        else:
            snapshots = [snapshot_of(w.simulation) if w.simulation else None for w in worlds]
            stride = self._wall.draw(scenario, snapshots, end, self.truth)
            state["sample"] = f"(1 in {stride} drawn)" if stride > 1 else ""
            for card, snapshot in zip(state["cards"], snapshots, strict=True):
                card["caption"] = snapshot and snapshot.caption(self.truth)
        return state

    def _hides(self, metric: MetricSpec) -> bool:
        return not self.truth and metric.name in _NEEDS_THE_TRUTH

    def _days(self, lane: Lane) -> list[Values]:
        return lane.so_far if self.totals else lane.daily

    def _card(self, lane: Lane, colour: str) -> State:
        lab = self.activity
        world = lab.shown_for(lane)
        latest = (self._days(world) or [{}])[-1]
        if world.day < lab.day and not world.finished:
            note = f"catching up: day {world.day:,}"
        elif lane.start_day:
            note = f"{'rescue' if lane.rescued else 'takes over'} on day {lane.start_day:,}"
        elif lane is lab.lanes[0]:
            note = "not rescued" if any(other.rescued for other in lab.lanes) else "baseline"
        else:
            note = "from day 0"
        numbers = [
            [m.label, "?" if self._hides(m) else number(latest.get(m.name), m.unit)]
            for m in self.metrics
        ]
        policy = self.policies.index(lane.policy)
        return {
            "name": lane.name,
            "policy": policy,
            "colour": colour,
            "note": note,
            "numbers": numbers,
        }

    def _prompt(self) -> str:
        lab = self.activity
        if lab.awaits_rescue:
            return "What now? Choose a policy and rescue it, or play on."
        if lab.awaits_reset:
            return "The run is over, so the slider's new value waits for Reset."
        if lab.finished:
            return "The run is over. This was one world: try another seed."
        if self._left:
            return f"Back at day 0. Undo returns to day {self._left:,}."
        return "" if lab.day else "Make your prediction, then press Play."


def _views(scenario: Scenario, metrics: list[MetricSpec]) -> list[str]:
    """The panels that suit the scenario. The page opens on the first."""
    about_topics = any(metric.name == "topic_entropy" for metric in metrics)
    suits = {
        "loop": healthy_policy(scenario),
        "estimates": scenario.offline,
        "topics": about_topics and scenario.users.initial,
        "items": True,
    }
    return [view for view, suited in suits.items() if suited]


def _suggested(lab: Lab) -> str:
    """A policy that a rescue can add, or else one that it can bring forward."""
    starts = {lane.policy: lane.start_day for lane in lab.lanes}
    names = steered_first(lab.scenario)
    absent = [name for name in names if name not in starts and len(starts) < MOST_LANES]
    return [*absent, *filter(starts.get, names), lab.lanes[-1].policy][0]


def _best_log(lab: Lab) -> int:
    """The place of the log with the most random traffic, or else the baseline's."""
    scenario = lab.scenario
    shares = [
        scenario.policies[lane.policy].random_traffic if lane.targets(scenario) else -1
        for lane in lab.lanes
    ]
    return shares.index(max(shares))
