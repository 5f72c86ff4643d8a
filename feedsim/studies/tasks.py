"""The task code that several studies share. Every worker loads it, so it imports little."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from feedsim.engine.branches import arms_of, branch, families, policies_work, run_until
from feedsim.engine.hooks import Observer
from feedsim.engine.log import LogWriter
from feedsim.engine.simulation import Simulation
from feedsim.files import scratch, whole_file
from feedsim.metrics.recorder import Record
from feedsim.runner.identity import run_id
from feedsim.runner.task import Run, Task
from feedsim.scenario.scenario import Scenario


def log_writers(task: Task) -> list[Observer]:
    """Return an observer that logs every impression, in a list, if the task asks for a log."""
    return [LogWriter(task.log_folder)] if task.log_folder else []


def log_entry(simulation: Simulation) -> Run:
    """Return the entry of a `Run` that lists its log files. It is empty if nothing was logged."""
    writers = [observer for observer in simulation.observers if isinstance(observer, LogWriter)]
    return {"log": {"files": writers[0].parts()}} if writers else {}


def run_and_record(task: Task, simulation: Simulation) -> Run:
    """Run a simulation to its end, and return a `Run` that `Record.of` can read."""
    return vars(run_until(simulation, None, task.add_work).record()) | log_entry(simulation)


def run_policies(task: Task) -> dict[str, Run]:
    """Simulate the task's policies on its seed, and return each policy's run."""
    arms, writers = arms_of(task.scenario, task.names), log_writers(task)
    return branch(
        task.scenario,
        task.seed,
        arms,
        lambda _, run: run_and_record(task, run),
        writers,
        task.add_work,
    )


def policy_tasks(
    scenario: Scenario,
    policies: Collection[str],
    function: Callable[[Task], Mapping[str, Run]] = run_policies,
    *,
    seeds: Sequence[int] | None = None,
    ids: Mapping[str, str] | None = None,
) -> list[Task]:
    """Return tasks that run the policies on the seeds, by default the scenario's.

    Policies with a common past share a task. Give the runs' `ids` if they are known already.
    """
    ids = ids or {name: run_id(function, scenario, name) for name in policies}
    work_of = partial(policies_work, scenario)
    return [
        Task(function, scenario, seed, names, work_of(names), ids, by_policy=True, work_of=work_of)
        for names in families(scenario, policies)
        for seed in (scenario.seed_list if seeds is None else seeds)
    ]


def by_policy(done: Sequence[Mapping[str, Run]], names: Collection[str]) -> dict[str, list[Run]]:
    """Regroup what `execute` returns for `policy_tasks` by policy, in seed order."""
    return {name: [runs[name] for runs in done if name in runs] for name in names}


def run_briefly(task: Task) -> dict[str, Run]:
    """Run the task's policies, and keep only each one's summary, daily clicks and log files."""
    if not (folder := task.log_folder):
        return {name: _brief(run) for name, run in run_policies(task).items()}
    from feedsim.results.tables import item_table, joined_log, save_table

    runs = {}
    with scratch(folder) as parts:
        for name, run in run_policies(replace(task, log_folder=parts)).items():
            # `evaluate` needs the items beside the log, to know what could have been shown.
            files = {
                f"{task.key(name)}.parquet": joined_log(parts, {name: [run]}, [task.seed]),
                f"{task.key(name)}.items.parquet": item_table([Record.of(run)]).lazy(),
            }
            for file, table in files.items():
                with whole_file(folder / file) as draft:
                    save_table(table, draft)
            runs[name] = _brief(run) | {"log": {"files": list(files)}}
    return runs


def _brief(run: Run) -> Run:
    return {"summary": run["summary"], "daily_clicks": [day["clicks"] for day in run["daily"]]}
