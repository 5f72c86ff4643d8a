"""Every key of a scenario file."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from feedsim.errors import suggest
from feedsim.measures import MetricSettings
from feedsim.plugins.choice import Choice
from feedsim.policies.settings import PolicySettings
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.objective import ObjectiveSettings
from feedsim.scenario.own_metrics import OwnMetric
from feedsim.scenario.problems import Problem
from feedsim.scenario.sliders import Slider
from feedsim.scenario.sweep import SweepSettings
from feedsim.scenario.tune import TuneSettings
from feedsim.settings import Settings, setting
from feedsim.world.settings import WorldSettings

MOST_SEEDS = 10_000
MOST_DAYS = 20_000
LOOP_SWITCH = "growth.follows_feed"


class Change(Settings):
    """A live setting that takes a new value as a day begins."""

    day: int = setting(..., "The first day with the new value", ge=0)
    key: str = setting(..., "The setting's dotted key")
    value: Any = setting(..., "Its new value")


def _a_policy(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise ValueError('must name a policy in quotes, or be a table { kind = "..." }.')
    return value


class WarmUp(Settings):
    """Days before day 0, from which every policy learns, and which no result counts."""

    days: int = setting(..., "How many", ge=0, le=MOST_DAYS)
    policy: Annotated[str | dict[str, Any], BeforeValidator(_a_policy)] = setting(
        ..., "The name of the policy that serves, or a policy's table"
    )


class Lesson(Settings):
    """A few lines that the live page and the report show."""

    question: str = setting("", "What the scenario asks")
    predict: str = setting("", "A prediction to make before running it")
    notice: str = setting("", "What to notice in the results")
    try_next: str = setting("", "What to change next")
    featured: list[str] | None = setting(
        None,
        "The policies that the live page opens with, beside the baseline. Absent: chosen for you",
        min_length=1,
        max_length=4,
    )
    measures: list[str] | None = setting(
        None,
        "The metrics that the live page draws. Absent: the first four of the headline",
        min_length=1,
        max_length=5,
    )
    all_days: bool | None = setting(
        None, "The live page opens on all days so far, not day by day. Absent: chosen for you"
    )


class OfflineSettings(Settings):
    """Offline estimates beside the truth. Every policy that is no target keeps a log."""

    targets: list[str] = setting(
        ..., "The policies whose click rate is estimated from each log", min_length=1, max_length=4
    )

    def problems(self, policies: Collection[str]) -> Iterator[Problem]:
        for number, name in enumerate(self.targets):
            key = f"offline.targets[{number}]"
            if name not in policies:
                yield Problem(key, f"is not a policy here. {suggest(name, policies)}", name)
            elif name in self.targets[:number]:
                yield Problem(key, "is named twice. Remove it.", name)
        if policies and set(policies) <= set(self.targets):
            fix = "no policy is left to keep a log. Add one with random_traffic = 0.05."
            yield Problem("offline.targets", fix, self.targets)


class RunSettings(WorldSettings):
    """A scenario but for its policies."""

    format: Literal[1, 2] = setting(
        FORMAT, 'The version of the file format. In 1, policies have counts = "lifetime"'
    )
    title: str = setting("", "Shown above tables and figures")
    caveat: str = setting("", "A warning that every report and figure of this scenario shows")
    baseline_matches_log: bool | None = setting(
        None, "`calibrate` writes false if it matched no baseline. Nothing is then recommended"
    )
    days: int | None = setting(None, "The run ends after this many days", ge=1, le=MOST_DAYS)
    requests: int | None = setting(None, "Or after this many requests", ge=1, le=10**10)
    seeds: int = setting(5, "Repetitions, each in a world of its own", ge=1, le=MOST_SEEDS)
    seed: int = setting(0, "The first seed", ge=0, le=2**62)
    baseline: str | None = setting(None, "The policy to compare with. Absent: the first")
    switch_day: int = setting(0, "The baseline serves until this day", ge=0)
    warm_up: WarmUp | None = None
    metrics: MetricSettings = MetricSettings()
    changes: list[Change] = Field(default=[])
    lesson: Lesson | None = None
    sliders: list[Slider] = Field(default=[])
    objective: ObjectiveSettings | None = None
    sweep: SweepSettings | None = None
    tune: TuneSettings | None = None
    offline: OfflineSettings | None = None

    @property
    def first_day(self) -> int:
        """Below 0 if there is a warm-up."""
        return -self.warm_up.days if self.warm_up else 0

    @property
    def negligible(self) -> float:
        return (self.objective or ObjectiveSettings()).negligible

    def ever_has(self, key: str) -> bool:
        """Whether a rate such as items.per_day is above 0, or is changed in mid-run."""
        table, name = key.split(".")
        later = any(change.key == key for change in self.changes)
        return bool(getattr(self, table) and (getattr(getattr(self, table), name) or later))

    @property
    def compounds(self) -> bool:
        """Whether arrivals ever follow the feed's health."""
        return self.ever_has(LOOP_SWITCH)

    @property
    def arrival_ceiling(self) -> float:
        """The multiple of the written rates of users and creators for which a run keeps rows."""
        return self.growth.largest_factor if self.growth else 1.0

    @property
    def creators_join(self) -> bool:
        named = self.matrix and self.matrix.recorded and self.matrix.recorded.creators
        return self.ever_has("items.per_day" if named else "creators.joining_per_day")

    @property
    def takes_new_items(self) -> bool:
        return self.ever_has("items.per_day") or self.creators_join


class ScenarioSchema(RunSettings):
    policies: Annotated[dict[str, PolicySettings], Field(min_length=1)] = setting(
        ..., 'A table for each policy, such as [policies.greedy] with kind = "greedy"'
    )
    own_metrics: dict[str, OwnMetric] = Field(default={})
    """The tables under `[metrics]`."""

    def world_choices(self) -> dict[str, Choice]:
        """Its own mechanisms and metrics, by their tables' keys."""
        mechanisms = {f"mechanisms.{name}": own for name, own in (self.mechanisms or {}).items()}
        return mechanisms | {f"metrics.{n}": own.own_class for n, own in self.own_metrics.items()}
