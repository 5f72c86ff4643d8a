"""The tables of a scenario that describe the world, and the mechanism behind each."""

import math
import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import GetCoreSchemaHandler, create_model
from pydantic_core import CoreSchema, core_schema

from feedsim.feed.layout import FeedSettings, Layout
from feedsim.plugins.choice import Choice, OneOf
from feedsim.registry import ADDED_MECHANISMS, DATASETS
from feedsim.settings import Settings, setting
from feedsim.world.dataset import DatasetFacts
from feedsim.world.items import ItemSettings
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.content import Content, ContentSettings
from feedsim.world.mechanisms.creators import Creators, CreatorSettings
from feedsim.world.mechanisms.drift import Drift, DriftSettings
from feedsim.world.mechanisms.fatigue import Fatigue, FatigueSettings
from feedsim.world.mechanisms.growth import Growth, GrowthSettings
from feedsim.world.mechanisms.novelty import Novelty, NoveltySettings
from feedsim.world.mechanisms.onboarding import Onboarding, OnboardingSettings
from feedsim.world.mechanisms.profiles import Profiles, ProfileSettings
from feedsim.world.mechanisms.retention import Retention, RetentionSettings
from feedsim.world.mechanisms.scrolling import Scrolling, ScrollingSettings
from feedsim.world.mechanisms.search import Search, SearchSettings
from feedsim.world.mechanisms.sessions import Sessions, SessionSettings
from feedsim.world.mechanisms.signals import Signals, SignalSettings
from feedsim.world.mechanisms.topics import Topics, TopicSettings
from feedsim.world.users import UserSettings


class _CoreTables(Settings):
    """The core's tables. Mechanisms are called in this order, and are off without their table."""

    items: ItemSettings = ItemSettings()
    users: UserSettings = UserSettings()
    feed: FeedSettings = FeedSettings()
    scrolling: Annotated[ScrollingSettings | None, Scrolling] = None
    creators: Annotated[CreatorSettings | None, Creators] = None
    content: Annotated[ContentSettings | None, Content] = None
    search: Annotated[SearchSettings | None, Search] = None
    profiles: Annotated[ProfileSettings | None, Profiles] = None
    topics: Annotated[TopicSettings | None, Topics] = None
    onboarding: Annotated[OnboardingSettings | None, Onboarding] = None
    fatigue: Annotated[FatigueSettings | None, Fatigue] = None
    drift: Annotated[DriftSettings | None, Drift] = None
    sessions: Annotated[SessionSettings | None, Sessions] = None
    signals: Annotated[SignalSettings | None, Signals] = None
    novelty: Annotated[NoveltySettings | None, Novelty] = None
    retention: Annotated[RetentionSettings | None, Retention] = None
    growth: Annotated[GrowthSettings | None, Growth] = None
    mechanisms: dict[str, Annotated[Choice, OneOf("mechanism")]] | None = setting(
        None, 'Rules of your own: a table [mechanisms.NAME] for each, with kind = "file.py:Class"'
    )


MECHANISMS: dict[str, type[Mechanism]] = {
    name: field.metadata[0] for name, field in _CoreTables.model_fields.items() if field.metadata
}
"""The core's mechanisms, by the name of their table."""


@dataclass(frozen=True)
class AddedTable:
    """The annotation of a table that an add-on registered, whose class is imported on first use."""

    path: str

    def settings_class(self) -> type[Settings]:
        named = pkgutil.resolve_name(self.path)
        model: type[Settings] = named.Settings if issubclass(named, Mechanism) else named
        return model

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._validate)

    def _validate(self, table: Any) -> Settings | None:
        return None if table is None else self.settings_class().model_validate(table)


if TYPE_CHECKING:
    _AllTables = _CoreTables
else:
    _added = {
        name: (Annotated[Any, AddedTable(path)], None)
        for name, path in (DATASETS | ADDED_MECHANISMS).items()
    }
    _AllTables = create_model("_AllTables", __base__=_CoreTables, **_added)


class WorldSettings(_AllTables):
    """All the tables that describe the world: the core's and the add-ons'."""

    def built_in_mechanisms(self) -> dict[str, Choice]:
        """Return the class and settings of each built-in mechanism that is on, by table name."""
        choices = {}
        for name in *MECHANISMS, *ADDED_MECHANISMS:
            if (table := getattr(self, name)) is not None:
                part = MECHANISMS.get(name) or pkgutil.resolve_name(ADDED_MECHANISMS[name])
                choices[name] = Choice(name, part, table)
        return choices

    def own_mechanisms(self) -> dict[str, Choice]:
        """Return the user's own mechanisms, by the dotted keys of their tables."""
        return {f"mechanisms.{name}": choice for name, choice in (self.mechanisms or {}).items()}

    def _dataset_table(self) -> Any:
        return next(filter(None, (getattr(self, name) for name in DATASETS)), None)

    @property
    def dataset_facts(self) -> DatasetFacts | None:
        """The summary of the dataset's files, or None in a world without a dataset."""
        return table.recorded if (table := self._dataset_table()) else None

    @property
    def stop_chance(self) -> float:
        return self.scrolling.stop_chance if self.scrolling else 0.0

    def ctr_quantile(self, share: float) -> float:
        """Return the latent CTR below which this share of items lie, interpolated for a dataset."""
        if facts := self.dataset_facts:
            return float(np.interp(10 * share, np.arange(11), facts.ctr_deciles))
        return float(self.items.quantile(np.array(share)))

    def switched_on(self) -> frozenset[str]:
        """Return the names of the optional tables that are on, and "signups" if users sign up."""
        optional = *MECHANISMS, *ADDED_MECHANISMS, *DATASETS
        tables = {name for name in optional if getattr(self, name) is not None}
        tables.update(self.own_mechanisms())
        return frozenset(tables | {"signups"} if self.users.signups_per_day else tables)

    def diverging(self) -> list[str]:
        """Return the tables and keys through which each policy makes a world of its own."""
        causes = [
            f"[{key}]"
            for key, choice in (self.built_in_mechanisms() | self.own_mechanisms()).items()
            if not issubclass(choice.part, Mechanism) or choice.ask("diverges")
        ]
        return [*causes, "feed.no_repeat_items"] if self.feed.no_repeat_items else causes

    def layout(self) -> Layout:
        """Return the facts about this world that policies and mechanisms may be built on."""
        return Layout(
            slots=self.feed.slots,
            attention=self.feed.attention(),
            topics=self.topics.count if self.topics else 1,
            niches=self.topics.count * self.topics.niches if self.topics else 1,
            content_features=self.content.features if self.content else 0,
            ageing=self.items.ageing(),
            early_days=self.feed.early_days or (2.0 if self.items.half_life_days else math.inf),
            profile_sizes=self.profiles.sizes if self.profiles else (1, 1, 1),
            mechanisms=self.switched_on(),
        )
