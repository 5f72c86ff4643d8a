"""A calibration as a commented scenario."""

import itertools
import json
import textwrap
import tomllib

import tomli_w

from feedsim.api.simulation import FORMAT, Scenario, from_tables
from feedsim.data.calibrate import verdict
from feedsim.data.calibrate.result import Calibration, Value, brief
from feedsim.data.calibrate.scaling import DAYS, SEEDS, SWITCH_DAY

WIDTH = 100
SWEEP = """\
# `feedsim sweep` tries what the log could not tell. Trust an answer that holds in every cell.
[sweep]
maximize = "clicks"

[sweep.vary]"""
MEAN = "items.ctr.mean"
WARM_UP = (
    "Your ranker has a past, so the baseline gets one. The starting items above are those of the "
    "warm-up's first day, from which the catalogue grows into your log's."
)
RIVALS = (
    "The policies below are suggestions. `greedy` is plain ranking on counts corrected for age, "
    "and each of the others is the baseline with one thing changed."
)


def scenario_text(calibration: Calibration) -> str:
    found = calibration.findings
    opening = (
        f"Fitted by feedsim calibrate to {calibration.impressions:,} impressions with "
        f"{calibration.clicks:,} clicks on {calibration.items:,} items. Each value is marked as "
        "fitted or assumed. If you know an assumed one, calibrate again with --set KEY=VALUE, so "
        "that the baseline is checked with it. Intervals are 95%."
    )
    lines = []
    for paragraph in [opening, *(f"Warning: {text}" for text in found.warnings), *found.notes]:
        lines += [*_comment(paragraph), "#"]
    lines[-1] = ""
    name = calibration.source.encode(errors="replace").decode()
    lines += [
        f"format = {FORMAT}",
        tomli_w.dumps({"title": f"A feed like {name}"}).strip(),
        *_caveat(calibration),
        f"days = {DAYS}",
        f"switch_day = {SWITCH_DAY}  # The baseline serves until then.",
        f"seeds = {SEEDS}",
        f'baseline = "{calibration.baseline_name}"',
    ]
    for table, keys in itertools.groupby(found.values, lambda key: key.partition(".")[0]):
        lines += ["", f"[{table}]"]
        lines += [_line(key, calibration.scaled[key], found.values[key]) for key in keys]
    if past := calibration.past:
        lines += ["", *_comment(WARM_UP), "[warm_up]", f"days = {past.days}"]
        lines.append(f'policy = "{calibration.baseline_name}"')
    for number, (name, policy) in enumerate(calibration.policies.items()):
        above = _check(calibration) if number == 0 else _comment(RIVALS) if number == 1 else []
        lines += ["", *above, f"[policies.{name}]"]
        lines += [f"{key} = {_inline(value)}" for key, value in policy.items()]
    lines += ["", "# The baseline stands for your real system, so `feedsim tune` leaves it be."]
    lines += ["[tune]", f'fixed = ["{calibration.baseline_name}"]', ""]
    return "\n".join([*lines, *_sweep(calibration)])


def scenario_of(calibration: Calibration) -> Scenario:
    """Refuses a scale that is past the simulator's limits."""
    return from_tables(tomllib.loads(scenario_text(calibration)))


def _comment(paragraph: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in paragraph)
    return textwrap.wrap(printable, WIDTH, initial_indent="# ", subsequent_indent="# ")


def _inline(value: object) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    return f"{{ {', '.join(f'{key} = {_inline(each)}' for key, each in value.items())} }}"


def _caveat(calibration: Calibration) -> list[str]:
    if not (text := verdict.caveat(calibration)):
        return []
    wrapped = " \\\n".join(textwrap.wrap(text, WIDTH - 5, break_on_hyphens=False))
    lines = [
        "# Every report shows this. Delete it once the baseline behaves as your ranker does.",
        f'caveat = """\\\n{wrapped}"""',
    ]
    if (baseline := calibration.baseline) and not baseline.matches:
        lines.append("baseline_matches_log = false  # Until that is true, nothing is recommended.")
    return lines


def _check(calibration: Calibration) -> list[str]:
    if not (baseline := calibration.baseline):
        return []
    lines = _comment(verdict.headline(baseline, calibration.baseline_name))
    if baseline.checks:
        lines += _comment(f"{verdict.scope(baseline)}:")
        for label, *cells in [verdict.HEADERS, *verdict.rows(baseline)]:
            lines.append("#   {:32}{:>10}{:>11}{:>22}{:>7}".format(label, *cells))
    return lines + [line for note in verdict.notes(baseline) for line in _comment(note)]


def _sweep(calibration: Calibration) -> list[str]:
    """One assumption at a time, since all their mixes would make hundreds of cells.

    The mean CTR sets how fast anything is learned, so each is tried with each of its values.
    """
    if not calibration.swept:
        return []
    lines, bundles = [SWEEP], {"as_written": ""}
    for key, others in calibration.swept.items():
        written = calibration.scaled[key]
        if key == MEAN:
            lines.append(f'"{key}" = {sorted(filter(None, [written, *others]))}')
            continue
        for value in others:
            name = f"{key.rpartition('.')[2]}_{brief(value).replace(',', '')}"
            bundles[name] = f'"{key}" = {json.dumps("off" if value is None else value)}'
    if len(bundles) > 1:
        lines += [tomli_w.dumps({"assumption": list(bundles)}), "[sweep.bundles.assumption]"]
        lines += [
            f'"{name}" = {{ {setting} }}'.replace("{  }", "{}") for name, setting in bundles.items()
        ]
    return [*lines, ""]


def _line(key: str, written: float | None, value: Value) -> str:
    name = key.partition(".")[2]
    setting = f"# {name} is off" if written is None else f"{name} = {written:_}"
    basis: str = value.basis
    real = value.value
    if written is not None and real and abs(written - real) > max(0.01 * real, 0.5 * (real > 50)):
        basis += f" as {brief(real)}"
    if value.low is not None and value.high is not None:
        basis += f" ({brief(value.low)} to {brief(value.high)})"
    return f"{setting:<26} # {basis}: {value.why}"
