"""Simulating policies in a fitted world, each policy and seed once."""

import json
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from feedsim.api.simulation import Floats, Run, Scenario, Task, digest
from feedsim.api.studies import Execution, execute
from feedsim.data.calibrate.candidates import Policy
from feedsim.data.calibrate.footprint import Window, as_logs
from feedsim.data.calibrate.task import run_candidate


def for_trials(scenario: Scenario, window: Window) -> Scenario:
    """The written scenario, with one policy and only the days that the window needs."""
    values = {"policies": {"candidate": {"kind": "greedy"}}, "baseline": "candidate"}
    values |= {"warm_up.policy": "candidate"} if scenario.warm_up else {}
    run = {"days": math.ceil(window.end), "switch_day": 0, "seeds": 1}
    return scenario.changed({**values, **run, "sweep": None, "tune": None})


class Trials:
    def __init__(self, world: Scenario, window: Window, names: list[str], on: Execution) -> None:
        self.world, self.names, self._window = world, names, window
        self._function, self._on = partial(run_candidate, window), on
        self._runs: dict[tuple[str, int], Run] = {}

    def __len__(self) -> int:
        return len(self._runs)

    def run(self, policies: Sequence[Policy], seeds: Sequence[int], caption: str) -> Floats:
        """The logarithms of the statistics, by policy, seed and statistic."""
        labels, tasks = [json.dumps(policy) for policy in policies], []
        for label, policy in dict(zip(labels, policies, strict=True)).items():
            if missing := [seed for seed in seeds if (label, seed) not in self._runs]:
                scenario = self.world.changed({"policies.candidate": policy})
                # The id holds all that a run depends on, so a saved run is never stale.
                ids = {label: digest([scenario.to_toml(), self._window])}
                tasks += [Task(self._function, scenario, s, (label,), ids=ids) for s in missing]
        for task, runs in zip(tasks, execute(tasks, self._on, caption), strict=True):
            self._runs[task.names[0], task.seed] = runs[task.names[0]]
        return np.array(
            [[as_logs(self._runs[label, seed], self.names) for seed in seeds] for label in labels]
        )
