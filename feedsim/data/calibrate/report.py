"""A calibration, as a report."""

from dataclasses import asdict
from typing import Any

from feedsim.api.reports import Report, Table, Text, remarks, run_time
from feedsim.data.calibrate import verdict
from feedsim.data.calibrate.result import Calibration, brief
from feedsim.data.calibrate.timing import Timing


def report(calibration: Calibration, timing: Timing | None) -> Report:
    """There is a `timing` if the scenario was saved."""
    found, scale = calibration.findings, calibration.scale
    is_scaled = max(scale.items, scale.traffic, scale.users) > 1
    rows = []
    for key, value in found.values.items():
        known = value.low is not None and value.high is not None
        texts = [
            key,
            value.basis,
            brief(value.value),
            f"{brief(value.low)} to {brief(value.high)}" if known else "",
            *[brief(calibration.scaled[key])] * is_scaled,
        ]
        rows.append([Text(text, "" if value.basis == "fitted" else "quiet") for text in texts])
    title = (
        f"{calibration.source}: {calibration.impressions:,} impressions, "
        f"{calibration.clicks:,} clicks, {calibration.items:,} items"
    )
    headers = ["Setting", "Basis", "Value", "95% interval", *["Scaled"] * is_scaled]
    table = Table(headers, rows, title, text_columns=2)
    last = _how_long(timing) if timing else "To save this as a scenario, add --out my_feed.toml."
    world: list[Text | Table] = [table, *remarks(found.warnings, found.notes)]
    return Report(answer=[*world, *_check(calibration), Text(last)])


def as_json(calibration: Calibration, timing: Timing | None) -> dict[str, Any]:
    data = calibration.as_json() | (timing._asdict() if timing else {})
    if baseline := calibration.baseline:
        caveat = verdict.caveat(calibration)
        checks = {
            n: asdict(check) | {"matches": check.matches} for n, check in baseline.checks.items()
        }
        data["warnings"] = [*data["warnings"], *filter(None, [caveat])]
        data["baseline"] = (
            {
                "name": calibration.baseline_name,
                "matches": baseline.matches,
                "caveat": caveat,
            }
            | asdict(baseline)
            | {"checks": checks}
        )
    return data


def _check(calibration: Calibration) -> list[Text | Table]:
    if not (baseline := calibration.baseline):
        return []
    rows = [
        [Text(cell, "" if check.matches else "bad") for cell in row]
        for row, check in zip(verdict.rows(baseline), baseline.checks.values(), strict=True)
    ]
    return [
        *([Table(verdict.HEADERS, rows, verdict.scope(baseline))] if rows else []),
        Text(verdict.headline(baseline, calibration.baseline_name), "strong"),
        *remarks(filter(None, [verdict.caveat(calibration)]), verdict.notes(baseline)),
    ]


def _how_long(timing: Timing) -> str:
    seconds, jobs, quicker = timing
    text = f"{run_time(seconds, jobs)}."
    if quicker:
        text += f" For a quicker look that understates gains, calibrate with --scale {quicker:.0f}."
    return text
