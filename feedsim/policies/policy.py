"""A policy is a pipeline: candidates, ranker, diversity, random slots, pool, random traffic."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats
from feedsim.errors import FeedsimError, PluginError
from feedsim.feed.items import CatalogueView, Feedback, Items, ShownItems
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.feed.platform import Platform
from feedsim.kernels.top_k import Ranking, top_at_random, top_listed
from feedsim.plugins.choice import Choice, choices_in
from feedsim.plugins.code import plugin_failure
from feedsim.plugins.guarded import HUGE, check_range
from feedsim.policies.newcomers import serve_newcomers
from feedsim.policies.part import BLAMED_STAGE, Blame, check_slates
from feedsim.policies.pools.allocator import SlotAllocator
from feedsim.policies.pools.pool import Pool
from feedsim.policies.priors import Constant, Fitted, Fixed, NoPrior, Prior
from feedsim.policies.propensity import propensities
from feedsim.policies.ranker import Ranker, fill_random_slots, personalised, weighted
from feedsim.policies.rankers.oracle import Oracle, Truth
from feedsim.policies.rankers.uniform import Uniform
from feedsim.policies.settings import PolicySettings
from feedsim.policies.stages import (
    Eligibility,
    Reranker,
    Retrieval,
    rank_boosted,
    score_only_candidates,
)
from feedsim.randomness import KeyedRng, uniforms

T = TypeVar("T")

_RANKER, _CANDIDATES, _PRIOR, _DIVERSITY, _ELIGIBILITY = map(
    Blame, ("ranker", "candidates", "prior", "diversity", "eligibility")
)


class Policy:
    """One `[policies.NAME]` table at work: it builds the parts, serves slates and learns."""

    def __init__(
        self, name: str, settings: PolicySettings, platform: Platform, keyed_rng: KeyedRng
    ) -> None:
        self.name, self.settings, self._platform = name, settings, platform
        self._has_plugins = any(choice.is_plugin for choice in choices_in(settings))
        self._rng = keyed_rng.generator("policy")
        # Streams are named for the stage, never the policy, so copies of a policy act alike.
        parts = self._parts = dict[str, Any]()
        for stage, choice in _choices(settings).items():
            arguments = choice.settings, platform.layout, keyed_rng.generator(f"policy {stage}")
            parts[stage] = self._guarded(Blame(stage).call, choice.part, *arguments)
        self.ranker: Ranker = parts["ranker"]
        self._prior: Prior = parts["prior"]
        self._reranker: Reranker | None = parts.get("diversity")
        self.eligibility: Eligibility | None = parts.get("eligibility")
        self.retrieval = Retrieval(parts["candidates"]) if "candidates" in parts else None
        self.allocator = (
            SlotAllocator(parts["pool"], platform.catalogue, settings.pool_is_matched)
            if "pool" in parts
            else None
        )
        self.learners = [
            partial(Blame(stage).call, part.learn)
            for stage, part in parts.items()
            if part.reads_feedback
        ]
        self._shown = ShownItems() if self.learners and settings.keeps_items_as_shown else None
        self._slots = platform.layout.slots
        self.counts = platform.catalogue.counts(settings.counting(platform.layout))
        self.change(settings)
        self.refresh(None)

    def reveal(self, truth: Truth) -> None:
        """Hand the truth to the oracle, and to no other ranker."""
        for part in self._parts.values():
            if type(part) is Oracle:
                part.truth = truth

    def change(self, settings: PolicySettings) -> None:
        """Adopt new settings, which may differ from the present ones only in live values."""
        self.settings = settings
        for stage, choice in _choices(settings).items():
            self._parts[stage].settings = choice.settings
        prior = partial(_PRIOR.call, self._prior.parameters)
        worth = settings.score_weights.worth_of_a_click if settings.score_weights else None
        catalogue, personal = self._platform.catalogue, settings.personal is not None
        self._view = CatalogueView(
            catalogue, self.counts, prior, settings.freshness_days, worth, personal
        )
        uniform = type(self.ranker) is Uniform and not (
            settings.candidates or settings.pool or settings.newcomers or settings.freshness_days
        )
        self.ranked_source = Source.RANDOM if uniform else Source.RANKER

    @property
    def asks_topics(self) -> bool:
        """Whether users are asked to pick topics when they sign up."""
        return bool(self.settings.newcomers and self.settings.newcomers.picked_topics)

    def refresh(self, feedback: Feedback | None) -> None:
        """Look at the platform's counts anew, and learn from what has come in."""
        live = self._platform.catalogue.live
        self.items = Items(self._view, live)
        if feedback and self.learners:
            if self._shown is not None:
                shown_items = self._shown.release(self._view, len(feedback))
                feedback = replace(feedback, shown_items=shown_items)
            for learn in self.learners:
                self._guarded(learn, feedback, self.items)
            # Whatever was worked out while learning is already out of date.
            self.items = Items(self._view, live)

    def note_shown(self, slates: Slates) -> None:
        """Remember how these items stand now, for `feedback.as_shown`, whoever served them."""
        if self._shown is not None and len(ids := slates.item[slates.item != EMPTY]):
            items = self.items
            live = items if items.has_read_prior else items.keep("preview", self.preview)
            self._shown.add(self._view, live, ids)

    def preview(self) -> Items:
        """Return `items` for an observer, without making a learned prior refit sooner."""
        if type(self._prior) in (Fitted, Fixed, Constant, NoPrior):
            return self.items
        prior = partial(self._guarded, _PRIOR.call, copy.deepcopy(self._prior).parameters)
        return Items(self._view._replace(prior=prior), self.items.id)

    def estimate(self) -> Floats | None:
        """Return the ranker's estimate of each live item's CTR, or None if it has none."""
        return self._guarded(_RANKER.call, self._estimate) if len(self.items) else None

    def _estimate(self) -> Floats | None:
        estimate = self.ranker.estimate(self.items)
        if estimate is not None and np.shape(estimate) not in ((), self.items.id.shape):
            raise PluginError("estimate must return one CTR for each item, or None.")
        if estimate is not None and self.settings.ranker.is_plugin:
            check_range(estimate, "estimate returned", -HUGE, HUGE)
        return estimate

    def allowed(self, requests: Requests) -> Bools:
        """Return which items each request is eligible for, shaped (requests, live items)."""
        if self.eligibility is None or not len(self.items) or not len(requests):
            return np.ones((len(requests), len(self.items)), bool)
        return self._guarded(_ELIGIBILITY.call, self.eligibility.checked, requests, self.items)

    def screen(self, requests: Requests) -> Requests:
        """Return the requests with ineligible items added to `seen`. Call it before `serve`."""
        if self.eligibility is None:
            return requests
        return requests.limited_to(self.items.id, self.allowed(requests))

    def propensities(self, requests: Requests, slates: Slates) -> Floats:
        """Return each just-served item's chance of being in its slot, or NaN if unknown."""
        choices = self._platform.eligible(requests)
        return propensities(self.settings, self.ranker, self.items, requests, choices, slates)

    def serve(self, requests: Requests) -> Slates:
        """Return a slate for each request."""
        if not len(self.items.id) or not len(requests.id):
            return Slates.empty(len(requests), self._slots)
        return self._guarded(self._serve, requests)

    def fill_pool(self, slates: Slates, requests: Requests) -> Slates:
        """Run the last stage alone, on slates that were served without it."""
        assert self.allocator is not None
        return self._guarded(self.allocator.fill, slates, requests, self.items)

    def take_back(self, unreached: Slates) -> None:
        """Take slots that were served, but that no user reached, off the pool's accounts."""
        if self.allocator is not None:
            self.allocator.take_back(unreached)

    def _serve(self, requests: Requests) -> Slates:
        if share := self.settings.random_traffic:
            at_random = uniforms(requests.key, purpose=20)[:, 0] < share
            slates = self._split(requests, at_random, self._serve_at_random, self._serve_ranked)
        else:
            slates = self._serve_ranked(requests)
        if self._has_plugins:
            check_slates(slates.item, requests, self.items.id, self._slots)
        return slates

    def _split(
        self,
        requests: Requests,
        chosen: Bools,
        serve_chosen: Callable[[Requests], Slates],
        serve_rest: Callable[[Requests], Slates],
    ) -> Slates:
        """Serve the `chosen` requests one way and the rest another, and merge the slates."""
        slates = Slates.empty(len(requests), self._slots)
        for rows, serve in (chosen, serve_chosen), (~chosen, serve_rest):
            if rows.all():
                return serve(requests)
            if rows.any():
                slates.put(rows, serve(requests[rows]))
        return slates

    def _serve_at_random(self, requests: Requests) -> Slates:
        ids, _ = top_at_random(self.items.id, requests.seen, requests.key, self._slots)
        return Slates.of(ids, Source.RANDOM)

    def _serve_ranked(self, requests: Requests) -> Slates:
        """Serve the requests that are not random traffic, as newcomers or as regulars."""
        if (ladder := self.settings.newcomers) is None:
            return self._serve_regulars(requests)
        new = requests.context.impressions < ladder.handover_impressions
        if ladder.steps():
            return self._split(requests, new, self._serve_newcomers, self._serve_regulars)
        # Served apart, newcomers and regulars would each spend the whole of a pool's budget.
        shares = np.where(new, ladder.epsilon or 0.0, self.ranker.random_slot_share)
        return self._serve_regulars(requests, shares)

    def _serve_newcomers(self, requests: Requests) -> Slates:
        ladder, items = self.settings.newcomers, self.items
        assert ladder
        epsilon = self.ranker.random_slot_share if ladder.epsilon is None else ladder.epsilon
        audience, layout = self._platform.audience, self._platform.layout
        slates = serve_newcomers(ladder, requests, items, audience, self._rng, layout)
        if epsilon:
            fill_random_slots(slates, requests, items.id, epsilon, Source.EPSILON)
        return slates

    def _serve_regulars(self, requests: Requests, random_shares: Floats | None = None) -> Slates:
        """Run the pipeline. `random_shares` overrides the ranker's epsilon for each request."""
        items = self.items
        if self._reranker is None:
            ranked, _ = self._rank(requests, self._slots)
        else:
            listed = self._rank(requests, self._reranker.settings.depth)
            with _DIVERSITY:
                ids = np.asarray(self._reranker.rerank(requests, items, *listed))
                if ids.dtype.kind == "f":
                    check_range(ids, "rerank returned", -1, 2**53)
                ranked = ids.astype(np.int64)
        if self._has_plugins:  # The kernels below trust their input.
            with _RANKER if self._reranker is None else _DIVERSITY:
                check_slates(ranked, requests, items.id, self._slots)
            if share := self.ranker.random_slot_share:
                _RANKER.call(check_range, share, "random_slot_share is", 0, 1)
        slates = Slates.of(ranked, self.ranked_source)
        if random_shares is not None or self.ranker.random_slot_share:
            chance = self.ranker.random_slot_share if random_shares is None else random_shares
            fill_random_slots(slates, requests, items.id, chance, Source.EPSILON)
        return slates if self.allocator is None else self.allocator.fill(slates, requests, items)

    def _rank(self, requests: Requests, count: int) -> Ranking:
        """Return each request's best `count` items, after taste, boost, freshness and weights."""
        items, boost = self.items, self.settings.boost
        if self.retrieval is None or self.settings.candidates is None:
            with _RANKER:
                if boost:
                    return rank_boosted(self.ranker, boost, requests, items, count)
                return self.ranker.rank(requests, items, count)
        with _CANDIDATES:
            listed = self.retrieval.retrieve(requests, items, self.settings.candidates.count)
        with _RANKER:
            # Built-in rankers reuse what they work out for all items until the next refresh.
            if self.settings.ranker.is_plugin:
                scores = score_only_candidates(self.ranker, requests, items, listed)
            else:
                scores = np.asarray(self.ranker.score_listed(requests, items, listed), float)
        if (taste := self.ranker.niche_weights(requests, items)) is not None:
            niches = items.niche_of_id.take(listed)
            scores = personalised(scores, np.take_along_axis(taste, niches, axis=1))
        if boost:
            scores = weighted(scores, boost.factors(items)[items.rows_of(listed)])
        if (tilt := items.tilt) is not None:
            scores = weighted(scores, tilt[items.rows_of(listed)])
        return top_listed(listed, scores, requests.key, count)

    def _guarded(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call `action`, and name this policy and the part at fault in any error that it raises."""
        try:
            return action(*arguments)
        except (Exception, SystemExit) as error:
            stages = _choices(self.settings)
            if (pool := stages.get("pool")) and (gates := choices_in(pool.settings)):
                stages["gate"] = gates[0]
            choice = stages.get(stage := vars(error).pop(BLAMED_STAGE, ""))
            if choice and choice.is_plugin:
                raise plugin_failure(f"Policy {self.name} ({choice.kind})", error) from None
            place = f"its built-in {stage}, {choice.kind}" if choice else "feedsim's own code"
            if isinstance(error, PluginError):  # Built-in parts are held to the same contract.
                raise FeedsimError(f"Policy {self.name} failed in {place}: {error}") from None
            error.add_note(f"Policy {self.name} failed in {place}.")
            raise


def is_personal(settings: PolicySettings) -> bool:
    """Return whether the policy reads what the platform knows of each user."""
    plugged_reranker = settings.diversity is not None and settings.diversity.is_plugin
    readers = filter(None, [*settings.rankers, settings.eligibility])
    return (
        any(reader.part.personal for reader in readers)
        or plugged_reranker
        or settings.personal is not None
        or settings.pool_is_matched
        or (settings.pool is not None and settings.pool.part.score is not Pool.score)
        or settings.newcomers is not None
    )


def _choices(settings: PolicySettings) -> dict[str, Choice]:
    """Return the class and settings of each stage that the policy has, by the stage's name."""
    stages = {
        "ranker": settings.ranker,
        "candidates": settings.candidates.ranker if settings.candidates else None,
        "prior": settings.prior or _default_prior(settings),
        "diversity": settings.diversity,
        "pool": settings.pool,
        "eligibility": settings.eligibility,
    }
    return {stage: choice for stage, choice in stages.items() if choice}


def _default_prior(settings: PolicySettings) -> Choice:
    raw = settings.ranker.part.default_prior == "none"
    if raw and not any(ranker.part.needs_prior for ranker in settings.rankers):
        return Choice("none", NoPrior, NoPrior.Settings())
    return Choice("fitted", Fitted, Fitted.Settings())
