"""Compiling the policies' kernels on one core, while another compiles the world's."""

import numpy as np

from feedsim.arrays import read_only
from feedsim.feed.platform import Listing, Platform
from feedsim.plugins.choice import choices_in
from feedsim.policies.policy import Policy, is_personal
from feedsim.randomness import KeyedRng
from feedsim.scenario.scenario import Scenario

_MOST_ITEMS, _REQUESTS = 1_000, 16


def rehearse(scenario: Scenario) -> None:
    """Let each built-in policy serve a few requests with no world. The first come last, since a
    real run gets to those first."""
    layout, keyed_rng = scenario.layout(), KeyedRng(0)
    ids, users = (
        np.arange(min(scenario.items.starting or _MOST_ITEMS, _MOST_ITEMS)),
        np.arange(_REQUESTS),
    )
    none, ones = np.zeros_like(ids), np.ones(len(ids))
    features = np.zeros((len(ids), layout.content_features))
    for name, settings in reversed(scenario.policies.items()):
        homes = (choice.part.__module__ for choice in choices_in(settings))
        if scenario.is_oracle(name) or not all(
            home.startswith("feedsim.policies.") for home in homes
        ):
            continue
        platform = Platform(scenario.feed, layout, is_personal(settings), 0)
        policy = Policy(name, settings, platform, keyed_rng)
        platform.catalogue.add(Listing(ids, 0 * ones, none, none, none, features, ones, none, none))
        platform.catalogue.live = read_only(ids.copy())
        platform.audience.add(users, veteran=True)
        policy.refresh(None)
        policy.serve(
            platform.receive(users, users, np.zeros(len(users)), keyed_rng.keys("", users))
        )
