"""The batches, the replay buffer and the ID vectors, against their plain definitions."""

import copy
from pathlib import Path

import jax
import numpy as np
import pytest
from neural.quick_jit import quick_jit

from feedsim.kernels.compiler import KernelCache
from feedsim.neural.rankers import training
from feedsim.neural.rankers.features import distinct
from feedsim.neural.rankers.learner import ReplayBuffer
from feedsim.neural.rankers.training import Examples, training_steps
from feedsim.neural.rankers.two_tower import IdTable, IdVectors, TowerInputs


def numbered(start, stop):
    numbers = np.arange(start, stop)
    return Examples(numbers, numbers / 2, numbers % 2 == 0)


@pytest.mark.parametrize("examples", [3, 50, 1000])
def test_batches_go_through_shuffled_passes_at_a_falling_rate(examples):
    rng = np.random.default_rng(0)
    calls = list(training_steps(numbered(0, examples), 37 * 8 - 3, 0.5, rng, batch_size=8))
    rows = np.concatenate([steps.batches.inputs[: steps.used] for steps in calls])
    rates = np.concatenate([steps.learning_rates[: steps.used] for steps in calls])
    rng = np.random.default_rng(0)
    passes = np.concatenate([rng.permutation(examples) for _ in range(100)])
    assert rows.tolist() == passes[: 37 * 8].reshape(37, 8).tolist()
    np.testing.assert_allclose(rates, 0.5 * (1 - np.arange(37) / 37), rtol=1e-6)


def test_the_memory_is_the_latest_of_what_was_kept_and_a_copy_is_its_own():
    rng, memory, expected, count = np.random.default_rng(0), ReplayBuffer(numbered(0, 3)), [], 0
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
    read, descended = quick_jit(IdTable.read), quick_jit(IdTable.descended)
    for _ in range(3):
        ids, gradient = rng.integers(20, 30, (4, 3)), rng.normal(size=(4, 3, 2)).astype(np.float32)
        table, items, places = vectors.gather(ids, 0.3)
        batch = Examples(TowerInputs(None, None, places), None, None)
        np.testing.assert_allclose(np.asarray(read(table, batch)).T, expected[ids], atol=1e-6)
        vectors.write_back(descended(table, batch, gradient.T), items)
        summed = np.zeros((30, 2))
        np.add.at(summed, ids, gradient * ids.size)
        squares += summed**2
        expected -= 0.3 * summed / np.sqrt(squares)
    np.testing.assert_allclose(vectors.of(np.arange(30)), expected, atol=1e-6)


def test_distinct_is_numpys_unique():
    ids = np.random.default_rng(0).integers(100, 140, (5, 6))
    np.testing.assert_equal(distinct(ids), np.unique(ids, return_inverse=True))


def test_an_option_that_xla_does_not_know_is_left_out(monkeypatch):
    monkeypatch.setattr(training, "_COMPILER_OPTIONS", {"xla_no_such_option": True})
    assert training._supported_options.__wrapped__() == {}


def test_machine_code_is_kept_beside_the_kernels():
    folder = Path(jax.config.jax_compilation_cache_dir)
    assert folder.parent == KernelCache(training.training_steps).cache_path
