"""Writing a calibration as a scenario file, with comments on where each value came from."""

import itertools
import json
import textwrap
import tomllib

import tomli_w

from feedsim.api.scenario import FORMAT, Scenario, from_tables
from feedsim.data.calibrate import report
from feedsim.data.calibrate.result import Calibration, Setting, format_setting

DAYS, SWITCH_DAY, _SEEDS = 30, 10, 5
_WIDTH = 100
_SWEEP_HEAD = """\
# `feedsim sweep` tries what the log could not tell. Trust an answer that holds in every cell.
[sweep]
maximize = "clicks"

[sweep.vary]"""
_WARM_UP_COMMENT = (
    "Your ranker was serving before the log began, so the baseline gets a warm-up. The starting "
    "items above are those of its first day, from which the catalogue grows into your log's."
)
_RIVALS_COMMENT = (
    "The policies below are suggestions. `greedy` is plain ranking on counts corrected for age, "
    "and each of the others is the baseline with one thing changed."
)


def scenario_of(calibration: Calibration) -> Scenario:
    """Return the scenario that the file would load as, or raise an InputError past a limit."""
    return from_tables(tomllib.loads(scenario_text(calibration)))


def scenario_text(calibration: Calibration) -> str:
    """Return the scenario as commented TOML."""
    findings = calibration.findings
    opening = (
        f"Fitted by feedsim calibrate to {calibration.impressions:,} impressions with "
        f"{calibration.clicks:,} clicks on {calibration.items:,} items. Each value is marked as "
        "fitted or assumed. If you know an assumed one, calibrate again with --set KEY=VALUE, so "
        "that the baseline is checked with it. Intervals are 95%."
    )
    lines, warnings = [], [f"Warning: {text}" for text in findings.warnings]
    for paragraph in [opening, *warnings, *findings.notes]:
        lines += [*_comment(paragraph), "#"]
    lines[-1] = ""
    name = calibration.source.encode(errors="replace").decode()
    lines += [
        f"format = {FORMAT}",
        tomli_w.dumps({"title": f"A feed like {name}"}).strip(),
        *_caveat(calibration),
        f"days = {DAYS}",
        f"switch_day = {SWITCH_DAY}  # The baseline serves until then.",
        f"seeds = {_SEEDS}",
        f'baseline = "{calibration.baseline_name}"',
    ]
    for table, keys in itertools.groupby(findings.values, lambda key: key.partition(".")[0]):
        lines += ["", f"[{table}]"]
        lines += [_setting_line(key, calibration.scaled[key], findings.values[key]) for key in keys]
    if warm_up := calibration.warm_up:
        lines += ["", *_comment(_WARM_UP_COMMENT), "[warm_up]", f"days = {warm_up.days}"]
        lines.append(f'policy = "{calibration.baseline_name}"')
    comments = {0: _baseline_comment(calibration), 1: _comment(_RIVALS_COMMENT)}
    for index, (name, policy) in enumerate(calibration.policies.items()):
        lines += ["", *comments.get(index, []), f"[policies.{name}]"]
        lines += [f"{key} = {_inline(value)}" for key, value in policy.items()]
    lines += ["", "# The baseline stands for your real system, so `feedsim tune` leaves it be."]
    lines += ["[tune]", f'fixed = ["{calibration.baseline_name}"]', ""]
    return "\n".join([*lines, *_sweep(calibration)])


def _setting_line(key: str, written: float | None, value: Setting) -> str:
    """Return a setting's line of TOML, with a comment on its basis, real value and interval."""
    name = key.partition(".")[2]
    setting = f"# {name} is off" if written is None else f"{name} = {written:_}"
    basis: str = value.basis
    real = value.value or 0
    rounding = max(0.01 * real, 0.5 if real > 50 else 0)
    if written is not None and real and abs(written - real) > rounding:
        basis += f" as {format_setting(real)}"
    if value.interval_text:
        basis += f" ({value.interval_text})"
    return f"{setting:<26} # {basis}: {value.why}"


def _caveat(calibration: Calibration) -> list[str]:
    if not (text := report.caveat(calibration)):
        return []
    wrapped = " \\\n".join(textwrap.wrap(text, _WIDTH - 5, break_on_hyphens=False))
    lines = [
        "# Every report shows this. Delete it once the baseline behaves as your ranker does.",
        f'caveat = """\\\n{wrapped}"""',
    ]
    if not calibration.baseline.matches:
        lines.append("baseline_matches_log = false  # Until that is true, nothing is recommended.")
    return lines


def _baseline_comment(calibration: Calibration) -> list[str]:
    baseline, lines = calibration.baseline, _comment(report.headline(calibration))
    if baseline.checks:
        lines += _comment(f"{report.check_title(baseline)}:")
        rows = [report.CHECK_HEADERS, *itertools.starmap(report.check_row, baseline.checks.items())]
        lines += ["#   {:32}{:>10}{:>11}{:>22}{:>7}".format(*row) for row in rows]
    return lines + [line for note in report.check_notes(baseline) for line in _comment(note)]


def _sweep(calibration: Calibration) -> list[str]:
    """Return the `[sweep]` table, which varies one assumption at a time to keep the cells few.

    The mean CTR sets how fast anything is learned, so each is tried with each of its values.
    """
    if not calibration.swept:
        return []
    lines, bundles = [_SWEEP_HEAD], {"as_written": "{}"}
    for key, others in calibration.swept.items():
        written = calibration.scaled[key]
        if key == "items.ctr.mean":
            lines.append(f'"{key}" = {sorted(filter(None, [written, *others]))}')
            continue
        for value in others:
            name = f"{key.rpartition('.')[2]}_{format_setting(value).replace(',', '')}"
            bundles[name] = _inline({f'"{key}"': "off" if value is None else value})
    if len(bundles) > 1:
        lines += [tomli_w.dumps({"assumption": list(bundles)}), "[sweep.bundles.assumption]"]
        lines += [f'"{name}" = {table}' for name, table in bundles.items()]
    return [*lines, ""]


def _comment(paragraph: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in paragraph)
    return textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _inline(value: object) -> str:
    """Return a value as TOML on one line."""
    if not isinstance(value, dict):
        return json.dumps(value)
    return f"{{ {', '.join(f'{key} = {_inline(inner)}' for key, inner in value.items())} }}"
