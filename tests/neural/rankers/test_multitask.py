"""What each design of the multi-task network is made of, and what it reads."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from neural.quick_jit import quick_jit
from worlds import rich

from feedsim.neural.poso.result import VARIANTS
from feedsim.neural.poso.variants import recipes
from feedsim.neural.rankers.features import Rows, row_widths
from feedsim.neural.rankers.multitask import Design, MultitaskNetwork

LAYOUT = rich().layout()
ALL_THREE = ("mlp", "mha", "mmoe")
logits = quick_jit(MultitaskNetwork.__call__)


def network(**design):
    return MultitaskNetwork.random(Design(**design), LAYOUT, np.random.default_rng(0))


def rows(impressions):
    """One request, met by users who differ only in their impressions."""
    rng, (user, item, token) = np.random.default_rng(1), row_widths(LAYOUT)
    one = Rows(
        rng.normal(size=(1, user)),
        np.zeros(1),
        rng.normal(size=(1, 4, token)),
        np.ones((1, 4), bool),
        rng.normal(size=(1, 2, item)),
        np.array([[0.1, 30]]),
    )
    return replace(one[np.zeros(len(impressions), int)], impressions=np.array(impressions, float))


@pytest.mark.parametrize("form", ALL_THREE)
def test_each_form_can_be_switched_on_alone(form):
    built = network(forms=[form])
    gates = {"mlp": built.mlp.gates, "mha": built.attention.key_gate, "mmoe": built.mmoe.gate}
    assert [name for name, gate in gates.items() if gate] == [form]


@pytest.mark.parametrize(("newness", "told_apart"), [("none", 1), ("flag", 2), ("impressions", 4)])
def test_the_plain_network_reads_only_the_newness_that_it_is_given(newness, told_apart):
    found = np.asarray(logits(network(newness=newness), rows([0, 99, 100, 800, 10**6])))
    assert len(np.unique(found.round(5), axis=0)) == told_apart


def test_the_gates_read_a_flag_a_bounded_count_or_an_age():
    def buckets(gate, values):
        return network(forms=ALL_THREE, gate=gate).code(np.array(values)).sum(axis=0).tolist()

    assert buckets("flag", [0, 99, 100, 10**6]) == [1, 1, 0, 0]
    assert buckets("impressions", [0, 99, 100, 799, 800, 10**6]) == [7, 4, 3, 1, 0, 0]
    assert buckets("item_age", [0, 0.9, 7, 8]) == [7, 4, 1, 0]


@pytest.mark.parametrize("gate", ["impressions", "item_age"])
def test_poso_starts_as_the_plain_network_and_its_gates_then_act_on_the_new_alone(gate):
    inputs, poso = rows([0, 99, 100, 800, 10**6]), network(forms=ALL_THREE, gate=gate)
    plain = logits(network(), inputs)
    np.testing.assert_allclose(logits(poso, inputs), plain, atol=1e-5)

    # Only the gates' last weights are all zero. The established have z = 0, which they cannot move.
    moved = jax.tree.map(lambda w: np.asarray(w) + 0.5 * (w.ndim == 2 and not np.any(w)), poso)
    changed = np.abs(logits(moved, inputs) - plain).max(axis=-1) > 1e-5
    new = inputs.age_days < 8 if gate == "item_age" else inputs.impressions[:, None] < 800
    assert (changed == new).all()


def test_the_wide_network_is_the_narrowest_with_as_many_parameters_as_poso():
    (wide,), (poso,) = recipes("wide", LAYOUT), recipes("poso", LAYOUT)
    narrower = replace(wide.design, width=wide.design.width - 1)
    sizes = [design.parameter_count(LAYOUT) for design in (narrower, poso.design, wide.design)]
    assert sizes[0] < sizes[1] <= sizes[2]
    assert not wide.design.forms


def test_no_two_variants_are_the_same():
    assert len({tuple(recipes(name, LAYOUT)) for name in VARIANTS}) == len(VARIANTS)
