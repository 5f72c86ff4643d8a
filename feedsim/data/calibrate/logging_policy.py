"""Inferring how the policy behind a log chose its items, which decides what the log can prove.

Random traffic shows the items' true CTRs. A ranker that went by the log's own clicks does no harm
either. But a personalised ranker shows an item to the users who like it most, and one that knows
items beforehand hardly shows the poor ones. Both make the mean CTR look too high.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator, svds

from feedsim.api.arrays import Array, Floats
from feedsim.data.calibrate.cleaning import Period, count_ids
from feedsim.data.calibrate.likelihood import BIAS, DECAY, MEAN, ClickFit, dense_numbers
from feedsim.data.readers.click_log import ClickLog

_WHOLE_OFFER = 0.85
"""Random traffic must draw on this share of the items on offer. Less is a shortlist."""
_FIRST_ROWS = 50
"""The number of early random rows whose propensities give the size of the starting catalogue."""
_ROWS_IN_A_MOMENT = 500
_ENOUGH_ITEMS = 30
"""With fewer items, an even spread of impressions may be no more than a ranker's top few."""
_MOST_PAIRED_ROWS, _MOST_TASTE_ROWS = 1_000_000, 500_000
"""Longer logs are sampled, for counting coincidences and for the tests of personalisation."""
_TASTE_FACTORS, _MOMENTS_A_DAY = 16, 12
_SMALLEST_LIFT = 0.05
"""Personalisation counts if one standard deviation of affinity raises the CTR by this share."""
_PERSONALISED_Z, _FOREKNOWLEDGE_Z = 4, 3
"""The z-scores at which the tests of personalisation and of foreknowledge are conclusive."""
_EARLY_CLICKS = 5
"""After about this many clicks' worth of impressions, an item's record outweighs any forecast."""


@dataclass(frozen=True)
class LoggingPolicy:
    """What a log shows of the policy that served it."""

    random: pl.Series
    """Whether each row was drawn uniformly from all the items on offer."""
    chances: pl.DataFrame | None
    """Rows of `time` and the impressions `promised` then to every item on offer.

    It is None if items were not shown evenly, so that an item's absence proves nothing.
    """
    first_offer: float
    """The number of items that the first random rows were drawn from; 0 without any."""
    shortlist: str | None
    """The evidence, if the propensities are those of a draw from a few of the items."""
    is_ranked: bool
    """Whether items keep to their positions, as they do under a ranking."""
    is_personalised: bool | None
    """Whether the policy suited its items to each user, or None if the log cannot tell."""
    has_order: bool
    """Whether the log tells which of two impressions came first."""


def infer_logging_policy(
    log: ClickLog, frame: pl.DataFrame, period: Period | None, window: int
) -> LoggingPolicy:
    """Infer the policy from the log's `standard_rows` and its no-repeat `window`."""
    on_offer = _OnOffer(log, period)
    rows = frame.with_columns(time="time" if period else 0.0)
    random, shortlist = pl.repeat(False, len(frame), eager=True), None
    if log.has("propensity"):
        rows = rows.with_columns(log.frame["propensity"])
        if log.has("source"):  # A run's ranked slate is not random, even with some random slots.
            ranked = log.frame["source"].cast(pl.String).is_in(["ranker", "epsilon"])
            rows = rows.with_columns(pl.when(~ranked.fill_null(value=False)).then("propensity"))
        random, shortlist = _drawn_at_random(log, rows, on_offer, window)
    by_position, overall = (_coincidences(rows, *keys) for keys in (["position"], []))
    rate, overall_rate = _coincidence_rate(by_position), _coincidence_rate(overall)
    chances, first_offer = None, 0.0
    if period and random.any():
        drawn = rows.filter(random)
        chances = drawn.select("time", promised=pl.col("impressions") * pl.col("propensity"))
        first_offer = 1 / _median(drawn.bottom_k(_FIRST_ROWS, by="time")["propensity"])
    elif period and rate:
        items = np.average(on_offer(by_position["time"].to_numpy()), weights=by_position["pairs"])
        if items >= _ENOUGH_ITEMS and 0.8 < rate * items < 1.25:
            chances = rows.select("time", promised=pl.col("impressions") * rate)
    is_ranked = _exceeds(by_position, 1.5 * overall_rate * by_position["pairs"])
    has_order = bool(period and period.has_clock and not log.has("impressions"))
    personalised = _is_personalised(log, frame.with_columns(random=random))
    return LoggingPolicy(
        random, chances, first_offer, shortlist, is_ranked, personalised, has_order
    )


class _OnOffer:
    """A function from times to the number of items on offer, by the log and any catalogue."""

    def __init__(self, log: ClickLog, period: Period | None) -> None:
        if period is None:
            listing = log.frame if log.catalogue is None else log.catalogue
            items = count_ids(listing["item"])
            self._from, self._until = np.full(items, -np.inf), np.empty(0)
            self._inner = (0.0, 0.0)
            return
        time = pl.col("time")
        lifespans = log.frame.group_by("item").agg(first=time.min(), last=time.max())
        starts, ends = lifespans["first"], lifespans["last"]
        if log.catalogue is not None:
            shown = lifespans.join(log.catalogue, "item")
            oldest = (shown["last"] - shown["published"]).max()
            listed = log.catalogue.drop_nulls("listed")
            # A catalogue need not say that items expire.
            expiry = pl.col("retired").fill_null(pl.col("published") + oldest)
            starts, ends = listed["listed"], listed.select(expiry).to_series()
        self._from, self._until = starts.sort().to_numpy(), ends.sort().to_numpy()
        # Near either end of the log, most items have not been met yet, or are not met again.
        margin = max(0.1 * period.days, 0 if period.has_clock else 1)
        self._inner = (period.start + margin, period.end - margin)

    def __call__(self, times: Floats) -> Array:
        times = np.clip(times, *self._inner)
        return np.searchsorted(self._from, times) - np.searchsorted(self._until, times)


def _drawn_at_random(
    log: ClickLog, rows: pl.DataFrame, on_offer: _OnOffer, window: int
) -> tuple[pl.Series, str | None]:
    """Return which rows were drawn from all the items on offer, and any evidence of a shortlist."""
    uncertain = (rows["propensity"] < 1).fill_null(value=False)
    none = pl.repeat(False, len(rows), eager=True)
    if not uncertain.any() or not _share_propensities(log, rows["propensity"]):
        return none, None
    drawn_from, offered = 1 / rows["propensity"], pl.Series(on_offer(rows["time"].to_numpy()))
    random = uncertain & (drawn_from + window >= _WHOLE_OFFER * offered)
    barred = _typical_barred_items(log, window)
    if not random.any() or _median(((drawn_from + barred) / offered).filter(random)) < _WHOLE_OFFER:
        return none, (
            f"1 ÷ propensity is {_median(drawn_from.filter(uncertain)):,.0f}, with about "
            f"{_median(offered.filter(uncertain)):,.0f} items on offer"
        )
    same = _coincidences(rows.filter(random), "position", chance=pl.col("propensity").mean())
    if _exceeds(same, 1.25 * same["chance"] * same["pairs"]):
        log.notes.append(
            "The propensities are not used: the same items come up far more often than they allow."
        )
        return none, None
    return random, None


def _share_propensities(log: ClickLog, propensities: pl.Series) -> bool:
    """Return whether items that are shown together have one propensity, as in a uniform draw."""
    propensity = pl.col("propensity")
    rows = log.frame.with_columns(propensities).lazy().filter(propensity < 1)
    moments = [pl.col("request")] if log.has("request") else []
    moments.append((pl.col("time") * 24).floor() if log.has("time") else pl.col("row") // 1_000)
    for moment in moments:
        groups = rows.group_by(moment).agg(pl.len(), even=propensity.max() / propensity.min() < 1.5)
        even = groups.filter(pl.col("len") > 1).select(pl.col("even").mean()).collect().item()
        if even is not None:
            return bool(even > 0.9)
    return False


def _typical_barred_items(log: ClickLog, window: int) -> float:
    """Return the number of items that the no-repeat rule keeps from a typical request."""
    if not window or not log.has("user"):
        return window
    seen = log.frame["user"].unique_counts().to_numpy()
    return float(np.average(np.minimum(seen / 2, window), weights=seen))


def _coincidences(rows: pl.DataFrame, *keys: str, **more: pl.Expr) -> pl.DataFrame:
    """Count, by moment and keys, the `pairs` of impressions and those that show the `same` item."""
    time, shown = pl.col("time"), pl.col("impressions")
    days = rows.select(time.max() - time.min()).item()
    a_day = min(math.ceil(len(rows) / _ROWS_IN_A_MOMENT / (days or 1)), 24)
    moments = rows.lazy().with_columns(moment=(time * a_day).floor().cast(pl.Int64))
    if (every := min(len(rows) // _MOST_PAIRED_ROWS, int(days * a_day) // 5)) > 1:
        moments = moments.filter(pl.col("moment") % every == 0)
    items = moments.group_by("moment", "item", *keys).agg(shown.sum(), time.mean(), **more)
    groups = items.group_by("moment", *keys).agg(
        pl.col("time", *more).mean(),
        same=(shown * (shown - 1)).sum() / 2,
        pairs=shown.sum() * (shown.sum() - 1) / 2,
    )
    return groups.collect()


def _coincidence_rate(coincidences: pl.DataFrame) -> float:
    return float(coincidences["same"].sum()) / (float(coincidences["pairs"].sum()) or 1)


def _exceeds(coincidences: pl.DataFrame, allowed: pl.Series) -> bool:
    """Return whether pairs show the same item more often than `allowed`, beyond doubt."""
    most = float(allowed.sum())
    return float(coincidences["same"].sum()) > most + 5 * math.sqrt(most + 1)


def _median(values: pl.Series) -> float:
    return float(np.median(values.to_numpy()))


def _is_personalised(log: ClickLog, frame: pl.DataFrame) -> bool | None:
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
    least = _SMALLEST_LIFT * float(rows["clicks"].sum()) * rows["affinity"].to_numpy().std()
    return _is_above(rows.select("user", term=pl.col("affinity") * pl.col("surplus")), least)


def _affinity(rows: pl.DataFrame) -> Floats:
    """Return how much more of such items each row's user gets than others at the same times.

    This affinity is a low-rank fit to who was shown what, and reads no click.
    """
    user, item = dense_numbers(rows["user"]), dense_numbers(rows["item"])
    moment = dense_numbers((rows["time"] * _MOMENTS_A_DAY).floor())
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
    users, sizes, items = svds(surplus, min(_TASTE_FACTORS, len(start) // 2), tol=1e-2, v0=start)
    fitted = np.einsum("rk,kr->r", (users * sizes)[user], items[:, item])
    return np.asarray(np.arcsinh(fitted * shown.sum() / scale))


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
    return bool(sums.sum() > max(least, _PERSONALISED_Z * np.sqrt(sums @ sums)))


def knew_beforehand(rows: pl.DataFrame, fit: ClickFit, frame: pl.DataFrame) -> bool:
    """Return whether the ranker favoured the good new items before their clicks could tell it.

    `rows` are the fitted impressions, and `frame` is the whole log.
    """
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
    ).filter(pl.col("trials") < _EARLY_CLICKS / fit.mean)
    times, now = frame["time"].sort(), rows["time"]
    waited = np.searchsorted(times, now) - np.searchsorted(times, now - rows["age"])
    rows = rows.with_columns(
        expected=weight * (a + pl.col("earlier")) / (a + b + pl.col("trials")),
        pace=np.log(rows["turn"].to_numpy() / (waited + 1)),
        height=-pl.col("position").log(),
    )
    z_scores = np.array(
        [_favouritism_z(rows, "pace"), _favouritism_z(rows, "height"), _slow_start_z(rows, fit)]
    )
    return bool(max(*z_scores, z_scores.sum() / np.sqrt(len(z_scores))) > _FOREKNOWLEDGE_Z)


def _favouritism_z(rows: pl.DataFrame, favour: str) -> float:
    """Return a z-score for whether, among items with one record, the favoured get more clicks."""
    expected, record = pl.col("expected"), ("earlier", (2 * pl.col("trials").sqrt()).floor())
    edge = pl.col(favour) - ((pl.col(favour) * expected).sum() / expected.sum()).over(record)
    score, variance = rows.select(
        score=(edge * (pl.col("clicks") - expected)).sum(), variance=(edge**2 * expected).sum()
    ).row(0)
    return float(score / np.sqrt(variance + 1))


def _slow_start_z(rows: pl.DataFrame, fit: ClickFit) -> float:
    """Return a z-score for whether the first impressions, which most items get, have a low CTR."""
    common = np.quantile(rows["item"].unique_counts().to_numpy(), 0.2)
    first = rows.filter(pl.col("turn") <= common).group_by("item").agg(pl.sum("weight", "clicks"))
    expected = fit.mean * first["weight"].to_numpy()
    total = expected.sum()
    variance = total + fit.spread**2 * expected @ expected + (fit.errors[MEAN] * total) ** 2
    return float((total - first["clicks"].sum()) / np.sqrt(variance + 1))
