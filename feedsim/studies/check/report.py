"""The checks that each policy passed, as a report."""

from collections.abc import Mapping
from typing import Any

from feedsim.report.blocks import Row, Table, Text
from feedsim.report.report import Report
from feedsim.report.wording import run_time
from feedsim.studies.check.contract import CHECKS, Outcome


def report(scenario: str, outcomes: Mapping[str, Outcome], cost: Mapping[str, Any]) -> Report:
    """`cost` is empty if a policy failed."""
    rows: list[Row] = []
    for name, outcome in outcomes.items():
        marks = dict.fromkeys(outcome.passed, Text("ok", "good"))
        marks[outcome.failed or ""] = Text("FAILED", "bad")
        rows.append([name, *(marks.get(check, Text("–", "quiet")) for check in CHECKS)])
    headers = [check.replace("_", " ").replace("nan", "NaN") for check in CHECKS]
    verdict = []
    if cost:
        time, memory = run_time(cost["cpu_seconds"], cost["jobs"]), cost["bytes"] / 1e9
        verdict = ["Every policy keeps the contract.", f"{time} and {memory:.1f} GB for each job."]
    return Report(f"{scenario} is valid.", "", [Table(["policy", *headers], rows)], verdict)
