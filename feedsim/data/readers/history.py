"""What each user had already been shown, and the no-repeat rule that a log betrays."""

import numpy as np
import polars as pl

from feedsim.data.readers.clicks import CONCLUSIVE_COUNT, ClickLog

SAMPLE_ROWS = 1_000_000
_MOST_STRAYS = 0.001
"""The share of rows that may break a rule, as when a request is logged twice."""


def has_histories(log: ClickLog) -> bool:
    one_per_row = not log.has("impressions")
    return one_per_row and log.has("user", "item") and (log.has("time") or log.has("request"))


def histories(frame: pl.DataFrame) -> pl.DataFrame:
    """`row`, `user` and `item`, with two counts along each user's impressions.

    `turn` is the number of impressions before this one, and `start` the number before its
    request. With a window of n, the item of turn t is barred while t < start <= t + n.
    """
    request = "request" if "request" in frame.columns else "time"
    order = ["user", "time", "row"] if "time" in frame.columns else ["user", "row"]
    ordered = frame.select(*dict.fromkeys([*order, request, "item"])).sort(order)
    index = pl.int_range(pl.len(), dtype=pl.Int32)

    def opening(*columns: str) -> pl.Expr:
        changed = pl.any_horizontal(pl.col(columns).ne_missing(pl.col(columns).shift()))
        return pl.when(changed).then(index).forward_fill()

    first = opening("user")
    return ordered.select(
        "row", "user", "item", turn=index - first, start=opening("user", request) - first
    )


def repeat_window(log: ClickLog) -> int | None:
    """How many of a user's last items are hardly ever repeated; None if the log cannot tell."""
    every = -(-len(log.frame) // SAMPLE_ROWS)
    seen = histories(log.frame.filter(pl.col("user").hash() % every == 0))
    between = pl.col("start") - pl.col("turn").shift().over("user", "item") - 1
    gaps = np.sort(seen.select(between.filter(between >= 0)).to_series().to_numpy())
    starts = np.sort(seen["start"].to_numpy()).astype(float)
    # Each window that is tried has so many repeats within it. The last has no repeat beyond it.
    strays = np.arange(min(int(_MOST_STRAYS * len(seen)) + 1, len(gaps)) + 1)
    windows = np.append(gaps, starts[-1])[strays]
    shorter = np.searchsorted(starts, windows)
    barred = np.append(0, starts.cumsum())[shorter] + windows * (len(starts) - shorter)
    by_chance = barred * float(((seen["item"].unique_counts() / len(seen)) ** 2).sum())
    # A stray repeat is excused only by a conclusive number of others that chance would have made.
    best = int(np.argmax(by_chance - CONCLUSIVE_COUNT * strays))
    if by_chance[best] >= CONCLUSIVE_COUNT:
        return int(windows[best])
    return 0 if len(gaps) else None
