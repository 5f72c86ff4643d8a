"""Sharing out work whose input is too costly to send: a forked process has it already."""

import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import joblib

from feedsim.runner.cores import follow
from feedsim.runner.signals import signals_held

T = TypeVar("T")

_inherited: list[Callable[[], Any]] = []


def in_forks(calls: Sequence[Callable[[], T]], jobs: int | None = None) -> Iterator[T]:
    """Their results, in order. Only Linux forks safely; elsewhere they are made in turn.

    The calls must not need a library's threads, as Polars and JAX do, since a fork has none.
    """
    processes, done = min(jobs or joblib.cpu_count(), len(calls)), 0
    if processes > 1 and sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(processes, context, _start, (calls, os.getpid()))
        try:
            with suppress(BrokenExecutor):  # Whatever is left is then done here.
                with signals_held(), warnings.catch_warnings(action="ignore"):
                    results = pool.map(_call, range(len(calls)))
                for result in results:
                    yield result
                    done += 1
        finally:
            pool.shutdown(cancel_futures=True)
    for call in calls[done:]:
        yield call()


def _start(calls: Sequence[Callable[[], Any]], owner: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    follow(owner)
    _inherited[:] = calls


def _call(number: int) -> Any:
    return _inherited[number]()
