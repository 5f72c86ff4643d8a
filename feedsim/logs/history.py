"""What each user had already been shown, and the no-repeat rule that a log betrays."""

import polars as pl

from feedsim.logs.clicks import CONCLUSIVE_COUNT, ClickLog

SAMPLE_ROWS = 1_000_000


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
    """How many of a user's last items are never repeated; None if the log cannot tell."""
    every = -(-len(log.frame) // SAMPLE_ROWS)
    seen = histories(log.frame.filter(pl.col("user").hash() % every == 0))
    between = pl.col("start") - pl.col("turn").shift().over("user", "item") - 1
    nearest, longest = seen.select(
        nearest=between.filter(between >= 0).min(), longest=pl.col("start").max()
    ).row(0)
    window = longest if nearest is None else nearest
    if not window:
        return nearest  # type: ignore[no-any-return]
    same_item = ((seen["item"].unique_counts() / len(seen)) ** 2).sum()
    expected = float(seen["start"].clip(0, window).cast(pl.Float64).sum()) * float(same_item)
    if expected >= CONCLUSIVE_COUNT:
        return int(window)
    return None if nearest is None else 0
