"""Executing a study's tasks: load the saved runs that still hold, and make and save the rest.

The results are the same wherever the tasks run, and however often the study was interrupted.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from feedsim.errors import FeedsimError, InputError
from feedsim.kernels.compiler import is_compiled
from feedsim.kernels.tally import count_shown
from feedsim.runner.cluster import run_on_cluster
from feedsim.runner.cores import (
    OnProgress,
    check_fits,
    default_jobs,
    metered,
    run_on_cores,
    worker_bytes,
)
from feedsim.runner.identity import as_measured_in, run_id
from feedsim.runner.saved import SavedRun, SavedRuns, changed_input, nearly_equal, tasks_to_repeat
from feedsim.runner.splitting import split_for
from feedsim.runner.task import Failure, Outcome, Run, Task, perform
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest, stamp_for


@dataclass(frozen=True)
class Execution:
    """Where tasks run, how their progress is reported, and where their runs are saved."""

    jobs: int | None = None
    """The number of local processes. None means one for each core, or as many as fit in memory."""
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers then take the place of local processes."""
    progress: Callable[[str], AbstractContextManager[OnProgress | None]] = lambda _: nullcontext()
    """A function that opens a progress bar with a caption, as a context that yields a callback."""
    notify: Callable[[str], None] = lambda _: None
    """A function that shows the user a message."""
    saved: SavedRuns | None = None
    """The store of this study's finished runs. With None, nothing is saved or resumed."""
    reused: SavedRuns | None = None
    """Another study's runs, which are copied to `saved` if they still hold."""
    log_folder: Path | None = None
    """The folder for impression logs. With None, none is written."""
    memory: Callable[[Scenario], float] = worker_bytes
    """A function that estimates the bytes that a task needs, from its scenario."""


def execute(tasks: Sequence[Task], execution: Execution, caption: str) -> list[dict[str, Run]]:
    """Return each task's runs by name. The first failure raises, and stops all the tasks."""
    tasks = _identified(tasks)
    runs, _ = attempt(tasks, execution, caption, keep_going=False)
    return [runs_of(task, runs) for task in tasks]


def runs_of(task: Task, runs: Mapping[str, Run]) -> dict[str, Run]:
    """Return a task's runs by name, from those that `attempt` returned by key."""
    own = [runs[task.key(name)] for name in task.names]
    if task.by_policy:
        own = as_measured_in(task.scenario, own)
    return dict(zip(task.names, own, strict=True))


def _identified(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks with an id for each run. Working one out is slow, so seeds share it."""
    known: dict[tuple[int, int], str] = {}

    def with_ids(task: Task) -> Task:
        if (origin := (id(task.function), id(task.scenario))) not in known:
            known[origin] = run_id(task.function, task.scenario)
        return replace(task, ids={name: digest([known[origin], name]) for name in task.names})

    return [task if task.ids else with_ids(task) for task in tasks]


def attempt(
    tasks: Sequence[Task], execution: Execution, caption: str, keep_going: bool = True
) -> tuple[dict[str, Run], dict[str, str]]:
    """Return the runs that succeeded and the error messages of the rest, both by run key.

    The tasks must have their `ids`.
    """
    if execution.log_folder:
        execution.log_folder.mkdir(exist_ok=True)
    runs, failures = _load_saved(tasks, execution, keep_going), dict[str, str]()
    keys, left = set(runs), []
    for task in tasks:
        if names := [name for name in task.names if task.key(name) not in keys]:
            keys.update(map(task.key, names))
            left.append(task.only(names))
    if runs:
        caption += f" ({len(runs):,} of {len(keys):,} runs were saved)"
    while left:
        retries = []
        with closing(_outcomes(left, execution, caption, keep_going)) as outcomes:
            for task, outcome in outcomes:
                if not isinstance(outcome, Failure):
                    for name, run in outcome.runs.items():
                        runs[task.key(name)] = run
                        if execution.log_folder:
                            run["log"]["bytes"] = _log_sizes(run, execution.log_folder)
                        if execution.saved:
                            execution.saved.put(task.key(name), SavedRun(run, outcome.inputs[name]))
                elif len(task.names) > 1:  # One run takes its whole task down.
                    retries += [task.only([name]) for name in task.names]
                else:
                    failures[task.key(task.names[0])] = outcome.message
        left, caption = retries, f"Trying {len(retries):,} runs again, each alone"
    return runs, failures


def _outcomes(
    tasks: Sequence[Task], execution: Execution, caption: str, keep_going: bool
) -> Generator[tuple[Task, Outcome], None, None]:
    """Yield each task with its outcome as it finishes. A failure raises unless `keep_going`."""
    if not tasks:
        return
    tasks = [replace(task, log_folder=execution.log_folder) for task in tasks]
    scenarios = list({id(task.scenario): task.scenario for task in tasks}.values())
    if execution.cluster is None and not is_compiled(count_shown):  # Every run needs this kernel.
        execution.notify(
            "Compiling the inner loops. That takes some seconds, once after installing."
        )
    if execution.cluster is None:
        check_fits(bytes_each := max(map(execution.memory, scenarios)))
        jobs = execution.jobs or default_jobs(bytes_each)
        isolate = keep_going or any(c.is_plugin for each in scenarios for c in each.choices())
        tasks = split_for(tasks, jobs, must_start=isolate or len(tasks) > 1)
    works = [task.work for task in tasks]
    with execution.progress(caption) as on_progress, metered(works, on_progress) as meters:
        if execution.cluster is None:
            for index, meter in enumerate(meters):
                tasks[index] = replace(tasks[index], on_work=meter.add)
            calls = [partial(perform, task, keep_going) for task in tasks]
            finished = run_on_cores(calls, jobs, isolate)
        else:  # A cluster's tasks cannot reach the meters, so they count only once they finish.
            finished = run_on_cluster(execution.cluster, tasks, stamp_for(scenarios), keep_going)
        with closing(finished):
            for index, outcome in finished:
                if isinstance(outcome, Failure) and not keep_going:
                    raise FeedsimError(outcome.message)
                if meters:
                    meters[index].add(works[index])
                yield tasks[index], outcome


def _load_saved(tasks: Sequence[Task], execution: Execution, keep_going: bool) -> dict[str, Run]:
    """Return the saved and reused runs that need not be made again, by run key."""
    keys = dict.fromkeys(task.key(name) for task in tasks for name in task.names)
    runs: dict[str, Run] = {}
    for store in execution.saved, execution.reused:
        if store is None or not store.holds_any():
            continue
        stored = {key: saved for key in keys if key not in runs and (saved := store.get(key))}
        # Even runs that lack a log are checked, or new runs might be saved among stale ones.
        for reason in _discard_stale(tasks, stored, store, execution, keep_going):
            if store is execution.saved:
                raise InputError(f"{reason} Undo that change, or name a new --out.")
            execution.notify(f"{reason} Such runs are made again.")
        usable = [key for key in stored if _has_whole_log(stored[key].run, execution.log_folder)]
        runs |= {key: stored[key].run for key in usable}
        store.asked.update(keys)
        store.taken.update(usable)
        if execution.saved and store is execution.reused:
            execution.saved.verified |= store.verified
            for key in usable:
                execution.saved.put(key, stored[key])
    return runs


def _discard_stale(
    tasks: Sequence[Task],
    stored: dict[str, SavedRun],
    store: SavedRuns,
    execution: Execution,
    keep_going: bool,
) -> Iterator[str]:
    """Remove from `stored` the runs whose plug-ins may now act otherwise, and yield the reasons."""
    changed = {key: file for key, saved in stored.items() if (file := changed_input(saved))}
    for file in sorted(set(changed.values())):
        yield f"{file} has changed since a plug-in read it for the runs in {store.folder}."
    for key in changed:
        del stored[key]
    tasks = [task.only(name for name in task.names if task.key(name) in stored) for task in tasks]
    if not store.plugins_differ and (why := _repeat(tasks, stored, store, execution, keep_going)):
        store.plugins_differ = True
        yield why
    if store.plugins_differ:
        for task in tasks:
            for name in filter(task.plugins, task.names):
                stored.pop(task.key(name), None)


def _repeat(
    tasks: Sequence[Task],
    stored: dict[str, SavedRun],
    store: SavedRuns,
    execution: Execution,
    keep_going: bool,
) -> str | None:
    """Make some of the stored runs again. Return how one differs, or None if none does."""
    verified = set(store.verified)
    repeats = list(tasks_to_repeat(tasks, verified))
    unlogged, caption = replace(execution, log_folder=None), "Checking that plug-ins' runs repeat"
    with closing(_outcomes(repeats, unlogged, caption, keep_going)) as outcomes:
        for task, outcome in outcomes:
            for name in task.names:
                where = f"{name} on seed {task.seed} was saved in {store.folder}"
                if isinstance(outcome, Failure):
                    return f"{where}, but now fails:\n{outcome.message}\nSomething has changed."
                old, new = stored[task.key(name)].run, outcome.runs[name]
                if task.by_policy:
                    old, new = as_measured_in(task.scenario, [old, new])
                if not nearly_equal(old | {"log": None}, new | {"log": None}):
                    return (
                        f"{where}, but now gives other numbers. A data file, a library or the "
                        "processor has changed, or a plug-in draws random numbers of its own."
                    )
    store.verified = verified
    return None


def _has_whole_log(run: Run, folder: Path | None) -> bool:
    """Return whether the run's log files are as it wrote them, or else are not wanted."""
    return folder is None or ("log" in run and run["log"].get("bytes") == _log_sizes(run, folder))


def _log_sizes(run: Run, folder: Path) -> list[int]:
    """Return the size of each of the run's log files in bytes, or -1 for a missing one."""
    paths = (folder / name for name in run["log"]["files"])
    return [path.stat().st_size if path.is_file() else -1 for path in paths]
