"""What every stage of a policy has in common, built in or plugged in."""

from typing import Any, ClassVar

import numpy as np

from feedsim.feed.items import Feedback, Items
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.plugins.pluggable import Pluggable


class Part(Pluggable):
    """A stage of a policy. `setup` is called once `settings`, `layout` and `rng` are there."""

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
        """Roughly its own memory at the peak, if that can be large."""
        return 0.0


def needs(layout: Layout, table: str, who: str) -> str | None:
    """The objection to using `who` in a world without the table."""
    if table in layout.mechanisms:
        return None
    return f"{who} needs a [{table}] table in the scenario. Add one; it may be empty."
