"""Two towers: a click's logit is the product of a user's vector and an item's."""

from dataclasses import dataclass
from typing import Literal, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from feedsim.api.simulation import Batch, Floats, Index, Ints, Items, Layout
from feedsim.neural.rankers.features import (
    age_feature,
    content_features,
    content_width,
    side_by_side,
    user_width,
)
from feedsim.neural.rankers.id_vectors import IdVectors
from feedsim.neural.rankers.layers import Dense
from feedsim.neural.rankers.short_axes import dot
from feedsim.neural.rankers.training import Examples, click_loss, steps
from feedsim.neural.rankers.weights import Weights

ItemTower = Literal["id", "content", "sum"]

_BLOCK, _LARGE_BLOCK = 256, 2048
"""Rows in one call: to serve a round, and to go over the whole memory."""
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

    def __call__(self, rows: Floats) -> Array:
        """The answer has the axes of `rows` reversed, as they are inside a network."""
        return self.output(jax.nn.relu(self.hidden(jnp.transpose(rows))))


class Towers(eqx.Module):
    user: Tower
    content: Tower

    def user_vector(self, features: Floats) -> Array:
        """Its first entry is 1, so an item's first entry is its appeal to everyone."""
        personal = jnp.tanh(self.user(features))
        return jnp.concatenate([jnp.ones_like(personal[:1]), personal]).T

    def content_vector(self, features: Floats) -> Array:
        return self.content(features).T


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

    def content(self, items: Items, age_days: Floats, places: Index = slice(None)) -> Floats:
        """What the content tower reads. Reading nothing, it gives one vector that all share."""
        described = content_features(items, self._layout)[places]
        features = side_by_side(described, age_feature(age_days))
        return np.zeros_like(features) if self._item_tower == "id" else features

    def user_vectors(self, features: Floats) -> Floats:
        block = _LARGE_BLOCK if len(features) >= _LARGE_BLOCK else _BLOCK
        return self.weights.run(Towers.user_vector, features, block)

    def item_vectors(self, content: Floats, ids: Ints) -> Floats:
        return self.weights.run(Towers.content_vector, content, _BLOCK) + self.ids.of(ids)

    def logits(self, inputs: TowerInputs, users: Floats) -> Floats:
        """For each request and slot, given the requests' `user_vectors`."""
        content = self.weights.run(Towers.content_vector, inputs.content, _BLOCK)
        return np.asarray(np.einsum("rd,rsd->rs", users, content + self.ids.of(inputs.item)))

    def train(
        self, examples: Examples, requests: float, learning_rate: float, rng: np.random.Generator
    ) -> None:
        id_rate = _ID_RATES.get(self._item_tower)
        for some in steps(examples, requests, learning_rate, rng):
            if id_rate:
                inputs = some.batches.inputs
                table, items, inputs.item = self.ids.lend(inputs.item, id_rate)
                self.ids.take_back(self.weights.descend(_loss, some, table), items)
            else:
                self.weights.descend(_loss, some)


def _loss(towers: Towers, examples: Examples, id_vectors: Array | None = None) -> Array:
    users, items = (
        towers.user_vector(examples.inputs.user).T,
        towers.content(examples.inputs.content),
    )
    shrinkage: Array | float = 0
    if id_vectors is not None:
        items += id_vectors
        shrinkage = _ID_SHRINKAGE * examples.attention.T * dot(id_vectors[1:], id_vectors[1:], 0)
    return jnp.mean(click_loss(dot(users[:, None], items, 0), examples) + shrinkage)
