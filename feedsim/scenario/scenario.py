"""The validated, frozen scenario."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import PrivateAttr, ValidationError

from feedsim.errors import InputError, suggest
from feedsim.plugins.choice import Choice, choices_in, installed
from feedsim.plugins.code import UnloadedPlugin, file_name, plugin_path, texts_in
from feedsim.policies.settings import PolicySettings
from feedsim.randomness import KeyedRng
from feedsim.registry import KINDS
from feedsim.scenario.dataset import DatasetContent, DatasetSettings
from feedsim.scenario.keys import as_data, join_key, look_up, split_key, with_values
from feedsim.scenario.limits import expected_days, limit_problems
from feedsim.scenario.origin import Locate, Origin, relocated, with_dataset
from feedsim.scenario.problems import Problem, problems_in, refuse, value_at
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
from feedsim.settings import is_live
from feedsim.world.dataset import Cast


class Scenario(ScenarioSchema):
    """Made by `load` or `build`. To alter one, use `changed`."""

    _origin: Origin = PrivateAttr()
    _warm_up_policy: PolicySettings | None = PrivateAttr()
    _implied: list[str] = PrivateAttr()
    """The keys whose values a dataset settled."""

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
        """What messages call it."""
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
        content = self.dataset_content
        return content.cast(self.users.initial, self.items.starting, keyed_rng) if content else None

    def dataset_summary(self) -> dict[str, Any]:
        """Return the dataset's section of summary.json under its name, or else nothing."""
        return {self.dataset.table: self.dataset.summary(self)} if self.dataset else {}

    def is_written(self, key: str) -> bool:
        """Whether a dotted key was given, and not left to its default."""
        return value_at(self._origin.data, key) is not None

    @property
    def seed_list(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def plugin_files(self) -> dict[str, str]:
        """The text of each plug-in file, by the name that `to_toml` gives it."""
        return {file_name(path): text for path, text in self._origin.code.sources.items()}

    def choices(self) -> list[Choice]:
        """The parts of every policy, the warm-up's too, and its own mechanisms and metrics."""
        policies = filter(None, [*self.policies.values(), self._warm_up_policy])
        parts = [choice for policy in policies for choice in choices_in(policy)]
        return [*parts, *self.world_choices().values()]

    def unloaded_plugins(self) -> list[str]:
        """The files and installed plug-ins that came with saved results, and were not imported."""
        found = []
        for choice in self.choices():
            if choice.part is UnloadedPlugin:
                # A plug-in's own settings may name others, as a tiered pool's do its gate.
                texts = [choice.kind, *texts_in(choice.settings.model_dump())]
                found += (
                    []
                    if plugin_path(choice.kind)
                    else [choice.kind + " (installed)" * (":" not in choice.kind)]
                )
                found += [str(self._origin.code.folder / p) for p in map(plugin_path, texts) if p]
        return list(dict.fromkeys(found))

    def runnable(self) -> "Scenario":
        """Itself, but one from saved results must first pass the checks that reading skips."""
        if plugins := self.unloaded_plugins():
            raise InputError(
                f"{self.source} came with saved results, so its plug-ins were not loaded: "
                f"{', '.join(plugins)}. If you trust them, get the scenario from "
                f"feedsim.load({str(self._origin.code.folder)!r})."
            )
        return self.changed({}) if self._origin.code.only_to_read else self

    def is_for_running(self) -> bool:
        return not (self._origin.code.only_to_read or self.unloaded_plugins())

    def switched_on(self) -> frozenset[str]:
        signups = self.ever_has("users.signups_per_day")
        return super().switched_on() | ({"signups"} if signups else set())

    def diverging(self) -> list[str]:
        rules = {
            str(own.eligibility and own.eligibility.as_table()) for own in self.policies.values()
        }
        return super().diverging() + ["an eligibility that they do not share"] * (len(rules) > 1)

    def start_day(self, policy: str) -> int:
        """The day on which a policy takes over from the baseline."""
        own = self.policies[policy].switch_day
        return self.switch_day if own is None or policy == self.baseline_name else own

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
        """The scenario with these dotted keys set, or removed where the value is None."""
        return build(self._origin.with_values(values))

    def titled(self) -> "Scenario":
        """With its name for a title if it has none, since a saved copy is called scenario.toml."""
        return self if self.title else self.changed({"title": self.name})

    def on_day(self, day: int) -> "Scenario":
        """The settings in force on a day, once its `[[changes]]` are made."""
        due = sorted((change for change in self.changes if change.day <= day), key=lambda c: c.day)
        values = {change.key: change.value for change in due}
        return _validate(self._origin.with_values(values))

    def comparing(self, names: Sequence[str | type]) -> "Scenario":
        """Only the named policies: from the file, or a ranker's kind or class. The first leads."""
        origin = self._origin.holding(data := self._origin.data)
        policies, names = {}, as_data(names, origin.code.kind_for)
        for name in names:
            label, table = name, data["policies"].get(name)
            if table is None and (".py:" in name or name.endswith(".py")):
                path, _, label = name.rpartition(":")
                here = Path(path).is_file()
                table = {"kind": f"{Path(path).resolve()}:{label}" if here else name}
            elif table is None and ":" in name:
                label, table = re.split("[:.]", name)[-1], {"kind": name}
            elif table is None:
                if name not in (kinds := [*KINDS["ranker"], *installed("ranker")]):
                    hint = suggest(name, dict.fromkeys([*self.policies, *kinds]))
                    raise InputError(
                        f"{name} is no policy in {self._origin.source}, nor a kind. {hint}"
                    )
                table = {"kind": name}
            if label in policies:
                raise InputError(f"{label} is named twice. Name each policy once.")
            policies[label] = table

        def still_applies(entry: dict[str, Any]) -> bool:
            parts = split_key(entry["key"])
            return parts[0] != "policies" or parts[1] in policies

        baseline = next(iter(policies))
        policies[baseline] = {k: v for k, v in policies[baseline].items() if k != "switch_day"}
        kept = {
            key: list(filter(still_applies, data.get(key, []))) for key in ("changes", "sliders")
        }
        about_own_policies = "lesson", "sweep", "offline"
        rest = {key: value for key, value in data.items() if key not in about_own_policies}
        if self.tune:
            rest["tune"] = self.tune.about(policies)
        if self.warm_up and self.warm_up.policy not in names:
            rest["warm_up"] = self._warm_up_in_full()
        return build(origin.holding(rest | kept | {"policies": policies, "baseline": baseline}))

    def with_loop_cut(self) -> "Scenario":
        """Return the control for `[growth]`, in which arrivals stay at their rates of day 0."""
        changes = [each.model_dump() for each in self.changes if each.key != LOOP_SWITCH]
        return self.changed({LOOP_SWITCH: False, "changes": changes})

    def with_fixed_past(self) -> "Scenario":
        """With the warm-up's own copy of the policy that it names, which later changes spare."""
        if not self.warm_up or not isinstance(self.warm_up.policy, str):
            return self
        return self.changed({"warm_up": self._warm_up_in_full()})

    def _warm_up_in_full(self) -> dict[str, Any]:
        """The file's `warm_up`, with a policy's table in place of its name."""
        data = self._origin.data
        policy = data["warm_up"]["policy"]
        table = data["policies"][policy] if isinstance(policy, str) else policy
        return {**data["warm_up"], "policy": table}

    def with_policy(self, name: str, source: "Scenario", policy: str) -> "Scenario":
        """With a copy of a policy of `source`, and of the changes made to it, under this name."""
        data, theirs = self._origin.data, source._origin.data
        changes = list(data.get("changes", []))
        for change in theirs.get("changes", []):
            if (parts := split_key(change["key"]))[:2] == ["policies", policy]:
                changes.append(change | {"key": join_key(["policies", name, *parts[2:]])})
        policies = data["policies"] | {name: dict(theirs["policies"][policy])}
        return build(self._origin.holding(data | {"policies": policies, "changes": changes}))

    def to_toml(self, locate: Locate = str) -> str:
        """Return every setting, defaults included, so that a change of default changes nothing.

        `locate` names the data files. By default they get whole paths, which hold from anywhere.
        """
        origin = self._origin
        # Today's defaults are not what an older run had.
        tables = origin.data if origin.code.only_to_read else self._tables()
        found = origin.dataset.paths if origin.dataset else {}
        return tomli_w.dumps(relocated(tables, origin.code.folder, found, locate))

    def _tables(self) -> dict[str, Any]:
        tables = self.model_copy(update={"baseline": self.baseline_name}).model_dump(
            exclude_none=True
        )
        if self._warm_up_policy and isinstance(tables["warm_up"]["policy"], dict):
            tables["warm_up"]["policy"] = self._warm_up_policy.model_dump(exclude_none=True)
        tables["metrics"] |= tables.pop("own_metrics")
        for key in self._implied:  # They follow from the facts, and a sweep may try another file.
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
        raise refuse(origin.source, problems)
    return scenario


def _validate(origin: Origin) -> Scenario:
    origin, dataset = with_dataset(origin)
    implied = dataset.implied_values(origin.data) if dataset and dataset.recorded else {}
    data = migrated(with_values(origin.data, implied) if implied else origin.data)
    problems = list(outline_problems(data))
    tables = data["policies"] if isinstance(data.get("policies"), dict) else {}

    placed = {("policies", name): table for name, table in tables.items()}
    thresholds, metric_tables = split_metrics(data.get("metrics", {}))
    run_settings, parsed, own_metrics = None, {}, {}
    context: dict[str, Any]
    try:
        rest = {key: value for key, value in data.items() if key != "policies"}
        rest |= {"metrics": thresholds} | ({dataset.table: dataset} if dataset else {})
        context = {"sibling_keys": ["policies"], "code": origin.code}
        run_settings = RunSettings.model_validate(rest, context=context)
    except ValidationError as failure:
        problems += problems_in(failure)
    warm_up = run_settings.warm_up.policy if run_settings and run_settings.warm_up else None
    if isinstance(warm_up, dict):
        placed["warm_up", "policy"] = warm_up
    context = {"code": origin.code, "switch_day": run_settings.switch_day if run_settings else 0}
    for place, table in placed.items():
        try:
            parsed[place] = PolicySettings.model_validate(table, context=context)
        except ValidationError as failure:
            problems += problems_in(failure, list(place))
    for name, table in metric_tables.items():
        try:
            own_metrics[name] = OwnMetric.model_validate(table, context=context)
        except ValidationError as failure:
            problems += problems_in(failure, ["metrics", name])
    if run_settings is None:
        raise refuse(origin.source, problems)
    if dataset and dataset.recorded and "no_repeat_items" not in run_settings.feed.model_fields_set:
        window = {"no_repeat_items": dataset.default_no_repeat_items(run_settings)}
        run_settings = run_settings.model_copy(
            update={"feed": run_settings.feed.model_copy(update=window)}
        )

    policies = {name: policy for (top, name), policy in parsed.items() if top == "policies"}
    scenario = Scenario.model_construct(
        **dict(run_settings), policies=policies, own_metrics=own_metrics
    )
    scenario._origin, scenario._implied = origin, list(implied)
    serving = ("policies", warm_up) if isinstance(warm_up, str) else ("warm_up", "policy")
    scenario._warm_up_policy = parsed.get(serving)
    for_running = scenario.is_for_running()
    problems += dataset.problems(scenario) if dataset and for_running else ()
    problems += world_problems(scenario) if for_running else ()
    problems += scenario.offline.problems(tables) if scenario.offline else ()
    for place, policy in parsed.items() if for_running else ():
        problems += policy_problems(scenario, list(place), policy, placed[place])
    if problems := problems or list(limit_problems(scenario) if for_running else ()):
        raise refuse(origin.source, problems)
    return scenario


def _change_problems(scenario: Scenario) -> Iterator[Problem]:
    sound = True
    for number, change in enumerate(scenario.changes):
        found = look_up(scenario, change.key)
        if found is None or not is_live(found[0]):
            sound = False
            fault = "cannot change in mid-run" if found else "is not a setting of this scenario"
            fix = "The settings reference marks the live ones."
            yield Problem(f"changes[{number}].key", f"{fault}. {fix}", change.key)
        if scenario.requests and change.day >= (days := expected_days(scenario)):
            fix = f"the requests run out after about {days:.0f} days. Make it earlier."
            yield Problem(f"changes[{number}].day", fix, change.day)
    for day in sorted({change.day for change in scenario.changes}) if sound else ():
        try:
            scenario.on_day(day)
        except InputError as error:
            for line in str(error).splitlines()[1:]:
                yield Problem(f"changes on day {day}", line.strip())
            return
