"""Progress from inside tasks that run in other processes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.shared_memory import SharedMemory
from struct import Struct

import numpy as np

from feedsim.runner.signals import signals_held

OnProgress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""

_POLL_SECONDS = 0.2
_SLOT = Struct("d")


@dataclass
class Meter:
    """One task's slot in shared memory. It needs no lock, so a killed worker can block no other."""

    memory: SharedMemory
    slot: int
    done: float = 0.0

    def add(self, work: float) -> None:
        self.done += work
        assert self.memory.buf is not None
        _SLOT.pack_into(self.memory.buf, self.slot * _SLOT.size, self.done)


@contextmanager
def metered(works: Sequence[float], on_progress: OnProgress | None) -> Iterator[list[Meter]]:
    """Yields a meter for each task with so much work, or none if nobody is watching."""
    if on_progress is None or not sum(works):
        yield []
        return
    with signals_held():
        memory = SharedMemory(create=True, size=len(works) * _SLOT.size)
    ended = threading.Event()

    def poll() -> None:
        while not ended.wait(_POLL_SECONDS):
            done = np.frombuffer(bytes(memory.buf or b""), count=len(works))
            on_progress(min(float(np.minimum(done, works).sum()) / sum(works), 1))

    (thread := threading.Thread(target=poll, daemon=True)).start()
    try:
        yield [Meter(memory, slot) for slot in range(len(works))]
    finally:
        ended.set()
        thread.join()
        memory.unlink()
    on_progress(1)
