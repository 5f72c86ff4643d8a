"""Training and calling a network, in calls of fixed shapes, since each new one is compiled anew."""

import copy
import math
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from feedsim.api.simulation import Floats
from feedsim.neural.rankers.compiling import call
from feedsim.neural.rankers.training import Examples, Steps

Network = TypeVar("Network", bound=eqx.Module)
Function = Callable[..., jax.Array]

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Table(Protocol):
    """Weights outside the network, of which a batch reads a few, and which have their own rule."""

    def read(self, batch: Examples) -> jax.Array: ...

    def descended(self, batch: Examples, gradient: jax.Array) -> Self: ...


class _Packing(NamedTuple):
    """How a network's arrays lie in one vector."""

    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def unpack(self, vector: Any) -> Any:
        edges = pairwise(accumulate(map(math.prod, self.shapes), initial=0))
        parts = zip(edges, self.shapes, strict=True)
        leaves = [vector[start:stop].reshape(shape) for (start, stop), shape in parts]
        return jax.tree.unflatten(self.structure, leaves)


class Weights(Generic[Network]):
    """A network and Adam's state, as long vectors: each array in a call has a cost of its own."""

    def __init__(self, network: Network) -> None:
        leaves, structure = jax.tree.flatten(network)
        self._packing = _Packing(structure, tuple(leaf.shape for leaf in leaves))
        self._vector = jax.device_put(np.concatenate([np.ravel(leaf) for leaf in leaves]))
        self._moments = call(_ADAM.init, (), self._vector)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)  # Nothing in it is ever changed in place.

    @property
    def network(self) -> Network:
        network: Network = self._packing.unpack(np.asarray(self._vector))
        return network

    def descend(self, loss: Function, steps: Steps, table: Any = None) -> Any:
        """Steps down `loss(network, batch)`, or with a table `loss(network, batch, its rows)`.

        Returns the table as the steps leave it.
        """
        state = self._vector, self._moments, table
        self._vector, self._moments, table = call(_descend, (loss, self._packing), state, steps)
        return table

    def run(self, function: Function, rows: Any, block: int) -> Floats:
        """`function(network, rows)` for any number of rows, `block` at a time."""
        count, parts = len(rows), []
        for start in range(0, count, block):
            if start + block <= count:
                some = rows[start : start + block]
            else:
                some = rows.take(np.minimum(np.arange(start, start + block), count - 1), 0)
            parts.append(np.asarray(call(_run, (function, self._packing), self._vector, some)))
        return np.concatenate(parts)[:count]


def _run(function: Function, packing: _Packing, vector: jax.Array, rows: Any) -> jax.Array:
    return function(packing.unpack(vector), rows)


_State = tuple[jax.Array, Any, Table | None]


def _descend(loss: Function, packing: _Packing, state: _State, steps: Steps) -> _State:
    def step(number: jax.Array, state: _State) -> _State:
        vector, moments, table = state
        batch, rate = jax.tree.map(lambda array: array[number], (steps.batches, steps.rates))
        rows = () if table is None else (table.read(batch),)
        of_network, of_rows = jax.grad(lambda own: loss(own[0], batch, *own[1]))(
            (packing.unpack(vector), rows)
        )
        leaves = jax.tree.leaves(of_network)
        gradient = jnp.concatenate([leaf.ravel() for leaf in leaves])
        direction, moments = _ADAM.update(gradient, moments)
        return vector - rate * direction, moments, table and table.descended(batch, *of_rows)

    final: _State = jax.lax.fori_loop(0, steps.count, step, state)
    return final
