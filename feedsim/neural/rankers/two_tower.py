"""The two-tower rankers, in which a click's logit is a user's vector times an item's vector."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import expit

from feedsim.api.arrays import Batch, Floats, GrowingColumns, Index, Ints, pairs
from feedsim.api.policies import Feedback, Items, Layout, PeakLoad, Regressions, Requests
from feedsim.api.scenario import setting
from feedsim.neural.rankers.features import (
    age_feature,
    content_features,
    content_width,
    distinct,
    side_by_side,
    user_features,
    user_width,
)
from feedsim.neural.rankers.layers import Dense, dot, stored
from feedsim.neural.rankers.learner import Learner, TrainingSettings
from feedsim.neural.rankers.training import Examples, Weights, by_slot, click_loss, training_steps

ItemTower = Literal["id", "content", "sum"]

_BLOCK, _LARGE_BLOCK = 256, 2048
"""The rows in one call to a tower: when serving a round, and when going over the whole memory."""
_HIDDEN_UNITS = 32
_ID_LEARNING_RATES = {"id": 0.3, "sum": 0.1}
"""Adagrad's rate for ID vectors: the best of 0.03 to 0.8, by log loss on the next half day."""
_ID_SHRINKAGE = 0.01


class TowerSettings(TrainingSettings):
    dimensions: int = setting(8, "Length of a user's or an item's vector", ge=2, le=64)


class TowerRanker(Learner):
    """A ranker whose item vectors are a content tower's output plus a vector for each ID."""

    settings: TowerSettings

    @property
    def item_tower(self) -> ItemTower:
        """The parts of an item's vector that are switched on."""
        return "content"

    def setup(self) -> None:
        super().setup()
        dimensions = self.settings.dimensions
        towers = Towers(
            Tower.random(user_width(self.layout), dimensions - 1, self.rng, scale=1),
            Tower.random(content_width(self.layout) + 1, dimensions, self.rng, scale=0.1),
        )
        self.weights, self.id_vectors = Weights(towers), IdVectors(dimensions)

    def examples(self, feedback: Feedback, items: Items) -> Examples:
        requests, slots = feedback.requests, self.layout.slots
        ids, places = distinct(feedback.item)
        shown = items.with_ids(ids)
        age_days = requests.time_days[feedback.request] - shown.published_day[places]
        inputs = TowerInputs(
            user_features(requests.context, self.layout),
            by_slot(self._content(shown, age_days, places), feedback, slots),
            by_slot(feedback.item, feedback, slots),
        )
        return Examples.of(inputs, feedback, items, slots)

    def train(self, memory: Examples, requests: float) -> None:
        id_rate = _ID_LEARNING_RATES.get(self.item_tower)
        for steps in training_steps(memory, requests, self.settings.learning_rate, self.rng):
            if id_rate:
                inputs = steps.batches.inputs
                table, ids, inputs.item = self.id_vectors.gather(inputs.item, id_rate)
                self.id_vectors.write_back(self.weights.descend(_loss, steps, table), ids)
            else:
                self.weights.descend(_loss, steps)

    def user_vectors(self, requests: Requests) -> Floats:
        return self.embed_users(user_features(requests.context, self.layout))

    def item_vectors(self, items: Items) -> Floats:
        return items.keep(
            self, lambda: self.embed_items(self._content(items, items.age_days), items.id)
        )

    def embed_users(self, features: Floats) -> Floats:
        """Return a vector for each row of `user_features`."""
        block_size = _LARGE_BLOCK if len(features) >= _LARGE_BLOCK else _BLOCK
        return self.weights.run(Towers.user_vector, features, block_size)

    def embed_items(self, content: Floats, ids: Ints) -> Floats:
        """Return a vector for each of `ids`, given the content tower's inputs for them."""
        return self.weights.run(Towers.content_vector, content, _BLOCK) + self.id_vectors.of(ids)

    def chances(self, users: Floats, items: Items) -> Floats:
        """Return the chances of a click, shaped (users, items), given the users' vectors."""
        # The logistic function, in place: SciPy's is several times slower on a matrix this large.
        odds_against: Floats = -users @ self.item_vectors(items).T
        np.exp(np.minimum(odds_against, 80, out=odds_against), out=odds_against)
        odds_against += 1
        ageing = items.ageing.astype(np.float32)
        return np.asarray(np.divide(ageing, odds_against, out=odds_against))

    def _content(self, items: Items, age_days: Floats, places: Index = slice(None)) -> Floats:
        """Return the content tower's inputs, which are all zero if items are known only by ID."""
        content = content_features(items, self.layout)[places]
        features = side_by_side(content, age_feature(age_days)[:, None])
        return np.zeros_like(features) if self.item_tower == "id" else features


class TwoTower(TowerRanker):
    """Ranks by the product of a user's vector and an item's, from its ID, its content or both."""

    class Settings(TowerSettings):
        item_tower: ItemTower = setting(
            "sum", "An item's vector comes from its ID, from its content, or is their sum"
        )

    settings: Settings

    @property
    def item_tower(self) -> ItemTower:
        return self.settings.item_tower

    def score(self, requests: Requests, items: Items) -> Floats:
        if not self.trained:
            return np.zeros(len(items))
        return self.chances(self.user_vectors(requests), items)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        if not self.trained:
            return np.zeros(listed.shape)
        users, places = self.user_vectors(requests), items.rows_of(listed)
        logits = np.einsum("rd,rcd->rc", users, self.item_vectors(items)[places])
        return np.asarray(expit(logits) * items.ageing[places])


class NeuralBandit(TowerRanker):
    """Thompson sampling from a Bayesian linear regression, for each item, on the last layer.

    The network is the ID-free two towers. It predicts a CTR p, and φ is the user tower's last
    layer. An item's true CTR is taken to be p (1 + φᵀw), with a normal prior on its own w, and
    a click's variance to be its predicted chance. So an untried item is scored as its content
    suggests, give or take `spread`, and the doubt shrinks as it is shown to users like this one.
    """

    class Settings(TowerSettings):
        spread: float = setting(
            0.4, "Prior standard deviation of an item's CTR ÷ the network's", ge=0.001, le=10
        )
        exploration: float = setting(
            1.0,
            "Multiplies the posterior's deviation; 0 is greedy",
            ge=0,
            le=100,
            live=True,
            tune=(0.1, 3),
        )

    settings: Settings

    @classmethod
    def bytes_needed(cls, settings: Any, layout: Layout, load: PeakLoad) -> float:
        whole_memory = load._replace(feedback=settings.memory_requests)
        regressions = Regressions.bytes_needed(settings.dimensions, whole_memory)
        return regressions + super().bytes_needed(settings, layout, load)

    def score(self, requests: Requests, items: Items) -> Floats:
        if not self.trained:
            return np.zeros(len(items))
        mean, deviation = self.belief(requests, items)
        draws = self.rng.standard_normal(mean.shape, np.float32)
        return np.maximum(mean + self.settings.exploration * deviation * draws, 0)

    def belief(self, requests: Requests, items: Items) -> tuple[Floats, Floats]:
        """Return the CTR's posterior mean and standard deviation, each as (requests, items)."""
        posterior, users = self.posterior, self.user_vectors(requests)
        posterior.grow(int(items.id.max()) + 1)
        predicted = self.chances(users, items)
        mean = predicted * (1 + users @ posterior.weights[items.id].T)
        # Rounding can leave a tiny variance just below zero.
        variance = np.abs(pairs(users) @ posterior.inverse[items.id].T)
        return mean, predicted * np.sqrt(variance)

    def train(self, memory: Examples, requests: float) -> None:
        super().train(memory, requests)
        # The last layer has moved, so the regressions start anew from all that is remembered.
        users = self.embed_users(memory.inputs.user)
        ridge = self.settings.dimensions * float(np.mean(users**2)) / self.settings.spread**2
        self.posterior = Regressions(self.settings.dimensions, ridge)
        self._update_posterior(memory, users)

    def learn_between_trainings(self, examples: Examples) -> None:
        if self.trained:
            self._update_posterior(examples, self.embed_users(examples.inputs.user))

    def _update_posterior(self, examples: Examples, users: Floats) -> None:
        if not (shown := examples.attention > 0).any():
            return
        ids = examples.inputs.item
        logits = np.einsum("rd,rsd->rs", users, self.embed_items(examples.inputs.content, ids))
        expected = (examples.attention * expit(logits))[shown]
        request, residuals = np.nonzero(shown)[0], examples.happened[shown, 0] - expected
        self.posterior.update(users.astype(float), request, ids[shown], expected, residuals)


@jax.tree_util.register_dataclass
@dataclass
class TowerInputs(Batch):
    """The towers' inputs for each request. `content` and `item` have an entry for each slot."""

    user: Floats
    content: Floats
    item: Ints


class Tower(eqx.Module):
    """A network with one hidden layer, which maps (rows, …, features) to (outputs, …, rows)."""

    hidden: Dense
    output: Dense

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, scale: float) -> Self:
        hidden = Dense.random(inputs, _HIDDEN_UNITS, rng)
        return cls(hidden, Dense.random(_HIDDEN_UNITS, outputs, rng, scale))

    def __call__(self, rows: Floats) -> Array:
        return self.output(jax.nn.relu(self.hidden(jnp.transpose(rows))))


class Towers(eqx.Module):
    """The tower that reads a user's features, and the tower that reads an item's content."""

    user: Tower
    content: Tower

    def user_vector(self, features: Floats) -> Array:
        """Return vectors that begin with 1, so an item's first entry is its appeal to everyone."""
        personal = jnp.tanh(self.user(features))
        return jnp.concatenate([jnp.ones_like(personal[:1]), personal]).T

    def content_vector(self, features: Floats) -> Array:
        return self.content(features).T


def _loss(towers: Towers, examples: Examples, id_vectors: Array | None = None) -> Array:
    users = towers.user_vector(examples.inputs.user).T
    items = towers.content(examples.inputs.content)
    shrinkage: Array | float = 0
    if id_vectors is not None:
        items += id_vectors
        shrinkage = _ID_SHRINKAGE * examples.attention.T * dot(id_vectors[1:], id_vectors[1:], 0)
    return jnp.mean(click_loss(dot(users[:, None], items, 0), examples) + shrinkage)


class IdTable(NamedTuple):
    """The ID vectors of a few batches' items, which those batches refer to by row."""

    vector: Array | Floats
    squares: Array | Floats
    """Adagrad's running sums of squared gradients."""
    rate: np.float32

    def read(self, batch: Examples) -> Array:
        """Return the vectors of a batch's items, shaped (dimensions, slots, requests)."""
        return jnp.asarray(self.vector)[batch.inputs.item].T

    def descended(self, batch: Examples, gradient: Array) -> Self:
        """Return the table after one step of Adagrad, which moves a rarely seen item most."""
        vector, squares = jnp.asarray(self.vector), jnp.asarray(self.squares)
        rows = batch.inputs.item.ravel()
        # An item learns from the sum of its losses, whatever else is in the batch.
        slot_gradients = gradient.T.reshape(len(rows), -1) * len(rows)
        # One of an item's slots gathers its sum, and the others add 0.
        one_slot = jnp.zeros(len(vector), int).at[rows].set(jnp.arange(len(rows)))[rows]
        summed = jnp.zeros_like(slot_gradients).at[one_slot].add(slot_gradients)
        squares = squares.at[rows].add(summed**2)
        step = self.rate * summed / jnp.sqrt(stored(squares[rows]))
        return self._replace(vector=vector.at[rows].add(-step), squares=squares)


class IdVectors(GrowingColumns):
    """A vector for each item ID, which is zero until the item is trained on.

    JAX is given only an `IdTable` of fixed size, so a growing catalogue compiles nothing again.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vector = self.column("vector", np.float32, width=width)
        self._squares = self.column("_squares", np.float32, 1.0, width=width)

    def of(self, ids: Ints) -> Floats:
        self.grow(int(ids.max()) + 1)
        return self.vector.take(ids, axis=0)

    def gather(self, ids: Ints, rate: float) -> tuple[IdTable, Ints, Ints]:
        """Return a table padded to `ids.size` rows, the IDs in it, and the row of each of `ids`."""
        unique, rows = distinct(ids)
        vector, squares = np.zeros((2, ids.size, self.vector.shape[1]), np.float32)
        vector[: len(unique)] = self.of(unique)
        squares[: len(unique)] = self._squares[unique]
        return IdTable(vector, squares, np.float32(rate)), unique, rows

    def write_back(self, table: IdTable, ids: Ints) -> None:
        """Store the trained rows of a table from `gather`, given the IDs in it."""
        self.vector[ids] = np.asarray(table.vector)[: len(ids)]
        self._squares[ids] = np.asarray(table.squares)[: len(ids)]
