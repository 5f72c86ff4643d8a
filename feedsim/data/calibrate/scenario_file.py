"""Writing a calibration as a scenario file, with comments on where each value came from."""

import itertools
import json
import textwrap
import tomllib

import tomli_w

from feedsim.api.scenario import FORMAT, Scenario, flattened, from_tables
from feedsim.data.calibrate import report
from feedsim.data.calibrate.result import (
    BASELINE,
    SIZE_STATISTICS,
    Calibration,
    Setting,
    format_setting,
)

DAYS, SWITCH_DAY, _SEEDS = 30, 10, 5
_WIDTH = 100
_UNCERTAIN_COMMENT = (
    "What your log leaves open. `feedsim sensitivity` compares the policies in worlds drawn from "
    "these ranges. Narrow any that you know better. What is drawn for the baseline also goes to "
    "each rival, except where that rival is written differently."
)
_LOG_COMMENT = (
    "A drawn world counts only if its baseline, over these days, has statistics within these "
    "bounds around your log's."
)
_WARM_UP_COMMENT = (
    "Your ranker was serving before the log began, so the baseline gets a warm-up. The starting "
    "items above are those of its first day, from which the catalogue grows into your log's."
)
_RIVALS_COMMENT = (
    "The policies below are suggestions, and each is a change to the baseline. Edit them into "
    "the changes that you could launch."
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
        "that the baseline is checked with it. Intervals are 95%, or 90% if fitted by simulation."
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
        f'baseline = "{BASELINE}"',
    ]
    for table, keys in itertools.groupby(findings.values, lambda key: key.partition(".")[0]):
        lines += ["", f"[{table}]"]
        lines += [_setting_line(key, calibration.scaled[key], findings.values[key]) for key in keys]
    if warm_up := calibration.warm_up:
        lines += ["", *_comment(_WARM_UP_COMMENT), "[warm_up]", f"days = {warm_up.days}"]
        lines.append(f'policy = "{BASELINE}"')
    comments = {0: _baseline_comment(calibration), 1: _comment(_RIVALS_COMMENT)}
    for index, (name, policy) in enumerate(calibration.policies.items()):
        lines += ["", *comments.get(index, []), f"[policies.{name}]"]
        lines += [f"{key} = {_inline(value)}" for key, value in policy.items()]
    lines += ["", "# The baseline stands for your real system, so `feedsim tune` leaves it be."]
    lines += ["[tune]", f'fixed = ["{BASELINE}"]', ""]
    return "\n".join([*lines, *_uncertain(calibration), *_log(calibration)])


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


def _uncertain(calibration: Calibration) -> list[str]:
    """Return the `[uncertain]` table, and a `[sweep]` over the range that usually matters most."""
    lines, spans = ["[uncertain]"], calibration.open_values
    for key, values in spans.items():
        if values[-1] is None:
            lines.append(f'"{key}" = {json.dumps([*values[:-1], "off"])}')
        else:
            lines.append(f'"{key}" = "{values[0]}..{values[-1]}"')
    if len(matching := calibration.baseline.matching) > 1:
        lines += ["# Each of these rankers could have made your log.", f'"policies.{BASELINE}" = [']
        lines += [*(f"  {_inline(table)}," for table in matching), "]"]
    elif matching and not calibration.baseline.is_given:
        leaves = flattened(matching[0], "policies", BASELINE)
        lines += [f'"{key}" = "{value}"' for key, value in leaves if ".." in str(value)]
    if spreads := spans.get("items.ctr.spread"):
        lines += ["", "[sweep]", f'vary = {{ "items.ctr.spread" = {spreads} }}']
    return [*_comment(_UNCERTAIN_COMMENT), *lines, ""]


def _log(calibration: Calibration) -> list[str]:
    """Return the `[log]` table, by which `sensitivity` tells which worlds count."""
    window = calibration.observed.window.model_dump(exclude_none=True)
    lines = [*_comment(_LOG_COMMENT), tomli_w.dumps({"log": {"window": window}}), "[log.allowed]"]
    for name, bounds in calibration.baseline.allowed.items():
        if calibration.scale.traffic == 1 or name not in SIZE_STATISTICS:
            lines.append(f"{name} = {bounds}")
    return [*lines, ""]


def _comment(paragraph: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in paragraph)
    return textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _inline(value: object) -> str:
    """Return a value as TOML on one line."""
    if not isinstance(value, dict):
        return json.dumps(value)
    return f"{{ {', '.join(f'{key} = {_inline(inner)}' for key, inner in value.items())} }}"
