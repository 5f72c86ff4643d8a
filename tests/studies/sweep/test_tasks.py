"""Cells share the days before a switch, and their numbers stay those of each cell alone."""

import pytest
from worlds import small

import feedsim
from feedsim.runner.execute import Execution
from feedsim.studies.sweep.grid import make_grid, with_request
from feedsim.studies.sweep.study import run_sweep
from feedsim.studies.sweep.tasks import cell_tasks

WORLD = {"days": 4, "switch_day": 2, "seeds": 1, "items.per_day": 5, "feed.refresh_minutes": 720}
WORLD |= {"changes": [{"day": 3, "key": "policies.own.epsilon", "value": 0.5}]}
VARY = "feed.slots=2,3", "policies.own.switch_day=2,3", "policies.own.pool=off,explore"


@pytest.fixture
def scenario():
    policies = {"base": {"kind": "greedy"}, "own": {"kind": "epsilon_greedy"}}
    return with_request(small(WORLD, **policies), VARY)


def test_each_cell_has_the_numbers_of_its_own_run(scenario, tmp_path):
    for cell in run_sweep(scenario, out=tmp_path / "out", jobs=1).summary["cells"]:
        values = {key: None if value == "off" else value for key, value in cell["settings"].items()}
        alone = feedsim.run(scenario.changed(values), jobs=1).summary["policies"]
        assert cell["policies"] == alone


@pytest.mark.parametrize(
    ("options", "sizes"),
    [({"jobs": 1}, [5, 5]), ({"jobs": 8}, [2, 1, 1, 1] * 2), ({"cluster": "x"}, [2, 1, 1, 1] * 2)],
)
def test_cells_of_one_world_share_a_task_unless_workers_would_idle(scenario, options, sizes):
    wanted = [(cell, cell.scenario.policies) for cell in make_grid(scenario).cells]
    tasks = cell_tasks(wanted, range(1), Execution(**options))
    assert [len(task.names) for task in tasks] == sizes
