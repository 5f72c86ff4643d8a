"""Simulating one seed of saved results again, with a diary as its observer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import polars as pl

from feedsim.engine.branches import families, run_family, work
from feedsim.errors import InputError
from feedsim.metrics.record import Record
from feedsim.results.opening import open_saved, results_in
from feedsim.runner.cores import run_tasks
from feedsim.runner.meter import Meter, OnProgress, metered
from feedsim.scenario.loading import load
from feedsim.scenario.scenario import Scenario
from feedsim.studies.check.timing import default_jobs, worker_bytes
from feedsim.studies.compare.result import Results
from feedsim.studies.trace.item import ItemTracer
from feedsim.studies.trace.replay import difference, not_repeated
from feedsim.studies.trace.result import Story, Subject, Trace
from feedsim.studies.trace.tracer import Tracer
from feedsim.studies.trace.user import UserTracer


class Replay(NamedTuple):
    record: Record
    about: str
    story: Story


def trace(
    folder: Path,
    subject: Subject,
    number: int,
    *,
    seed: int | None = None,
    trust: bool = False,
    jobs: int | None = None,
    progress: Callable[[str], AbstractContextManager[OnProgress | None]] = lambda _: nullcontext(),
) -> Trace:
    """Only with `trust` are the folder's plug-ins run."""
    results = results_in(folder, saved := open_saved(folder))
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
    diary = ItemTracer if subject == "item" else UserTracer
    groups, jobs = families(scenario), jobs or default_jobs(worker_bytes(scenario))
    total = sum(work(scenario, names) for names in groups)
    with progress("Simulating again") as on_progress, metered(total, on_progress) as meter:
        tasks = [(scenario, seed, names, diary, number, meter) for names in groups]
        replays = [replay for _, found in run_tasks(_follow, tasks, jobs) for replay in found]
    told = {replay.record.policy: replay for replay in replays}
    for record in (told[name].record for name in scenario.policies):
        if where := difference(results, record):
            raise not_repeated(record, where, scenario, saved.manifest)
    about = next(filter(None, (told[name].about for name in scenario.policies)), None)
    if about is None:
        raise InputError(f"There is no {subject} {number} with seed {seed}. Try a lower number.")
    stories = {name: told[name].story for name in scenario.policies}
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


def _follow(
    scenario: Scenario,
    seed: int,
    names: Sequence[str],
    kind: type[Tracer],
    number: int,
    meter: Meter | None,
) -> list[Replay]:
    told = []
    report = meter.add if meter else lambda _: None
    for run in run_family(scenario, seed, names, [kind(number)], report):
        (diary,), record = run.observers, run.record()
        assert isinstance(diary, Tracer)
        daily = list(diary.days.values())
        story = Story(
            start_day=0
            if record.policy == scenario.baseline_name
            else scenario.start_day(record.policy),
            impressions=sum(day["impressions"] for day in daily),
            clicks=sum(day["clicks"] for day in daily),
            events=diary.events(run),
            daily=daily,
        )
        told.append(Replay(record, diary.about(run), story))
        del run
    return told
