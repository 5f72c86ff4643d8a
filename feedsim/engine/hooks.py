"""Where a study reaches into a run: to route its requests, or to watch them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from feedsim.arrays import Bools, Floats, Ints
from feedsim.feed.messages import Reactions, Requests, Slates
from feedsim.feed.platform import Platform
from feedsim.metrics.recorder import Recorder
from feedsim.policies.policy import Policy
from feedsim.scenario.scenario import Scenario
from feedsim.world.round import TrueChances
from feedsim.world.world import World


class Router(Protocol):
    """Shares requests among policies."""

    @property
    def serving(self) -> tuple[str, ...]:
        """The policies that serve. The recorder looks into the first."""

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        """The requests with all that they may not be shown, and their slates."""

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        """Of what `serve` has just returned, with NaN where they are not known."""

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        """Return to the pools those of their slots that the users did not scroll down to."""

    def asks_topics(self, policies: Mapping[str, Policy], users: Ints) -> Bools:
        """Which of these new users must pick topics to sign up."""


@dataclass(frozen=True)
class SinglePolicy:
    """One policy serves everyone."""

    name: str

    @property
    def serving(self) -> tuple[str, ...]:
        return (self.name,)

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        requests = policies[self.name].screen(requests)
        return requests, policies[self.name].serve(requests)

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        return policies[self.name].propensities(requests, slates)

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        policies[self.name].take_back(unreached)

    def asks_topics(self, policies: Mapping[str, Policy], users: Ints) -> Bools:
        return np.full(len(users), policies[self.name].asks_topics)


class ServedRound(NamedTuple):
    """Some requests with their slates and reactions, before the platform has logged them."""

    requests: Requests
    slates: Slates
    reactions: Reactions
    chances: TrueChances
    scenario: Scenario
    world: World
    platform: Platform
    recorder: Recorder
    policy: Policy
    """The one that serves; of a router's, the first."""
    propensities: Callable[[], Floats]

    @property
    def day(self) -> int:
        return self.recorder.day


class Observer(Protocol):
    """Sees every round of requests. A fork gets a deep copy of it.

    Each user's requests come in order, but a later round of a batch may hold earlier requests.
    """

    def observe(self, round_: ServedRound) -> None: ...


class Driver(Protocol):
    """Takes a run one refresh at a time, as an agent does. See `Simulation.hand_to`."""

    def adjust(self, scenario: Scenario) -> Scenario:
        """Return the scenario with any live settings that the driver holds at its own values."""
