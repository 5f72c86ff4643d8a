"""The statistics on which a world must match a log.

The same code measures the real log and the simulations, so a bias in a statistic is shared by both.
An item is new for a day, counted from its first showing if no catalogue dates it. Ages and first
days' impressions are geometric means. Effective items are 1 ÷ the sum of the squared shares of a
day's impressions.

Workers import this module, so it must not load Polars.
"""

import math
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.scenario.study_tables import LogWindow


class Statistic(NamedTuple):
    """How one statistic is shown, and how far a baseline may be from the log in it."""

    label: str
    unit: str
    slack: float
    """The ratio that always counts as a match, since the world is itself an estimate."""
    offset: float
    """A constant added before ratios are taken, so that tiny values count as equal."""
    widest: float = 3.0
    """The largest ratio that can count as a match, or an erratic ranker would match any log."""


STATISTICS = {
    # Every gain is a ratio to the baseline's CTR, so that must be near.
    "ctr": Statistic("CTR", "share", 1.1, 1e-5, widest=1.25),
    "new_share": Statistic("Impressions on new items", "share", 1.25, 0.02),
    "age_days": Statistic("Typical age when shown", "days", 1.25, 0),
    # The first day's impressions and the items shown follow how often the ranker learns, which a
    # log may not tell. So they have more slack.
    "first_day_impressions": Statistic("First day's impressions", "count", 1.5, 1),
    "effective_items": Statistic("Effective items a day", "count", 1.25, 1),
    "items_shown": Statistic("Items shown a day", "count", 2, 1),
    # How the ranker treats an item: how short its memory is, and how soon it gives up.
    "recency": Statistic("Weight on the last day's clicks", "multiple", 1.35, 0.2),
    "age_penalty": Statistic("Weight against age", "multiple", 1.4, 0.15),
    "patience": Statistic("Impressions without a click", "count", 1.3, 0.5),
    "established": Statistic("New items that catch on", "share", 1.15, 0.01),
    # Untried items get unequal first hours from a ranker that judges them by their content.
    "favouritism": Statistic("Inequality of first hours", "multiple", 1.3, 0.1),
    # How different users' slates are.
    "shared_items": Statistic("Shared with the last slate", "share", 1.25, 0.01),
    "topic_focus": Statistic("Users' focus on topics", "multiple", 1.1, 0),
    # What the clicks say of the world. Each is a ratio of CTRs, except the first.
    "first_ctr": Statistic("CTR of first impressions", "share", 1.12, 1e-5),
    "week_ctr": Statistic("CTR kept after a week", "multiple", 1.15, 0),
    "fifth_ctr": Statistic("CTR kept in position 5", "multiple", 1.08, 0),
    "taste_lift": Statistic("CTR lift in a clicked topic", "multiple", 1.06, 0),
}
MOST_USER_ROWS = 1_000_000
"""Past this many impressions, the statistics about users are measured on a sample of the users."""
_CLICKS_IN_A_RECORD = 5
_ESTABLISHED = 10
"""An item has caught on once it has had this many times its first impressions."""
ITEM_BITS = 32
"""A step of time and an item are packed into one number, with the item in the low bits."""


class ImpressionCounts(NamedTuple):
    """Counts with a row for each item and step of time, from a window's opening to its end."""

    item: Ints
    step: Ints
    """The step of time, counted from time 0."""
    impressions: Floats
    clicks: Floats
    published: Floats
    """The publication times, indexed by item and not by row, with NaN where unknown."""


class UserRows(NamedTuple):
    """Single impressions in the measured days. All ids are whole numbers from 0."""

    request: Ints
    """The request, numbered in order of time."""
    user: Ints
    item: Ints
    position: Ints
    """The position, counted from 1."""
    topic: Ints
    """The item's topic, or -1 for a row that the statistics about topics must leave out."""
    click: Floats


def measure_items(counts: ImpressionCounts, window: LogWindow) -> dict[str, float]:
    """Return the statistics about items, whether or not the window is long enough for them.

    Beside them are the numbers of `records`, `established_items` and `unclicked_items`, on which
    some of them rest.
    """
    born, time = _birth_times(counts, window), counts.step / window.steps_a_day
    age = np.maximum(time - born[counts.item], 0)
    inside = counts.step >= window.first_step
    shown = counts.impressions * inside
    if not (total := shown.sum()):
        return dict.fromkeys(STATISTICS, 0.0) | {"age_days": window.days, "week_ctr": 1.0}

    # Half a step puts an impression in the middle of its own.
    log_age = np.log(age + 0.5 / window.steps_a_day)
    first_day = np.bincount(counts.item, counts.impressions * (age < 1), len(born))
    first_days = first_day[new_items(counts, window)]

    day = counts.step[inside] // window.steps_a_day if window.days >= 1 else 0
    cells, cell = np.unique(day * len(born) + counts.item[inside], return_inverse=True)
    cell_impressions = np.bincount(cell, shown[inside])
    cell_day = np.unique(cells // len(born), return_inverse=True)[1]
    daily = np.bincount(cell_day, cell_impressions)
    return {
        "ctr": float(counts.clicks[inside].sum() / total),
        "new_share": float(shown[age < 1].sum() / total),
        "age_days": math.exp(shown @ log_age / total),
        "first_day_impressions": math.expm1(np.log1p(first_days).sum() / max(len(first_days), 1)),
        "effective_items": float(
            daily @ (daily**2 / np.bincount(cell_day, cell_impressions**2)) / total
        ),
        "items_shown": float(daily @ np.bincount(cell_day) / total),
        **_ranking_weights(counts, born, window),
        **_fates(counts, born, window),
        **_first_impressions(counts, born, window),
        "week_ctr": _effect(counts.item, age / 7, counts.impressions, counts.clicks),
    }


def measure_users(rows: UserRows, wanted: Container[str] = STATISTICS) -> dict[str, float]:
    """Return those `wanted` statistics that need single impressions, with users and requests."""
    measures: dict[str, Callable[[UserRows], float]] = {
        "shared_items": _shared_items,
        "topic_focus": _topic_focus,
        "fifth_ctr": _fifth_ctr,
        "taste_lift": lambda rows: taste_lift(rows)[0],
    }
    if not len(rows.item):
        return dict.fromkeys(measures, 1.0) | {"shared_items": 0.0}
    return {name: measure(rows) for name, measure in measures.items() if name in wanted}


def _shared_items(rows: UserRows) -> float:
    """Return the share of impressions whose item was also in the request before theirs."""
    request = np.unique(rows.request, return_inverse=True)[1]
    # Sorted by item and then request, a row that repeats the last slate is 1 above its neighbour.
    showings, copies = np.unique((rows.item << ITEM_BITS) + request, return_counts=True)
    return float(copies[1:] @ (np.diff(showings) == 1) / len(request))


def _topic_focus(rows: UserRows) -> float:
    """Return how much more often two of a user's impressions share a topic than any two do."""
    known = rows.topic >= 0
    user, topic = rows.user[known], rows.topic[known]
    same_topic = _pairs((user << ITEM_BITS) + topic) / (_pairs(user) or 1)
    by_chance = _pairs(topic) / (len(topic) ** 2 or 1)
    return same_topic / by_chance if same_topic else 1.0


def _fifth_ctr(rows: UserRows) -> float:
    depth = np.log(rows.position) / math.log(5)
    return _effect(rows.item, depth, np.ones(len(depth)), rows.click)


def taste_lift(rows: UserRows) -> tuple[float, float]:
    """Return the factor by which a click raises its user's later CTR in that topic, and a z-score.

    It is relative to the user's other topics, so that one who clicks on everything adds nothing.
    Where tastes are lognormal and ignored by the ranker, its logarithm is their log's variance.
    """
    item_ctr = np.bincount(rows.item, rows.click) / np.maximum(np.bincount(rows.item), 1)
    known = np.flatnonzero(rows.topic >= 0)
    places = rows.request[known] * (rows.position.max(initial=0) + 1) + rows.position[known]
    known = known[places.argsort(kind="stable")]
    user, click, expected = rows.user[known], rows.click[known], item_ctr[rows.item[known]]
    in_topic = _sum_before(user * (rows.topic.max(initial=0) + 1) + rows.topic[known], click)
    earlier = np.array([in_topic, _sum_before(user, click) - in_topic])
    actual, usual = earlier @ click + 1, earlier @ expected + 1
    lift = float(actual[0] / usual[0] / (actual[1] / usual[1]))
    error = np.sqrt(((earlier.T / usual) @ [1, -1]) ** 2 @ expected + 1 / usual.min() ** 2)
    return lift, math.log(lift) / float(error)


def _sum_before(group: Ints, values: Floats) -> Floats:
    """Return, for each row, the sum of the values in the earlier rows of its group."""
    # Sorting numbers that end in their row is several times as quick as a stable argsort.
    bits, sums = len(group).bit_length(), np.empty(len(group))
    packed = np.sort((group.astype(np.int64) << bits) + np.arange(len(group)))
    order = packed & ((1 << bits) - 1)
    before = (ordered := values[order]).cumsum() - ordered
    starts = np.flatnonzero(np.diff(packed >> bits, prepend=-1))
    sums[order] = before - before[starts].repeat(np.diff(starts, append=len(group)))
    return sums


def _pairs(group: Ints) -> float:
    """Return the number of ordered pairs of rows that share a group."""
    sizes = np.unique(group, return_counts=True)[1].astype(float)
    return float(sizes @ (sizes - 1))


def _effect(item: Ints, x: Floats, impressions: Floats, clicks: Floats) -> float:
    """Return the factor by which one more unit of `x` changes an item's own CTR."""
    shown = np.maximum(np.bincount(item, impressions), 1)
    x = x - (np.bincount(item, impressions * x) / shown)[item]
    expected = impressions * (np.bincount(item, clicks) / shown)[item]
    return math.exp(np.clip(clicks @ x / (expected @ x**2 + 1e-9), -10, 10))


def _ranking_weights(counts: ImpressionCounts, born: Floats, window: LogWindow) -> dict[str, float]:
    """Regress new items' daily impressions on their whole record, their last day and their age.

    Return the last two weights as shares of the clicks' weights, and the rows that were fitted.
    """
    new = born[counts.item] >= window.opening
    items, row = np.unique(counts.item[new], return_inverse=True)
    first_day = math.floor(window.opening)
    days = np.arange(first_day, math.floor(window.end) + (window.end % 1 > 0.95))
    shown, clicks = np.zeros((2, len(items), len(days) + 2))
    cells = row, counts.step[new] // window.steps_a_day - first_day
    np.add.at(shown, cells, counts.impressions[new])
    np.add.at(clicks, cells, counts.clicks[new])
    shown, clicks = shown[:, : len(days)], clicks[:, : len(days)]
    record = clicks.cumsum(axis=1) / np.maximum(shown.cumsum(axis=1), 1)
    item, day = np.nonzero(clicks.cumsum(axis=1)[:, :-1] >= _CLICKS_IN_A_RECORD)
    # The last day's clicks are taken against those that the whole record would predict.
    surprise = (clicks[item, day] + 3) / (shown[item, day] * record[item, day] + 3)
    weeks = (days[day] + 1.5 - born[items[item]]) / 7
    inputs = np.column_stack(
        [np.log(record[item, day]), np.log(surprise), weeks, np.ones(len(day))]
    )
    weights = np.linalg.lstsq(inputs, np.log1p(shown[item, day + 1]), rcond=None)[0]
    # The half keeps the shares steady for a ranker that ignores clicks.
    _, recent, age, _ = (weights / (abs(weights[:2]).sum() + 0.5)).tolist()
    return {"recency": max(recent, 0), "age_penalty": max(-age, 0), "records": len(day)}


def _fates(counts: ImpressionCounts, born: Floats, window: LogWindow) -> dict[str, float]:
    """Return the share of new items that catch on, and what those without a click are given."""
    shown = np.bincount(counts.item, counts.impressions, len(born))
    clicks = np.bincount(counts.item, counts.clicks, len(born))
    is_new = (born >= window.opening) & (born < window.end) & ((shown > 0) | window.lists_unshown)
    unclicked = shown[is_new & (shown > 0) & (clicks == 0)]
    established = is_new & (shown >= _ESTABLISHED * window.first_impressions)
    return {
        "established": float(established.sum() / max(is_new.sum(), 1)),
        "patience": math.exp(np.log(unclicked).mean()) if len(unclicked) else 0.0,
        "established_items": int(established.sum()),
        "unclicked_items": len(unclicked),
    }


def _first_impressions(
    counts: ImpressionCounts, born: Floats, window: LogWindow
) -> dict[str, float]:
    """Measure new items' first impressions, which their own clicks have hardly chosen.

    Return their CTR, and the deviation of the log of an item's share of its first step of time.
    """
    order = np.argsort(counts.step, kind="stable")
    item, step = counts.item[order], counts.step[order]
    shown, clicks = counts.impressions[order], counts.clicks[order]
    is_new = born[item] >= (window.opening if window.publication_steps else window.start)
    earlier = _sum_before(item, shown)
    first = np.clip(window.first_impressions - earlier, 0, shown) * is_new
    shares = shown / np.bincount(step - step[0], shown)[step - step[0]]
    debuts = np.log(shares[is_new & (earlier == 0)])
    return {
        "first_ctr": float(first @ (clicks / shown) / (first.sum() or 1)),
        "favouritism": float(debuts.std()) if len(debuts) else 0.0,
    }


def new_items(counts: ImpressionCounts, window: LogWindow) -> Ints:
    """Return the items whose whole first day lies within the window."""
    born = _birth_times(counts, window)
    chosen = (born >= window.start) & (born <= window.end - 1)
    if not window.lists_unshown:
        chosen &= np.bincount(counts.item, minlength=len(born)) > 0
    return np.flatnonzero(chosen)


def log_scale(values: Mapping[str, float], names: list[str]) -> Floats:
    """Return the logarithms of the named statistics, the scale on which gaps are judged."""
    return np.log([values[name] + STATISTICS[name].offset for name in names])


def _birth_times(counts: ImpressionCounts, window: LogWindow) -> Floats:
    """Return each item's publication time as the log would round it, or else its first showing."""
    first = np.full(len(counts.published), np.inf)
    np.minimum.at(first, counts.item, counts.step / window.steps_a_day)
    if not (steps := window.publication_steps):
        return first
    dated = np.floor(counts.published * steps) / steps
    return np.where(np.isnan(dated), first, dated)
