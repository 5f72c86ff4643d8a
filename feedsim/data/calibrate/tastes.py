"""Users' tastes in a log: how much they differ, by what topics, and whether its ranker knew."""

import math

import numpy as np
import polars as pl
from scipy.cluster.vq import kmeans, vq
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator, svds

from feedsim.api.arrays import Array, Floats, Ints
from feedsim.api.simulation import MOST_TOPICS, taste_lift
from feedsim.data.calibrate.cleaning import as_user_rows
from feedsim.data.calibrate.likelihood import dense_numbers
from feedsim.data.calibrate.result import Findings
from feedsim.data.readers.click_log import ClickLog

_MOST_TASTE_ROWS = 500_000
"""Longer logs are sampled, for the tests of personalisation."""
_TASTE_FACTORS, _MOMENTS_A_DAY = 16, 12
_SMALLEST_LIFT = 0.05
"""Personalisation counts if one standard deviation of affinity raises the CTR by this share."""
_CONCLUSIVE_Z = 4
"""The z-score at which a test of tastes or of personalisation is conclusive."""
_TOPIC_COUNTS = 2, 3, 4, 6, 8, 12, 16
_ENOUGH_IMPRESSIONS = 20
"""An item with fewer impressions than this gets no topic from who clicked it."""
_LEAST_LISTED = 0.25
"""The share of impressions that listed topics must cover, or else topics are inferred."""
_TYPICAL_TOPICS, _TYPICAL_SPREAD, _OTHER_SPREADS = 8, 0.8, (0.3, 1.5)
_SPREAD = "topics.taste_spread"


def fit_tastes(
    log: ClickLog, rows: pl.DataFrame | None, personalised: bool | None, findings: Findings
) -> pl.DataFrame | None:
    """Record the `topics` settings if the log shows tastes, and return its `user_rows` with topics.

    A topic is -1 if it is unknown, or if the row helped to infer the topics.
    """
    if rows is None:
        if personalised:
            _assume_tastes(findings)
        return None
    is_listed = log.topics is not None
    if log.topics is not None and (flaw := _flaw_in(log.topics, rows)):
        findings.warnings.append(f"The topic column is ignored, since {flaw}.")
        is_listed = False
    labelled, count = (_listed_topics if is_listed else _inferred_topics)(log, rows)
    lift, z = taste_lift(as_user_rows(labelled))
    if is_listed and z < _CONCLUSIVE_Z:  # Tastes may follow something else than the listed topics.
        inferred, groups = _inferred_topics(log, rows)
        if (evidence := taste_lift(as_user_rows(inferred)))[1] >= _CONCLUSIVE_Z:
            findings.warnings.append("The topic column is ignored, since tastes do not follow it.")
            is_listed, labelled, count, (lift, z) = False, inferred, groups, evidence
    if z < _CONCLUSIVE_Z and not (personalised and is_listed):
        if personalised:
            _assume_tastes(findings)
        return rows
    if is_listed:
        findings.fit("topics.count", count, "the items' topics, counted as if of equal size")
    else:
        findings.fit("topics.count", count, "groups of items that the same users click")
        findings.notes.append(
            "The topics are inferred from who clicked what. A topic column in --items is surer."
        )
    if z < _CONCLUSIVE_Z:
        findings.assume(_SPREAD, 0.3, "too few clicks to show tastes", [0.1, _TYPICAL_SPREAD])
        return labelled
    low, spread, high = (min(math.sqrt(math.log(lift) * (1 + k / z)), 2.5) for k in (-2, 0, 2))
    if personalised or not is_listed:
        why = f"the ranker or the grouping can hide tastes; the rows give {spread:.2g}"
        findings.assume(_SPREAD, min(1.15 * spread, 3), why, [0.7 * low, min(2 * high, 3)])
    else:
        findings.fit(_SPREAD, spread, "how a user's clicks cluster in topics", (low, high))
    return labelled


def _assume_tastes(findings: Findings) -> None:
    why = "the ranker is personalised, but no topics show"
    findings.assume("topics.count", _TYPICAL_TOPICS, why)
    findings.assume(_SPREAD, _TYPICAL_SPREAD, why, _OTHER_SPREADS)


def _flaw_in(topics: pl.DataFrame, rows: pl.DataFrame) -> str:
    """Return why the listed topics cannot show tastes, or "" if they can."""
    if len(rows.join(topics.select(name="item"), "name", "semi")) < _LEAST_LISTED * len(rows):
        return "few of the items shown have a topic"
    if topics["topic"].is_unique().sum() > len(topics) / 2:
        return "most items have a topic of their own"
    return ""


def _listed_topics(log: ClickLog, rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Return the rows with the topics that the user's files name, and their effective number."""
    assert log.topics is not None
    numbers = log.topics.select(name="item", topic=pl.col("topic").cast(pl.String).rank("dense"))
    shares = numbers["topic"].unique_counts().to_numpy() / len(numbers)
    rows = rows.drop("topic").join(numbers, "name", "left", maintain_order="left")
    topic = pl.when("named").then(pl.col("topic").cast(pl.Int64)).fill_null(-1)
    return rows.with_columns(topic=topic), min(max(round(1 / (shares @ shares)), 2), MOST_TOPICS)


def _inferred_topics(log: ClickLog, rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Group items by half the users' rows, into as many topics as best explain the other half's."""
    is_held_out = (pl.col("user") % 2 == 1) & pl.col("named")
    first = rows.filter(~is_held_out).filter(pl.len().over("item") >= _ENOUGH_IMPRESSIONS)
    items, item = np.unique(first["item"].to_numpy(), return_inverse=True)
    click = first["click"].to_numpy()
    if min(len(items), first["user"].n_unique(), click.sum()) < 2 * _TASTE_FACTORS:
        return rows, 0
    # A personalised ranker's choices reveal the topics too, so impressions weigh as much as clicks.
    factors = _factors(dense_numbers(first["user"]), item, first["time"], click + click.mean())[1]
    groupings = {}
    for count in _TOPIC_COUNTS:
        places = factors[:, -count:]
        places = places / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-12)
        topics = np.full(int(rows["item"].to_numpy().max()) + 1, -1)
        topics[items] = vq(places, kmeans(places, count, iter=5, seed=0)[0])[0]
        topic = pl.lit(pl.Series(topics[rows["item"].to_numpy()]))
        groupings[count] = rows.with_columns(topic=pl.when(is_held_out).then(topic).otherwise(-1))
    best = max(groupings, key=lambda count: taste_lift(as_user_rows(groupings[count]))[1])
    return groupings[best], best


def is_personalised(log: ClickLog, frame: pl.DataFrame) -> bool | None:
    """Return whether the policy suited items to users, or None if the log cannot tell.

    Tastes alone do no harm while the ranker ignores them, and neither test reacts to them.
    """
    if not log.has("user"):
        return None
    visit = next(role for role in ("request", "time", "row") if log.has(role))
    rows = frame.with_columns(
        user=log.frame["user"], visit=log.frame[visit], time="time" if log.has("time") else 0.0
    ).filter(~pl.col("random"))
    if (every := -(-len(rows) // _MOST_TASTE_ROWS)) > 1:
        rows = rows.filter(pl.col("user").hash() % every == 0)
    if not len(rows):
        return None
    if _affinity_draws_clicks(rows) or _users_get_their_own_items(rows):
        return True
    returning = rows.select((pl.col("visit").n_unique().over("user") > 1).mean()).item()
    return False if returning > 0.5 else None


def _affinity_draws_clicks(rows: pl.DataFrame) -> bool:
    """Test whether an item, in one position and day, gets more clicks at a higher affinity."""
    if min(rows["user"].n_unique(), rows["item"].n_unique()) < 4:
        return False

    def centred(total: pl.Expr) -> pl.Expr:
        alike = "item", "position", pl.col("time").floor()
        rate = (total.sum() / pl.col("impressions").sum()).over(alike)
        return total - rate * pl.col("impressions")

    shown = pl.col("impressions")
    rows = rows.with_columns(affinity=_affinity(rows)).with_columns(
        affinity=centred(pl.col("affinity") * shown) / shown, surplus=centred(pl.col("clicks"))
    )
    # Where a click can end a slate, what users are shown reflects their tastes under any ranker.
    lengths = rows.group_by("visit", "user").len()["len"].to_numpy()
    lift = _SMALLEST_LIFT * (1 + 4 * min(lengths.std() / lengths.mean(), 0.4))
    least = lift * float(rows["clicks"].sum()) * rows["affinity"].to_numpy().std()
    return _is_above(rows.select("user", term=pl.col("affinity") * pl.col("surplus")), least)


def _affinity(rows: pl.DataFrame) -> Floats:
    """Return how much more of such items each row's user gets than others at the same times.

    This affinity is a low-rank fit to who was shown what, and reads no click.
    """
    user, item = dense_numbers(rows["user"]), dense_numbers(rows["item"])
    shown = rows["impressions"].to_numpy()
    users, items = _factors(user, item, rows["time"], shown)
    scale = np.sqrt(np.bincount(user, shown)[user] * np.bincount(item, shown)[item])
    fitted = np.einsum("rk,rk->r", users[user], items[item])
    return np.asarray(np.arcsinh(fitted * shown.sum() / scale))


def _factors(user: Ints, item: Ints, time: pl.Series, amount: Floats) -> tuple[Floats, Floats]:
    """Return a row of factors for each user and for each item, the weakest factor first.

    Their products fit the amounts, less what anyone who came at the same times had.
    """
    moment = dense_numbers((time * _MOMENTS_A_DAY).floor())
    of_user, of_item, of_moment = (np.bincount(ids, amount)[ids] for ids in (user, item, moment))

    def matrix(values: Floats, down: Array, across: Array) -> "LinearOperator[np.float64]":
        return aslinearoperator(csr_array((values.astype(np.float64), (down, across))))

    visits = matrix(amount / np.sqrt(of_user), user, moment)
    offers = matrix(amount / np.sqrt(of_item) / of_moment, moment, item)
    surplus = matrix(amount / np.sqrt(of_user * of_item), user, item) - visits @ offers
    start = np.random.default_rng(0).random(min(surplus.shape))
    if np.linalg.norm((surplus if len(start) == surplus.shape[1] else surplus.T) @ start) < 1e-9:
        return np.zeros((surplus.shape[0], 1)), np.zeros((surplus.shape[1], 1))  # All get the same.
    users, sizes, items = svds(surplus, min(_TASTE_FACTORS, len(start) // 2), tol=1e-2, v0=start)
    return users * np.sqrt(sizes), items.T * np.sqrt(sizes)


def _users_get_their_own_items(rows: pl.DataFrame) -> bool:
    """Test whether a user's slate repeats their last one more than the previous visitor's does."""
    visits = rows.group_by("visit", "user", maintain_order=True).agg(pl.col("time").min(), "item")
    visits = visits.sort("time", maintain_order=True).with_row_index("next")
    shown = visits.select("next", "item").explode("item").unique()
    slates = csr_array(
        (np.ones(len(shown)), (shown["next"].to_numpy(), dense_numbers(shown["item"])))
    )
    pairs = visits.select("user", "next", last=pl.col("next").shift().over("user"))
    pairs = pairs.filter(pl.col("last").is_not_null(), pl.col("user").shift() != pl.col("user"))
    last, following = slates[pairs["last"].to_numpy()], pairs["next"].to_numpy()
    same_user, other_user = (
        (last * later).sum(axis=1) / later.sum(axis=1)
        for later in (slates[following], slates[following - 1])
    )
    return _is_above(pairs.select("user", term=same_user - 1.2 * other_user), 0)


def _is_above(terms: pl.DataFrame, least: float) -> bool:
    """Return whether the terms add up to more than `least`, and to more than 0 beyond doubt."""
    sums = terms.group_by("user").agg(pl.col("term").sum())["term"].to_numpy()
    return bool(sums.sum() > max(least, _CONCLUSIVE_Z * np.sqrt(sums @ sums)))
