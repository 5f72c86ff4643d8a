"""Writing every impression to disk as it happens, in parts, so that memory stays flat."""

import io
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from feedsim.arrays import EMPTY, Array
from feedsim.engine.hooks import ServedRound
from feedsim.feed.messages import Source

if TYPE_CHECKING:
    import polars as pl

_ROWS_IN_A_PART = 250_000
_SOURCES = [source.name.lower() for source in Source]


def impression_columns(round_: ServedRound) -> dict[str, Array]:
    """One round of requests as columns with a row for each impression."""
    requests, slates, reactions = round_.requests, round_.slates, round_.reactions
    shown = slates.item != EMPTY
    request, position = np.nonzero(shown)
    # In a uniformly random slate, each of n items is in a given position with chance 1/n.
    propensity = np.full(len(requests), np.nan)
    if (random := slates.source[:, 0] == Source.RANDOM.value).any():
        propensity[random] = 1 / np.maximum(round_.platform.eligible(requests[random]), 1)
    columns = {
        "request_id": requests.id[request],
        "time_days": requests.time_days[request],
        "user_id": requests.user[request],
        "position": position + 1,
        "item_id": slates.item[shown],
        "click": reactions.click[shown].astype(np.int8),
        "propensity": propensity[request],
        "source": slates.source[shown],
        "click_chance": round_.chances.click[shown],
    }
    for name, dtype in ("finish", np.int8), ("like", np.int8), ("watch_seconds", float):
        if (values := getattr(reactions, name)) is not None:
            columns[name] = values[shown].astype(dtype)
    return columns


def impression_table(rounds: list[dict[str, Array]]) -> "pl.DataFrame":
    """Rounds of `impression_columns` as one table, in time order."""
    import polars as pl  # Slow to load, and only a worker that keeps a log needs it.

    table = pl.DataFrame(
        {name: np.concatenate([part[name] for part in rounds]) for name in rounds[0]}
    )
    source = pl.Series("source", _SOURCES).gather(table["source"])
    return table.with_columns(source, pl.col("propensity").fill_nan(None)).sort(
        "request_id", "position"
    )


class LogWriter:
    """An observer. A fork's copy shares the parts that were written before it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: list[str] = []
        self._rounds: list[dict[str, Array]] = []
        self._rows = 0
        self._latest_id = -1

    def observe(self, round_: ServedRound) -> None:
        # A part ends only where no earlier request is still to come, so the parts are in order.
        if self._rows >= _ROWS_IN_A_PART and round_.requests.id[0] > self._latest_id:
            self.parts()
        self._rounds.append(impression_columns(round_))
        self._rows += round_.slates.item.size + 20  # A round's arrays cost as much as 20 rows.
        self._latest_id = max(self._latest_id, int(round_.requests.id[-1]))

    def parts(self) -> list[str]:
        """Write what is left, and return the names of all the files, in order."""
        if self._rounds:
            self._parts.append(f"{uuid.uuid4().hex}.parquet")
            # By way of memory, since Polars hides a full disk in an error of its own.
            impression_table(self._rounds).write_parquet(content := io.BytesIO())
            (self._folder / self._parts[-1]).write_bytes(content.getbuffer())
            self._rounds, self._rows = [], 0
        return self._parts
