"""The `scenario.toml` in a sweep's folder, from which the same sweep can be run again."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomli_w

from feedsim.errors import InputError
from feedsim.plugins.choice import Choice
from feedsim.plugins.code import file_name
from feedsim.scenario.keys import join_key, look_up, with_values
from feedsim.studies.sweep.grid import Grid


def swept_files(grid: Grid) -> tuple[str, dict[str, str]]:
    """Its text, and by name that of every cell's plug-in files."""
    tables = tomllib.loads(grid.scenario.to_toml())
    tables = with_values(tables, dict.fromkeys(_defaults_of_varied_kinds(grid)))
    if not grid.scenario.is_written(key := "feed.no_repeat_items") and grid.scenario.matrix:
        tables = with_values(tables, {key: None})  # Each cell works out a default of its own.
    paths = {
        as_written: path
        for cell in grid.cells
        for as_written, path in cell.scenario.matrix_paths.items()
    }
    tables["sweep"] = _as_seen_from_the_folder(tables["sweep"], paths)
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


def _as_seen_from_the_folder(value: Any, paths: dict[str, str]) -> Any:
    """Plug-in files are copied into it. A matrix's files stay where they are."""
    if isinstance(value, dict):
        return {key: _as_seen_from_the_folder(inner, paths) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_seen_from_the_folder(inner, paths) for inner in value]
    is_plugin = isinstance(value, str) and re.fullmatch(r".+\.py:\w+", value)
    return file_name(value) if is_plugin else paths.get(value, value)
