"""The `scenario.toml` in a sweep's folder, from which the same sweep can be run again."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from feedsim.errors import InputError
from feedsim.plugins.choice import Choice
from feedsim.plugins.code import texts_in
from feedsim.scenario.keys import join_key, look_up, with_values
from feedsim.scenario.origin import Locate
from feedsim.studies.sweep.grid import Grid


def swept_files(grid: Grid, locate: Locate) -> tuple[str, dict[str, str]]:
    """Its text, and by name that of every cell's plug-in files."""
    tables = tomllib.loads(grid.scenario.to_toml(locate))
    tables = with_values(tables, dict.fromkeys(_defaults_of_varied_kinds(grid)))
    if not grid.scenario.is_written(key := "feed.no_repeat_items") and grid.scenario.dataset:
        tables = with_values(tables, {key: None})  # Each cell works out a default of its own.
    return tomli_w.dumps(tables), _plugin_files(grid)


def _plugin_files(grid: Grid) -> dict[str, str]:
    files = grid.scenario.plugin_files
    for cell in grid.cells:
        for name, source in cell.scenario.plugin_files.items():
            if files.setdefault(name, source) != source:
                raise InputError(f"Two different plug-in files are named {name}. Rename one.")
    return files


def _defaults_of_varied_kinds(grid: Grid) -> Iterator[str]:
    """Written out, the defaults of the scenario's own kind would be forced on the other kinds."""
    for *table, last in {key for axis in grid.axes for key in axis.keys}:
        if last != "kind" or len(table) < 2:
            continue
        found = look_up(grid.scenario, join_key(table))
        owner = grid.scenario.policies.get(table[1]) if len(table) == 2 else found and found[1]
        if isinstance(choice := getattr(owner, "ranker", owner), Choice):
            for name in (
                type(choice.settings).model_fields.keys() - choice.settings.model_fields_set
            ):
                yield join_key([*table, name])


def without_places(findings: Any, grid: Grid) -> Any:
    """Return the findings with the grid's whole paths cut down to what tells their files apart."""
    values = texts_in([[axis.values, axis.bundles] for axis in grid.axes])
    if not (paths := [Path(text) for text in values if Path(text).is_absolute()]):
        return findings
    above = (each for each in paths[0].parents if all(p.is_relative_to(each) for p in paths))
    if not (shared := next(above, Path())).name:
        return findings
    prefix = re.compile(r"[\\/]".join(map(re.escape, f"{shared.as_posix()}/".split("/"))))

    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {shortened(key): shortened(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(shortened, value))
        return prefix.sub("", value) if isinstance(value, str) else value

    return shortened(findings)
