"""The studies. They are named in text, so that none is imported before it is needed."""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from feedsim.errors import InputError

if TYPE_CHECKING:
    from feedsim.results.result import Result


class Entry(NamedTuple):
    command: str
    """A function whose name, parameters and docstring make a command."""
    result: str | None = None
    """The `Result` that it saves, if any."""
    saved_as: str | None = None
    """That result's `study`."""


STUDIES = [
    Entry("compare.command:run", "compare.result:Results"),
    Entry("compare.command:compare"),
    Entry("sweep.command:sweep", "sweep.result:Sweep", "sweep"),
    Entry("tune.command:tune", "tune.result:TuneResults", "tune"),
    Entry("abtest.command:abtest", "abtest.result:AbResults", "abtest"),
    Entry("poso.command:poso", "poso.result:PosoResults", "poso_study"),
    Entry("trace.command:trace"),
    Entry("check.command:check"),
    Entry("calibrate.command:calibrate"),
    Entry("evaluate.command:evaluate"),
]


def resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")


def open_study(folder: Path) -> "Result":
    """Whatever results the folder holds."""
    from feedsim.results.opening import read_summary

    study = read_summary(folder).get("study")
    for entry in STUDIES:
        if entry.result and entry.saved_as == study:
            result: Result = resolve(entry.result).open(folder)
            return result
    raise InputError(f"{folder} holds a study ({study}) that this feedsim cannot redraw.")
