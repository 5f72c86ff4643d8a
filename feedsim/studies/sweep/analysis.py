"""Read a sweep's summary: group its cells into worlds, test their options, and find crossovers.

A *world* is one mix of values on the axes that are not chosen. Within it, each policy and setting
with distinct numbers is an *option*. A *crossover* is a change of winner along an axis.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from feedsim.measures import MetricSpec
from feedsim.metrics.definitions import known_metrics
from feedsim.report.labels import setting_label
from feedsim.report.wording import value_text
from feedsim.scenario.keys import look_up, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import Limit
from feedsim.statistics import NO_INTERVAL, Interval, differences, relative, signs_of
from feedsim.studies.decision import Contest, Decision, decide
from feedsim.studies.goal import Goal, MetricSeries, Standing
from feedsim.studies.sweep.result import (
    Candidate,
    CellResult,
    Crossover,
    SweepSummary,
    SweptAxis,
    is_numeric,
)


class SweepView:
    """A sweep's summary, arranged for its answers, its tables and its figures."""

    def __init__(self, summary: SweepSummary, scenario: Scenario) -> None:
        self.summary, self.scenario, self._specs = summary, scenario, known_metrics(scenario)
        objective = summary["objective"]
        self.metric = self._specs[objective["metric"]]
        self.goal = replace(
            Goal.of(scenario),
            metric=self.metric.name,
            higher_is_better=objective["higher_is_better"],
            limits=tuple(Limit(**limit) for limit in objective["limits"]),
        )
        self.cells = _sorted_by_world(summary)
        self.policies = list({name: None for cell in self.cells for name in cell["policies"]})
        self.axes = sorted(
            summary["axes"],
            key=lambda axis: (len(axis["values"]) == 1, not is_numeric(axis), not axis["chosen"]),
        )
        """The axes, starting with the one that best suits a figure's horizontal axis."""
        self.chosen = [axis for axis in summary["axes"] if axis["chosen"]]
        self.short = _short_names(list(self.cells[0]["settings"]))
        """A short key for each axis. The saved names of options are made of these."""
        self.labels = _labels(scenario, list(self.short))
        """A plain name for each axis, for the reader."""
        self.worlds = {
            where: World(self, cells, self._baseline_as_written(scenario, where, cells))
            for where, cells in self.slices(self.chosen).items()
        }
        """The worlds, by the descriptions of their settings."""
        self.cells = [self.with_corrected_leaders(cell) for cell in self.cells]

    def describe(self, settings: Mapping[str, Any], names: Mapping[str, str] | None = None) -> str:
        """Return settings briefly, as "news, share 0.1". A bundle is shown by its value alone."""
        bundled, names = (
            {axis["name"] for axis in self.axes if axis["bundles"]},
            names or self.short,
        )
        return ", ".join(
            value_text(value) if name in bundled else f"{names[name]} {value_text(value)}"
            for name, value in settings.items()
        )

    def in_words(self, settings: Mapping[str, Any]) -> str:
        """Return settings under their plain names, without the axes that have only one value."""
        constant = {axis["name"] for axis in self.axes if len(axis["values"]) == 1}
        varied = {name: value for name, value in settings.items() if name not in constant}
        return self.describe(varied, self.labels)

    @property
    def moves_baseline(self) -> bool:
        """Whether a chosen axis changes the baseline, so that the grid may lack it as written."""
        return any(self.summary["baseline"] in self.affected[axis["name"]] for axis in self.chosen)

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """The decision in each world that has one. If none was saved, the grid's seeds make it."""
        if answers := self.summary["answers"]:
            saved = {self.describe(answer["where"]): answer.get("decision") for answer in answers}
        elif len(self.summary["seeds"]) > 1 and self.goal.may_recommend and not self.moves_baseline:
            saved = {where: None for where, w in self.worlds.items() if len(w.options) > 1}
        else:
            return {}
        return {
            where: decision or decide(self.goal, self.worlds[where].contest())
            for where, decision in saved.items()
            if decision or self.worlds[where].cells
        }

    def slices(self, along: list[SweptAxis]) -> dict[str, list[CellResult]]:
        """Group the cells that differ only along these axes, by the other axes' values in words."""
        groups: dict[str, list[CellResult]] = {}
        for cell in self.cells:
            groups.setdefault(self.describe(other_settings(cell, along)), []).append(cell)
        return groups

    def world_of(self, cell: CellResult) -> "World":
        return self.worlds[self.describe(other_settings(cell, self.chosen))]

    def metrics(self, more: Iterable[str] = ()) -> list[MetricSpec]:
        """Return the goal's metrics and then `more`, without any that no cell has a value for."""
        measured = [metrics for cell in self.cells for metrics in cell["policies"].values()]
        return [
            self._specs[name]
            for name in dict.fromkeys([*self.goal.metrics, *more])
            if any(metrics.get(name, NO_INTERVAL)["mean"] is not None for metrics in measured)
        ]

    @property
    def has_lifts(self) -> bool:
        """Whether there are policies to set against one baseline, whose level is never zero."""
        baseline = self.summary["baseline"]
        return len(self.policies) > 1 and all(
            cell["baseline"] == baseline and self.level(cell, baseline, self.metric)["mean"]
            for cell in self.cells
            if not cell["error"]
        )

    def level(self, cell: CellResult, policy: str, metric: MetricSpec) -> Interval:
        """Return a policy's mean and interval in a cell, or NO_INTERVAL if it has none."""
        return cell["policies"].get(policy, {}).get(metric.name, NO_INTERVAL)

    def lift(self, cell: CellResult, policy: str) -> Interval:
        """Return the paired difference in the objective, as a share of the baseline's mean."""
        estimate = cell["policies"].get(policy, {}).get(self.metric.name)
        if not (estimate and (base := self.level(cell, cell["baseline"], self.metric)["mean"])):
            return NO_INTERVAL
        return relative(estimate["vs_baseline"], base)

    def signs(self, cell: CellResult) -> dict[str, int]:
        """Return 1 or -1 for each policy that is clearly above or below the baseline, else 0."""
        world = self.world_of(cell)
        return {policy: world.signs.get(world.pair(cell, policy), 0) for policy in cell["policies"]}

    def with_corrected_leaders(self, cell: CellResult) -> CellResult:
        """Put the baseline back among the leaders if its loss is not clear among so many cells."""
        leaders, baseline = cell["leaders"], cell["baseline"]
        if not leaders or baseline in leaders or baseline not in cell["rivals"]:
            return cell
        is_beaten = self.goal.sign in map(self.signs(cell).get, cell["rivals"])
        return cell if is_beaten else cell | {"leaders": [*leaders, baseline]}

    @cached_property
    def affected(self) -> dict[str, list[str]]:
        """The policies whose numbers differ along each axis, by the axis's name."""

        def differs(policy: str, line: list[CellResult]) -> bool:
            measured = filter(None, (cell["policies"].get(policy) for cell in line))
            return len(set(map(_fingerprint, measured))) > 1

        lines = {axis["name"]: self.slices([axis]).values() for axis in self.axes}
        return {
            name: [p for p in self.policies if any(differs(p, line) for line in lines[name])]
            for name in lines
        }

    def over_seeds(self, what: str) -> str:
        """Return a caption such as "Means over 5 seeds, with 95% intervals"."""
        if (seeds := len(self.summary["seeds"])) == 1:
            return f"{what} on one seed"
        return f"{what} over {seeds} seeds, with 95% intervals"

    def _baseline_as_written(
        self, scenario: Scenario, where: str, cells: list[CellResult]
    ) -> MetricSeries | None:
        if (saved := self.summary.get("baselines_as_written")) is not None:
            return next((b["metrics"] for b in saved if self.describe(b["where"]) == where), None)
        # Release 0.2.0 ran only the grid, so the cell that is nearest the scenario must do.
        names = [axis["name"] for axis in self.chosen]
        written = {name: entry[1] for name in names if (entry := look_up(scenario, name))}
        cell = max(cells, key=lambda c: sum(c["settings"][k] == v for k, v in written.items()))
        return cell["policies"].get(cell["baseline"])


class Option(NamedTuple):
    """A policy with its settings, in the first of the cells that share its numbers."""

    cell: CellResult
    policy: str
    settings: dict[str, Any]
    metrics: MetricSeries


class World:
    """The options of one world, by name, and the baseline that they are all tested against.

    `as_written` is the baseline without the grid's changes, or None if the first cell has that.
    """

    def __init__(
        self, view: SweepView, cells: Sequence[CellResult], as_written: MetricSeries | None
    ) -> None:
        self._goal, self.cells = view.goal, [cell for cell in cells if not cell["error"]]
        self.where = other_settings(cells[0], view.chosen)
        self.options: dict[str, Option] = {}
        self.labels: dict[str, str] = {}
        """The plain name of each option that has settings in its name."""
        self._names: dict[tuple[str, str], str] = {}
        chosen = [axis["name"] for axis in view.chosen]
        alike: dict[str, dict[str, list[CellResult]]] = defaultdict(lambda: defaultdict(list))
        for cell in self.cells:
            for policy, metrics in cell["policies"].items():
                alike[policy][_fingerprint(metrics)].append(cell)
        for policy, groups in alike.items():
            # A key that never changes this policy's numbers is left out of its options' names.
            keys = [key for key in chosen if any(_has_one_value(key, g) for g in groups.values())]
            for number, (first, *others) in enumerate(groups.values(), 1):
                settings = {key: first["settings"][key] for key in keys}
                name = f"{policy} ({view.describe(settings)})" if settings else policy
                suffix = f" #{number}" if name in self.options else ""
                name += suffix
                if settings:
                    self.labels[name] = f"{policy} ({view.describe(settings, view.labels)}){suffix}"
                self.options[name] = Option(first, policy, settings, first["policies"][policy])
                self._names |= {(_cell_key(cell), policy): name for cell in [first, *others]}
        self.baseline = self._find_baseline(as_written) if self.cells else ""

    def name(self, cell: CellResult, policy: str) -> str:
        """Return the name of the option that stands for a cell's policy."""
        return self._names[_cell_key(cell), policy]

    def pair(self, cell: CellResult, policy: str) -> tuple[str, str]:
        """Return the names of the options for a cell's policy and for that cell's baseline."""
        return self.name(cell, policy), self.name(cell, cell["baseline"])

    def contest(self, rivals: Collection[str] | None = None) -> Contest:
        """Return the contest among these options, or among all that may win."""
        if rivals is None:
            rivals = {name for name, o in self.options.items() if o.policy in o.cell["rivals"]}
        return Contest({name: o.metrics for name, o in self.options.items()}, self.baseline, rivals)

    def candidate(self, name: str) -> Candidate:
        """Return an option as summary.json holds it, with only the goal's metrics."""
        _, policy, settings, measured = self.options[name]
        metrics = {metric: measured[metric] for metric in self._goal.metrics if metric in measured}
        return Candidate(policy=policy, settings=settings, metrics=metrics)

    @cached_property
    def standings(self) -> dict[str, list[Standing]]:
        """Each option's standing by each of the goal's limits."""
        options = self.contest().options
        return self._goal.standings(options, self.baseline, options[self.baseline])

    @cached_property
    def signs(self) -> dict[tuple[str, str], int]:
        """The clear sign of each `pair`'s difference, allowing for all the pairs in this world."""
        metric = self._goal.metric
        values = {
            n: o.metrics[metric]["values"] for n, o in self.options.items() if metric in o.metrics
        }
        pairs = (self.pair(cell, policy) for cell in self.cells for policy in cell["policies"])
        gaps = {
            (option, base): differences(values[option], values[base])
            for option, base in pairs
            if option != base and option in values and base in values
        }
        return signs_of(gaps)

    def _find_baseline(self, as_written: MetricSeries | None) -> str:
        """Return the name of the baseline's option, adding one if the grid lacks it."""
        first, policy = self.cells[0], self.cells[0]["baseline"]
        if as_written is None:
            return self.name(first, policy)
        for name, option in self.options.items():
            if option.policy == policy and _fingerprint(option.metrics) == _fingerprint(as_written):
                return name
        name = f"{policy} as written"
        self.options[name] = Option(first, policy, {}, as_written)
        return name


def find_crossovers(view: SweepView) -> list[Crossover]:
    """Return every change of winner along each axis, with the other axes held still."""
    cells = [view.with_corrected_leaders(c) for c in view.summary["cells"] if c["leaders"]]
    crossovers = []
    for axis in view.summary["axes"]:
        name, lines = axis["name"], defaultdict(list)
        for cell in cells:
            lines[repr(other_settings(cell, [axis]))].append(cell)
        for line in lines.values():
            if all(isinstance(value, int | float) for value in axis["values"]):
                line.sort(key=lambda cell: cell["settings"][name])
            crossovers += [
                Crossover(
                    axis=name,
                    where=other_settings(line[i], [axis]),
                    between=[line[i]["settings"][name], line[j]["settings"][name]],
                    winners=[line[i]["leaders"][0], line[j]["leaders"][0]],
                    clear=clear,
                )
                for i, j, clear in changes_of_leader([cell["leaders"] for cell in line])
            ]
    return crossovers


def changes_of_leader(leaders: Sequence[Sequence[str]]) -> list[tuple[int, int, bool]]:
    """Return each two indices between which the first leader changes, and whether that is clear.

    A change is clear if each end's winner beats the other's there. Ties may lie between the ends.
    """
    changes, start = [], 0
    for j, now in enumerate(leaders):
        for i in range(j - 1, start - 1, -1):
            if leaders[i][0] not in now and now[0] not in leaders[i]:
                changes.append((i, j, True))
                start = j
                break
    explained = {step for i, j, _ in changes for step in range(i, j)}
    for i, (before, after) in enumerate(itertools.pairwise(leaders)):
        if before[0] != after[0] and i not in explained:
            changes.append((i, i + 1, False))
    return sorted(changes)


def other_settings(cell: CellResult, axes: list[SweptAxis]) -> dict[str, Any]:
    """Return the cell's values on all axes but these."""
    names = {axis["name"] for axis in axes}
    return {name: value for name, value in cell["settings"].items() if name not in names}


def in_order(axis: SweptAxis) -> list[Any]:
    """Return an axis's values, sorted if they are numbers."""
    return sorted(axis["values"]) if is_numeric(axis) else axis["values"]


def span(days: int, end: str) -> str:
    """Return a phrase such as "first day" or "last 7 days"."""
    return f"{end} day" if days == 1 else f"{end} {days} days"


def _sorted_by_world(summary: SweepSummary) -> list[CellResult]:
    """Return copies of the cells, world by world, with the chosen axes last in their settings."""
    axes = sorted(summary["axes"], key=lambda axis: axis["chosen"])
    cells = [cell.copy() for cell in summary["cells"]]
    for cell in cells:
        cell["settings"] = {axis["name"]: cell["settings"][axis["name"]] for axis in axes}
    return sorted(
        cells, key=lambda cell: [a["values"].index(cell["settings"][a["name"]]) for a in axes]
    )


def _short_names(keys: list[str]) -> dict[str, str]:
    """Return each key's shortest unique ending. A vague word like "initial" keeps its table."""
    split = {key: split_key(key) for key in keys}
    short = {}
    for key, parts in split.items():
        least = 1 if parts[0] == "policies" or len(parts[-1]) > 10 else 2
        others = [other for name, other in split.items() if name != key]
        unique = (n for n in range(least, len(parts)) if all(o[-n:] != parts[-n:] for o in others))
        short[key] = ".".join(parts[-next(unique, len(parts)) :])
    return short


def _labels(scenario: Scenario, keys: list[str]) -> dict[str, str]:
    """Return each key in words, naming its policy only if the reader could not tell otherwise."""
    for with_owner in False, True:
        labels = {key: setting_label(scenario, key, with_owner=with_owner) for key in keys}
        if len(set(labels.values())) == len(keys):
            return labels
    return {key: key for key in keys}


def _fingerprint(metrics: MetricSeries) -> str:
    """Return a text that is the same for two policies only if all their numbers are."""
    return repr([series["values"] for series in metrics.values()])


def _cell_key(cell: CellResult) -> str:
    return repr(sorted(cell["settings"].items()))


def _has_one_value(key: str, cells: Sequence[CellResult]) -> bool:
    return all(cell["settings"][key] == cells[0]["settings"][key] for cell in cells)
