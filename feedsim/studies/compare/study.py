"""Every policy of a scenario, on every seed."""

from contextlib import ExitStack
from pathlib import Path

from feedsim.engine.branches import families, work
from feedsim.results.folders import clear_abandoned, scratch, whole_file
from feedsim.results.storage import save_log
from feedsim.runner.cores import Workers, tracked
from feedsim.runner.meter import OnProgress
from feedsim.scenario.scenario import Scenario
from feedsim.studies.check.timing import default_jobs, worker_bytes
from feedsim.studies.compare.result import Results, collect
from feedsim.studies.compare.task import run_task
from feedsim.studies.random_traffic.result import summarise
from feedsim.studies.random_traffic.task import run_shadowed


def run(
    scenario: Scenario,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    log: str | Path | None = None,
    on_progress: OnProgress | None = None,
) -> Results:
    """Compare the scenario's policies, on `jobs` processes or on the Dask scheduler at `cluster`.

    `log` names a Parquet file for every impression.
    """
    scenario = scenario.runnable()
    groups = families(scenario)
    task = run_shadowed if scenario.offline else run_task
    total = scenario.seeds * sum(work(scenario, names) for names in groups)
    with ExitStack() as stack:
        parts = None
        if log:
            if Path(log).exists():
                raise FileExistsError(log)
            clear_abandoned(Path(log).resolve().parent)
            parts = stack.enter_context(scratch(Path(log).resolve().parent))
        workers = Workers(jobs or default_jobs(worker_bytes(scenario)), cluster, parts)
        meter, finish = stack.enter_context(tracked(total, on_progress, workers))
        tasks = [
            (scenario, seed, names, meter, parts) for names in groups for seed in scenario.seed_list
        ]
        records = []
        for number, found in workers.run(task, tasks):
            records += found
            finish(work(scenario, tasks[number][2]))
        order = list(scenario.policies)
        records.sort(key=lambda record: (order.index(record.policy), record.seed))
        if log:
            with whole_file(Path(log)) as draft:
                save_log(records, draft)
    results = collect(scenario, records)
    if scenario.offline:
        results.summary["offline"] = summarise(scenario, records)
    return results
