"""Estimates of memory and time, and the jobs that follow from them."""

import gc
import tracemalloc
import weakref

import pytest
from worlds import small

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.runner import cores
from feedsim.runner.task import Task
from feedsim.scenario.limits import memory_needed
from feedsim.studies.abtest.study import AbTest
from feedsim.studies.check import timing as cost
from feedsim.studies.tasks import run_policies

GREEDY, LINUCB = {"kind": "greedy"}, {"kind": "linucb"}
CROWD = {"days": 2, "users": {"initial": 20_000, "visits_per_day": 0.05}}
CROWD |= {"feed.no_repeat_items": 500}
TOPICS = {"days": 2, "items.initial": 1_500, "users.initial": 20, "topics.count": 60}


@pytest.mark.parametrize(
    ("values", "policies"),
    [
        (CROWD, {"a": GREEDY}),
        (CROWD | {"switch_day": 1}, {"a": GREEDY, "b": GREEDY, "c": GREEDY}),
        (TOPICS, {"a": LINUCB}),
        (TOPICS | {"switch_day": 1}, {"a": GREEDY, "b": LINUCB, "c": LINUCB}),
    ],
    ids=["users", "forks", "a ranker", "waiting rankers"],
)
def test_the_estimate_is_near_the_peak_and_not_below_it(values, policies):
    run_policies(
        Task(run_policies, small({"days": 1}, **policies), 0, ("a",))
    )  # Compiling takes memory too.
    scenario = small(values, **policies)
    tracemalloc.start()
    try:
        run_policies(Task(run_policies, scenario, 0, tuple(policies)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.9 * peak < sum(memory_needed(scenario).values()) < 2 * peak


def test_a_finished_world_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        run = Simulation(small(), 0, "greedy").advance(1).fork("greedy").advance()
        audience = weakref.ref(run.platform.audience)
        del run
        assert audience() is None
    finally:
        gc.enable()


def test_an_ab_test_counts_its_forks():
    scenario = small({"users.initial": 2_500_000, "feed.no_repeat_items": 500}, a=GREEDY, b=GREEDY)
    with pytest.raises(feedsim.InputError, match="GB of memory"):
        AbTest(scenario, "a", "b")


@pytest.mark.parametrize(("free", "jobs"), [(0.5e9, 1), (7e9, 3), (1e12, 16)])
def test_the_default_jobs_fit_the_memory(monkeypatch, free, jobs):
    monkeypatch.setattr(cores, "free_bytes", lambda: free)
    monkeypatch.setattr(cores.joblib, "cpu_count", lambda: 16)
    assert cores.default_jobs(2e9) == jobs


def test_the_time_estimate_counts_seeds_days_and_shared_days(monkeypatch):
    monkeypatch.setattr(cost, "_pace", lambda *_: cost._Pace(0, 1))

    def days_of_work(values):
        scenario = small({"days": 10} | values, a=GREEDY, b=GREEDY)
        return cost.seconds_needed(scenario) / cost._requests(scenario, 0, 1)

    assert days_of_work({"seeds": 3}) == pytest.approx(3 * 2 * 10)
    assert days_of_work({"switch_day": 4}) == pytest.approx(4 + 2 * 6)
    assert days_of_work({"warm_up": {"days": 5, "policy": "a"}}) == pytest.approx(5 + 2 * 10)


def test_creators_who_leave_publish_nothing():
    def needed(creators):
        scenario = small({"days": 500, "items.per_day": 100, "creators": creators})
        return sum(memory_needed(scenario).values())

    steady = {"initial": 100, "joining_per_day": 5, "turnover_per_day": 0.05}
    assert needed(steady) == pytest.approx(needed({"initial": 100}), rel=0.1)
    assert needed(steady | {"turnover_per_day": 0.0}) > 10 * needed(steady)
