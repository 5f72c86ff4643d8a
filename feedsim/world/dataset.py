"""Real data in place of the equations: what the world needs to know of a dataset.

The core has no dataset of its own. An add-on registers one as a table of the scenario, which
`scenario/dataset.py` describes.
"""

from abc import ABC, abstractmethod
from typing import Any

from feedsim.arrays import Array, Floats, Ints
from feedsim.kernels.top_k import Ranking
from feedsim.settings import Settings, setting
from feedsim.world.items import GivenItems


class DatasetFacts(Settings):
    """Written into saved results, which then open without the files. Not for you to write."""

    sha256: dict[str, str] = setting(..., "By path. A run refuses a file that no longer matches")
    users: int = setting(..., "Rows", ge=1)
    items: int = setting(..., "Columns", ge=1)
    topics: int = setting(..., "Different topics, or 0", ge=0)
    creators: int = setting(..., "Different creators, or 0", ge=0)
    mean_ctr: float = setting(..., "The mean of all cells", ge=0, le=1)
    ctr_deciles: list[float] = setting(
        ..., "Of the items' means, from the least to the greatest", min_length=11, max_length=11
    )


class Cast(ABC):
    """Which of a dataset's users and items the users and items of one run play."""

    dataset: str
    """The name of the dataset's table in the scenario."""
    items: GivenItems
    """The items' mean CTRs, topics and creators, by item id."""

    @abstractmethod
    def chances(self, users: Ints, shown: Ints) -> Floats:
        """Return each user's chance of clicking each item in their row of `shown`."""

    @abstractmethod
    def best(self, users: Ints, ids: Ints, scores: Floats, *search: Any) -> Ranking:
        """Return each user's best items by score × chance. `search` is as for `top_by_niche`."""

    @abstractmethod
    def tastes(self, users: Ints) -> Floats | None:
        """Return the users' tastes, shaped (users, topics), or None if the data has no topics."""

    @abstractmethod
    def user_names(self, users: Ints) -> Array:
        """Return what the dataset's files call these users."""

    @abstractmethod
    def item_names(self, ids: Ints) -> Array:
        """Return what the dataset's files call these items."""
