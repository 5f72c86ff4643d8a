"""The decorators that compile kernels, and the cache that keeps their machine code on disk.

Compiled code makes no arrays: its Python caller does. So it needs no reference counts, which makes
it quicker both to compile and to call.

Numba's own cache is not used. It watches only the file that defines a function, though the machine
code also holds the helpers and constants of other files, and it trusts whatever it reads.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl
from numba.core.serialize import dumps
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(
    path
    for pattern in ("[!.]*.py", "kernels/[!.]*.py", "*/*/kernels.py")
    for path in _PACKAGE.glob(pattern)
)
"""The kernels, the top-level modules that they may import, and each add-on's kernels.py."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code on disk for later runs."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function into the kernels that call it. Python must not call it."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options)(function))


def formula(function: F) -> F:
    """Make a function a helper that Python can call too, uncompiled and so on whole arrays."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def is_compiled(compiled: Any) -> bool:
    """Return whether a new process will find this kernel on disk."""
    return isinstance(compiled._cache, KernelCache) and compiled._cache.holds_any()


def _source_digest() -> bytes:
    """Return a digest of the sources as they now stand."""
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    for path in _SOURCES:
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


_DIGEST_AT_IMPORT = _source_digest()


class KernelCache:
    """A cache for a Numba dispatcher, with one file for each signature and no index."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """Raise RuntimeError if none of Numba's cache folders can be written to."""
        self._numba: Any = CompileResultCacheImpl(function)  # type: ignore[no-untyped-call]
        self._name = f"{function.__module__}.{function.__qualname__}"
        self.cache_path = Path(self._numba.locator.get_cache_path())

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            code = _read_code(self._path(signature, context.codegen()))
            if code and _source_digest() == _DIGEST_AT_IMPORT:
                return self._numba.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.codegen)
        with suppress(OSError):
            # After an edit or an upgrade under a live process, its modules may be of either age.
            if _source_digest() == _DIGEST_AT_IMPORT and self._numba.check_cachable(compiled):
                code = dumps(self._numba.reduce(compiled))  # type: ignore[no-untyped-call]
                path.unlink(missing_ok=True)  # It may be another user's, or half-way written.
                path.write_bytes(_checksum(path, code) + code)

    def holds_any(self) -> bool:
        """Return whether any signature was compiled from the source as it now stands."""
        return any(map(_read_code, self.cache_path.glob(f"{self._name}-*.nbc")))

    def _path(self, signature: Any, codegen: Any) -> Path:
        machine = sys.implementation.cache_tag, codegen.magic_tuple()
        variant = hashlib.sha256(f"{signature} {machine}".encode()).hexdigest()[:16]
        return self.cache_path / f"{self._name}-{variant}.nbc"


def _checksum(path: Path, code: bytes) -> bytes:
    """Return a digest that ties machine code to its file's name and to the present source."""
    return hashlib.sha256(_DIGEST_AT_IMPORT + path.name.encode() + code).digest()


def _read_code(path: Path) -> bytes | None:
    """Return the machine code in the file, or None if it is unreadable, damaged or out of date."""
    with suppress(OSError):
        saved = path.read_bytes()
        if saved[:_CHECKSUM_BYTES] == _checksum(path, code := saved[_CHECKSUM_BYTES:]):
            return code
    return None
