"""The keys of a scenario file, and how the files of an earlier format are read.

The world's tables come from `world/settings.py`, and each policy's from `policies/settings.py`.
"""

import copy
from collections.abc import Collection, Iterator
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BeforeValidator, Field, model_validator

from feedsim.measures import Better, MetricPeriod, MetricSettings, MetricSpec, Unit
from feedsim.plugins.choice import Choice, OneOf, TableWithChoice
from feedsim.plugins.code import StandIn
from feedsim.plugins.pluggable import summary_of
from feedsim.policies.settings import PolicySettings
from feedsim.scenario.problems import Problem, fault_in, table_in, unknown_policy, value_at
from feedsim.scenario.sliders import Slider
from feedsim.scenario.study_tables import (
    LogSettings,
    ObjectiveSettings,
    Ranges,
    SweepSettings,
    TuneSettings,
)
from feedsim.settings import Settings, setting
from feedsim.world.settings import WorldSettings

FORMAT = 2
"""The version of the file format, for both scenarios and results."""
MOST_SEEDS = 10_000
MOST_DAYS = 20_000
LOOP_SWITCH = "growth.follows_feed"
"""The setting that lets arrivals follow the feed. A control run turns it off."""
_UNMATCHED = ("No baseline matches the log,", "No baseline was fitted to the log,")
"""The openings of the caveats by which release 0.2.0 marked a baseline as unlike the log."""


class Change(Settings):
    """A live setting that takes a new value as a day begins."""

    day: int = setting(..., "The first day with the new value", ge=0)
    key: str = setting(..., "The setting's dotted key")
    value: Any = setting(..., "The setting's new value")


def _check_policy(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise ValueError('must name a policy in quotes, or be a table { kind = "..." }.')
    return value


class WarmUp(Settings):
    """Days before day 0, from which every policy learns, and which no result counts."""

    days: int = setting(..., "Length of the warm-up in days", ge=0, le=MOST_DAYS)
    policy: Annotated[str | dict[str, Any], BeforeValidator(_check_policy)] = setting(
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
    followed_by: str = setting("", "A bundled scenario, to which the live page then links")


class OfflineSettings(Settings):
    """Offline estimates beside the truth. Every policy that is no target keeps a log."""

    targets: list[str] = setting(
        ..., "The policies whose click rate is estimated from each log", min_length=1, max_length=4
    )

    def problems(self, policies: Collection[str]) -> Iterator[Problem]:
        for number, name in enumerate(self.targets):
            key = f"offline.targets[{number}]"
            if name not in policies:
                yield unknown_policy(key, name, policies)
            elif name in self.targets[:number]:
                yield Problem(key, "is named twice. Remove it.", name)
        if policies and set(policies) <= set(self.targets):
            fix = "no policy is left to keep a log. Add one with random_traffic = 0.05."
            yield Problem("offline.targets", fix, self.targets)


class OwnMetric(TableWithChoice):
    """A metric of your own. Its class's settings stand beside `kind`."""

    choice_field = "own_class"
    own_class: Annotated[Choice, OneOf("metric")]
    label: str | None = setting(
        None, "Name in reports. Absent: the class's label, or else NAME", max_length=60
    )
    unit: Unit | None = setting(None, "How values are shown. Absent: the class's unit")
    better: Better | None = setting(None, "Which direction is good. Absent: the class's")
    meaning: str | None = setting(None, "What it measures. Absent: the class's docstring")

    @model_validator(mode="after")
    def _filled_in(self) -> Self:
        """Copy what is absent from the class, so that saved results need not import it."""
        if issubclass(part := self.own_class.part, StandIn):
            return self
        values = {key: getattr(part, key) for key in ("label", "unit", "better")}
        values["meaning"] = summary_of(part)
        for key, value in values.items():
            if fault := fault_in(value, type(self).model_fields[key].annotation):
                raise ValueError(f"the {key} of {part.__name__} {fault}")
        absent = {key: value for key, value in values.items() if getattr(self, key) is None}
        return self.model_copy(update=absent)

    def spec(self, name: str) -> MetricSpec:
        def measure(period: MetricPeriod) -> float | None:
            metric = period.own_metrics[name]
            sums = {tally: period.tally[f"{name}: {tally}"] for tally in metric.tallies}
            return cast(float | None, metric.value(sums))

        label = self.label or name.replace("_", " ").capitalize()
        meaning = self.meaning or "A metric of the scenario's own"
        return MetricSpec(name, label, self.unit or "index", self.better, meaning, measure)


class RunSettings(WorldSettings):
    """Every setting of a scenario except its policies."""

    format: Literal[1, 2] = setting(
        FORMAT, 'The version of the file format. In 1, policies have counts = "lifetime"'
    )
    title: str = setting("", "Shown above tables and figures")
    caveat: str = setting("", "A warning that every report and figure of this scenario shows")
    baseline_matches_log: bool | None = setting(
        None, "`calibrate` writes false if it matched no baseline. Nothing is then recommended"
    )
    days: int | None = setting(None, "The run ends after this many days", ge=1, le=MOST_DAYS)
    requests: int | None = setting(
        None, "The run ends after this many requests, in place of days", ge=1, le=10**10
    )
    seeds: int = setting(5, "Repetitions, each in a world of its own", ge=1, le=MOST_SEEDS)
    seed: int = setting(0, "The first seed", ge=0, le=2**62)
    baseline: str | None = setting(None, "The policy to compare with. Absent: the first")
    switch_day: int = setting(0, "The baseline serves until this day", ge=0)
    warm_up: WarmUp | None = None
    metrics: MetricSettings = MetricSettings()
    changes: list[Change] = Field(default=[])
    lesson: Lesson | None = None
    sliders: list[Slider] = Field(default=[])
    uncertain: Ranges | None = setting(
        None,
        'A table of dotted keys, each with "LOW..HIGH" or a list of values, from which '
        "`feedsim sensitivity` draws its worlds",
    )
    log: LogSettings | None = None
    objective: ObjectiveSettings | None = None
    sweep: SweepSettings | None = None
    tune: TuneSettings | None = None
    offline: OfflineSettings | None = None

    @property
    def first_day(self) -> int:
        """The day on which the run begins: 0, or minus the length of the warm-up."""
        return -self.warm_up.days if self.warm_up else 0

    @property
    def negligible(self) -> float:
        """The share of the baseline's objective below which a gain does not matter."""
        return (self.objective or ObjectiveSettings()).negligible

    def ever_has(self, key: str) -> bool:
        """Return whether a setting such as items.per_day is above 0, or is changed in mid-run."""
        table, name = key.split(".")
        later = any(change.key == key for change in self.changes)
        return bool(getattr(self, table) and (getattr(getattr(self, table), name) or later))

    @property
    def compounds(self) -> bool:
        """Whether arrivals ever follow the feed's health."""
        return self.ever_has(LOOP_SWITCH)

    @property
    def arrival_ceiling(self) -> float:
        """The most by which `[growth]` can multiply the rates of sign-ups and new creators."""
        return self.growth.largest_factor if self.growth else 1.0

    @property
    def creators_join(self) -> bool:
        named = self.dataset_facts and self.dataset_facts.creators
        return self.ever_has("items.per_day" if named else "creators.joining_per_day")

    @property
    def takes_new_items(self) -> bool:
        return self.ever_has("items.per_day") or self.creators_join


class ScenarioSchema(RunSettings):
    """Every setting of a scenario, as data. `Scenario` adds where it came from."""

    policies: Annotated[dict[str, PolicySettings], Field(min_length=1)] = setting(
        ..., 'A table for each policy, such as [policies.greedy] with kind = "greedy"'
    )
    own_metrics: dict[str, OwnMetric] = Field(default={})
    """The user's own metrics, which the file has as tables under `[metrics]`."""

    @property
    def dataset_bytes(self) -> int:
        """The memory that a dataset takes. `Scenario`, which holds the data, overrides this."""
        return 0

    def world_choices(self) -> dict[str, Choice]:
        """Return the user's own mechanisms and metrics, by the dotted keys of their tables."""
        metrics = {f"metrics.{name}": table.own_class for name, table in self.own_metrics.items()}
        return self.own_mechanisms() | metrics


def split_metrics(table: Any) -> tuple[Any, dict[str, Any]]:
    """Split `[metrics]` into its thresholds and the tables of the user's own metrics."""
    if not isinstance(table, dict):
        return table, {}
    own = {
        name: value
        for name, value in table.items()
        if name not in MetricSettings.model_fields
        and (isinstance(value, dict) or (isinstance(value, str) and ":" in value))
    }
    rest = {key: value for key, value in table.items() if key not in own}
    return rest, {name: {"kind": v} if isinstance(v, str) else v for name, v in own.items()}


def migrated(data: dict[str, Any]) -> dict[str, Any]:
    """Return the tables in the current format, with the meaning that they had in theirs."""
    if str(data.get("caveat")).startswith(_UNMATCHED):
        data = {"baseline_matches_log": False} | data
    if data.get("format") != 1 or isinstance(data["format"], bool | float):
        return data
    data = copy.deepcopy(data) | {"format": FORMAT}
    for table in *table_in(data, "policies").values(), value_at(data, "warm_up.policy"):
        if isinstance(table, dict):
            table.setdefault("counts", "lifetime")  # Format 1 knew no others.
    return data
