"""The files that plug-ins read, so that a saved run is not taken up after one has changed.

Python tells an audit hook of every file that it opens. Compiled libraries that open files by
themselves go unseen, which is why saved runs are also repeated.
"""

import importlib.util
import os
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from feedsim.files import content_digest

_readers: ContextVar[tuple[str, ...]] = ContextVar("readers", default=())
_read: dict[str, dict[Path, str]] = defaultdict(dict)
"""The digest of each file that a plug-in module has read, by module and path. It outlasts a run,
since a module may cache its data.
"""
_written: set[Path] = set()


@contextmanager
def watching(modules: Iterable[str]) -> Iterator[None]:
    """Count the files that are opened in here as inputs of these plug-in modules."""
    token = _readers.set(modules := tuple(modules))
    if modules:
        _install_hook()
    try:
        yield
    finally:
        _readers.reset(token)


def forget_changed(modules: Iterable[str]) -> None:
    """Drop what an earlier study in this process read, if the file has changed since."""
    for module in modules:
        _read[module] = {p: old for p, old in _read[module].items() if current_digest(p) == old}


def inputs_of(modules: Iterable[str]) -> dict[str, str]:
    """Return the digest of each file that these modules have read and have not written."""
    digests = {path: digest for module in modules for path, digest in _read[module].items()}
    return {str(path): digest for path, digest in digests.items() if path not in _written}


def current_digest(path: Path) -> str | None:
    """Return the file's digest, or None if it cannot be read."""
    with suppress(OSError):
        state = path.stat()
        return _digest(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
    return None


@lru_cache(maxsize=10_000)
def _digest(path: Path, *state: int) -> str:
    return content_digest(path)


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    """Note a file that is opened while plug-in modules are being watched."""
    if event != "open" or not (modules := _readers.get()) or isinstance(arguments[0], int):
        return
    with watching([]), suppress(OSError, ValueError):  # Taking a digest opens the file again.
        name, _, flags = arguments
        if (name := os.fsdecode(name)).endswith(".pyc"):
            name = importlib.util.source_from_cache(name)
        path = Path(name).resolve()
        if path.suffix in (".nbc", ".nbi") or any(map(path.is_relative_to, _ignored_folders())):
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            _written.add(path)
        elif path.is_file() and (digest := current_digest(path)):
            for module in modules:
                _read[module][path] = digest


@cache
def _ignored_folders() -> list[Path]:
    """Return the folders of libraries, and those in which Linux shows its own state as files."""
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders = [*libraries, str(Path(__file__).parents[1]), "/proc", "/sys"]
    return [Path(folder).resolve() for folder in folders]
