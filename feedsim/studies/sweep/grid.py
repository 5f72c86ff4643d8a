"""The cells of a sweep, each a validated scenario."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from feedsim.errors import InputError, suggest
from feedsim.metrics.definitions import metrics_of
from feedsim.scenario.keys import as_changes, split_key
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import MOST_SEEDS
from feedsim.scenario.study_tables import SweepSettings
from feedsim.stamp import digest, plugin_sources, stamp_for
from feedsim.studies.study import MOST_RUNS
from feedsim.studies.sweep.result import describe

MOST_CELLS = 2_500
_MISTAKES_SHOWN = 5
_NOT_SIMULATED = {"title", "format", "lesson", "sliders", "sweep", "offline", "seeds", "seed"}
_NOT_SIMULATED |= {"caveat", "baseline_matches_log", "objective", "tune"}
_PLATFORMS_OWN = ("slots", "refresh_minutes", "refresh_requests", "no_repeat_items", "early_days")


@dataclass(frozen=True)
class Axis:
    name: str
    values: list[Any]
    bundles: dict[str, dict[str, Any]] | None
    chosen: bool
    """Whether the best setting is sought along it. If not, each value gets its own answer."""

    def settings(self, value: Any) -> dict[str, Any]:
        return {self.name: value} if self.bundles is None else self.bundles[value]

    @property
    def keys(self) -> set[tuple[str, ...]]:
        return {tuple(split_key(key)) for value in self.values for key in self.settings(value)}


@dataclass(frozen=True)
class Cell:
    place: tuple[int, ...]
    """The number of its value on each axis."""
    settings: dict[str, Any]
    scenario: Scenario
    run_ids: dict[str, str]
    """By policy. Cells share an id where what they vary cannot touch that policy's runs."""
    rivals: list[str]
    """The policies that may win."""


@dataclass(frozen=True)
class Grid:
    scenario: Scenario
    sweep: SweepSettings
    axes: list[Axis]
    cells: list[Cell]

    @property
    def most_seeds(self) -> int:
        return min(MOST_RUNS // (len(self.cells) * len(self.scenario.policies)), MOST_SEEDS)

    def as_written(self, cell: Cell) -> Cell:
        """Return the cell's world, with the keys that are the user's to choose left as written."""
        if not any(axis.chosen for axis in self.axes):
            return cell
        axes = [axis for axis in self.axes if not axis.chosen]
        settings = {axis.name: cell.settings[axis.name] for axis in axes}
        try:
            return _cell(self.scenario.with_fixed_past(), axes, (), settings)
        except InputError:  # This world is valid only with the grid's settings.
            return cell

    def size(self) -> str:
        seeds = self.scenario.seeds
        runs = sum(len(cell.run_ids) for cell in self.cells) * seeds
        distinct = len({run for cell in self.cells for run in cell.run_ids.values()}) * seeds
        shared = f", of which {distinct:,} differ" if distinct < runs else ""
        return f"Cells: {len(self.cells):,}, all valid. Seeds: {seeds:,}. Runs: {runs:,}{shared}."


def make_grid(scenario: Scenario) -> Grid:
    """Validate every cell of the scenario's `[sweep]`, or raise an InputError."""
    if not (sweep := scenario.sweep) or not sweep.vary:
        raise InputError(
            "There is nothing to vary. Add, for example, --vary feed.slots=5,10, or give the "
            "scenario a [sweep.vary] table."
        )
    axes = [_axis(sweep, name) for name in sweep.vary]
    count = math.prod(len(axis.values) for axis in axes)
    runs = count * len(scenario.policies) * scenario.seeds
    if count > MOST_CELLS or runs > MOST_RUNS:
        raise InputError(
            f"The grid has {count:,} cells and {runs:,} runs; the limits are {MOST_CELLS:,} and "
            f"{MOST_RUNS:,}. Try fewer values, policies or --seeds."
        )
    _check_axes(scenario, axes)

    # Settings can be ranked only if they start from the same world.
    base = scenario.with_fixed_past()
    cells, mistakes = [], dict[str, list[str]]()
    for place in itertools.product(*(range(len(axis.values)) for axis in axes)):
        settings = {axis.name: axis.values[i] for axis, i in zip(axes, place, strict=True)}
        try:
            cells.append(_cell(base, axes, place, settings))
        except InputError as error:
            lines = str(error).splitlines()
            cause = "\n    ".join(line.strip() for line in lines[1:] or lines)
            mistakes.setdefault(cause, []).append(describe(settings))
    if mistakes:
        shown = [
            f"  {where[0]}{f' (and {len(where) - 1} more)' if where[1:] else ''}\n    {cause}"
            for cause, where in list(mistakes.items())[:_MISTAKES_SHOWN]
        ]
        head = f"Nothing was run, because of mistakes in {count - len(cells)} of {count} cells:"
        raise InputError("\n".join([head, *shown]))
    return Grid(scenario, sweep, axes, cells)


def refuse_overridden(grid: Grid, keys: Iterable[str]) -> None:
    """A key that was set by hand, only for the grid to set it again, would be ignored."""
    for key, axis in itertools.product(keys, grid.axes):
        parts = tuple(split_key(key))
        if any(parts[: len(varied)] == varied for varied in axis.keys):
            raise InputError(
                f"--set {key} would have no effect, since the sweep varies it ({axis.name}). "
                "Remove it, or give the grid that you want with --vary."
            )


def _axis(sweep: SweepSettings, name: str) -> Axis:
    values, bundles = sweep.vary[name], sweep.bundles.get(name)
    keys = Axis(name, values, bundles, chosen=False).keys
    own = all(k[0] == "policies" or (k[0] == "feed" and k[-1] in _PLATFORMS_OWN) for k in keys)
    return Axis(name, values, bundles, own if sweep.choose is None else name in sweep.choose)


def _check_axes(scenario: Scenario, axes: list[Axis]) -> None:
    for axis in axes:
        if not axis.values:
            raise InputError(f"{axis.name} has no values to try. List some.")
        for number, value in enumerate(axis.values):
            if value in axis.values[:number]:
                raise InputError(f"{describe({axis.name: value})} is listed twice. Keep one.")
        for table, *rest in axis.keys:
            if table in _NOT_SIMULATED:
                fix = "Every cell runs on all of --seeds." if "seed" in table else "Remove it."
                raise InputError(f"{table} cannot be varied. {fix}")
            unknown = table == "policies" and rest and rest[0] not in scenario.policies
            if unknown and not any(
                key in other.keys
                for other in axes
                for key in [(table,), (table, rest[0]), (table, rest[0], "kind")]
            ):
                hint = suggest(rest[0], scenario.policies)
                raise InputError(f"{axis.name}: the scenario has no policy {rest[0]}. {hint}")
    for one, other in itertools.combinations(axes, 2):
        if both := one.keys & other.keys:
            key = ".".join(min(both))
            raise InputError(f"{one.name} and {other.name} both set {key}. Keep it in one.")


def _cell(
    base: Scenario, axes: list[Axis], place: tuple[int, ...], settings: dict[str, Any]
) -> Cell:
    pairs = [pair for axis in axes for pair in axis.settings(settings[axis.name]).items()]
    scenario = base.changed(as_changes(pairs) | {"sweep": None, "tune": None}).runnable()
    varied = {key for axis in axes for key in axis.keys}
    equals = [
        name
        for name in scenario.policies
        if name in scenario.rivals or ("policies", name, "switch_day") in varied
    ]
    # No platform can choose the oracle.
    real = [name for name in equals if not scenario.is_oracle(name)]
    return Cell(place, settings, scenario, _run_ids(scenario), real or equals)


def _run_ids(scenario: Scenario) -> dict[str, str]:
    """For each policy, a digest of everything but the seed that its numbers depend on."""
    world = scenario.model_dump(exclude={*_NOT_SIMULATED, "baseline"})
    policies, changes = world.pop("policies"), world.pop("changes")
    metrics = [metric.name for metric in metrics_of(scenario)]
    del world["metrics"]["headline"]
    if scenario.warm_up_policy:
        world["warm_up"]["policy"] = scenario.warm_up_policy.model_dump()
    shared = digest([stamp_for([scenario]), world, metrics, plugin_sources(scenario)])
    ids = {}
    for name in policies:
        serving = [scenario.baseline_name, name] if scenario.start_day(name) else [name]
        felt = [
            change
            for change in changes
            if (key := split_key(change["key"]))[0] != "policies" or key[1] in serving
        ]
        ids[name] = digest([shared, serving, [policies[each] for each in serving], felt])
    return ids
