"""The lab's page: curves above, a card of numbers for each world, and one panel below."""

import math
from collections.abc import Sequence

import numpy as np

from feedsim.api.arrays import Floats
from feedsim.api.reports import MUTED, counted, describe_policy, difference, number
from feedsim.api.scenario import Scenario, expected_days
from feedsim.api.simulation import MetricSpec
from feedsim.api.statistics import differences, interval, signs_of
from feedsim.classroom import cliff, lesson, loop, panels
from feedsim.classroom.audience import audience_state
from feedsim.classroom.charts import Curves, Line
from feedsim.classroom.lab import Lab, Lane
from feedsim.classroom.presenter import Column, Presenter
from feedsim.classroom.protocol import (
    MOST_COLUMNS,
    MOST_TRIED,
    RESTARTING_ACTIONS,
    UNDOABLE_ACTIONS,
    Address,
    Command,
    State,
    pick,
)
from feedsim.classroom.replays import CHECKED_SEEDS, Arm, Replays
from feedsim.classroom.runs import Shelf
from feedsim.classroom.truth import HIDDEN, WEEK, Seen, is_knowable, mean_of

_VIEW_LABELS = {
    "loop": "Loop",
    "cliff": "Rescue day",
    "audience": "Who saw it",
    "estimates": "Estimates",
    "topics": "Topics",
    "items": "Items",
}
_PILING_UP = {
    "impressions", "clicks", "requests", "signups", "items_published", "watch_hours",
    "daily_active_users", "discoverable_corpus",
}  # fmt: skip
"""Metrics whose totals grow so far beyond their gaps that they are drawn against the baseline's."""
_MARKS = {1: "▲", 0: loop.NO_CLEAR_GAP, -1: "▼"}
_LONG_RUN_DAYS = 100
"""A longer run plays faster, and its curves are smoothed, or their noise would fill the chart."""


class LabPresenter(Presenter[Lab]):
    """Shows a lab, and makes the runs to compare it with: uncut, or on other seeds or days."""

    def __init__(self, scenario: Scenario, shelf: Shelf | None = None) -> None:
        self.metrics = lesson.shown_metrics(scenario)
        self.views = _views(scenario, self.metrics)
        self._shelf, self._healthy = shelf or Shelf(), lesson.healthy_policy(scenario)
        self._is_long = expected_days(scenario) > _LONG_RUN_DAYS
        self._nodes, self._arrows = loop.diagram(scenario)
        self._curves = [Curves(f"curves_{n}", m.unit, "day") for n, m in enumerate(self.metrics)]
        self._wall, self._topics = panels.Wall(), panels.Topics()
        lower = [self._topics, self._wall] if "topics" in self.views else [self._wall]
        self.charts = [*self._curves, *lower]
        self._described: Scenario | None = None
        self._descriptions: list[str] = []
        super().__init__(scenario)

    @property
    def elapsed(self) -> int:
        return self.activity.day

    @property
    def columns(self) -> list[Column]:
        return [(lane.policy, lane.start_day) for lane in self.activity.lanes]

    @property
    def busy(self) -> bool:
        return any(lab.busy for lab in self._labs()) or bool(self._replays.missing)

    def work(self) -> None:
        next((lab for lab in self._labs() if lab.busy), self._replays).work()
        self._plan()

    def open(self, address: Address) -> None:
        lab, view = Lab(self._original, address, self._shelf), pick(self.views, address.view)
        watched = _lane_to_watch(lab) if address.watch is None else address.watch
        self.watched = pick(range(len(lab.lanes)), watched)
        self.activity, self.view, self.truth = lab, view, address.truth != 0
        asked = address.totals
        self.totals = lesson.opens_on_totals(self._original) if asked is None else asked > 0
        self.more_seeds = bool(address.more_seeds)
        self._uncut: Lab | None = None
        self._replays = Replays(lab.setup, self._shelf)
        self._recolour(address.colours)
        self._plan()

    def obey(self, command: Command) -> None:
        if command.action in (*UNDOABLE_ACTIONS, "revisit"):
            for lab in self._labs():
                lab.shelve()
        super().obey(command)
        self._plan()

    def address(self) -> Address:
        shown = {"totals": int(self.totals), "view": self.views.index(self.view)}
        return super().address().model_copy(update=shown | {"more_seeds": int(self.more_seeds)})

    def layout(self) -> State:
        lab = self.activity
        switches = [slider for slider in lab.sliders if slider.cuts_loop and "loop" in self.views]
        return {
            "metrics": self.metrics,
            # These sliders stand above the lower panel, which is about them.
            "steering": [*filter(None, [lab.rescue_slider]), *switches],
            "views": {view: _VIEW_LABELS[view] for view in self.views},
            "nodes": self._nodes,
            "arrows": self._arrows,
            "is_knowable": is_knowable,
            "suggested": _suggested_rescue(lab),
            "other_seeds": CHECKED_SEEDS - 1,
            "is_long": self._is_long,
        }

    def draw(self) -> State:
        lab, scenario = self.activity, self.activity.scenario
        worlds, checked = self._seen(lab), self._on_all_seeds()
        last_day = scenario.days or max(math.ceil(expected_days(scenario)), lab.day)
        may_check = lab.finished or (self.view == "cliff" and bool(lab.tried))
        state: State = self._controls() | {
            "clock": f"Day {lab.day:,}" + (f" of {scenario.days:,}" if scenario.days else ""),
            "totals": self.totals,
            "view": self.view,
            "awaits_rescue": lab.awaits_rescue,
            "offers_seeds": may_check and not self.more_seeds,
            "prompt": self._prompt(),
            "descriptions": self._describe(scenario),
            "remarks": self._draw_curves(worlds, last_day),
            "cards": self._cards(checked or [[world] for world in worlds]),
        }
        for slider, shown in zip(lab.sliders, state["sliders"], strict=True):
            moves = (
                f"{('on' if value else 'off') if slider.is_switch else f'{value:g}'} from day {day}"
                for day, value in list(lab.moves_of(slider).items())[-2:]
            )
            shown["note"] = shown["note"] or ", ".join(moves)

        watched = lab.lanes[self.watched]
        if self.view == "loop":
            state["loop"] = self._loop(checked or [[world] for world in worlds])
        elif self.view == "cliff":
            state["cliff"] = self._cliff()
        elif self.view == "audience":
            serving = [scenario.baseline_name if d and d >= lab.day else p for p, d in self._arms()]
            sums = {x.name: world.audience() for x, world in zip(lab.lanes, worlds, strict=True)}
            policies = [scenario.policies[name] for name in serving]
            state["audience"] = audience_state(sums, policies, self.watched)
        elif self.view == "topics":
            self._topics.draw([world.topics() for world in worlds], self.colours)
        elif self.view == "estimates":
            logs = bool(lab.setup.offline_targets(watched.policy, watched.start_day))
            state["estimates"] = panels.estimates_state(watched.name, worlds[self.watched], logs)
        else:
            snapshots = [world.items() for world in worlds]
            stride = self._wall.draw(scenario, snapshots, last_day)
            state["sample"] = f"(1 in {stride} drawn)" if stride > 1 else ""
            for card, snapshot in zip(state["cards"], snapshots, strict=True):
                card["caption"] = panels.wall_caption(snapshot) if snapshot else None
        return state

    def _apply(self, command: Command) -> None:
        lab = self.activity
        match command.action:
            case "step":
                lab.step()
            case "rescue":
                self.watched = lab.rescue(pick(self.policies, command.index))
            case "totals":
                self.totals = command.checked
            case "view":
                self.view = pick(self.views, command.index)
            case "more_seeds":
                self.more_seeds = True
            case "slide" if (slider := pick(lab.sliders, command.index)).moves_rescue:
                lab.slide(slider, command.value)
                self.watched = self.columns.index((slider.policy, round(command.value)))
                self.view = "cliff" if slider == lab.rescue_slider else self.view
            case _:
                watched, settings = lab.lanes[self.watched], lab.setup.past(lab.day + 1)
                super()._apply(command)
                if command.action in RESTARTING_ACTIONS:  # A restart may drop or move that lane.
                    names = [lane.name for lane in lab.lanes]
                    self.watched = names.index(watched.name) if watched.name in names else 0
                    # Other seeds take long, so another experiment has to ask for them again.
                    self.more_seeds &= lab.day > 0 and settings == lab.setup.past(lab.day + 1)

    # The runs for comparison.

    def _labs(self) -> list[Lab]:
        return [self.activity, *filter(None, [self._uncut])]

    def _arms(self) -> list[Arm]:
        return [(lane.policy, lane.start_day) for lane in self.activity.lanes]

    def _plan(self) -> None:
        """Bring the uncut lab and the wanted replays in line with the lab."""
        lab = self.activity
        if lab.cut_day is None:
            self._uncut = None
        else:
            address = lab.address_without_cut()
            if self._uncut and self._uncut.day < lab.day:
                self._uncut.day = lab.day
            if not self._uncut or self._uncut.address() != address:
                self._uncut = Lab(self._original, address, self._shelf)

        setup = self._replays.setup
        if (setup.key, setup.changes) != (lab.setup.key, lab.setup.changes):
            self._replays = Replays(lab.setup, self._shelf)
        for lane in lab.lanes:
            if lane.run and lane.finished:
                self._replays.offer(lane.run)
        arms = self._arms() if lab.finished and self.more_seeds else []
        if self.view == "cliff" and self._healthy and (rescues := self._rescues_by_day()):
            arms += [(self._healthy, 0), *rescues.values()]
        self._replays.want(arms, CHECKED_SEEDS if self.more_seeds else 1)

    def _rescues_by_day(self) -> dict[int, Arm]:
        """Return the days that were tried and, once the run is over, those of its like rescues."""
        lab = self.activity
        dragged = lab.rescue_slider and lab.rescue_slider.policy
        assert dragged
        rescues = {day: (dragged, day) for day in lab.tried}
        for policy, day in self._arms() if lab.finished else ():
            has_room = day in rescues or len(rescues) < MOST_TRIED
            if day and has_room and lab.acts_like(policy, dragged):
                rescues[day] = policy, day
        return rescues

    def _seen(self, lab: Lab) -> list[Seen]:
        return [Seen(lab.run_of(lane), self.truth) for lane in lab.lanes]

    def _replayed(self, arm: Arm) -> list[Seen]:
        """Return an arm's finished runs, in the order of their seeds."""
        seeds = range(CHECKED_SEEDS if self.more_seeds else 1)
        return [Seen(run, self.truth) for seed in seeds if (run := self._replays.get(seed, arm))]

    def _on_all_seeds(self) -> list[list[Seen]] | None:
        """Return each lane's runs on all the checked seeds, or None unless all are finished."""
        runs = [self._replayed(arm) for arm in self._arms()]
        complete = self.activity.finished and all(len(each) == CHECKED_SEEDS for each in runs)
        return runs if complete else None

    # The parts of the page.

    def _describe(self, scenario: Scenario) -> list[str]:
        """Return each policy's description, which is rewritten only when a setting changes."""
        if scenario is not self._described:
            self._descriptions = [
                describe_policy(scenario, p, contrast=True) for p in self.policies
            ]
            self._described = scenario
        return self._descriptions

    def _draw_curves(self, worlds: Sequence[Seen], last_day: int) -> list[str]:
        """Draw each metric's chart, and return the remarks for their captions."""
        lab, remarks = self.activity, []
        starts = [lane.start_day for lane in lab.lanes]
        marks = {day: MUTED for slider in lab.sliders for day in lab.moves_of(slider)}
        marks |= {day: colour for day, colour in zip(starts, self.colours, strict=True) if day}
        uncut = self._seen(self._uncut) if self._uncut else []
        uncut_starts = [max(day, lab.cut_day or 0) for day in starts]
        for metric, curves in zip(self.metrics, self._curves, strict=True):
            as_gain = self.totals and metric.name in _PILING_UP and not worlds[0].hidden
            smoothing = f"{WEEK}-day mean" if self._is_long and not self.totals else ""
            remarks.append(f"against {lab.lanes[0].name}" if as_gain else smoothing)
            curves.set_unit("gain" if as_gain else metric.unit)
            lines = self._lines(metric, worlds, starts, as_gain)
            curves.draw(lines, last_day, marks, self._lines(metric, uncut, uncut_starts, as_gain))
        return remarks

    def _lines(
        self, metric: MetricSpec, worlds: Sequence[Seen], starts: Sequence[int], as_gain: bool
    ) -> list[Line]:
        """Return each world's curve from the day on which it parts from the one that it copied."""
        series = [world.series(metric.name, self.totals) for world in worlds]
        if as_gain:
            series = [_gain(values, series[0]) for values in series]
        elif self._is_long and not self.totals:
            series = list(map(_weekly_means, series))
        return [
            Line(np.where(np.arange(1, len(values) + 1) >= start, values, np.nan), colour)
            for values, start, colour in zip(series, starts, self.colours, strict=False)
        ]

    def _cards(self, runs: Sequence[Sequence[Seen]]) -> list[State]:
        """Return a card for each lane, given its runs on one seed or on all that were checked."""
        lab = self.activity
        columns = [self._numbers(metric, runs) for metric in self.metrics]
        return [
            {
                "name": lane.name,
                "colour": colour,
                "policy": self.policies.index(lane.policy),
                "note": self._note(lane, worlds[0]),
                "numbers": list(numbers),
            }
            for lane, colour, worlds, *numbers in zip(
                lab.lanes, self.colours, runs, *columns, strict=True
            )
        ]

    def _numbers(self, metric: MetricSpec, runs: Sequence[Sequence[Seen]]) -> list[list[str]]:
        """Return one metric's row of each card. Only several seeds can mark a gap as real."""
        days = WEEK if self.activity.finished else 1
        values = [[run.latest(metric.name, self.totals, days) for run in each] for each in runs]
        gaps = {i: differences(each, values[0]) for i, each in enumerate(values) if i}
        tested = {i: gap for i, gap in gaps.items() if interval(gap)["high"] is not None}
        signs, rows = signs_of(tested), []
        for index, (each, worlds) in enumerate(zip(values, runs, strict=True)):
            row = [
                metric.label,
                "?" if worlds[0].hides(metric.name) else number(mean_of(each), metric.unit),
            ]
            if index in signs:
                gap = difference(interval(tested[index]), metric.unit)
                row += [_MARKS[signs[index]], f"Against {self.activity.lanes[0].name}: {gap}"]
            rows.append(row)
        return rows

    def _note(self, lane: Lane, world: Seen) -> str:
        lab = self.activity
        if world.hidden:
            return HIDDEN
        if (run := lab.run_of(lane)) is None or (run.day < lab.day and not run.finished):
            return f"at day {world.day:,}…"
        if lane.rescued and lane.start_day:
            return f"rescue on day {lane.start_day:,}"
        if lane is lab.lanes[0]:
            return "not rescued" if any(other.rescued for other in lab.lanes) else "baseline"
        return f"from day {lane.start_day:,}"

    def _loop(self, runs: Sequence[Sequence[Seen]]) -> State:
        """Return the watched lane's loop, given each lane's runs on one seed or several."""
        lab, arms = self.activity, self._arms()
        lane, baseline, own = lab.lanes[self.watched], lab.lanes[0], runs[self.watched]
        reference = next((i for i, arm in enumerate(arms) if arm == (self._healthy, 0)), None)
        healthy = [] if reference is None else runs[reference]
        uncut = self._seen(self._uncut) if self._uncut else []
        # While one of them catches up, all are read on the days that it has reached.
        end = min(world.day for world in [own[0], runs[0][0], *healthy[:1], *uncut])
        rescuing = self.watched not in (0, reference) and end >= lane.start_day

        others = None
        if reference is not None and uncut and len(own) == 1:
            others = self._uncut_words(), loop.Comparison([uncut[self.watched]], [uncut[reference]])
        elif healthy and rescuing:
            others = "unrescued", loop.Comparison(runs[0], healthy)
        stages = loop.allowing_for_drift(self._nodes, lab.scenario, end)
        nodes = loop.nodes_state(stages, end, loop.Comparison(own, healthy), others)
        policies = lab.scenario.policies
        remedy = loop.remedied_node(policies[lane.policy], policies[baseline.policy])
        for node, state in zip(self._nodes, nodes, strict=True):
            state["cut"] = "rescue cuts in" if rescuing and node.key == remedy else ""

        name = lane.name if end >= lane.start_day else baseline.name
        if reference is None:
            heading = f"{lane.name}. Add {self._healthy} alongside, to compare."
        elif self.watched == reference:
            heading = f"{name} is the healthy world"
        else:
            period = f", last {counted(min(end, WEEK), 'day')}" if end else ""
            seeds = f"seed {lab.scenario.seed}" if len(own) == 1 else f"{len(own)} seeds"
            heading = f"{name} against {lab.lanes[reference].name}{period}, on {seeds}"
        arrows = loop.arrows_state(self._arrows, end, own, healthy or runs[0], lab.today())
        return {"nodes": nodes, "arrows": arrows, "heading": heading}

    def _cliff(self) -> State:
        lab = self.activity
        assert lab.rescue_slider and self._healthy
        healthy = self._replayed((self._healthy, 0))
        outcomes = {}
        for day, arm in self._rescues_by_day().items():
            pairs = zip(self._replayed(arm), healthy, strict=False)
            outcomes[day] = [cliff.outcome_of(*pair, day) for pair in pairs]
        today, step = lab.rescue_slider.read(lab.scenario), lab.rescue_slider.step
        return cliff.cliff_state(outcomes, lab.scenario.seed, today, step)

    def _prompt(self) -> str:
        lab = self.activity
        if any(each.busy for each in self._labs()) and lab.day:
            return "Catching up…"
        if self._replays.missing:
            done, wanted = self._replays.progress
            aim = f"{CHECKED_SEEDS} seeds" if self.more_seeds else "the rescue to the end"
            return f"Playing {aim}: run {done + 1} of {wanted}…"
        if lab.awaits_rescue:
            return "What now? Choose a policy and rescue it, or play on."
        if lab.awaits_reset:
            return "The run is over, so the slider's new value waits for Reset."
        if lab.finished:
            return self._closing_words()
        if self._restarted_from:
            return f"Back at day 0. Undo returns to day {self._restarted_from:,}."
        if self._uncut:
            return f"Thin curves: the same worlds {self._uncut_words()}."
        return "" if lab.day else "Make your prediction, then press Play."

    def _uncut_words(self) -> str:
        growth = self._original.growth
        return "with the loop" if growth and growth.follows_feed else "without the loop"

    def _closing_words(self) -> str:
        lab, period = self.activity, "all days" if self.totals else f"last {WEEK} days"
        if self.more_seeds:
            return (
                f"Cards: {period}, mean of {CHECKED_SEEDS} seeds. ▲▼ clearly differs from "
                f"{lab.lanes[0].name}; ≈ may be luck."
            )
        if self._uncut:
            return f"Thin curves: {self._uncut_words()}. Cards: one seed, {period}."
        if lab.rescue_slider and not lab.tried:
            return f"The run is over. Drag “{lab.rescue_slider.label}”: when is it too late?"
        return f"The run is over. Cards: one seed, {period}, so a gap may be luck."


def _weekly_means(values: Floats) -> Floats:
    """Return the mean of the week that ends on each day, leaving out the days without a value."""
    known, week = ~np.isnan(values), np.ones(WEEK)
    sums, days = (np.convolve(np.append(each, 0), week) for each in (np.nan_to_num(values), known))
    return np.asarray(sums / np.where(days > 0, days, np.nan))[: len(values)]


def _gain(values: Floats, baseline: Floats) -> Floats:
    """Return the values' gaps as shares of the baseline's, on the days that both have reached."""
    values, baseline = values[: len(baseline)], baseline[: len(values)]
    return values / np.where(baseline > 0, baseline, np.nan) - 1


def _views(scenario: Scenario, metrics: list[MetricSpec]) -> list[str]:
    """Return the names of the lower panels that suit the scenario. The page opens on the first."""
    suits = {
        "loop": lesson.healthy_policy(scenario),
        "cliff": lesson.rescue_slider(scenario),
        "estimates": scenario.offline,
        "audience": lesson.shows_audience(scenario),
        "topics": scenario.users.initial and any(m.name == "topic_entropy" for m in metrics),
        "items": True,
    }
    return [view for view, suited in suits.items() if suited]


def _suggested_rescue(lab: Lab) -> str:
    """Return a policy that a rescue can add, or else one whose takeover it can bring forward."""
    start_days = {lane.policy: lane.start_day for lane in lab.lanes}
    names = lesson.policies_with_sliders_first(lab.scenario)
    absent = [name for name in names if name not in start_days and len(start_days) < MOST_COLUMNS]
    return [*absent, *filter(start_days.get, names), lab.lanes[-1].policy][0]


def _lane_to_watch(lab: Lab) -> int:
    """Return the index of the logging lane with the most random traffic, or 0 if none logs."""
    policies = lab.scenario.policies
    shares = [
        policies[x.policy].random_traffic
        if lab.setup.offline_targets(x.policy, x.start_day)
        else -1
        for x in lab.lanes
    ]
    return shares.index(max(shares))
