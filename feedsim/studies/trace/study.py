"""Trace an item or a user by simulating one seed of saved results again.

A story is true only if the replay repeats the saved run exactly, so the two are compared first.
"""

from collections import ChainMap
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from feedsim.engine.branches import families, policies_work
from feedsim.errors import FeedsimError, InputError
from feedsim.metrics.recorder import Record
from feedsim.results.manifest import Manifest
from feedsim.results.tables import item_table
from feedsim.runner.execute import Execution, execute
from feedsim.runner.saved import nearly_equal
from feedsim.runner.task import Task
from feedsim.scenario.loading import load
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import stamp_difference, stamp_for
from feedsim.studies.compare.result import Results, open_results
from feedsim.studies.trace.tracers import ItemTracer, Story, UserTracer, run_traced

Subject = Literal["item", "user"]
_COMPARED_DAILY = ("requests", "impressions", "clicks", "estimate_error")
"""The daily columns that a replay must match. The last stands for the ranker's beliefs."""


@dataclass(frozen=True)
class Trace:
    """One item's or one user's story under each policy. `--json` prints its fields."""

    subject: Subject
    id: int
    seed: int
    baseline: str
    about: str
    """The hidden truth about the item or user, in words."""
    policies: dict[str, Story]


def trace(
    folder: Path,
    subject: Subject,
    number: int,
    execution: Execution,
    seed: int | None = None,
    trust: bool = False,
) -> Trace:
    """Return the stories of an item or a user. The folder's plug-ins are run only with `trust`."""
    results = open_results(folder)
    seeds, plugins = results.balanced.scenario.seed_list, results.scenario.unloaded_plugins()
    if plugins and not trust:
        listed = "".join(f"\n  {plugin}" for plugin in plugins)
        raise InputError(
            f"Tracing simulates again, which would run these plug-ins:{listed}\n"
            "They are Python, and can do all that you can. If you trust them, add --trust."
        )
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise InputError(f"--seed {seed} was not run. Choose from {seeds[0]} to {seeds[-1]}.")
    _refuse_unknown(results, subject, number, seed)

    scenario = load(folder / "scenario.toml") if plugins else results.scenario.runnable()
    follow = partial(run_traced, ItemTracer if subject == "item" else UserTracer, number)
    ran = [name for name in scenario.policies if seed in seeds[: results.seeds_of(name)]]
    work_of = partial(policies_work, scenario)
    tasks = [
        Task(follow, scenario, seed, names, work_of(names), work_of=work_of)
        for names in families(scenario, ran)
    ]
    runs = dict(ChainMap(*execute(tasks, execution, "Simulating again")))
    for record in (Record.of(runs[name]) for name in ran):
        if where := _first_difference(results, record):
            raise FeedsimError(
                f"There is no story to tell, since {record.policy} did not repeat its saved run on "
                f"seed {seed}: {where}. {_likely_cause(scenario, results.manifest)}"
            )
    about = next(filter(None, (runs[name]["about"] for name in ran)), None)
    if about is None:
        raise InputError(f"There is no {subject} {number} with seed {seed}. Try a lower number.")
    stories = {name: runs[name]["story"] for name in ran}
    return Trace(subject, number, seed, scenario.baseline_name, about, stories)


def _refuse_unknown(results: Results, subject: Subject, number: int, seed: int) -> None:
    """Raise an InputError if the saved results already show that there is no such subject."""
    scenario = results.scenario
    if subject == "user":
        daily = results.daily.filter(policy=scenario.baseline_name, seed=seed)
        users = scenario.users.initial + (int(daily["signups"].sum()) if "signups" in daily else 0)
        ladder = scenario.policies[scenario.baseline_name].newcomers
        # Those who gave up signing up, or came in a warm-up, have an id but are not counted.
        if number >= users and not (scenario.warm_up or (ladder and ladder.picked_topics)):
            raise InputError(f"There is no user {number}. Choose from 0 to {users - 1}.")
        return
    published = results.items.filter(pl.col("seed") == seed)["item"].unique().to_list()
    if number not in published:
        nearest = min(published, key=lambda item: abs(item - number), default="none")
        raise InputError(
            f"No item {number} was published with seed {seed}. The nearest is {nearest}, and "
            "items.parquet lists them all."
        )


def _first_difference(results: Results, record: Record) -> str | None:
    """Return where a replay first differs from the saved run, day by day and item by item."""
    run = {"policy": record.policy, "seed": record.seed}
    saved = results.daily.filter(**run)
    for old, new in zip(saved.iter_rows(named=True), record.daily, strict=False):
        for name in _COMPARED_DAILY:
            if not nearly_equal(np.array(old[name], float), np.array(new[name], float)):
                now, then = ("none" if v is None else f"{v:,.10g}" for v in (new[name], old[name]))
                return f"on day {old['day']} its {name} came to {now}, not {then}"
    old_items, new_items = results.items.filter(**run), item_table([record])
    if (len(saved), len(old_items)) != (len(record.daily), len(new_items)):
        return "it had other days or items"
    for column in new_items:
        if column.name in old_items and not _same_column(old_items[column.name], column):
            return f"its items differ in {column.name}"
    return None


def _likely_cause(scenario: Scenario, manifest: Manifest | None) -> str:
    """Return the likeliest reason why a replay differs, and what to do about it."""
    again = "Run the folder's scenario.toml again, and trace the new results."
    if manifest is None:
        return (
            "These results are in format 1, from an earlier feedsim, which ordered ties in "
            f"another way and let creators return at once. {again}"
        )
    for name, source in scenario.plugin_files.items():
        if not manifest.is_intact(name, source):
            return f"{name} has been edited since the run. {again}"
    if other := stamp_difference(manifest.code, stamp_for([scenario])):
        return f"The results were made with {other}. {again}"
    if any(choice.is_plugin for choice in scenario.choices()):
        return (
            "Nothing in the folder or in feedsim has changed. A plug-in may draw random numbers "
            "of its own, or an installed one may have changed: try feedsim check."
        )
    return (
        "Nothing in the folder or in feedsim has changed, so it was probably run on another kind "
        f"of processor, where matrix products round otherwise. {again}"
    )


def _same_column(old: pl.Series, new: pl.Series) -> bool:
    return nearly_equal(old.to_numpy(), new.to_numpy()) if new.dtype.is_float() else old.equals(new)
