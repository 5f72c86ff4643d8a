"""What makes two runs the same, so that one can stand for the other, in any study.

A run's id is a digest of all that its numbers depend on, except the seed: the software, the
function that makes it, the world, and the policies and plug-ins that take part. The number of
seeds, the objective and the other policies are left out, so a study can grow and keep its runs.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import joblib

from feedsim.metrics.definitions import metrics_of
from feedsim.plugins.choice import Choice, choices_in
from feedsim.plugins.code import file_name, plugin_path
from feedsim.scenario.keys import split_key
from feedsim.scenario.scenario import Scenario
from feedsim.stamp import digest, module_source, stamp_of

NOT_SIMULATED = {"title", "format", "caveat", "lesson", "sliders", "offline", "seeds", "seed"}
"""The keys of a scenario that cannot change what happens in a run on a given seed."""
NOT_SIMULATED |= {"objective", "sweep", "tune", "uncertain", "log", "baseline_matches_log"}
_tokens: dict[type, str] = defaultdict(lambda: uuid.uuid4().hex)
"""A random name for each class of a notebook, whose source cannot be compared later."""


def run_id(function: Callable[..., Any], scenario: Scenario, policy: str | None = None) -> str:
    """Return the id of a policy's run, or with None, of a run in which any policy may take part."""
    names = _taking_part(scenario, policy)
    world = scenario.model_dump(exclude={*NOT_SIMULATED, "baseline", "policies"})
    del world["metrics"]["headline"]
    if scenario.warm_up_policy:
        world["warm_up"]["policy"] = scenario.warm_up_policy.model_dump()
    world["changes"] = [
        change
        for change in world["changes"]
        if (key := split_key(change["key"]))[0] != "policies" or key[1] in names
    ]
    policies = [(name, scenario.policies[name].model_dump()) for name in names]
    choices = choices_of(scenario, policy)
    code = [stamp_of(choices, scenario), [_source(choice, scenario) for choice in choices]]
    return digest([code, _function_id(function), world, policies])


def choices_of(scenario: Scenario, policy: str | None) -> list[Choice]:
    """Return the classes that take part in a policy's run, or with None, in any policy's."""
    policies = [scenario.policies[name] for name in _taking_part(scenario, policy)]
    served = filter(None, [*policies, scenario.warm_up_policy])
    parts = [choice for settings in served for choice in choices_in(settings)]
    return [*parts, *scenario.world_choices().values()]


def _taking_part(scenario: Scenario, policy: str | None) -> list[str]:
    """Return the policy, any baseline that serves before it, and any targets that shadow it."""
    if policy is None:
        return [scenario.baseline_name, *scenario.policies]
    before = [scenario.baseline_name] if scenario.start_day(policy) else []
    return [*before, policy, *(scenario.offline.targets if scenario.offline else ())]


def _function_id(function: Callable[..., Any]) -> list[str]:
    if isinstance(function, partial):
        return [*_function_id(function.func), joblib.hash([function.args, function.keywords])]
    return [function.__module__, function.__qualname__]


def _source(choice: Choice, scenario: Scenario) -> list[str]:
    """Return the texts that define a plug-in, or nothing for a built-in class."""
    module = module_source(choice.part.__module__) if choice.is_plugin else ""
    if path := plugin_path(choice.kind):
        return [scenario.plugin_files[file_name(path)], module or ""]
    return [_tokens[choice.part] if module is None else module]


def as_measured_in(scenario: Scenario, runs: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return runs with exactly this scenario's metrics, though another may have made them.

    Metrics of pools and candidates are kept only where some policy has one. A run that lacks them
    had neither, so no pool placed any of its impressions, and the other metrics have no value.
    """
    names = [metric.name for metric in metrics_of(scenario)]

    def completed(values: dict[str, Any]) -> dict[str, Any]:
        known = {"pool_share": 0.0 if values["impressions"] else None} | values
        return {name: known.get(name) for name in names}

    def measured(run: dict[str, Any]) -> dict[str, Any]:
        if list(run["summary"]) == names:
            return run
        daily = {"daily": list(map(completed, run["daily"]))} if "daily" in run else {}
        return run | daily | {"summary": completed(run["summary"])}

    return list(map(measured, runs))
