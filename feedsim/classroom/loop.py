"""The spiral's cycle, with each link's number in one world against the healthy one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from feedsim.api.reports import MISSING, counted
from feedsim.api.simulation import PolicySettings, Scenario, Values
from feedsim.classroom.cohorts import BEST_ITEMS
from feedsim.classroom.lanes import Lane
from feedsim.classroom.lesson import healthy_policy
from feedsim.classroom.presenter import State

WINDOW_DAYS = 7
"""A day has too few new items for a steady number."""
_HURT, _BROKEN = -0.05, -0.25
EXPOSURE, DATA, RANK = range(3)


@dataclass(frozen=True)
class Node:
    title: str
    meaning: str
    shape: str
    level: Callable[[Sequence[Values]], float | None]
    """Of some days, each with its metrics and its cohorts' counts."""

    def text(self, level: float | None) -> str:
        return MISSING if level is None else format(level, self.shape)


def _mean(name: str, days: Sequence[Values]) -> float | None:
    known = [value for day in days if (value := day[name]) is not None]
    return fmean(known) if known else None


def _share(part: str, whole: str, days: Sequence[Values]) -> float | None:
    return (_mean(part, days) or 0) / size if (size := _mean(whole, days)) else None


def _shown(days: Sequence[Values]) -> float | None:
    return None if (starved := _mean("starved_share", days)) is None else 1 - starved


# The first three are shares, so that they do not merely repeat the fall in supply.
NODES = (
    Node("Exposure", "of new items are shown", ".0%", _shown),
    Node("Data", "of new items have a click", ".0%", partial(_share, "clicked", "judged")),
    Node("Rank", f"of the {BEST_ITEMS} best have risen", ".0%", partial(_share, "ranked", "best")),
    Node("Creators", "are active", ",.0f", partial(_mean, "active_creators")),
    Node("Supply", "fresh items a day", ",.0f", partial(_mean, "items_published")),
    Node("Users", "come a day", ",.0f", partial(_mean, "daily_active_users")),
)


def cuts_in_at(policy: PolicySettings, baseline: PolicySettings) -> int:
    """A remedy shows new items regardless, or guesses their data, or ranks them more kindly."""

    def forced(own: PolicySettings) -> list[object]:
        epsilon = own.ranker.as_table().get("epsilon") or 0
        return [own.pool and own.pool.as_table(), epsilon, own.random_traffic]

    if forced(policy) != forced(baseline):
        return EXPOSURE
    kinds = [own.prior and own.prior.kind for own in (policy, baseline)]
    informed = kinds[0] in ("content", "creator", "search", "combined")
    return DATA if informed and kinds[0] != kinds[1] else RANK


def loop_state(
    scenario: Scenario, lanes: Sequence[Lane], worlds: Sequence[Lane], watched: int, truth: bool
) -> State:
    """`worlds` holds the lane whose days each of `lanes` shows."""
    lane, reference = lanes[watched], healthy_policy(scenario)
    healthy = next((one for one in lanes if (one.policy, one.start_day) == (reference, 0)), None)
    compared = [worlds[0], worlds[watched], *([worlds[lanes.index(healthy)]] if healthy else [])]
    # While one of them catches up, all are read on the days that it has reached.
    day = min(world.day for world in compared)
    unrescued, own, *well = (_week_until(day, world) for world in compared)
    rescuing = watched and lane is not healthy and day >= lane.start_day
    policies = scenario.policies
    cut = cuts_in_at(policies[lane.policy], policies[lanes[0].policy]) if rescuing else None

    nodes = []
    for place, node in enumerate(NODES):
        hidden = place == RANK and not truth
        level, usual = node.level(own), node.level(well[0]) if well else None
        gap = None if hidden else _gap(level, usual)
        before = None if hidden or not rescuing else _gap(node.level(unrescued), usual)
        nodes.append(
            {
                "gap": "?" if hidden else _signed(gap),
                "tone": "" if gap is None else _tone(gap),
                "level": "?" if hidden else node.text(level),
                "usual": "" if hidden or usual is None else f"healthy: {node.text(usual)}",
                "unrescued": "" if before is None else f"unrescued: {_signed(before)}",
                "cut": "the rescue cuts in" if place == cut else "",
            }
        )
    name = lane.name if day >= lane.start_day else lanes[0].name
    if healthy is None:
        hub = f"{lane.name}. Add {reference} alongside, to compare."
    elif lane is healthy:
        hub = f"{name} is the healthy world"
    else:
        hub = f"{name} against {healthy.name}" + f", last {counted(len(own), 'day')}" * bool(own)
    return {"nodes": nodes, "hub": hub}


def _week_until(day: int, world: Lane) -> list[Values]:
    return [world.daily[each] | world.cohorts[each] for each in range(day)[-WINDOW_DAYS:]]


def _gap(level: float | None, usual: float | None) -> float | None:
    return level / usual - 1 if level is not None and usual else None


def _signed(gap: float | None) -> str:
    if gap is None:
        return MISSING
    return f"{gap:+.0%}".replace("-", "−") if round(100 * gap) else "same"


def _tone(gap: float) -> str:
    shown = round(gap, 2)
    return "broken" if shown <= _BROKEN else "hurt" if shown <= _HURT else "well"
