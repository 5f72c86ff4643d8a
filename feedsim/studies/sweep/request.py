"""A sweep asked for on the command line, written into its scenario's `[sweep]` table."""

from collections.abc import Sequence
from typing import Any

from feedsim.errors import InputError
from feedsim.scenario.keys import OFF, parse_assignment, parse_value, split_values
from feedsim.scenario.scenario import Scenario


def with_request(
    scenario: Scenario,
    vary: Sequence[str] = (),
    choose: Sequence[str] = (),
) -> Scenario:
    """Each part that is given replaces the scenario's own. `vary` holds texts like KEY=A,B,C."""
    table = scenario.sweep.model_dump(exclude_none=True) if scenario.sweep else {}
    if vary:
        axes = _axes(vary)
        bundles = {name: own for name, own in table.get("bundles", {}).items() if name in axes}
        kept = [name for name in table.pop("choose", ()) if name in axes]
        table |= {"vary": axes, "bundles": bundles} | ({"choose": kept} if kept else {})
    if choose:
        table["choose"] = list(choose)
    return scenario.changed({"sweep": table})


def _axes(texts: Sequence[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for text in texts:
        if "=" not in text:
            raise InputError(f"--vary {text} lists no values. Write --vary {text}=A,B,C.")
        key, listed = parse_assignment(text)
        if key in axes:
            raise InputError(f"--vary names {key} twice. List all its values in one: {key}=A,B,C.")
        pieces = split_values(listed)
        if not all(piece.strip() for piece in pieces):
            raise InputError(f"--vary {text} has an empty value. Write {key}=A,B,C with no spaces.")
        axes[key] = [OFF if value is None else value for value in map(parse_value, pieces)]
    return axes
