"""The multi-task network: attention over the history, then an MLP, an MMoE and a head per task."""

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

from feedsim.api.simulation import Floats, Layout
from feedsim.neural.rankers.layers import Dense, constant
from feedsim.neural.rankers.poso import Attention, Mlp, Mmoe
from feedsim.neural.rankers.rows import AGE_COLUMN, Rows, row_widths
from feedsim.neural.rankers.training import TASKS, Examples, click_loss, steps
from feedsim.neural.rankers.weights import Weights

Form = Literal["mlp", "mha", "mmoe"]
Newness = Literal["none", "flag", "impressions"]
GateInput = Literal["flag", "impressions", "item_age"]

BUCKETS = np.array([1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8])
"""A count or an age is coded by which of these multiples of "new" it is below."""

_ROWS_AT_ONCE = 1024
"""Pairs of a request and an item in one call to the network."""

_HEADS, _HEAD_WIDTH, _EXPERTS = 2, 4, 4
_CLICKS_IN_A_BATCH = 256


@dataclass(frozen=True)
class Design:
    newness: Newness = "flag"
    """What the ordinary inputs say of how new the user is."""
    forms: Sequence[Form] = ()
    gate: GateInput = "impressions"
    width: int = 32
    newcomer_impressions: int = 100
    new_item_days: float = 1.0
    age_as_flag: bool = False
    """Whether the ordinary inputs say only whether an item is new, and not how old it is."""

    def edges(self, reading: Newness | GateInput) -> Floats:
        """Nothing is below an edge of 0, so all readings have one shape and compile as one."""
        if reading == "item_age":
            return np.asarray(BUCKETS * self.new_item_days)
        used = {"none": False, "flag": BUCKETS == 1, "impressions": True}[reading]
        return np.asarray(BUCKETS * self.newcomer_impressions * used)


class MultitaskNetwork(eqx.Module):
    attention: Attention
    mlp: Mlp
    mmoe: Mmoe
    heads: list[Dense]
    # The edges are only compared with, so they have no gradient, and training leaves them be.
    newness_edges: Array
    age_edges: Array
    gate_edges: Array
    gate_reads_items: bool = eqx.field(static=True)

    @classmethod
    def random(cls, design: Design, layout: Layout, rng: np.random.Generator) -> Self:
        """From one seed, a POSO network starts as the same function as the plain one."""
        plain, extra = (np.random.default_rng(seed) for seed in rng.integers(2**63, size=2))
        user, item, token = row_widths(layout)
        code, width = len(BUCKETS), design.width
        inputs = user + item + 2 * code
        attention = Attention.random(inputs, token, _HEADS, _HEAD_WIDTH, plain)
        mlp = Mlp.random([inputs + _HEADS * _HEAD_WIDTH, width, width], plain)
        mmoe = Mmoe.random(width, _EXPERTS, width // 2, len(TASKS), plain)
        return cls(
            attention.gated(code, extra) if "mha" in design.forms else attention,
            mlp.gated(code, extra) if "mlp" in design.forms else mlp,
            mmoe.gated(code, extra) if "mmoe" in design.forms else mmoe,
            [Dense.random(width // 2, 1, plain, scale=0.1) for _ in TASKS],
            constant(design.edges(design.newness)),
            constant(design.edges("item_age") * (BUCKETS == 1 if design.age_as_flag else 1)),
            constant(design.edges(design.gate)),
            design.gate == "item_age",
        )

    def code(self, count_or_age: Array) -> Array:
        """z. It is all zero for a user or an item that is long established."""
        return _below(self.gate_edges, count_or_age)

    def _last_hidden(self, rows: Rows) -> Array:
        """(task, unit, item, request)"""
        rows = jax.tree.map(jnp.transpose, rows)
        impressions, age_days = jnp.asarray(rows.impressions)[None], jnp.asarray(rows.age_days)
        user = jnp.concatenate([rows.user[:, None], _below(self.newness_edges, impressions)])
        user = jnp.broadcast_to(user, (len(user), *age_days.shape))
        # A network without the buckets of age is not given its log either.
        hidden = (jnp.arange(len(rows.item)) == AGE_COLUMN) & (self.age_edges[0] == 0)
        item = jnp.where(hidden[:, None, None], 0, rows.item)
        x = jnp.concatenate([user, item, _below(self.age_edges, age_days)])
        # A request's items share its history, and its z too unless that is their age.
        z = self.code(age_days if self.gate_reads_items else impressions)
        history, remembered = jnp.asarray(rows.history), jnp.asarray(rows.remembered)
        recalled = self.attention(x, history[:, :, None], remembered[:, None], z)
        return self.mmoe(self.mlp(jnp.concatenate([x, recalled]), z), z)

    def last_hidden(self, rows: Rows) -> Array:
        """What each task's head reads: (request, item, task, unit)."""
        return self._last_hidden(rows).transpose(3, 2, 0, 1)

    def logits(self, rows: Rows) -> Array:
        """(task, item, request)"""
        hidden = self._last_hidden(rows)
        return Dense.apart(self.heads)(hidden.reshape(-1, *hidden.shape[2:]))

    def __call__(self, rows: Rows) -> Array:
        """Logits of a click on a slot that is looked at, and of a finish and a like after one."""
        return self.logits(rows).T


def _below(edges: Array, values: Array) -> Array:
    return (values < edges.reshape(-1, *[1] * values.ndim)).astype(jnp.float32)


class MultitaskModel:
    """The network as NumPy sees it."""

    def __init__(self, design: Design, layout: Layout, rng: np.random.Generator) -> None:
        self.weights = Weights(MultitaskNetwork.random(design, layout, rng))

    def train(
        self, examples: Examples, requests: float, learning_rate: float, rng: np.random.Generator
    ) -> None:
        for some in steps(examples, requests, learning_rate, rng):
            self.weights.descend(_loss, some)

    def train_after_click(
        self, clicks: Examples, count: float, learning_rate: float, rng: np.random.Generator
    ) -> None:
        """Learn finishes and likes alone, from examples whose every slot was clicked."""
        for some in steps(clicks, count, learning_rate, rng, _CLICKS_IN_A_BATCH):
            self.weights.descend(_loss_after_click, some)

    def chances(self, rows: Rows) -> Floats:
        """For each request, item and task."""
        return np.asarray(
            expit(self.weights.run(MultitaskNetwork.__call__, rows, _block(rows)), dtype=float)
        )

    def last_hidden(self, rows: Rows) -> Floats:
        return self.weights.run(MultitaskNetwork.last_hidden, rows, _block(rows))


def _block(rows: Rows) -> int:
    """Requests in one call: a whole number of the processor's vectors."""
    return 16 * max(_ROWS_AT_ONCE // (16 * rows.age_days.shape[1]), 1)


def _loss(network: MultitaskNetwork, examples: Examples) -> Array:
    logits, happened = network.logits(examples.inputs), examples.happened.T
    after_click = happened[0] * _after_click(logits, examples)
    return jnp.mean(click_loss(logits[0], examples) + after_click)


def _loss_after_click(network: MultitaskNetwork, clicks: Examples) -> Array:
    return jnp.mean(_after_click(network.logits(clicks.inputs), clicks))


def _after_click(logits: Array, examples: Examples) -> Array:
    finish, like = optax.sigmoid_binary_cross_entropy(logits[1:], examples.happened.T[1:])
    return jnp.add(finish, like)
