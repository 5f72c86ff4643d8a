"""One colour for each policy. The first five are of Okabe and Ito's colour-blind-safe set."""

import itertools
from collections.abc import Iterable, Mapping

from feedsim.scenario.scenario import Scenario

INK, MUTED, FAINT = "#222222", "#666666", "#dddddd"
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
RED, PURPLE, SKY, LIME, BROWN = "#D7191C", "#7B24C9", "#1FBFDC", "#9DC20F", "#7F4A14"
PALETTE = (BLUE, ORANGE, GREEN, PINK, RED, PURPLE, SKY, LIME, BROWN)

_USUAL = {
    "thompson": BLUE,
    "epsilon_greedy": ORANGE,
    "explore": GREEN,
    "tiered": RED,
    "ucb": PINK,
}
"""The colours that these kinds of ranker or pool keep from one figure to the next."""
_ALIKE = (INK, BROWN), (BLUE, SKY), (ORANGE, RED), (GREEN, LIME), (PINK, PURPLE)
"""Pairs that a colour-blind reader or a projector may confuse. The first is the safe one."""
MOST_SAFE = len(_ALIKE)
"""Among more series than this, colour alone is not enough."""


def colours(names: Iterable[str], fixed: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return a colour for each name, keeping those in `fixed`. After nine, colours repeat."""
    fixed = fixed or {}
    unused = [colour for colour in PALETTE if colour not in fixed.values()]
    spare = itertools.chain(unused, itertools.cycle(PALETTE))
    return {name: fixed.get(name) or next(spare) for name in names}


def unlike_colours(wishes: Iterable[str]) -> list[str]:
    """Return up to five distinct colours, each like its wish unless an earlier one took that."""
    pairs, chosen = list(_ALIKE), []
    for wish in wishes:
        pair = next((pair for pair in pairs if wish in pair), pairs[-1])
        pairs.remove(pair)
        chosen.append(pair[0])
    return chosen


def policy_colours(scenario: Scenario) -> dict[str, str]:
    """Return each policy's colour. The baseline is black, and a common kind has its usual one."""
    fixed = {scenario.baseline_name: INK}
    for name, policy in scenario.policies.items():
        usual = _USUAL.get(policy.pool.kind if policy.pool else policy.ranker.kind)
        if usual and usual not in fixed.values():
            fixed.setdefault(name, usual)
    usual_colours = colours(scenario.policies, fixed)
    if len(usual_colours) > MOST_SAFE:
        return usual_colours
    wishes = fixed | usual_colours  # In this order, so that a kind's colour is the last to yield.
    return usual_colours | dict(zip(wishes, unlike_colours(wishes.values()), strict=True))
