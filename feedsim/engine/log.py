"""Writing every impression to disk as it happens, in parts, so that memory stays flat."""

import io
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from feedsim.arrays import EMPTY, Array, Ints
from feedsim.engine.hooks import ServedRound
from feedsim.feed.messages import Source

if TYPE_CHECKING:
    import polars as pl

_CELLS_IN_A_PART = 2_500_000
_SOURCES = [source.name.lower() for source in Source]


class LogWriter:
    """An observer that writes Parquet parts. A fork's copy shares the parts written before it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: list[str] = []
        self._rounds: list[dict[str, Array]] = []
        self._cells = 0
        self._latest_id = -1

    def observe(self, round_: ServedRound) -> None:
        # A part ends only where no earlier request is still to come, so the parts are in order.
        if self._cells >= _CELLS_IN_A_PART and round_.requests.id[0] > self._latest_id:
            self.parts()
        self._rounds.append(impression_columns(round_))
        rows = round_.slates.item.size + 20  # A round's arrays cost as much as 20 rows.
        self._cells += rows * len(self._rounds[-1])
        self._latest_id = max(self._latest_id, int(round_.requests.id[-1]))

    def parts(self) -> list[str]:
        """Write what is left, and return the names of all the files, in order."""
        if self._rounds:
            self._parts.append(f"{uuid.uuid4().hex}.parquet")
            # It is written to memory first, since Polars hides a full disk in an error of its own.
            impression_table(self._rounds).write_parquet(content := io.BytesIO())
            (self._folder / self._parts[-1]).write_bytes(content.getbuffer())
            self._rounds, self._cells = [], 0
        return self._parts


def impression_columns(round_: ServedRound) -> dict[str, Array]:
    """Return a round as the log's columns, with a row for each impression."""
    requests, slates, reactions = round_.requests, round_.slates, round_.reactions
    shown = slates.item != EMPTY
    request, position = np.nonzero(shown)
    columns = {
        "request_id": requests.id[request],
        "time_days": requests.time_days[request],
        "user_id": requests.user[request],
        "position": position + 1,
        "item_id": slates.item[shown],
        "click": reactions.click[shown].astype(np.int8),
        "propensity": round_.propensities()[shown],
        "source": slates.source[shown],
        "click_chance": round_.chances.click[shown],
    }
    for name, dtype in ("finish", np.int8), ("like", np.int8), ("watch_seconds", float):
        if (values := getattr(reactions, name)) is not None:
            columns[name] = values[shown].astype(dtype)
    return columns | _feature_columns(round_, columns["user_id"], columns["item_id"])


def _feature_columns(round_: ServedRound, users: Ints, items: Ints) -> dict[str, Array]:
    """Return the columns that a model could be trained on, and the ids of a dataset's files."""
    columns: dict[str, Array] = {}
    if round_.scenario.profiles:
        profiles = round_.platform.audience.profile[users].T
        columns |= dict(zip(("region", "device", "age_band"), profiles, strict=True))
    if round_.scenario.content:
        features = round_.platform.catalogue.features[items].T
        columns |= {f"feature_{number}": column for number, column in enumerate(features, 1)}
    if cast := round_.world.cast:
        columns[f"{cast.dataset}_user"] = cast.user_names(users)
        columns[f"{cast.dataset}_item"] = cast.item_names(items)
    return columns


def impression_table(rounds: list[dict[str, Array]]) -> "pl.DataFrame":
    """Join the `impression_columns` of several rounds into one table, in time order."""
    import polars as pl  # Slow to load, and only a worker that keeps a log needs it.

    table = pl.DataFrame(
        {name: np.concatenate([part[name] for part in rounds]) for name in rounds[0]}
    )
    source = pl.Series("source", _SOURCES).gather(table["source"])
    return table.with_columns(source, pl.col("propensity").fill_nan(None)).sort(
        "request_id", "position"
    )
