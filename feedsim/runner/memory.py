"""How many runs fit in this machine's memory."""

import joblib

from feedsim.errors import InputError
from feedsim.machine import free_bytes, total_bytes
from feedsim.scenario.limits import memory_needed
from feedsim.scenario.scenario import Scenario

_PYTHON_BYTES = 250e6
"""A worker with its libraries, before it simulates."""


def worker_bytes(scenario: Scenario, always_forks: bool = False) -> float:
    return _PYTHON_BYTES + sum(memory_needed(scenario, always_forks).values())


def check_fits(bytes_each: float) -> None:
    """Refuse a run that would only be killed, without a word, once it had taken the memory."""
    if bytes_each > (total := total_bytes()):
        raise InputError(
            f"A run needs about {bytes_each / 1e9:.1f} GB of memory, and this machine or its "
            f"container allows {total / 1e9:.1f} GB. Use fewer users or items, or more memory."
        )


def default_jobs(bytes_each: float) -> int:
    """One for each core, or as many as fit in memory beside the process that starts them."""
    fitting = int((free_bytes() - _PYTHON_BYTES) // bytes_each)
    return max(min(int(joblib.cpu_count()), fitting), 1)
