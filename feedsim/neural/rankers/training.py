"""Examples, their loss, and their batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_sigmoid

from feedsim.api.simulation import Array, Batch, Bools, Feedback, Floats, Items

BATCH = 64
"""Requests in one step of training."""
TASKS = ("click", "finish", "like")
_STEPS_AT_ONCE = 16


@jax.tree_util.register_dataclass
@dataclass
class Examples(Batch):
    """Requests as a network sees them, and what came of each slot."""

    inputs: Any
    attention: Floats
    """The slot's attention times its item's ageing, which a network need not learn; 0 if empty."""
    happened: Bools
    """For each request, slot and task."""

    @classmethod
    def of(cls, inputs: Batch, feedback: Feedback, items: Items, slots: int) -> "Examples":
        happened = np.column_stack([getattr(feedback, task) for task in TASKS])
        attention = by_slot(items.exposure_of(feedback).astype(np.float32), feedback, slots)
        return cls(inputs, attention, by_slot(happened, feedback, slots))


def by_slot(values: Array, feedback: Feedback, slots: int, empty: Any = None) -> Array:
    """Values for each impression, set out with a row for each request."""
    table = np.zeros((len(feedback.requests), slots, *values.shape[1:]), values.dtype)
    if empty is not None:
        table[:] = empty
    table[feedback.request, feedback.position] = values
    return table


def click_loss(logits: jax.Array, examples: Examples) -> jax.Array:
    """(slot, request). A click takes a look and then interest, so position is not learned."""
    attention = examples.attention.T
    # 1 - a·σ(x) = (1 - a) + a·σ(-x), which does not round to 0 for a large x.
    no_click = jnp.log(1 - attention + attention * jax.nn.sigmoid(-logits) + 1e-20)
    return -jnp.where(examples.happened.T[0], log_sigmoid(logits), no_click)


@jax.tree_util.register_dataclass
@dataclass
class Steps:
    """Batches for one call to XLA. Only the first `count` are real; the rest keep the shape."""

    batches: Examples
    """Each array has a first axis more, for the step."""
    rates: Floats
    count: np.int32


def steps(
    examples: Examples,
    requests: float,
    learning_rate: float,
    rng: np.random.Generator,
    size: int = BATCH,
) -> Iterator[Steps]:
    """About so many requests in shuffled passes, each batch with its step size, falling to 0."""
    total = math.ceil(requests / size)
    order = np.empty(0, np.int64)
    for first in range(0, total, _STEPS_AT_ONCE):
        count = min(_STEPS_AT_ONCE, total - first)
        while len(order) < count * size:
            order = np.append(order, rng.permutation(len(examples)))
        rows, order = np.split(order, [count * size])
        rates = learning_rate * (1 - (first + np.arange(_STEPS_AT_ONCE)) / total)
        batches = examples.take(np.resize(rows, (_STEPS_AT_ONCE, size)))
        yield Steps(batches, rates.astype(np.float32), np.int32(count))
