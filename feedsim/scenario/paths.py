"""The paths in a scenario's tables, written again for a file in another place."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from feedsim.files import find_file
from feedsim.plugins.code import file_name
from feedsim.scenario.keys import OFF

Locate = Callable[[Path], str]
"""Given where a data file is, returns the text by which a scenario should name it."""

_MATRIX_FILES = "file", "items"


def by_name(path: Path) -> str:
    """Name a data file without its place, for a text that is only read."""
    return path.name


def relocated(
    tables: dict[str, Any], folder: Path, found: Mapping[str, Path], locate: Locate
) -> dict[str, Any]:
    """Return the tables with each data file as `locate` names it, and plug-ins by their names.

    `folder` is where the paths now start from. `found` has the matrix's files, if they were read.
    """

    def moved(value: Any, key: list[str]) -> Any:
        if isinstance(value, dict):
            return {name: moved(inner, [*key, *name.split(".")]) for name, inner in value.items()}
        if isinstance(value, list):
            return [moved(inner, key) for inner in value]
        if not isinstance(value, str) or value == OFF:
            return value
        if key[-2:-1] == ["matrix"] and key[-1] in _MATRIX_FILES:
            return locate(find_file(value, folder))
        return file_name(value) if re.fullmatch(r".+\.py:\w+", value) else value

    tables = tables | {key: moved(tables[key], []) for key in ("sweep", "tune") if key in tables}
    if matrix := tables.get("matrix"):
        old = {key: matrix[key] for key in _MATRIX_FILES if key in matrix}
        new = {key: locate(found.get(key) or find_file(text, folder)) for key, text in old.items()}
        tables["matrix"] = matrix | new
        if facts := matrix.get("recorded"):
            digests = {new[key]: facts["sha256"][text] for key, text in old.items()}
            tables["matrix"]["recorded"] = facts | {"sha256": digests}
    return tables
