"""Estimating a target policy's click rate from a log, by weighting and by a click model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from feedsim.api import InputError
from feedsim.api.arrays import Bools, Floats, Ints
from feedsim.api.reports import MISSING, Report, Table, Text, number, remarks
from feedsim.api.statistics import (
    CONCLUSIVE_ERRORS,
    OfflineEstimates,
    RateEstimate,
    Reach,
    offline_estimates,
    target_reach,
)
from feedsim.data.evaluate.checks import (
    check_items,
    check_repeats,
    check_weights,
    estimate_warnings,
)
from feedsim.data.evaluate.predictions import predict
from feedsim.data.evaluate.target import ROUNDING, in_parts, read_target, slot_columns
from feedsim.data.readers.click_log import ClickLog, LogChoice, read_log
from feedsim.data.readers.table import LogTable

_CHOSEN_SOURCES = ["ranker", "pool", "epsilon", "newcomer", "fresh"]
"""The sources of impressions for which a run may log no propensity."""
_WHOLE_SLATES = 0.98
"""The share of rows that must lie in slates without a gap, for stops to be read off a log."""


@dataclass(frozen=True)
class Evaluation:
    """The estimates from one log, and what their reader has to know."""

    estimates: OfflineEstimates
    logged_ctr: float
    clustered_by: str
    warnings: list[str]
    notes: list[str]

    @property
    def recommended(self) -> str | None:
        """The estimate to go by, or None if the log is too thin for any.

        It is never chosen by the estimates' values, since that would favour a lucky one.
        """
        return None if self.estimates.dr.low is None else "dr"

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"format": 1, **fields.pop("estimates"), "recommended": self.recommended, **fields}

    def report(self) -> Report:
        estimates = self.estimates
        rows = [_table_row("IPS", estimates.ips), _table_row("SNIPS", estimates.snips)]
        rows += [_table_row("DM", estimates.dm), _table_row("DR", estimates.dr)]
        rows += [[], ["Rows used, as logged", number(self.logged_ctr, "share"), ""]]
        table = Table(["Estimate", "CTR", "95% interval"], rows, "The target's click rate")
        size = (
            f"Effective sample size: {estimates.effective_sample_size:,.0f} of "
            f"{estimates.impressions:,} impressions, and {estimates.effective_clicks:,.0f} of "
            f"{estimates.clicks:,} clicks. The weights average {estimates.mean_weight.mean:.2f}."
        )
        if not estimates.no_interval:
            size += f" Intervals are clustered by {self.clustered_by}."
        blocks: list[Text | Table] = [table, Text(size), *remarks((), self.notes)]
        verdict = [*self._answer(), self._advice()]
        return Report(answer=blocks, verdict=verdict, warnings=self.warnings)

    def _answer(self) -> list[str]:
        """Return the target's CTR, if there is an estimate to trust."""
        if not self.recommended:
            return []
        _, mean, ends = _table_row("DR", self.estimates.dr)
        return [f"The target's CTR is {mean}, with a 95% interval of {ends}."]

    def _advice(self) -> str:
        """Return which estimate to trust, and what DM is worth."""
        dm, dr = self.estimates.dm.mean, self.estimates.dr
        if dm is None:
            return f"Trust none of these. DM and DR need more than one {self.clustered_by}."
        if dr.low is None or dr.high is None:
            return (
                "Trust none of these: IPS, SNIPS and DR are too noisy here, and the log cannot "
                "check DM's click model, which knows only items and positions."
            )
        advice = "Trust DR, which needs the propensities to be right, but not the click model. "
        if dr.low <= dm <= dr.high:
            return advice + "DM has no interval, since that model's bias is unknown."
        return advice + (
            "Ignore DM, which is outside DR's interval: its model shrinks items' rates towards "
            "their mean, and knows nothing of users or of time."
        )


def evaluate(
    choice: LogChoice, target_path: Path, *, random_only: bool = False, no_repeat: int | None = None
) -> Evaluation:
    """Estimate the target's click rate, or raise an InputError if the log cannot show it.

    `no_repeat` is the number of a user's last items that the platform never shows again.
    """
    log = read_log(choice, ["item", "propensity"])
    if log.has("impressions"):
        log.refuse(
            log.frame.filter(pl.col("impressions") != 1),
            "it counts {impressions:,.0f} impressions, and evaluation needs a row for each. If "
            "that column means something else, add --column impressions=",
        )
        log.frame = log.frame.drop("impressions")
    target = read_target(target_path, log)
    log.check_mapping(target)
    used = _rows_with_propensity(log, random_only=random_only)
    _match_requests(log, used, target)
    check_items(log, used, target)
    check_repeats(log, used, target, no_repeat)

    weights = _weights(used, target)
    log.refuse(
        used.filter(pl.Series(weights < 1 - ROUNDING), pl.col("propensity") == 1),
        "item {item} had propensity 1, so no other could have been shown, yet {name} wants "
        "another there. Log some random traffic.",
        name=target.path.name,
    )
    if not weights.any():
        raise InputError(
            f"No impression in {log.path} is one that {target.path} would have made, so the log "
            "says nothing about this target. It needs more random traffic."
        )
    reach = _reach(log, used, weights)
    if reach:
        top = used["position"] == used["position"].min()
        check_weights(log.path, used.filter(top), weights[top.to_numpy()])
    else:
        check_weights(log.path, used, weights)
    cluster = next((role for role in ("user", "request") if log.has(role)), None)
    clicks = used["clicks"].to_numpy()
    clusters = used[cluster].to_numpy() if cluster else None
    estimates = offline_estimates(clicks, weights, clusters, reach, predict(used, target, cluster))
    if cluster != "user" and not estimates.no_interval:
        log.notes.append("The log names no users. If some return often, the intervals are narrow.")
    return Evaluation(
        estimates=estimates,
        logged_ctr=float(clicks.mean()),
        clustered_by=cluster or "impression",
        warnings=log.warnings + estimate_warnings(estimates, target),
        notes=log.notes + target.notes,
    )


def _rows_with_propensity(log: ClickLog, *, random_only: bool) -> pl.DataFrame:
    """Return the rows that have a propensity, if they are known to be a random slice of the log."""
    known = pl.col("propensity").is_not_null()
    if not log.frame["propensity"].has_nulls():
        return log.frame
    used = log.frame.filter(known)
    if not len(used):
        raise InputError(
            f"{log.path}: no row has a propensity, so no other policy can be judged from it. "
            "Serve some requests at random; in a scenario, set a policy's random_traffic = 0.05."
        )
    if not random_only:
        chosen = pl.lit(value=False)
        if log.has("source"):
            chosen = pl.col("source").cast(pl.String).is_in(_CHOSEN_SOURCES).fill_null(value=False)
        log.refuse(
            log.frame.filter(~known, ~chosen),
            "the propensity has no value. If the rows that have one are a random slice of the "
            "traffic, add --random-only to use them alone.",
        )
    log.notes.append(
        f"Used the random slice: the {len(used):,} of {len(log.frame):,} impressions that have a "
        "propensity."
    )
    return used


def _match_requests(log: ClickLog, used: pl.DataFrame, target: LogTable) -> None:
    """Keep the target's rows for the used requests, all of which it must cover."""
    if not target.has("request"):
        return
    slot = slot_columns(target)

    def unmatched(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        return rows.select("row", *slot).join(others.select(slot), slot, "anti")

    log.refuse(
        in_parts("request", unmatched, used, target.frame),
        "{path} says nothing for this request in position {position:g}. It must cover every "
        "request that has a propensity.",
        path=target.path,
    )
    if len(spare := in_parts("request", unmatched, target.frame, used)["row"]):
        target.frame = target.frame.filter(~pl.col("row").is_in(spare.implode()))
        target.notes.append(
            f"{len(spare):,} rows of the target match no request with a propensity."
        )


def _weights(used: pl.DataFrame, target: LogTable) -> Floats:
    """Return each used row's weight: the target's chance of its item ÷ the logged propensity."""

    def weigh(rows: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
        matches = rows.join(wanted.drop("row"), [*slot_columns(target), "item"])
        return matches.select("row", weight=pl.col("probability") / pl.col("propensity"))

    matched = in_parts("request", weigh, used, target.frame)
    weights = np.zeros(len(used))
    weights[np.searchsorted(used["row"], matched["row"])] = matched["weight"]
    return weights


def _reach(log: ClickLog, used: pl.DataFrame, weights: Floats) -> Reach | None:
    """Return how far users would scroll under the target, or None if the log shows no stops."""
    place = np.searchsorted(used["position"].unique().sort(), used["position"])
    rows = np.bincount(place)
    if (rows == rows[0]).all():  # Nobody stopped.
        return None
    if (is_last := _slate_ends(log, used, place)) is None:
        if rows[0] - rows[-1] > CONCLUSIVE_ERRORS * np.sqrt(rows[0] + rows[-1]):
            log.notes.append(
                "Low positions have fewer rows, as when users stop scrolling, so the estimates "
                "are for the slots that the log's users reached. To allow for how far they would "
                "scroll under the target, give whole slates, with a request_id column."
            )
        return None
    if reach := target_reach(place, is_last, used["clicks"].to_numpy(), weights):
        log.notes.append(
            "Users often stop scrolling after a click, so each position counts as often as it "
            "would be reached under the target, and IPS equals SNIPS. If users differ much, that "
            f"can be up to {reach.most_excess:.0%} too high, which the intervals allow for."
        )
    return reach


def _slate_ends(log: ClickLog, used: pl.DataFrame, place: Ints) -> Bools | None:
    """Return which rows end their slates, or None if the log does not hold whole slates."""
    slate = ["request"] if log.has("request") else ["user", "time"]
    if not log.has(*slate):
        return None
    slates = used.select(*slate, place=pl.Series(place)).select(
        lowest=pl.max("place").over(slate), length=pl.len().over(slate)
    )
    lowest, length = (column.to_numpy() for column in slates)
    # A sample of the rows has gaps in its slates, and a missing row would pass for a stop.
    return place == lowest if np.mean(length == lowest + 1) >= _WHOLE_SLATES else None


def _table_row(name: str, estimate: RateEstimate) -> list[str]:
    mean, low, high = (number(x, "share") for x in (estimate.mean, estimate.low, estimate.high))
    return [name, mean, MISSING if estimate.low is None else f"{low} to {high}"]
