"""What every class that a `kind` can name has in common."""

from typing import Any, ClassVar

import feedsim.settings
from feedsim.feed.layout import Layout


class Pluggable:
    """It has validated settings, and all its state must survive `copy.deepcopy`."""

    Settings: ClassVar[type[feedsim.settings.Settings]] = feedsim.settings.Settings
    settings: Any
    """Live ones are replaced in mid-run, so read them each time."""

    def setup(self) -> None:
        """Make any state."""

    @classmethod
    def objection(cls, settings: Any, layout: Layout) -> str | None:
        """Why these settings make no sense in a world of this layout, and the fix."""
        return None
