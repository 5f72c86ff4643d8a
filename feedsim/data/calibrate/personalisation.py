"""Whether the logging policy chose items to suit each user.

If it did, an item's clicks come from the users who like it most, and say little of its CTR among
all users. Tastes alone do no such harm, and neither test below reacts to them.
"""

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator, svds

from feedsim.api.simulation import Array, Floats
from feedsim.data.readers.clicks import ClickLog

MOST_ROWS = 500_000
TASTES, MOMENTS_A_DAY = 16, 12
CONCLUSIVE_Z = 4
# The rise in CTR, as a share of it, for one standard deviation of likeness.
SMALLEST_LIFT = 0.05


def is_personalised(log: ClickLog, frame: pl.DataFrame) -> bool | None:
    """None if the log cannot tell. `frame` has its rows, with `random` and `position`."""
    if not log.has("user"):
        return None
    visit = next(role for role in ("request", "time", "row") if log.has(role))
    rows = frame.with_columns(
        user=log.frame["user"], visit=log.frame[visit], time="time" if log.has("time") else 0.0
    ).filter(~pl.col("random"))
    if (every := -(-len(rows) // MOST_ROWS)) > 1:
        rows = rows.filter(pl.col("user").hash() % every == 0)
    if not len(rows):
        return None
    if _likeness_draws_clicks(rows) or _users_get_their_own_items(rows):
        return True
    returning = rows.select((pl.col("visit").n_unique().over("user") > 1).mean()).item()
    return False if returning > 0.5 else None


def _likeness_draws_clicks(rows: pl.DataFrame) -> bool:
    """Of one item's impressions in one position and day, those that are most like the rest of the
    user's feed get most clicks."""
    if min(rows["user"].n_unique(), rows["item"].n_unique()) < 4:
        return False

    def centred(total: pl.Expr) -> pl.Expr:
        alike = "item", "position", pl.col("time").floor()
        rate = (total.sum() / pl.col("impressions").sum()).over(alike)
        return total - rate * pl.col("impressions")

    shown = pl.col("impressions")
    rows = rows.with_columns(likeness=_likeness(rows)).with_columns(
        likeness=centred(pl.col("likeness") * shown) / shown, surplus=centred(pl.col("clicks"))
    )
    least = SMALLEST_LIFT * float(rows["clicks"].sum()) * rows["likeness"].to_numpy().std()
    return _is_above(rows.select("user", term=pl.col("likeness") * pl.col("surplus")), least)


def _likeness(rows: pl.DataFrame) -> Floats:
    """How much more of such items each row's user gets than others who come at the same times.

    It is a low-rank fit to who was shown what, and reads no click.
    """
    user, item = _numbered(rows["user"]), _numbered(rows["item"])
    moment = _numbered((rows["time"] * MOMENTS_A_DAY).floor())
    shown = rows["impressions"].to_numpy()
    of_user, of_item, of_moment = (np.bincount(ids, shown)[ids] for ids in (user, item, moment))

    def matrix(values: Floats, down: Array, across: Array) -> "LinearOperator[np.float64]":
        return aslinearoperator(csr_array((values.astype(np.float64), (down, across))))

    scale = np.sqrt(of_user * of_item)
    visits = matrix(shown / np.sqrt(of_user), user, moment)
    offers = matrix(shown / np.sqrt(of_item) / of_moment, moment, item)
    surplus = matrix(shown / scale, user, item) - visits @ offers
    start = np.random.default_rng(0).random(min(surplus.shape))
    if np.linalg.norm((surplus if len(start) == surplus.shape[1] else surplus.T) @ start) < 1e-9:
        return np.zeros(len(rows))  # All users get the same.
    users, sizes, items = svds(surplus, min(TASTES, len(start) // 2), tol=1e-2, v0=start)
    fitted = np.einsum("rk,kr->r", (users * sizes)[user], items[:, item])
    return np.asarray(np.arcsinh(fitted * shown.sum() / scale))


def _users_get_their_own_items(rows: pl.DataFrame) -> bool:
    """A user's next slate has more of their last one than the slate of whoever came just before."""
    visits = rows.group_by("visit", "user", maintain_order=True).agg(pl.col("time").min(), "item")
    visits = visits.sort("time", maintain_order=True).with_row_index("next")
    shown = visits.select("next", "item").explode("item").unique()
    slates = csr_array((np.ones(len(shown)), (shown["next"].to_numpy(), _numbered(shown["item"]))))
    pairs = visits.select("user", "next", last=pl.col("next").shift().over("user"))
    pairs = pairs.filter(pl.col("last").is_not_null(), pl.col("user").shift() != pl.col("user"))
    last, following = slates[pairs["last"].to_numpy()], pairs["next"].to_numpy()
    own, other = (
        (last * later).sum(axis=1) / later.sum(axis=1)
        for later in (slates[following], slates[following - 1])
    )
    return _is_above(pairs.select("user", term=own - 1.2 * other), 0)


def _numbered(ids: pl.Series) -> Array:
    return np.asarray(ids.to_physical().rank("dense") - 1)


def _is_above(terms: pl.DataFrame, least: float) -> bool:
    """Whether the terms add up to more than `least`, and to more than 0 beyond doubt."""
    sums = terms.group_by("user").agg(pl.col("term").sum())["term"].to_numpy()
    return bool(sums.sum() > max(least, CONCLUSIVE_Z * np.sqrt(sums @ sums)))
