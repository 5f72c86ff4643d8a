"""The multi-task rankers, which predict clicks, finishes and likes, with or without POSO."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy.special import expit

from feedsim.api.arrays import EMPTY, Floats, Ints
from feedsim.api.policies import Feedback, Items, Layout, Requests, needs
from feedsim.api.scenario import setting
from feedsim.neural import TASKS
from feedsim.neural.rankers.features import AGE_COLUMN, Rows, counts_of, row_widths, rows_of
from feedsim.neural.rankers.layers import Dense, as_parameter
from feedsim.neural.rankers.learner import Learner, TrainingSettings
from feedsim.neural.rankers.poso import Attention, Mlp, Mmoe
from feedsim.neural.rankers.training import Examples, Weights, by_slot, click_loss, training_steps

Form = Literal["mlp", "mha", "mmoe"]
Newness = Literal["none", "flag", "impressions"]
GateInput = Literal["flag", "impressions", "item_age"]

_BUCKETS = np.array([1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8])
"""The edges of the buckets for a count or an age, as multiples of the limit for being new."""
_HEADS, _HEAD_WIDTH, _EXPERTS = 2, 4, 4
_CLICKS_IN_A_BATCH = 256
_REQUESTS_AT_ONCE, _ITEMS_AT_ONCE = 256, 64
_PAIRS_IN_A_CALL = 1024
"""The number of (request, item) pairs that one call to the network aims to score."""


class Multitask(Learner):
    """Attention over the user's history, an MLP and an MMoE predict click, finish and like."""

    class Settings(TrainingSettings):
        newness: Newness = setting(
            "flag", "The user's newness as an ordinary input: none, a flag, or bucketed impressions"
        )
        newcomer_impressions: int = setting(
            100, "The flag is on below this count; the buckets end at 8 times it", ge=1, le=100_000
        )
        new_item_days: float = setting(
            1.0, "An item's age buckets run from an eighth of this to 8 times it", gt=0, le=1e4
        )
        width: int = setting(32, "Units in each of the MLP's two layers", ge=2, le=512)
        finish_weight: float = setting(1.0, "A finish's worth in clicks", ge=0, le=1e3, live=True)
        like_weight: float = setting(1.0, "A like's worth in clicks", ge=0, le=1e3, live=True)

    settings: Settings
    reads_as_shown = True

    @classmethod
    def objection(cls, settings: Settings, layout: Layout) -> str | None:
        return needs(layout, "signals", "predicting finishes and likes")

    def setup(self) -> None:
        super().setup()
        design = {key: value for key, value in self.settings if key in Design.__dataclass_fields__}
        self.model = MultitaskModel(Design(**design), self.layout, self.rng)

    def examples(self, feedback: Feedback, items: Items) -> Examples:
        slots = self.layout.slots
        shown = by_slot(feedback.item, feedback, slots, EMPTY)
        counts = by_slot(counts_of(feedback.as_shown), feedback, slots)
        rows = rows_of(feedback.requests, items, shown, self.layout, counts)
        return Examples.of(rows, feedback, items, slots)

    def train(self, memory: Examples, requests: float) -> None:
        self.model.train(memory, requests, self.settings.learning_rate, self.rng)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        if not self.trained or (listed == EMPTY).all():
            return np.zeros(listed.shape)
        step = _REQUESTS_AT_ONCE  # Features for all requests at once could fill the memory.
        parts = (slice(start, start + step) for start in range(0, len(requests), step))
        chances = [
            self.model.chances(rows_of(requests[part], items, listed[part], self.layout))
            for part in parts
        ]
        click, finish, like = np.moveaxis(np.concatenate(chances), -1, 0)
        worth = 1 + self.settings.finish_weight * finish + self.settings.like_weight * like
        return np.asarray(click * worth * items.ageing[items.rows_of(listed)])

    def score(self, requests: Requests, items: Items) -> Floats:
        # The catalogue is cut into lists of one length, so its growth changes no shape.
        lists = np.resize(items.id, (math.ceil(len(items) / _ITEMS_AT_ONCE), _ITEMS_AT_ONCE))
        repeated = requests[np.repeat(np.arange(len(requests)), len(lists))]
        scores = self.score_listed(repeated, items, np.tile(lists, (len(requests), 1)))
        return scores.reshape(len(requests), -1)[:, : len(items)]


class Poso(Multitask):
    """The multi-task ranker, with gates that read how new the user or the item is."""

    class Settings(Multitask.Settings):
        forms: list[Form] = setting(
            ["mlp", "mha", "mmoe"], "The modules that take their POSO form", min_length=1
        )
        gate: GateInput = setting(
            "impressions", "What the gates read: the user's flag or impressions, or the item's age"
        )


@dataclass(frozen=True)
class Design:
    """A multi-task network's architecture. Its fields mean what `Poso`'s settings do."""

    newness: Newness = "flag"
    forms: Sequence[Form] = ()
    gate: GateInput = "impressions"
    width: int = 32
    newcomer_impressions: int = 100
    new_item_days: float = 1.0
    age_as_flag: bool = False
    """Whether the ordinary inputs say only whether an item is new, and not how old it is."""

    def edges(self, feature: Newness | GateInput) -> Floats:
        """Return a feature's bucket edges. Unused ones are 0, so all features have one shape."""
        if feature == "item_age":
            return np.asarray(_BUCKETS * self.new_item_days)
        used = {"none": False, "flag": _BUCKETS == 1, "impressions": True}[feature]
        return np.asarray(_BUCKETS * self.newcomer_impressions * used)

    def parameter_count(self, layout: Layout) -> int:
        """Return the number of trainable weights and biases in a network of this design."""
        network = MultitaskNetwork.random(self, layout, np.random.default_rng(0))
        layers = network.attention, network.mlp, network.mmoe, network.heads
        return sum(array.size for array in jax.tree.leaves(layers))


class MultitaskModel:
    """A multi-task network with its optimiser, which takes and returns NumPy arrays."""

    def __init__(self, design: Design, layout: Layout, rng: np.random.Generator) -> None:
        self.weights = Weights(MultitaskNetwork.random(design, layout, rng))

    def train(
        self, examples: Examples, requests: float, learning_rate: float, rng: np.random.Generator
    ) -> None:
        """Learn all three tasks from `requests` examples drawn from `examples`."""
        for steps in training_steps(examples, requests, learning_rate, rng):
            self.weights.descend(_loss, steps)

    def train_after_click(
        self, clicks: Examples, count: float, learning_rate: float, rng: np.random.Generator
    ) -> None:
        """Learn finishes and likes alone, from `count` examples whose every slot was clicked."""
        for steps in training_steps(clicks, count, learning_rate, rng, _CLICKS_IN_A_BATCH):
            self.weights.descend(_loss_after_click, steps)

    def chances(self, rows: Rows) -> Floats:
        """Return predicted chances, shaped (requests, items, tasks).

        A click's chance assumes a look at the slot. Those of a finish and a like assume a click.
        """
        logits = self.weights.run(MultitaskNetwork.__call__, rows, _block_size(rows))
        return np.asarray(expit(logits, dtype=float))

    def last_hidden(self, rows: Rows) -> Floats:
        """Return the layer that the tasks' heads read, shaped (requests, items, tasks, units)."""
        return self.weights.run(MultitaskNetwork.last_hidden, rows, _block_size(rows))


class MultitaskNetwork(eqx.Module):
    """Attention over the user's history, then an MLP, an MMoE and a head for each task."""

    attention: Attention
    mlp: Mlp
    mmoe: Mmoe
    heads: list[Dense]
    # The edges are only compared with, so they have no gradient and training does not move them.
    newness_edges: Array
    age_edges: Array
    gate_edges: Array
    gate_reads_items: bool = eqx.field(static=True)

    @classmethod
    def random(cls, design: Design, layout: Layout, rng: np.random.Generator) -> Self:
        """Return an untrained network. On one seed, POSO starts equal to the plain network."""
        rng, gate_rng = (np.random.default_rng(seed) for seed in rng.integers(2**63, size=2))
        user, item, token = row_widths(layout)
        code_size, width = len(_BUCKETS), design.width
        inputs = user + item + 2 * code_size
        attention = Attention.random(inputs, token, _HEADS, _HEAD_WIDTH, rng)
        mlp = Mlp.random([inputs + _HEADS * _HEAD_WIDTH, width, width], rng)
        mmoe = Mmoe.random(width, _EXPERTS, width // 2, len(TASKS), rng)
        return cls(
            attention.gated(code_size, gate_rng) if "mha" in design.forms else attention,
            mlp.gated(code_size, gate_rng) if "mlp" in design.forms else mlp,
            mmoe.gated(code_size, gate_rng) if "mmoe" in design.forms else mmoe,
            [Dense.random(width // 2, 1, rng, scale=0.1) for _ in TASKS],
            as_parameter(design.edges(design.newness)),
            as_parameter(design.edges("item_age") * (_BUCKETS == 1 if design.age_as_flag else 1)),
            as_parameter(design.edges(design.gate)),
            design.gate == "item_age",
        )

    def __call__(self, rows: Rows) -> Array:
        """Return logits, shaped (requests, items, tasks)."""
        return self.logits(rows).T

    def logits(self, rows: Rows) -> Array:
        """Return logits with the axes that the losses use: (tasks, items, requests)."""
        hidden = self._last_hidden(rows)
        return Dense.block_diagonal(self.heads)(hidden.reshape(-1, *hidden.shape[2:]))

    def last_hidden(self, rows: Rows) -> Array:
        return self._last_hidden(rows).transpose(3, 2, 0, 1)

    def code(self, count_or_age: Array | Floats) -> Array:
        """Return the gates' input z, which is all zero for a long-established user or item."""
        return _bucketed(count_or_age, self.gate_edges)

    def _last_hidden(self, rows: Rows) -> Array:
        """Return the MMoE's output, shaped (tasks, units, items, requests)."""
        rows = jax.tree.map(jnp.transpose, rows)
        impressions, age_days = jnp.asarray(rows.impressions)[None], jnp.asarray(rows.age_days)
        user = jnp.concatenate([rows.user[:, None], _bucketed(impressions, self.newness_edges)])
        user = jnp.broadcast_to(user, (len(user), *age_days.shape))
        # A network without the buckets of age is not given its log either.
        masked = (jnp.arange(len(rows.item)) == AGE_COLUMN) & (self.age_edges[0] == 0)
        item = jnp.where(masked[:, None, None], 0, rows.item)
        x = jnp.concatenate([user, item, _bucketed(age_days, self.age_edges)])
        # A request's items share its history, and its z too unless that is their age.
        z = self.code(age_days if self.gate_reads_items else impressions)
        history, remembered = jnp.asarray(rows.history), jnp.asarray(rows.remembered)
        attended = self.attention(x, history[:, :, None], remembered[:, None], z)
        return self.mmoe(self.mlp(jnp.concatenate([x, attended]), z), z)


def _bucketed(values: Array | Floats, edges: Array) -> Array:
    """Return 1 where a value is below an edge and 0 elsewhere, shaped (edges, …)."""
    return (edges.reshape(-1, *[1] * values.ndim) > values).astype(jnp.float32)


def _block_size(rows: Rows) -> int:
    """Return the number of requests for one call, a multiple of the processor's vector width."""
    return 16 * max(_PAIRS_IN_A_CALL // (16 * rows.age_days.shape[1]), 1)


def _loss(network: MultitaskNetwork, examples: Examples) -> Array:
    logits, happened = network.logits(examples.inputs), examples.happened.T
    after_click = happened[0] * _finish_and_like_loss(logits, examples)
    return jnp.mean(click_loss(logits[0], examples) + after_click)


def _loss_after_click(network: MultitaskNetwork, clicks: Examples) -> Array:
    return jnp.mean(_finish_and_like_loss(network.logits(clicks.inputs), clicks))


def _finish_and_like_loss(logits: Array, examples: Examples) -> Array:
    finish, like = optax.sigmoid_binary_cross_entropy(logits[1:], examples.happened.T[1:])
    return jnp.add(finish, like)
