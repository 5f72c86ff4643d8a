"""The batches, the memory and the ID vectors, against their plain definitions."""

import copy

import numpy as np
import pytest

from feedsim.neural.rankers.features import distinct
from feedsim.neural.rankers.id_vectors import IdVectors
from feedsim.neural.rankers.memory import Memory
from feedsim.neural.rankers.towers import TowerInputs
from feedsim.neural.rankers.training import Examples, steps


def numbered(start, stop):
    numbers = np.arange(start, stop)
    return Examples(numbers, numbers / 2, numbers % 2 == 0)


@pytest.mark.parametrize("examples", [3, 50, 1000])
def test_batches_go_through_shuffled_passes_at_a_falling_rate(examples):
    found = list(steps(numbered(0, examples), 37 * 8 - 3, 0.5, np.random.default_rng(0), size=8))
    rows = np.concatenate([some.batches.inputs[: some.count] for some in found])
    rates = np.concatenate([some.rates[: some.count] for some in found])
    rng = np.random.default_rng(0)
    passes = np.concatenate([rng.permutation(examples) for _ in range(100)])
    assert rows.tolist() == passes[: 37 * 8].reshape(37, 8).tolist()
    np.testing.assert_allclose(rates, 0.5 * (1 - np.arange(37) / 37), rtol=1e-6)


def test_the_memory_is_the_latest_of_what_was_kept_and_a_copy_is_its_own():
    rng, memory, expected, count = np.random.default_rng(0), Memory(numbered(0, 3)), [], 0
    for size in [*rng.integers(1, 9, 60), 50, 1]:
        other = copy.deepcopy(memory)
        if rng.random() < 0.3:
            chosen = rng.random(len(expected)) < 0.7
            memory.keep(chosen)
            expected = np.array(expected)[chosen].tolist()
        memory.add(numbered(count, count + size), 20)
        other.add(numbered(-size, 0), 20)
        expected, count = [*expected, *range(count, count + size)][-20:], count + size
        assert memory.examples.inputs.tolist() == expected
        assert (2 * memory.examples.attention).tolist() == expected


def test_id_vectors_take_one_step_of_adagrad_on_each_items_summed_gradient():
    rng, vectors = np.random.default_rng(0), IdVectors(2)
    expected, squares = np.zeros((30, 2)), np.ones((30, 2))
    for _ in range(3):
        ids, gradient = rng.integers(20, 30, (4, 3)), rng.normal(size=(4, 3, 2)).astype(np.float32)
        table, items, places = vectors.lend(ids, 0.3)
        batch = Examples(TowerInputs(None, None, places), None, None)
        np.testing.assert_allclose(table.read(batch).T, expected[ids], atol=1e-6)
        vectors.take_back(table.descended(batch, gradient.T), items)
        summed = np.zeros((30, 2))
        np.add.at(summed, ids, gradient * ids.size)
        squares += summed**2
        expected -= 0.3 * summed / np.sqrt(squares)
    np.testing.assert_allclose(vectors.of(np.arange(30)), expected, atol=1e-6)


def test_distinct_is_numpys_unique():
    ids = np.random.default_rng(0).integers(100, 140, (5, 6))
    np.testing.assert_equal(distinct(ids), np.unique(ids, return_inverse=True))
