"""The proxy around a user's mechanism or metric, which reports failures under its name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feedsim.errors import PluginError
from feedsim.plugins.choice import Choice
from feedsim.plugins.code import plugin_failure
from feedsim.randomness import KeyedRng

HUGE = 1e12
"""The largest factor that a plug-in may give. Products of larger ones would soon overflow."""


class Guarded:
    """Builds a plug-in and forwards to it, turning any error in a method into a `PluginError`."""

    def __init__(self, role: str, name: str, choice: Choice, world: Any, seed: int) -> None:
        """Build the plug-in from its settings, what it sees of the world, and its own draws."""
        self._title = f"{role.capitalize()} {name} ({choice.kind})"
        keyed_rng = KeyedRng(seed, f"{role} {name}/")
        self.plugin = self.call(choice.part, choice.settings, world, keyed_rng)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "plugin":  # Copying asks for these before they exist.
            raise AttributeError(name)
        member = getattr(self.plugin, name)
        return partial(self.call, member) if callable(member) else member

    def call(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except (Exception, SystemExit) as error:
            failure = plugin_failure(self._title, error)
        if str(failure).endswith("is read-only"):
            advice = "To change the chance of a click, return a factor from a mechanism's appeal."
            raise PluginError(f"{failure}\n{advice}")
        raise failure


def check_range(values: ArrayLike, what: str, low: float, high: float) -> None:
    """Refuse NaN and numbers out of range. `what` begins the message, such as "it returned"."""
    numbers = np.asarray(values, float)
    if numbers.size and not low <= numbers.min() <= numbers.max() <= high:
        value = numbers[~((numbers >= low) & (numbers <= high))].flat[0]
        raise PluginError(f"{what} {value:g}, which is not a number from {low:g} to {high:g}.")
