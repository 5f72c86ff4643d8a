"""The fast path for a plain bandit, which refreshes so often that Python would take all the time.

A compiled loop works out its slates for a whole stretch of requests, and the engine then serves
them as one batch. The results are those of one refresh after another, to the last digit.
"""

from typing import cast

import numpy as np

from feedsim.feed.messages import Requests, Slates, Source
from feedsim.kernels import bandit
from feedsim.kernels.ordering import Ordered
from feedsim.policies.policy import Policy
from feedsim.policies.ranker import random_slot_draws
from feedsim.policies.rankers.greedy import EpsilonGreedy, Greedy
from feedsim.policies.rankers.oracle import Oracle
from feedsim.policies.rankers.popular import Popular
from feedsim.policies.rankers.thompson import Thompson, draws_every_item
from feedsim.policies.rankers.ucb import UpperConfidenceBound
from feedsim.policies.rankers.uniform import Uniform
from feedsim.scenario.scenario import Scenario
from feedsim.world.users import Visits
from feedsim.world.world import World

_RULES: dict[type, int] = {
    Uniform: bandit.FIXED,
    Oracle: bandit.FIXED,
    Greedy: bandit.MEAN,
    EpsilonGreedy: bandit.MEAN,
    Popular: bandit.POPULAR,
    UpperConfidenceBound: bandit.UCB,
    Thompson: bandit.THOMPSON,
}
_PLAIN_KEYS = {"ranker", "prior", "counts", "switch_day"}
_LONGEST_INTERVAL = 100
"""The most requests between refreshes for this path. Longer batches are quick enough as it is."""


def is_plain(scenario: Scenario, policy: Policy) -> bool:
    """Return whether clicks have fixed chances, and the policy is a bare ranker with one prior."""
    feed, settings = scenario.feed, policy.settings
    return (
        not feed.refresh_minutes
        and (feed.refresh_requests or 1) <= _LONGEST_INTERVAL
        and type(policy.ranker) in _RULES
        and (settings.prior is None or settings.prior.kind in ("fitted", "fixed", "none"))
        and not any(value for key, value in vars(settings).items() if key not in _PLAIN_KEYS)
        and not (feed.no_repeat_items or feed.click_delay_minutes or feed.early_days)
        and not (scenario.items.half_life_days or scenario.switched_on() - {"signups"})
    )


def plain_slates(
    policy: Policy, world: World, visits: Visits, requests: Requests, every: int
) -> tuple[Slates, int] | None:
    """Work out slates from just after a refresh, with another refresh after `every` requests.

    Returns the slates of as many visits as could be served at once, and the first row after their
    last refresh. Returns None if the engine must go one refresh at a time.
    """
    ranker, items, feed = policy.ranker, policy.items, world.settings.feed
    rule = _RULES[type(ranker)]
    if not len(items) or (
        rule == bandit.THOMPSON and not draws_every_item(every, feed.slots, len(items))
    ):
        return None
    if rule == bandit.UCB and not ranker.settings.untried_first:
        rule = bandit.UCB_WITH_PRIOR
    a, b = cast(tuple[float, float], items.prior()) if ranker.default_prior else (0.0, 0.0)
    c = ranker.settings.c if isinstance(ranker, UpperConfidenceBound) else 0.0
    truth, scores = world.items, np.zeros(len(items))
    if isinstance(ranker, Oracle):
        scores = truth.recent_appeal[items.id]
    elif rule not in (bandit.FIXED, bandit.THOMPSON):
        scores = np.asarray(ranker.score(requests, items))
    slates = Slates.of(np.empty((len(visits), feed.slots), np.int64), policy.ranked_source)
    until_day = world.supply.next_change
    served, refreshed = bandit.play(
        bandit.Strategy(rule, float(a), float(b), float(c), float(ranker.random_slot_share)),
        Ordered(items.id, scores),
        policy.counts.copy_of_tallies(),
        random_slot_draws(items.id, Source.EPSILON, feed.slots, most_seen=0),
        bandit.Traffic(visits.time_days, visits.policy_key, visits.world_key, every, until_day),
        bandit.Truth(feed.attention(), truth.recent_appeal, truth.published_day),
        (slates.item, slates.source),
    )
    return slates[:served], refreshed
