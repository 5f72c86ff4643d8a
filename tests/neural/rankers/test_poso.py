"""The modules, against the paper's equations written out in NumPy."""

import jax
import numpy as np
import pytest
from neural.quick_jit import quick_jit
from scipy.special import expit, softmax

from feedsim.neural.rankers.poso import Attention, C, GateNetwork, Mlp, Mmoe

CODE = 3
RNG = np.random.default_rng(0)
X, Z, HISTORY = (RNG.normal(size=shape).astype(np.float32) for shape in (6, CODE, (5, 4)))
REMEMBERED = np.array([True, True, False, True, False])
apply = quick_jit(lambda module, *inputs: module(*inputs))


def plain_modules():
    rng = np.random.default_rng(1)
    return {
        "mlp": (Mlp.random([6, 7, 5], rng), (X, Z)),
        "mha": (Attention.random(6, 4, 2, 3, rng), (X, HISTORY.T, REMEMBERED, Z)),
        "mmoe": (Mmoe.random(6, 4, 5, 3, rng), (X, Z)),
    }


def trained(form):
    """A POSO module in which every weight, the gates' too, is arbitrary."""
    rng = np.random.default_rng(2)
    module = plain_modules()[form][0].gated(CODE, rng)
    return jax.tree.map(lambda w: rng.normal(0, 0.6, w.shape).astype(np.float32), module)


def linear(layer, x):
    return x @ np.asarray(layer.weight) + np.asarray(layer.bias)


def g(gate):
    return expit(linear(gate.output, np.tanh(linear(gate.hidden, Z))))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", ["mlp", "mha", "mmoe"])
def test_a_neutral_gate_gives_the_plain_module(form):
    plain, arguments = plain_modules()[form]
    expected = apply(plain, *arguments)
    assert np.abs(expected).max() > 0.01
    assert_close(apply(plain.gated(CODE, np.random.default_rng(3)), *arguments), expected)


def test_gates_are_not_normalised():
    gate = GateNetwork.neutral(CODE, 4, np.random.default_rng(0))
    assert_close(apply(gate, Z), [0.5] * 4)
    for logit in -20, 20:
        output = type(gate.output)(gate.output.weight, np.full(4, logit, np.float32))
        assert_close(apply(GateNetwork(gate.hidden, output), Z), [logit > 0] * 4)


def test_the_mlp_gates_each_layer_after_its_activation():
    mlp, x = trained("mlp"), X
    for layer, gate in zip(mlp.layers, mlp.gates, strict=True):
        x = C * g(gate) * np.maximum(linear(layer, x), 0)
    assert x.any()
    assert_close(apply(mlp, X, Z), x)


def test_attention_leaves_q_untouched_masks_k_and_mixes_four_values():
    mha, history = trained("mha"), HISTORY[REMEMBERED]
    q = linear(mha.query, X)
    k = C * g(mha.key_gate) * linear(mha.key, history)
    assert len(mha.values) == 4
    v = np.tensordot(g(mha.value_gate), [linear(value, history) for value in mha.values], 1)
    heads = [
        C * softmax(q[head] @ k[:, head].T / np.sqrt(3)) @ v[:, head]
        for head in (slice(0, 3), slice(3, 6))
    ]
    assert_close(apply(mha, X, HISTORY.T, REMEMBERED, Z), np.concatenate(heads))


def test_attention_over_an_empty_history_is_zero():
    assert not np.asarray(apply(trained("mha"), X, HISTORY.T, np.zeros(5, bool), Z)).any()


def test_the_mmoe_has_one_gate_for_each_expert_beside_the_tasks_own():
    mmoe = trained("mmoe")
    experts = np.split(np.maximum(linear(mmoe.experts, X), 0), 4)
    expected = [
        C * sum(g(mmoe.gate)[i] * softmax(logits)[i] * experts[i] for i in range(4))
        for logits in np.split(linear(mmoe.tasks, X), 3)
    ]
    assert_close(apply(mmoe, X, Z), expected)
