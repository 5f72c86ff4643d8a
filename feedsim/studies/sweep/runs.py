"""The runs of some cells' policies."""

from collections.abc import Container, Iterable, Sequence

from feedsim.engine.branches import work_by_family
from feedsim.runner.execute import Execution, attempt
from feedsim.runner.task import Run, Task, run_key
from feedsim.statistics import Estimate, estimates
from feedsim.studies.sweep.grid import Cell
from feedsim.studies.sweep.task import run_briefly


class CellRuns:
    """Each of the wanted policies has, on each seed, a run or a failure."""

    def __init__(
        self,
        wanted: Sequence[tuple[Cell, Container[str]]],
        seeds: range,
        on: Execution,
        caption: str,
    ) -> None:
        together = [
            (cell, names, size)
            for cell, policies in wanted
            for names, size in work_by_family(cell.scenario, policies).items()
        ]
        # Seed by seed, so that slow and quick cells mix and the time left is well judged.
        tasks = [
            Task(run_briefly, cell.scenario, seed, names, size, cell.run_ids)
            for seed in seeds
            for cell, names, size in together
        ]
        self.seeds = seeds
        self._runs, self._failures = attempt(tasks, on, caption)

    def failure(self, cell: Cell, names: Iterable[str]) -> str | None:
        """Why the first of these runs to have failed did so."""
        for name in names:
            for seed in self.seeds:
                if message := self._failures.get(run_key(cell.run_ids[name], seed)):
                    return f"{name}, seed {seed}: {message}"
        return None

    def estimates(self, cell: Cell, name: str) -> dict[str, Estimate]:
        """Return one policy's metrics over the seeds."""
        return estimates({name: [run["summary"] for run in self.of(cell, name)]}, name)[name]

    def of(self, cell: Cell, name: str) -> list[Run]:
        return [self._runs[run_key(cell.run_ids[name], seed)] for seed in self.seeds]
