"""What the world needs from a dataset, whose real click chances replace the equations.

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
    """A dataset's summary, which feedsim writes so that saved results open without the files."""

    sha256: dict[str, str] = setting(
        ..., "Each file's digest. A run refuses a file that has changed"
    )
    users: int = setting(..., "Number of users in the data", ge=1)
    items: int = setting(..., "Number of items in the data", ge=1)
    topics: int = setting(..., "Number of topics, or 0 if the data names none", ge=0)
    creators: int = setting(..., "Number of creators, or 0 if the data names none", ge=0)
    mean_ctr: float = setting(..., "Mean click chance over all users and items", ge=0, le=1)
    ctr_deciles: list[float] = setting(
        ...,
        "Deciles of the items' mean CTRs, from the least to the greatest",
        min_length=11,
        max_length=11,
    )


class Cast(ABC):
    """The assignment of a dataset's users and items to the user ids and item ids of one run."""

    dataset: str
    """The name of the dataset's table in the scenario."""
    items: GivenItems
    """The items' mean CTRs, topics and creators, by item id."""

    @abstractmethod
    def chances(self, users: Ints, shown: Ints) -> Floats:
        """Return each user's chance of clicking each item in their row of `shown`."""

    @abstractmethod
    def best(self, users: Ints, ids: Ints, scores: Floats, *search: Any) -> Ranking:
        """Return each user's best items by score × chance.

        `scores` has an entry for each of `ids`. `search` is the arguments of `top_by_niche` after
        its first.
        """

    @abstractmethod
    def tastes(self, users: Ints) -> Floats | None:
        """Return the users' tastes, shaped (users, topics), or None if the data has no topics."""

    @abstractmethod
    def user_names(self, users: Ints) -> Array:
        """Return what the dataset's files call these users."""

    @abstractmethod
    def item_names(self, ids: Ints) -> Array:
        """Return what the dataset's files call these items."""
