"""Every policy of a scenario, on every seed."""

from collections.abc import Callable, Mapping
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
from feedsim.studies.compare.compounding import main_policies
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

    def answer(self, on: Execution) -> Results:
        scenario, seeds = self.scenario, self.scenario.seed_list
        function = run_shadowed if scenario.offline else run_policies
        policies = counted(len(scenario.policies), "policy", "policies")
        caption = f"Simulating {policies} on {counted(len(seeds), 'seed')}"
        runs = _simulate(function, scenario, list(scenario.policies), on, caption)
        results = collect(scenario, _records(runs))
        if scenario.compounds and len(scenario.policies) > 1:
            results = _with_control(results, replace(on, log_folder=None))
        if scenario.offline:
            results.summary["offline"] = summarise(scenario.baseline_name, runs)
        if on.log_folder:
            return replace(results, logs={"log.parquet": joined_log(on.log_folder, runs, seeds)})
        return results


def _simulate(
    function: Callable[[Task], Mapping[str, Run]],
    scenario: Scenario,
    policies: list[str],
    on: Execution,
    caption: str,
    ids: Mapping[str, str] | None = None,
) -> dict[str, list[Run]]:
    """Return these policies' runs, in seed order. `ids` keeps them apart from others when saved."""
    tasks = [
        Task(function, scenario, seed, names, work, ids or {})
        for names, work in work_by_family(scenario, policies).items()
        for seed in scenario.seed_list
    ]
    done = execute(tasks, on, caption)
    return {name: [found[name] for found in done if name in found] for name in policies}


def _records(runs: dict[str, list[Run]]) -> list[Record]:
    return [Record.of(run) for own in runs.values() for run in own]


def _with_control(results: Results, on: Execution) -> Results:
    """Run the main policies again with the loop cut, to tell a direct gain from its compounding."""
    names = main_policies(results)
    ids = {name: digest([name, "loop cut"]) for name in names}
    caption = f"Simulating {len(names)} of them again, with the growth loop cut"
    runs = _simulate(run_policies, results.scenario.with_loop_cut(), names, on, caption, ids)
    return add_control(results, _records(runs))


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
