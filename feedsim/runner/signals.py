"""Starting processes that the terminal's signals do not reach."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker


@contextmanager
def signals_held(start_helper: Callable[[], None] = lambda: None) -> Iterator[None]:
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
        start_helper()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
