"""Tasks on this machine's cores."""

import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info
from worlds import small

from feedsim.errors import FeedsimError
from feedsim.runner.cores import run_in_forks
from feedsim.runner.execute import Execution, attempt, execute
from feedsim.runner.task import WORKER_DIED, Task


def tasks(function, count):
    return [Task(function, small(), seed, ("only",), ids={"only": "id"}) for seed in range(count)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_task_has_one_blas_thread(jobs, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    count = tasks(lambda _: {"only": {"pools": threadpool_info()}}, 2)
    done = execute(count, Execution(jobs), "")
    assert {pool["num_threads"] for runs in done for pool in runs["only"]["pools"]} == {1}


def test_a_task_whose_process_dies_is_tried_again_and_fails_only_if_it_dies_again(tmp_path):
    def deadly(task):
        if task.seed == 0:
            os._exit(1)
        if task.seed == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return {"only": {"seed": task.seed}}

    runs, failures = attempt(all_tasks := tasks(deadly, 4), Execution(2), "")
    keys = [task.key("only") for task in all_tasks]
    assert failures == {keys[0]: WORKER_DIED.message}
    assert runs == {keys[seed]: {"seed": seed} for seed in (1, 2, 3)}
    assert (tmp_path / "died").exists()


def test_a_dead_worker_stops_a_study_with_a_message(monkeypatch):
    def dying(*arguments, **options):
        yield 0, WORKER_DIED

    monkeypatch.setattr("feedsim.runner.execute.run_on_cores", dying)
    with pytest.raises(FeedsimError, match="worker process died"):
        execute(tasks(None, 1), Execution(2), "")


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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_calls_are_made_elsewhere_and_come_back_in_order():
    found = list(run_in_forks([lambda n=n: (n, os.getpid()) for n in range(6)], jobs=2))
    assert [number for number, _ in found] == list(range(6))
    assert os.getpid() not in {process for _, process in found}


def test_what_a_dead_fork_left_is_done_here():
    def call(number, home=os.getpid()):  # noqa: B008
        if number == 2 and os.getpid() != home:
            os._exit(1)
        return number

    assert list(run_in_forks([partial(call, number) for number in range(5)], jobs=2)) == [*range(5)]


def test_figures_are_the_same_on_one_core_and_on_two(cli, home):
    cli("run world.toml --jobs 1 --out out")
    alone = {path.name: path.read_bytes() for path in Path("out").glob("*.png")}
    for name in alone:
        Path("out", name).unlink()
    cli("report out")
    assert len(alone) > 3
    assert alone == {path.name: path.read_bytes() for path in Path("out").glob("*.png")}
