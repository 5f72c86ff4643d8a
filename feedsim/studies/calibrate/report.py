"""A calibration, as a report."""

from feedsim.report.blocks import Table, Text, remarks
from feedsim.report.report import Report
from feedsim.report.wording import run_time
from feedsim.studies.calibrate.result import Calibration, brief
from feedsim.studies.calibrate.timing import Timing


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
    return Report(answer=[table, *remarks(found.warnings, found.notes), Text(last)])


def _how_long(timing: Timing) -> str:
    seconds, jobs, quicker = timing
    text = f"{run_time(seconds, jobs)}."
    if quicker:
        text += f" For a quicker look that understates gains, calibrate with --scale {quicker:.0f}."
    return text
