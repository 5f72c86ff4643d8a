"""Leaving out the few rows whose time or position is far from all the others'.

The first and last times set every daily rate, the lowest position is the top of the slate, and the
oldest item weighs most in the fit of ageing. So one wrong row would otherwise decide them.
"""

import numpy as np
import polars as pl

from feedsim.data.readers.clicks import ClickLog

_FEWEST_ROWS, _FEWEST_ITEMS = 200, 20
_MOST_STRAYS = 0.002
"""The share of a log's rows that can be strays at one end."""
_WIDE_GAP = 0.01
"""A stretch without rows can set strays apart if it is over this share of the log's span."""
_RARE = 0.01
"""A date at either end is a stray's if it has under this share of a usual date's rows."""
_MOST_ABOVE_THE_TOP = 5
"""More rows than this in a position show that it is real, though an advert may mostly take it."""
_FEWEST_USERS, _PLACEHOLDER = 100, 20
"""Among so many users, one with this many times the next one's rows is no person."""


def drop_strays(log: ClickLog) -> None:
    """Remove the strays from the log, and say so in its warnings."""
    if len(log.frame) < _FEWEST_ROWS:
        return
    if log.has("time"):
        ordinary = pl.col("time").is_between(*_main_stretch(log.frame["time"]))
        _keep(log, ordinary, "whose times lie far from the rest")
    if log.has("position"):
        top = log.frame["position"].bottom_k(_MOST_ABOVE_THE_TOP + 1).max()
        if (log.frame["position"] == top).sum() > 10 * _MOST_ABOVE_THE_TOP:
            _keep(log, pl.col("position") >= top, "in a position above the usual top")
    if log.has("user"):
        _anonymise_placeholder(log)
    if log.catalogue is not None and len(log.catalogue) >= _FEWEST_ITEMS:
        _mend_dates(log, log.catalogue)


def _anonymise_placeholder(log: ClickLog) -> None:
    """An id such as 0 or "unknown" may stand for everyone who was not signed in."""
    if len(counts := log.frame["user"].value_counts()) < _FEWEST_USERS:
        return
    (user, most), (_, second) = counts.top_k(2, by="count").sort("count", descending=True).rows()
    if most >= _PLACEHOLDER * second:
        row = log.frame.filter(pl.col("user") == user)["row"][0]
        log.warnings.append(
            f"The user of row {row} has {most:,} rows, and no other over {second:,}. It is taken "
            "for a placeholder or a bot, so its rows count as impressions of nobody's."
        )
        log.anonymise(pl.col("user") == user)


def _mend_dates(log: ClickLog, catalogue: pl.DataFrame) -> None:
    """Take an item that is dated ages before all the rest to be as old as the oldest of them."""
    dates = np.sort(catalogue["published"].to_numpy())
    most = int(_MOST_STRAYS * len(dates)) + 1
    latest = max(dates[-1], log.frame["time"].to_numpy().max() if log.has("time") else dates[-1])
    gaps = np.flatnonzero(np.diff(dates[: most + 1]) > 2 * (latest - dates[1 : most + 1]))
    if len(gaps):
        oldest = dates[gaps[-1] + 1]
        strays = catalogue.filter(pl.col("published") < oldest)["item"]
        log.warnings.append(
            f"Items dated long before all others are taken to be as old as the oldest of those: "
            f"{len(strays):,}, such as {strays[0]}."
        )
        log.catalogue = catalogue.with_columns(pl.col("published").clip(lower_bound=oldest))


def _main_stretch(column: pl.Series) -> tuple[float, float]:
    """Return the first and last times, short of the innermost wide gap near either end."""
    times = np.sort(column.to_numpy())
    most = int(_MOST_STRAYS * len(times)) + 1
    dates, rows = np.unique(times, return_counts=True)
    if (usual_rows := np.median(np.repeat(rows, rows))) > _FEWEST_ROWS:  # It has only dates.
        full = dates[rows > min(_RARE * usual_rows, most)]
        return full[0], full[-1]
    # At night, or in a sparse log, neighbours are far apart anyway.
    usual = np.diff(times[most:-most]).max()
    wide = max(_WIDE_GAP * (times[-most - 1] - times[most]), 2 * usual)
    before = np.flatnonzero(np.diff(times[: most + 1]) > wide)
    after = np.flatnonzero(np.diff(times[-most - 1 :]) > wide)
    first = times[before[-1] + 1] if len(before) else times[0]
    return first, times[after[0] - most - 1] if len(after) else times[-1]


def _keep(log: ClickLog, ordinary: pl.Expr, what: str) -> None:
    if len(strays := log.frame.filter(~ordinary)):
        log.warnings.append(
            f"Stray rows {what} are left out: {len(strays):,}, from row {strays['row'][0]} on."
        )
        log.frame = log.frame.filter(ordinary)
