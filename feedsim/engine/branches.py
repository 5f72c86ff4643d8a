"""Running several policies from one shared past, which is simulated only once."""

import gc
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple, TypeVar

from feedsim.engine.hooks import Observer
from feedsim.engine.simulation import Simulation
from feedsim.scenario.scenario import Scenario

T = TypeVar("T")
OnWork = Callable[[float], None]
"""A progress callback, which is given the work just done, measured in whole runs."""


class Arm(NamedTuple):
    """A copy of the baseline's world, in which `policy` takes over on `day`."""

    name: str
    policy: str
    day: int
    waiting: Sequence[str] = ()
    """The policies that go on learning in the copy without serving."""


def families(scenario: Scenario, wanted: Container[str]) -> list[tuple[str, ...]]:
    """Group these policies: those that take over from the baseline run with it, others alone."""
    names = [name for name in scenario.policies if name in wanted]
    late = {name for name in names if scenario.start_day(name) > scenario.first_day}
    together = tuple(name for name in names if name in late or name == scenario.baseline_name)
    if not late:
        return [(name,) for name in names]
    return [together, *((name,) for name in names if name not in together)]


def arms_of(scenario: Scenario, names: Iterable[str]) -> list[Arm]:
    return [Arm(name, name, scenario.start_day(name)) for name in names]


def work(scenario: Scenario, arms: Sequence[Arm]) -> float:
    """Return how much `branch` simulates for these arms, measured in whole runs."""
    if not scenario.days:
        return len(arms)
    shared = max(arm.day for arm in arms) - scenario.first_day
    return (shared + sum(scenario.days - arm.day for arm in arms)) / scenario.days


def policies_work(scenario: Scenario, names: Iterable[str]) -> float:
    """Return the `work` of running these policies of one family together."""
    return work(scenario, arms_of(scenario, names))


def run_until(run: Simulation, day: int | None, on_work: OnWork | None) -> Simulation:
    """Run until that day begins, or with None to the end, reporting each day's work."""
    while not run.finished and run.day != day:
        before = run.progress
        run.advance(1)
        if on_work:
            on_work(run.progress - before)
    return run


def branch(
    scenario: Scenario,
    seed: int,
    arms: Sequence[Arm],
    finish: Callable[[str, Simulation], T],
    observers: Sequence[Observer] = (),
    on_work: OnWork | None = None,
) -> dict[str, T]:
    """Run the baseline, fork it on each arm's day, and return what `finish` makes of each fork.

    `finish` is given the arm's name and its simulation. Its result must not refer to that
    simulation, or a third world stays in memory.
    """
    if len(arms) == 1 and not (arm := arms[0]).day:
        run = Simulation(scenario, seed, arm.policy, arm.waiting, observers)
        return {arm.name: finish(arm.name, run_until(run, 0, on_work))}
    waiting = [name for arm in arms for name in (arm.policy, *arm.waiting)]
    trunk = Simulation(scenario, seed, scenario.baseline_name, waiting, observers)
    results = {}
    for arm in sorted(arms, key=lambda arm: arm.day):
        run_until(trunk, arm.day, on_work)
        results[arm.name] = finish(arm.name, trunk.fork(arm.policy, arm.waiting))
        gc.collect(1)  # A world refers to itself, so its arrays would otherwise stay for long.
    return results
