"""The base class of everything that a scenario can choose by `kind`."""

from typing import Any, ClassVar

import feedsim.settings
from feedsim.feed.layout import Layout


class Pluggable:
    """A class with validated settings. All its state must survive `copy.deepcopy`."""

    Settings: ClassVar[type[feedsim.settings.Settings]] = feedsim.settings.Settings
    settings: Any
    """An instance of `Settings`. It is replaced when a live setting changes, so do not cache it."""

    def setup(self) -> None:
        """Create any state. It is called once, before the run."""

    @classmethod
    def objection(cls, settings: Any, layout: Layout) -> str | None:
        """Return why the settings cannot work in this world and how to fix them, or None."""
        return None
