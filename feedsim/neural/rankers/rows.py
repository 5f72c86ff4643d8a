"""The inputs of the multi-task network."""

from dataclasses import dataclass

import jax
import numpy as np

from feedsim.api.simulation import EMPTY, Batch, Bools, Floats, Ints, Items, Layout, Requests
from feedsim.neural.rankers.features import (
    age_feature,
    content_features,
    content_width,
    distinct,
    profile_features,
    side_by_side,
)

CTR_COLUMN, AGE_COLUMN = 0, 6
"""Where an item's CTR so far, and the log of its age, stand among its features."""
_OF_COUNTS, _NUMBERS = slice(0, 3), 7
"""They begin with three of its counts, three of the user and its topic, and its age."""


@jax.tree_util.register_dataclass
@dataclass
class Rows(Batch):
    """A row for each request. `item` and `age_days` have an entry for each of its items."""

    user: Floats
    impressions: Floats
    history: Floats
    """The content of the latest items clicked."""
    remembered: Bools
    item: Floats
    age_days: Floats


def row_widths(layout: Layout) -> tuple[int, int, int]:
    """The numbers of features of a user, an item, and an item in the history."""
    return sum(layout.profile_sizes), content_width(layout) + _NUMBERS, content_width(layout)


def counts_of(items: Items) -> Floats:
    """Return the trials when new, the clicks and the finishes, in a row for each item."""
    return np.column_stack([items.as_new().trials, items.clicks, items.finishes])


def rows_of(
    requests: Requests, items: Items, listed: Ints, layout: Layout, counts: Floats | None = None
) -> Rows:
    """The listed items for each request, with the platform's present counts if none are given."""
    known, clicked = requests.context, requests.context.recent_clicks
    # Each item is described once. An empty place borrows the description of any item.
    both = np.hstack([listed, clicked])
    ids, places = distinct(np.where(both == EMPTY, both.max(), both))
    places, in_history = places[:, : listed.shape[1]], places[:, listed.shape[1] :]
    items = items.with_ids(ids)
    content = content_features(items, layout)
    of_items = side_by_side(np.zeros((len(ids), _NUMBERS)), content)
    if counts is None:
        of_items[:, _OF_COUNTS] = _count_features(counts_of(items))
    item = of_items.take(places, axis=0)
    if counts is not None:
        item[..., _OF_COUNTS] = _count_features(counts)

    on_topic = np.arange(len(requests))[:, None] * layout.topics + items.topic[places]
    of_topics = np.log(known.affinity()), np.log1p(known.topic_expected) - 1, known.picked
    for column, of_topic in enumerate(of_topics, _OF_COUNTS.stop):
        item[..., column] = of_topic.take(on_topic)
    age_days = np.maximum(requests.time_days[:, None] - items.published_day[places], 0)
    item[..., AGE_COLUMN] = age_feature(age_days)[..., 0]

    remembered = clicked != EMPTY
    or_nothing = np.vstack([content, np.zeros_like(content[:1])])
    return Rows(
        user=profile_features(known, layout),
        impressions=known.impressions.astype(np.float32),
        history=or_nothing.take(np.where(remembered, in_history, len(content)), axis=0),
        remembered=remembered,
        item=item,
        age_days=age_days.astype(np.float32),
    )


def _count_features(counts: Floats) -> Floats:
    trials, clicks, finishes = counts[..., 0], counts[..., 1], counts[..., 2]
    numbers = [
        np.log((clicks + 2) / (trials + 20)) + 2,
        np.log((finishes + 2) / (clicks - finishes + 2)),
        np.log1p(trials) / 2 - 2,
    ]
    return np.stack(numbers, axis=-1)
