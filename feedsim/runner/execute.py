"""Making the runs of a study that are not saved yet. Results are the same wherever that is."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from feedsim.errors import FeedsimError, InputError
from feedsim.kernels.compiler import is_compiled
from feedsim.kernels.tally import count_shown
from feedsim.runner.cluster import run_on_cluster
from feedsim.runner.cores import (
    WORKER_DIED,
    check_fits,
    default_jobs,
    perform,
    run_on_cores,
    worker_bytes,
)
from feedsim.runner.saved import SavedRuns, changed_input, same_run, to_repeat
from feedsim.runner.task import INPUTS, Failure, OnProgress, Run, Task, metered
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import stamp_for


@dataclass(frozen=True)
class Execution:
    """Where tasks run, who is told, and what is kept."""

    jobs: int | None = None
    """Local processes. None is one for each core, or as many as fit in memory."""
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers then take the place of local processes."""
    progress: Callable[[str], AbstractContextManager[OnProgress | None]] = lambda _: nullcontext()
    """Given the caption of a stage of the work, a context in which its progress is told."""
    notify: Callable[[str], None] = lambda _: None
    saved: SavedRuns | None = None
    reused: SavedRuns | None = None
    """Another study's runs, to take over where they still hold."""
    log_folder: Path | None = None
    memory: Callable[[Scenario], float] = worker_bytes
    """The bytes that a task needs."""


def execute(tasks: Sequence[Task], on: Execution, caption: str) -> list[dict[str, Run]]:
    """Each task's runs by name. The first failure ends them all."""
    runs, _ = _complete(tasks, on, caption, keep_going=False)
    return [{name: runs[task.key(name)] for name in task.names} for task in tasks]


def attempt(
    tasks: Sequence[Task], on: Execution, caption: str
) -> tuple[dict[str, Run], dict[str, str]]:
    """By key, the runs that were made, and why each of the others failed."""
    return _complete(tasks, on, caption, keep_going=True)


def _complete(
    tasks: Sequence[Task], on: Execution, caption: str, keep_going: bool
) -> tuple[dict[str, Run], dict[str, str]]:
    if on.log_folder:
        on.log_folder.mkdir(exist_ok=True)
    runs, failures = _take_up(tasks, on, keep_going), dict[str, str]()
    claimed, left = set(runs), []
    for task in tasks:
        if names := [name for name in task.names if task.key(name) not in claimed]:
            claimed.update(map(task.key, names))
            left.append(task.only(names))
    if runs:
        caption += f" ({len(runs):,} of {len(claimed):,} runs were saved)"
    while left:
        alone = []
        with closing(_outcomes(left, on, caption, keep_going)) as outcomes:
            for task, outcome in outcomes:
                if not isinstance(outcome, Failure):
                    for name, run in outcome.items():
                        runs[task.key(name)] = run
                        if on.log_folder:
                            run["log"]["bytes"] = _log_sizes(run, on.log_folder)
                        if on.saved is not None:
                            on.saved.put(task.key(name), run)
                        run.pop(INPUTS, None)
                elif len(task.names) > 1:  # One run takes its whole task down.
                    alone += [task.only([name]) for name in task.names]
                else:
                    failures[task.key(task.names[0])] = outcome.message
        left, caption = alone, f"Trying {len(alone):,} runs again, each alone"
    return runs, failures


def _take_up(tasks: Sequence[Task], on: Execution, keep_going: bool) -> dict[str, Run]:
    """The saved and reused runs that these tasks can do with."""
    keys = dict.fromkeys(task.key(name) for task in tasks for name in task.names)
    runs: dict[str, Run] = {}
    if on.saved is None:
        return runs
    for store in filter(SavedRuns.holds_any, filter(None, [on.saved, on.reused])):
        found = {key: run for key in keys if key not in runs and (run := store.get(key))}
        # Even those that lack a log are checked, or new runs might come to lie among them.
        if not (doubt := _not_repeated(tasks, found, store, on, keep_going)):
            usable = {key: run for key, run in found.items() if _has_log(run, on.log_folder)}
            runs |= usable
            if store is on.reused:
                on.notify(f"{len(usable):,} of {len(keys):,} runs are taken from {store.folder}")
                for key, run in usable.items():
                    on.saved.put(key, run, read_from=store.folder)
        elif store is on.reused:
            on.notify(f"{doubt} No run is taken from there.")
        else:
            raise InputError(f"{doubt} Undo that change, or name a new --out.")
    return {key: {k: v for k, v in run.items() if k != INPUTS} for key, run in runs.items()}


def _has_log(run: Run, folder: Path | None) -> bool:
    if folder is None:
        return True
    return "log" in run and run["log"].get("bytes") == _log_sizes(run, folder)


def _log_sizes(run: Run, folder: Path) -> list[int]:
    paths = (folder / name for name in run["log"]["files"])
    return [path.stat().st_size if path.is_file() else -1 for path in paths]


def _not_repeated(
    tasks: Sequence[Task], found: dict[str, Run], store: SavedRuns, on: Execution, keep_going: bool
) -> str | None:
    """Why the runs that were found cannot be trusted, if they cannot."""
    if name := changed_input(found.values(), store.folder):
        return f"{name} has changed since a plug-in read it for the runs in {store.folder}."
    saved = (task.only(name for name in task.names if task.key(name) in found) for task in tasks)
    repeated = set(store.repeated)
    again = list(to_repeat((task for task in saved if task.names), repeated))
    on = replace(on, log_folder=None)
    with closing(_outcomes(again, on, "Checking that saved runs repeat", keep_going)) as outcomes:
        for task, outcome in outcomes:
            for name in task.names:
                where = f"{name} on seed {task.seed} was saved in {store.folder}"
                if isinstance(outcome, Failure):
                    return f"{where}, but now fails:\n{outcome.message}\nSomething has changed."
                if not same_run(found[task.key(name)], outcome[name]):
                    return (
                        f"{where}, but now gives other numbers. A data file, a library or the "
                        "processor has changed, or a plug-in draws random numbers of its own."
                    )
    store.repeated = repeated
    return None


def _outcomes(
    tasks: Sequence[Task], on: Execution, caption: str, keep_going: bool
) -> Generator[tuple[Task, Mapping[str, Run] | Failure], None, None]:
    """Each task as it finishes. One fails alone if `keep_going` is set, and else raises."""
    if not tasks:
        return
    scenarios = list({id(task.scenario): task.scenario for task in tasks}.values())
    if compiling := on.cluster is None and is_first_run():
        on.notify("Compiling the inner loops. That takes some seconds, once after installing.")
    works = [task.work for task in tasks]
    with on.progress(caption) as on_progress, metered(works, on_progress) as meters:
        # A cluster's tasks cannot reach this machine's memory, and count once they finish.
        own = meters if meters and on.cluster is None else [None] * len(tasks)
        calls = [
            partial(perform, replace(task, log_folder=on.log_folder, meter=meter), keep_going)
            for task, meter in zip(tasks, own, strict=True)
        ]
        if on.cluster is None:
            check_fits(bytes_each := max(map(on.memory, scenarios)))
            jobs = on.jobs or default_jobs(bytes_each)
            if compiling and jobs > 1 and len(calls) > 1:
                calls[1] = partial(calls[1], rehearsing=True)
            may_crash = any(choice.is_plugin for each in scenarios for choice in each.choices())
            finished = run_on_cores(calls, jobs, isolate=keep_going or may_crash)
        else:
            stamp = stamp_for(scenarios)
            finished = run_on_cluster(on.cluster, calls, stamp, WORKER_DIED, on.log_folder)
        with closing(finished):
            for number, outcome in finished:
                if isinstance(outcome, Failure) and not keep_going:
                    raise FeedsimError(outcome.message)
                if meters:
                    meters[number].add(works[number])
                yield tasks[number], outcome


def is_first_run() -> bool:
    """Return whether the kernels have yet to be compiled, judging by one that every run needs."""
    return not is_compiled(count_shown)
