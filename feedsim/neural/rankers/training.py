"""Training a network with Adam on batches of examples, and running it.

XLA compiles a function again for each new shape, so every call to it is padded to a fixed shape.
"""

import copy
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, Self, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from feedsim.api.arrays import Array, Batch, Bools, Floats, KernelCache
from feedsim.api.policies import Feedback, Items
from feedsim.neural import TASKS

Network = TypeVar("Network", bound=eqx.Module)
Function = Callable[..., jax.Array]

_BATCH_SIZE = 64
_STEPS_IN_A_CALL = 16
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
_COMPILER_OPTIONS: dict[str, Any] = {
    # This pass would remove the barriers of `layers.stored` before they have had their effect.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # The older emitters compile in half the time, and their loops are nearly as fast.
    "xla_cpu_use_fusion_emitters": False,
    # Higher levels compile a quarter slower, and give the same numbers no sooner.
    "xla_backend_optimization_level": 1,
    "xla_cpu_prefer_vector_width": 512,
}

# Calls are short, and waking another thread for one can take longer than the call.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


@jax.tree_util.register_dataclass
@dataclass
class Examples(Batch):
    """A network's inputs for each request, and what the user did with each slot."""

    inputs: Any
    attention: Floats
    """Each slot's attention times its item's ageing, or 0 for an empty slot."""
    happened: Bools
    """The labels, shaped (requests, slots, tasks)."""

    @classmethod
    def of(cls, inputs: Batch, feedback: Feedback, items: Items, slots: int) -> "Examples":
        happened = np.column_stack([getattr(feedback, task) for task in TASKS])
        attention = by_slot(items.exposure_of(feedback).astype(np.float32), feedback, slots)
        return cls(inputs, attention, by_slot(happened, feedback, slots))


def by_slot(values: Array, feedback: Feedback, slots: int, empty: int = 0) -> Array:
    """Rearrange values from (impressions, …) to (requests, slots, …), padded with `empty`."""
    table = np.full((len(feedback.requests), slots, *values.shape[1:]), empty, values.dtype)
    table[feedback.request, feedback.position] = values
    return table


def click_loss(logits: jax.Array, examples: Examples) -> jax.Array:
    """Return the log loss of each click, shaped (slots, requests) like `logits`.

    A click's chance is attention × σ(logit), so a network learns neither position nor ageing.
    """
    attention = examples.attention.T
    # 1 - a·σ(x) = (1 - a) + a·σ(-x), which does not round to 0 for a large x.
    no_click = jnp.log(1 - attention + attention * jax.nn.sigmoid(-logits) + 1e-20)
    return -jnp.where(examples.happened.T[0], jax.nn.log_sigmoid(logits), no_click)


class Steps(NamedTuple):
    """The steps of training for one call to XLA. Every array's first axis is the step."""

    batches: Examples
    learning_rates: Floats
    used: np.int32
    """The number of real steps. The rest are padding."""


def training_steps(
    examples: Examples,
    requests: float,
    learning_rate: float,
    rng: np.random.Generator,
    batch_size: int = _BATCH_SIZE,
) -> Iterator[Steps]:
    """Yield steps over about `requests` examples, in shuffled passes, at a rate that falls to 0."""
    total = math.ceil(requests / batch_size)
    order = np.empty(0, np.int64)
    for first in range(0, total, _STEPS_IN_A_CALL):
        used = min(_STEPS_IN_A_CALL, total - first)
        while len(order) < used * batch_size:
            order = np.append(order, rng.permutation(len(examples)))
        rows, order = np.split(order, [used * batch_size])
        rates = learning_rate * (1 - (first + np.arange(_STEPS_IN_A_CALL)) / total)
        batches = examples.take(np.resize(rows, (_STEPS_IN_A_CALL, batch_size)))
        yield Steps(batches, rates.astype(np.float32), np.int32(used))


class Weights(Generic[Network]):
    """A network's weights and Adam's state, packed into vectors since each array slows a call."""

    def __init__(self, network: Network) -> None:
        leaves, structure = jax.tree.flatten(network)
        self._packing = _Packing(structure, tuple(leaf.shape for leaf in leaves))
        self._vector = jax.device_put(np.concatenate([np.ravel(leaf) for leaf in leaves]))
        self._moments = jax.jit(_ADAM.init)(self._vector)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)  # Nothing in it is ever changed in place.

    @property
    def network(self) -> Network:
        network: Network = self._packing.unpack(np.asarray(self._vector))
        return network

    def descend(self, loss: Function, steps: Steps, table: Any = None) -> Any:
        """Take these steps of Adam to lower `loss(network, batch)`, and return the trained table.

        An optional `table` holds embeddings with an optimiser of their own, as `IdTable` does.
        The loss is then `loss(network, batch, table.read(batch))`.
        """
        state = self._vector, self._moments, table
        state = _compiled(_descend)(loss, self._packing, state, steps)
        # Without the wait, calls and their inputs could pile up in XLA's queue.
        self._vector, self._moments, table = jax.block_until_ready(state)  # type: ignore[no-untyped-call]
        return table

    def run(self, function: Function, rows: Any, block_size: int) -> Floats:
        """Return `function(network, rows)` for any number of rows, computed a block at a time."""
        count, outputs = len(rows), []
        for start in range(0, count, block_size):
            block = rows[start : start + block_size]
            if len(block) < block_size:
                block = block.take(np.minimum(np.arange(block_size), len(block) - 1), 0)
            output = _compiled(_run)(function, self._packing, self._vector, block)
            outputs.append(np.asarray(output))
        return np.concatenate(outputs)[:count]


class _Packing(NamedTuple):
    """The layout of a network's arrays in one vector."""

    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def unpack(self, vector: Any) -> Any:
        edges = pairwise(accumulate(map(math.prod, self.shapes), initial=0))
        parts = zip(edges, self.shapes, strict=True)
        leaves = [vector[start:stop].reshape(shape) for (start, stop), shape in parts]
        return jax.tree.unflatten(self.structure, leaves)


def _run(function: Function, packing: _Packing, vector: jax.Array, rows: Any) -> jax.Array:
    return function(packing.unpack(vector), rows)


def _descend(loss: Function, packing: _Packing, state: Any, steps: Steps) -> Any:
    def step(number: jax.Array, state: Any) -> Any:
        vector, moments, table = state
        batch, rate = jax.tree.map(lambda x: x[number], (steps.batches, steps.learning_rates))
        embeddings = () if table is None else (table.read(batch),)
        network_gradient, embedding_gradients = jax.grad(
            lambda network, embeddings: loss(network, batch, *embeddings), argnums=(0, 1)
        )(packing.unpack(vector), embeddings)
        gradient = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(network_gradient)])
        direction, moments = _ADAM.update(gradient, moments)
        vector -= rate * direction
        if table is not None:
            table = table.descended(batch, *embedding_gradients)
        return vector, moments, table

    return jax.lax.fori_loop(0, steps.used, step, state)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `jax.jit(function)`, whose first two arguments are static."""
    return jax.jit(function, static_argnums=(0, 1), compiler_options=_supported_options())


def _keep_machine_code() -> None:
    """Have JAX keep what it compiles beside the kernels, for other workers and later runs."""
    update: Any = jax.config.update
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        update("jax_compilation_cache_dir", str(KernelCache(_run).cache_path / "xla"))
        update("jax_persistent_cache_min_compile_time_secs", 0.1)
    # JAX compiles again if a file is damaged, so the user need not be told.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


@functools.cache
def _supported_options() -> dict[str, Any]:
    """Return the compiler options that this version of XLA knows. They only save time."""
    supported = {}
    for name, value in _COMPILER_OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda x: x).lower(0).compile({name: value})
            supported[name] = value
    return supported


if not jax.config.values["jax_compilation_cache_dir"]:  # A user's own folder comes first.
    _keep_machine_code()
