"""The memory that this process may use, which a container can set below the host's."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""For versions 2 and 1 of Linux's control groups: the limit, the use, and the cache within it."""


def total_bytes() -> float:
    """Return the most memory that one process could have here."""
    import psutil  # Most workers never ask.

    limits = [psutil.virtual_memory().total, *(limit for limit, _ in _control_groups())]
    if sys.platform == "linux":
        import resource

        address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
        limits.append(math.inf if address_space == resource.RLIM_INFINITY else address_space)
    return float(min(limits))


def free_bytes() -> float:
    """Return the memory that this process and its workers could still take."""
    import psutil

    spare = (limit - used for limit, used in _control_groups())
    return float(min([psutil.virtual_memory().available, *spare]))


def _control_groups() -> Iterator[tuple[float, float]]:
    """Yield the limit and the use of this process's group, and of each group above it."""
    lines = []
    with suppress(OSError):
        lines = _MEMBERSHIP.read_text("utf-8").splitlines()
    for _, controller, group in (line.split(":", 2) for line in lines):
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents) if controller in _FILES else ():
            with suppress(OSError, ValueError):  # It is not mounted here, or its limit is "max".
                yield _limit_and_use(_CGROUPS / controller / folder, *_FILES[controller])


def _limit_and_use(folder: Path, limit: str, use: str, cache: str) -> tuple[float, float]:
    most, used = float((folder / limit).read_text("utf-8")), 0.0
    with suppress(OSError, ValueError):
        used = float((folder / use).read_text("utf-8"))
        counts = dict(map(str.split, (folder / "memory.stat").read_text("utf-8").splitlines()))
        used -= float(counts.get(cache, 0))  # The kernel gives this up when memory is needed.
    return most, used
