"""Compiling for XLA, once for each shape."""

import functools
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar, cast

import jax
from jax.stages import Compiled

T = TypeVar("T")

# Calls are short, and waking another thread for one can take longer than the call.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]

_OPTIONS: dict[str, Any] = {
    # This pass takes out the barriers of `stored` before loops are fused, when they are needed.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # The older emitters compile in half the time, and their loops are nearly as fast.
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_prefer_vector_width": 512,
}

programs: dict[Hashable, Compiled] = {}
"""All that this process has compiled."""


def stored(arrays: T) -> T:
    """Has XLA work these out once. Otherwise it may do so anew for every term that reads them."""
    return cast(T, jax.lax.optimization_barrier(arrays))  # type: ignore[no-untyped-call]


def call(function: Callable[..., Any], fixed: tuple[Hashable, ...], *arguments: Any) -> Any:
    """`function(*fixed, *arguments)`, compiled. All leaves of the arguments are arrays."""
    arrays, structure = jax.tree.flatten(arguments)
    key = function, fixed, structure, *((array.shape, array.dtype) for array in arrays)
    if key not in programs:

        def of_arrays(*arrays: jax.Array) -> Any:
            return function(*fixed, *jax.tree.unflatten(structure, arrays))

        programs[key] = jax.jit(of_arrays).lower(*arrays).compile(_known_options())
    # Without the wait, calls and their inputs would pile up in XLA's queue.
    return jax.block_until_ready(programs[key](*arrays))  # type: ignore[no-untyped-call]


@functools.cache
def _known_options() -> dict[str, Any]:
    """Those that this version of XLA knows. They only save time."""
    known = {}
    for name, value in _OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda x: x).lower(0).compile({name: value})
            known[name] = value
    return known
