"""Serving new users, by a ladder of remedies whose steps multiply into one score."""

from typing import Annotated

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout, needs_newcomers
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.feed.platform import Audience
from feedsim.policies.part import needs
from feedsim.policies.ranker import fill_random_slots, rank_by_niche
from feedsim.settings import ON_OR_OFF, Settings, setting

_LAST_RESORT = 1e-100
"""The factor on scores outside the curated pool, so those items only fill a short slate."""


class CuratedSettings(Settings):
    """Proven items from every topic, plus some fresh ones."""

    per_topic: int = setting(20, "Proven items kept for each topic", ge=1, le=300)
    proven_impressions: int = setting(100, "Impressions that make an item proven", ge=0, le=10**9)
    variety: float = setting(
        0.15, "Each further item of a topic loses this share", ge=0, le=0.5, tune=(0, 0.5)
    )
    fresh_share: float = setting(
        0.1, "Share of slots for fresh items", ge=0, le=1, live=True, tune=(0, 0.5)
    )
    fresh_days: float = setting(1.0, "Items younger than this are fresh", gt=0, le=1e6)


class PickedTopicsSettings(Settings):
    """Ask for favourite topics at sign-up."""

    lift: float = setting(
        2.5, "A picked topic's weight against another's", ge=1, le=1000, tune=(1, 20)
    )


class TopicThompsonSettings(Settings):
    """Thompson sampling over topics, from a Gamma posterior of the user's affinity."""

    strength: float = setting(
        2.0, "Clicks' worth of belief in the other steps", ge=0.01, le=1e6, tune=(0.2, 50)
    )


class ShorterItemsSettings(Settings):
    """Shorter items, which are finished more often."""

    power: float = setting(
        0.5, "Scores go as length to the power minus this", gt=0, le=10, tune=(0.05, 2)
    )


class NewcomerSettings(Settings):
    """How users who signed up are served, until the hand-over. A step is true, false or a table."""

    handover_impressions: int = setting(
        100,
        "After this many items the ranker takes over",
        ge=0,
        le=100_000,
        live=True,
        tune=(10, 1000),
    )
    epsilon: float | None = setting(
        None,
        "Chance that a newcomer's slot is random. Absent: the ranker's",
        ge=0,
        le=1,
        live=True,
        tune=(0.005, 0.5),
    )
    curated: Annotated[CuratedSettings | None, ON_OR_OFF] = None
    similar_profiles: bool = setting(False, "Favour the topics that similar profiles like")
    picked_topics: Annotated[PickedTopicsSettings | None, ON_OR_OFF] = None
    topic_thompson: Annotated[TopicThompsonSettings | None, ON_OR_OFF] = None
    shorter_items: Annotated[ShorterItemsSettings | None, ON_OR_OFF] = None

    def steps(self) -> dict[str, str | None]:
        """Return the steps that are on, each with the table that it needs in the scenario."""
        tables = {
            "curated": None,
            "similar_profiles": "profiles",
            "picked_topics": "onboarding",
            "topic_thompson": "topics",
            "shorter_items": "signals",
        }
        return {step: table for step, table in tables.items() if getattr(self, step)}

    def objection(self, layout: Layout) -> str | None:
        """Return why the ladder cannot work in this world, or None."""
        if objection := needs_newcomers(layout):
            return objection
        if not self.steps() and self.epsilon is None:
            return "has no step, so it would change nothing. Add one, such as curated = true."
        missing = (needs(layout, table, step) for step, table in self.steps().items() if table)
        return " ".join(filter(None, missing)) or None


def serve_newcomers(
    ladder: NewcomerSettings,
    requests: Requests,
    items: Items,
    audience: Audience,
    rng: np.random.Generator,
    layout: Layout,
) -> Slates:
    """Return slates ranked by the ladder's score for each item, times its weight for each topic."""
    scores = items.keep("ladder", lambda: _item_scores(ladder, items))
    weights = _topic_weights(ladder, requests, audience, rng)
    weights = weights.repeat(layout.niches // layout.topics, axis=1)
    ranked, _ = rank_by_niche(requests, items, scores, weights, layout.slots)
    slates = Slates.of(ranked, Source.NEWCOMER)
    if curated := ladder.curated:
        fresh = items.id[items.age_days < curated.fresh_days]
        fill_random_slots(slates, requests, fresh, curated.fresh_share, Source.FRESH)
    return slates


def _item_scores(ladder: NewcomerSettings, items: Items) -> Floats:
    """Return each item's mean CTR, adjusted by the steps that treat all newcomers alike."""
    scores = np.array(items.mean)
    if shorter := ladder.shorter_items:
        scores *= (items.length_seconds / np.median(items.length_seconds)) ** -shorter.power
    if curated := ladder.curated:
        proven = items.impressions >= curated.proven_impressions
        order = np.lexsort((-scores, ~proven, items.topic))
        topics = items.topic[order]
        place = np.empty(len(items), np.int64)
        place[order] = np.arange(len(items)) - np.searchsorted(topics, topics)
        kept = proven & (place < curated.per_topic)
        scores *= np.where(kept, (1 - curated.variety) ** np.minimum(place, 300), _LAST_RESORT)
    return scores


def _topic_weights(
    ladder: NewcomerSettings, requests: Requests, audience: Audience, rng: np.random.Generator
) -> Floats:
    """Return the weights from the steps that depend on the user, shaped (requests, topics)."""
    context = requests.context
    weights = np.ones(context.topic_clicks.shape)
    if ladder.similar_profiles:
        weights *= audience.profile_affinity(context.profile)
    if ladder.picked_topics:
        lifts = np.where(context.picked, ladder.picked_topics.lift, 1.0)
        weights *= lifts / lifts.mean(axis=1, keepdims=True)
    if ladder.topic_thompson:
        strength = ladder.topic_thompson.strength
        rate = strength / weights + context.topic_expected
        weights = rng.standard_gamma(strength + context.topic_clicks) / rate
    return weights
