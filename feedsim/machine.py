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
"""The names of the limit's file, the usage's file and the cache's counter, by controller.

Version 2 of Linux's control groups has no controller name, and version 1 calls it "memory".
"""


def total_bytes() -> float:
    """Return the most memory that one process could have here."""
    import psutil  # Imported here because most workers never need it.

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
    """Yield the memory limit and usage, in bytes, of this process's group and each above it."""
    lines = []
    with suppress(OSError):
        lines = _MEMBERSHIP.read_text("utf-8").splitlines()
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller not in _FILES:
            continue
        path = PurePosixPath(group.lstrip("/"))
        for folder in path, *path.parents:
            with suppress(OSError, ValueError):  # It is not mounted here, or its limit is "max".
                yield _limit_and_usage(_CGROUPS / controller / folder, *_FILES[controller])


def _limit_and_usage(folder: Path, limit: str, usage: str, cache: str) -> tuple[float, float]:
    most, used = float((folder / limit).read_text("utf-8")), 0.0
    with suppress(OSError, ValueError):
        used = float((folder / usage).read_text("utf-8"))
        counts = dict(map(str.split, (folder / "memory.stat").read_text("utf-8").splitlines()))
        used -= float(counts.get(cache, 0))  # The kernel gives this up when memory is needed.
    return most, used
