"""Running calls on the workers of a Dask scheduler."""

import itertools
import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from feedsim.errors import FeedsimError, InputError, missing_extra
from feedsim.runner.cancelling import call_while
from feedsim.stamp import code_stamp, extras_stamp, stamp_difference

T = TypeVar("T")
U = TypeVar("U")

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 60.0
"""How long a cluster may be without workers."""
_POLL_SECONDS = 1.0
_LEAST_QUEUED = 64
_ONE_AT_A_TIME = threading.Lock()
_MEND = "Install the same there, and start the worker again."


def run_on_cluster(
    address: str,
    calls: Sequence[Callable[[], T]],
    stamp: dict[str, str],
    if_fatal: U,
    shared_folder: Path | None = None,
) -> Generator[tuple[int, T | U], None, None]:
    """Yield each call's number and result, or `if_fatal` for one that keeps killing workers.

    The scheduler gives a lost worker's calls to another. Workers drop their calls when this
    process leaves, however it does.
    """
    with _connected(address, stamp, shared_folder) as client:
        from distributed import KilledWorker

        waiting = enumerate(calls)
        queued: dict[Any, int] = {}
        last_manned, news = time.monotonic(), threading.Event()
        while True:
            if threads := sum(client.nthreads().values()):
                last_manned = time.monotonic()
            elif time.monotonic() - last_manned > PATIENCE_SECONDS:
                raise FeedsimError(
                    f"The cluster at {address} has had no workers for {PATIENCE_SECONDS:g} s. "
                    f"Start some: dask worker {address} --nworkers auto --nthreads 1"
                )
            room = max(4 * threads, _LEAST_QUEUED) - len(queued)
            for number, call in itertools.islice(waiting, max(room, 0)):
                # As bytes, so that the scheduler does not run a scenario's plug-in files.
                future = client.submit(_call, pickle.dumps(call), stamp, pure=False)
                future.add_done_callback(lambda _: news.set())
                queued[future] = number
            if not queued:
                return
            news.wait(_POLL_SECONDS)
            news.clear()
            for future in [future for future in queued if future.done()]:
                try:
                    result = future.result(_POLL_SECONDS)
                except TimeoutError:
                    continue  # Its worker died with the result, which is being made again.
                except KilledWorker:
                    result = if_fatal
                yield queued.pop(future), result


@contextmanager
def _connected(address: str, stamp: dict[str, str], shared_folder: Path | None) -> Iterator[Any]:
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
    # Dask logs tracebacks of the failures that are told in words here.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). {hint}") from None
    try:
        _check_workers(client, stamp, shared_folder)
        yield client
    except (CancelledError, CommClosedError, OSError, RuntimeError) as error:
        if client.status == "running" and not isinstance(error, CommClosedError):
            raise
        raise FeedsimError(f"The connection to the cluster at {address} was lost.") from None
    finally:
        client.close()


def _check_workers(client: Any, stamp: dict[str, str], shared_folder: Path | None) -> None:
    for part in code_stamp, extras_stamp:  # In turn, since another feedsim may lack the second.
        own = {name: stamp[name] for name in part() if name in stamp}
        for worker, found in client.run(part, on_error="return").items():
            if isinstance(found, ImportError):
                raise InputError(f"The worker at {worker} lacks feedsim ({found}). {_MEND}")
            if isinstance(found, dict) and (difference := stamp_difference(found, own)):
                raise InputError(f"The worker at {worker} has {difference}. {_MEND}")
    if shared_folder:
        for worker, seen in client.run(os.path.isdir, str(shared_folder)).items():
            if not seen:
                raise InputError(
                    f"The worker at {worker} cannot see {shared_folder}, where --log "
                    "writes. Put --out on a disk that all workers share, or drop --log."
                )


def _call(pickled: bytes, stamp: dict[str, str]) -> Any:
    import distributed
    from distributed.exceptions import Reschedule

    worker: Any = distributed.get_worker()
    # A worker may have joined since the first check.
    if difference := stamp_difference(code_stamp() | extras_stamp(), stamp):
        raise InputError(f"The worker at {worker.address} has {difference}. {_MEND}")
    # Dask only marks a running task that nobody waits for, and lets it run to its end.
    task = worker.state.tasks[worker.get_current_task()]
    # Thread limits and plug-in modules belong to the whole process, and a run holds the GIL.
    with _ONE_AT_A_TIME:
        try:
            return call_while(lambda: task.state != "cancelled", lambda: pickle.loads(pickled)())
        except CancelledError:
            raise Reschedule from None  # In case the scheduler has since asked for it again.
