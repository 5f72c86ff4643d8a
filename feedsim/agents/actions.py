"""What both kinds of action share: numbers from -1 to 1, as libraries of agents expect."""

from typing import Any

import numpy as np
from gymnasium import spaces

from feedsim.arrays import Floats
from feedsim.errors import InputError


def action_box(size: int) -> spaces.Box:
    return spaces.Box(-1, 1, (size,), np.float32)


def numbers_in(action: Any, size: int, meaning: str) -> Floats:
    """A float64 copy, so that nothing is rounded and the caller may reuse its array."""
    try:
        numbers = np.array(action, float)
    except (TypeError, ValueError):
        raise InputError(f"The action is no array of numbers. It must be {meaning}.") from None
    if numbers.shape != (size,):
        raise InputError(f"The action has shape {numbers.shape}. It must be ({size},): {meaning}.")
    return numbers
