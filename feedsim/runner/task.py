"""A task, which is one worker's share of a study, and how a worker performs it.

Every worker loads this module, so it imports nothing slow.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from threadpoolctl import ThreadpoolController

from feedsim.errors import FeedsimError
from feedsim.files import without_folders
from feedsim.plugins.inputs import forget_changed, inputs_of, watching
from feedsim.runner.identity import choices_of
from feedsim.scenario.scenario import Scenario

Run = dict[str, Any]
"""The output of one run, made of JSON values and NumPy arrays so that it can be saved as data.

Whatever `--log` adds is under the key "log", whose "files" are names in the log folder.
"""


@dataclass(frozen=True)
class Task:
    """Runs of one seed that are made together, because they share their first days."""

    function: Callable[["Task"], Mapping[str, Run]]
    """The function that makes a run for each name. A run must not depend on the other names."""
    scenario: Scenario
    seed: int
    names: tuple[str, ...]
    """The names of the runs, which are usually those of policies."""
    work: float = 1.0
    """The task's weight in the progress bar, in the units that it passes to `add_work`."""
    ids: Mapping[str, str] = field(default_factory=dict)
    """Each run's id, as `identity.py` defines it. The runner fills in those that are missing."""
    by_policy: bool = False
    """Whether each run is that of the policy of its name. If not, any policy may take part."""
    work_of: Callable[[Sequence[str]], float] | None = None
    """A function that gives the work of some of the names, so that the task can be split."""
    log_folder: Path | None = None
    """The folder for impression logs, which the runner sets if they are wanted."""
    on_work: Callable[[float], None] | None = None
    """The runner's callback for `add_work`."""

    def key(self, name: str) -> str:
        """Return the key under which the named run is saved. One key is simulated only once."""
        return run_key(self.ids[name], self.seed)

    def plugins(self, name: str) -> set[str]:
        """Return the modules of the plug-ins that take part in the named run."""
        choices = choices_of(self.scenario, name if self.by_policy else None)
        return {choice.part.__module__ for choice in choices if choice.is_plugin}

    def only(self, names: Iterable[str]) -> Self:
        """Return a task that makes only these runs, with their share of the work."""
        kept = tuple(names)
        work = self.work * len(kept) / len(self.names)
        return replace(self, names=kept, work=self.work_of(kept) if self.work_of and kept else work)

    def add_work(self, work: float) -> None:
        """Report progress. On a cluster, this is also where an abandoned task stops."""
        if self.on_work:
            self.on_work(work)


def run_key(run_id: str, seed: int) -> str:
    """Return the key that identifies a run within a study, and names its files."""
    return f"{run_id}-{seed}"


class Success(NamedTuple):
    """The outcome of a task that finished."""

    runs: Mapping[str, Run]
    """The task's runs, by name."""
    inputs: dict[str, dict[str, str]]
    """For each run, the digest of each file that its plug-ins read, by absolute path."""


class Failure(NamedTuple):
    """The outcome of a task that raised an error or killed its worker."""

    message: str


Outcome = Success | Failure

WORKER_DIED = Failure(
    "A worker process died. It may have run out of memory (try fewer --jobs), or a plug-in may "
    "have crashed it."
)


def perform(task: Task, keep_going: bool) -> Outcome:
    """Make the task's runs in this process. With `keep_going`, return an error as a `Failure`."""
    by_run = {name: task.plugins(name) for name in task.names}
    plugins = set[str]().union(*by_run.values())
    forget_changed(plugins)
    try:
        with worker_conditions(), watching(plugins):
            runs = task.function(task)
    except (Exception, SystemExit) as error:
        if not keep_going or isinstance(error, OSError):  # A full disk is not this task's fault.
            raise
        if isinstance(error, FeedsimError):
            return Failure(without_folders(str(error)))
        notes = getattr(error, "__notes__", ())
        return Failure(without_folders("\n".join([*notes, f"{type(error).__name__}: {error}"])))
    return Success(runs, {name: inputs_of(modules) for name, modules in by_run.items()})


@contextmanager
def worker_conditions() -> Iterator[None]:
    """Limit BLAS to one thread, and send whatever is printed to standard error."""
    # More threads would fight over the cores, and could round sums differently.
    # What a plug-in prints must not spoil --json.
    with _thread_pools(len(sys.modules)).limit(limits=1), redirect_stdout(sys.stderr):
        yield


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Find the libraries' thread pools, again only after an import, since the search is slow."""
    return ThreadpoolController()
