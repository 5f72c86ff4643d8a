"""Content features, which hint at an item's quality before anyone has seen it."""

import numpy as np

from feedsim.arrays import Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.randomness import correlated
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism


class ContentSettings(Settings):
    """Features that can be read off an item before anyone has seen it."""

    features: int = setting(4, "Numbers that describe each item", ge=1, le=128)
    quality_correlation: float = setting(
        0.6, "Correlation of the features' best linear mix with the item's quality", ge=0, le=1
    )


class Content(Mechanism):
    """Gives each item features that are noise, except along one direction that follows quality."""

    settings: ContentSettings
    reacts = False

    @classmethod
    def describe(cls, settings: ContentSettings) -> str | None:
        return "an item's content hints at its quality" if settings.quality_correlation else None

    @classmethod
    def memory_needed(
        cls, settings: ContentSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        return {"content.features": 24 * settings.features * load.items}

    def setup(self) -> None:
        drawn = self.keyed_rng.normals("content direction", np.arange(1), self.settings.features)[0]
        self.direction = drawn / np.linalg.norm(drawn)

    def admit_items(self, ids: Ints) -> None:
        width, direction = self.settings.features, self.direction
        noise = self.keyed_rng.normals("content", ids, width)
        along = noise @ direction
        signal = correlated(self.items.quality[ids], along, self.settings.quality_correlation)
        self.items.features[ids] = noise + np.outer(signal - along, direction)
