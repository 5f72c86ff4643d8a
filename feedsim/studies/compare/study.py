"""Run every policy of a scenario on its seeds, or race them, with a control for a growth loop."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from feedsim.errors import InputError, heed_interrupt
from feedsim.files import scratch, whole_file
from feedsim.metrics.recorder import Record
from feedsim.report.wording import counted
from feedsim.results.tables import joined_log, save_table
from feedsim.runner.execute import Execution, execute
from feedsim.runner.task import Run
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import estimates
from feedsim.studies.compare.result import Results, add_control, collect
from feedsim.studies.decision import Contest
from feedsim.studies.goal import Goal, MetricSeries
from feedsim.studies.offline.shadow import run_shadowed, summarise
from feedsim.studies.race import Race, Seeds, most_seeds, with_seeds
from feedsim.studies.study import Study
from feedsim.studies.tasks import by_policy, policy_tasks, run_policies

Runs = dict[str, list[Run]]
"""Each policy's runs, from the scenario's first seed on."""
ContestOf = Callable[[Mapping[str, MetricSeries], Race], Contest]
"""A function that returns the options of a race, given the policies' metrics so far."""


class Comparison(Study[Results]):
    """Compares the policies on the scenario's seeds, or with `most_seeds`, in a race."""

    command = "run"

    def __init__(self, scenario: Scenario, most_seeds: int | None = None) -> None:
        self.scenario, self._most_seeds = scenario.runnable(), most_seeds
        self._goal = Goal.of(scenario).checked([self.scenario])

    def choices(self) -> dict[str, Any]:
        return {"the list of seeds, or its limit": self._most_seeds}

    def answer(self, execution: Execution, contest_of: ContestOf | None = None) -> Results:
        scenario, race = self.scenario, None
        if self._most_seeds:
            race = Race.up_to(self._most_seeds)
            runs = self._race(race, execution, contest_of)
            scenario = scenario.changed({"seeds": max(map(len, runs.values()))})
        else:
            seeds = counted(scenario.seeds, "seed")
            runs = self._run(scenario.policies, scenario.seed_list, seeds, execution)
        results = collect(scenario, _records(runs), race)
        if scenario.compounds and len(scenario.policies) > 1 and not results.is_interrupted:
            try:
                results = _with_control(results, replace(execution, log_folder=None))
            except BaseException as error:
                if not (race and heed_interrupt(error)):
                    raise
                results = collect(scenario, _records(runs), replace(race, interrupted=True))
        if scenario.offline:
            results.summary["offline"] = summarise(scenario.baseline_name, runs)
        if folder := execution.log_folder:
            log = joined_log(folder, runs, scenario.seed_list)
            return replace(results, logs={"log.parquet": log})
        return results

    def _run(self, names: Collection[str], seeds: range, which: str, execution: Execution) -> Runs:
        function = run_shadowed if self.scenario.offline else run_policies
        caption = f"Simulating {counted(len(names), 'policy', 'policies')} on {which}"
        tasks = policy_tasks(self.scenario, names, function, seeds=seeds)
        return by_policy(execute(tasks, execution, caption), names)

    def _race(self, race: Race, execution: Execution, contest_of: ContestOf | None) -> Runs:
        """Run the race to its end. After Ctrl-C, return the runs up to the last look."""
        scenario, first, done = self.scenario, self.scenario.seed, 0
        runs: Runs = {name: [] for name in scenario.policies}
        for count in race.schedule:
            try:
                seeds, which = range(first + done, first + count), f"seeds {done + 1} to {count}"
                new = self._run(race.left(runs), seeds, which, execution)
                longer = {name: runs[name] + new.get(name, []) for name in runs}
                summaries = {name: [run["summary"] for run in longer[name]] for name in runs}
                policies = estimates(summaries, scenario.baseline_name)
                contest = (
                    contest_of(policies, race) if contest_of else Contest.of(scenario, policies)
                )
            except BaseException as error:
                if not (done and heed_interrupt(error)):
                    raise
                race.interrupted = True
                break
            runs, done = longer, count
            # An offline estimate needs both its logging policy and its target on every seed.
            race.look(self._goal, contest, may_stop=not scenario.offline)
            execution.notify(race.standing(self._goal, contest))
            if race.settled:
                break
        return runs


def run(
    scenario: Scenario,
    *,
    seeds: Seeds = None,
    max_seeds: int | None = None,
    out: str | Path | None = None,
    reuse: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    log: str | Path | None = None,
) -> Results:
    """Compare the scenario's policies, on `jobs` processes or on the Dask scheduler at `cluster`.

    With `seeds="auto"`, seeds are added until the decision is settled, or up to `max_seeds`.
    With `out`, the results are saved in that folder, which a later study can name as `reuse`.
    `log` names a Parquet file for every impression.
    """
    study = Comparison(with_seeds(scenario, seeds), most_seeds(seeds, max_seeds))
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
    names, seeds = results.balanced.main_policies, results.balanced.scenario.seed_list
    tasks = policy_tasks(results.scenario.with_loop_cut(), names, seeds=seeds)
    caption = f"Simulating {len(names)} of them again, with the growth loop cut"
    return add_control(results, _records(by_policy(execute(tasks, execution, caption), names)))


def _records(runs: Runs) -> list[Record]:
    return [Record.of(run) for name in runs for run in runs[name]]
