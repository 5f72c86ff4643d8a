"""Interruptions and failures lose no finished run, and stale runs are never mixed in."""

import gzip
import json
import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from command_line import FeedsimProcess

from feedsim import stamp
from feedsim.runner.saved import SavedRun, SavedRuns
from feedsim.studies import tasks

GRID = "--vary", "policies.moody.noise=0,0.1,0.2", "--maximize", "clicks", "--json"
REPEATED = 3
"""Of each saved setting of the plug-in, one seed is run again, to see that it still holds."""


@pytest.fixture
def simulated(monkeypatch):
    """The names of the policies that this process runs."""
    names, run = [], tasks.run_policies
    monkeypatch.setattr(tasks, "run_policies", lambda own: names.extend(own.names) or run(own))
    return names


@pytest.fixture
def heeding_signals():
    """Tests that run in the background, or under nohup, would pass on that these are ignored."""
    both = signal.SIGINT, signal.SIGHUP
    before = {each: signal.signal(each, signal.default_int_handler) for each in both}
    yield
    for each, handler in before.items():
        signal.signal(each, handler)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.usefixtures("heeding_signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_a_stopped_sweep_resumes_to_the_same_numbers(sweep_cli, home, wait_for, simulated, how):
    whole = sweep_cli(*GRID, "--out", "whole")
    all_runs = len(simulated)
    (home / "hold").touch()
    command = "sweep world.toml --out o --jobs 2"
    with FeedsimProcess(command, *GRID, start_new_session=True) as process:
        try:
            wait_for(lambda: process.poll() is not None or len(list(home.glob("held-*"))) == 2)
            workers = [psutil.Process(int(path.name[5:])) for path in home.glob("held-*")]
            wait_for(lambda: len(list(home.glob("o/saved/[!.]*"))) == 6)
            second = sweep_cli(*GRID, "--out", "o")
            assert (second.status, "Another run is writing" in second.err) == (2, True)
            if how != "SIGKILL":
                os.killpg(process.pid, signal.Signals[how])
                status, _, said = process.finish()
                assert status == 128 + signal.Signals[how]
                assert "--out o" in said
                assert "Traceback" not in said
                assert "Warning" not in said
                assert not list(home.glob("o/**/.*"))
        finally:
            process.kill()
    wait_for(lambda: all(map(has_ended, workers)))
    assert not (home / "o/summary.json").exists()

    (home / "hold").unlink()
    simulated.clear()
    assert sweep_cli(*GRID, "--out", "o").out == whole.out
    assert len(simulated) == all_runs - 6 + 2  # Two of its settings had a run saved.
    assert (home / "o/runs.csv").read_bytes() == (home / "whole/runs.csv").read_bytes()
    assert not list(home.glob("o/**/.*"))


def test_a_damaged_run_is_made_again(sweep_cli, home, simulated):
    first = sweep_cli(*GRID, "--out", "o")
    cut, altered, *_ = sorted(home.glob("o/saved/*-0.npz.gz"))  # Their other seed is repeated.
    cut.write_bytes(cut.read_bytes()[:50])
    content = gzip.decompress(altered.read_bytes())
    altered.write_bytes(gzip.compress(content.replace(b'"clicks": ', b'"clicks":1')))
    simulated.clear()
    assert sweep_cli(*GRID, "--out", "o").out == first.out
    assert len(simulated) == 2 + REPEATED

    cut.write_bytes(b"")
    reused = sweep_cli(*GRID, "--reuse", "o")
    assert "where the files of 1 could not be read" in " ".join(reused.err.split())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_changed_sweep_is_refused_and_harms_nothing(sweep_cli, home, monkeypatch):
    sweep_cli(*GRID, "--out", "o")
    before = contents(home / "o")

    def refusal(*arguments):
        result = sweep_cli(*arguments, "--out", "o")
        assert result.status == 2
        assert contents(home / "o") == before
        return result.err

    assert "the scenario has changed" in refusal(*GRID, "--set", "items.per_day=6")
    assert "the grid has changed" in refusal("--vary", "policies.moody.noise=0,0.1", *GRID[2:])
    assert "seeds has changed" in refusal(*GRID, "--seeds", 3)
    assert "a limit has changed" in refusal(*GRID, "--limit", "ctr>1%")
    for part in "feedsim", "feedsim's source", "numpy":
        with monkeypatch.context() as patch:
            patch.setitem(stamp.code_stamp(), part, "99")
            assert f"begun with {part} " in refusal(*GRID)
    (home / "moody.py").write_text((home / "moody.py").read_text().replace("mean +", "mean -"))
    assert "a plug-in's source has changed" in refusal(*GRID)


def test_another_jax_matters_only_to_what_uses_it(sweep_cli, home, monkeypatch, simulated):
    plain = (home / "moody.py").read_text()
    sweep_cli(*GRID, "--out", "plain")
    (home / "moody.py").write_text(f"{plain}\ndef later():\n    import jax.numpy\n")
    sweep_cli(*GRID, "--out", "networks")
    simulated.clear()
    sweep_cli(*GRID, "--reuse", "networks")
    assert len(simulated) == REPEATED

    monkeypatch.setitem(stamp.extras_stamp(), "jaxlib", "99")
    assert "begun with jaxlib " in sweep_cli(*GRID, "--out", "networks").err
    sweep_cli(*GRID, "--reuse", "networks")
    assert simulated.count("moody") >= 6

    (home / "moody.py").write_text(plain)
    simulated.clear()
    assert sweep_cli(*GRID, "--out", "plain").status == 0
    assert len(simulated) == REPEATED


def test_a_folder_of_other_things_is_left_alone(sweep_cli, home):
    assert "already holds something" in sweep_cli(*GRID, "--out", home).err


def test_reuse_takes_only_the_runs_that_still_hold(sweep_cli, home, simulated):
    sweep_cli("--vary", "policies.moody.noise=0,0.1", "--out", "old")
    wider = "--vary", "policies.moody.noise=0,0.1,0.3", "--json"
    simulated.clear()
    reused = sweep_cli(*wider, "--reuse", "old")
    assert simulated == ["moody"] * (2 + 2)  # The new setting's seeds, and one of each old.
    assert reused.out == sweep_cli(*wider).out

    (home / "moody.py").write_text((home / "moody.py").read_text().replace("mean +", "mean -"))
    assert sweep_cli(*wider, "--reuse", "old").out == sweep_cli(*wider).out != reused.out


@pytest.mark.parametrize(
    ("fate", "jobs", "told"), [("raise", 1, "out of sorts"), ("crash", 2, "died")]
)
def test_one_failed_cell_does_not_lose_the_rest(sweep_cli, fate, jobs, told):
    # The failing cell comes first, so the baseline that both share goes down with it at first.
    common = "--set", "switch_day=1", "--seeds", 1, "--maximize", "clicks", "--json"
    result = sweep_cli("--vary", f"policies.moody.fate={fate},fine", *common, "--jobs", jobs)
    failed, fine = json.loads(result.out)["cells"]
    assert result.status == 1
    assert told in failed["error"]
    assert told in result.err
    assert failed["policies"] == {}
    assert [fine] == json.loads(sweep_cli("--vary", "policies.moody.fate=fine", *common).out)[
        "cells"
    ]


def test_a_saved_run_is_data_and_no_damage_to_it_passes(tmp_path):
    (tmp_path / "saved").mkdir()
    saved = SavedRuns(tmp_path)
    saved.put("a", SavedRun({"x": np.arange(3.0), "y": [np.float32(0.5), None, 2]}, {}))
    assert str(saved.get("a").run) == str({"x": np.arange(3.0), "y": [0.5, None, 2]})
    path = tmp_path / "saved/a.npz.gz"
    whole, intact = path.read_bytes(), str(saved.get("a"))
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert str(saved.get("a")) in (intact, "None")
    path.with_name("b.npz.gz").write_bytes(whole)
    saved.put("c", SavedRun({"x": np.array([Path()])}, {}))
    assert saved.get("b") is saved.get("c") is None
