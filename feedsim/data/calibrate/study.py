"""From a log to the settings of a world like it, and a baseline like its ranker."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from feedsim.api import InputError
from feedsim.api.studies import Execution
from feedsim.data.calibrate.appeal import report_appeal
from feedsim.data.calibrate.baseline import fit_baseline
from feedsim.data.calibrate.known import as_policy, take_as_given
from feedsim.data.calibrate.observed import observe
from feedsim.data.calibrate.period import find_period
from feedsim.data.calibrate.personalisation import is_personalised
from feedsim.data.calibrate.result import Calibration, Findings, Scale
from feedsim.data.calibrate.samples import choose_fit
from feedsim.data.calibrate.scaling import (
    LARGEST_FACTOR,
    at_scale,
    explain_scale,
    halved,
    scale_by,
)
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.serving import study_serving
from feedsim.data.calibrate.strays import drop_strays
from feedsim.data.calibrate.supply import fit_supply
from feedsim.data.calibrate.traffic import fit_traffic
from feedsim.data.readers.clicks import ClickLog, LogChoice, read_log
from feedsim.data.readers.history import has_histories, repeat_window

ORDER = ("items.ctr", "items", "users", "sessions", "feed")


def calibrate(
    choice: LogChoice,
    scale: float | None = None,
    known: Mapping[str, Any] | None = None,
    on: Execution | None = None,
    effort: float = 1,
    baseline: object = None,
) -> Calibration:
    """The world first, and then the baseline in it. `known` settings and `baseline` are given."""
    given = None if baseline is None else as_policy(baseline)
    world = _at_full_size(choice, known or {})
    # A bad setting or scale is refused before the long part.
    shrink(replace(world, findings=copy.deepcopy(world.findings)), scale)
    return shrink(fit_baseline(world, on or Execution(), effort, given), scale)


def fit_world(
    choice: LogChoice, scale: float | None = None, known: Mapping[str, Any] | None = None
) -> Calibration:
    """Without simulating, and so with plain greedy ranking for a baseline."""
    return shrink(_at_full_size(choice, known or {}), scale)


def _at_full_size(choice: LogChoice, known: Mapping[str, Any]) -> Calibration:
    log = read_log(choice, any_run=True)
    log.check_mapping(choice.hints)
    found = Findings(notes=log.notes, warnings=log.warnings)
    if log.has("impressions"):
        _dates_as_publication(log)
        _drop_unshown(log)
    else:
        log.require("item", ", and no impressions column that would make each row an item")
    drop_strays(log)
    period = find_period(log, found)
    window = repeat_window(log) if has_histories(log) else None
    frame = _for_click_model(log)
    serving = study_serving(log, frame, period, window or log.no_repeat_items or 0)
    frame = frame.with_columns(random=serving.random)
    lives = fit_supply(log, frame, period, serving, found)
    fit_traffic(log, period, window, found)
    report_appeal(*choose_fit(frame, lives, serving, is_personalised(log, frame)), found)

    def place(key: str) -> int:
        return next(index for index, table in enumerate(ORDER) if key.startswith(table))

    found.values = {key: found.values[key] for key in sorted(found.values, key=place)}
    counts = int(frame["impressions"].sum()), int(frame["clicks"].sum()), _count_items(frame)
    take_as_given(known, found)
    observed = observe(log, frame, period)
    return Calibration(log.path.name, *counts, found, Scale(), {}, {}, observed)


def shrink(calibration: Calibration, factor: float | None) -> Calibration:
    """By the user's own factor, or else only as far as the simulator's limits demand."""
    found = calibration.findings
    scale = scale_by(found, factor or 1.0)
    while True:
        calibration = at_scale(calibration, scale)
        try:
            scenario_of(calibration)
        except InputError:
            if factor or scale.traffic > LARGEST_FACTOR:
                raise
            scale = halved(found, scale)
        else:
            explain_scale(scale, found, is_chosen=bool(factor))
            return calibration


def _dates_as_publication(log: ClickLog) -> None:
    """Where each row is an item, its one date cannot be when all of its impressions fell."""
    if not log.has("item"):
        log.frame = log.frame.with_columns(item="row")
    if _count_items(log.frame) == len(log.frame):
        dated = next((role for role in ("published", "time") if log.has(role)), None)
        if dated and log.catalogue is None:
            log.catalogue = log.frame.select("item", published=dated)
            if dated == "time":
                log.notes.append("Each item has one row, so its time is taken as its publication.")
        log.frame = log.frame.drop("time", strict=False)


def _count_items(frame: pl.DataFrame) -> int:
    # Sorting takes a fraction of the memory of hashing.
    return frame["item"].to_physical().sort().n_unique()


def _drop_unshown(log: ClickLog) -> None:
    unshown = int((log.frame["impressions"] == 0).sum())
    if unshown == len(log.frame):
        raise InputError(f"{log.path}: every row has 0 impressions, so there is nothing to fit.")
    if unshown:
        log.notes.append(f"Rows with 0 impressions say nothing of clicks: {unshown:,} left out.")
        log.frame = log.frame.filter(pl.col("impressions") > 0)


def _for_click_model(log: ClickLog) -> pl.DataFrame:
    position = pl.col("position")
    return log.frame.select(
        "clicks",
        *(["time"] if log.has("time") else []),
        item="item",
        impressions="impressions" if log.has("impressions") else 1.0,
        position=position - position.min() + 1 if log.has("position") else 1.0,
    )
