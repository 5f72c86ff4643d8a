import sys

import numpy as np
import pytest
from worlds import small

import feedsim
from feedsim.cli.app import main
from feedsim.metrics.record import Record
from feedsim.studies.compare.result import collect


@pytest.fixture(scope="session")
def spiral():
    """A simulated rescue, with a reference and every kind of pool figure."""
    scenario = small(
        {"days": 14, "switch_day": 5, "seeds": 3, "creators.initial": 20, "items.lifetime_days": 9},
        greedy={"kind": "greedy"},
        tiers={"kind": "greedy", "pool": {"kind": "tiered", "share": 0.4, "tiers": [20, 60]}},
        thompson={"kind": "thompson"},
        healthy={"kind": "thompson", "switch_day": 0},
    )
    return feedsim.run(scenario, jobs=1)


@pytest.fixture(scope="session")
def machines():
    tables = {
        "requests": 300,
        "seeds": 3,
        "items": {"ctr": [0.2, 0.7, 0.4]},
        "users": {"initial": 40},
        "feed": {"slots": 1},
        "policies": {"even": {"kind": "random"}, "knows": {"kind": "oracle"}},
    }
    return feedsim.run(feedsim.from_tables(tables), jobs=1)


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


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command beside a small scenario, tiny.toml. Returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    scenario = small({"days": 4, "seeds": 2}, greedy={"kind": "greedy"}, ucb={"kind": "ucb"})
    (tmp_path / "tiny.toml").write_text(scenario.to_toml(), encoding="utf-8")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["feedsim", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
