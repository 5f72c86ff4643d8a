"""Forks move to idle workers where that saves time, and give the same numbers there."""

import pytest
from worlds import small

import feedsim
from feedsim.runner import splitting
from feedsim.runner.splitting import split_for
from feedsim.studies.tasks import policy_tasks

RESCUES = {f"day_{day}": {"kind": "thompson", "switch_day": day} for day in (1, 2, 3, 4)}


def rescues(seeds=1, users=300):
    settings = {"seeds": seeds, "switch_day": 1, "users.initial": users}
    return small(settings, greedy={"kind": "greedy"}, **RESCUES)


@pytest.mark.parametrize(
    ("seeds", "users", "workers", "parts"),
    [(1, 10**6, 1, 1), (1, 10**6, 2, 2), (1, 10**6, 8, 5), (2, 10**6, 2, 2), (1, 300, 2, 1)],
)
def test_a_task_is_split_only_for_idle_workers_that_are_worth_starting(
    seeds, users, workers, parts
):
    scenario = rescues(seeds, users)
    tasks = policy_tasks(scenario, scenario.policies)
    split = split_for(tasks, workers, must_start=len(tasks) > 1)
    assert len(split) == parts
    keys = [
        sorted(task.key(name) for task in each for name in task.names) for each in (tasks, split)
    ]
    assert keys[0] == keys[1]


def test_split_forks_give_the_same_numbers(monkeypatch):
    monkeypatch.setattr(splitting, "_STARTING_REQUESTS", 0)
    scenario = rescues()
    assert len(split_for(policy_tasks(scenario, scenario.policies), 2, False)) == 2
    together, apart = (feedsim.run(scenario, jobs=jobs) for jobs in (1, 2))
    assert together.summary == apart.summary
    assert together.items.equals(apart.items)
