"""The decorators that compile kernels.

Compiled code makes no arrays: its Python caller does. So it needs no reference counts, which makes
it quicker both to compile and to call.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from feedsim.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def helper(function: F) -> F:
    """Compiled into the kernels that call it. Python must not call it."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options)(function))


def formula(function: F) -> F:
    """A helper that Python calls too, as it is written, and so on whole arrays."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk for later runs."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def is_compiled(compiled: Any) -> bool:
    """Whether a new process will find this kernel on disk."""
    return isinstance(compiled._cache, KernelCache) and compiled._cache.holds_any()
