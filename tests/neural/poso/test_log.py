"""Training rows hold only what was known when they were served."""

import jax
import numpy as np
import pytest
from worlds import rich, simulate

from feedsim.neural.poso.log import RowWriter, TrainingLog, simulate_log
from feedsim.neural.poso.plan import WARM_UP_DAYS, Plan
from feedsim.neural.rankers.training import Examples
from feedsim.runner.task import Task

NEVER_TRAINED = {"kind": "multitask", "retrain_hours": 1e6}


@pytest.mark.parametrize("serving", ["network", "other"])
@pytest.mark.parametrize(
    "feed",
    [
        {"feed.click_delay_minutes": 0},
        {"feed.click_delay_minutes": 900},
        {"feed.refresh_minutes": None, "feed.refresh_requests": 150},
    ],
)
def test_the_rankers_rows_are_those_that_an_observer_wrote_down_at_the_time(feed, serving):
    world = {"days": 3, "users.initial": 400} | feed
    scenario = rich(world, network=NEVER_TRAINED, other={"kind": "personal_greedy"})
    writer, waiting = RowWriter(0, np.inf), {"network"} - {serving}
    run = simulate(scenario, serving, observers=[writer], waiting=waiting)

    learned = Examples.join(run.policies["network"].ranker._fresh)
    log = TrainingLog.join(writer.parts)
    written = log[np.argsort(log.time_days, kind="stable")].examples[: len(learned)]
    assert 1000 < len(learned) < len(log)
    for ours, theirs in zip(jax.tree.leaves(learned), jax.tree.leaves(written), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_study_trains_only_on_clicks_that_were_in_before_its_test_began():
    plan = Plan(train_days=2, test_days=1)
    world = plan.world(rich({"feed.click_delay_minutes": 720}, p={"kind": "personal_greedy"}))
    train, test, _ = simulate_log(Task(None, world, 0, ()), plan)
    assert WARM_UP_DAYS <= train.time_days.min() < train.time_days.max() < plan.split_day - 0.5
    assert test.time_days.min() >= plan.split_day
