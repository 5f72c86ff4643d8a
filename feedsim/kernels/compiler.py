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
    """Compiled into the kernels that call it. Called from Python, it runs as it is written."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))  # type: ignore[no-untyped-call]


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk for later runs."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled._cache = KernelCache(function)
    return cast(F, compiled)
