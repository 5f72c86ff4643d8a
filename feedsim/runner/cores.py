"""Worker processes on this machine: how many fit, running calls in them, and their progress."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.shared_memory import SharedMemory
from struct import Struct
from typing import Any, TypeVar

import joblib
import numpy as np
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from feedsim.errors import InputError
from feedsim.machine import free_bytes, total_bytes
from feedsim.runner.task import WORKER_DIED, Failure
from feedsim.scenario.limits import memory_needed
from feedsim.scenario.scenario import Scenario
from feedsim.streams import ForgivingStream

T = TypeVar("T")
OnProgress = Callable[[float], None]
"""A callback that receives the share of the work that is done, from 0 to 1."""

_PYTHON_BYTES = 250e6
"""The memory that a worker and its libraries take before it simulates anything."""
_POLL_SECONDS = 0.2
_DOUBLE = Struct("d")

# joblib replaces a worker whose memory has grown, which loses nothing.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")


def worker_bytes(scenario: Scenario, always_forks: bool = False) -> float:
    """Estimate the memory of a worker that runs this scenario."""
    return _PYTHON_BYTES + sum(memory_needed(scenario, always_forks).values())


def check_fits(bytes_each: float) -> None:
    """Refuse a run that needs more memory than there is, before the system kills it silently."""
    if bytes_each > (total := total_bytes()):
        raise InputError(
            f"A run needs about {bytes_each / 1e9:.1f} GB of memory, and this machine or its "
            f"container allows {total / 1e9:.1f} GB. Use fewer users or items, or more memory."
        )


def default_jobs(bytes_each: float) -> int:
    """Return the number of cores, or of the workers that fit in free memory if that is less."""
    fitting = int((free_bytes() - _PYTHON_BYTES) // bytes_each)
    return max(min(int(joblib.cpu_count()), fitting), 1)


def run_on_cores(
    calls: Sequence[Callable[[], T]], jobs: int, isolate: bool = False
) -> Generator[tuple[int, T | Failure], None, None]:
    """Yield each call's index and result as it finishes. A call whose worker dies is tried again.

    With one job the calls are made in this process. So is a single call, unless `isolate` is set.
    """
    processes = min(jobs, max(len(calls), 2 if isolate else 1))
    left = dict(enumerate(calls))
    while left:
        try:
            for index, result in _run_in_pool(dict(left), processes):
                del left[index]
                yield index, result
        except BrokenExecutor:
            # Any of the calls under way may be to blame, so each is tried alone.
            for index in list(left)[:processes]:
                try:
                    yield from _run_in_pool({index: left.pop(index)}, processes)
                except BrokenExecutor:
                    yield index, WORKER_DIED


def _run_in_pool(calls: dict[int, Callable[[], T]], processes: int) -> Iterator[tuple[int, T]]:
    delayed = (joblib.delayed(_call_with_index)(*pair) for pair in calls.items())
    with joblib.parallel_config(
        backend="loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
    with ExitStack() as stack:
        with _signals_blocked(loky_tracker.ensure_running) if processes > 1 else nullcontext():
            results = stack.enter_context(parallel)(delayed)
        try:
            for result in results:  # noqa: UP028  `yield from` would close it, with the warning.
                yield result
        finally:
            # joblib warns of the tasks that it cancels when the caller fails or is interrupted.
            with warnings.catch_warnings(action="ignore"):
                results.close()


def _call_with_index(index: int, call: Callable[[], T]) -> tuple[int, T]:
    return index, call()


def run_in_forks(calls: Sequence[Callable[[], T]], jobs: int | None = None) -> Iterator[T]:
    """Yield the calls' results in order, from forks of this process, so that no input is pickled.

    Only Linux forks safely, so elsewhere the calls are made here. They must not use Polars or JAX,
    whose threads do not survive a fork.
    """
    processes, done = min(jobs or joblib.cpu_count(), len(calls)), 0
    if processes > 1 and sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(processes, context, _start_fork, (calls, os.getpid()))
        try:
            with suppress(BrokenExecutor):  # Whatever is left is then done here.
                with _signals_blocked(), warnings.catch_warnings(action="ignore"):
                    results = pool.map(_call_inherited, range(len(calls)))
                for result in results:
                    yield result
                    done += 1
        finally:
            pool.shutdown(cancel_futures=True)
    for call in calls[done:]:
        yield call()


_inherited_calls: list[Callable[[], Any]] = []


def _start_fork(calls: Sequence[Callable[[], Any]], parent: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _start_worker(parent)
    _inherited_calls[:] = calls


def _call_inherited(index: int) -> Any:
    return _inherited_calls[index]()


def _start_worker(parent: int) -> None:
    """Make this worker leave Ctrl-C to its parent, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = sys.stderr and ForgivingStream(sys.stderr)  # Plug-ins print there.
    gc.set_threshold(20_000)  # Importing and compiling make millions of lasting objects.
    atexit.register(gc.freeze)  # Collecting on the way out would only keep the user waiting.
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    if sys.platform == "win32":  # There a process keeps its parent's id after that has ended.
        import psutil

        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
    os._exit(1)


@contextmanager
def _signals_blocked(start_tracker: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Block Ctrl-C and hang-ups, so that the processes started in here never receive them.

    Ctrl-C would break into a worker's imports, and a hang-up would kill the resource trackers.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        # Starting a tracker unblocks Ctrl-C, so that must happen first.
        resource_tracker.ensure_running()
        start_tracker()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@dataclass
class Meter:
    """One task's progress, in shared memory. It takes no lock, so a killed worker blocks nobody."""

    memory: SharedMemory
    slot: int
    done: float = 0.0

    def add(self, work: float) -> None:
        self.done += work
        assert self.memory.buf is not None
        _DOUBLE.pack_into(self.memory.buf, self.slot * _DOUBLE.size, self.done)


@contextmanager
def metered(works: Sequence[float], on_progress: OnProgress | None) -> Iterator[list[Meter]]:
    """Yield a meter for each amount of work, and keep reporting their total to `on_progress`.

    The list is empty if there is no callback or no work.
    """
    if on_progress is None or not sum(works):
        yield []
        return
    with _signals_blocked():
        memory = SharedMemory(create=True, size=len(works) * _DOUBLE.size)
    ended = threading.Event()

    def poll() -> None:
        while not ended.wait(_POLL_SECONDS):
            done = np.frombuffer(bytes(memory.buf or b""), count=len(works))
            on_progress(min(float(np.minimum(done, works).sum()) / sum(works), 1))

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield [Meter(memory, slot) for slot in range(len(works))]
    finally:
        ended.set()
        thread.join()
        memory.unlink()
    on_progress(1)
