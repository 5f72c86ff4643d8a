"""How many runs fit in this machine's memory."""

from contextlib import suppress
from pathlib import Path

import joblib
import psutil

from feedsim.scenario.limits import memory_needed
from feedsim.scenario.scenario import Scenario

_PYTHON_BYTES = 250e6
"""A worker with its libraries, before it simulates."""
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def worker_bytes(scenario: Scenario, always_forks: bool = False) -> float:
    return _PYTHON_BYTES + sum(memory_needed(scenario, always_forks).values())


def free_bytes() -> float:
    free = float(psutil.virtual_memory().available)
    for path in _CONTAINER_LIMITS:  # psutil sees the host's memory.
        with suppress(OSError, ValueError):
            free = min(free, float(Path(path).read_text()))
    return free


def default_jobs(bytes_each: float) -> int:
    """One for each core, or as many as fit in memory beside the process that starts them."""
    fitting = int((free_bytes() - _PYTHON_BYTES) // bytes_each)
    return max(min(int(joblib.cpu_count()), fitting), 1)
