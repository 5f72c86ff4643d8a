"""What the platform knows of users and items, as numbers of about unit size."""

import numpy as np

from feedsim.api.simulation import Array, Context, Floats, Ints, Items, Layout

_TYPICAL_SECONDS = 30.0


def side_by_side(*parts: Array) -> Floats:
    return np.concatenate(parts, axis=-1, dtype=np.float32)


def distinct(ids: Ints) -> tuple[Ints, Ints]:
    """The ids that occur, rising, and each one's place among them, without sorting them all."""
    if not ids.size:
        return ids.ravel(), ids
    lowest = ids.min()
    present = np.zeros(ids.max() - lowest + 1, bool)
    present[offsets := ids - lowest] = True
    found = np.flatnonzero(present)
    places = np.empty(len(present), np.int64)
    places[found] = np.arange(len(found))
    return found + lowest, places.take(offsets)


def profile_features(known: Context, layout: Layout) -> Floats:
    """Region, device and age band, one-hot, in that order."""
    traits = enumerate(layout.profile_sizes)
    return side_by_side(*(known.profile[:, [trait]] == np.arange(size) for trait, size in traits))


def user_features(known: Context, layout: Layout) -> Floats:
    """The profile, then for each topic the user's affinity and whether they picked it."""
    return side_by_side(profile_features(known, layout), np.log(known.affinity()), known.picked)


def user_width(layout: Layout) -> int:
    return sum(layout.profile_sizes) + 2 * layout.topics


def content_features(items: Items, layout: Layout) -> Floats:
    """What can be read off an item on publication: its topic, content and length."""
    seconds = np.where(items.length_seconds > 0, items.length_seconds, _TYPICAL_SECONDS)
    topic = items.topic[:, None] == np.arange(layout.topics)
    return side_by_side(topic, items.features, np.log(seconds / _TYPICAL_SECONDS)[:, None])


def content_width(layout: Layout) -> int:
    return layout.topics + layout.content_features + 1


def age_feature(age_days: Floats) -> Floats:
    return np.log1p(np.maximum(age_days, 0))[..., None] - 2
