"""A real Dask scheduler and two workers, all on loopback."""

import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import psutil
import pytest
from command_line import FeedsimProcess

import feedsim
from feedsim import stamp
from feedsim.runner import cluster as cluster_module
from feedsim.runner.execute import Execution
from feedsim.runner.task import Task
from feedsim.studies.abtest.study import AbTest
from feedsim.studies.compare.study import Comparison
from feedsim.studies.sweep.grid import with_request
from feedsim.studies.sweep.study import run_sweep

distributed = pytest.importorskip("distributed")

# Even without a dashboard Dask serves HTTP, by default on every interface.
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
GRID = "--vary", "policies.moody.noise=0,0.1"


def test_without_the_extra_it_says_what_to_install(sweep_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = sweep_cli(*GRID, "--cluster", "tcp://127.0.0.1:0")
    assert result.status == 2
    assert 'pip install ".[cluster]"' in result.err


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:0", "127.0.0.1:port"])
def test_what_is_no_address_is_refused(sweep_cli, address):
    result = sweep_cli(*GRID, "--cluster", address)
    assert result.status == 2
    assert "is not an address" in result.err


def test_a_scheduler_that_does_not_answer_is_bad_input(sweep_cli, home, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = sweep_cli(*GRID, "--cluster", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.status == 2
    assert "No Dask scheduler answers" in result.err
    assert not (home / "outputs").exists()


@pytest.fixture
def cluster(tmp_path_factory, wait_for):
    folder, processes = tmp_path_factory.mktemp("cluster"), []

    def start(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *arguments]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    def written():
        path = folder / "scheduler.json"
        return path.exists() and path.read_text().rstrip().endswith("}") and path.read_text()

    try:
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        address = json.loads(wait_for(written))["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=240)
        sockets = [s for p in processes for s in psutil.Process(p.pid).net_connections()]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        yield SimpleNamespace(address=address, scheduler=processes[0], workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_results_while_it_falls_apart(
    cli, cluster, home, wait_for, monkeypatch
):
    """One story, since starting a cluster takes longer than all that is done with it."""
    address = cluster.address
    scenario = feedsim.load("world.toml", {"switch_day": 1, "policies.moody.noise": 0.1})
    swept = with_request(scenario, ["policies.moody.noise=0,0.1,0.2,0.3"])
    swept = swept.changed({"sweep.maximize": "clicks"})
    local = feedsim.run(scenario, jobs=1, log="local.parquet")
    local_sweep = run_sweep(swept, jobs=1)

    # A command that is stopped, however rudely, frees the workers at the end of a simulated day.
    def busy():
        with distributed.Client(address, set_as_default=False) as client:
            return any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    (home / "hold").touch()
    (home / "slow.py").write_text((home / "moody.py").read_text().replace("while ", "if "))
    slow = "--set policies.moody.kind=slow.py:Moody --set policies.moody.noise=0.2"
    endless = f"compare world.toml moody {slow} --set days=3000"  # It outlasts `wait_for`.
    for how in signal.SIGTERM, signal.SIGKILL:
        with FeedsimProcess(endless, "--cluster", address) as process:
            wait_for(lambda: process.poll() is not None or list(home.glob("held-*")))
            assert busy()
            process.send_signal(how)
            process.finish()
        wait_for(lambda: not busy())
        for path in home.glob("held-*"):
            path.unlink()
    (home / "hold").unlink()
    with_jax = home / "networks.py"
    with_jax.write_text((home / "moody.py").read_text() + "\ndef later():\n    import jax\n")
    (home / "moody.py").unlink()  # So it can only have travelled with the scenario.

    # A plain run, with its log and its progress.
    shares = []
    on = Execution(cluster=address, progress=lambda _: nullcontext(shares.append))
    remote = Comparison(scenario).run_into(Path("remote"), on, log=True)
    assert remote.summary == local.summary
    assert remote.daily.equals(local.daily)
    assert remote.items.equals(local.items)
    assert pl.read_parquet("remote/log.parquet").equals(pl.read_parquet("local.parquet"))
    assert shares == sorted(shares)
    assert shares[-1] == 1

    # The other studies.
    test = AbTest(scenario, "greedy", "moody")
    assert test.run(cluster=address).summary == test.run(jobs=1).summary
    here, there = (cli("trace remote --item 1 --trust", *o) for o in ([], ["--cluster", address]))
    assert (there.status, there.out) == (0, here.out)

    # Workers that cannot write the log, or that would give other numbers.
    with pytest.raises(feedsim.InputError, match="cannot see"):
        task = Task(dict, scenario, 0, (), log_folder=home / "absent")
        list(cluster_module.run_on_cluster(address, [task], {}, keep_going=False))
    with monkeypatch.context() as patch:
        patch.setitem(stamp.code_stamp(), "feedsim", "99")
        with pytest.raises(feedsim.InputError, match="not 99"):
            feedsim.run(scenario, cluster=address)

    with monkeypatch.context() as patch:
        patch.setitem(stamp.extras_stamp(), "jax", "99")
        assert feedsim.run(scenario, cluster=address).summary == local.summary
        networks = feedsim.load("world.toml", {"policies.moody.kind": "networks.py:Moody"})
        with pytest.raises(feedsim.InputError, match=r"has jax .*, not 99"):
            feedsim.run(networks, cluster=address)
        patch.setattr(cluster_module, "_check_workers", lambda *_: None)  # As if it joined late.
        with pytest.raises(feedsim.InputError, match=r"has jax .*, not 99"):
            feedsim.run(networks, cluster=address)

    # A failing plug-in is told as it is here.
    with pytest.raises(feedsim.PluginError, match="out of sorts"):
        feedsim.run(scenario.changed({"policies.moody.fate": "raise"}), cluster=address)

    def in_mid_run(action, victim):
        """Start the action, and kill a process once a worker is held in the middle of a run."""
        (home / "hold").touch()
        with ThreadPoolExecutor(1) as threads:
            running = threads.submit(action)
            try:
                wait_for(lambda: running.done() or list(home.glob("held-*")))
                (held, *_) = (int(path.name[5:]) for path in home.glob("held-*"))
                (process := victim(held)).kill()
                process.wait()
            finally:
                (home / "hold").unlink()
            return running.result()

    def holder(pid):
        return next(worker for worker in cluster.workers if worker.pid == pid)

    survived = in_mid_run(lambda: run_sweep(swept, cluster=address), holder)
    assert [worker.poll() is None for worker in cluster.workers].count(True) == 1
    assert survived.summary == local_sweep.summary

    # With no worker left it gives up, and what was finished is kept.
    for path in home.glob("held-*"):
        path.unlink()
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 1)
    with pytest.raises(feedsim.FeedsimError, match="has had no workers"):
        in_mid_run(lambda: run_sweep(swept, cluster=address, out="o"), holder)
    assert run_sweep(swept, jobs=1, out="o").summary == local_sweep.summary

    # Nor does it wait for a scheduler that is gone.
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 240)
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 5)
    check = cluster_module._check_workers
    monkeypatch.setattr(
        cluster_module, "_check_workers", lambda *a: (check(*a), cluster.scheduler.kill())
    )
    with pytest.raises(feedsim.FeedsimError, match="was lost"):
        feedsim.run(scenario, cluster=address)
