"""Which column tells the time, in a file that has a date and something finer beside it."""

from collections.abc import Sequence

import polars as pl

from feedsim.logs.columns import has_role, only
from feedsim.logs.reading import Hints, Reading

SAMPLE_ROWS, MOSTLY = 1_000, 0.8
TIME_OF_DAY = r"^\d\d?:\d\d(:\d\d(\.\d+)?)?( [AP]M)?$"
# A day's times span 24 hours in any zone, and 25 across a change to summer time.
LONGEST_DAY = 25 / 24


def time_columns(
    named: Sequence[int],
    spare: Sequence[int],
    headings: Sequence[str],
    block: pl.DataFrame,
    hints: Hints,
) -> list[int]:
    """One column, or a date and its time of day.

    The `named` columns are headed like a time, and the `spare` ones have no role.
    """
    # A bad cell must not sway the choice: reading the column will name its row. Units and
    # footnotes stand in the first and last.
    sample = block[1:-1] if len(block) > 10 else block
    sample = sample.gather_every(-(-len(sample) // SAMPLE_ROWS))
    headed = [index for index in (*named, *spare) if has_role(headings[index], "time")]

    def readings(index: int) -> list[pl.Series]:
        if (cells := sample[str(index)]).dtype.is_nested():
            return []
        enough = len(cells) * (MOSTLY if index in headed else 1)
        attempts = Reading("time", headings[index], hints, None).attempts(cells)
        return [days for days in attempts if days.count() >= enough]

    def is_clock(index: int) -> bool:
        if (cells := sample[str(index)]).dtype != pl.String:
            return cells.dtype == pl.Time
        return cells.str.contains(TIME_OF_DAY).sum() >= MOSTLY * len(cells)

    rivals = headed if any(map(is_clock, named)) else named
    times = [index for index in rivals if readings(index)]
    dates = [index for index in times if (readings(index)[0] % 1 == 0).all()]
    if not dates:
        return [only("time", named, headings)]
    days = readings(dates[0])
    finer = [
        index
        for index in (*named, *spare)
        if any(_falls_on(time, day) for time in readings(index) for day in days)
    ]
    if finer:
        return [only("time", [index for index in finer if index in headed] or finer, headings)]
    # Under any other heading, 1:30 may be a video's length.
    return [only("time", times, headings), *[index for index in headed if is_clock(index)][:1]]


def _falls_on(times: pl.Series, days: pl.Series) -> bool:
    """Whether these are times within those days, but for a few rows that were logged late."""
    early, late = ((times - days).quantile(share) or 0 for share in (0.02, 0.98))
    within = early > -1 and late < 2 and late - early <= LONGEST_DAY
    return within and times.n_unique() > days.n_unique()
