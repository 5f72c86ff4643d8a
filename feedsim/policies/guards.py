"""Guards around a policy's plug-ins: naming the part that failed, and checking each slate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from feedsim.arrays import EMPTY, Ints
from feedsim.errors import FeedsimError, PluginError
from feedsim.feed.messages import Requests
from feedsim.kernels.barred import shows_barred
from feedsim.plugins.choice import Choice
from feedsim.plugins.code import own_traceback

T = TypeVar("T")

_MARK = "feedsim_stage"


@dataclass(frozen=True)
class Blame:
    """A context that marks an error as this stage's, unless it came from a stage further in."""

    stage: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            vars(error).setdefault(_MARK, self.stage)

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        with self:
            return action(*arguments)


def attributed_error(
    error: BaseException, policy: str, stages: Mapping[str, Choice]
) -> BaseException:
    """What to raise: a plug-in's failure under its name, and feedsim's own as it is."""
    stage = vars(error).pop(_MARK, "")
    choice = stages.get(stage)
    if choice and choice.is_plugin:
        cause = str(error) if isinstance(error, PluginError) else f"\n{own_traceback(error)}"
        return PluginError(f"Policy {policy} ({choice.kind}) failed: {cause}")
    place = f"its built-in {stage}, {choice.kind}" if choice else "feedsim's own code"
    if isinstance(error, PluginError):  # Built-in parts are held to the same contract.
        return FeedsimError(f"Policy {policy} failed in {place}: {error}")
    error.add_note(f"Policy {policy} failed in {place}.")
    return error


def check_slates(slates: Ints, requests: Requests, live: Ints, slots: int) -> None:
    if slates.shape != (len(requests), slots):
        raise PluginError(f"slates have shape {slates.shape}, not {(len(requests), slots)}.")
    shown, ordered = slates != EMPTY, np.sort(slates, axis=1)
    faults = {
        "an item that is not live": ~np.isin(slates[shown], live),
        "the same item twice": (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != EMPTY),
        "a gap above an item": shown[:, 1:] > shown[:, :-1],
    }
    for fault, found in faults.items():
        if found.any():
            raise PluginError(f"a slate holds {fault}.")
    if requests.seen.size and shows_barred(live, slates, requests.seen):
        raise PluginError("a slate holds an item that its user has seen, or may not see.")
