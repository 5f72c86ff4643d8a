"""`feedsim check`."""

from typing import Any

from feedsim.errors import PluginError
from feedsim.studies.options import Json, ScenarioName, Set, load_scenario, tell


def check(scenario: ScenarioName, assignments: Set = None, as_json: Json = False) -> None:
    """Validate a scenario, check that its policies keep the contract, and time it."""
    from feedsim.report.progress import progress_bar
    from feedsim.runner.cores import quietly
    from feedsim.runner.memory import worker_bytes
    from feedsim.studies.check.contract import CHECKS, check_policy
    from feedsim.studies.check.report import report
    from feedsim.studies.check.timing import run_jobs, seconds_needed
    from feedsim.studies.goal import Goal
    from feedsim.studies.sweep.study import SweepStudy

    loaded, outcomes = load_scenario(scenario, assignments), {}
    Goal.of(loaded).checked([loaded])
    if loaded.sweep and loaded.sweep.vary:
        SweepStudy(loaded)
    with progress_bar("Checking") as on_progress, quietly():
        for name in loaded.policies:
            outcomes[name] = check_policy(loaded, name)
            on_progress(len(outcomes) / len(loaded.policies))
    failures = [
        f"{name} failed the check {outcome.failed}.\n"
        f"Expected: {CHECKS[outcome.failed].__doc__}\n{outcome.cause}"
        for name, outcome in outcomes.items()
        if outcome.failed
    ]
    cost: dict[str, Any] = {}
    if not failures:
        with progress_bar("Timing"), quietly():
            seconds = seconds_needed(loaded)
        cost = {"cpu_seconds": seconds, "jobs": run_jobs(loaded), "bytes": worker_bytes(loaded)}
    policies = {name: outcome._asdict() for name, outcome in outcomes.items()}
    data = {"ok": not failures, "checks": list(CHECKS), "policies": policies} | cost
    tell(report(scenario, outcomes, cost), data, as_json)
    if failures:
        raise PluginError("\n\n".join(failures))
