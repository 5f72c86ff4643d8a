"""Tasks on this machine's cores."""

import os

import numpy  # noqa: F401  Loads the BLAS library whose threads are counted.
import pytest
from threadpoolctl import threadpool_info

from feedsim.errors import FeedsimError
from feedsim.runner.cores import Failure, Workers, tracked


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_task_has_one_blas_thread(jobs, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    libraries = [
        pool for _, pools in Workers(jobs).run(threadpool_info, [(), ()]) for pool in pools
    ]
    assert {pool["num_threads"] for pool in libraries} == {1}


def test_a_dead_process_is_told_in_words():
    with pytest.raises(FeedsimError, match="worker process died"):
        list(Workers(2).run(os._exit, [(1,), (1,)]))
    ((_, alone),) = Workers(2).attempt(os._exit, [(1,)])
    assert isinstance(alone, Failure)


def test_progress_counts_tasks_too_short_for_the_meter(wait_for):
    shares = []
    with tracked(1e6, shares.append, Workers(1)) as (_, finish):
        finish(25e4)
        wait_for(lambda: 0.25 in shares)
