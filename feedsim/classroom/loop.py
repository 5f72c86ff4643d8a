"""The panel of the death spiral's loop: its stages, and how much flows from each to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedsim.api.arrays import Floats
from feedsim.api.policies import PolicySettings
from feedsim.api.reports import MISSING
from feedsim.api.scenario import Scenario
from feedsim.api.simulation import metrics_of
from feedsim.api.statistics import differences, interval, signs_of
from feedsim.classroom.protocol import State
from feedsim.classroom.runs import BEST_ITEMS
from feedsim.classroom.truth import WEEK, Seen, mean_of

_HURT_GAP, _BROKEN_GAP = -0.05, -0.25
_DRIFT, _DRIFT_DAYS = 0.15, 56
"""Word of mouth compounds luck, so equally good feeds' users drift this far apart in this time.

It is the 95% range that twin policies showed in `death_spiral` and `point_of_no_return`.
"""
_HEAVIEST = 1.5
NO_CLEAR_GAP = "≈"


class Node(NamedTuple):
    """One stage of the loop, whose level is a metric or count, or a share of another."""

    key: str
    title: str
    meaning: str
    part: str
    whole: str = ""
    same_items: bool = False
    """Whether it is a share of much the same few items each day, so that its luck lasts."""
    least_gap: float = -_HURT_GAP
    """The smallest gap that one seed may state."""

    def level(self, world: Seen, end: int) -> float | None:
        """Return the level over the week before a day."""
        level = world.mean(self.part, end - WEEK, end)
        if not self.whole or level is None:
            return level
        return level / whole if (whole := world.mean(self.whole, end - WEEK, end)) else None

    def days(self, world: Seen, end: int) -> Floats:
        """Return the level on each day of that week, or NaN for a day without one."""
        levels = world.series(self.part)[:end][-WEEK:]
        wholes = world.series(self.whole)[:end][-WEEK:] if self.whole else np.ones(len(levels))
        return levels / np.where(wholes > 0, wholes, np.nan)

    def text(self, level: float | None) -> str:
        return MISSING if level is None else format(level, ".0%" if self.whole else ",.0f")


# The first three are shares, so that they do not merely repeat the fall in supply.
_NODES = (
    Node("exposure", "Exposure", "of items seen", "new_items_seen", "judged"),
    Node("data", "Data", "have a click", "clicked", "judged"),
    Node("rank", "Rank", f"of best {BEST_ITEMS} rose", "ranked", "best", same_items=True),
    Node("users", "Users", "come a day", "daily_active_users"),
    Node("signups", "Sign-ups", "a day", "signups"),
    Node("joiners", "New creators", "a day", "new_creators"),
    Node("creators", "Creators", "are active", "active_creators"),
    Node("supply", "Supply", "items a day", "items_published"),
)


class Arrow(NamedTuple):
    """A cause, with the metric or count that flows along it."""

    source: str
    target: str
    flow: str
    meaning: str
    needs: str = ""
    """The setting, as "table.key", without which nothing passes this way."""


_ARROWS = (
    Arrow("supply", "exposure", "items_published", "new items"),
    Arrow("exposure", "data", "new_items_seen", "new items seen"),
    Arrow("data", "rank", "clicked", "new items with a click"),
    Arrow("rank", "users", "clicks", "clicks"),
    Arrow("users", "signups", "daily_active_users", "users to tell friends", "growth.follows_feed"),
    Arrow("signups", "users", "signups", "sign-ups"),
    Arrow("users", "joiners", "daily_active_users", "users as an audience", "growth.follows_feed"),
    Arrow("joiners", "creators", "new_creators", "new creators"),
    Arrow("exposure", "creators", "new_items_seen", "new items seen", "creators.react"),
    Arrow("creators", "supply", "items_published", "new items"),
)
_WITHOUT_JOINERS = Arrow("users", "creators", "impressions", "impressions", "creators.react")


def diagram(scenario: Scenario) -> tuple[list[Node], list[Arrow]]:
    """Return the scenario's nodes and arrows. Arrivals belong to the loop only with `[growth]`."""
    measured = {metric.name for metric in metrics_of(scenario)} if scenario.growth else set()
    nodes = [n for n in _NODES if n.key not in ("signups", "joiners") or n.part in measured]
    keys = {node.key for node in nodes}
    arrows = [arrow for arrow in _ARROWS if {arrow.source, arrow.target} <= keys]
    return nodes, arrows if "joiners" in keys else [*arrows, _WITHOUT_JOINERS]


def allowing_for_drift(nodes: Sequence[Node], scenario: Scenario, day: int) -> list[Node]:
    """Return the nodes, with least gaps that are beyond what a growth loop makes of luck."""
    if not scenario.growth:
        return list(nodes)
    users = _DRIFT * min(day / _DRIFT_DAYS, 1)
    drifts = dict.fromkeys(["joiners", "creators", "supply"], users * scenario.growth.audience_pull)
    drifts |= {"users": users, "signups": users}
    return [n._replace(least_gap=max(n.least_gap, drifts.get(n.key, 0))) for n in nodes]


class Comparison(NamedTuple):
    """A world and the healthy one, on each of some seeds."""

    worlds: Sequence[Seen]
    healthy: Sequence[Seen]

    def gap(self, node: Node, end: int) -> tuple[float | None, bool]:
        """Return a node's gap as a share of the healthy level, and whether it stands out.

        With several seeds the test is over those. With one it can only be against the noise from
        day to day, which misses slow drifts, and so a gap must also have a certain size.
        """
        levels, usual = ([node.level(world, end) for world in side] for side in self)
        gaps, base = differences(levels, usual), mean_of(usual)
        if (gap := mean_of(gaps)) is None or not base:
            return None, False
        if len(gaps) > 1:
            return gap / base, bool(signs_of({node: gaps})[node])
        days, usual_days = (node.days(side[0], end) for side in self)
        # The daily gaps overstate the noise while a gap is opening. The healthy days do not.
        noise = min(_reach(days - usual_days), np.sqrt(2) * _reach(usual_days))
        if node.same_items:  # The week is then one sample of those items, with a binomial error.
            share, items = base + gap / 2, self.healthy[0].mean(node.whole, end - WEEK, end) or 1
            noise = max(noise, 1.96 * np.sqrt(share * (1 - share) / items))
        return gap / base, abs(gap) > max(noise, node.least_gap * base)


def _reach(days: Floats) -> float:
    """Return half the width of the 95% interval of the days' mean, or infinity if it has none."""
    found = interval(days[~np.isnan(days)].tolist())
    return np.inf if found["high"] is None else found["high"] - (found["mean"] or 0)


def nodes_state(
    nodes: Sequence[Node], end: int, shown: Comparison, others: tuple[str, Comparison] | None
) -> list[State]:
    """Return each node's texts for the week before a day. `others` is a named second comparison."""
    states = []
    for node in nodes:
        hidden = shown.worlds[0].hides(node.part)
        level, usual = (mean_of([node.level(world, end) for world in side]) for side in shown)
        gap, clear = shown.gap(node, end) if shown.healthy else (None, False)
        state = {
            "gap": "?" if hidden else _gap_text(gap, clear),
            "tone": "" if gap is None else _tone(gap, clear),
            "level": "?" if hidden else node.text(level),
            "usual": "" if usual is None else f"healthy: {node.text(usual)}",
            "other": "",
        }
        if others and (other := others[1].gap(node, end))[0] is not None:
            state["other"] = f"{others[0]}: {_gap_text(*other)}"
        states.append(state)
    return states


def arrows_state(
    arrows: Sequence[Arrow],
    end: int,
    worlds: Sequence[Seen],
    scale: Sequence[Seen],
    today: Scenario,
) -> list[State]:
    """Return each arrow's weight: its flow this week, as a share of `scale`'s in the first week."""
    states = []
    for arrow in arrows:
        flow = mean_of([world.mean(arrow.flow, end - WEEK, end) for world in worlds])
        start = mean_of([world.mean(arrow.flow, 0, min(WEEK, end)) for world in scale])
        table, _, key = arrow.needs.partition(".")
        cut = bool(table) and not getattr(getattr(today, table), key)
        weight = min(flow / start, _HEAVIEST) if flow is not None and start else 1.0
        title = "" if flow is None else f"{flow:,.0f} {arrow.meaning} a day"
        states.append(
            {"weight": 0 if cut else weight, "cut": cut, "title": "cut" if cut else title}
        )
    return states


def remedied_node(policy: PolicySettings, baseline: PolicySettings) -> str:
    """Return the key of the node at which a policy breaks the baseline's loop.

    It may show new items regardless of score, guess their missing data, or rank them more kindly.
    """

    def forced_exposure(settings: PolicySettings) -> list[object]:
        epsilon = settings.ranker.as_table().get("epsilon") or 0
        return [settings.pool and settings.pool.as_table(), epsilon, settings.random_traffic]

    if forced_exposure(policy) != forced_exposure(baseline):
        return "exposure"
    prior, baseline_prior = (p.prior and p.prior.kind for p in (policy, baseline))
    informed = prior in ("content", "creator", "search", "combined")
    return "data" if informed and prior != baseline_prior else "rank"


def _gap_text(gap: float | None, clear: bool) -> str:
    if gap is None:
        return MISSING
    return f"{gap:+.0%}".replace("-", "−") if clear and round(100 * gap) else NO_CLEAR_GAP


def _tone(gap: float, clear: bool) -> str:
    """Return a node's colour. A shortfall that may be noise is neither an alarm nor all clear."""
    shown = round(gap, 2)
    if shown > _HURT_GAP:
        return "well"
    return "" if not clear else "broken" if shown <= _BROKEN_GAP else "hurt"
