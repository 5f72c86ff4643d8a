"""The stretch of time that a log covers."""

import math
from dataclasses import dataclass

import polars as pl

from feedsim.data.calibrate.result import Findings
from feedsim.data.readers.clicks import ClickLog

SHORTEST_DAYS = 1 / 24
_NEARLY_ALL = 0.995


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    has_clock: bool
    """False if the log has only dates."""

    @property
    def days(self) -> float:
        return self.end - self.start


def find_period(log: ClickLog, found: Findings) -> Period | None:
    if not log.has("time"):
        return None
    time = pl.col("time")
    start, end, usual, dates_only = log.frame.select(
        start=time.min(),
        end=time.max(),
        usual=time.quantile(0.5),
        dates_only=((time - time.quantile(0.5)) % 1 == 0).mean() > _NEARLY_ALL,
    ).row(0)
    if end - start < SHORTEST_DAYS:
        found.notes.append("The log's times span under an hour, too little to fit anything to.")
        return None
    if dates_only:  # A stray row with a time of day belongs to its date.
        start, end = (usual + math.floor(each - usual) for each in (start, end + 1))
    period = Period(start, end, has_clock=not dates_only)
    if period.days < 0.99:
        found.warnings.append(
            f"The log spans {period.days * 24:.1f} hours, so its daily rates are extrapolated."
        )
    days = log.frame.select((time - start).floor().n_unique()).item()
    if period.days - days > max(0.1 * period.days, 1):
        found.warnings.append(
            f"Only {days:,} of the log's {period.days:,.0f} days have rows, and the rates a day "
            "average over all of them. Check for stray times, or cut the log to one stretch."
        )
    return period
