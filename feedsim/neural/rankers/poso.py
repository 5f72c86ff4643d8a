"""The three modules of POSO (Dai et al. 2021, arXiv 2108.04690).

z is the personalisation code, which says how new the user or the item is. `random` builds a plain
module, which ignores z, and `gated` adds POSO's gates for a z of `code_size` entries. An input's
first axis holds its features. Any axes of examples come last, and are broadcast.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import relu, sigmoid

from feedsim.neural.rankers.layers import Dense, dot, softmax, stored

C = 2.0
"""The factor on every gate. The paper gives no value; with 2, a zero logit changes nothing."""

_GATE_WIDTH = 8
_GATED_VALUES = 4


class GateNetwork(eqx.Module):
    """The gate g(z), made of two layers and a sigmoid. Its outputs are not normalised."""

    hidden: Dense
    output: Dense

    @classmethod
    def neutral(cls, code_size: int, outputs: int, rng: np.random.Generator) -> Self:
        """Return a gate that starts at C · g(z) = 1 for every z."""
        hidden = Dense.random(code_size, _GATE_WIDTH, rng)
        return cls(hidden, Dense.random(_GATE_WIDTH, outputs, rng, scale=0))

    def __call__(self, z: Array) -> Array:
        return stored(sigmoid(self.output(stored(jnp.tanh(self.hidden(z))))))


class Mlp(eqx.Module):
    """Each layer is φ(Wx). POSO(MLP): C · g(z) ⊙ φ(Wx), with a gate for each layer."""

    layers: list[Dense]
    gates: list[GateNetwork] | None = None

    @classmethod
    def random(cls, sizes: Sequence[int], rng: np.random.Generator) -> Self:
        return cls([Dense.random(*shape, rng, math.sqrt(2)) for shape in pairwise(sizes)])

    def gated(self, code_size: int, rng: np.random.Generator) -> Self:
        gates = [GateNetwork.neutral(code_size, layer.bias.size, rng) for layer in self.layers]
        return type(self)(self.layers, gates)

    def __call__(self, x: Array, z: Array) -> Array:
        for number, layer in enumerate(self.layers):
            x = relu(layer(x))
            if self.gates:
                x = C * self.gates[number](z) * x
        return x


class Attention(eqx.Module):
    """Each head is softmax(Q Kᵀ / √d) V, with Q from x, and K and V from the history.

    POSO(MHA): C · softmax(Q (C · gₖ(z) ⊙ K)ᵀ / √d) · Σᵢ gᵢ(z) Vᵢ. The paper has no C beside gₖ.
    It only rescales K's weights, and makes a zero logit neutral there too.
    """

    heads: int = eqx.field(static=True)
    query: Dense
    key: Dense
    values: list[Dense]
    key_gate: GateNetwork | None = None
    value_gate: GateNetwork | None = None

    @classmethod
    def random(
        cls, inputs: int, token: int, heads: int, width: int, rng: np.random.Generator
    ) -> Self:
        query, key, value = (Dense.random(n, heads * width, rng) for n in (inputs, token, token))
        return cls(heads, query, key, [value])

    def gated(self, code_size: int, rng: np.random.Generator) -> Self:
        """Return the POSO form, in which V is split into several Vᵢ that sum to the plain V."""
        (plain,) = self.values
        token, width = plain.weight.shape
        scale = 1 / _GATED_VALUES
        others = [Dense.random(token, width, rng, scale) for _ in range(_GATED_VALUES - 1)]
        rest = jax.tree.map(lambda whole, *parts: whole - sum(parts), plain, *others)
        gates = [GateNetwork.neutral(code_size, outputs, rng) for outputs in (width, _GATED_VALUES)]
        return type(self)(self.heads, self.query, self.key, [rest, *others], *gates)

    def __call__(self, x: Array, history: Array, remembered: Array, z: Array) -> Array:
        """Attend to the `remembered` places of `history` (features, places, …). None gives 0."""
        q = self.query(x)
        k, *values = Dense.apply_all([self.key, *self.values], history)
        if self.key_gate and self.value_gate:
            q = C * self.key_gate(z) * q  # Q (g ⊙ K)ᵀ = (g ⊙ Q) Kᵀ, and Q is the smaller.
            v = dot(C * self.value_gate(z)[:, None, None], jnp.stack(values), 0)
        else:
            (v,) = values
        q, k, v = (jnp.reshape(a, (self.heads, -1, *jnp.shape(a)[1:])) for a in (q, k, v))
        scores = dot(q[:, :, None], k, 1) / math.sqrt(q.shape[1])
        weights = softmax(jnp.where(remembered, scores, -1e9), 1) * remembered
        return dot(weights[:, None], v, 2).reshape(-1, *x.shape[1:])


class Mmoe(eqx.Module):
    """Task t gets Σᵢ softmax(Wₜx)ᵢ · eᵢ(x). POSO(MMoE): C · Σᵢ gᵢ(z) · softmax(Wₜx)ᵢ · eᵢ(x)."""

    count: int = eqx.field(static=True)
    experts: Dense
    """One layer that holds all `count` experts eᵢ side by side."""
    tasks: Dense
    """One layer that holds every task's Wₜ side by side."""
    gate: GateNetwork | None = None

    @classmethod
    def random(
        cls, inputs: int, count: int, width: int, tasks: int, rng: np.random.Generator
    ) -> Self:
        experts = Dense.random(inputs, count * width, rng, math.sqrt(2))
        return cls(count, experts, Dense.random(inputs, tasks * count, rng))

    def gated(self, code_size: int, rng: np.random.Generator) -> Self:
        gate = GateNetwork.neutral(code_size, self.count, rng)
        return type(self)(self.count, self.experts, self.tasks, gate)

    def __call__(self, x: Array, z: Array) -> Array:
        """Return each task's mixture of the experts, shaped (tasks, units, …)."""
        experts = relu(self.experts(x)).reshape(self.count, -1, *x.shape[1:])
        weights = softmax(self.tasks(x).reshape(-1, self.count, *x.shape[1:]), 1)
        if self.gate:
            weights = C * self.gate(z) * weights
        return dot(weights[:, :, None], experts[None], 1)
