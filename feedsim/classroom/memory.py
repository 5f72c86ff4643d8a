"""Giving the memory of dropped worlds back to the system. It is gigabytes in a long lesson."""

import ctypes
import gc
import math
import sys

import psutil

_COLLECT_BYTES = 200e6
"""The growth in memory after which garbage is collected."""


class MemoryRelease:
    """Each call frees what it can. The server calls it every few seconds."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._least_bytes: float = self._process.memory_info().rss
        """The least that the process has held since the last collection."""

    def __call__(self) -> None:
        # A world refers to itself, so only a full collection frees it. That stalls every tab for
        # a moment, and Python, which counts objects and not bytes, seldom begins one.
        if self._process.memory_info().rss > self._least_bytes + _COLLECT_BYTES:
            gc.collect()
            self._least_bytes = math.inf
        # glibc keeps the holes in its heaps until it is asked for them.
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)
        self._least_bytes = min(self._least_bytes, self._process.memory_info().rss)
