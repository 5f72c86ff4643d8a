"""Check a whole scenario: validate it, hold each policy to the contract, and time it."""

from typing import Any, NamedTuple

from feedsim.report.blocks import Row, Table, Text
from feedsim.report.report import Report
from feedsim.report.terminal import progress_bar
from feedsim.report.wording import run_time
from feedsim.runner.cores import worker_bytes
from feedsim.runner.task import worker_conditions
from feedsim.scenario.scenario import Scenario
from feedsim.studies.check.contract import CHECKS, Outcome, check_policy
from feedsim.studies.check.timing import run_jobs, seconds_needed
from feedsim.studies.goal import Goal
from feedsim.studies.sweep.study import SweepStudy


class CheckResult(NamedTuple):
    """Each policy's outcome, and the cost of a run. `cost` is empty if a policy failed."""

    outcomes: dict[str, Outcome]
    cost: dict[str, Any]

    @property
    def failures(self) -> list[str]:
        """A message for each policy that failed a check."""
        return [
            f"{name} failed the check {failed}.\nExpected: {CHECKS[failed].__doc__}\n{cause}"
            for name, (_, failed, cause) in self.outcomes.items()
            if failed
        ]

    def as_json(self) -> dict[str, Any]:
        policies = {name: outcome._asdict() for name, outcome in self.outcomes.items()}
        return {"ok": not self.failures, "checks": list(CHECKS), "policies": policies} | self.cost

    def report(self, scenario_name: str) -> Report:
        rows: list[Row] = []
        for name, outcome in self.outcomes.items():
            marks = dict.fromkeys(outcome.passed, Text("ok", "good"))
            if outcome.failed:
                marks[outcome.failed] = Text("FAILED", "bad")
            rows.append([name, *(marks.get(check, Text("–", "quiet")) for check in CHECKS)])
        headers = ["policy", *(check.replace("_", " ").replace("nan", "NaN") for check in CHECKS)]
        verdict = []
        if cost := self.cost:
            time = run_time(cost["cpu_seconds"], cost["jobs"])
            memory = f"{cost['bytes'] / 1e9:.1f} GB for each job"
            verdict = ["Every policy keeps the contract.", f"{time} and {memory}."]
        return Report(f"{scenario_name} is valid.", "", [Table(headers, rows)], verdict)


def check_scenario(scenario: Scenario) -> CheckResult:
    """Check and time the scenario's policies. A bad objective or grid raises an InputError."""
    Goal.of(scenario).checked([scenario])
    if scenario.sweep and scenario.sweep.vary:
        SweepStudy(scenario)
    outcomes = {}
    with progress_bar("Checking") as on_progress, worker_conditions():
        for name in scenario.policies:
            outcomes[name] = check_policy(scenario, name)
            on_progress(len(outcomes) / len(scenario.policies))
    if any(outcome.failed for outcome in outcomes.values()):
        return CheckResult(outcomes, {})
    with progress_bar("Timing"), worker_conditions():
        seconds = seconds_needed(scenario)
    cost = {"cpu_seconds": seconds, "jobs": run_jobs(scenario), "bytes": worker_bytes(scenario)}
    return CheckResult(outcomes, cost)
