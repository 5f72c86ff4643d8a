"""A worker's share of a study. Every worker loads this, so it imports little."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from feedsim.runner.meter import Meter
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest

Run = dict[str, Any]
"""What one run found, as JSON values and NumPy arrays, so that it can be saved as data.

All that only `--log` adds stands under "log", with the names of its "files" in the log folder.
"""
INPUTS = "inputs"
"""The key under which the runner keeps the digests of the files that a run's plug-ins read."""


@dataclass(frozen=True)
class Task:
    """Runs of one seed that are made together, since they share a past."""

    function: Callable[["Task"], Mapping[str, Run]]
    """Makes a run for each of the task's names. A run must not depend on the other names."""
    scenario: Scenario
    seed: int
    names: tuple[str, ...]
    work: float = 1.0
    """Its weight in the progress, in the units that it tells `add_work`."""
    ids: Mapping[str, str] = field(default_factory=dict)
    """By name. Runs with one id and seed are made once. The default stands for the name."""
    log_folder: Path | None = None
    """This and the meter are set by the runner."""
    meter: Meter | None = None

    def run_id(self, name: str) -> str:
        return self.ids.get(name) or digest(name)

    def key(self, name: str) -> str:
        return run_key(self.run_id(name), self.seed)

    def only(self, names: Iterable[str]) -> Self:
        kept = tuple(names)
        return replace(self, names=kept, work=self.work * len(kept) / len(self.names))

    def add_work(self, work: float) -> None:
        if self.meter:
            self.meter.add(work)


def run_key(run_id: str, seed: int) -> str:
    return f"{run_id}-{seed}"


@dataclass(frozen=True)
class Failure:
    message: str
