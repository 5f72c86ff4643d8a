"""The Download button's scenario file, with which `feedsim run` repeats what the page shows."""

import tomllib
from collections.abc import Mapping
from typing import Any

import tomli_w

from feedsim.api.scenario import Scenario, join_key, split_key
from feedsim.classroom.lesson import policy_of

_HEADING = """\
# Saved from the live page. `feedsim run THIS_FILE` gives the page's numbers for every day.
# Its table counts from switch_day; with `--set switch_day=0` it gives "All days so far".
# Add `--seeds 10` to see whether the result holds in other worlds.
"""
_PLUGIN_NOTE = "# Keep the scenario's plug-in files in the same folder as this one.\n"
_DROPPED_TABLES = ("lesson", "sweep", "tune")  # They may name policies that are not on the page.


def scenario_file(scenario: Scenario, worlds: Mapping[str, tuple[str, int]]) -> str:
    """Return TOML for one seed, with a policy for each world. The first world is the baseline.

    `worlds` maps each world's name to its policy and the day on which that policy takes over.
    """
    # The warm-up may name a policy that is not on the page, so its settings are written out.
    tables = tomllib.loads(scenario.with_fixed_warm_up().to_toml())
    declared, baseline = tables["policies"], next(iter(worlds))
    policies = {name: declared[p] | {"switch_day": day} for name, (p, day) in worlds.items()}
    del policies[baseline]["switch_day"]

    def copies(entry: dict[str, Any]) -> list[dict[str, Any]]:
        """Repeat a policy's change or slider for each world that runs the policy."""
        if (owner := policy_of(entry["key"])) is None:
            return [entry]
        rest = split_key(entry["key"])[2:]
        names = [name for name, (policy, _) in worlds.items() if policy == owner]
        return [entry | {"key": join_key(["policies", name, *rest])} for name in names]

    changes = [copy for entry in tables.pop("changes", []) for copy in copies(entry)]
    tables |= {
        "seeds": 1,
        "switch_day": min((day for _, day in worlds.values() if day), default=0),
        "baseline": baseline,
        "policies": policies,
        "sliders": [copy for entry in tables.get("sliders", []) for copy in copies(entry)[:1]],
    }
    # Offline estimates need all their targets, and one more policy to write the log.
    if scenario.offline and not set(scenario.offline.targets) < set(policies):
        del tables["offline"]
    kept = {k: value for k, value in tables.items() if value != [] and k not in _DROPPED_TABLES}
    # tomli_w would write short changes inline, where they are easy to miss.
    entries = [f"[[changes]]\n{tomli_w.dumps(change)}" for change in changes]
    heading = _HEADING + _PLUGIN_NOTE if scenario.plugin_files else _HEADING
    return "\n".join([heading, tomli_w.dumps(kept), *entries])
