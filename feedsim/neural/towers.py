"""Two towers: a click's logit is the product of a user's vector and an item's."""

from dataclasses import dataclass
from typing import Literal, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from feedsim.arrays import Batch, Floats, GrowingColumns, Ints
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.neural.features import (
    age_feature,
    content_features,
    content_width,
    side_by_side,
    user_width,
)
from feedsim.neural.layers import Dense
from feedsim.neural.training import Examples, batches, click_loss
from feedsim.neural.weights import Weights

ItemTower = Literal["id", "content", "sum"]

_BLOCK = 256
_HIDDEN = 32
_ID_RATES = {"id": 0.3, "sum": 0.1}
"""Each tower's best of 0.03 to 0.8, by log loss on the next half day."""
_ID_SHRINKAGE = 0.01


@jax.tree_util.register_dataclass
@dataclass
class TowerInputs(Batch):
    """A row for each request. `content` and `item` have an entry for each slot."""

    user: Floats
    content: Floats
    item: Ints


class Tower(eqx.Module):
    hidden: Dense
    output: Dense

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, scale: float) -> Self:
        return cls(Dense.random(inputs, _HIDDEN, rng), Dense.random(_HIDDEN, outputs, rng, scale))

    def __call__(self, x: Array | Floats) -> Array:
        return self.output(jax.nn.relu(self.hidden(jnp.asarray(x))))


class Towers(eqx.Module):
    user: Tower
    content: Tower

    def user_vector(self, features: Floats) -> Array:
        """Its first entry is 1, so an item's first entry is its appeal to everyone."""
        personal = jnp.tanh(self.user(features))
        return jnp.concatenate([jnp.ones_like(personal[:, :1]), personal], axis=1)

    def content_vector(self, features: Floats) -> Array:
        return self.content(features)


class IdVectors(GrowingColumns):
    """A vector for each item, zero until it is trained on.

    They live outside JAX, which sees only a batch's rows, so the catalogue's size is in no shape.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vector = self.column("vector", np.float32, width=width)
        self._squares = self.column("_squares", np.float32, 1.0, width=width)

    def of(self, ids: Ints) -> Floats:
        self.grow(int(ids.max()) + 1)
        return self.vector[ids]

    def descend(self, ids: Ints, gradient: Floats, rate: float) -> None:
        """A step of Adagrad, which moves a rarely seen item most."""
        touched, places = np.unique(ids, return_inverse=True)
        summed = np.zeros((len(touched), gradient.shape[-1]), np.float32)
        np.add.at(summed, places, gradient)
        self._squares[touched] += summed**2
        self.vector[touched] -= rate * summed / np.sqrt(self._squares[touched])


class TowerModel:
    """An item's vector is the content tower's output plus its ID vector. Either can be off."""

    def __init__(
        self, item_tower: ItemTower, dimensions: int, layout: Layout, rng: np.random.Generator
    ) -> None:
        self._item_tower, self._layout = item_tower, layout
        towers = Towers(
            Tower.random(user_width(layout), dimensions - 1, rng, scale=1),
            Tower.random(content_width(layout) + 1, dimensions, rng, scale=0.1),
        )
        self.weights, self.ids = Weights(towers), IdVectors(dimensions)

    def content(self, items: Items, age_days: Floats) -> Floats:
        """What the content tower reads. Reading nothing, it gives one vector that all share."""
        features = side_by_side(content_features(items, self._layout), age_feature(age_days))
        return np.zeros_like(features) if self._item_tower == "id" else features

    def user_vectors(self, features: Floats) -> Floats:
        return self.weights.run(Towers.user_vector, features, _BLOCK)

    def item_vectors(self, content: Floats, ids: Ints) -> Floats:
        return self.weights.run(Towers.content_vector, content, _BLOCK) + self.ids.of(ids)

    def logits(self, inputs: TowerInputs) -> Floats:
        """For each request and slot."""
        shared = self.weights.run(_logits, inputs, _BLOCK)
        own = np.einsum("rd,rsd->rs", self.user_vectors(inputs.user), self.ids.of(inputs.item))
        return np.asarray(shared + own)

    def train(
        self, examples: Examples, requests: float, learning_rate: float, rng: np.random.Generator
    ) -> None:
        for batch, rate in batches(examples, requests, learning_rate, rng):
            ids = batch.inputs.item
            (gradient,) = self.weights.descend(_loss, batch, rate, self.ids.of(ids))
            if id_rate := _ID_RATES.get(self._item_tower):
                # An item learns from the sum of its losses, whatever else is in the batch.
                self.ids.descend(ids, np.asarray(gradient) * ids.size, id_rate)


def _logits(towers: Towers, inputs: TowerInputs, id_vectors: Array | float = 0) -> Array:
    items = towers.content_vector(inputs.content) + id_vectors
    return jnp.sum(towers.user_vector(inputs.user)[:, None] * items, axis=-1)


def _loss(towers: Towers, examples: Examples, id_vectors: Array) -> Array:
    shrinkage = _ID_SHRINKAGE * examples.attention * (id_vectors[..., 1:] ** 2).sum(axis=-1)
    return jnp.mean(click_loss(_logits(towers, examples.inputs, id_vectors), examples) + shrinkage)
