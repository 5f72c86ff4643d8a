"""What every study that simulates and saves has in common."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from feedsim.results.folders import claimed
from feedsim.results.result import Result
from feedsim.runner.execute import Execution
from feedsim.runner.saved import PLUGINS, SAVED, resumable
from feedsim.scenario.origin import by_name
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest, plugin_sources, stamp_for

MOST_RUNS = 100_000
"""A sweep or a tuning with more is refused at once."""
R = TypeVar("R", bound=Result)


class Study(ABC, Generic[R]):
    """A subclass refuses bad input as it is made, so that no folder is begun in vain."""

    command: ClassVar[str]
    keeps_runs: ClassVar[bool] = False
    """Whether its saved runs and their logs stay in the folder once it has finished."""
    scenario: Scenario

    @abstractmethod
    def answer(self, on: Execution) -> R:
        """Give its tasks to `execute`, and sum up their runs."""

    def choices(self) -> dict[str, Any]:
        """What the numbers depend on besides the scenario, each under the words for it."""
        return {}

    def scenarios(self) -> list[Scenario]:
        """All that it simulates."""
        return [self.scenario]

    def check_replaces(self, folder: Path, result: R) -> None:
        """For one that `keeps_runs`: refuse to replace finished results with others."""

    @property
    def name(self) -> str:
        """Of its folder under outputs/."""
        return self.scenario.name

    def run(self, *, jobs: int | None = None, cluster: str | None = None) -> R:
        """Nothing is written to disk."""
        return self.answer(Execution(jobs, cluster))

    def run_into(self, out: Path | None, on: Execution, log: bool = False) -> R:
        """Save each run as it finishes, and then the result. Resumes if it was begun in `out`."""
        plan, keep = f"{self.command}.json", self.keeps_runs
        with (
            claimed(self.name, out, resumable_by=plan) as folder,
            resumable(folder / plan, self._plan(), on.notify, keep=keep) as saved,
        ):
            on.notify(f"Saving each run in {folder}")
            log_folder = (folder / ("logs" if keep else SAVED)).resolve() if log else None
            result = self.answer(replace(on, saved=saved, log_folder=log_folder))
            self.check_replaces(folder, result)
            result.write_numbers(folder)
        return replace(result, logs={}, folder=folder)

    def _plan(self) -> dict[str, Any]:
        parts = self.choices() | {
            PLUGINS: list(map(plugin_sources, self.scenarios())),
            "the list of seeds": list(self.scenario.seed_list),
            "the scenario": self.scenario.to_toml(by_name),
        }
        digests = {what: digest(value) for what, value in parts.items()}
        return digests | {"code": stamp_for(self.scenarios())}
