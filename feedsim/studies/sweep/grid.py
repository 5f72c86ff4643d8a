"""A sweep's grid: its axes, a validated scenario for each cell, and the form in which it is saved.

An axis is *chosen* if the platform controls it, as it does a policy's settings. The best value is
sought along chosen axes. Each mix of the other axes' values is a *world*, with its own answer.
"""

import itertools
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from feedsim.errors import InputError, suggest
from feedsim.plugins.choice import Choice
from feedsim.plugins.code import texts_in
from feedsim.runner.identity import NOT_SIMULATED, run_id
from feedsim.scenario import keys as dotted
from feedsim.scenario.origin import Locate
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import MOST_SEEDS
from feedsim.scenario.study_tables import Objective, SweepSettings
from feedsim.studies.goal import Goal
from feedsim.studies.study import MOST_RUNS
from feedsim.studies.sweep.result import describe
from feedsim.studies.tasks import run_briefly

MOST_CELLS = 2_500
_MISTAKES_SHOWN = 5
_CHOSEN_IN_FEED = ("slots", "refresh_minutes", "refresh_requests", "no_repeat_items", "early_days")


@dataclass(frozen=True)
class Axis:
    """One varied key, or a named bundle of keys that move together."""

    name: str
    values: list[Any]
    bundles: dict[str, dict[str, Any]] | None
    chosen: bool

    def settings(self, value: Any) -> dict[str, Any]:
        """Return the scenario keys that one of the values sets, with their values."""
        return {self.name: value} if self.bundles is None else self.bundles[value]

    @property
    def keys(self) -> set[tuple[str, ...]]:
        """Every scenario key that the axis sets, split at its dots."""
        return {tuple(dotted.split_key(k)) for value in self.values for k in self.settings(value)}


@dataclass(frozen=True)
class Cell:
    """One value from each axis, and the scenario that they make."""

    settings: dict[str, Any]
    scenario: Scenario
    run_ids: dict[str, str]
    """Each policy's run id. Cells share an id if their differences cannot affect that policy."""
    rivals: list[str]
    """The policies that may win the cell."""


@dataclass(frozen=True)
class Grid:
    """Every cell of a scenario's `[sweep]`. The last axis changes fastest."""

    scenario: Scenario
    sweep: SweepSettings
    axes: list[Axis]
    cells: list[Cell]

    @property
    def most_seeds(self) -> int:
        """The largest number of seeds that a grid of this size is allowed."""
        return min(MOST_RUNS // (len(self.cells) * len(self.scenario.policies)), MOST_SEEDS)

    @property
    def objective(self) -> Objective:
        """The sweep's objective and limits, or else the scenario's."""
        return self.sweep if self.sweep.is_set else self.scenario.objective or self.sweep

    @property
    def seeks_best(self) -> bool:
        """Whether the user asked for the best setting, and not only for each cell's winner."""
        return self.objective.is_set or self.sweep.choose is not None

    def world_of(self, cell: Cell) -> dict[str, Any]:
        """Return the cell's values on the axes that are not chosen."""
        return {axis.name: cell.settings[axis.name] for axis in self.axes if not axis.chosen}

    def as_written(self, cell: Cell) -> Cell:
        """Return a cell in the same world, with the chosen keys left as the scenario has them."""
        axes = [axis for axis in self.axes if not axis.chosen]
        if axes == self.axes:
            return cell
        try:
            return _make_cell(self.scenario.with_fixed_warm_up(), axes, self.world_of(cell))
        except InputError:  # This world is valid only with the grid's settings.
            return cell

    def size_in_words(self) -> str:
        seeds = self.scenario.seeds
        runs = sum(len(cell.run_ids) for cell in self.cells) * seeds
        distinct = len({run for cell in self.cells for run in cell.run_ids.values()}) * seeds
        shared = f", of which {distinct:,} differ" if distinct < runs else ""
        return f"Cells: {len(self.cells):,}, all valid. Seeds: {seeds:,}. Runs: {runs:,}{shared}."


def with_request(
    scenario: Scenario, vary: Sequence[str] = (), choose: Sequence[str] = ()
) -> Scenario:
    """Return the scenario with --vary (texts like KEY=A,B,C) and --choose in its `[sweep]`."""
    table = scenario.sweep.model_dump(exclude_none=True) if scenario.sweep else {}
    if vary:
        axes = _parse_axes(vary)
        bundles = {name: keys for name, keys in table.get("bundles", {}).items() if name in axes}
        table |= {"vary": axes, "bundles": bundles}
        if still_varied := [name for name in table.pop("choose", ()) if name in axes]:
            table["choose"] = still_varied
    if choose:
        table["choose"] = list(choose)
    return scenario.changed({"sweep": table})


def _parse_axes(texts: Sequence[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for text in texts:
        if "=" not in text:
            raise InputError(f"--vary {text} lists no values. Write --vary {text}=A,B,C.")
        key, listed = dotted.parse_assignment(text)
        if key in axes:
            raise InputError(f"--vary names {key} twice. List all its values in one: {key}=A,B,C.")
        pieces = dotted.split_values(listed)
        if not all(piece.strip() for piece in pieces):
            raise InputError(f"--vary {text} has an empty value. Write {key}=A,B,C with no spaces.")
        axes[key] = [dotted.OFF if v is None else v for v in map(dotted.parse_value, pieces)]
    return axes


def make_grid(scenario: Scenario) -> Grid:
    """Return the grid of the scenario's `[sweep]`, or raise an InputError if any cell is bad."""
    if not (sweep := scenario.sweep) or not sweep.vary:
        raise InputError(
            "There is nothing to vary. Add, for example, --vary feed.slots=5,10, or give the "
            "scenario a [sweep.vary] table."
        )
    axes = [_make_axis(sweep, name) for name in sweep.vary]
    count = math.prod(len(axis.values) for axis in axes)
    runs = count * len(scenario.policies) * scenario.seeds
    if count > MOST_CELLS or runs > MOST_RUNS:
        raise InputError(
            f"The grid has {count:,} cells and {runs:,} runs; the limits are {MOST_CELLS:,} and "
            f"{MOST_RUNS:,}. Try fewer values, policies or --seeds."
        )
    _check_axes(scenario, axes)

    # Settings can be ranked only if they start from the same world.
    base = scenario.with_fixed_warm_up()
    cells, mistakes = [], dict[str, list[str]]()
    for values in itertools.product(*sweep.vary.values()):
        settings = dict(zip(sweep.vary, values, strict=True))
        try:
            cells.append(_make_cell(base, axes, settings))
        except InputError as error:
            lines = str(error).splitlines()
            cause = "\n    ".join(line.strip() for line in lines[1:] or lines)
            mistakes.setdefault(cause, []).append(describe(settings))
    if mistakes:
        shown = [
            f"  {first}{f' (and {len(rest)} more)' if rest else ''}\n    {cause}"
            for cause, (first, *rest) in list(mistakes.items())[:_MISTAKES_SHOWN]
        ]
        head = f"Nothing was run, because of mistakes in {count - len(cells)} of {count} cells:"
        raise InputError("\n".join([head, *shown]))
    return Grid(scenario, sweep, axes, cells)


def _make_axis(sweep: SweepSettings, name: str) -> Axis:
    values, bundles = sweep.vary[name], sweep.bundles.get(name)
    if sweep.choose is not None:
        return Axis(name, values, bundles, chosen=name in sweep.choose)
    keys = Axis(name, values, bundles, chosen=False).keys
    chosen = all(k[0] == "policies" or (k[0] == "feed" and k[-1] in _CHOSEN_IN_FEED) for k in keys)
    return Axis(name, values, bundles, chosen)


def _check_axes(scenario: Scenario, axes: list[Axis]) -> None:
    varied = {key for axis in axes for key in axis.keys}
    for axis in axes:
        if not axis.values:
            raise InputError(f"{axis.name} has no values to try. List some.")
        for number, value in enumerate(axis.values):
            if value in axis.values[:number]:
                raise InputError(f"{describe({axis.name: value})} is listed twice. Keep one.")
        for table, *rest in axis.keys:
            if table in NOT_SIMULATED:
                fix = "Every cell runs on all of --seeds." if "seed" in table else "Remove it."
                raise InputError(f"{table} cannot be varied. {fix}")
            if table == "policies" and rest and (policy := rest[0]) not in scenario.policies:
                keys_that_add_it = {(table,), (table, policy), (table, policy, "kind")}
                if not keys_that_add_it & varied:
                    hint = suggest(policy, scenario.policies)
                    raise InputError(f"{axis.name}: the scenario has no policy {policy}. {hint}")
    for one, other in itertools.combinations(axes, 2):
        if both := one.keys & other.keys:
            key = ".".join(min(both))
            raise InputError(f"{one.name} and {other.name} both set {key}. Keep it in one.")


def _make_cell(base: Scenario, axes: list[Axis], settings: dict[str, Any]) -> Cell:
    pairs = [pair for axis in axes for pair in axis.settings(settings[axis.name]).items()]
    unused = dict.fromkeys(["sweep", "tune", "offline"])
    scenario = base.changed(dotted.as_changes(pairs) | unused).runnable()
    varied = {key for axis in axes for key in axis.keys}
    rivals = [
        name
        for name in scenario.policies
        if name in scenario.rivals or ("policies", name, "switch_day") in varied
    ]
    # No platform can choose the oracle.
    real = [name for name in rivals if not scenario.is_oracle(name)]
    ids = {name: run_id(run_briefly, scenario, name) for name in scenario.policies}
    return Cell(settings, scenario, ids, real or rivals)


def refuse_overridden(grid: Grid, keys: Iterable[str]) -> None:
    """Raise an InputError if the grid would overwrite any of these keys, given with --set."""
    for key, axis in itertools.product(keys, grid.axes):
        parts = tuple(dotted.split_key(key))
        if any(parts[: len(varied)] == varied for varied in axis.keys):
            raise InputError(
                f"--set {key} would have no effect, since the sweep varies it ({axis.name}). "
                "Remove it, or give the grid that you want with --vary."
            )


def make_goal(grid: Grid) -> Goal:
    """Return what the sweep looks for, or raise an InputError if its cells cannot measure that."""
    scenarios = [cell.scenario for cell in grid.cells]
    causes = (key for scenario in scenarios for key in _keys_that_change_the_world(grid, scenario))
    goal = Goal.of(grid.scenario, grid.objective).checked(scenarios, causes)
    if spans := grid.sweep.trade_off:
        needed = spans.short_term_days + spans.long_term_days
        for scenario in scenarios:
            if needed > (days := (scenario.days or 0) - scenario.switch_day):
                raise InputError(
                    f"sweep.trade_off needs {needed} days after the switch, and a cell has {days}. "
                    "Raise days, shorten the two terms, or --set sweep.trade_off=off."
                )
    return goal


def _keys_that_change_the_world(grid: Grid, scenario: Scenario) -> list[str]:
    """Return the chosen keys that alter the best possible slate, and so the measure of regret."""
    chosen = sorted(key for axis in grid.axes if axis.chosen for key in axis.keys)
    harmless = [("policies",), ("feed", "early_days"), ("feed", "click_delay_minutes")]
    if not scenario.takes_new_items and scenario.items.lifetime_days is None:
        harmless += [("feed", "refresh_minutes"), ("feed", "refresh_requests")]
    return [
        ".".join(key)
        for key in chosen
        if "eligibility" in key[2:3] or not any(key[: len(h)] == h for h in harmless)
    ]


def scenario_files(grid: Grid, locate: Locate) -> tuple[str, dict[str, str]]:
    """Return a scenario.toml that repeats the sweep, and every cell's plug-in files by name."""
    unwritten = list(_defaults_of_varied_kinds(grid))
    if grid.scenario.dataset and not grid.scenario.is_written("feed.no_repeat_items"):
        unwritten.append("feed.no_repeat_items")  # Each cell works out a default of its own.
    tables = tomllib.loads(grid.scenario.to_toml(locate))
    files = grid.scenario.plugin_files
    for cell in grid.cells:
        for name, source in cell.scenario.plugin_files.items():
            if files.setdefault(name, source) != source:
                raise InputError(f"Two different plug-in files are named {name}. Rename one.")
    return tomli_w.dumps(dotted.with_values(tables, dict.fromkeys(unwritten))), files


def _defaults_of_varied_kinds(grid: Grid) -> Iterator[str]:
    """Yield the keys that are left at their defaults in each table whose `kind` is varied.

    If they were saved, the defaults of the scenario's own kind would be forced on the other kinds.
    """
    for *table, last in {key for axis in grid.axes for key in axis.keys}:
        if last != "kind" or len(table) < 2:
            continue
        entry = dotted.look_up(grid.scenario, dotted.join_key(table))
        owner = grid.scenario.policies.get(table[1]) if len(table) == 2 else entry and entry[1]
        if isinstance(choice := getattr(owner, "ranker", owner), Choice):
            defaults = type(choice.settings).model_fields.keys() - choice.settings.model_fields_set
            yield from (dotted.join_key([*table, name]) for name in defaults)


def with_short_paths(summary: Any, grid: Grid) -> Any:
    """Return the summary with the common folder cut from the absolute paths that the grid lists."""
    texts = texts_in([[axis.values, axis.bundles] for axis in grid.axes])
    if not (paths := [Path(text) for text in texts if Path(text).is_absolute()]):
        return summary
    above = (folder for folder in paths[0].parents if all(p.is_relative_to(folder) for p in paths))
    if not (common := next(above, Path())).name:
        return summary
    prefix = re.compile(r"[\\/]".join(map(re.escape, f"{common.as_posix()}/".split("/"))))

    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {shortened(key): shortened(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(shortened, value))
        return prefix.sub("", value) if isinstance(value, str) else value

    return shortened(summary)
