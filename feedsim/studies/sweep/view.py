"""How a sweep's cells are named, and laid out along axes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from feedsim.measures import MetricSpec
from feedsim.metrics.definitions import known_metrics
from feedsim.report.wording import value_text
from feedsim.scenario.keys import look_up, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import Limit
from feedsim.statistics import NOTHING, Interval, relative
from feedsim.studies.goal import Goal, Measured
from feedsim.studies.sweep.result import CellResult, SweepSummary, SweptAxis, is_numeric
from feedsim.studies.sweep.worlds import World


class SweepView:
    def __init__(self, summary: SweepSummary, scenario: Scenario) -> None:
        self.summary, self.specs = summary, known_metrics(scenario)
        self.cells = _worlds_first(summary)
        self.metric = self.specs[summary["objective"]["metric"]]
        higher = summary["objective"]["higher_is_better"]
        limits = tuple(Limit(**limit) for limit in summary["objective"]["limits"])
        self.goal = replace(
            Goal.of(scenario), metric=self.metric.name, higher_is_better=higher, limits=limits
        )
        self.policies = list({name: None for cell in self.cells for name in cell["policies"]})
        self.axes = sorted(
            summary["axes"],
            key=lambda axis: (len(axis["values"]) == 1, not is_numeric(axis), not axis["chosen"]),
        )
        """In the order in which they suit a figure's horizontal axis."""
        self.short = _short_names(list(self.cells[0]["settings"]))
        self.worlds = self._find_worlds(scenario)
        """By the descriptions of their settings."""
        self.cells = [self.allowing_for_world(cell) for cell in self.cells]

    def metrics(self, more: Iterable[str] = ()) -> list[MetricSpec]:
        """The objective's, the limits' and these, where any cell has a value."""
        names = [self.metric.name, *(limit.metric for limit in self.goal.limits), *more]
        return [
            self.specs[name]
            for name in dict.fromkeys(names)
            if any(
                name in found and found[name]["mean"] is not None
                for cell in self.cells
                for found in cell["policies"].values()
            )
        ]

    @property
    def has_lifts(self) -> bool:
        """Whether there are policies to set against one baseline, whose level is never zero."""
        baseline, name = self.summary["baseline"], self.metric.name
        return len(self.policies) > 1 and all(
            cell["baseline"] == baseline and cell["policies"][baseline].get(name, NOTHING)["mean"]
            for cell in self.cells
            if not cell["error"]
        )

    def level(self, cell: CellResult, policy: str, metric: MetricSpec) -> Interval:
        return cell["policies"].get(policy, {}).get(metric.name, NOTHING)

    def lift(self, cell: CellResult, policy: str) -> Interval:
        """The paired difference in the objective, as a share of the baseline's mean."""
        found = cell["policies"].get(policy, {}).get(self.metric.name)
        if not (found and (base := self.level(cell, cell["baseline"], self.metric)["mean"])):
            return NOTHING
        return relative(found["vs_baseline"], base)

    def signs(self, cell: CellResult) -> dict[str, int]:
        """For each policy, 1 or -1 if its objective is clearly above or below the baseline's."""
        return self.world_of(cell).signs(cell)

    def allowing_for_world(self, cell: CellResult) -> CellResult:
        """Put the baseline back among the leaders if its loss is not clear among so many cells."""
        leaders, baseline = cell["leaders"], cell["baseline"]
        if not leaders or baseline in leaders or baseline not in cell["rivals"]:
            return cell
        is_beaten = self.goal.sign in map(self.signs(cell).get, cell["rivals"])
        return cell if is_beaten else cell | {"leaders": [*leaders, baseline]}

    def _find_worlds(self, scenario: Scenario) -> dict[str, World]:
        chosen = [axis for axis in self.summary["axes"] if axis["chosen"]]
        names = [axis["name"] for axis in chosen]
        written = {
            self.describe(own["where"]): own["metrics"]
            for own in self.summary.get("baselines_as_written", [])
        }

        def as_written(where: str, cells: list[CellResult]) -> Measured | None:
            if "baselines_as_written" in self.summary:
                return written.get(where)
            # Release 0.2.0 ran only the grid, so the cell that is nearest the scenario must do.
            values = {name: found[1] for name in names if (found := look_up(scenario, name))}
            cell = max(cells, key=lambda c: sum(c["settings"][k] == v for k, v in values.items()))
            return cell["policies"].get(cell["baseline"])

        return {
            where: World(self.goal, cells, names, self.describe, as_written(where, cells))
            for where, cells in self.slices(chosen).items()
        }

    def world_of(self, cell: CellResult) -> World:
        given = [axis["name"] for axis in self.summary["axes"] if not axis["chosen"]]
        return self.worlds[self.describe({name: cell["settings"][name] for name in given})]

    def describe(self, settings: Mapping[str, Any]) -> str:
        """Such as "news, share 0.1": a bundle's name speaks for itself."""
        bundled = {axis["name"] for axis in self.axes if axis["bundles"]}
        return ", ".join(
            value_text(value) if name in bundled else f"{self.short[name]} {value_text(value)}"
            for name, value in settings.items()
        )

    def slices(self, along: list[SweptAxis]) -> dict[str, list[CellResult]]:
        """The cells, grouped by their values on the other axes, under those values' description."""
        names = {axis["name"] for axis in along}
        groups: dict[str, list[CellResult]] = {}
        for cell in self.cells:
            rest = {name: value for name, value in cell["settings"].items() if name not in names}
            groups.setdefault(self.describe(rest), []).append(cell)
        return groups


def over_seeds(view: SweepView, what: str) -> str:
    seeds = len(view.summary["seeds"])
    return f"{what} over {seeds} seeds, with 95% intervals" if seeds > 1 else f"{what} on one seed"


def span(days: int, end: str) -> str:
    return f"{end} day" if days == 1 else f"{end} {days} days"


def _worlds_first(summary: SweepSummary) -> list[CellResult]:
    """The cells, with those of one world together, and their settings in that order."""
    axes = sorted(summary["axes"], key=lambda axis: axis["chosen"])
    cells = [cell.copy() for cell in summary["cells"]]
    for cell in cells:
        cell["settings"] = {axis["name"]: cell["settings"][axis["name"]] for axis in axes}
    return sorted(
        cells, key=lambda cell: [a["values"].index(cell["settings"][a["name"]]) for a in axes]
    )


def in_order(axis: SweptAxis) -> list[Any]:
    return sorted(axis["values"]) if is_numeric(axis) else axis["values"]


def _short_names(keys: list[str]) -> dict[str, str]:
    """The shortest ending of each key that no other has, and that is not as vague as "initial"."""
    parts = {key: split_key(key) for key in keys}
    short = {}
    for key, own in parts.items():
        least = 1 if own[0] == "policies" or len(own[-1]) > 10 else 2
        others = [other for name, other in parts.items() if name != key]
        length = next(
            (n for n in range(least, len(own)) if all(o[-n:] != own[-n:] for o in others)), len(own)
        )
        short[key] = ".".join(own[-length:])
    return short
