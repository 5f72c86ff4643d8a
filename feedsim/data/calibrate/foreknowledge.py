"""Whether a ranker knew which new items were good before their clicks could tell it.

One that does, from an item's content or creator, hardly shows the poor ones. The fit then takes
them for average, and puts the mean CTR too high.
"""

import numpy as np
import polars as pl

from feedsim.data.calibrate.likelihood import BIAS, DECAY, MEAN, ClickFit

CONCLUSIVE_Z = 3
# After about so many clicks' worth of impressions, an item's own record outweighs any forecast.
EARLY_CLICKS = 5


def knew_beforehand(rows: pl.DataFrame, fit: ClickFit, times: pl.Series) -> bool:
    """`rows` are the fitted impressions, and `times` those of all the log's, in order."""
    (a, b), (bias, decay) = fit.beta, fit.parameters[[BIAS, DECAY]]
    halvings = decay * pl.col("age") / (fit.counts.mean_age or 1)
    weight, clicks = pl.col("weight"), pl.col("clicks")
    rows = rows.sort("time", maintain_order=True).with_columns(
        weight=pl.col("position") ** -bias * 2.0**-halvings
    )
    rows = rows.with_columns(
        turn=pl.int_range(1, pl.len() + 1).over("item"),
        trials=(weight.cum_sum() - weight).over("item"),
        earlier=(clicks.cum_sum() - clicks).over("item"),
    ).filter(pl.col("trials") < EARLY_CLICKS / fit.mean)
    waited = np.searchsorted(times, rows["time"]) - np.searchsorted(
        times, rows["time"] - rows["age"]
    )
    rows = rows.with_columns(
        expected=weight * (a + pl.col("earlier")) / (a + b + pl.col("trials")),
        pace=np.log(rows["turn"].to_numpy() / (waited + 1)),
        height=-pl.col("position").log(),
    )
    signs = np.array(
        [_favour_pays(rows, "pace"), _favour_pays(rows, "height"), _slow_start(rows, fit)]
    )
    return bool(max(*signs, signs.sum() / np.sqrt(len(signs))) > CONCLUSIVE_Z)


def _favour_pays(rows: pl.DataFrame, favour: str) -> float:
    """A z-score: among items with the same record, do the favoured ones get more clicks next?"""
    expected, record = pl.col("expected"), ("earlier", (2 * pl.col("trials").sqrt()).floor())
    edge = pl.col(favour) - ((pl.col(favour) * expected).sum() / expected.sum()).over(record)
    score, variance = rows.select(
        score=(edge * (pl.col("clicks") - expected)).sum(), variance=(edge**2 * expected).sum()
    ).row(0)
    return float(score / np.sqrt(variance + 1))


def _slow_start(rows: pl.DataFrame, fit: ClickFit) -> float:
    """A z-score: do the first impressions, which nearly all items get, fall short of the mean?"""
    common = np.quantile(rows["item"].unique_counts().to_numpy(), 0.2)
    first = rows.filter(pl.col("turn") <= common).group_by("item").agg(pl.sum("weight", "clicks"))
    expected = fit.mean * first["weight"].to_numpy()
    total = expected.sum()
    variance = total + fit.spread**2 * expected @ expected + (fit.errors[MEAN] * total) ** 2
    return float((total - first["clicks"].sum()) / np.sqrt(variance + 1))
