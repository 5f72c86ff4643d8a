"""The inputs of the multi-task network."""

from dataclasses import dataclass

import jax
import numpy as np

from feedsim.arrays import EMPTY, Batch, Bools, Floats, Ints
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Requests
from feedsim.neural.count_history import counts_of
from feedsim.neural.features import (
    age_feature,
    content_features,
    content_width,
    profile_features,
    side_by_side,
)

CTR_COLUMN, AGE_COLUMN = 0, 6
"""Where an item's CTR so far, and the log of its age, stand among its features."""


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
    return sum(layout.profile_sizes), content_width(layout) + 7, content_width(layout)


def rows_of(
    requests: Requests, items: Items, listed: Ints, layout: Layout, counts: Floats | None = None
) -> Rows:
    """The listed items for each request, with the platform's present counts if none are given."""
    known, clicked = requests.context, requests.context.recent_clicks
    # Each item is described once. An empty place borrows the description of any item.
    both = np.hstack([listed, clicked])
    ids, places = np.unique(np.where(both == EMPTY, both.max(), both), return_inverse=True)
    places, in_history = np.hsplit(places, [listed.shape[1]])
    items = items.with_ids(ids)
    content = content_features(items, layout)

    trials, clicks, finishes = np.moveaxis(
        counts_of(items)[places] if counts is None else counts, -1, 0
    )
    on_topic = np.arange(len(requests))[:, None], items.topic[places]
    numbers = [
        np.log((clicks + 2) / (trials + 20)) + 2,
        np.log((finishes + 2) / (clicks - finishes + 2)),
        np.log1p(trials) / 2 - 2,
        np.log(known.affinity())[on_topic],
        np.log1p(known.topic_expected[on_topic]) - 1,
        known.picked[on_topic],
    ]
    age_days = np.maximum(requests.time_days[:, None] - items.published_day[places], 0)
    return Rows(
        user=profile_features(known, layout),
        impressions=known.impressions.astype(np.float32),
        history=content[in_history] * (clicked != EMPTY)[..., None],
        remembered=clicked != EMPTY,
        item=side_by_side(np.stack(numbers, axis=-1), age_feature(age_days), content[places]),
        age_days=age_days.astype(np.float32),
    )
