"""The stages of `feedsim calibrate`, in the order that leads from a log to a scenario.

1. `cleaning` drops outliers, and finds the period that the log covers.
2. `logging_policy` infers how the items were chosen, which decides what the log can prove.
3. `catalogue`, `traffic`, `click_model` and `tastes` each fit their settings, or else assume them.
4. The user's `--set` values override those, and `observing` measures the log.
5. `baseline` simulates `candidates` in that world, in a `search` for those that match the log.
6. `scaling` shrinks the world if it must, and `scenario_file` writes it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from feedsim.api import InputError, suggest
from feedsim.api.policies import PolicySettings, is_personal
from feedsim.api.scenario import problems_in, scenario_error
from feedsim.api.studies import Execution
from feedsim.data.calibrate.baseline import fit_baseline
from feedsim.data.calibrate.catalogue import fit_catalogue
from feedsim.data.calibrate.cleaning import clean, count_ids, find_period, standard_rows, user_rows
from feedsim.data.calibrate.click_model import fit_click_model
from feedsim.data.calibrate.logging_policy import fit_refresh, infer_logging_policy
from feedsim.data.calibrate.observing import observe
from feedsim.data.calibrate.result import FORESIGHT, GIVEN, Calibration, Findings, PolicyTable
from feedsim.data.calibrate.scaling import shrink, within_limits
from feedsim.data.calibrate.tastes import fit_tastes
from feedsim.data.calibrate.traffic import fit_traffic, no_repeat_window
from feedsim.data.readers.click_log import LogChoice, has_histories, read_log

_TABLE_ORDER = ("items.ctr", "items", "users", "sessions", "feed", "scrolling", "topics", "content")
"""The order in which settings are reported and written, by the start of their keys."""
_MAY_BE_OFF = "items.half_life_days", "items.lifetime_days"
_MAY_BE_ZERO = (
    *("items.ctr.spread", "items.per_day", "items.initial_age_days", "items.initial_impressions"),
    *("users.activity_spread", "users.daily_rhythm", "users.peak_hour"),
    *("feed.position_bias", "feed.no_repeat_items"),
    *("scrolling.stop_chance", "topics.taste_spread", FORESIGHT),
)


@dataclass(frozen=True)
class CalibrationOptions:
    """The user's choices for one calibration, as the command's options give them."""

    scale: float | None = None
    """The factor by which to shrink the feed. None shrinks it only if the simulator must."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The settings that the user knows, by dotted key."""
    baseline: object = None
    """The user's own ranker, as a kind or a policy's table. None asks for one to be fitted."""
    effort: float = 1
    """A multiplier on how much the baseline's fit may simulate."""


def calibrate(choice: LogChoice, options: CalibrationOptions, execution: Execution) -> Calibration:
    """Fit a world to a log, then fit or check a baseline in that world."""
    given = None if options.baseline is None else _policy_table(options.baseline)
    ranker = PolicySettings.model_validate(given) if given else None
    world = fit_world(choice, options.overrides, options.scale, ranker)
    return shrink(fit_baseline(world, execution, options.effort, given), options.scale)


def fit_world(
    choice: LogChoice,
    overrides: Mapping[str, Any] | None = None,
    scale: float | None = None,
    ranker: PolicySettings | None = None,
) -> Calibration:
    """Run stages 1 to 4, which need no simulation, and refuse a bad setting or scale.

    If the user has named their `ranker`, the world gets the tastes or content that it reads.
    """
    log = read_log(choice, any_run=True, with_topics=True)
    log.check_mapping()
    clean(log)
    period = find_period(log)
    no_repeat = no_repeat_window(log) if has_histories(log) else None

    frame = standard_rows(log)
    logger = infer_logging_policy(log, frame, period, no_repeat or log.no_repeat_items or 0)
    if ranker and is_personal(ranker):
        logger = replace(logger, is_personalised=True)
    frame = frame.with_columns(random=logger.random)

    findings = Findings(notes=log.notes, warnings=log.warnings)
    lifespans = fit_catalogue(log, frame, period, logger, findings)
    fit_traffic(log, period, no_repeat, findings)
    fit_refresh(frame, period, findings)
    fit_click_model(frame, lifespans, logger, findings)
    rows = fit_tastes(log, user_rows(log, frame), logger.is_personalised, findings)
    if ranker and ranker.prior and ranker.prior.kind in ("content", "combined"):
        findings.assume(FORESIGHT, 0.5, "how well your ranker judges an untried item", [0.1, 0.95])

    def place(key: str) -> int:
        return next(index for index, table in enumerate(_TABLE_ORDER) if key.startswith(table))

    findings.values = {key: findings.values[key] for key in sorted(findings.values, key=place)}
    _apply_overrides(overrides or {}, findings)
    totals = int(frame["impressions"].sum()), int(frame["clicks"].sum()), count_ids(frame["item"])
    observed = observe(log, frame, rows, period, findings)
    observed = replace(observed, is_personalised=bool(logger.is_personalised))
    world = Calibration(log.path.name, *totals, findings, observed)
    return within_limits(world, scale)


def _apply_overrides(overrides: Mapping[str, Any], findings: Findings) -> None:
    """Replace fitted or assumed settings with those that the user gave with `--set`."""
    for key, value in overrides.items():
        if key not in findings.values:
            hint = suggest(key, findings.values)
            raise InputError(f"--set {key}: calibrate writes no such setting. {hint}")
        if value is not None or key not in _MAY_BE_OFF:
            _check_number(key, value)
        findings.assume(key, value, GIVEN)
    lifetime, age = findings.number("items.lifetime_days"), "items.initial_age_days"
    if 0 < lifetime < findings.number(age) and age not in overrides:
        findings.assume(age, lifetime, "of every age, as in a steady feed")


def _check_number(key: str, value: Any) -> None:
    """Refuse a value that would break scaling. The scenario checks the rest when it is loaded."""
    most = 1 if key == "items.ctr.mean" else math.inf
    is_number = type(value) in (int, float)
    if not is_number or not 0 <= value < most or (value == 0 and key not in _MAY_BE_ZERO):
        allowed = "from 0 up" if key in _MAY_BE_ZERO else "above 0"
        if most == 1:
            allowed += " and below 1"
        if key in _MAY_BE_OFF:
            allowed += ", or off"
        raise InputError(f"--set {key} needs a number {allowed}.")


def _policy_table(baseline: object) -> PolicyTable:
    """Return the checked table for `--baseline`, which is a built-in kind or a policy's table."""
    table = {"kind": baseline} if isinstance(baseline, str) else baseline
    if not isinstance(table, dict) or "switch_day" in table or ".py:" in str(table):
        example = '{kind="greedy",memory_days=1}'
        raise InputError(f"--baseline needs a built-in kind, or a table such as '{example}'.")
    try:
        PolicySettings.model_validate(table)
    except ValidationError as failure:
        raise scenario_error("--baseline", list(problems_in(failure))) from None
    return table
