"""Running tasks on this machine's cores, with as many workers as fit in its memory."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from functools import lru_cache
from typing import TypeVar

import joblib
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from threadpoolctl import ThreadpoolController

from feedsim.engine.rehearsal import rehearse
from feedsim.errors import FeedsimError, InputError
from feedsim.files import without_folders
from feedsim.machine import free_bytes, total_bytes
from feedsim.plugins.inputs import forget_changed, inputs_of, watching
from feedsim.runner.signals import signals_held
from feedsim.runner.task import INPUTS, Failure, Run, Task
from feedsim.scenario.limits import memory_needed
from feedsim.scenario.scenario import Scenario
from feedsim.streams import Forgiving

_PYTHON_BYTES = 250e6
"""A worker with its libraries, before it simulates."""


def worker_bytes(scenario: Scenario, always_forks: bool = False) -> float:
    return _PYTHON_BYTES + sum(memory_needed(scenario, always_forks).values())


def check_fits(bytes_each: float) -> None:
    """Refuse a run that would only be killed, without a word, once it had taken the memory."""
    if bytes_each > (total := total_bytes()):
        raise InputError(
            f"A run needs about {bytes_each / 1e9:.1f} GB of memory, and this machine or its "
            f"container allows {total / 1e9:.1f} GB. Use fewer users or items, or more memory."
        )


def default_jobs(bytes_each: float) -> int:
    """One for each core, or as many as fit in memory beside the process that starts them."""
    fitting = int((free_bytes() - _PYTHON_BYTES) // bytes_each)
    return max(min(int(joblib.cpu_count()), fitting), 1)


T = TypeVar("T")

# joblib replaces a worker whose memory has grown, which loses nothing.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")

WORKER_DIED = Failure(
    "A worker process died. It may have run out of memory (try fewer --jobs), or a plug-in may "
    "have crashed it."
)


def perform(task: Task, catch: bool, rehearsing: bool = False) -> Mapping[str, Run] | Failure:
    """What a worker does, here or on a cluster."""
    plugins = {choice.part.__module__ for choice in task.scenario.choices() if choice.is_plugin}
    forget_changed(plugins)
    try:
        with quietly():
            if rehearsing:
                rehearse(task.scenario)
            with watching(plugins):
                runs = task.function(task)
        inputs = {str(path): digest for path, digest in inputs_of(plugins).items()}
        return {name: run | {INPUTS: inputs} for name, run in runs.items()} if inputs else runs
    except (Exception, SystemExit) as error:
        if not catch or isinstance(error, OSError):  # A full disk is no fault of this task's.
            raise
        if isinstance(error, FeedsimError):
            return Failure(without_folders(str(error)))
        notes = getattr(error, "__notes__", ())
        return Failure(without_folders("\n".join([*notes, f"{type(error).__name__}: {error}"])))


@contextmanager
def quietly() -> Iterator[None]:
    # More BLAS threads would fight over the cores, and could round sums differently.
    # What a plug-in prints must not spoil --json.
    with _libraries(len(sys.modules)).limit(limits=1), redirect_stdout(sys.stderr):
        yield


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes longer than a small run, and only an import can add one."""
    return ThreadpoolController()


def run_on_cores(
    calls: Sequence[Callable[[], T]], jobs: int, isolate: bool = False
) -> Generator[tuple[int, T | Failure], None, None]:
    """Yield each call's number and result as it finishes. One whose process dies is tried again.

    With one process the calls are made in this one, which `isolate` avoids if `jobs` allows.
    """
    processes = min(jobs, max(len(calls), 2 if isolate else 1))
    left = dict(enumerate(calls))
    while left:
        try:
            for number, result in _in_processes(dict(left), processes):
                del left[number]
                yield number, result
        except BrokenExecutor:
            # Any of the calls under way may be to blame, so each gets a try on its own.
            for number in list(left)[:processes]:
                try:
                    yield from _in_processes({number: left.pop(number)}, processes)
                except BrokenExecutor:
                    yield number, WORKER_DIED


def _in_processes(numbered: dict[int, Callable[[], T]], processes: int) -> Iterator[tuple[int, T]]:
    calls = (joblib.delayed(_numbered)(*pair) for pair in numbered.items())
    with joblib.parallel_config(
        backend="loky", inner_max_num_threads=1, initializer=follow, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
    with ExitStack() as stack:
        with signals_held(loky_tracker.ensure_running) if processes > 1 else nullcontext():
            results = stack.enter_context(parallel)(calls)
        try:
            for result in results:  # noqa: UP028  `yield from` would close it, with the warning.
                yield result
        finally:
            # joblib warns of the tasks that it cancels when the caller fails or is interrupted.
            with warnings.catch_warnings(action="ignore"):
                results.close()


def _numbered(number: int, call: Callable[[], T]) -> tuple[int, T]:
    return number, call()


def follow(owner: int) -> None:
    """Leave Ctrl-C to the process that started this one, and do not outlive its `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = sys.stderr and Forgiving(sys.stderr)  # Plug-ins print there.
    gc.set_threshold(20_000)  # Importing and compiling make millions of lasting objects.
    atexit.register(gc.freeze)  # Collecting on the way out would only keep the user waiting.

    def watch() -> None:
        if sys.platform == "win32":  # There a process keeps its parent's id after that has ended.
            import psutil

            with suppress(psutil.NoSuchProcess):
                psutil.Process(owner).wait()
        else:
            while os.getppid() == owner:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
