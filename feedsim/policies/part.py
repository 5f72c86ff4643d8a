"""The base class of a policy's parts, and the guards that name the part that fails."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from feedsim.arrays import EMPTY, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Feedback, Items
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.feed.messages import Requests
from feedsim.kernels.barred import shows_barred
from feedsim.plugins.pluggable import Pluggable

T = TypeVar("T")

BLAMED_STAGE = "feedsim_stage"
"""The attribute of an error in which `Blame` names the stage that raised it."""


class Part(Pluggable):
    """A stage of a policy. `setup` is called once `settings`, `layout` and `rng` are set."""

    reads_as_shown: ClassVar[bool] = False
    """Whether a built-in part reads `feedback.as_shown`. A plug-in always may."""

    def __init__(self, settings: Any, layout: Layout, rng: np.random.Generator) -> None:
        self.settings = settings
        self.layout = layout
        self.rng = rng
        """The only source of randomness that repeats from the seed."""
        self.setup()

    def learn(self, feedback: Feedback, items: Items) -> None:
        """Take in the impressions that became known at a refresh. `items` are the live ones."""

    @property
    def reads_feedback(self) -> bool:
        return type(self).learn is not Part.learn

    @classmethod
    def bytes_needed(cls, settings: Any, layout: Layout, load: PeakLoad) -> float:
        """Estimate the part's memory at the peak. Only a part that can be large needs to."""
        return 0.0


def needs(layout: Layout, table: str, who: str) -> str | None:
    """Return the objection to using `who` if the scenario lacks the table, and otherwise None."""
    if table in layout.mechanisms:
        return None
    return f"{who} needs a [{table}] table in the scenario. Add one; it may be empty."


@dataclass(frozen=True)
class Blame:
    """A context that marks an error as this stage's, unless it came from a stage further in."""

    stage: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            vars(error).setdefault(BLAMED_STAGE, self.stage)

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        """Return `action(*arguments)`, called inside this context."""
        with self:
            return action(*arguments)


def check_slates(slates: Ints, requests: Requests, live: Ints, slots: int) -> None:
    """Raise PluginError unless each slate has only live, unseen items, with no repeat or gap."""
    if slates.shape != (len(requests), slots):
        raise PluginError(f"slates have shape {slates.shape}, not {(len(requests), slots)}.")
    shown, ordered = slates != EMPTY, np.sort(slates, axis=1)
    faults = {
        "an item that is not live": ~np.isin(slates[shown], live),
        "the same item twice": (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != EMPTY),
        "a gap above an item": shown[:, 1:] > shown[:, :-1],
    }
    for fault, places in faults.items():
        if places.any():
            raise PluginError(f"a slate holds {fault}.")
    if requests.seen.size and shows_barred(live, slates, requests.seen):
        raise PluginError("a slate holds an item that its user has seen, or may not see.")
