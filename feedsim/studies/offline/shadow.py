"""Following a log with targets that never serve, to set their estimates beside their truth."""

from collections.abc import Mapping, Sequence

import numpy as np

from feedsim.arrays import EMPTY, Array, Bools, Floats, GrowingColumns, Ints
from feedsim.engine.hooks import ServedRound, SinglePolicy
from feedsim.engine.simulation import Simulation
from feedsim.feed.beta_binomial import fit_rates
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.policies.policy import Policy
from feedsim.statistics import Interval, interval
from feedsim.studies.offline.estimators import offline_estimates, target_reach
from feedsim.studies.offline.result import LogEstimates, LogFindings

_TARGET_STAGE = 300


class _ItemSums(GrowingColumns):
    def __init__(self) -> None:
        super().__init__()
        self.clicks = self.column("clicks", float)
        self.trials = self.column("trials", float)
        self.impressions = 0

    def add(self, items: Ints, clicks: Array, attention: Floats) -> None:
        shown = items != EMPTY
        self.impressions += int(shown.sum())
        self.grow(int(items.max()) + 1)
        self.clicks += np.bincount(items[shown], clicks[shown], len(self))
        self.trials += np.bincount(items[shown], (shown * attention)[shown], len(self))


class _Target:
    def __init__(self) -> None:
        self.slates: Ints = np.empty((0, 0), np.int64)
        """What it would show to the round that is being served."""
        self.impressions = self.clicks = 0.0
        """What it would truly get, in expectation."""
        self.wanted = _ItemSums()
        """Its items in the slots that the log's users reached."""
        self.matches = self.matched_clicks = 0
        self.weights: list[Floats] = []


class Shadow:
    """A router and an observer. The logger serves, and the targets only say what they would."""

    def __init__(self, run: Simulation, logger: str, targets: Sequence[str]) -> None:
        self.serving, self._logger = (logger, *targets), SinglePolicy(logger)
        self._world, self._platform = run.world, run.platform
        self._targets = {name: _Target() for name in targets}
        self._logged = _ItemSums()
        self._random_clicks: list[Bools] = []
        self._random_users: list[Ints] = []
        self._random_positions: list[Ints] = []
        self._requests = self._random_requests = 0
        self._expected_clicks = self._random_expected_clicks = 0.0

    def asks_topics(self, policies: Mapping[str, Policy], users: Ints) -> Bools:
        return self._logger.asks_topics(policies, users)

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        # With the logger's own luck, a target would agree with its random slates far too often.
        afresh = requests.for_stage(_TARGET_STAGE)
        for name, target in self._targets.items():
            target.slates = items = policies[name].serve(policies[name].screen(afresh)).item
            chances = self._world.click_chance(requests, items)
            reach = np.ones(chances.shape)
            reach[:, 1:] = np.cumprod(
                1 - self._world.settings.stop_chance * chances[:, :-1], axis=1
            )
            target.impressions += float(reach[items != EMPTY].sum())
            target.clicks += float((reach * chances).sum())
        return self._logger.serve(policies, requests)

    def propensities(
        self, policies: Mapping[str, Policy], requests: Requests, slates: Slates
    ) -> Floats:
        return self._logger.propensities(policies, requests, slates)

    def take_back(
        self, policies: Mapping[str, Policy], requests: Requests, unreached: Slates
    ) -> None:
        self._logger.take_back(policies, requests, unreached)
        for target in self._targets.values():
            target.slates = np.where(unreached.item == EMPTY, target.slates, EMPTY)

    def observe(self, round_: ServedRound) -> None:
        requests, slates, reactions = round_.requests, round_.slates, round_.reactions
        self._logged.add(slates.item, reactions.click, self._platform.layout.attention)
        shown = slates.item != EMPTY
        random = (slates.source[:, 0] == Source.RANDOM.value) & shown[:, 0]
        request, position = np.nonzero(shown & random[:, None])
        choices = np.zeros(len(requests))
        choices[random] = self._platform.eligible(requests[random])
        self._requests += len(requests)
        self._random_requests += int(random.sum())
        self._expected_clicks += float(round_.chances.click.sum())
        self._random_expected_clicks += float(round_.chances.click[random].sum())
        self._random_clicks.append(reactions.click[request, position])
        self._random_users.append(requests.user[request])
        self._random_positions.append(position)
        for target in self._targets.values():
            target.wanted.add(target.slates, np.zeros(shown.shape), self._platform.layout.attention)
            same = shown & (slates.item == target.slates)
            target.matches += int(same.sum())
            target.matched_clicks += int(reactions.click[same].sum())
            target.weights.append(same[request, position] * choices[request])

    def findings(self) -> LogFindings:
        return LogFindings(
            random_share=self._random_requests / self._requests if self._requests else None,
            direct_cost=self._direct_cost(),
            targets={name: self._estimates(target) for name, target in self._targets.items()},
        )

    def _direct_cost(self) -> float | None:
        """The share of clicks lost, had the random requests earned as much as the others."""
        ranked_clicks = self._expected_clicks - self._random_expected_clicks
        if not (ranked := self._requests - self._random_requests) or ranked_clicks <= 0:
            return None
        return 1 - self._expected_clicks / ranked_clicks * (ranked / self._requests)

    def _estimates(self, target: _Target) -> LogEstimates:
        """The target's true click rate on the logged requests, and the estimates of it."""
        if not target.impressions:
            return LogEstimates(truth=None, estimates={})
        estimates = {"item_rates": interval([self._by_item_rates(target)])}
        if target.matches:
            estimates["replay"] = interval([target.matched_clicks / target.matches])
        if self._random_requests:
            clicks, users = np.concatenate(self._random_clicks), np.concatenate(self._random_users)
            weights, position = (
                np.concatenate(target.weights),
                np.concatenate(self._random_positions),
            )
            reach = target_reach(position, np.roll(position, -1) == 0, clicks, weights)
            weighted = offline_estimates(clicks, weights, users, reach)
            for method, rate in ("ips", weighted.ips), ("snips", weighted.snips):
                estimates[method] = Interval(mean=rate.mean, low=rate.low, high=rate.high)
        return LogEstimates(truth=target.clicks / target.impressions, estimates=estimates)

    def _by_item_rates(self, target: _Target) -> float:
        """Each item's logged rate, corrected for position and smoothed, over the target's slots."""
        logged, wanted = self._logged, target.wanted
        for sums in logged, wanted:
            sums.grow(max(len(logged), len(wanted)))
        tried = logged.trials > 0
        prior = fit_rates(logged.clicks[tried], logged.trials[tried], np.empty((tried.sum(), 0)))
        rates = (logged.clicks + prior.mean * prior.strength) / (logged.trials + prior.strength)
        return float(rates @ wanted.trials / wanted.impressions)
