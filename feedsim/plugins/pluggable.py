"""The base class of everything that a scenario can choose by `kind`."""

import inspect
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
        """Return why the settings cannot work in this world and how to fix them, or None.

        It is called when a scenario is loaded. Any text refuses the scenario, and is shown to the
        user after the table's name. `layout.mechanisms` names the tables that are on.
        """
        return None


def summary_of(cls: type) -> str:
    """Return the first paragraph of a class's docstring, on one line."""
    return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())
