"""`Study` is the base of every study that simulates runs, saves them, and can resume.

A study is a folder of `feedsim/studies/`. `compare/study.py` is a short example. To add one, write:

1. `study.py`: a `Study` whose `answer` passes tasks to `execute`, and returns a result. To run
   policies, `policy_tasks` and `by_policy` in `studies/tasks.py` are all that you need. Override
   `choices` if it has options, and `scenarios` if it changes the scenario. With `--log`,
   `execution.log_folder` is set, and the result must be given the `logs`.
2. `result.py`: a subclass of `results.result.Result`, which is saved and opened for you. Register
   it in `RESULTS` in `feedsim/registry.py`, under its `study` name, for `feedsim report`.
3. `report.py`: the `report_function` that the result names, which makes its `Report`. For a
   verdict, pass the runs' summaries through `statistics.estimates`, `Contest.of`, `decide` and
   `verdict.in_words`. `Report.departures` says how what was simulated differs from the scenario.
4. `figures.py`: `@styled()` functions that call `report/charts.py`. Import it only inside the
   report's `pictures`, since Matplotlib is slow to load.
5. A command: a function in `feedsim/cli/commands.py` that passes the study to `options.run_study`.
   Add its name to `COMMANDS` in `feedsim/registry.py`.

An add-on instead adds to `RESULTS` and `COMMANDS` from its own `__init__.py`.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from feedsim.files import remove
from feedsim.results.folders import claim_folder
from feedsim.results.result import Result
from feedsim.runner.execute import Execution
from feedsim.runner.saved import PLUGINS, SAVED, SavedRuns, resumable
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest, plugin_sources, stamp_for

TUNING_SEED_OFFSET = 1_000_000
"""Seeds for tuning start this far past the scenario's, so that no `--seeds` can reach them."""
MOST_RUNS = 100_000
"""A sweep or a tuning that needs more runs than this is refused before it starts."""
R = TypeVar("R", bound=Result)


class Study(ABC, Generic[R]):
    """A question answered by simulation. `__init__` refuses bad input, before a folder is made."""

    command: ClassVar[str]
    """The command's name, which also names the file that lets an unfinished study resume."""
    stays_open: ClassVar[bool] = False
    """Whether it can be resumed even once it has finished. It then keeps a log for each run."""
    scenario: Scenario

    @abstractmethod
    def answer(self, execution: Execution, /) -> R:
        """Run the study's tasks with `execute`, and return the result."""

    def choices(self) -> dict[str, Any]:
        """Return the inputs besides the scenario that must match on resuming, by description."""
        return {}

    def scenarios(self) -> list[Scenario]:
        """Return every scenario that the study simulates."""
        return [self.scenario]

    def check_replaces(self, folder: Path, result: R) -> None:
        """Raise an error if `result` must not replace the finished results in `folder`."""

    @property
    def name(self) -> str:
        """The name of the study's folder under outputs/."""
        return self.scenario.name

    def run(
        self,
        *,
        out: str | Path | None = None,
        reuse: str | Path | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> R:
        """Return the result. Nothing is written to disk without `out`."""
        execution = Execution(jobs, cluster, reused=SavedRuns.to_reuse(reuse))
        return self.answer(execution) if out is None else self.run_into(Path(out), execution)

    def run_into(self, out: Path | None, execution: Execution, log: bool = False) -> R:
        """Save each run as it finishes, and then the result. Resume any study begun in `out`."""
        plan = f"{self.command}.json"
        with (
            claim_folder(self.name, out, resumable_by=plan) as folder,
            resumable(folder / plan, self._plan(), execution.notify) as saved,
        ):
            execution.notify(f"Saving each run in {folder}")
            logs = folder / "logs" if self.stays_open else folder / SAVED / "logs"
            execution = replace(execution, saved=saved, log_folder=logs.resolve() if log else None)
            result = self.answer(execution)
            self.check_replaces(folder, result)
            if not self.stays_open:
                remove(folder / "report.html")  # That of an interrupted race is outdated now.
            result.write_numbers(folder)
            if result.is_interrupted:
                execution.notify(f"Finished runs are saved. To resume, repeat with --out {folder}")
            elif not self.stays_open:
                remove(folder / plan)
                remove(logs)
        if execution.reused:
            execution.notify(execution.reused.account())
        return replace(result, logs={}, folder=folder)

    def _plan(self) -> dict[str, Any]:
        """Return a digest of each input, by which a resumed study is known to be the same."""
        parts = self.choices() | {
            PLUGINS: list(map(plugin_sources, self.scenarios())),
            "the list of seeds": list(self.scenario.seed_list),
            "the scenario": self.scenario.text_without_paths(),
        }
        digests = {what: digest(value) for what, value in parts.items()}
        return digests | {"code": stamp_for(self.scenarios())}
