"""A calibration as a commented scenario."""

import itertools
import json
import textwrap
import tomllib

import tomli_w

from feedsim.scenario.loading import from_tables
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.scenario import Scenario
from feedsim.studies.calibrate.result import Calibration, Value, brief
from feedsim.studies.calibrate.scaling import DAYS, SEEDS, SWITCH_DAY

WIDTH = 100
POLICIES = """
# The policies are suggestions. Make the first one as like your own ranker as you can.
[policies.greedy]
kind = "greedy"
{freshness}
[policies.pool]
kind = "greedy"
pool = {{ kind = "explore", share = 0.1, graduate_at = {graduate_at} }}

[policies.thompson]
kind = "thompson"
"""
FRESHNESS = """
[policies.freshness]
kind = "greedy"
freshness_days = {days}
"""
SWEEP = """\
# `feedsim sweep` tries what the log could not tell. Trust an answer that holds in every cell.
[sweep]
maximize = "clicks"

[sweep.vary]"""
MEAN = "items.ctr.mean"
CLICKS_TO_GRADUATE = 5


def scenario_text(calibration: Calibration) -> str:
    found = calibration.findings
    opening = (
        f"Fitted by feedsim calibrate to {calibration.impressions:,} impressions with "
        f"{calibration.clicks:,} clicks on {calibration.items:,} items. Each value is marked as "
        "fitted or assumed: replace the assumed ones with what you know. Intervals are 95%."
    )
    lines = []
    for paragraph in [opening, *(f"Warning: {text}" for text in found.warnings), *found.notes]:
        printable = "".join(letter if letter.isprintable() else " " for letter in paragraph)
        lines += [
            *textwrap.wrap(printable, WIDTH, initial_indent="# ", subsequent_indent="# "),
            "#",
        ]
    lines[-1] = ""
    name = calibration.source.encode(errors="replace").decode()
    lines += [
        f"format = {FORMAT}",
        tomli_w.dumps({"title": f"A feed like {name}"}).strip(),
        f"days = {DAYS}",
        f"switch_day = {SWITCH_DAY}  # The baseline serves until then.",
        f"seeds = {SEEDS}",
        'baseline = "greedy"',
    ]
    for table, keys in itertools.groupby(found.values, lambda key: key.partition(".")[0]):
        lines += ["", f"[{table}]"]
        lines += [_line(key, calibration.scaled[key], found.values[key]) for key in keys]
    graduate_at = float(f"{CLICKS_TO_GRADUATE / found.number(MEAN):.1g}")
    half_life = calibration.scaled["items.half_life_days"]
    freshness = FRESHNESS.format(days=half_life) if half_life else ""
    lines.append(POLICIES.format(freshness=freshness, graduate_at=int(graduate_at)))
    return "\n".join([*lines, *_sweep(calibration)])


def scenario_of(calibration: Calibration) -> Scenario:
    """Refuses a scale that is past the simulator's limits."""
    return from_tables(tomllib.loads(scenario_text(calibration)))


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
