"""A task is one worker's share of a study. Every worker loads this module, so it imports little."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from struct import Struct
from typing import Any, Self

import numpy as np

from feedsim.runner.signals import signals_held
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest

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


Run = dict[str, Any]
"""What one run found, as JSON values and NumPy arrays, so that it can be saved as data.

All that only `--log` adds stands under "log", with the names of its "files" in the log folder.
"""
INPUTS = "inputs"
"""The key under which the runner keeps the digests of the files that a run's plug-ins read."""


@dataclass(frozen=True)
class Task:
    """Runs of one seed that are made together, since they share a past."""

    function: Callable[["Task"], Mapping[str, Run]]
    """Makes a run for each of the task's names. A run must not depend on the other names."""
    scenario: Scenario
    seed: int
    names: tuple[str, ...]
    work: float = 1.0
    """Its weight in the progress, in the units that it tells `add_work`."""
    ids: Mapping[str, str] = field(default_factory=dict)
    """By name. Runs with one id and seed are made once. The default stands for the name."""
    log_folder: Path | None = None
    """This and the meter are set by the runner."""
    meter: Meter | None = None

    def run_id(self, name: str) -> str:
        return self.ids.get(name) or digest(name)

    def key(self, name: str) -> str:
        return run_key(self.run_id(name), self.seed)

    def only(self, names: Iterable[str]) -> Self:
        kept = tuple(names)
        return replace(self, names=kept, work=self.work * len(kept) / len(self.names))

    def add_work(self, work: float) -> None:
        if self.meter:
            self.meter.add(work)


def run_key(run_id: str, seed: int) -> str:
    return f"{run_id}-{seed}"


@dataclass(frozen=True)
class Failure:
    message: str
