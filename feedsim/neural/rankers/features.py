"""The networks' inputs: what the platform knows of users and items, scaled to about unit size."""

from dataclasses import dataclass

import jax
import numpy as np

from feedsim.api.arrays import EMPTY, Array, Batch, Bools, Floats, Ints
from feedsim.api.policies import Context, Items, Layout, Requests

# In `Rows.item`, an item's content follows three features of its counts (the first is its CTR),
# three of the user's interest in its topic, and the log of its age.
CTR_COLUMN, AGE_COLUMN = 0, 6
_COUNT_COLUMNS, _FIRST_CONTENT_COLUMN = slice(0, 3), 7
_TYPICAL_SECONDS = 30.0


@jax.tree_util.register_dataclass
@dataclass
class Rows(Batch):
    """The multi-task network's inputs, with a row for each request."""

    user: Floats
    impressions: Floats
    history: Floats
    """The content of the user's latest clicked items, shaped (requests, places, features)."""
    remembered: Bools
    """Whether each place of the history holds a click."""
    item: Floats
    """The features of the items to be scored, shaped (requests, items, features)."""
    age_days: Floats


def rows_of(
    requests: Requests, items: Items, listed: Ints, layout: Layout, counts: Floats | None = None
) -> Rows:
    """Return the inputs for scoring the item IDs in `listed`, shaped (requests, items).

    `counts` holds `counts_of` each listed item as it was shown. The default is its present counts.
    """
    context, clicked = requests.context, requests.context.recent_clicks
    # Each item is described once. An empty place borrows the description of any item.
    both = np.hstack([listed, clicked])
    ids, places = distinct(np.where(both == EMPTY, both.max(), both))
    places, history_places = places[:, : listed.shape[1]], places[:, listed.shape[1] :]
    items = items.with_ids(ids)
    content = content_features(items, layout)
    by_item = side_by_side(np.zeros((len(ids), _FIRST_CONTENT_COLUMN)), content)
    if counts is None:
        by_item[:, _COUNT_COLUMNS] = _count_features(counts_of(items))
    item = by_item.take(places, axis=0)
    if counts is not None:
        item[..., _COUNT_COLUMNS] = _count_features(counts)

    topic_places = np.arange(len(requests))[:, None] * layout.topics + items.topic[places]
    interests = np.log(context.affinity()), np.log1p(context.topic_expected) - 1, context.picked
    for column, by_topic in enumerate(interests, _COUNT_COLUMNS.stop):
        item[..., column] = by_topic.take(topic_places)
    age_days = np.maximum(requests.time_days[:, None] - items.published_day[places], 0)
    item[..., AGE_COLUMN] = age_feature(age_days)

    remembered = clicked != EMPTY
    padded = np.vstack([content, np.zeros_like(content[:1])])
    return Rows(
        user=_profile_features(context, layout),
        impressions=context.impressions.astype(np.float32),
        history=padded.take(np.where(remembered, history_places, len(content)), axis=0),
        remembered=remembered,
        item=item,
        age_days=age_days.astype(np.float32),
    )


def row_widths(layout: Layout) -> tuple[int, int, int]:
    """Return the numbers of features in `Rows.user`, `Rows.item` and `Rows.history`."""
    content = content_width(layout)
    return sum(layout.profile_sizes), _FIRST_CONTENT_COLUMN + content, content


def user_features(context: Context, layout: Layout) -> Floats:
    """Return each user's profile, their affinity for each topic, and which topics they picked."""
    profile = _profile_features(context, layout)
    return side_by_side(profile, np.log(context.affinity()), context.picked)


def user_width(layout: Layout) -> int:
    return sum(layout.profile_sizes) + 2 * layout.topics


def _profile_features(context: Context, layout: Layout) -> Floats:
    """Return each user's region, device and age band, one-hot and in that order."""
    traits = enumerate(layout.profile_sizes)
    return side_by_side(*(context.profile[:, [trait]] == np.arange(size) for trait, size in traits))


def content_features(items: Items, layout: Layout) -> Floats:
    """Return what is known of each item on publication: its topic, content and length."""
    seconds = np.where(items.length_seconds > 0, items.length_seconds, _TYPICAL_SECONDS)
    topic = items.topic[:, None] == np.arange(layout.topics)
    return side_by_side(topic, items.features, np.log(seconds / _TYPICAL_SECONDS)[:, None])


def content_width(layout: Layout) -> int:
    return layout.topics + layout.content_features + 1


def age_feature(age_days: Floats) -> Floats:
    return np.log1p(np.maximum(age_days, 0)) - 2


def counts_of(items: Items) -> Floats:
    """Return each item's age-discounted trials, clicks and finishes, shaped (items, 3)."""
    return np.column_stack([items.as_new().trials, items.clicks, items.finishes])


def _count_features(counts: Floats) -> Floats:
    trials, clicks, finishes = counts[..., 0], counts[..., 1], counts[..., 2]
    log_ctr = np.log((clicks + 2) / (trials + 20)) + 2
    finish_log_odds = np.log((finishes + 2) / (clicks - finishes + 2))
    return np.stack([log_ctr, finish_log_odds, np.log1p(trials) / 2 - 2], axis=-1)


def side_by_side(*parts: Array) -> Floats:
    return np.concatenate(parts, axis=-1, dtype=np.float32)


def distinct(ids: Ints) -> tuple[Ints, Ints]:
    """Return `np.unique(ids, return_inverse=True)`, in linear time for IDs that lie close."""
    if not ids.size:
        return ids.ravel(), ids
    lowest = ids.min()
    present = np.zeros(ids.max() - lowest + 1, bool)
    present[offsets := ids - lowest] = True
    unique = np.flatnonzero(present)
    places = np.empty(len(present), np.int64)
    places[unique] = np.arange(len(unique))
    return unique + lowest, places.take(offsets)
