"""Estimate how long a scenario will take to run, from a short pilot of each policy."""

import math
import statistics
import time
from contextlib import suppress
from typing import NamedTuple

from feedsim.engine.branches import families
from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.feed.layout import MINUTES_PER_DAY
from feedsim.runner.cores import default_jobs, worker_bytes
from feedsim.scenario.limits import expected_days, requests_per_day
from feedsim.scenario.scenario import Scenario
from feedsim.studies.check.contract import miniature

_PILOT_SECONDS, _LONGEST_PILOT_SECONDS = 0.15, 2.0
_REQUESTS_A_REFRESH = 500
"""One refresh and its rounds take about as long as serving this many requests."""


def run_jobs(scenario: Scenario) -> int:
    """Return the number of processes that `feedsim run` keeps busy by default."""
    return min(
        default_jobs(worker_bytes(scenario)),
        scenario.seeds * len(families(scenario, scenario.policies)),
    )


def seconds_needed(scenario: Scenario) -> float:
    """Return roughly the CPU seconds that all the scenario's runs will take."""
    cold, measured, paces = scenario.changed({"warm_up": None}), dict[str, _Pace](), {}
    for name, policy in scenario.policies.items():
        if (settings := repr(policy.without_switch_day())) not in measured:
            measured[settings] = _pace(cold, name)
        paces[name] = measured[settings]
    end, seconds = expected_days(scenario), 0.0
    for names in families(scenario, scenario.policies):
        starts = {name: scenario.start_day(name) for name in names}
        shared = _requests(scenario, scenario.first_day, max(starts.values()))
        seconds += paces[scenario.baseline_name].per_request * shared
        for name, day in starts.items():
            to_start, per_request = paces[name]
            seconds += to_start + per_request * _requests(scenario, day, end)
    return seconds * scenario.seeds


def _requests(scenario: Scenario, start: float, end: float) -> float:
    """Return the work between two days, counted in requests, with the refreshes included."""
    middle = (start + end) / 2 - scenario.first_day
    requests = requests_per_day(scenario, middle) * (end - start)
    requests = min(requests, scenario.requests or math.inf) if start >= 0 else requests
    minutes = scenario.feed.refresh_minutes
    return requests + _REQUESTS_A_REFRESH * (end - start) * MINUTES_PER_DAY / (minutes or math.inf)


class _Pace(NamedTuple):
    """The CPU seconds that a policy takes to start, and to serve one request."""

    to_start: float
    per_request: float


class _TimeIsUpError(Exception):
    pass


class _Clock:
    """An observer that ends a pilot whose days are too long to wait for."""

    def __init__(self) -> None:
        self.marks: list[tuple[float, int]] = []
        """The CPU time and the requests so far, at each round."""

    def observe(self, round_: ServedRound) -> None:
        served = len(round_.requests) + (self.marks[-1][1] if self.marks else 0)
        self.marks.append((time.process_time(), served))
        if self.marks[-1][0] - self.marks[0][0] > _LONGEST_PILOT_SECONDS:
            raise _TimeIsUpError


def _pace(scenario: Scenario, name: str) -> _Pace:
    """Time a policy's first few days in the full-size world."""
    Simulation(miniature(scenario, name), 0, name).advance()  # Loads and compiles the code.
    clock, started, days = _Clock(), time.process_time(), list[float]()
    run = Simulation(scenario, scenario.seed, name, observers=[clock])
    ready = time.process_time()
    with suppress(_TimeIsUpError):
        while not run.finished and (len(days) < 5 or time.process_time() < ready + _PILOT_SECONDS):
            before = time.process_time()
            run.advance(1)
            days.append(time.process_time() - before)
    if run.finished:
        return _Pace(ready - started, sum(days) / _requests(scenario, 0, expected_days(scenario)))
    if days:
        paces = [spent / _requests(scenario, day, day + 1) for day, spent in enumerate(days)]
        return _Pace(ready - started, statistics.median(paces))
    (began, first), (ended, last) = clock.marks[0], clock.marks[-1]
    return _Pace(began - started, (ended - began) / max(last - first, 1))
