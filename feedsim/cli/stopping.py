"""Ctrl-C, `kill` and a closed terminal all stop a command in the same orderly way."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"
_SIGNALS = [each for each in signal.Signals if each.name in _NAMES]
GRACE_SECONDS = 5.0
"""How long tidying up may take before it is interrupted in its turn."""


class _Stopped(KeyboardInterrupt):
    """A plain one that passes through `exec` makes Python end by SIGINT, even if it is caught."""


@contextmanager
def stoppable() -> Iterator[None]:
    """Inside, each signal raises KeyboardInterrupt, and the exit status is 128 + its number."""
    received: list[int] = []
    timer: threading.Timer | None = None
    tidying = False

    def stop(number: int, _: object) -> None:
        nonlocal timer, tidying
        if tidying:
            return  # `timeout` and a closing terminal each send their signal twice.
        received.append(number)
        tidying = True
        (timer := threading.Timer(GRACE_SECONDS, insist)).start()
        raise _Stopped

    def insist() -> None:
        # Python drops an exception that is raised in a finaliser or in a callback from C.
        nonlocal tidying
        tidying = False
        signal.raise_signal(received[0])

    # What `nohup` or a shell's `&` has set to be ignored stays so.
    heeded = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, stop) for each in heeded}
    try:
        yield
    finally:
        tidying = True
        if timer:
            timer.cancel()
        for each, handler in before.items():
            signal.signal(each, handler)
        if received:
            # Whatever is on its way out: compiled code turns an interrupt into other errors.
            sys.exit(128 + received[0])
