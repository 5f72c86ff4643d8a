"""Creators: their skill, their chances to publish, and their will to take them."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.kernels.draws import arrivals
from feedsim.kernels.tally import count_shown
from feedsim.measures import MetricPeriod, MetricSettings, MetricSpec, Ratio, Tally, mean
from feedsim.randomness import correlated, uniforms
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism, PublishChances
from feedsim.world.round import Round
from feedsim.world.users import Intake

_ACTIVE_MOTIVATION = 0.5
"""A creator counts as active while they take at least this share of their chances."""


class CreatorSettings(Settings):
    """The people who publish, and who give up when nobody sees their work."""

    initial: int = setting(100, "Creators at the start", ge=1, le=10**7)
    joining_per_day: float = setting(
        0.0, "New creators a day; each publishes on joining", ge=0, le=1e5, live=True
    )
    turnover_per_day: float = setting(
        0.0, "Share of creators who leave each day, however they are treated", ge=0, le=1, live=True
    )
    skill_share: float = setting(
        0.3, "Share of the variance in item quality that is the creator's", ge=0, le=1
    )
    react: bool = setting(True, "Whether motivation and quitting follow exposure", live=True)
    patience_days: float = setting(2.0, "Age at which a creator judges an item", gt=0, le=1e4)
    enough_impressions: int = setting(
        10, "Impressions that satisfy a creator in full", ge=1, le=10**9, live=True
    )
    sensitivity: float = setting(
        0.25,
        "Share of the way that one item moves motivation towards its reception",
        gt=0,
        le=1,
        live=True,
    )
    least_motivation: float = setting(
        0.1, "Share of their chances to publish that even an ignored creator takes", ge=0, le=1
    )
    quit_chance: float = setting(
        0.0,
        "Chance that an item which nobody saw makes its creator quit for good",
        ge=0,
        le=1,
        live=True,
    )
    return_days: float = setting(
        14.0, "Mean time until an inactive creator notices good news", ge=1, le=1e4, live=True
    )


def _new_creators(period: MetricPeriod) -> float:
    creators: Creators = period.mechanisms["creators"]
    return int(np.count_nonzero(period.during(creators.joined_day)))


def _new_creator_exposure(period: MetricPeriod) -> float | None:
    creators: Creators = period.mechanisms["creators"]
    cohort = period.cohort(creators.joined_day, period.settings.new_item_days)
    return mean(period.impressions_while_new[creators.first_item[cohort]])


def _new_creator_survival(period: MetricPeriod) -> float | None:
    creators: Creators = period.mechanisms["creators"]
    cohort = period.cohort(creators.joined_day, period.settings.creator_survival_days)
    return mean(creators.survived[cohort])


class Creators(Mechanism):
    """Lets creators decide what is published. Its columns are indexed by creator id."""

    settings: CreatorSettings
    remembers = False
    tallies = "active creators", "days with creators"
    # fmt: off
    metrics = (
        MetricSpec("active_creators", "Active creators", "count", "higher",
               "Creators who take at least half their chances to publish, as a daily mean",
               Ratio("active creators", "days with creators")),
        MetricSpec("new_creators", "New creators", "count", "higher",
               "Creators who joined", _new_creators, "joining growth"),
        MetricSpec("new_creator_exposure", "New creators' exposure", "count", "higher",
               "Mean impressions of a new creator's first item by 2 days old (a setting)",
               _new_creator_exposure, "joining"),
        MetricSpec("new_creator_survival", "New creators' survival", "share", "higher",
               "Share of new creators who are still active after 14 days (a setting)",
               _new_creator_survival, "joining"),
    )
    # fmt: on

    @classmethod
    def describe(cls, settings: CreatorSettings) -> str | None:
        return "ignored creators publish less" if settings.react else None

    @classmethod
    def memory_needed(
        cls, settings: CreatorSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        return {"creators.initial and creators.joining_per_day": 100 * load.creators}

    @classmethod
    def diverges(cls, settings: CreatorSettings) -> bool:
        return settings.react

    def setup(self) -> None:
        self.intake = Intake()
        self.joined_day = self.column("joined_day", float, -math.inf)
        """When each creator joined: -inf for starting creators, and inf for any who have not."""
        self.first_item = self.column("first_item", np.int64, EMPTY)
        """The item with which a creator joined."""
        self.skill = self.column("skill", float)
        self._mood = self.column("_mood", float, 1.0)
        """The motivation that each creator would have if they had seen all their news."""
        self.motivation = self.column("motivation", float, 1.0)
        """The share of their chances to publish that each creator takes."""
        self._quit = self.column("_quit", bool)
        self._turned_over = self.column("_turned_over", bool)
        """Who has left regardless of exposure. Unlike `_quit`, it is the same for every policy."""
        self.survived = self.column("survived", bool)
        self._unjudged: Ints = np.empty(0, np.int64)
        self._ignored: Ints = np.empty(0, np.int64)
        self._owners = self.items.given.creator if self.items.given else None
        """Each item's creator, if a dataset names them. A creator joins with their first item."""
        self._add(np.full(self.settings.initial, -math.inf if self._owners is None else math.inf))

    @property
    def active(self) -> Bools:
        return (self.motivation >= _ACTIVE_MOTIVATION) & (self.joined_day < math.inf)

    def _add(self, joined_day: Floats) -> Ints:
        ids = np.arange(len(self), len(self) + len(joined_day))
        self.grow(len(self) + len(ids))
        self.joined_day[ids] = joined_day
        self.skill[ids] = self.keyed_rng.normal("skill", ids)
        return ids

    def plan_items(self, day: int, chances: PublishChances) -> PublishChances:
        """Replace the day's chances with each creator's own, taken according to motivation."""
        if self._owners is not None:
            return self._plan_dataset_items(self._owners, chances.time_days)
        per_day = self.settings.joining_per_day
        fractions, joins = self.intake.draw(self.keyed_rng, "joining", day, per_day)
        joiners = self._add(joined_day := day + fractions)
        passing = joiners[~joins]
        self._quit[passing], self.motivation[passing] = True, 0

        # Those who quit or passed by keep their chances, so that items' ids stay paired.
        staying = np.flatnonzero(~self._turned_over)
        rates = np.full(len(staying), self.items.settings.per_day / self.settings.initial)
        rows, fractions, chance_keys = arrivals(self.keyed_rng.keys("chances", staying, day), rates)
        creators = staying[rows]
        taken = uniforms(chance_keys)[:, 0] < self.motivation[creators]
        present = (creators < len(self) - len(joiners)) | (
            day + fractions > self.joined_day[creators]
        )
        self.joined_day[passing] = math.inf

        creators = np.concatenate([creators[present], joiners])
        times = np.concatenate([day + fractions[present], joined_day])
        taken = np.concatenate([taken[present], joins])
        order = times.argsort(kind="stable")
        creators = creators[order]
        # One whose first item would come after a dataset has run out never joins.
        if not (exist := self.items.exist(len(self.items) + np.arange(len(order)))).all():
            self.joined_day[np.setdiff1d(joiners, creators[exist])] = math.inf
        return PublishChances(times[order], creators, taken[order])

    def _plan_dataset_items(self, owners: Ints, times: Floats) -> PublishChances:
        """Offer a dataset's next items to their creators, who take them by motivation."""
        ids = len(self.items) + np.arange(len(times))
        creators = owners.take(ids, mode="clip")
        taken = self.keyed_rng.uniform("taken", ids) < self.motivation[creators]
        taken &= self.items.exist(ids)
        np.minimum.at(self.joined_day, creators[taken], times[taken])
        return PublishChances(times, creators, taken)

    def admit_items(self, ids: Ints) -> None:
        items = self.items
        if ids[0] < items.settings.starting and self._owners is not None:
            self.joined_day[items.creator[ids]] = -math.inf
        elif ids[0] < items.settings.starting:
            items.creator[ids] = self.keyed_rng.integers("first creator", ids, len(self))
        else:
            self._unjudged = np.concatenate([self._unjudged, ids])
            first = ids[items.published_day[ids] == self.joined_day[items.creator[ids]]]
            self.first_item[items.creator[first]] = first
        skill, share = self.skill[items.creator[ids]], self.settings.skill_share
        if items.given is None:
            items.quality[ids] = correlated(skill, items.quality[ids], math.sqrt(share))

    def after_round(self, round: Round) -> None:
        count_shown(round.shown, self.items.impressions)

    def end_day(self, day: int) -> None:
        judged, found = self._due_verdicts(day + 1)
        if self.settings.react:
            self._react(day, judged, found)
        if chance := self.settings.turnover_per_day:
            staying = np.flatnonzero(~self._turned_over)
            self._turned_over[staying] = self.keyed_rng.uniform("turnover", staying, day) < chance
        self.motivation[self._quit | self._turned_over] = 0

    def _due_verdicts(self, now: float) -> tuple[Ints, Ints]:
        """Return the items that are old enough to judge, and ignored ones that have caught on."""
        items, enough = self.items, self.settings.enough_impressions
        due = items.published_day[self._unjudged] + self.settings.patience_days <= now
        judged, self._unjudged = self._unjudged[due], self._unjudged[~due]
        found = self._ignored[items.impressions[self._ignored] >= enough]
        waiting = np.concatenate([self._ignored, judged])
        unseen = items.impressions[waiting] < enough
        self._ignored = waiting[unseen & np.isnan(items.retired_day[waiting])]
        return judged, found

    def _react(self, day: int, judged: Ints, found: Ints) -> None:
        """Let creators quit, and move their motivation, by how their items were received."""
        settings, items = self.settings, self.items
        owners = items.creator[judged]
        reception = np.minimum(items.impressions[judged] / settings.enough_impressions, 1)
        quits = self.keyed_rng.uniform("quit", judged) < settings.quit_chance * (1 - reception)
        self._quit[owners[quits]] = True

        # However many old items were found tonight, they are one piece of good news.
        rediscovered = np.unique(items.creator[found])
        heard, row = np.unique(np.append(owners, rediscovered), return_inverse=True)
        count = np.bincount(row)
        news = np.bincount(row, np.append(reception, np.ones(len(rediscovered)))) / count
        target = settings.least_motivation + (1 - settings.least_motivation) * news
        step = 1 - (1 - settings.sensitivity) ** count
        self._mood[heard] += step * (target - self._mood[heard])

        # Those who have given up no longer look every day, so they come back one by one.
        staying = np.flatnonzero(~(self._quit | self._turned_over))
        away = staying[~self.active[staying]]
        away = away[self.keyed_rng.uniform("look", away, day) * settings.return_days >= 1]
        unaware = np.minimum(self.motivation[away], self._mood[away])
        self.motivation[staying] = self._mood[staying]
        self.motivation[away] = unaware

    def tally(self, day: int, settings: MetricSettings) -> Tally:
        due = np.floor(self.joined_day) + settings.creator_survival_days == day
        self.survived[due] = self.active[due]
        return {"active creators": int(self.active.sum()), "days with creators": 1}
