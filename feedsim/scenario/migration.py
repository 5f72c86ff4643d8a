"""Reading the tables of an earlier format as today's."""

import copy
from typing import Any

FORMAT = 2
"""Of scenarios and of results."""
_UNMATCHED = ("No baseline matches the log,", "No baseline was fitted to the log,")
"""In release 0.2.0, only a caveat that began so told that `calibrate` had matched no baseline."""


def migrated(data: dict[str, Any]) -> dict[str, Any]:
    """The tables in today's format, with the meaning that they had in their own."""
    if str(data.get("caveat")).startswith(_UNMATCHED):
        data = {"baseline_matches_log": False} | data
    if data.get("format") != 1 or isinstance(data["format"], bool | float):
        return data
    data = copy.deepcopy(data) | {"format": FORMAT}
    tables = list(policies.values()) if isinstance(policies := data.get("policies"), dict) else []
    tables += [warm_up.get("policy")] if isinstance(warm_up := data.get("warm_up"), dict) else []
    for table in tables:
        if isinstance(table, dict):
            table.setdefault("counts", "lifetime")  # Format 1 knew no others.
    return data
