"""The page's state as a scenario file."""

import tomllib
from collections.abc import Sequence
from typing import Any

import tomli_w

from feedsim.api.simulation import Scenario, join_key, split_key
from feedsim.classroom.lanes import Lane
from feedsim.classroom.sliders import policy_of

_HEADING = """\
# Saved from the live page. `feedsim run THIS_FILE` gives the page's numbers for every day.
# Its table counts from switch_day; with `--set switch_day=0` it gives "All days so far".
# Add `--seeds 10` to see whether the result holds in other worlds.
"""
_PLUGINS = "# Keep the scenario's plug-in files in the same folder as this one.\n"
_ABOUT_THE_FILES_POLICIES = ("lesson", "sweep", "tune")


def scenario_file(scenario: Scenario, lanes: Sequence[Lane]) -> str:
    """One policy for each lane, on one seed. The first lane is the baseline."""
    # The policy that the warm-up names may be no lane's.
    tables = tomllib.loads(scenario.with_fixed_past().to_toml())
    declared = tables["policies"]
    policies = {lane.name: declared[lane.policy] | {"switch_day": lane.start_day} for lane in lanes}
    del policies[lanes[0].name]["switch_day"]

    def for_each_lane(entry: dict[str, Any]) -> list[dict[str, Any]]:
        if (policy := policy_of(entry["key"])) is None:
            return [entry]
        rest = split_key(entry["key"])[2:]
        return [
            entry | {"key": join_key(["policies", lane.name, *rest])}
            for lane in lanes
            if lane.policy == policy
        ]

    tables |= {
        "seeds": 1,
        "switch_day": min((lane.start_day for lane in lanes if lane.start_day), default=0),
        "baseline": lanes[0].name,
        "policies": policies,
        "changes": [copy for entry in tables.get("changes", []) for copy in for_each_lane(entry)],
        "sliders": [c for entry in tables.get("sliders", []) for c in for_each_lane(entry)[:1]],
    }
    # Estimates need all their targets, and one more policy to keep the log.
    if scenario.offline and not set(scenario.offline.targets) < set(policies):
        del tables["offline"]
    changes = tables.pop("changes")
    kept = {
        key: value
        for key, value in tables.items()
        if value != [] and key not in _ABOUT_THE_FILES_POLICIES
    }
    # Left to itself, the writer would put short entries inline, where they are easy to miss.
    entries = [f"[[changes]]\n{tomli_w.dumps(change)}" for change in changes]
    heading = _HEADING + _PLUGINS * bool(scenario.plugin_files)
    return "\n".join([heading, tomli_w.dumps(kept), *entries])
