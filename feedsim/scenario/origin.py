"""What a scenario is built from: its tables, and the code and data files that they name."""

import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from feedsim.errors import InputError
from feedsim.files import find_file
from feedsim.plugins.code import PluginCode, file_name
from feedsim.registry import DATASETS
from feedsim.scenario.dataset import DatasetSettings, LoadedDataset
from feedsim.scenario.keys import OFF, as_data, with_values
from feedsim.scenario.problems import Problem, problems_in, scenario_error

Locate = Callable[[Path], str]
"""A function from a data file's path to the text by which a scenario should name it."""


@dataclass(frozen=True)
class Origin:
    """A scenario's raw tables, plug-ins and dataset. A worker builds the scenario anew from it."""

    data: dict[str, Any]
    source: str = "The scenario"
    """The scenario's name in error messages."""
    name: str = "scenario"
    code: PluginCode = field(default_factory=lambda: PluginCode(Path.cwd()))
    dataset: LoadedDataset | None = None

    def with_tables(self, data: dict[str, Any]) -> "Origin":
        """Return a copy for running, with other tables."""
        return replace(self, data=data, code=self.code.for_running())

    def with_values(self, values: Mapping[str, Any]) -> "Origin":
        """Return a copy for running, with these dotted keys set."""
        code = self.code.for_running()
        return replace(self, data=with_values(self.data, as_data(values, code.kind_for)), code=code)


def _dataset_class(table: str) -> type[DatasetSettings]:
    model: type[DatasetSettings] = pkgutil.resolve_name(DATASETS[table])
    return model


def with_dataset(origin: Origin) -> tuple[Origin, DatasetSettings | None]:
    """Return the origin with its dataset read, and that table with its facts filled in.

    Saved results hold the facts already, so nothing is read just to open them.
    """
    if (table := next((name for name in DATASETS if name in origin.data), None)) is None:
        return replace(origin, dataset=None), None
    try:
        settings = _dataset_class(table).model_validate(origin.data[table])
        if origin.code.only_to_read:
            return origin, settings
        if (loaded := origin.dataset) is None or loaded.as_written != settings:
            loaded = settings.load(origin.code.folder)
    except ValidationError as failure:
        raise scenario_error(origin.source, list(problems_in(failure, [table]))) from None
    except InputError as error:
        raise scenario_error(origin.source, [Problem(table, str(error))]) from None
    return replace(origin, dataset=loaded), loaded.settings


def by_name(path: Path) -> str:
    """Name a data file without its folder, for a scenario that will only be read."""
    return path.name


def relocated(
    tables: dict[str, Any], folder: Path, paths: Mapping[str, Path], locate: Locate
) -> dict[str, Any]:
    """Return the tables with each data file as `locate` names it, and plug-ins by their names.

    `folder` is where the paths now start from. `paths` has a dataset's files, if they were read.
    """

    def moved(value: Any, key: list[str]) -> Any:
        if isinstance(value, dict):
            return {name: moved(inner, [*key, *name.split(".")]) for name, inner in value.items()}
        if isinstance(value, list):
            return [moved(inner, key) for inner in value]
        if not isinstance(value, str) or value == OFF:
            return value
        if key[1:] and key[-2] in DATASETS and key[-1] in _dataset_class(key[-2]).file_keys:
            return locate(find_file(value, folder))
        return file_name(value) if re.fullmatch(r".+\.py:\w+", value) else value

    tables = tables | {key: moved(tables[key], []) for key in ("sweep", "tune") if key in tables}
    for name in DATASETS.keys() & tables.keys():
        table = tables[name]
        old = {key: table[key] for key in _dataset_class(name).file_keys if key in table}
        new = {key: locate(paths.get(key) or find_file(text, folder)) for key, text in old.items()}
        tables[name] = table | new
        if facts := table.get("recorded"):
            digests = {new[key]: facts["sha256"][text] for key, text in old.items()}
            tables[name]["recorded"] = facts | {"sha256": digests}
    return tables
