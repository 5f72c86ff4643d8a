"""Leaving out the few rows whose time or position is far from all the others'.

The first and last times set every daily rate, the lowest position is the top of the slate, and the
oldest item weighs most in the fit of ageing. So one wrong row would otherwise decide them.
"""

import numpy as np
import polars as pl

from feedsim.logs.clicks import ClickLog

_FEWEST_ROWS, _FEWEST_ITEMS = 200, 20
_MOST_STRAYS = 0.002
"""The share of a log's rows that can be strays at one end."""
_WIDE_GAP = 0.05
"""A stretch without rows sets strays apart if it is over this share of the log's span."""
_RARE_POSITION = 0.01
"""A position above the top has under this share of the commonest position's rows."""


def drop_strays(log: ClickLog) -> None:
    """Remove the strays from the log, and say so in its warnings."""
    if len(log.frame) < _FEWEST_ROWS:
        return
    if log.has("time"):
        ordinary = pl.col("time").is_between(*_main_stretch(log.frame["time"]))
        _keep(log, ordinary, "whose times lie far from the rest")
    if log.has("position"):
        counts = log.frame.group_by("position").len()
        top = counts.filter(pl.col("len") >= _RARE_POSITION * pl.max("len"))["position"].min()
        _keep(log, pl.col("position") >= top, "in a position above the usual top")
    if log.catalogue is not None and len(log.catalogue) >= _FEWEST_ITEMS:
        _mend_dates(log, log.catalogue)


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
    # In a sparse log, or one with only dates, neighbours are far apart anyway.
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
