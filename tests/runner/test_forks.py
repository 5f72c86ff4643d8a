import os
import sys
from functools import partial
from pathlib import Path

import pytest

from feedsim.runner import execute
from feedsim.runner.forks import in_forks


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_calls_are_made_elsewhere_and_come_back_in_order():
    found = list(in_forks([lambda n=n: (n, os.getpid()) for n in range(6)], jobs=2))
    assert [number for number, _ in found] == list(range(6))
    assert os.getpid() not in {process for _, process in found}


def test_what_a_dead_fork_left_is_done_here():
    def call(number, home=os.getpid()):  # noqa: B008
        if number == 2 and os.getpid() != home:
            os._exit(1)
        return number

    assert list(in_forks([partial(call, number) for number in range(5)], jobs=2)) == [*range(5)]


def test_figures_are_the_same_on_one_core_and_on_two(cli, home):
    cli("run world.toml --jobs 1 --out out")
    alone = {path.name: path.read_bytes() for path in Path("out").glob("*.png")}
    for name in alone:
        Path("out", name).unlink()
    cli("report out")
    assert len(alone) > 3
    assert alone == {path.name: path.read_bytes() for path in Path("out").glob("*.png")}


@pytest.mark.parametrize("compiled", [False, True])
def test_a_first_run_says_that_it_compiles(cli, home, monkeypatch, compiled):
    monkeypatch.setattr(execute, "is_first_run", lambda: not compiled)
    done = cli("run world.toml --jobs 2 --no-plots")
    assert (done.status, "Compiling" in done.err) == (0, not compiled)
