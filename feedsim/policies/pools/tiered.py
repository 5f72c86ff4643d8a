"""Tiered traffic pools: a small audience first, and a larger one for items that pass a gate."""

import enum
import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from feedsim.arrays import Floats, GrowingColumns, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Feedback, Items
from feedsim.feed.layout import Layout
from feedsim.plugins.choice import Choice, OneOf
from feedsim.policies.part import Blame, Part, needs
from feedsim.policies.pools.pool import BudgetSettings, Pool, Queue
from feedsim.settings import Settings as BaseSettings, setting

PROMOTE, WAIT, DROP = 1, 0, -1
_BAR_STEP = 0.25
"""How much the default bar rises with each tier, as a multiple of the typical rate."""
_HELPINGS = 3
_GATE = Blame("gate")


@dataclass(frozen=True)
class Evidence:
    """The counts of items that have had a tier's impressions, with an entry for each item."""

    successes: Floats
    """Clicks, or finishes in a tier that is gated on finish rate."""
    trials: Floats
    """Impressions corrected for position and age, or clicks in a tier gated on finish rate."""
    smoothed: Floats
    """The posterior mean rate."""
    bar: float
    """The rate that the tier asks for."""

    @property
    def rate(self) -> Floats:
        return np.minimum(self.successes / np.maximum(self.trials, 1e-9), 1)

    def wilson(self, z: float) -> tuple[Floats, Floats]:
        """Return the low and high ends of Wilson's score interval, at `z` standard errors."""
        trials, rate = np.maximum(self.trials, 1e-9), self.rate
        centre = rate * trials + z**2 / 2
        reach = z * np.sqrt(rate * (1 - rate) * trials + z**2 / 4)
        return (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)


class Gate(Part):
    """The base class of gates, which judge items at the end of a tier. Write `judge`."""

    def judge(self, evidence: Evidence) -> Ints:
        """Return PROMOTE, DROP or WAIT for each item. WAIT repeats the tier's impressions."""
        raise PluginError(f"{type(self).__name__} has no judge(self, evidence) method.")


class Raw(Gate):
    """Promotes when the raw rate reaches the bar."""

    def judge(self, evidence: Evidence) -> Ints:
        return np.where(evidence.rate >= evidence.bar, PROMOTE, DROP)


class Smoothed(Gate):
    """Promotes when the posterior mean reaches the bar."""

    def judge(self, evidence: Evidence) -> Ints:
        return np.where(evidence.smoothed >= evidence.bar, PROMOTE, DROP)


class LowerBound(Gate):
    """Promotes when Wilson's lower bound reaches the bar. It kills many good items."""

    class Settings(BaseSettings):
        z: float = setting(1.96, "Standard errors in the bound", ge=0, le=10, tune=(0, 3))

    settings: Settings

    def judge(self, evidence: Evidence) -> Ints:
        return np.where(evidence.wilson(self.settings.z)[0] >= evidence.bar, PROMOTE, DROP)


class ThreeWay(Gate):
    """Promotes on the lower bound, drops on the upper, and otherwise asks for more impressions."""

    class Settings(BaseSettings):
        z: float = setting(1.645, "Standard errors in each bound", ge=0, le=10, tune=(0, 3))

    settings: Settings

    def judge(self, evidence: Evidence) -> Ints:
        low, high = evidence.wilson(self.settings.z)
        return np.where(low >= evidence.bar, PROMOTE, np.where(high < evidence.bar, DROP, WAIT))


class Standing(enum.IntEnum):
    """Where an item stands in a tiered pool."""

    UNSEEN = 0
    BYPASSED = 1
    """The item was already past the first tier when the pool first saw it."""
    TESTING = 2
    ELIMINATED = 3
    GRADUATED = 4


class TierProgress(GrowingColumns):
    """Each item's way through the tiers, by id."""

    def __init__(self) -> None:
        super().__init__()
        self.standing = self.column("standing", np.int8)
        self.tier = self.column("tier", np.int64)
        """The number of gates that the item has passed."""
        self.size = self.column("size", np.int64)
        """The impressions of the item's present tier. They differ if budgets follow quality."""
        self.goal = self.column("goal", np.int64)
        """The impressions at which the item is next judged."""
        self.judged_at = self.column("judged_at", np.int64)
        """The item's impressions at its latest verdict."""
        self.first_verdict_day = self.column("first_verdict_day", float, math.nan)


class TieredPool(Pool):
    """Promotes or eliminates each item at every tier. Eliminated items are left to the ranker."""

    class Settings(BudgetSettings):
        tiers: list[Annotated[int, Field(ge=1, le=10**9)]] = setting(
            [500, 5_000, 50_000],
            "Total impressions at which an item is judged",
            min_length=1,
            tune=(5, 1000),
        )
        gate: Annotated[Choice, OneOf("gate", "three_way")] = setting(
            "three_way", "The rule that judges", validate_default=True
        )
        bars: list[Annotated[float, Field(ge=0, le=1000)]] | None = setting(
            None, "Each tier's bar. Absent: 1, 1.25, 1.5, … times the platform's typical rate"
        )
        relative: bool = setting(True, "Whether bars are multiples of the typical rate, or rates")
        signals: list[Literal["ctr", "finish"]] | None = setting(
            None, "What each tier is judged on: CTR, or finishes per click. Absent: CTR"
        )
        helpings: int = setting(
            _HELPINGS,
            "Most times a tier's impressions are given; then the smoothed rate decides",
            ge=1,
            le=100,
        )

        @model_validator(mode="after")
        def _one_for_each_tier(self) -> Self:
            if any(low >= high for low, high in itertools.pairwise(self.tiers)):
                raise ValueError("tiers must rise, as in [500, 5_000, 50_000].")
            for name, values in ("bars", self.bars), ("signals", self.signals):
                if values is not None and len(values) != len(self.tiers):
                    raise ValueError(f"{name} must have {len(self.tiers)} entries, one per tier.")
            never_waits = self.gate.kind in ("raw", "smoothed", "lower_bound")
            if never_waits and self.helpings != _HELPINGS:
                raise ValueError(f"the {self.gate.kind} gate decides at once. Remove helpings.")
            if not self.relative and (self.bars is None or max(self.bars) > 1):
                raise ValueError("relative = false needs bars, each a rate from 0 to 1.")
            return self

    settings: Settings

    @classmethod
    def objection(cls, settings: Any, layout: Layout) -> str | None:
        on_finish = "finish" in (settings.signals or [])
        return (
            super().objection(settings, layout)
            or (needs(layout, "signals", "a gate on finish rate") if on_finish else None)
            or settings.gate.objection(layout)
        )

    def setup(self) -> None:
        self.progress = TierProgress()
        gate = self.settings.gate
        self._gate: Gate = _GATE.call(gate.part, gate.settings, self.layout, self.rng)

    def learn(self, feedback: Feedback, items: Items) -> None:
        _GATE.call(self._gate.learn, feedback, items)

    @property
    def reads_feedback(self) -> bool:
        return self._gate.reads_feedback or type(self).learn is not TieredPool.learn

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        progress, ids = self.progress, items.id
        progress.grow(int(ids[-1]) + 1)
        new = np.flatnonzero(progress.standing[ids] == Standing.UNSEEN)
        self._enter(items, new, tier=0)
        progress.standing[ids[new]] = np.where(
            served[new] < progress.goal[ids[new]], Standing.TESTING, Standing.BYPASSED
        )

        rows = np.flatnonzero(progress.standing[ids] == Standing.TESTING)[::-1]
        for tier in range(len(self.settings.tiers)):
            reached = items.impressions[rows] >= progress.goal[ids[rows]]
            if len(due := rows[reached & (progress.tier[ids[rows]] == tier)]):
                self._judge(items, due, tier)
        rows = rows[progress.standing[ids[rows]] == Standing.TESTING]

        # Started items come first, the nearest to a verdict foremost. Spreading an overloaded
        # pool over all items would bring none of them to a verdict.
        testing = ids[rows]
        started = (dealt[rows] > 0) | (progress.tier[testing] > 0)
        started |= progress.goal[testing] > progress.size[testing]
        to_go = np.where(started, progress.goal[testing] - served[rows], np.inf)
        rows = rows[np.lexsort((-items.predicted[rows], to_go))]
        return Queue(ids[rows], progress.goal[ids[rows]])

    def _enter(self, items: Items, rows: Ints, tier: int) -> None:
        """Give the items at `rows` the tier's budget."""
        sizes = self.settings.budgets(self.settings.tiers[tier], items, rows)
        self.progress.goal[items.id[rows]] = self.progress.size[items.id[rows]] = sizes

    def _judge(self, items: Items, rows: Ints, tier: int) -> None:
        """Promote, drop or retry the items at `rows`, which have had this tier's impressions."""
        progress, tiers, ids = self.progress, self.settings.tiers, items.id[rows]
        evidence = self._evidence(items.as_new(), rows, tier)
        verdict = _GATE.call(self._verdict, evidence, len(ids))
        helpings = items.impressions[rows] // progress.size[ids]
        by_mean = np.where(evidence.smoothed >= evidence.bar, PROMOTE, DROP)
        out_of_helpings = (verdict == WAIT) & (helpings >= self.settings.helpings)
        verdict = np.where(out_of_helpings, by_mean, verdict)

        progress.goal[ids] = (helpings + 1) * progress.size[ids]
        progress.judged_at[ids[verdict != WAIT]] = items.impressions[rows[verdict != WAIT]]
        progress.standing[ids[verdict == DROP]] = Standing.ELIMINATED
        promoted = ids[verdict == PROMOTE]
        progress.tier[promoted] += 1
        if tier + 1 < len(tiers):
            self._enter(items, rows[verdict == PROMOTE], tier + 1)
        else:
            progress.standing[promoted] = Standing.GRADUATED
        if tier == 0:
            progress.first_verdict_day[ids[verdict != WAIT]] = items.now_days

    def _verdict(self, evidence: Evidence, count: int) -> Ints:
        """Return the gate's verdicts, after checking that there is a valid one for each item."""
        self._gate.settings = self.settings.gate.settings
        verdict = np.asarray(self._gate.judge(evidence))
        if (
            verdict.shape != (count,)
            or verdict.dtype == bool
            or not ((verdict == PROMOTE) | (verdict == WAIT) | (verdict == DROP)).all()
        ):
            odd = [value for value in verdict.flat if value not in (PROMOTE, WAIT, DROP)]
            raise PluginError(
                f"{type(self._gate).__name__}.judge must give each item PROMOTE, WAIT or DROP."
                + (f" It gave {odd[0]}." if odd else "")
            )
        return verdict

    def _evidence(self, items: Items, rows: Ints, tier: int) -> Evidence:
        settings = self.settings
        signal = settings.signals[tier] if settings.signals else "ctr"
        on_ctr = signal == "ctr"
        successes, trials = (
            (items.clicks, items.trials) if on_ctr else (items.finishes, items.followed_clicks)
        )
        # Until a prior can be fitted, the typical rate is the mean of the items' raw rates.
        tried = trials > 0
        raw_mean = float(np.mean(successes[tried] / trials[tried])) if tried.any() else 0.5
        typical, strength = items.typical(signal) or (raw_mean, 2.0)
        smoothed = (successes + typical * strength) / (trials + strength)
        if on_ctr and np.any(items.prior()[0]):
            smoothed = items.mean
        bar = settings.bars[tier] if settings.bars else 1 + _BAR_STEP * tier
        if settings.relative:
            bar *= typical
        return Evidence(successes[rows], trials[rows], smoothed[rows], bar)
