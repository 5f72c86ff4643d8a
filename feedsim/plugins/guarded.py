"""A user's mechanism or metric, whose failures are told under its name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feedsim.errors import PluginError
from feedsim.plugins.choice import Choice
from feedsim.plugins.code import own_traceback

HUGE = 1e12
"""No factor of a plug-in's may pass this. Products of larger ones would soon overflow."""


def check_range(values: ArrayLike, what: str, low: float, high: float) -> None:
    """Refuse NaN, and numbers outside the range. `what` begins the error, as "it returned"."""
    numbers = np.asarray(values, float)
    if numbers.size and not low <= numbers.min() <= numbers.max() <= high:
        value = numbers[~((numbers >= low) & (numbers <= high))].flat[0]
        raise PluginError(f"{what} {value:g}, which is not a number from {low:g} to {high:g}.")


class Guarded:
    """Stands for the instance that it makes. Only its methods' calls go through this."""

    def __init__(self, role: str, name: str, choice: Choice, *arguments: Any) -> None:
        self._title = f"{role} {name} ({choice.kind})"
        self.own = self.call(choice.part, choice.settings, *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "own":  # Copying looks for these before there are any.
            raise AttributeError(name)
        found = getattr(self.own, name)
        return partial(self.call, found) if callable(found) else found

    def call(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, PluginError) else f"\n{own_traceback(error)}"
            if cause.endswith("is read-only"):
                cause += (
                    "\nTo change the chance of a click, return a factor from a mechanism's appeal."
                )
            raise PluginError(f"{self._title} failed: {cause}") from None
