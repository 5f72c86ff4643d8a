"""The recorder sees every impression and the truth behind it, and sums them into a `Record`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from feedsim.arrays import Array, Floats, Ints
from feedsim.feed.messages import Served, Source
from feedsim.kernels.tally import (
    CLICKED,
    ONE_EACH,
    RANKED,
    SHOWN,
    WHILE_NEW,
    add_by_group,
    add_by_topic,
    add_entropies,
    add_gaps,
    follow_items,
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


@dataclass
class Record:
    policy: str
    seed: int
    daily: list[Values]
    summary: Values
    items: dict[str, Array]
    """The columns of `items.parquet`."""
    topics: Floats
    """Impressions by day, followed user and topic."""

    @classmethod
    def of(cls, run: Mapping[str, Any]) -> Self:
        """From `vars(record)`, to which more may have been added."""
        return cls(**{field.name: run[field.name] for field in fields(cls)})


def item_columns(world: World, ledger: ItemLedger, policy: Policy, end: float) -> dict[str, Array]:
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


FOLLOWED_USERS = 24
"""The first so many users' topics are kept day by day, to draw their bubbles."""
_STAGES = 1 << Source.RANKER.value | 1 << Source.NEWCOMER.value, Source.POOL.value
_FOLLOWED = "impressions", "clicks", "pooled", "pool clicks", "new", "unproven"
_BY_GROUP = (
    "impressions", "clicks", "finishes", "likes", "minutes", "users", "entropy",
    "whole days", "whole days' users",
)  # fmt: skip
_GROUPED = [(name, f"regular {name}", f"newcomer {name}") for name in _BY_GROUP[:5]]
_TALLIES = (
    *(group + name for group in ("", "newcomer ", "regular ") for name in _BY_GROUP),
    *(
        "requests",
        "regret",
        "ages",
        "new",
        "unproven",
        "signups",
        "estimate error",
        "days with estimates",
    ),
    *(
        "pooled",
        "pool clicks",
        "pool promises",
        "pool capacity",
        "pool backlog",
        "days with a pool",
    ),
    *(name for mechanism in MECHANISMS.values() for name in mechanism.tallies),
)


class Recorder:
    def __init__(self, scenario: Scenario, world: World, keyed_rng: KeyedRng) -> None:
        self._world, self._settings = world, scenario.metrics
        self._summary_start = scenario.switch_day
        self._scenario, self._metrics = scenario, [metric.name for metric in metrics_of(scenario)]
        self._own = {
            name: Guarded(
                "Metric", name, own.own_class, world, KeyedRng(keyed_rng.seed, f"metric {name}/")
            )
            for name, own in scenario.own_metrics.items()
        }
        own_tallies = (f"{name}: {each}" for name, own in self._own.items() for each in own.tallies)
        self._zeros: Tally = dict.fromkeys([*_TALLIES, *own_tallies], 0.0)
        self._has_newcomers = "signups" in scenario.switched_on()
        promises = [
            policy.pool.settings
            for policy in scenario.policies.values()
            if policy.pool and issubclass(policy.pool.part, Guarantee)
        ]
        self.items = ItemLedger(
            [self._settings.first_impressions, *(promise.impressions for promise in promises)],
            self._settings.audience_impressions,
            self._settings.discoverable_clicks,
        )
        waits = [self._settings.new_item_days, self._settings.wait_days]
        self._longest_wait = max(waits + [promise.within_hours / 24 for promise in promises])
        self._first_row = 0
        self.day = scenario.first_day
        """The day that is not closed yet."""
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
        items, starting = self._world.items, self._world.settings.items.starting
        known = len(self.items)
        self.items.grow(len(items))
        self.items.new_until[known:] = items.published_day[known:] + self._settings.new_item_days
        if not known:
            self.items.new_until[:starting] = -np.inf
            self.items.history[:starting] = self._world.settings.items.initial_impressions
        self.users.grow(len(self._world.users))
        self._by_group[:] = 0
        if self._has_newcomers:  # Whole days, so that a user is in one group for all of a day.
            age = self.day - np.floor(self._world.users.signup_day)
            self.users.is_new[:] = age < self._settings.newcomer_days

    def observe(self, served: Served, chances: TrueChances) -> None:
        """Requests must come in time order."""
        if self._own:
            impressions = Impressions.of(served, chances)
            for metric in self._own.values():
                metric.observe(impressions)
            self._take_own_sums()
        users, shown, did = served.requests.user, served.slates.item, served.reactions
        items, today = self.items, self._today
        *counts, today["ages"] = follow_items(
            shown,
            served.slates.source,
            did.click,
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
        for name, count in zip(_FOLLOWED, counts, strict=True):
            today[name] += count
        today["requests"] += len(users)
        today["regret"] = add_gaps(today["regret"], chances.best_clicks, chances.clicks)
        self.users.came_today[users] = True
        if self._has_newcomers or did.like is not None:
            self._add_by_group(served)
        if self._has_topics:
            add_by_topic(users, shown, self._world.items.topic, ONE_EACH, self.users.topics_today)

    def _add_by_group(self, served: Served) -> None:
        did, today, sums = served.reactions, self._today, self._by_group
        is_new = self.users.is_new.take(served.requests.user)
        add_by_group(is_new, served.slates.item, did.click, *did.sequels(), sums)
        for (name, of_regulars, of_newcomers), regulars, newcomers in zip(
            _GROUPED, *sums.tolist(), strict=True
        ):
            today[of_regulars], today[of_newcomers] = regulars, newcomers
            today[name] = regulars + newcomers

    def _take_own_sums(self) -> None:
        for name, metric in self._own.items():
            for each, value in metric.take_sums().items():
                self._today[f"{name}: {each}"] += value

    def close_day(self, end: float, policy: Policy) -> None:
        """`end` is the next midnight, unless the run stops sooner."""
        day, rows, self._end = self.day, self._rows_of_the_day(), end
        self._count_users(day)
        for mechanism in self._world.mechanisms.values():
            for name, value in mechanism.tally(day, self._settings).items():
                self._today[name] += value
        for metric in self._own.values():
            metric.end_day(day)
        self._take_own_sums()
        if day >= 0:
            self._look_into(policy, end)
            self.daily.append(
                self._measure(day, self._today, rows, self.items.before_today, policy)
            )
        else:
            self.items.before_run[rows] = self.items.counts[rows]
        impressions = self.items.before_today[rows] = self.items.counts[rows, SHOWN]
        if day < self._summary_start:
            self.items.before_summary[rows] = impressions
        else:
            for name, value in self._today.items():
                self._summary[name] += value
        self.day, self._today = day + 1, dict(self._zeros)

    def _rows_of_the_day(self) -> slice:
        """From the first item that was live today, or that may be judged today."""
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
        (of_regulars, of_newcomers), users.came_today[:] = entropies.tolist(), False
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

    def _look_into(self, policy: Policy, now: float) -> None:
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

    def _measure(
        self,
        start: int,
        tally: Tally,
        rows: slice,
        before: Ints,
        policy: Policy,
        is_summary: bool = False,
        only: tuple[str, ...] = (),
    ) -> Values:
        items = self._world.items
        listed, shown = items.listed_day[rows], self.items.counts[rows, SHOWN] - before[rows]
        gone = items.retired_day[rows] <= np.maximum(start, listed)
        period = RunPeriod(
            start,
            self._end,
            is_summary,
            tally,
            self._settings,
            self.items.counts[:, WHILE_NEW],
            self._world.mechanisms,
            self._own,
            rows,
            shown[(listed < self._end) & ~gone],
            self._world,
            self.items,
            self.users,
            policy,
        )
        known = known_metrics(self._scenario)
        values = {name: known[name].measure(period) for name in only or self._metrics}
        return {name: None if value is None else float(value) for name, value in values.items()}

    def so_far(self, metric: str, policy: Policy) -> float | None:
        """A summary metric in mid-day. What is judged overnight is as of the last midnight."""
        if self.day < (start := self._summary_start):
            return None
        tally = {name: total + self._today[name] for name, total in self._summary.items()}
        rows, before = slice(0, None), self.items.before_summary
        return self._measure(start, tally, rows, before, policy, True, only=(metric,))[metric]

    def record(self, policy: Policy, seed: int) -> Record:
        """The run up to its last finished day."""
        start, before = self._summary_start, self.items.before_summary
        return Record(
            policy.name,
            seed,
            list(self.daily),
            self._measure(start, self._summary, slice(0, None), before, policy, is_summary=True),
            item_columns(self._world, self.items, policy, self._end),
            np.array(self._topics),
        )
