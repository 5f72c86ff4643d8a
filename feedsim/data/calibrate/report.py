"""A calibration in words and in JSON. The scenario file and the figure reuse its sentences."""

from dataclasses import asdict, astuple
from typing import Any

from feedsim.api.policies import PolicySettings
from feedsim.api.reports import (
    Report,
    Table,
    Text,
    counted,
    describe_settings,
    in_a_sentence,
    listed,
    number,
    remarks,
    run_time,
)
from feedsim.api.simulation import STATISTICS
from feedsim.data.calibrate.result import (
    BASELINE,
    Baseline,
    Calibration,
    Check,
    PolicyTable,
    Scale,
    Timing,
    format_setting,
)

CHECK_HEADERS = ["Statistic", "Your log", "Baseline", "Allowed", "Match"]


def report(calibration: Calibration, timing: Timing | None) -> Report:
    """Return the report for the terminal. There is a `timing` only if the scenario was saved."""
    findings, baseline = calibration.findings, calibration.baseline
    blocks: list[Text | Table] = [_settings_table(calibration)]
    blocks += remarks(findings.warnings, findings.notes)
    rows = [
        [Text(cell, "" if check.matches else "bad") for cell in check_row(name, check)]
        for name, check in baseline.checks.items()
    ]
    if rows:
        blocks.append(Table(CHECK_HEADERS, rows, check_title(baseline)))
    blocks += remarks((), check_notes(baseline))
    last = _how_long(timing) if timing else "To save this as a scenario, add --out my_feed.toml."
    warnings = [warning] if (warning := caveat(calibration)) else []
    return Report(answer=blocks, verdict=[headline(calibration), last], warnings=warnings)


def as_json(calibration: Calibration, timing: Timing | None = None) -> dict[str, Any]:
    """Return what `--json` prints."""
    findings, baseline, warning = calibration.findings, calibration.baseline, caveat(calibration)
    data = {
        "format": 1,
        "impressions": calibration.impressions,
        "clicks": calibration.clicks,
        "items": calibration.items,
        "ctr": {part: findings.fitted(f"items.ctr.{part}") for part in ("mean", "spread")},
        "settings": {
            key: {**asdict(setting), "in_scenario": calibration.scaled[key]}
            for key, setting in findings.values.items()
        },
        "scale": asdict(calibration.scale),
        "uncertain": calibration.open_values,
        "warm_up_days": calibration.warm_up.days if calibration.warm_up else 0,
        "warnings": [*findings.warnings, warning] if warning else findings.warnings,
        "notes": findings.notes,
    }
    if timing:
        data |= timing._asdict()
    checks = {
        name: asdict(check) | {"matches": check.matches} for name, check in baseline.checks.items()
    }
    head = {"name": BASELINE, "matches": baseline.matches, "caveat": warning}
    return data | {"baseline": head | asdict(baseline) | {"checks": checks}}


def headline(calibration: Calibration) -> str:
    """Return the sentences that say whether the baseline matches the log, and what it does."""
    baseline, name = calibration.baseline, BASELINE
    policy = in_a_sentence(describe_table(baseline.policy))
    if not baseline.checks:
        return f'No baseline was fitted. "{name}" {policy}'
    if not baseline.matches and baseline.is_given:
        return f'Your baseline does not match your log. "{name}" {policy}'
    if not baseline.matches:
        return f'No baseline matches your log. The nearest, "{name}", {policy}'
    what = "your log's CTR" if len(baseline.checks) == 1 else "your log"
    return f'The baseline "{name}" matches {what}. It {policy}'


def caveat(calibration: Calibration) -> str:
    """Return the warning that the scenario's results must carry, or "" after a full match."""
    baseline = calibration.baseline
    if not baseline.checks:
        return "No baseline was fitted to the log, so the gains here do not apply to that feed."
    if not baseline.matches:
        mismatches = []
        for name, check in baseline.checks.items():
            if not check.matches:
                label, log, simulated, *_ = check_row(name, check)
                mismatches.append(f"{in_a_sentence(label)} {simulated} against the log's {log}")
        return (
            "No baseline matches the log, so the gains in this scenario do not apply to that "
            f"feed. The nearest has {listed(mismatches[:2])}."
        )
    if baseline.check_scale > 1:
        return (
            f"The baseline was checked only in a feed {baseline.check_scale:,g} times smaller "
            "than the log's, so the gains in this scenario may not apply to the real one."
        )
    if len(baseline.checks) == 1:
        return (
            "Only the baseline's CTR could be checked against the log. Very different rankers "
            "have the same CTR, so the gains in this scenario may not apply to that feed."
        )
    mean = calibration.findings.values["items.ctr.mean"]
    if mean.basis == "assumed" and not mean.is_given:
        return (
            "The baseline matches the log, but in a world whose CTRs are assumed, so the gains in "
            "this scenario may not apply to that feed."
        )
    return ""


def check_notes(baseline: Baseline) -> list[str]:
    """Return notes on what was not checked, and on how a better match might be found."""
    sentences = []
    if baseline.matches and (others := len(baseline.matching) - 1) > 0:
        sentences.append(
            f"[uncertain] keeps {counted(others, 'other ranker')} with as good a match."
        )
    for why in dict.fromkeys(baseline.unchecked.values()):
        names = [name for name, reason in baseline.unchecked.items() if reason == why]
        labels = [in_a_sentence(STATISTICS[name].label) for name in names]
        sentences.append(f"Not checked, since {why}: {listed(labels)}.")
    if baseline.search_scale > 1:
        size = "at full size" if baseline.check_scale == 1 else f"at 1 in {baseline.check_scale:,g}"
        sentences.append(
            f"To bound the work, the baseline was chosen at 1 in {baseline.search_scale:,g} of "
            f"the feed's size, and checked {size}. A ranker has less to choose from in a smaller "
            "feed, so a match can be missed. Raise --effort to simulate more."
        )
    if baseline.checks and not baseline.matches:
        sentences.append(
            "Either your ranker is unlike those tried, or an assumed "
            "setting is wrong. Give those that you know with --set."
        )
    return sentences


def check_title(baseline: Baseline) -> str:
    return f"The baseline on {baseline.seeds} fresh seeds, against {baseline.period}"


def check_row(name: str, check: Check) -> list[str]:
    """Return one statistic's cells, to go under `CHECK_HEADERS`."""
    label, unit, *_ = STATISTICS[name]
    log, simulated, low, high = (number(value, unit) for value in astuple(check))
    return [label, log, simulated, f"{low} to {high}", "yes" if check.matches else "NO"]


def describe_table(policy: PolicyTable) -> str:
    return describe_settings(PolicySettings.model_validate(policy))


def _settings_table(calibration: Calibration) -> Table:
    headers, rows = ["Setting", "Basis", "Value", "Interval"], []
    if is_scaled := calibration.scale != Scale():
        headers.append("Scaled")
    for key, setting in calibration.findings.values.items():
        cells = [key, setting.basis, format_setting(setting.value), setting.interval_text]
        if is_scaled:
            cells.append(format_setting(calibration.scaled[key]))
        rows.append([Text(cell, "" if setting.basis == "fitted" else "quiet") for cell in cells])
    title = (
        f"{calibration.source}: {calibration.impressions:,} impressions, "
        f"{calibration.clicks:,} clicks, {calibration.items:,} items"
    )
    return Table(headers, rows, title, text_columns=2)


def _how_long(timing: Timing) -> str:
    seconds, jobs, quicker = timing
    text = f"{run_time(seconds, jobs)}."
    if quicker:
        text += f" For a quicker look that understates gains, calibrate with --scale {quicker:.0f}."
    return text
