"""The recorder sees every impression and the truth behind it, and sums them into a `Record`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from feedsim.arrays import Array, Floats
from feedsim.errors import PluginError
from feedsim.feed.messages import Served, Source
from feedsim.kernels.tally import (
    CLICKED,
    RANKED,
    SHOWN,
    WHILE_NEW,
    add_by_group,
    add_differences,
    add_entropies,
    count_by_topic,
    tally_items,
)
from feedsim.measures import Tally
from feedsim.metrics.definitions import known_metrics, metrics_of
from feedsim.metrics.period import RETURN_DAYS, ItemLedger, RunPeriod, UserLedger, tier_progress
from feedsim.plugins.guarded import Guarded
from feedsim.policies.policy import Policy
from feedsim.policies.pools.guarantee import Guarantee
from feedsim.policies.pools.tiered import Standing
from feedsim.randomness import KeyedRng
from feedsim.scenario.scenario import Scenario
from feedsim.world.round import Impressions, TrueChances
from feedsim.world.settings import MECHANISMS
from feedsim.world.world import World

Values = dict[str, float | None]
"""Metrics' values by name. None means that there was nothing to measure."""
FOLLOWED_USERS = 24
"""The number of users whose topics are kept day by day, to draw their filter bubbles."""
_STAGES = 1 << Source.RANKER.value | 1 << Source.NEWCOMER.value, Source.POOL.value
"""For `tally_items`: a bit for each source that ranks by score, and the pool's source."""
_ITEM_TALLIES = "impressions", "clicks", "pooled", "pool clicks", "new", "unproven"
"""The tallies that `tally_items` returns, in its order."""
_BY_GROUP = (
    "impressions", "clicks", "finishes", "likes", "minutes", "users", "entropy",
    "whole days", "whole days' users",
)  # fmt: skip
"""The tallies that are also kept for newcomers and for regulars apart."""
_GROUPED = [(name, f"regular {name}", f"newcomer {name}") for name in _BY_GROUP[:5]]
"""The tallies that `add_by_group` sums, each with its names for regulars and for newcomers."""
_TALLIES = (
    *(group + name for group in ("", "newcomer ", "regular ") for name in _BY_GROUP),
    "requests", "regret", "ages", "new", "unproven", "signups",
    "estimate error", "days with estimates",
    "pooled", "pool clicks", "pool promises", "pool capacity", "pool backlog", "days with a pool",
)  # fmt: skip


@dataclass
class Record:
    """The results of one policy on one seed."""

    policy: str
    seed: int
    daily: list[Values]
    summary: Values
    items: dict[str, Array]
    """The columns of `items.parquet`."""
    topics: Floats
    """The followed users' impressions, shaped (days, users, topics)."""

    @classmethod
    def of(cls, run: Mapping[str, Any]) -> Self:
        """Rebuild a record from `vars(record)`, ignoring any keys that were added to it."""
        return cls(**{field.name: run[field.name] for field in fields(cls)})


class Recorder:
    """Sums a run's impressions into tallies, and computes the metrics from them each night."""

    def __init__(self, scenario: Scenario, world: World, keyed_rng: KeyedRng) -> None:
        self._world, self._settings = world, scenario.metrics
        self._summary_start = scenario.switch_day
        self._scenario, self._metrics = scenario, [metric.name for metric in metrics_of(scenario)]
        self._zeros: Tally = dict.fromkeys(_TALLIES, 0.0)
        # A user's mechanism without the hook may keep state of its own under the name `tallies`.
        tallying = [m for m in world.mechanisms.values() if m.has_hook("tally")]
        # The metrics of the core's mechanisms read their tallies even when they are off.
        for mechanism in *MECHANISMS.values(), *tallying:
            if taken := set(mechanism.tallies).intersection(_TALLIES):
                owner = type(mechanism).__name__
                raise PluginError(f"{owner}'s tally {min(taken)!r} is feedsim's own. Rename it.")
            self._zeros |= dict.fromkeys(mechanism.tallies, 0.0)
        self._own_metrics: dict[str, Guarded] = {}
        for name, table in scenario.own_metrics.items():
            metric = Guarded("metric", name, table.own_class, world, keyed_rng.seed)
            self._own_metrics[name] = metric
            self._zeros |= {f"{name}: {tally}": 0.0 for tally in metric.tallies}
        self._has_newcomers = "signups" in scenario.switched_on()
        promises = [
            policy.pool.settings
            for policy in scenario.policies.values()
            if policy.pool and issubclass(policy.pool.part, Guarantee)
        ]
        promised = [promise.impressions for promise in promises]
        self.items = ItemLedger([self._settings.first_impressions, *promised], self._settings)
        waits = [self._settings.new_item_days, self._settings.wait_days]
        self._longest_wait = max(waits + [promise.within_hours / 24 for promise in promises])
        self._first_row = 0
        self.day = scenario.first_day
        """The day that is under way, or about to begin."""
        self.users = UserLedger(scenario.topics.count if scenario.topics else 0)
        self.daily: list[Values] = []
        """The metrics of each finished day."""
        self._today, self._summary = dict(self._zeros), dict(self._zeros)
        self._topics: list[Floats] = []
        self._pool_accounts: dict[str, tuple[int, float]] = {}
        self._end = 0.0
        self._has_topics = scenario.topics is not None
        self._by_group = np.zeros((2, len(_GROUPED)))

    def begin_day(self) -> None:
        """Add rows for the day's new items and users, once the world has planned them."""
        items, starting = self._world.items, self._world.settings.items.starting
        known = len(self.items)
        self.items.grow(len(items))
        self.items.new_until[known:] = items.published_day[known:] + self._settings.new_item_days
        if not known:
            self.items.new_until[:starting] = -np.inf
            self.items.history[:starting] = self._world.settings.items.initial_impressions
        self.users.begin_day(len(self._world.users))
        self._by_group[:] = 0
        if self._has_newcomers:  # Whole days, so that a user is in one group for all of a day.
            rows = self.users.latest(self._settings.newcomer_days + 1)
            age = self.day - np.floor(self._world.users.signup_day[rows])
            self.users.is_new[rows] = age < self._settings.newcomer_days

    def observe(self, served: Served, chances: TrueChances) -> None:
        """Add served requests to the day's tallies. They must come in time order."""
        users, shown, reactions = served.requests.user, served.slates.item, served.reactions
        if self._own_metrics:
            impressions = Impressions.of(served.requests, shown, reactions, chances)
            for metric in self._own_metrics.values():
                metric.observe(impressions)
            self._take_own_sums()
        items, today = self.items, self._today
        *counts, today["ages"] = tally_items(
            shown,
            served.slates.source,
            reactions.click,
            served.requests.time_days,
            self._world.items.published_day,
            items.new_until,
            items.history,
            items.milestones,
            items.counts,
            items.milestone_days,
            _STAGES,
            today["ages"],
        )
        for name, count in zip(_ITEM_TALLIES, counts, strict=True):
            today[name] += count
        today["requests"] += len(users)
        if chances.best_clicks is not None:
            today["regret"] = add_differences(today["regret"], chances.best_clicks, chances.clicks)
        self.users.came_today[users] = True
        if self._has_newcomers or reactions.like is not None:
            self._add_by_group(served)
        if self._has_topics:
            count_by_topic(users, shown, self._world.items.topic, self.users.topics_today)

    def close_day(self, end: float, policy: Policy) -> None:
        """Compute the day's metrics. `end` is the next midnight, unless the run stops sooner."""
        day, rows, self._end = self.day, self._rows_of_the_day(), end
        self._count_users(day)
        for tally in self._world.tallies(day, self._settings):
            for name, value in tally.items():
                self._today[name] += value
        for metric in self._own_metrics.values():
            metric.end_day(day)
        self._take_own_sums()
        if day >= 0:
            self._tally_policy(policy, end)
            period = self._period(day, self._today, policy, is_summary=False)
            self.daily.append(self._measure(period, self._metrics))
        else:
            self.items.before_run[rows] = self.items.counts[rows]
        impressions = self.items.before_today[rows] = self.items.counts[rows, SHOWN]
        if day < self._summary_start:
            self.items.before_summary[rows] = impressions
        else:
            for name, value in self._today.items():
                self._summary[name] += value
        self.day, self._today = day + 1, dict(self._zeros)

    def so_far(self, metric: str, policy: Policy) -> float | None:
        """Return a summary metric in mid-day. Cohorts are as of the last midnight."""
        if self.day < self._summary_start:
            return None
        tally = {name: total + self._today[name] for name, total in self._summary.items()}
        period = self._period(self._summary_start, tally, policy, is_summary=True)
        return self._measure(period, [metric])[metric]

    def record(self, policy: Policy, seed: int) -> Record:
        """Return the results up to the last finished day."""
        period = self._period(self._summary_start, self._summary, policy, is_summary=True)
        summary = self._measure(period, self._metrics)
        items = _item_columns(self._world, self.items, policy, self._end)
        return Record(policy.name, seed, list(self.daily), summary, items, np.array(self._topics))

    def _add_by_group(self, served: Served) -> None:
        reactions, today, sums = served.reactions, self._today, self._by_group
        is_new = self.users.is_new.take(served.requests.user)
        add_by_group(is_new, served.slates.item, reactions.click, *reactions.after_click(), sums)
        for (name, of_regulars, of_newcomers), regulars, newcomers in zip(
            _GROUPED, *sums.tolist(), strict=True
        ):
            today[of_regulars], today[of_newcomers] = regulars, newcomers
            today[name] = regulars + newcomers

    def _take_own_sums(self) -> None:
        for name, metric in self._own_metrics.items():
            for tally, value in metric.take_sums().items():
                self._today[f"{name}: {tally}"] += value

    def _rows_of_the_day(self) -> slice:
        """Return the item ids from the first that was live today or may be judged today."""
        items, rows = self._world.items, slice(self._first_row, None)
        born, retired = items.published_day[rows], items.retired_day[rows]
        over = np.isnan(born) | ((retired < self.day) & (born + self._longest_wait < self.day))
        self._first_row += int(np.append(over, False).argmin())
        return slice(self._first_row, None)

    def _count_users(self, day: int) -> None:
        users, today = self.users, self._today
        came, entropies = users.came_today.nonzero()[0], np.zeros(2)
        if day >= 0:
            followed = min(FOLLOWED_USERS, self._world.settings.users.initial)
            self._topics.append(users.topics_today[:followed].copy())
        if self._has_topics:
            add_entropies(came, users.is_new, users.topics_today, entropies)
        new = int(np.count_nonzero(users.is_new & users.came_today))
        users.came_today[:] = False
        of_regulars, of_newcomers = entropies.tolist()
        for group, count, entropy in (
            ("", len(came), of_regulars + of_newcomers),
            ("newcomer ", new, of_newcomers),
            ("regular ", len(came) - new, of_regulars),
        ):
            today[f"{group}users"] += count
            today[f"{group}entropy"] += entropy
            if self._end == day + 1:  # A run that ends by requests stops in mid-day.
                today[f"{group}whole days"] += 1
                today[f"{group}whole days' users"] += count
        if self._has_newcomers:
            signed_up = came[self._world.users.signup_day[came] >= day]
            users.first_day[signed_up] = day
            today["signups"] += len(signed_up)
            back = came[self._world.users.visits_today[came]]
            for column, wait in enumerate(RETURN_DAYS):
                users.returned[back[users.first_day[back] + wait == day], column] = True

    def _tally_policy(self, policy: Policy, now: float) -> None:
        """Add the error of the policy's CTR estimates, and its pool's accounts, to the day."""
        today = self._today
        if (estimate := policy.estimate()) is not None:
            truth = self._world.usual_ctr(policy.items.id, now)
            today["estimate error"] += float(np.abs(estimate - truth).sum()) / len(truth)
            today["days with estimates"] += 1
        if (allocator := policy.allocator) is not None:
            promised, capacity = self._pool_accounts.get(policy.name, (0, 0.0))
            today["pool promises"] += allocator.promised - promised
            today["pool capacity"] += allocator.capacity - capacity
            today["pool backlog"] += allocator.backlog
            today["days with a pool"] += 1
            self._pool_accounts[policy.name] = allocator.promised, allocator.capacity

    def _period(self, start: int, tally: Tally, policy: Policy, *, is_summary: bool) -> RunPeriod:
        """Return the period from `start` to the latest close of a day, for metrics to read."""
        items, ledger = self._world.items, self.items
        rows = slice(0 if is_summary else self._first_row, None)
        before = ledger.before_summary if is_summary else ledger.before_today
        listed, shown = items.listed_day[rows], ledger.counts[rows, SHOWN] - before[rows]
        gone = items.retired_day[rows] <= np.maximum(start, listed)
        return RunPeriod(
            start=start,
            end=self._end,
            is_summary=is_summary,
            tally=tally,
            settings=self._settings,
            impressions_while_new=ledger.counts[:, WHILE_NEW],
            mechanisms=self._world.mechanisms,
            own_metrics=self._own_metrics,
            rows=rows,
            exposure=shown[(listed < self._end) & ~gone],
            world=self._world,
            items=ledger,
            users=self.users,
            policy=policy,
        )

    def _measure(self, period: RunPeriod, names: Iterable[str]) -> Values:
        known = known_metrics(self._scenario)
        values = {name: known[name].measure(period) for name in names}
        return {name: None if value is None else float(value) for name, value in values.items()}


def _item_columns(world: World, ledger: ItemLedger, policy: Policy, end: float) -> dict[str, Array]:
    """Return the columns of `items.parquet`, for the items that were live in the run."""
    items, settings = world.items, world.settings
    ids = np.flatnonzero((items.published_day < end) & ~(items.retired_day < 0))
    counts = ledger.counts[ids] - ledger.before_run[ids]
    columns: dict[str, Array] = {
        "item": ids,
        "published_day": items.published_day[ids],
        "true_ctr": items.ctr[ids],
        "impressions": counts[:, SHOWN],
        "clicks": counts[:, CLICKED],
        "starting": (ids < settings.items.starting) | (items.published_day[ids] < 0),
        "impressions_while_new": counts[:, WHILE_NEW],
        "impressions_since_switch": ledger.counts[ids, SHOWN] - ledger.before_summary[ids],
        "ranked_impressions": counts[:, RANKED],
        "listed_day": items.listed_day[ids],
        "retired_day": items.retired_day[ids],
    }
    for table, name in ("creators", "creator"), ("topics", "topic"), ("signals", "length_seconds"):
        if getattr(settings, table):
            columns[name] = getattr(items, name)[ids]
    if settings.topics and settings.topics.niches > 1:
        columns["niche"] = items.niche[ids]
    if world.cast:
        columns[f"{world.cast.dataset}_item"] = world.cast.item_names(ids)
    if policy.allocator is not None:
        policy.allocator.grow(len(items))
        columns["pool_impressions"] = policy.allocator.pool_impressions[ids]
    if policy.retrieval is not None:
        policy.retrieval.grow(len(items))
        columns["retrieved"] = policy.retrieval.retrieved[ids]
    if (progress := tier_progress(policy)) is not None:
        progress.grow(len(items))
        columns["tiers_passed"] = progress.tier[ids]
        columns["impressions_at_verdict"] = progress.judged_at[ids]
        columns["standing"] = np.array([s.name.lower() for s in Standing])[progress.standing[ids]]
    return columns
