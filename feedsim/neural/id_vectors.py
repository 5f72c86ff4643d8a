"""A vector for each item, learned from its ID alone."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from feedsim.arrays import Floats, GrowingColumns, Ints
from feedsim.neural.features import distinct
from feedsim.neural.training import Examples


@jax.tree_util.register_dataclass
@dataclass
class IdTable:
    """The items of a few batches, as JAX trains them. A batch names an item by its row here."""

    rows: Array | Floats
    """An item's vector, then the sums of its squared gradients."""
    rate: np.float32

    def read(self, batch: Examples) -> Array:
        """(entry, slot, request)"""
        return jnp.split(jnp.asarray(self.rows)[batch.inputs.item], 2, axis=-1)[0].T

    def descended(self, batch: Examples, gradient: Array) -> Self:
        """A step of Adagrad, which moves a rarely seen item most."""
        rows, ids = jnp.asarray(self.rows), batch.inputs.item.ravel()
        # An item learns from the sum of its losses, whatever else is in the batch.
        of_slots = gradient.T.reshape(len(ids), -1) * len(ids)
        # One of an item's slots gathers its sum, so that the work is of the batch's size.
        one_slot = jnp.zeros(len(rows), int).at[ids].set(jnp.arange(len(ids)))[ids]
        summed = jnp.zeros_like(of_slots).at[one_slot].add(of_slots)[one_slot]
        vector, squares = jnp.split(rows[ids], 2, axis=-1)
        squares += summed**2
        vector -= self.rate * summed / jnp.sqrt(squares)
        return replace(self, rows=rows.at[ids].set(jnp.hstack([vector, squares])))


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
        rows = np.zeros((ids.size, 2 * self.vector.shape[1]), np.float32)
        rows[: len(items)] = np.hstack([self.of(items), self._squares[items]])
        return IdTable(rows, np.float32(rate)), items, places

    def take_back(self, table: IdTable, items: Ints) -> None:
        self.vector[items], self._squares[items] = np.hsplit(
            np.asarray(table.rows)[: len(items)], 2
        )
