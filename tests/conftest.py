"""The fixtures that several folders share."""

import gc
import os
import time
from functools import partial

import numpy as np
import pytest
from command_line import run_here
from guides import write_files
from threadpoolctl import threadpool_limits
from worlds import MOODY_PLUGIN, MOODY_WORLD, small

import feedsim.api.charts  # noqa: F401  Loaded later, it could keep a test's stand-in for `render`.
from feedsim.metrics.recorder import Record
from feedsim.studies.compare.result import collect

# Idle BLAS threads spin, and more than one can round sums differently from a worker's.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1)  # For the libraries that are loaded already.


def pytest_collection_finish():
    """Spare the garbage collector from scanning every library's objects again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cli():
    """`cli("run world.toml --out", path)` gives the command's `status`, `out` and `err`."""
    return run_here


@pytest.fixture
def home(tmp_path):
    """The working folder, with world.toml and its plug-in."""
    (tmp_path / "world.toml").write_text(MOODY_WORLD)
    (tmp_path / "moody.py").write_text(MOODY_PLUGIN.format(hold=str(tmp_path / "hold")))
    return tmp_path


@pytest.fixture
def sweep_cli(cli, home):
    return partial(cli, "sweep world.toml --jobs 1 --no-plots")


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        """The deadline only keeps a broken test from hanging."""
        deadline = time.monotonic() + 240
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return found

    return wait


@pytest.fixture
def guide_files():
    write_files("plugins.md")


@pytest.fixture
def invented():
    """Results from chosen numbers: each policy's clicks by seed and day, and its other metrics."""

    def make(clicks, *, values=None, tables=None, **metrics):
        seeds, days = np.shape(next(iter(clicks.values())))
        policies = {name: {"kind": "greedy"} | (tables or {}).get(name, {}) for name in clicks}
        scenario = small({"days": days, "seeds": seeds} | (values or {}), **policies)
        records = []
        for name, rows in clicks.items():
            for seed, row in enumerate(np.array(rows, float)):
                others = {metric: by_policy[name][seed] for metric, by_policy in metrics.items()}

                def measures(total, others=others):
                    return {"clicks": total, "ctr": total / 1e5, "starved_share": None} | others

                summary = measures(float(row[scenario.switch_day :].sum()))
                daily = [measures(total) for total in row]
                items = {"item": np.arange(1)}
                records.append(Record(name, seed, daily, summary, items, np.zeros((0, 0, 0))))
        return collect(scenario, records)

    return make
