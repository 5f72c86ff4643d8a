"""Sums over short axes, written out term by term.

For a sum of products XLA first stores every product, and for a gradient every broadcast too.
Written out, each is one loop over the examples. The gradients are given so that they are as well.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from feedsim.neural.rankers.compiling import stored

_MOST_TERMS = 32
"""More take longer to compile than they save."""


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def dot(a: Array, b: Array, axis: int) -> Array:
    """`(a * b).sum(axis)`, for two arrays with equally many axes."""
    return _sum_of_products(a, b, [axis]).squeeze(axis)


def _dot_forward(a: Array, b: Array, axis: int) -> tuple[Array, tuple[Array, Array]]:
    return dot(a, b, axis), (a, b)


def _dot_backward(axis: int, factors: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    a, b = factors
    slope = jnp.expand_dims(slope, axis)
    return (
        _sum_of_products(slope, b, _broadcast_axes(a, b)),
        _sum_of_products(slope, a, _broadcast_axes(b, a)),
    )


dot.defvjp(_dot_forward, _dot_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def softmax(x: Array, axis: int) -> Array:
    raised = jnp.exp(x - _folded(jnp.maximum, x, axis))
    return raised * stored(1 / _folded(jnp.add, raised, axis))


def _softmax_forward(x: Array, axis: int) -> tuple[Array, Array]:
    shares = softmax(x, axis)
    return shares, shares


def _softmax_backward(axis: int, shares: Array, slope: Array) -> tuple[Array]:
    return (shares * (slope - _sum_of_products(shares, slope, [axis])),)


softmax.defvjp(_softmax_forward, _softmax_backward)


def _sum_of_products(a: Array, b: Array, axes: Sequence[int]) -> Array:
    a, b = stored((a, b))
    if math.prod(a.shape[axis] for axis in axes) > _MOST_TERMS:
        return (a * b).sum(axes, keepdims=True)
    products = map(operator.mul, _terms(a, axes), _terms(b, axes))
    total: Array = functools.reduce(operator.add, products)
    return stored(total)


def _folded(combine: Callable[[Array, Array], Array], x: Array, axis: int) -> Array:
    return stored(functools.reduce(combine, _terms(stored(x), [axis])))


def _terms(x: Array, axes: Sequence[int]) -> Iterator[Array]:
    """A slice for each place along these axes, which it keeps with a length of 1."""
    for places in itertools.product(*(range(x.shape[axis]) for axis in axes)):
        term = x
        for axis, place in zip(axes, places, strict=True):
            term = jax.lax.index_in_dim(term, place, axis)
        yield term


def _broadcast_axes(own: Array, other: Array) -> list[int]:
    return [axis for axis in range(own.ndim) if own.shape[axis] < other.shape[axis]]
