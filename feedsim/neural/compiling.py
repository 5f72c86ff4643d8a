"""Compiling for XLA, once for each shape, with the machine code kept on disk for later runs.

JAX's own cache is a setting of the whole process, which may be a user's. It also leaves a damaged
file in place, and warns of it in every later run.
"""

import functools
import hashlib
import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import jax
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled, Lowered
from jaxlib.version import __version__ as jaxlib_version
from llvmlite.binding import get_host_cpu_name  # type: ignore[import-untyped]
from numba.core.codegen import get_host_cpu_features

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
_SEAL_BYTES = hashlib.sha256().digest_size

programs: dict[Hashable, Compiled] = {}
"""All that this process has compiled or loaded."""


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

        programs[key] = _load_or_compile(jax.jit(of_arrays).lower(*arrays))
    # Without the wait, calls and their inputs would pile up in XLA's queue.
    return jax.block_until_ready(programs[key](*arrays))  # type: ignore[no-untyped-call]


def _load_or_compile(lowered: Lowered) -> Compiled:
    if jax.device_count() > 1:  # Loaded code would expect its inputs on every device.
        return lowered.compile(_known_options())
    name = _name(lowered)
    with suppress(OSError, RuntimeError):  # There may be no file, or no home folder.
        saved = (_folder() / name).read_bytes()
        seal, code = saved[:_SEAL_BYTES], saved[_SEAL_BYTES:]
        if seal == _seal(name, code):
            return cast(Compiled, deserialize_and_load(code, lowered.in_tree, lowered.out_tree))
    compiled = lowered.compile(_known_options())
    with suppress(OSError, RuntimeError, ValueError):
        code, path = serialize(compiled)[0], _folder() / name
        path.unlink(missing_ok=True)  # It may be half-way written.
        path.write_bytes(_seal(name, code) + code)
    return compiled


@functools.cache
def _known_options() -> dict[str, Any]:
    """Those that this version of XLA knows. They only save time."""
    known = {}
    for name, value in _OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda x: x).lower(0).compile({name: value})
            known[name] = value
    return known


def _name(lowered: Lowered) -> str:
    """A digest of the program itself, so that no edit can leave a stale one, and of its target."""
    processor = get_host_cpu_name(), get_host_cpu_features()  # type: ignore[no-untyped-call]
    versions = jax.__version__, jaxlib_version
    flags = _OPTIONS, os.environ.get("XLA_FLAGS"), os.environ.get("PJRT_NPROC")
    return hashlib.sha256(f"{processor}{versions}{flags}{lowered.as_text()}".encode()).hexdigest()


def _folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feedsim" / "xla"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # What is in it gets run, so it must not be someone else's.
    if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
        raise PermissionError(folder)
    return folder


def _seal(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()
