"""The networks' building blocks: a dense layer, a dot product and a softmax, tuned for the CPU.

Inside a network the features come first and the examples last, because the layers are too narrow
to fill the processor's vectors. Sums over short axes are written out term by term, and so are
their gradients. Each then compiles to one loop over the examples, whereas with JAX's `sum` XLA
first stores every product and every broadcast.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import block_diag

from feedsim.api.arrays import Floats

T = TypeVar("T")

_MOST_TERMS = 32
"""The longest sum that is written out. A longer one takes more time to compile than it saves."""


class Dense(eqx.Module):
    """The layer x W + b, which maps (inputs, …) to (outputs, …)."""

    weight: Array
    bias: Array

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, scale: float = 1) -> Self:
        # NumPy draws the weights, since JAX would compile a sampler for every shape.
        weight = rng.normal(0, scale / np.sqrt(inputs), (inputs, outputs))
        return cls(as_parameter(weight), as_parameter(np.zeros(outputs)))

    def __call__(self, x: Array) -> Array:
        # XLA differentiates a product of two matrices twice as fast as one with more axes.
        columns = _weighted(self.weight, x.reshape(len(x), -1)) + self.bias[:, None]
        return columns.reshape(-1, *x.shape[1:])

    @classmethod
    def apply_all(cls, layers: Sequence[Self], x: Array) -> list[Array]:
        """Return each layer's output for the same input, using one product of matrices."""
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *layers)
        return jnp.split(joined(x), np.cumsum([layer.bias.size for layer in layers])[:-1])

    @classmethod
    def block_diagonal(cls, layers: Sequence[Self]) -> Self:
        """Return one layer in which each of `layers` reads its own part of the input."""
        weight = block_diag(*(layer.weight for layer in layers))
        return cls(weight, jnp.concatenate([layer.bias for layer in layers]))


@jax.custom_vjp
def _weighted(weight: Array, columns: Array) -> Array:
    """Return Wᵀx. XLA is slow with a transposed left factor, so this and its gradient avoid one."""
    return stored(weight.T) @ columns


_weighted.defvjp(
    lambda weight, columns: (_weighted(weight, columns), (weight, columns)),
    lambda factors, slope: (factors[1] @ slope.T, factors[0] @ slope),
)


def as_parameter(values: Floats) -> Array:
    """Return float32 values that stay in NumPy, where arithmetic on them compiles nothing."""
    return cast(Array, values.astype(np.float32))


def stored(arrays: T) -> T:
    """Make XLA compute these arrays once, and not again for every term that reads them."""
    return cast(T, jax.lax.optimization_barrier(arrays))  # type: ignore[no-untyped-call]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def dot(a: Array, b: Array, axis: int) -> Array:
    """Return `(a * b).sum(axis)`, for two arrays with equally many axes."""
    return _sum_of_products(a, b, [axis]).squeeze(axis)


def _dot_backward(axis: int, factors: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    slope = jnp.expand_dims(slope, axis)

    def gradient(factor: Array, other: Array) -> Array:
        broadcast = [i for i in range(factor.ndim) if factor.shape[i] < other.shape[i]]
        return _sum_of_products(slope, other, broadcast)

    a, b = factors
    return gradient(a, b), gradient(b, a)


dot.defvjp(lambda a, b, axis: (dot(a, b, axis), (a, b)), _dot_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def softmax(x: Array, axis: int) -> Array:
    raised = jnp.exp(x - _reduce(jnp.maximum, x, axis))
    return raised * stored(1 / _reduce(jnp.add, raised, axis))


softmax.defvjp(
    lambda x, axis: (shares := softmax(x, axis), shares),
    lambda axis, shares, slope: (shares * (slope - _sum_of_products(shares, slope, [axis])),),
)


def _sum_of_products(a: Array, b: Array, axes: Sequence[int]) -> Array:
    a, b = stored((a, b))
    if math.prod(a.shape[axis] for axis in axes) > _MOST_TERMS:
        return (a * b).sum(axes, keepdims=True)
    products = map(operator.mul, _terms(a, axes), _terms(b, axes))
    total: Array = functools.reduce(operator.add, products)
    return stored(total)


def _reduce(combine: Callable[[Array, Array], Array], x: Array, axis: int) -> Array:
    return stored(functools.reduce(combine, _terms(stored(x), [axis])))


def _terms(x: Array, axes: Sequence[int]) -> Iterator[Array]:
    """Yield a slice of `x` for each position along `axes`, keeping those axes with length 1."""
    for places in itertools.product(*(range(x.shape[axis]) for axis in axes)):
        term = x
        for axis, place in zip(axes, places, strict=True):
            term = jax.lax.index_in_dim(term, place, axis)
        yield term
