"""What the networks are made of.

Inside a network the features come first and the examples last. The layers are narrow, so only the
examples are enough to fill the processor's vectors.
"""

from collections.abc import Sequence
from typing import Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag

from feedsim.api.simulation import Array
from feedsim.neural.rankers.compiling import stored


class Dense(eqx.Module):
    """x W + b. It is initialised by NumPy, since JAX would compile a sampler for every shape."""

    weight: jax.Array
    bias: jax.Array

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, scale: float = 1) -> Self:
        weight = rng.normal(0, scale / np.sqrt(inputs), (inputs, outputs))
        return cls(constant(weight), constant(np.zeros(outputs)))

    def __call__(self, x: jax.Array) -> jax.Array:
        # XLA differentiates a product of two matrices twice as fast as one with more axes.
        columns = _weighted(self.weight, x.reshape(len(x), -1)) + self.bias[:, None]
        return columns.reshape(-1, *x.shape[1:])

    @classmethod
    def together(cls, layers: Sequence[Self], x: jax.Array) -> list[jax.Array]:
        """Each layer's output, from one product of matrices."""
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *layers)
        return jnp.split(joined(x), np.cumsum([layer.bias.size for layer in layers])[:-1])

    @classmethod
    def apart(cls, layers: Sequence[Self]) -> Self:
        """One layer, in which each of these reads its own part of the input."""
        weight = block_diag(*(layer.weight for layer in layers))
        return cls(weight, jnp.concatenate([layer.bias for layer in layers]))


@jax.custom_vjp
def _weighted(weight: jax.Array, columns: jax.Array) -> jax.Array:
    """Wᵀx. XLA is slow with a transposed left factor, so neither it nor its gradient has one."""
    return stored(weight.T) @ columns


_weighted.defvjp(
    lambda weight, columns: (_weighted(weight, columns), (weight, columns)),
    lambda kept, slope: (kept[1] @ slope.T, kept[0] @ slope),
)


def constant(values: Array) -> jax.Array:
    """It stays NumPy's until it is packed, or each sum of two would be compiled."""
    return cast(jax.Array, values.astype(np.float32))


def parameter_count(module: eqx.Module) -> int:
    layers = jax.tree.leaves(module, is_leaf=lambda node: isinstance(node, Dense))
    return sum(layer.weight.size + layer.bias.size for layer in layers if isinstance(layer, Dense))
