"""Examples, their loss, and their batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_sigmoid

from feedsim.arrays import Array, Batch, Bools, Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Feedback

BATCH = 64
"""Requests in one step of training."""
TASKS = ("click", "finish", "like")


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
        attention = by_slot(items.trials_of(feedback).astype(np.float32), feedback, slots)
        return cls(inputs, attention, by_slot(happened, feedback, slots))


def by_slot(values: Array, feedback: Feedback, slots: int, empty: Any = None) -> Array:
    """Values for each impression, set out with a row for each request."""
    table = np.zeros((len(feedback.requests), slots, *values.shape[1:]), values.dtype)
    if empty is not None:
        table[:] = empty
    table[feedback.request, feedback.position] = values
    return table


def click_loss(logits: jax.Array, examples: Examples) -> jax.Array:
    """Each slot's log loss. A click takes a look and then interest, so position is not learned."""
    attention = examples.attention
    # 1 - a·σ(x) = (1 - a) + a·σ(-x), which does not round to 0 for a large x.
    no_click = jnp.log(1 - attention + attention * jax.nn.sigmoid(-logits) + 1e-20)
    return -jnp.where(examples.happened[..., 0], log_sigmoid(logits), no_click)


def batches(
    examples: Examples,
    requests: float,
    learning_rate: float,
    rng: np.random.Generator,
    size: int = BATCH,
) -> Iterator[tuple[Examples, float]]:
    """About so many requests in shuffled passes, each batch with its step size, falling to 0."""
    steps = math.ceil(requests / size)
    order = np.empty(0, np.int64)
    for step in range(steps):
        while len(order) < size:
            order = np.append(order, rng.permutation(len(examples)))
        yield examples[order[:size]], learning_rate * (1 - step / steps)
        order = order[size:]
