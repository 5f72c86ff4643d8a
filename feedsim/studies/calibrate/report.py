"""A calibration, in the terminal."""

from feedsim.report.terminal import Cell, Table, show
from feedsim.studies.calibrate.result import Calibration, brief
from feedsim.studies.evaluate.report import show_remarks


def show_calibration(calibration: Calibration) -> None:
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
        rows.append([Cell(text, "" if value.basis == "fitted" else "quiet") for text in texts])
    title = (
        f"{calibration.source}: {calibration.impressions:,} impressions, "
        f"{calibration.clicks:,} clicks, {calibration.items:,} items"
    )
    headers = ["Setting", "Basis", "Value", "95% interval", *["Scaled"] * is_scaled]
    show(Table(headers, rows, title, text_columns=2))
    show_remarks(found.warnings, found.notes)
