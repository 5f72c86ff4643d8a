"""Run every policy of a scenario on every seed, with a control if it has a growth loop."""

from dataclasses import replace
from pathlib import Path

from feedsim.errors import InputError
from feedsim.files import scratch, whole_file
from feedsim.metrics.recorder import Record
from feedsim.report.wording import counted
from feedsim.results.tables import joined_log, save_table
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Run
from feedsim.scenario.scenario import Scenario
from feedsim.studies.compare.result import Results, add_control, collect
from feedsim.studies.goal import Goal
from feedsim.studies.offline.shadow import run_shadowed, summarise
from feedsim.studies.study import Study
from feedsim.studies.tasks import by_policy, policy_tasks, run_policies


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
        done = execute(policy_tasks(scenario, scenario.policies, function), execution, caption)
        runs = by_policy(done, scenario.policies)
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
    out: str | Path | None = None,
    reuse: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    log: str | Path | None = None,
) -> Results:
    """Compare the scenario's policies, on `jobs` processes or on the Dask scheduler at `cluster`.

    With `out`, the results are saved in that folder, which a later study can name as `reuse`.
    `log` names a Parquet file for every impression.
    """
    study = Comparison(scenario)
    if not log:
        return study.run(out=out, reuse=reuse, jobs=jobs, cluster=cluster)
    if out or reuse:
        raise InputError("log cannot be combined with out or reuse. Use the command, with --log.")
    if Path(log).exists():
        raise FileExistsError(log)
    with scratch(Path(log).resolve().parent) as parts, whole_file(Path(log)) as draft:
        results = study.answer(Execution(jobs, cluster, log_folder=parts))
        save_table(results.logs["log.parquet"], draft)
    return replace(results, logs={})


def _with_control(results: Results, execution: Execution) -> Results:
    """Run the main policies again with the loop cut, to tell a direct gain from its compounding."""
    names = results.main_policies
    tasks = policy_tasks(results.scenario.with_loop_cut(), names)
    caption = f"Simulating {len(names)} of them again, with the growth loop cut"
    return add_control(results, _records(by_policy(execute(tasks, execution, caption), names)))


def _records(runs: dict[str, list[Run]]) -> list[Record]:
    return [Record.of(run) for name in runs for run in runs[name]]
