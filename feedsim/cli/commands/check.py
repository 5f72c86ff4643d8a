"""`feedsim check`."""

import sys
from contextlib import redirect_stdout
from typing import Any

from feedsim.cli import options
from feedsim.errors import PluginError


def command(
    scenario: options.ScenarioName, assignments: options.Set = None, as_json: options.Json = False
) -> None:
    """Validate a scenario, check that its policies keep the contract, and time it."""
    from feedsim.cli.progress import progress_bar
    from feedsim.metrics.definitions import metrics_of
    from feedsim.report.terminal import Cell, Table, say, show
    from feedsim.report.wording import run_time
    from feedsim.results.storage import to_json
    from feedsim.runner.cores import run_tasks
    from feedsim.studies.check.contract import CHECKS, check_policy
    from feedsim.studies.check.timing import run_jobs, seconds_needed, worker_bytes
    from feedsim.studies.sweep.goal import make_goal
    from feedsim.studies.sweep.grid import make_grid

    loaded = options.load_scenario(scenario, assignments)
    metrics_of(loaded)  # Refuses a headline that names no metric.
    if loaded.sweep and loaded.sweep.vary:
        make_goal(make_grid(loaded))
    names, outcomes = list(loaded.policies), {}
    with progress_bar("Checking") as report:
        for number, outcome in run_tasks(check_policy, [(loaded, name) for name in names], 1):
            outcomes[names[number]] = outcome
            report(len(outcomes) / len(names))
    failures = [
        f"{name} failed the check {outcome.failed}.\n"
        f"Expected: {CHECKS[outcome.failed].__doc__}\n{outcome.cause}"
        for name, outcome in outcomes.items()
        if outcome.failed
    ]
    cost: dict[str, Any] = {}
    if not failures:
        with progress_bar("Timing"), redirect_stdout(sys.stderr):
            seconds = seconds_needed(loaded)
        cost = {"cpu_seconds": seconds, "jobs": run_jobs(loaded), "bytes": worker_bytes(loaded)}

    if as_json:
        policies = {name: outcome._asdict() for name, outcome in outcomes.items()}
        print(to_json({"ok": not failures, "checks": list(CHECKS), "policies": policies} | cost))
    else:
        rows = []
        for name, outcome in outcomes.items():
            marks = dict.fromkeys(outcome.passed, Cell("ok", "good"))
            marks[outcome.failed or ""] = Cell("FAILED", "bad")
            rows.append([Cell(name), *(marks.get(check, Cell("–", "quiet")) for check in CHECKS)])
        say(f"{scenario} is valid.\n")
        headers = [check.replace("_", " ").replace("nan", "NaN") for check in CHECKS]
        show(Table(["policy", *headers], rows))
        if not failures:
            say("\nEvery policy keeps the contract.", "good")
            time = run_time(cost["cpu_seconds"], cost["jobs"])
            say(f"{time} and {cost['bytes'] / 1e9:.1f} GB for each job.")
    if failures:
        raise PluginError("\n\n".join(failures))
