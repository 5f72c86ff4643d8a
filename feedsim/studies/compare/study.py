"""Run every policy of a scenario on every seed, with a control if it has a growth loop."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from feedsim.engine.branches import work_by_family
from feedsim.files import scratch, whole_file
from feedsim.metrics.recorder import Record
from feedsim.report.wording import counted
from feedsim.results.tables import joined_log, save_table
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Run, Task
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest
from feedsim.studies.compare.result import Results, add_control, collect
from feedsim.studies.goal import Goal
from feedsim.studies.offline.shadow import run_shadowed, summarise
from feedsim.studies.study import Study
from feedsim.studies.tasks import run_policies


class Comparison(Study[Results]):
    command = "run"

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario.runnable()
        Goal.of(scenario).checked([self.scenario])

    def answer(self, execution: Execution) -> Results:
        scenario, seeds = self.scenario, self.scenario.seed_list
        function = run_shadowed if scenario.offline else run_policies
        policies = counted(len(scenario.policies), "policy", "policies")
        caption = f"Simulating {policies} on {counted(len(seeds), 'seed')}"
        done = execute(_tasks(function, scenario, scenario.policies, {}), execution, caption)
        runs = _by_policy(done, scenario.policies)
        results = collect(scenario, _records(runs))
        if scenario.compounds and len(scenario.policies) > 1:
            results = _with_control(results, replace(execution, log_folder=None))
        if scenario.offline:
            results.summary["offline"] = summarise(scenario.baseline_name, runs)
        if folder := execution.log_folder:
            return replace(results, logs={"log.parquet": joined_log(folder, runs, seeds)})
        return results


def run(
    scenario: Scenario,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    log: str | Path | None = None,
) -> Results:
    """Compare the scenario's policies, on `jobs` processes or on the Dask scheduler at `cluster`.

    `log` names a Parquet file for every impression.
    """
    if not log:
        return Comparison(scenario).run(jobs=jobs, cluster=cluster)
    if Path(log).exists():
        raise FileExistsError(log)
    with scratch(Path(log).resolve().parent) as parts, whole_file(Path(log)) as draft:
        results = Comparison(scenario).answer(Execution(jobs, cluster, log_folder=parts))
        save_table(results.logs["log.parquet"], draft)
    return replace(results, logs={})


def _with_control(results: Results, execution: Execution) -> Results:
    """Run the main policies again with the loop cut, to tell a direct gain from its compounding."""
    names = results.main_policies
    ids = {name: digest([name, "loop cut"]) for name in names}
    tasks = _tasks(run_policies, results.scenario.with_loop_cut(), names, ids)
    caption = f"Simulating {len(names)} of them again, with the growth loop cut"
    return add_control(results, _records(_by_policy(execute(tasks, execution, caption), names)))


def _tasks(
    function: Callable[[Task], Mapping[str, Run]],
    scenario: Scenario,
    policies: Collection[str],
    ids: Mapping[str, str],
) -> list[Task]:
    """Return tasks that run the policies. `ids` replace the names under which runs are saved."""
    return [
        Task(function, scenario, seed, names, work, ids)
        for names, work in work_by_family(scenario, policies).items()
        for seed in scenario.seed_list
    ]


def _by_policy(done: Sequence[Mapping[str, Run]], names: Collection[str]) -> dict[str, list[Run]]:
    """Regroup the tasks' runs by policy, in seed order."""
    return {name: [runs[name] for runs in done if name in runs] for name in names}


def _records(runs: dict[str, list[Run]]) -> list[Record]:
    return [Record.of(run) for name in runs for run in runs[name]]
