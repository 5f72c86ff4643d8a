"""Running tasks on the workers of a Dask scheduler."""

import itertools
import logging
import os
import pickle
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from feedsim.errors import FeedsimError, InputError, missing_extra
from feedsim.runner.task import WORKER_DIED, Outcome, Task, perform
from feedsim.stamp import code_stamp, extras_stamp, stamp_difference

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 60.0
"""The longest time that a cluster may be without workers before the study stops."""
_POLL_SECONDS = 1.0
_LEAST_QUEUED = 64
"""The number of tasks kept on the scheduler, unless four for each thread is more."""
_ONE_AT_A_TIME = threading.Lock()
_ADVICE = "Install the same there, and start the worker again."


def run_on_cluster(
    address: str, tasks: Sequence[Task], stamp: dict[str, str], keep_going: bool
) -> Generator[tuple[int, Outcome], None, None]:
    """Yield each task's index and outcome as it finishes. The workers must match `stamp`.

    The scheduler gives a lost worker's tasks to another. If this process ends, however it does,
    the workers drop its tasks at their next report of progress.
    """
    with _connected(address) as client:
        _check_workers(client, stamp, tasks[0].log_folder)
        from distributed import KilledWorker

        waiting = enumerate(tasks)
        queued: dict[Any, int] = {}
        last_had_workers, any_finished = time.monotonic(), threading.Event()
        while True:
            if threads := sum(client.nthreads().values()):
                last_had_workers = time.monotonic()
            elif time.monotonic() - last_had_workers > PATIENCE_SECONDS:
                raise FeedsimError(
                    f"The cluster at {address} has had no workers for {PATIENCE_SECONDS:g} s. "
                    f"Start some: dask worker {address} --nworkers auto --nthreads 1"
                )
            room = max(4 * threads, _LEAST_QUEUED) - len(queued)
            for index, task in itertools.islice(waiting, max(room, 0)):
                # As bytes, so that the scheduler does not run a scenario's plug-in files.
                future = client.submit(_perform, pickle.dumps(task), stamp, keep_going, pure=False)
                future.add_done_callback(lambda _: any_finished.set())
                queued[future] = index
            if not queued:
                return
            any_finished.wait(_POLL_SECONDS)
            any_finished.clear()
            for future in [future for future in queued if future.done()]:
                try:
                    outcome = future.result(_POLL_SECONDS)
                except TimeoutError:
                    continue  # Its worker died with the result, which is being made again.
                except KilledWorker:
                    outcome = WORKER_DIED
                yield queued.pop(future), outcome


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Yield a Dask client, and turn a failed or lost connection into an error for the user."""
    try:
        import distributed
        from distributed.comm.addressing import get_address_host_port
        from distributed.comm.core import CommClosedError
    except ModuleNotFoundError:
        raise InputError(f"--cluster {missing_extra('cluster')}") from None

    hint = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    try:
        # Left to Dask, an empty address starts a new cluster, and an unknown scheme hangs.
        get_address_host_port(address, strict=False)
    except (ValueError, NotImplementedError):
        raise InputError(f"--cluster {address!r} is not an address. {hint}") from None
    # Dask logs tracebacks of the failures that get their own messages here.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). {hint}") from None
    try:
        yield client
    except (CancelledError, CommClosedError, OSError, RuntimeError) as error:
        if client.status == "running" and not isinstance(error, CommClosedError):
            raise
        raise FeedsimError(f"The connection to the cluster at {address} was lost.") from None
    finally:
        client.close()


def _check_workers(client: Any, stamp: dict[str, str], log_folder: Path | None) -> None:
    """Refuse workers that have other software, or cannot see the folder for logs."""
    for get_stamp in code_stamp, extras_stamp:  # One at a time: an old feedsim lacks the second.
        ours = {name: stamp[name] for name in get_stamp() if name in stamp}
        for worker, theirs in client.run(get_stamp, on_error="return").items():
            if isinstance(theirs, ImportError):
                raise InputError(f"The worker at {worker} lacks feedsim ({theirs}). {_ADVICE}")
            if isinstance(theirs, dict) and (difference := stamp_difference(theirs, ours)):
                raise InputError(f"The worker at {worker} has {difference}. {_ADVICE}")
    if log_folder:
        for worker, seen in client.run(os.path.isdir, str(log_folder)).items():
            if not seen:
                raise InputError(
                    f"The worker at {worker} cannot see {log_folder}, where --log "
                    "writes. Put --out on a disk that all workers share, or drop --log."
                )


class _Abandoned(BaseException):
    """Nobody waits for this task any more. Like Ctrl-C, this passes through `except Exception`."""


def _perform(pickled_task: bytes, stamp: dict[str, str], keep_going: bool) -> Outcome:
    """Perform a task on a Dask worker, and stop early if it is cancelled."""
    import distributed
    from distributed.exceptions import Reschedule

    worker: Any = distributed.get_worker()
    # A worker may have joined since the first check.
    if difference := stamp_difference(code_stamp() | extras_stamp(), stamp):
        raise InputError(f"The worker at {worker.address} has {difference}. {_ADVICE}")
    dask_task = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled(work: float = 0.0) -> None:
        if dask_task.state == "cancelled":  # Dask only marks it, and would let it run to its end.
            raise _Abandoned

    # Thread limits and plug-in modules belong to the whole process, and a run holds the GIL.
    with _ONE_AT_A_TIME:
        try:
            stop_if_cancelled()
            task = replace(pickle.loads(pickled_task), on_work=stop_if_cancelled)
            return perform(task, keep_going)
        except _Abandoned:
            raise Reschedule from None  # In case the scheduler has since asked for it again.
