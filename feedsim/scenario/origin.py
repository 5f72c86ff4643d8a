"""All that a scenario is built from: its tables, and the code and data that they name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from feedsim.errors import InputError
from feedsim.plugins.code import PluginCode
from feedsim.scenario.keys import as_data, with_values
from feedsim.scenario.matrix import LoadedMatrix, load_matrix
from feedsim.scenario.problems import Problem, problems_in, refuse
from feedsim.world.matrix import MatrixSettings


@dataclass(frozen=True)
class Origin:
    """A worker is sent this, and builds the scenario anew."""

    data: dict[str, Any]
    source: str = "The scenario"
    """What messages call it."""
    name: str = "scenario"
    code: PluginCode = field(default_factory=lambda: PluginCode(Path.cwd()))
    matrix: LoadedMatrix | None = None

    def holding(self, data: dict[str, Any]) -> "Origin":
        return replace(self, data=data, code=self.code.for_running())

    def with_values(self, values: Mapping[str, Any]) -> "Origin":
        code = self.code.for_running()
        return replace(self, data=with_values(self.data, as_data(values, code.kind_for)), code=code)


def with_matrix(origin: Origin) -> tuple[Origin, MatrixSettings | None]:
    """The origin with its matrix read, and that table with its facts. Saved results have those."""
    if "matrix" not in origin.data:
        return replace(origin, matrix=None), None
    try:
        settings = MatrixSettings.model_validate(origin.data["matrix"])
        if origin.code.only_to_read:
            return origin, settings
        if (loaded := origin.matrix) is None or loaded.as_written != settings:
            loaded = load_matrix(settings, origin.code.folder)
    except ValidationError as failure:
        raise refuse(origin.source, list(problems_in(failure, ["matrix"]))) from None
    except InputError as error:
        raise refuse(origin.source, [Problem("matrix", str(error))]) from None
    return replace(origin, matrix=loaded), loaded.settings
