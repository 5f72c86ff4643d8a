"""Making a call that can be given up half-way, in a process that must live on."""

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.2
_FRAGILE = ("importlib", "numba", "llvmlite")
"""A broken-off import or compilation could spoil the process for later calls."""


def call_while(wanted: Callable[[], bool], call: Callable[[], T]) -> T:
    """The call's result, or CancelledError once it is no longer wanted and has been stopped."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    if not wanted():
        raise CancelledError
    # In a thread of its own, so that an interrupt which comes late can hit nothing else.
    (thread := threading.Thread(target=work, daemon=True)).start()
    given_up = False
    while thread.is_alive():
        if given_up := given_up or not wanted():
            _interrupt(thread)
        thread.join(_POLL_SECONDS)
    if given_up:
        raise CancelledError
    return outcome.result()


def _interrupt(thread: threading.Thread) -> None:
    """As Ctrl-C does to the main thread."""
    assert thread.ident is not None
    if (top := sys._current_frames().get(thread.ident)) is None:
        return
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(top))
    if not any(module.partition(".")[0] in _FRAGILE for module in modules):
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt)
        )
