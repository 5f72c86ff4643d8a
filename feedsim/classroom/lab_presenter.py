"""The lab on the page: curves above, and for each world a few large numbers and its wall."""

import math

import numpy as np

from feedsim.classroom.charts import Chart, Curves
from feedsim.classroom.commands import Command
from feedsim.classroom.lab import Lab
from feedsim.classroom.lanes import Lane
from feedsim.classroom.presenter import Presenter, State
from feedsim.classroom.sliders import steered_first
from feedsim.classroom.wall import Wall, snapshot_of
from feedsim.measures import MetricSpec
from feedsim.metrics.record import Values
from feedsim.report.colours import colours, policy_colours
from feedsim.report.headline import headline
from feedsim.report.numbers import number
from feedsim.scenario.limits import expected_days
from feedsim.scenario.scenario import Scenario

MOST_CURVES = 4
_READ_AS_TOTALS = {"regret", "gems_found", "good_items_killed", "poor_items_promoted"}
"""One day holds too few cases of these to say much."""
_NEEDS_THE_TRUTH = _READ_AS_TOTALS | {"gems_found_share", "estimate_error"}


class LabPresenter(Presenter[Lab]):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(Lab(scenario), truth=True)
        self._metrics = headline(scenario)[:MOST_CURVES]
        self._totals = self._metrics[0].name in _READ_AS_TOTALS
        self._curves = [Curves(f"curves_{n}", m.unit, "day") for n, m in enumerate(self._metrics)]
        self._wall = Wall()

    @property
    def charts(self) -> list[Chart]:
        return [*self._curves, self._wall]

    def layout(self) -> State:
        scenario = self.activity.scenario
        shown = [lane.policy for lane in self.activity.lanes]
        return {
            "game": False,
            "metrics": self._metrics,
            "needs_the_truth": _NEEDS_THE_TRUTH,
            "can_rescue": bool(scenario.days),
            "suggested": next(
                (name for name in steered_first(scenario) if name not in shown), shown[-1]
            ),
            "audience": scenario.metrics.audience_impressions,
            "new_items": scenario.takes_new_items,
        }

    def obey(self, command: Command) -> None:
        match command.action:
            case "step":
                self.activity.step()
            case "rescue":
                self.activity.rescue(command.among(self.policies))
            case "totals":
                self._totals = command.on
            case _:
                super().obey(command)

    def draw(self) -> State:
        lab = self.activity
        lanes, scenario = lab.lanes, lab.scenario
        worlds = [lab.shown_for(lane) for lane in lanes]
        end = scenario.days or max(math.ceil(expected_days(scenario)), lab.day)
        usual = policy_colours(scenario)
        own = {lane.name: usual[lane.name] for lane in lanes if lane.name in usual}
        palette = list(colours([lane.name for lane in lanes], own).values())
        marks = {
            lane.start_day: c for lane, c in zip(lanes, palette, strict=True) if lane.start_day
        }
        for metric, curves in zip(self._metrics, self._curves, strict=True):
            series = [[day.get(metric.name) for day in self._days(world)] for world in worlds]
            series = [[] if self._hides(metric) else values for values in series]
            curves.draw([np.array(values, float) for values in series], palette, end, marks)
        snapshots = [
            snapshot_of(world.simulation) if world.simulation else None for world in worlds
        ]
        stride = self._wall.draw(scenario, snapshots, end, self.truth)

        in_force = lab.in_force()
        values = [slider.read(in_force) for slider in lab.sliders]
        return self._controls(values, [lane.policy for lane in lanes]) | {
            "clock": f"Day {lab.day:,}" + (f" of {scenario.days:,}" if scenario.days else ""),
            "totals": self._totals,
            "awaits_rescue": lab.awaits_rescue,
            "prompt": self._prompt(),
            "sample": f"(1 in {stride} drawn)" if stride > 1 else "",
            "cards": [
                self._card(lane)
                | {"colour": colour, "caption": snapshot and snapshot.caption(self.truth)}
                for lane, colour, snapshot in zip(lanes, palette, snapshots, strict=True)
            ],
        }

    def _hides(self, metric: MetricSpec) -> bool:
        return not self.truth and metric.name in _NEEDS_THE_TRUTH

    def _days(self, lane: Lane) -> list[Values]:
        return lane.so_far if self._totals else lane.daily

    def _card(self, lane: Lane) -> State:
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
            for m in self._metrics
        ]
        return {"name": lane.name, "note": note, "numbers": numbers}

    def _prompt(self) -> str:
        lab = self.activity
        if lab.awaits_rescue:
            return "What now? Choose a policy and rescue it, or play on."
        if lab.finished:
            return "The run is over. This was one world: try another seed."
        return "" if lab.day else "Make your prediction, then press Play."
