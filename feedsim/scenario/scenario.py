"""The validated, frozen scenario, and the steps that build it from raw tables."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import PrivateAttr, ValidationError

from feedsim.errors import InputError, suggest
from feedsim.plugins.choice import Choice, choices_in, installed
from feedsim.plugins.code import PluginCode, UnloadedPlugin, file_name, plugin_path, texts_in
from feedsim.policies.settings import PolicySettings
from feedsim.randomness import KeyedRng
from feedsim.registry import KINDS
from feedsim.scenario.dataset import DatasetContent, DatasetSettings
from feedsim.scenario.keys import as_data, join_key, look_up, split_key, with_values
from feedsim.scenario.limits import expected_days, limit_problems
from feedsim.scenario.origin import Locate, Origin, by_name, relocated, with_dataset
from feedsim.scenario.problems import Problem, problems_in, scenario_error, table_in, value_at
from feedsim.scenario.rules import outline_problems, policy_problems, world_problems
from feedsim.scenario.schema import (
    LOOP_SWITCH,
    OwnMetric,
    RunSettings,
    ScenarioSchema,
    migrated,
    split_metrics,
)
from feedsim.scenario.sliders import slider_problems
from feedsim.scenario.study_tables import ranges_of_policies
from feedsim.settings import Settings, is_live
from feedsim.world.dataset import Cast

S = TypeVar("S", bound=Settings)
Place = tuple[str, str]
"""Where a policy's table is in the file: ("policies", NAME) or ("warm_up", "policy")."""
_WINDOW = "no_repeat_items"


class Scenario(ScenarioSchema):
    """A world, its policies and how to compare them. Get one from `load`; alter it by `changed`."""

    _origin: Origin = PrivateAttr()
    _text: str = PrivateAttr("")
    _warm_up_policy: PolicySettings | None = PrivateAttr()
    _implied: list[str] = PrivateAttr()
    """The dotted keys whose values came from a dataset, and not from the file."""

    def __repr__(self) -> str:
        return f"<Scenario {self.name!r} with the policies {', '.join(self.policies)}>"

    __str__ = __repr__

    def __reduce__(self) -> tuple[Callable[[Origin], "Scenario"], tuple[Origin]]:
        return build, (self._origin,)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> "Scenario":
        return self

    @property
    def name(self) -> str:
        return self._origin.name

    @property
    def source(self) -> str:
        """The scenario's name in error messages."""
        return self._origin.source

    @property
    def baseline_name(self) -> str:
        return self.baseline or next(iter(self.policies))

    @property
    def warm_up_policy(self) -> PolicySettings | None:
        return self._warm_up_policy

    @property
    def dataset(self) -> DatasetSettings | None:
        """The table that names the files from which the clicks come, if there is one."""
        table: DatasetSettings | None = self._dataset_table()
        return table

    @property
    def dataset_content(self) -> DatasetContent | None:
        return self._origin.dataset.content if self._origin.dataset else None

    @property
    def dataset_bytes(self) -> int:
        return self.dataset_content.bytes_needed() if self.dataset_content else 0

    def cast(self, keyed_rng: KeyedRng) -> Cast | None:
        """Return the dataset's users and items as one run plays them, or None without a dataset."""
        content = self.dataset_content
        return content.cast(self.users.initial, self.items.starting, keyed_rng) if content else None

    def dataset_summary(self) -> dict[str, Any]:
        """Return the dataset's section of summary.json under its name, or else nothing."""
        return {self.dataset.table: self.dataset.summary(self)} if self.dataset else {}

    def is_written(self, key: str) -> bool:
        """Return whether a dotted key was given, and not left to its default."""
        return value_at(self._origin.data, key) is not None

    @property
    def seed_list(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def plugin_files(self) -> dict[str, str]:
        """The text of each plug-in file, by the name that `to_toml` gives it."""
        return {file_name(path): text for path, text in self._origin.code.sources.items()}

    def choices(self) -> list[Choice]:
        """Return every chosen class: the policies' parts, and the user's mechanisms and metrics."""
        policies = filter(None, [*self.policies.values(), self._warm_up_policy])
        parts = [choice for policy in policies for choice in choices_in(policy)]
        return [*parts, *self.world_choices().values()]

    def unloaded_plugins(self) -> list[str]:
        """Return the files and other plug-ins that came with saved results, and were not loaded."""
        names = []
        for choice in self.choices():
            if choice.part is not UnloadedPlugin:
                continue
            if not plugin_path(choice.kind):
                names.append(choice.kind if ":" in choice.kind else f"{choice.kind} (installed)")
            # A plug-in's settings may name other plug-ins, as a tiered pool's name its gate.
            texts = [choice.kind, *texts_in(choice.settings.model_dump())]
            names += [str(self._origin.code.folder / p) for p in map(plugin_path, texts) if p]
        return list(dict.fromkeys(names))

    def runnable(self) -> "Scenario":
        """Return the scenario for running. One from saved results is first checked in full."""
        if plugins := self.unloaded_plugins():
            raise InputError(
                f"{self.source} came with saved results, so its plug-ins were not loaded: "
                f"{', '.join(plugins)}. If you trust them, get the scenario from "
                f"feedsim.load({str(self._origin.code.folder)!r})."
            )
        return self.changed({}) if self._origin.code.only_to_read else self

    def is_for_running(self) -> bool:
        """Return whether all its classes are loaded, so that every check can be made."""
        return not (self._origin.code.only_to_read or self.unloaded_plugins())

    def switched_on(self) -> frozenset[str]:
        signups = self.ever_has("users.signups_per_day")
        return super().switched_on() | ({"signups"} if signups else set())

    def diverging(self) -> list[str]:
        causes, policies = super().diverging(), self.policies.values()
        if len({str(p.eligibility and p.eligibility.as_table()) for p in policies}) > 1:
            causes.append("an eligibility that they do not share")
        return causes

    def start_day(self, policy: str) -> int:
        """Return the day on which a policy takes over from the baseline."""
        day = self.policies[policy].switch_day
        return self.switch_day if day is None or policy == self.baseline_name else day

    @property
    def rivals(self) -> list[str]:
        """The policies that may win. One that starts before the switch is only a reference."""
        return [name for name in self.policies if self.start_day(name) >= self.switch_day]

    @property
    def healthy_reference(self) -> str | None:
        """The first policy that serves from day 0, in a scenario whose rivals must wait."""
        references = (name for name in self.policies if name not in self.rivals)
        return next((name for name in references if not self.start_day(name)), None)

    def is_oracle(self, policy: str) -> bool:
        return any(ranker.kind == "oracle" for ranker in self.policies[policy].rankers)

    def changed(self, values: Mapping[str, Any]) -> "Scenario":
        """Return the scenario with these dotted keys set, or removed where the value is None."""
        return build(self._origin.with_values(values))

    def titled(self) -> "Scenario":
        """Return the scenario with a title, by default its name, which a saved copy would lose."""
        return self if self.title else self.changed({"title": self.name})

    def on_day(self, day: int) -> "Scenario":
        """Return the scenario as it stands on a day, once its `[[changes]]` so far are made."""
        due = sorted((change for change in self.changes if change.day <= day), key=lambda c: c.day)
        values = {change.key: change.value for change in due}
        return _validate(self._origin.with_values(values))

    def comparing(self, names: Sequence[str | type]) -> "Scenario":
        """Return the scenario with only these policies, of which the first is the baseline.

        Each is a policy of the file, a ranker's kind, or a ranker's class.
        """
        origin = self._origin.with_tables(data := self._origin.data)
        policies, kinds = {}, as_data(names, origin.code.kind_for)
        for label, table in map(self._policy_named, kinds):
            if label in policies:
                raise InputError(f"{label} is named twice. Name each policy once.")
            policies[label] = table

        def still_applies(entry: dict[str, Any]) -> bool:
            parts = split_key(entry["key"])
            return parts[0] != "policies" or parts[1] in policies

        baseline = next(iter(policies))
        policies[baseline] = {k: v for k, v in policies[baseline].items() if k != "switch_day"}
        # These three tables are about the file's own set of policies.
        rest = {k: v for k, v in data.items() if k not in ("lesson", "sweep", "offline")}
        for key in "changes", "sliders":
            rest[key] = list(filter(still_applies, data.get(key, [])))
        if self.tune:
            rest["tune"] = self.tune.restricted_to(policies)
        if self.uncertain:
            rest["uncertain"] = ranges_of_policies(self.uncertain, policies)
        if self.warm_up and self.warm_up.policy not in kinds:
            rest["warm_up"] = self._warm_up_in_full()
        return build(origin.with_tables(rest | {"policies": policies, "baseline": baseline}))

    def _policy_named(self, name: str) -> tuple[str, dict[str, Any]]:
        """Return the label and the raw table for a policy of the file, or for a ranker's kind."""
        if (table := self._origin.data["policies"].get(name)) is not None:
            return name, table
        if ".py:" in name or name.endswith(".py"):
            path, _, label = name.rpartition(":")
            kind = f"{Path(path).resolve()}:{label}" if Path(path).is_file() else name
            return label, {"kind": kind}
        if ":" in name:
            return re.split("[:.]", name)[-1], {"kind": name}
        if name not in (kinds := [*KINDS["ranker"], *installed("ranker")]):
            hint = suggest(name, dict.fromkeys([*self.policies, *kinds]))
            raise InputError(f"{name} is no policy in {self.source}, nor a kind. {hint}")
        return name, {"kind": name}

    def with_loop_cut(self) -> "Scenario":
        """Return the control for `[growth]`, in which arrivals stay at their rates of day 0."""
        changes = [change.model_dump() for change in self.changes if change.key != LOOP_SWITCH]
        return self.changed({LOOP_SWITCH: False, "changes": changes})

    def without_regret(self) -> "Scenario":
        """Return the scenario for a study that reads no regret, and so needs no best slates."""
        return self.changed({"metrics.regret": False, "metrics.headline": None})

    def with_fixed_warm_up(self) -> "Scenario":
        """Return the scenario with the warm-up's policy copied, so that later edits spare it."""
        if not self.warm_up or not isinstance(self.warm_up.policy, str):
            return self
        return self.changed({"warm_up": self._warm_up_in_full()})

    def _warm_up_in_full(self) -> dict[str, Any]:
        """Return the raw `warm_up` table, with its policy's table in place of that name."""
        data = self._origin.data
        policy = data["warm_up"]["policy"]
        table = data["policies"][policy] if isinstance(policy, str) else policy
        return {**data["warm_up"], "policy": table}

    def with_policy(self, name: str, source: "Scenario", policy: str) -> "Scenario":
        """Return the scenario with a policy of `source`, and its `[[changes]]`, added as `name`."""
        data, theirs = self._origin.data, source._origin.data
        changes = list(data.get("changes", []))
        for change in theirs.get("changes", []):
            if (parts := split_key(change["key"]))[:2] == ["policies", policy]:
                changes.append(change | {"key": join_key(["policies", name, *parts[2:]])})
        policies = data["policies"] | {name: dict(theirs["policies"][policy])}
        return build(self._origin.with_tables(data | {"policies": policies, "changes": changes}))

    def text_without_paths(self) -> str:
        """Return the scenario as TOML that is the same from any folder. It is made only once."""
        self._text = self._text or self.to_toml(by_name)
        return self._text

    def to_toml(self, locate: Locate = str) -> str:
        """Return every setting, defaults included, so that a change of default changes nothing.

        `locate` names the data files. By default they get whole paths, which hold from anywhere.
        """
        origin = self._origin
        # Today's defaults are not what an older run had.
        tables = origin.data if origin.code.only_to_read else self._tables()
        paths = origin.dataset.paths if origin.dataset else {}
        return tomli_w.dumps(relocated(tables, origin.code.folder, paths, locate))

    def _tables(self) -> dict[str, Any]:
        """Return every setting as raw tables, except those that a dataset implied."""
        explicit = self.model_copy(update={"baseline": self.baseline_name})
        tables = explicit.model_dump(exclude_none=True)
        if self._warm_up_policy and isinstance(tables["warm_up"]["policy"], dict):
            tables["warm_up"]["policy"] = self._warm_up_policy.model_dump(exclude_none=True)
        tables["metrics"] |= tables.pop("own_metrics")
        for key in self._implied:  # A sweep may try another data file, which implies other values.
            table, name = key.split(".")
            tables.get(table, {}).pop(name, None)
            if table not in self._origin.data and table in ("topics", "creators"):
                tables.pop(table, None)
        return {key: value for key, value in tables.items() if value != []}


def build(origin: Origin) -> Scenario:
    """Validate the tables, or raise an InputError that lists every mistake."""
    scenario = _validate(origin)
    if not scenario.is_for_running():
        return scenario
    if problems := [*_change_problems(scenario), *slider_problems(scenario, scenario.sliders)]:
        raise scenario_error(origin.source, problems)
    return scenario


def _validate(origin: Origin) -> Scenario:
    """Build the scenario, with every check but those of its `[[changes]]` and sliders."""
    origin, dataset = with_dataset(origin)
    implied = dataset.implied_values(origin.data) if dataset and dataset.recorded else {}
    data = migrated(with_values(origin.data, implied) if implied else origin.data)

    parser = _Parser(data, origin.code)
    run_settings = parser.run_settings(dataset)
    policies = parser.policies(run_settings)
    own_metrics = parser.own_metrics()
    if run_settings is None:
        raise scenario_error(origin.source, parser.problems)

    scenario = _assembled(run_settings, policies, own_metrics)
    scenario._origin, scenario._implied = origin, list(implied)
    problems = [*parser.problems, *_conflicts(scenario, data, policies)]
    if not problems and scenario.is_for_running():  # Only a sound scenario has a size.
        problems = list(limit_problems(scenario))
    if problems:
        raise scenario_error(origin.source, problems)
    return scenario


class _Parser:
    """Validates a scenario's tables one by one, and collects the mistakes of all of them."""

    def __init__(self, data: dict[str, Any], code: PluginCode) -> None:
        self._data, self._code = data, code
        self._thresholds, self._metrics = split_metrics(data.get("metrics", {}))
        self.problems = list(outline_problems(data))

    def run_settings(self, dataset: DatasetSettings | None) -> RunSettings | None:
        tables = {key: value for key, value in self._data.items() if key != "policies"}
        tables |= {"metrics": self._thresholds} | ({dataset.table: dataset} if dataset else {})
        run = self._parse(RunSettings, tables, (), sibling_keys=["policies"])
        if run and dataset and dataset.recorded and _WINDOW not in run.feed.model_fields_set:
            feed = run.feed.model_copy(update={_WINDOW: dataset.default_no_repeat_items(run)})
            return run.model_copy(update={"feed": feed})
        return run

    def policies(self, run: RunSettings | None) -> dict[Place, PolicySettings]:
        """Return the valid policies, with the warm-up's if it has a table of its own."""
        tables = {("policies", name): t for name, t in table_in(self._data, "policies").items()}
        if run and run.warm_up and isinstance(run.warm_up.policy, dict):
            tables["warm_up", "policy"] = run.warm_up.policy
        switch_day = run.switch_day if run else 0
        return {
            place: policy
            for place, table in tables.items()
            if (policy := self._parse(PolicySettings, table, place, switch_day=switch_day))
        }

    def own_metrics(self) -> dict[str, OwnMetric]:
        return {
            name: metric
            for name, table in self._metrics.items()
            if (metric := self._parse(OwnMetric, table, ("metrics", name)))
        }

    def _parse(self, model: type[S], table: Any, place: Sequence[str], **context: Any) -> S | None:
        try:
            return model.model_validate(table, context={"code": self._code, **context})
        except ValidationError as failure:
            self.problems += problems_in(failure, place)
            return None


def _assembled(
    run: RunSettings, policies: dict[Place, PolicySettings], own_metrics: dict[str, OwnMetric]
) -> Scenario:
    named = {name: policy for (top, name), policy in policies.items() if top == "policies"}
    scenario = Scenario.model_construct(**dict(run), policies=named, own_metrics=own_metrics)
    if run.warm_up and isinstance(run.warm_up.policy, str):
        scenario._warm_up_policy = named.get(run.warm_up.policy)
    else:
        scenario._warm_up_policy = policies.get(("warm_up", "policy"))
    return scenario


def _conflicts(
    scenario: Scenario, data: dict[str, Any], policies: dict[Place, PolicySettings]
) -> Iterator[Problem]:
    """Yield the mistakes between tables. Most are not looked for in saved results."""
    if scenario.offline:
        yield from scenario.offline.problems(table_in(data, "policies"))
    if not scenario.is_for_running():
        return
    if scenario.dataset:
        yield from scenario.dataset.problems(scenario)
    yield from world_problems(scenario)
    for (top, name), policy in policies.items():
        yield from policy_problems(scenario, [top, name], policy, data[top][name])


def _change_problems(scenario: Scenario) -> Iterator[Problem]:
    """Yield the mistakes in `[[changes]]`: first in their keys and days, then in their values."""
    keys_are_live = True
    for number, change in enumerate(scenario.changes):
        field, _ = look_up(scenario, change.key) or (None, None)
        if field is None or not is_live(field):
            keys_are_live = False
            fault = "cannot change in mid-run" if field else "is not a setting of this scenario"
            fix = "The settings reference marks the live ones."
            yield Problem(f"changes[{number}].key", f"{fault}. {fix}", change.key)
        if scenario.requests and change.day >= (days := expected_days(scenario)):
            fix = f"the requests run out after about {days:.0f} days. Make it earlier."
            yield Problem(f"changes[{number}].day", fix, change.day)
    if not keys_are_live:
        return
    for day in sorted({change.day for change in scenario.changes}):
        try:
            scenario.on_day(day)
        except InputError as error:
            for line in str(error).splitlines()[1:]:
                yield Problem(f"changes on day {day}", line.strip())
            return
