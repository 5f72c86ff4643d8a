"""What one run of one policy leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from feedsim.arrays import Array, Floats
from feedsim.kernels.tally import CLICKED, RANKED, SHOWN, WHILE_NEW
from feedsim.metrics.ledgers import ItemLedger
from feedsim.metrics.period import tier_progress
from feedsim.policies.policy import Policy
from feedsim.policies.pools.tiered import Standing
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
        columns["matrix_item"] = world.cast.item_names(ids)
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
