"""Joins and groupings of long tables, a part at a time, to keep their hash tables small."""

from collections.abc import Callable

import polars as pl

ROWS_IN_A_PART = 1_000_000


def in_parts(key: str, work: Callable[..., pl.DataFrame], *frames: pl.DataFrame) -> pl.DataFrame:
    """`work(*frames)`, for work in which rows with different keys never meet.

    A frame without the key is passed whole. The rows come back in no particular order.
    """
    longest = max((len(frame) for frame in frames if key in frame.columns), default=0)
    parts = -(-longest // ROWS_IN_A_PART)
    if parts <= 1:
        return work(*frames)
    labels = [
        (frame[key].hash() % parts).cast(pl.UInt16) if key in frame.columns else None
        for frame in frames
    ]
    return pl.concat(
        work(
            *(
                f if of is None else f.filter(of == part)
                for f, of in zip(frames, labels, strict=True)
            )
        )
        for part in range(parts)
    )
