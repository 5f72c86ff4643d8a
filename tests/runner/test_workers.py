"""Tasks on this machine's cores."""

import os
from contextlib import nullcontext
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info
from worlds import small

from feedsim.errors import FeedsimError
from feedsim.runner.execute import Execution, attempt, execute
from feedsim.runner.task import Task


def tasks(function, count):
    return [Task(function, small(), seed, ("only",)) for seed in range(count)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_task_has_one_blas_thread(jobs, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    count = tasks(lambda _: {"only": {"pools": threadpool_info()}}, 2)
    done = execute(count, Execution(jobs), "")
    assert {pool["num_threads"] for runs in done for pool in runs["only"]["pools"]} == {1}


def test_a_task_that_always_kills_its_process_is_told_in_words():
    def deadly(task):
        return os._exit(1) if task.seed == 1 else {"only": {}}

    with pytest.raises(FeedsimError, match="worker process died"):
        execute(tasks(deadly, 2), Execution(2), "")
    runs, failures = attempt(all_tasks := tasks(deadly, 3), Execution(2), "")
    assert list(failures) == [all_tasks[1].key("only")]
    assert len(runs) == 2


def test_a_task_whose_process_dies_once_is_made_again(tmp_path):
    def unlucky(task):
        if task.seed == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return {"only": {"seed": task.seed}}

    done = execute(tasks(unlucky, 4), Execution(2), "")
    assert [runs["only"]["seed"] for runs in done] == [0, 1, 2, 3]
    assert (tmp_path / "died").exists()


def test_progress_comes_from_inside_other_processes_and_from_finished_tasks(tmp_path, wait_for):
    def slow(task):
        if task.seed:
            task.add_work(0.5)
            wait_for((tmp_path / "seen").exists)
        return {"only": {}}

    def watch(share):
        shares.append(share)
        if share == 0.75:
            Path(tmp_path, "seen").touch()

    shares = []
    execute(tasks(slow, 2), Execution(2, progress=lambda _: nullcontext(watch)), "")
    assert shares == sorted(shares)
    assert shares[-1] == 1
