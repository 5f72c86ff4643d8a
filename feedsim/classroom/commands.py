"""All that a browser may ask for: an action, and a few bounded numbers. It never sends a name."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from feedsim.api import InputError
from feedsim.api.simulation import Settings, setting

T = TypeVar("T")

MOST_SEED = 999_999_999
MAY_RESTART = ("reset", "restore", "seed", "slide")
UNDOABLE = (*MAY_RESTART, "rescue", "add", "close")


class Command(Settings):
    serial: int = setting(0, "Counts a tab's commands, so that a repeat is a change", ge=0)
    action: Literal[
        "open", "work", "step", "reset", "restore", "seed", "slide", "rescue", "add", "close",
        "pull", "truth", "totals", "view", "watch", "download",
    ]  # fmt: skip
    place: int = setting(0, "Which slider, policy, world, lever or panel", ge=0, le=1_000)
    value: float = setting(0.0, "A slider's value")
    seed: int = setting(0, "The new seed", ge=0, le=MOST_SEED)
    times: int = setting(1, "Pulls of a lever", ge=1, le=100)
    on: bool = setting(False, "A switch's position")
    address: str = setting("", "The lesson to open, as `Address` writes it", max_length=40_000)


def chosen(choices: Sequence[T], place: int) -> T:
    if place >= len(choices):
        raise InputError("The page has no such choice.")
    return choices[place]
