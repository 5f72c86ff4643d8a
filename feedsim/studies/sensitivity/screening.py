"""Finding, among the worlds drawn, those that could have made a fitted scenario's log.

Each range is drawn from on its own, though the log ties them together: a higher mean CTR needs a
smaller spread. So most worlds fail. Once some have been simulated, a regression predicts the
statistics of the rest, and the hopeless ones are passed over.
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from feedsim.arrays import Bools, Floats
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Task
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import LogSettings
from feedsim.studies.sensitivity.baseline_run import baseline_alone, run_baseline
from feedsim.studies.sensitivity.log_statistics import log_scale
from feedsim.studies.sensitivity.worlds import World, Worlds

_MOST_DRAWS, _MOST_TRIED = 200, 6
"""The most worlds that are drawn, and that are simulated, for each one that is wanted."""
_FIRST_BATCH, _BATCH = 32, 12
_RIDGE = 0.05


class Tried(NamedTuple):
    """A world that was simulated up to the end of the log."""

    world: World
    scenario: Scenario
    missed: list[str]
    """The statistics in which it is unlike the log. It counts only if there are none."""


def screen(worlds: Worlds, count: int, log: LogSettings, execution: Execution) -> list[Tried]:
    """Return the worlds that were tried until `count` of them matched, or the search gave up."""
    drawn, names = worlds.draw(_MOST_DRAWS * count), list(log.allowed)
    keys = dict.fromkeys(key for world in drawn for key in world.values)
    inputs = np.hstack([worlds.columns(key, drawn) for key in keys])
    with np.errstate(divide="ignore"):  # A bound of 0 rules nothing out.
        bounds = [log_scale({n: log.allowed[n][end] for n in names}, names) for end in (0, 1)]
    tried, statistics, matches = list[Tried](), list[Floats](), 0
    hopeful, measure = np.ones(len(drawn), bool), partial(run_baseline, log.window, names)
    while matches < count and len(tried) < _FIRST_BATCH + _MOST_TRIED * count:
        # A batch depends only on earlier results, so any number of workers tries the same worlds.
        after = tried[-1].world.number + 1 if tried else 0
        left = worlds.valid(world for world in drawn[after:] if hopeful[world.number])
        if not (batch := list(itertools.islice(left, _BATCH if tried else _FIRST_BATCH))):
            break
        tasks = [Task(measure, baseline_alone(s, log.window), s.seed, ("log",)) for _, s in batch]
        caption = f"Finding worlds that match your log: {matches} of {count} so far"
        for (world, scenario), runs in zip(batch, execute(tasks, execution, caption), strict=True):
            if matches < count:
                values = runs["log"]
                missed = [
                    n for n, (low, high) in log.allowed.items() if not low <= values[n] <= high
                ]
                tried.append(Tried(world, scenario, missed))
                statistics.append(log_scale(values, names))
                matches += not missed
        rows = [each.world.number for each in tried]
        hopeful = _may_match(inputs, rows, np.array(statistics), *bounds)
    return tried


def _may_match(
    inputs: Floats, rows: Sequence[int], statistics: Floats, low: Floats, high: Floats
) -> Bools:
    """Return which worlds may match, by a ridge regression on the `rows` that were simulated."""
    design = np.column_stack([np.full(len(inputs), 100), inputs])  # So the intercept is not shrunk.
    known = design[rows]
    hat = np.linalg.solve(known.T @ known + _RIDGE * np.eye(known.shape[1]), known.T)
    predicted = design @ hat @ statistics
    # Leave-one-out errors hold the luck of a run, and the regression's own error.
    errors = (statistics - predicted[rows]) / (1 - np.diag(known @ hat))[:, None]
    margin = np.sqrt((errors**2).mean(axis=0)) / 4
    return np.asarray(((predicted > low - margin) & (predicted < high + margin)).all(axis=1))
