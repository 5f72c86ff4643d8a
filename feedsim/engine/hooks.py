"""The three ways to reach into a run: route its requests, observe them, or drive it."""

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
    """Shares a run's requests among policies, as an A/B test does."""

    @property
    def serving(self) -> tuple[str, ...]:
        """The names of the policies that serve. Metrics about a policy describe the first."""

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        """Return the requests, with their ineligible items ruled out, and their slates."""

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        """Return the propensity of each slot that `serve` just filled, or NaN if it is unknown."""

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        """Give back to the pools their slots that users did not scroll down to."""

    def asks_topics(self, policies: Mapping[str, Policy], users: Ints) -> Bools:
        """Return which of these new users must pick topics to sign up."""


@dataclass(frozen=True)
class SinglePolicy:
    """The usual router, in which one policy serves everyone."""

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
    """What an observer sees: a round that has been served but not yet logged, and its run."""

    requests: Requests
    slates: Slates
    reactions: Reactions
    chances: TrueChances
    scenario: Scenario
    world: World
    platform: Platform
    recorder: Recorder
    policy: Policy
    """The policy that serves, or the first of several."""
    propensities: Callable[[], Floats]
    """A function that computes each slot's propensity, which can be slow."""

    @property
    def day(self) -> int:
        return self.recorder.day


class Observer(Protocol):
    """Sees every round from day 0 on. A fork gets a deep copy of it.

    Each user's requests come in order, but a later round of a batch may hold earlier requests.
    """

    def observe(self, round_: ServedRound) -> None: ...


class Driver(Protocol):
    """Steps a run from one refresh to the next, as an agent does. See `Simulation.hand_to`."""

    def adjust(self, scenario: Scenario) -> Scenario:
        """Return the scenario with the live settings that the driver controls set to its values.

        It is called at every change of settings, so that `[[changes]]` cannot undo the driver's.
        """
