"""Preparing a log for the fit: dropping outliers, and finding the period that it covers.

The first and last times set every daily rate, the lowest position is the top of the slate, and the
oldest item weighs most in the fit of ageing. So one wrong row would otherwise decide them.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from feedsim.api import InputError
from feedsim.api.simulation import MOST_USER_ROWS, UserRows
from feedsim.data.readers.click_log import ClickLog, has_histories

_FEWEST_ROWS, _FEWEST_ITEMS, _FEWEST_USERS = 200, 20, 100
"""Outliers are looked for only among at least this many rows, items and users."""
_MOST_OUTLIERS = 0.002
"""The largest share of a log's rows that can be outliers at one end."""
_WIDE_GAP = 0.01
"""A stretch without rows sets outliers apart only if it is over this share of the log's span."""
_RARE_DATE = 0.01
"""A date at either end is an outlier if it has under this share of a usual date's rows."""
_MOST_ABOVE_THE_TOP = 5
"""More rows than this in a position show that it is real, though an advert may mostly take it."""
_PLACEHOLDER_RATIO = 20
"""A user with this many times the rows of the next busiest is a placeholder or a bot."""
_SHORTEST_DAYS = 1 / 24
_DATES_ONLY = 0.995
"""A log has only dates if more than this share of its rows have the same time of day."""


@dataclass(frozen=True)
class Period:
    """The stretch of time that a log covers, in days on the log's own clock."""

    start: float
    end: float
    has_clock: bool
    """Whether the log has times of day, and not only dates."""

    @property
    def days(self) -> float:
        return self.end - self.start


def clean(log: ClickLog) -> None:
    """Remove the rows that would mislead the fit, and say so in the log's notes and warnings."""
    if log.has("impressions"):
        _dates_as_publication(log)
        _drop_unshown(log)
    else:
        log.require("item", ", and no impressions column that would make each row an item")
    if len(log.frame) < _FEWEST_ROWS:
        return
    if log.has("time"):
        ordinary = pl.col("time").is_between(*_main_stretch(log.frame["time"]))
        _drop_unless(log, ordinary, "whose times lie far from the rest")
    if log.has("position"):
        top = log.frame["position"].bottom_k(_MOST_ABOVE_THE_TOP + 1).max()
        if (log.frame["position"] == top).sum() > 10 * _MOST_ABOVE_THE_TOP:
            _drop_unless(log, pl.col("position") >= top, "in a position above the usual top")
    if log.has("user"):
        _anonymise_placeholder(log)
    if log.catalogue is not None and len(log.catalogue) >= _FEWEST_ITEMS:
        _clip_early_dates(log, log.catalogue)


def find_period(log: ClickLog) -> Period | None:
    """Return the period that the log covers, or None if it has no times or spans under an hour."""
    if not log.has("time"):
        return None
    time = pl.col("time")
    start, end, usual, dates_only = log.frame.select(
        start=time.min(),
        end=time.max(),
        usual=time.quantile(0.5),
        dates_only=((time - time.quantile(0.5)) % 1 == 0).mean() > _DATES_ONLY,
    ).row(0)
    if end - start < _SHORTEST_DAYS:
        log.notes.append("The log's times span under an hour, too little to fit anything to.")
        return None
    if dates_only:  # A stray row with a time of day belongs to its date.
        start, end = (usual + math.floor(edge - usual) for edge in (start, end + 1))
    period = Period(start, end, has_clock=not dates_only)
    if period.days < 0.99:
        log.warnings.append(
            f"The log spans {period.days * 24:.1f} hours, so its daily rates are extrapolated."
        )
    days = log.frame.select((time - start).floor().n_unique()).item()
    if period.days - days > max(0.1 * period.days, 1):
        log.warnings.append(
            f"Only {days:,} of the log's {period.days:,.0f} days have rows, and the rates a day "
            "average over all of them. Check for stray times, or cut the log to one stretch."
        )
    return period


def standard_rows(log: ClickLog) -> pl.DataFrame:
    """Return rows of `item`, `impressions`, `clicks`, `position` (from 1) and any `time`."""
    position = pl.col("position")
    return log.frame.select(
        "clicks",
        *(["time"] if log.has("time") else []),
        item="item",
        impressions="impressions" if log.has("impressions") else 1.0,
        position=position - position.min() + 1 if log.has("position") else 1.0,
    )


def user_rows(log: ClickLog, frame: pl.DataFrame) -> pl.DataFrame | None:
    """Return the columns of `UserRows`, or None if the log does not show each user's slates.

    Beside them are `time`, the item's `name`, and whether the user is `named`. No topic is known
    yet. A long log is cut to a sample of its users.
    """
    if not has_histories(log):
        return None
    rows = frame.select(
        "position",
        name="item",
        click=pl.col("clicks").cast(pl.Float64),
        time="time" if log.has("time") else 0.0,
        user=log.frame["user"],
        visit=log.frame["request" if log.has("request") else "time"],
        row=log.frame["row"],
        named=~log.frame["anonymous"] if log.has("anonymous") else pl.lit(value=True),
    )
    if (every := len(rows) // (2 * MOST_USER_ROWS)) > 1:
        rows = rows.filter(pl.col("user").hash() % every == 0)
    # Numbering by first appearance makes the result the same, however the ids are written.
    rows = rows.sort("time", "row").with_row_index("place")
    groups = {"request": ["user", "visit"], "user": ["user"], "item": ["name"]}
    place = pl.col("place").min()
    numbers = {key: place.over(by).rank("dense").cast(pl.Int64) - 1 for key, by in groups.items()}
    return rows.with_columns(**numbers, topic=pl.lit(-1, pl.Int64)).drop("place", "visit", "row")


def as_user_rows(rows: pl.DataFrame) -> UserRows:
    return UserRows(*(rows[column].to_numpy() for column in UserRows._fields))


def count_ids(ids: pl.Series) -> int:
    """Count the distinct ids by sorting, which takes a fraction of the memory of hashing."""
    return ids.to_physical().sort().n_unique()


def _dates_as_publication(log: ClickLog) -> None:
    """Where each item has one row, take its date for its publication, not its showings."""
    if not log.has("item"):
        log.frame = log.frame.with_columns(item="row")
    if count_ids(log.frame["item"]) == len(log.frame):
        dated = next((role for role in ("published", "time") if log.has(role)), None)
        if dated and log.catalogue is None:
            log.catalogue = log.frame.select("item", published=dated)
            if dated == "time":
                log.notes.append("Each item has one row, so its time is taken as its publication.")
        log.frame = log.frame.drop("time", strict=False)


def _drop_unshown(log: ClickLog) -> None:
    unshown = int((log.frame["impressions"] == 0).sum())
    if unshown == len(log.frame):
        raise InputError(f"{log.path}: every row has 0 impressions, so there is nothing to fit.")
    if unshown:
        log.notes.append(f"Rows with 0 impressions say nothing of clicks: {unshown:,} left out.")
        log.frame = log.frame.filter(pl.col("impressions") > 0)


def _main_stretch(column: pl.Series) -> tuple[float, float]:
    """Return the first and last ordinary times, leaving out any beyond a wide gap at either end."""
    times = np.sort(column.to_numpy())
    most = int(_MOST_OUTLIERS * len(times)) + 1
    dates, rows = np.unique(times, return_counts=True)
    if (usual_rows := np.median(np.repeat(rows, rows))) > _FEWEST_ROWS:  # It has only dates.
        full = dates[rows > min(_RARE_DATE * usual_rows, most)]
        return full[0], full[-1]
    # At night, or in a sparse log, neighbours are far apart anyway.
    usual = np.diff(times[most:-most]).max()
    wide = max(_WIDE_GAP * (times[-most - 1] - times[most]), 2 * usual)
    before = np.flatnonzero(np.diff(times[: most + 1]) > wide)
    after = np.flatnonzero(np.diff(times[-most - 1 :]) > wide)
    first = times[before[-1] + 1] if len(before) else times[0]
    return first, times[after[0] - most - 1] if len(after) else times[-1]


def _drop_unless(log: ClickLog, ordinary: pl.Expr, what: str) -> None:
    """Drop the rows that are not `ordinary`, with a warning that describes them as `what`."""
    if len(outliers := log.frame.filter(~ordinary)):
        log.warnings.append(
            f"Stray rows {what} are left out: {len(outliers):,}, from row {outliers['row'][0]} on."
        )
        log.frame = log.frame.filter(ordinary)


def _anonymise_placeholder(log: ClickLog) -> None:
    """Anonymise an id, such as 0 or "unknown", that stands for everyone who was not signed in."""
    if len(counts := log.frame["user"].value_counts()) < _FEWEST_USERS:
        return
    (user, most), (_, second) = counts.top_k(2, by="count").sort("count", descending=True).rows()
    if most >= _PLACEHOLDER_RATIO * second:
        row = log.frame.filter(pl.col("user") == user)["row"][0]
        log.warnings.append(
            f"The user of row {row} has {most:,} rows, and no other over {second:,}. It is taken "
            "for a placeholder or a bot, so its rows count as anonymous impressions."
        )
        log.anonymise(pl.col("user") == user)


def _clip_early_dates(log: ClickLog, catalogue: pl.DataFrame) -> None:
    """Take an item that is dated ages before all the rest to be as old as the oldest of them."""
    dates = np.sort(catalogue["published"].to_numpy())
    most = int(_MOST_OUTLIERS * len(dates)) + 1
    latest = max(dates[-1], log.frame["time"].to_numpy().max() if log.has("time") else dates[-1])
    gaps = np.flatnonzero(np.diff(dates[: most + 1]) > 2 * (latest - dates[1 : most + 1]))
    if len(gaps):
        oldest = dates[gaps[-1] + 1]
        outliers = catalogue.filter(pl.col("published") < oldest)["item"]
        log.warnings.append(
            f"Items dated long before all others are taken to be as old as the oldest of those: "
            f"{len(outliers):,}, such as {outliers[0]}."
        )
        log.catalogue = catalogue.with_columns(pl.col("published").clip(lower_bound=oldest))
