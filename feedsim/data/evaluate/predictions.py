"""What the click model expects of each logged impression, and of the target in its place."""

import numpy as np
import polars as pl

from feedsim.api.arrays import Array
from feedsim.api.statistics import Predictions, cross_fit
from feedsim.data.evaluate.target import in_parts, slot_columns
from feedsim.data.readers.table import LogTable


def predict(used: pl.DataFrame, target: LogTable, cluster: str | None) -> Predictions | None:
    """Return cross-fitted predictions for the used rows, or None if they are all one cluster.

    `cluster` is the column whose rows must share a fold, if the log has one.
    """
    names = pl.concat([frame["item"].unique().cast(pl.String) for frame in (used, target.frame)])
    names, positions = names.unique().sort(), used["position"].unique().sort()
    slot = slot_columns(target)
    numbered = [
        pl.col("item").cast(pl.Enum(names)).to_physical(),
        pl.col("position").replace_strict(positions, np.arange(len(positions), dtype=np.uint32)),
    ]
    rows, wanted = used.with_columns(numbered), target.frame.with_columns(numbered)
    item, position, clicks = (rows[role].to_numpy() for role in ("item", "position", "clicks"))
    model = cross_fit(item, position, clicks, _clusters(rows, cluster), len(names))
    if model is None:
        return None

    def expect(rows: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
        slots = rows.select(*slot, "fold").unique().with_row_index("slot")
        pairs = wanted.join(slots, slot, maintain_order="left")
        chances = model.chance(*(pairs[name].to_numpy() for name in ("fold", "item", "position")))
        sums = np.bincount(pairs["slot"], chances * pairs["probability"].to_numpy(), len(slots))
        return rows.join(slots.with_columns(sums=sums), [*slot, "fold"]).select("index", "sums")

    rows = rows.select(*slot, fold=model.fold.astype(np.uint8)).with_row_index()
    found = in_parts("request", expect, rows, wanted.select(*slot, "item", "probability"))
    expected = np.zeros(len(used))
    expected[found["index"].to_numpy()] = found["sums"].to_numpy()
    return Predictions(logged=model.chance(model.fold, item, position), target=expected)


def _clusters(rows: pl.DataFrame, cluster: str | None) -> Array:
    """Return a number for each row's cluster, which does not depend on the order of the rows.

    A row that nothing identifies is numbered by its content, since rows that tie are alike.
    """
    columns = set(rows.columns)
    if cluster and ("anonymous" not in columns or columns & {"request", "time"}):
        return rows[cluster].to_numpy()
    roles = "anonymous", "time", "position", "item", "propensity", "clicks"
    place = pl.arg_sort_by([role for role in roles if role in columns]).arg_sort().cast(pl.Int64)
    if cluster:  # The reader has numbered the anonymous visits by their rows.
        place = pl.when("anonymous").then(-1 - place).otherwise(cluster)
    return rows.select(place).to_series().to_numpy()
