"""Making the runs that a sweep still lacks."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from feedsim.engine.branches import families, work
from feedsim.metrics.record import Record
from feedsim.results.folders import scratch, whole_file
from feedsim.results.storage import save_log
from feedsim.runner.cores import Failure, Workers, tracked
from feedsim.runner.meter import OnProgress
from feedsim.studies.compare.result import item_table
from feedsim.studies.sweep.grid import Cell
from feedsim.studies.sweep.store import Run, RunKey, Store
from feedsim.studies.sweep.task import run_briefly

Progress = Callable[[str], AbstractContextManager[OnProgress | None]]
"""Given the caption of a stage of the work, a context in which its progress is told."""


class Batch(NamedTuple):
    """Policies of one cell that run together, since they share the days before a switch."""

    cell: Cell
    seed: int
    names: tuple[str, ...]

    def key(self, name: str) -> RunKey:
        return RunKey(self.cell.run_ids[name], self.seed)


@dataclass
class Runner:
    store: Store
    workers: Workers
    progress: Progress
    failures: dict[RunKey, str] = field(default_factory=dict)

    def complete(
        self, wanted: Sequence[tuple[Cell, Iterable[str]]], seeds: range, caption: str
    ) -> None:
        """Afterwards each of these policies has, on each seed, a saved run or a failure."""
        batches, claimed, saved = [], set[RunKey](), 0
        # Seed by seed, so that slow and quick cells mix and the time left is well judged.
        for seed in seeds:
            for cell, names in wanted:
                new = {RunKey(cell.run_ids[name], seed): name for name in names}
                new = {key: name for key, name in new.items() if key not in claimed}
                claimed |= new.keys()
                missing = [name for key, name in new.items() if self.store.get(key) is None]
                saved += len(new) - len(missing)
                for family in families(cell.scenario):
                    if together := tuple(name for name in family if name in missing):
                        batches.append(Batch(cell, seed, together))
        already = f", {saved:,} already saved" if saved else ""
        failed = self._run(batches, f"{caption}: {len(claimed):,} runs{already}")
        # One policy takes its whole batch down, though other cells may need the rest.
        alone = [batch._replace(names=(name,)) for batch in failed for name in batch.names]
        if alone:
            self._run(alone, f"Trying {len(alone):,} runs again, each alone")

    def _run(self, batches: list[Batch], caption: str) -> list[Batch]:
        """Returns the failed batches of several policies."""
        failed, workers, parts = [], self.workers, None
        works = [work(batch.cell.scenario, batch.names) for batch in batches]
        with ExitStack() as stack:
            # Even with no log to hold, it shows a second sweep that the folder is in use.
            folder = stack.enter_context(scratch(self.store.path))
            if self.store.log:
                parts = folder.resolve()
                workers = replace(workers, shared_folder=parts)
            on_progress = stack.enter_context(self.progress(caption))
            meter, finish = stack.enter_context(tracked(sum(works), on_progress, workers))
            tasks = [(cell.scenario, seed, names, meter, parts) for cell, seed, names in batches]
            for number, outcome in workers.attempt(run_briefly, tasks):
                batch = batches[number]
                finish(works[number])
                if not isinstance(outcome, Failure):
                    for record in outcome:
                        key = batch.key(record.policy)
                        if record.log_parts:
                            _save_log(record, self.store.log_path(key))
                        clicks = [day["clicks"] for day in record.daily]
                        self.store.put(key, Run(summary=record.summary, daily_clicks=clicks))
                    for part in {part for record in outcome for part in record.log_parts}:
                        part.unlink()
                elif len(batch.names) > 1:
                    failed.append(batch)
                else:
                    self.failures[batch.key(batch.names[0])] = outcome.message
        return failed

    def failure(self, cell: Cell, names: Iterable[str], seeds: range) -> str | None:
        """Why the first of these runs to have failed did so."""
        for name in names:
            for seed in seeds:
                if message := self.failures.get(RunKey(cell.run_ids[name], seed)):
                    return f"{name}, seed {seed}: {message}"
        return None

    def runs(self, cell: Cell, name: str, seeds: range) -> list[Run]:
        return [self.store[RunKey(cell.run_ids[name], seed)] for seed in seeds]


def _save_log(record: Record, path: Path) -> None:
    """With its catalogue, by which `evaluate` knows what could have been shown."""
    with whole_file(path) as draft:
        save_log([record], draft)
    with whole_file(path.with_suffix(".items.parquet")) as draft:
        item_table([record]).write_parquet(draft)
