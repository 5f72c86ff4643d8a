"""Requests into visits. Taken one by one, a visit's requests would pass for a busy user."""

import math

import numpy as np
import polars as pl

from feedsim.api.simulation import Array
from feedsim.data.calibrate.result import Findings

_SECONDS_PER_DAY = 86_400
_LONGEST_PAUSE_DAYS = 30 / 1_440
_PEAK_CROWDING = 1.5
"""The most by which a daily rhythm brings independent requests closer together."""


def count_visits(requests: pl.DataFrame, days: float, found: Findings) -> Array | None:
    """Each user's visits, if their requests come in bursts. It then settles the sessions."""
    ordered = requests.select("user", "time").sort("user", "time")
    pause = pl.when(pl.col("user") == pl.col("user").shift()).then(pl.col("time").diff())
    ordered = ordered.with_columns(pause=pause).with_columns(
        goes_on=(pl.col("pause") < _LONGEST_PAUSE_DAYS).fill_null(False)
    )
    users = ordered.group_by("user").agg(requests=pl.len(), visits=(~pl.col("goes_on")).sum())
    each, visits = users["requests"].to_numpy(), users["visits"].to_numpy()
    # So many pauses would be long if every request were a visit of its own.
    expected = float((each - 1) @ np.exp(-_PEAK_CROWDING * each / days * _LONGEST_PAUSE_DAYS))
    if (visits - 1).sum() >= 0.95 * expected - 3 * math.sqrt(expected):
        return None
    why = "a visit ends with a pause of 30 minutes"
    found.fit("sessions.requests", min(each.sum() / visits.sum(), 1_000), why)
    gap_days = np.median(ordered.filter("goes_on")["pause"].to_numpy())
    found.fit("sessions.gap_seconds", max(gap_days * _SECONDS_PER_DAY, 1), "the median in a visit")
    return visits
