"""Running independent tasks on this machine's cores, or on a Dask cluster."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, TypeVar

import joblib
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from threadpoolctl import threadpool_limits

from feedsim.errors import FeedsimError
from feedsim.runner.cluster import run_on_cluster
from feedsim.runner.meter import Meter, OnProgress, metered
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import stamp_for
from feedsim.streams import Forgiving

T = TypeVar("T")
Task = tuple[Any, ...]

# joblib replaces a worker whose memory has grown, which loses nothing.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")

_DIED = (
    "A worker process died. It may have run out of memory (try fewer --jobs), or a plug-in may "
    "have crashed it."
)


@dataclass(frozen=True)
class Failure:
    message: str


@dataclass(frozen=True)
class Workers:
    """Where tasks run. Results are the same wherever that is."""

    jobs: int | None = None
    """Local processes; None is one for each core."""
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers then take the place of local processes."""
    shared_folder: Path | None = None
    """A folder that the tasks write to, which a cluster's workers must be able to see."""

    def run(self, function: Callable[..., T], tasks: Sequence[Task]) -> Iterator[tuple[int, T]]:
        """Yield each task's number and result as it finishes. The first failure ends them all."""
        for number, result in self._outcomes(function, tasks, isolate=False):
            if isinstance(result, Failure):
                raise FeedsimError(result.message)
            yield number, result

    def attempt(
        self, function: Callable[..., T], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, T | Failure]]:
        """The same, but a task that raises, or kills its process, fails alone."""
        return self._outcomes(partial(_caught, function), tasks, isolate=True)

    def _outcomes(
        self, function: Callable[..., T], tasks: Sequence[Task], isolate: bool
    ) -> Iterator[tuple[int, T | Failure]]:
        if not tasks:
            return
        if self.cluster is not None:
            calls = [partial(_on_one_thread, function, task) for task in tasks]
            scenarios = {id(x): x for task in tasks for x in task if isinstance(x, Scenario)}
            yield from run_on_cluster(
                self.cluster,
                calls,
                stamp_for(scenarios.values()),
                Failure(_DIED),
                self.shared_folder,
            )
            return
        # With one process joblib runs the tasks in this one, where a crash would end everything.
        processes = min(self.jobs or joblib.cpu_count(), max(len(tasks), 2 if isolate else 1))
        left = dict(enumerate(tasks))
        while left:
            try:
                for number, result in _in_processes(function, dict(left), processes):
                    del left[number]
                    yield number, result
            except BrokenExecutor:
                if not isolate:
                    raise FeedsimError(_DIED) from None
                # Any of the tasks under way may be to blame, so each gets a try on its own.
                for number in list(left)[:processes]:
                    try:
                        yield from _in_processes(function, {number: left.pop(number)}, processes)
                    except BrokenExecutor:
                        yield number, Failure(_DIED)


def run_tasks(
    function: Callable[..., T],
    tasks: Sequence[Task],
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[tuple[int, T]]:
    """Yield each task's number and result as it finishes. `jobs` None is every core."""
    return Workers(jobs, cluster).run(function, tasks)


@contextmanager
def tracked(
    total_work: float, on_progress: OnProgress | None, workers: Workers
) -> Iterator[tuple[Meter | None, Callable[[float], None]]]:
    """Yields a meter to hand to the tasks, and a function to tell each finished task's work.

    A meter is a local file, so a cluster's tasks get none, and count only once they finish.
    """
    finished = 0.0

    def add(work: float) -> None:
        nonlocal finished
        finished += work

    def report(metered_share: float) -> None:
        assert on_progress is not None
        on_progress(min(max(metered_share, finished / total_work), 1))

    with metered(total_work, report if on_progress and total_work else None) as meter:
        yield (meter if workers.cluster is None else None), add


def _in_processes(
    function: Callable[..., T], tasks: dict[int, Task], processes: int
) -> Iterator[tuple[int, T]]:
    calls = (joblib.delayed(_numbered)(function, *task) for task in tasks.items())
    with joblib.parallel_config(
        backend="loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
    with ExitStack() as stack:
        with _signals_held() if processes > 1 else nullcontext():
            results = stack.enter_context(parallel)(calls)
        try:
            for result in results:  # noqa: UP028  `yield from` would close it, with the warning.
                yield result
        finally:
            # joblib warns of the tasks that it cancels when the caller fails or is interrupted.
            with warnings.catch_warnings(action="ignore"):
                results.close()


@contextmanager
def _signals_held() -> Iterator[None]:
    """A process started in here inherits the hold, and leaves the terminal's signals to this one.

    Ctrl-C would break into a worker's imports, and a hang-up would kill the helpers that tidy up.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        # Started later, they would lift the hold on Ctrl-C.
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _numbered(function: Callable[..., T], number: int, task: Task) -> tuple[int, T]:
    return number, _on_one_thread(function, task)


def _follow(owner: int) -> None:
    """Leave Ctrl-C to the process that started this one, and do not outlive its `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = sys.stderr and Forgiving(sys.stderr)  # Plug-ins print there.
    atexit.register(gc.freeze)  # Collecting on the way out would only keep the user waiting.
    parent = owner if os.name == "posix" else os.getppid()  # Windows may put a launcher between.

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_one_thread(function: Callable[..., T], task: Task) -> T:
    # More BLAS threads would fight over the cores, and could round sums differently.
    # What a plug-in prints must not spoil --json.
    with threadpool_limits(1), redirect_stdout(sys.stderr):
        return function(*task)


def _caught(function: Callable[..., T], *task: Any) -> T | Failure:
    try:
        return function(*task)
    except FeedsimError as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:
        return Failure(
            "\n".join([*getattr(error, "__notes__", ()), f"{type(error).__name__}: {error}"])
        )
