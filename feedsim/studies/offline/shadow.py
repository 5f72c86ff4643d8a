"""Score offline estimators against the truth, which only a simulator knows.

A *logger* is a policy that serves. Its *targets* shadow it: they say what they would show to the
same requests. Each target's CTR is estimated from the log, and the errors are summed over seeds.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from feedsim.arrays import EMPTY, Array, Bools, Floats, GrowingColumns, Ints
from feedsim.engine.branches import arms_of, branch, run_until
from feedsim.engine.hooks import ServedRound, SinglePolicy
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.policies.policy import Policy
from feedsim.runner.task import Run, Task
from feedsim.statistics import NO_INTERVAL, Interval, PerSeed, Series, differences, interval, series
from feedsim.studies.offline.click_model import cross_fit, shrunk_rates
from feedsim.studies.offline.estimators import Predictions, offline_estimates, target_reach
from feedsim.studies.tasks import log_writers, run_and_record

WHOLE_LOG_METHODS, RANDOM_SLICE_METHODS = ("replay", "item_rates"), ("ips", "snips", "dm", "dr")
METHODS = (*WHOLE_LOG_METHODS, *RANDOM_SLICE_METHODS)
_TARGET_STAGE = 300
"""The stream of each request's random numbers that the targets draw from."""


class LogEstimates(TypedDict):
    """One target's true CTR, and its estimates from one log, by each method that had data."""

    truth: float | None
    estimates: dict[str, Interval]


class LogFindings(TypedDict):
    """The cost of one run's random traffic, and the estimates from its log."""

    random_share: float | None
    direct_cost: float | None
    targets: dict[str, LogEstimates]


class Accuracy(Series):
    """A method's estimates over the seeds."""

    bias: Interval
    error: float | None
    """The root mean square of (estimate − truth) ÷ truth."""
    intervals: int
    """The number of seeds whose log had enough clicks for an interval."""
    covered: int
    """The number of those intervals that held the truth."""


class TargetReport(TypedDict):
    truth: Series
    """The target's expected clicks per impression on the logged requests."""
    estimates: dict[str, Accuracy]


class LogReport(TypedDict):
    """One logger's entry in the `offline` section of summary.json."""

    random_share: float | None
    direct_cost: Interval
    """The share of clicks lost on the random requests themselves."""
    clicks_change: Interval
    """The paired change in clicks, as a share of the baseline's. It includes what was learned."""
    targets: dict[str, TargetReport]


def run_shadowed(task: Task) -> dict[str, Run]:
    """Run a comparison's policies as usual, with the targets shadowing each of the others."""
    scenario = task.scenario
    assert scenario.offline
    targets = scenario.offline.targets

    def finish(name: str, run: Simulation) -> Run:
        if name in targets:
            return run_and_record(task, run)
        run_until(run, max(run.day, scenario.switch_day), task.add_work)
        run.router = shadow = Shadow(run, name, targets)
        run.observers = [*run.observers, shadow]
        return run_and_record(task, run) | {"offline": shadow.findings(with_model=True)}

    arms = [
        arm if arm.name in targets else arm._replace(waiting=targets)
        for arm in arms_of(scenario, task.names)
    ]
    return branch(scenario, task.seed, arms, finish, log_writers(task), task.add_work)


class Shadow:
    """A router and an observer, under which the logger serves and the targets only propose."""

    def __init__(self, run: Simulation, logger: str, targets: Sequence[str]) -> None:
        self.serving, self._logger = (logger, *targets), SinglePolicy(logger)
        self._world, self._platform = run.world, run.platform
        self._targets = {name: _Target() for name in targets}
        self._logged = _ItemSums()
        self._random_clicks: list[Bools] = []
        self._random_users: list[Ints] = []
        self._random_positions: list[Ints] = []
        self._random_items: list[Ints] = []
        self._requests = self._random_requests = 0
        self._expected_clicks = self._random_expected_clicks = 0.0

    def asks_topics(self, policies: Mapping[str, Policy], users: Ints) -> Bools:
        return self._logger.asks_topics(policies, users)

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        # With the logger's random numbers, a target would match its random slates too often.
        afresh = requests.for_stage(_TARGET_STAGE)
        for name, target in self._targets.items():
            target.slates = items = policies[name].serve(policies[name].screen(afresh)).item
            chances = self._world.click_chance(requests, items)
            reach = np.ones(chances.shape)
            stops = self._world.settings.stop_chance * chances[:, :-1]
            reach[:, 1:] = np.cumprod(1 - stops, axis=1)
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
        self._random_items.append(slates.item[request, position])
        for target in self._targets.values():
            target.wanted.add(target.slates, np.zeros(shown.shape), self._platform.layout.attention)
            same = shown & (slates.item == target.slates)
            target.matches += int(same.sum())
            target.matched_clicks += int(reactions.click[same].sum())
            target.weights.append(same[request, position] * choices[request])
            target.items.append(target.slates[request, position])

    def findings(self, *, with_model: bool = False) -> LogFindings:
        """Return the cost and the estimates for all the requests served so far.

        DM and DR are left out unless `with_model` is set, since their click model is slow to fit.
        """
        predictions = self._predictions() if with_model and self._random_requests else {}
        return LogFindings(
            random_share=self._random_requests / self._requests if self._requests else None,
            direct_cost=self._direct_cost(),
            targets={
                name: self._estimates(target, predictions.get(name))
                for name, target in self._targets.items()
            },
        )

    def _predictions(self) -> dict[str, Predictions]:
        """Return each target's predictions on the random slice, or none if it has only one user."""
        item, position = np.concatenate(self._random_items), np.concatenate(self._random_positions)
        clicks, users = np.concatenate(self._random_clicks), np.concatenate(self._random_users)
        wanted = {name: np.concatenate(target.items) for name, target in self._targets.items()}
        items = max(int(each.max()) for each in (item, *wanted.values())) + 1
        if (model := cross_fit(item, position, clicks, users, items)) is None:
            return {}
        logged = model.chance(model.fold, item, position)
        return {
            name: Predictions(logged, model.chance(model.fold, each, position) * (each != EMPTY))
            for name, each in wanted.items()
        }

    def _direct_cost(self) -> float | None:
        """Return the share of clicks lost because random requests earn less than ranked ones."""
        ranked_clicks = self._expected_clicks - self._random_expected_clicks
        if not (ranked := self._requests - self._random_requests) or ranked_clicks <= 0:
            return None
        return 1 - self._expected_clicks / ranked_clicks * (ranked / self._requests)

    def _estimates(self, target: "_Target", predictions: Predictions | None) -> LogEstimates:
        """Return the target's true CTR on the logged requests, and each method's estimate."""
        if not target.impressions:
            return LogEstimates(truth=None, estimates={})
        estimates = {"item_rates": interval([self._by_item_rates(target)])}
        if target.matches:
            estimates["replay"] = interval([target.matched_clicks / target.matches])
        if self._random_requests:
            clicks, users = np.concatenate(self._random_clicks), np.concatenate(self._random_users)
            weights = np.concatenate(target.weights)
            position = np.concatenate(self._random_positions)
            reach = target_reach(position, np.roll(position, -1) == 0, clicks, weights)
            found = offline_estimates(clicks, weights, users, reach, predictions)
            for method in RANDOM_SLICE_METHODS:
                rate = getattr(found, method)
                estimates[method] = Interval(mean=rate.mean, low=rate.low, high=rate.high)
        return LogEstimates(truth=target.clicks / target.impressions, estimates=estimates)

    def _by_item_rates(self, target: "_Target") -> float:
        """Return the mean logged CTR of the target's items, smoothed and adjusted for position."""
        logged, wanted = self._logged, target.wanted
        for sums in logged, wanted:
            sums.grow(max(len(logged), len(wanted)))
        rates = shrunk_rates(logged.clicks, logged.trials)
        return float(rates @ wanted.trials / wanted.impressions)


class _ItemSums(GrowingColumns):
    """Each item's clicks and trials, which are impressions weighted by their slots' attention."""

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
    """The running sums of one target."""

    def __init__(self) -> None:
        self.slates: Ints = np.empty((0, 0), np.int64)
        """The slates that it would show in the current round."""
        self.impressions = self.clicks = 0.0
        """The impressions and clicks that it would get, in expectation."""
        self.wanted = _ItemSums()
        """The items that it would have put in the slots that the logger's users reached."""
        self.matches = self.matched_clicks = 0
        self.weights: list[Floats] = []
        self.items: list[Ints] = []
        """With `weights`, the item that it wanted for each impression of the random slice."""


def summarise(baseline: str, runs: Mapping[str, Sequence[Run]]) -> dict[str, LogReport]:
    """Return a report for each logger, given each policy's runs in the order of the seeds."""
    clicks = {name: [run["summary"]["clicks"] for run in runs[name]] for name in runs}
    base, reports = clicks[baseline], {}
    for name in runs:
        logs: list[LogFindings] = [run["offline"] for run in runs[name] if "offline" in run]
        if logs:
            reports[name] = LogReport(
                random_share=interval([log["random_share"] for log in logs])["mean"],
                direct_cost=interval([log["direct_cost"] for log in logs]),
                clicks_change=interval(_shares(differences(clicks[name], base), base)),
                targets={
                    target: _target_report([log["targets"][target] for log in logs])
                    for target in logs[0]["targets"]
                },
            )
    return reports


def _target_report(seeds: Sequence[LogEstimates]) -> TargetReport:
    truths = [seed["truth"] for seed in seeds]
    return TargetReport(
        truth=series(truths),
        estimates={
            method: accuracy_of(
                [seed["estimates"].get(method, NO_INTERVAL) for seed in seeds], truths
            )
            for method in METHODS
        },
    )


def accuracy_of(estimates: Sequence[Interval], truths: PerSeed) -> Accuracy:
    """Return how well one method did, given its estimate and the truth for each seed."""
    values = [estimate["mean"] for estimate in estimates]
    errors = differences(values, truths)
    squares = [share**2 for share in _shares(errors, truths) if share is not None]
    held = [
        estimate["low"] <= truth <= estimate["high"]
        for estimate, truth in zip(estimates, truths, strict=True)
        if estimate["low"] is not None and estimate["high"] is not None and truth is not None
    ]
    return Accuracy(
        **series(values),
        bias=interval(errors),
        error=math.sqrt(sum(squares) / len(squares)) if squares else None,
        intervals=len(held),
        covered=sum(held),
    )


def _shares(parts: PerSeed, wholes: PerSeed) -> list[float | None]:
    return [
        part / whole if part is not None and whole else None
        for part, whole in zip(parts, wholes, strict=True)
    ]
