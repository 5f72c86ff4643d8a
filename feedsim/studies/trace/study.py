"""Simulating one seed of saved results again, with a tracer as its observer."""

from collections import ChainMap
from functools import partial
from pathlib import Path

import polars as pl

from feedsim.engine.branches import arms_of, branch, work_by_family
from feedsim.engine.simulation import Simulation
from feedsim.errors import InputError
from feedsim.metrics.recorder import Record
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Run, Task
from feedsim.scenario.loading import load
from feedsim.studies.compare.result import Results, open_results
from feedsim.studies.tasks import recorded
from feedsim.studies.trace.item import ItemTracer
from feedsim.studies.trace.replay import difference, not_repeated
from feedsim.studies.trace.result import Story, Subject, Trace
from feedsim.studies.trace.tracer import Tracer
from feedsim.studies.trace.user import UserTracer


def trace(
    folder: Path,
    subject: Subject,
    number: int,
    on: Execution,
    seed: int | None = None,
    trust: bool = False,
) -> Trace:
    """Only with `trust` are the folder's plug-ins run."""
    results = open_results(folder)
    seeds, plugins = results.summary["seeds"], results.scenario.unloaded_plugins()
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
    follow = partial(_follow, ItemTracer if subject == "item" else UserTracer, number)
    tasks = [
        Task(follow, scenario, seed, names, work)
        for names, work in work_by_family(scenario, scenario.policies).items()
    ]
    told = dict(ChainMap(*execute(tasks, on, "Simulating again")))
    for record in (Record.of(told[name]) for name in scenario.policies):
        if where := difference(results, record):
            raise not_repeated(record, where, scenario, results.manifest)
    about = next(filter(None, (told[name]["about"] for name in scenario.policies)), None)
    if about is None:
        raise InputError(f"There is no {subject} {number} with seed {seed}. Try a lower number.")
    stories = {name: told[name]["story"] for name in scenario.policies}
    return Trace(subject, number, seed, scenario.baseline_name, about, stories)


def _refuse_unknown(results: Results, subject: Subject, number: int, seed: int) -> None:
    """As far as the saved results can tell, before any time is spent."""
    scenario = results.scenario
    if subject == "user":
        own = results.daily.filter(policy=scenario.baseline_name, seed=seed)
        users = scenario.users.initial + (int(own["signups"].sum()) if "signups" in own else 0)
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


def _follow(kind: type[Tracer], number: int, task: Task) -> dict[str, Run]:
    scenario = task.scenario

    def finish(name: str, run: Simulation) -> Run:
        found, (tracer,) = recorded(task, run), run.observers
        assert isinstance(tracer, Tracer)
        daily = list(tracer.days.values())
        story = Story(
            start_day=0 if name == scenario.baseline_name else scenario.start_day(name),
            impressions=sum(day["impressions"] for day in daily),
            clicks=sum(day["clicks"] for day in daily),
            events=tracer.events(run),
            daily=daily,
        )
        return found | {"about": tracer.about(run), "story": story}

    arms = arms_of(scenario, task.names)
    return branch(scenario, task.seed, arms, finish, [kind(number)], task.add_work)
