"""A vector for each item, learned from its ID alone."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from feedsim.api.simulation import Floats, GrowingColumns, Ints
from feedsim.neural.rankers.compiling import stored
from feedsim.neural.rankers.features import distinct
from feedsim.neural.rankers.training import Examples


@jax.tree_util.register_dataclass
@dataclass
class IdTable:
    """The items of a few batches, as JAX trains them. A batch names an item by its row here."""

    vector: Array | Floats
    squares: Array | Floats
    rate: np.float32

    def read(self, batch: Examples) -> Array:
        """(entry, slot, request)"""
        return jnp.asarray(self.vector)[batch.inputs.item].T

    def descended(self, batch: Examples, gradient: Array) -> Self:
        """A step of Adagrad, which moves a rarely seen item most."""
        vector, squares = jnp.asarray(self.vector), jnp.asarray(self.squares)
        ids = batch.inputs.item.ravel()
        # An item learns from the sum of its losses, whatever else is in the batch.
        of_slots = gradient.T.reshape(len(ids), -1) * len(ids)
        # One of an item's slots gathers its sum, and the others add 0.
        one_slot = jnp.zeros(len(vector), int).at[ids].set(jnp.arange(len(ids)))[ids]
        summed = jnp.zeros_like(of_slots).at[one_slot].add(of_slots)
        squares = squares.at[ids].add(summed**2)
        step = self.rate * summed / jnp.sqrt(stored(squares[ids]))
        return replace(self, vector=vector.at[ids].add(-step), squares=squares)


class IdVectors(GrowingColumns):
    """A vector for each item, zero until it is trained on.

    They live outside JAX, which sees only a few batches' items, so the catalogue's size is in no
    shape.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vector = self.column("vector", np.float32, width=width)
        self._squares = self.column("_squares", np.float32, 1.0, width=width)

    def of(self, ids: Ints) -> Floats:
        self.grow(int(ids.max()) + 1)
        return self.vector.take(ids, axis=0)

    def lend(self, ids: Ints, rate: float) -> tuple[IdTable, Ints, Ints]:
        """A table with room for all `ids` to differ, the items in it, and the row of each id."""
        items, places = distinct(ids)
        vector, squares = np.zeros((2, ids.size, self.vector.shape[1]), np.float32)
        vector[: len(items)] = self.of(items)
        squares[: len(items)] = self._squares[items]
        return IdTable(vector, squares, np.float32(rate)), items, places

    def take_back(self, table: IdTable, items: Ints) -> None:
        self.vector[items] = np.asarray(table.vector)[: len(items)]
        self._squares[items] = np.asarray(table.squares)[: len(items)]
