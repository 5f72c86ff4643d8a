"""The sums that are written out, and their gradients, against JAX's own."""

import jax
import numpy as np
import pytest
from neural.quick_jit import quick_jit

from feedsim.neural.rankers.layers import Dense, dot, softmax


def assert_same_with_gradients(ours, theirs, *shapes):
    rng = np.random.default_rng(0)
    arguments = [rng.standard_normal(shape, np.float32) for shape in shapes]
    slope = rng.standard_normal(jax.eval_shape(theirs, *arguments).shape, np.float32)

    def with_gradients(function, arguments):
        value, backward = jax.vjp(function, *arguments)
        return value, *backward(slope)

    both = quick_jit(lambda arguments: [with_gradients(f, arguments) for f in (ours, theirs)])
    for a, b in zip(*both(arguments), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("a", "b", "axis"),
    [
        ((3, 5), (3, 5), 0),
        ((2, 3, 1, 4), (1, 3, 2, 4), 1),
        ((2, 1, 1, 3), (2, 6, 7, 3), 0),
        ((40, 2), (40, 1), 0),
        ((1, 2), (1, 2), 0),
    ],
)
def test_dot(a, b, axis):
    assert_same_with_gradients(lambda a, b: dot(a, b, axis), lambda a, b: (a * b).sum(axis), a, b)


@pytest.mark.parametrize("shift", [0, 100])
def test_softmax(shift):
    assert_same_with_gradients(
        lambda x: softmax(x + shift, 1), lambda x: jax.nn.softmax(x + shift, 1), (2, 4, 3)
    )


def test_a_dense_layer():
    assert_same_with_gradients(
        lambda w, b, x: Dense(w, b)(x), lambda w, b, x: (x.T @ w + b).T, (3, 4), (4,), (3, 2, 5)
    )
