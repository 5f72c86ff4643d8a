"""What the swept settings do, in words. A policy that they do not touch has no part in it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from feedsim.report.wording import change, few, in_a_sentence, number, value_text
from feedsim.statistics import Interval, clear_sign, differences, interval
from feedsim.studies.decision import decide, gain_of, may_be_best
from feedsim.studies.sweep.result import CellResult, SweptAxis
from feedsim.studies.sweep.view import SweepView, in_order
from feedsim.studies.sweep.worlds import fingerprint


def touched(view: SweepView, axis: SweptAxis) -> list[str]:
    """The policies whose numbers differ along the axis."""
    lines = view.slices([axis]).values()
    return [
        name
        for name in view.policies
        if any(len({_fingerprint(cell, name) for cell in line} - {None}) > 1 for line in lines)
    ]


def effects(view: SweepView) -> Iterator[str]:
    """The best of the settings that are the user's to choose, then what the others change."""
    axes = [axis for axis in view.axes if len(axis["values"]) > 1]
    touching = {axis["name"]: touched(view, axis) for axis in axes}
    if len({tuple(cell["policies"]) for cell in view.cells}) == 1 and view.policies:
        yield from (f"{name} changes nothing." for name, whom in touching.items() if not whom)
    chosen = [axis for axis in view.axes if axis["chosen"]]
    groups = defaultdict(list)
    for name in view.policies:
        if own := tuple(a["name"] for a in chosen if name in touching.get(a["name"], ())):
            groups[own].append(name)
    answered = {
        (view.describe(answer["where"]), best["policy"])
        for answer in view.summary["answers"]
        for best in answer["best"][:1]
    }
    for where, world in view.worlds.items():
        for keys, names in groups.items():
            if world.cells and not any((where, name) in answered for name in names):
                yield from _best_setting(view, where, keys, names)
    for axis in axes if not view.summary["answers"] else ():
        if not axis["chosen"] and touching[axis["name"]]:
            for where, line in view.slices([axis]).items():
                yield from _along(view, axis, where, line)


def _fingerprint(cell: CellResult, name: str) -> str | None:
    found = cell["policies"].get(name)
    return fingerprint(found) if found else None


def _values(view: SweepView, cell: CellResult, name: str) -> list[float | None]:
    found = cell["policies"].get(name, {}).get(view.metric.name)
    return found["values"] if found else []


def _best_setting(
    view: SweepView, where: str, keys: tuple[str, ...], names: list[str]
) -> Iterator[str]:
    """Of policies that the same keys touch, the one that does best speaks for all."""
    goal, world = view.goal, view.worlds[where]
    in_grid = {world.name(cell, name) for cell in world.cells for name in cell["policies"]}
    options = {n: own for n, own in world.options.items() if own.policy in names and n in in_grid}
    rivals = [name for name, own in options.items() if own.policy in own.cell["rivals"]]
    if not (leading := may_be_best(goal, world.contest(rivals or options))):
        return
    policy = options[leading[0]].policy
    own = {name: option.cell for name, option in options.items() if option.policy == policy}
    decision = decide(goal, world.contest(own))
    best, *tied = decision["contenders"]

    def settings(name: str) -> str:
        return view.describe({key: own[name]["settings"][key] for key in keys})

    cell, has_seeds = own[best], len(view.summary["seeds"]) > 1
    text, baseline = _for(where), cell["baseline"]
    if has_seeds and policy != baseline and not view.signs(cell)[policy]:
        text += f"At its best, {policy} cannot be told from the baseline, {baseline}. "
    within = ", of the settings not outside a limit" if goal.limits else ""
    text += f"{policy} does best with {settings(best)}{within}."
    if tied and has_seeds:
        text += f" That cannot be told apart from {few([settings(name) for name in tied])}."
    in_reach = [name for name in decision["ranking"] if name not in decision["outside_limits"]]
    worst = min(in_reach, key=lambda name: goal.sign * (decision["means"][name] or 0))
    if worst not in decision["contenders"]:
        shift, _ = _shift(view, cell, own[worst], policy)
        text += f" The worst is {settings(worst)}, at {shift} from there."
    yield f"{text} At its best it has {_outcome(view, cell, policy, len(tied) + 1)}."


def _along(view: SweepView, axis: SweptAxis, where: str, line: list[CellResult]) -> Iterator[str]:
    """From the axis's first value to its last, for the baseline and for the policy that leads."""
    ends: list[Any] = [in_order(axis)[0], in_order(axis)[-1]]
    start, end = (next(c for c in line if c["settings"][axis["name"]] == value) for value in ends)
    name = start["baseline"]
    if not (_values(view, start, name) and _values(view, end, name)):
        return
    (shift, gap), label = _shift(view, start, end, name), in_a_sentence(view.metric.label)
    noise = ", within noise" * (len(view.summary["seeds"]) > 1 and not clear_sign(gap))
    text = (
        f"{_for(where)}With {view.short[axis['name']]} {value_text(ends[1])} in place of "
        f"{value_text(ends[0])}, the change in {name}'s {label} is {shift}{noise}."
    )
    rivals = [rival for rival in start["rivals"] if rival != name and _values(view, end, rival)]
    if rivals and end["baseline"] == name:
        rival = max(
            rivals, key=lambda n: view.goal.sign * (view.level(start, n, view.metric)["mean"] or 0)
        )
        before, after = (_gain(view, cell, rival) for cell in (start, end))
        text += f" {rival}'s difference from it goes from {before} to {after}."
    yield text


def _for(where: str) -> str:
    return f"For {where}: " if where else ""


def _outcome(view: SweepView, cell: CellResult, name: str, picked_from: int) -> str:
    label = in_a_sentence(view.metric.label)
    if name == cell["baseline"]:
        return f"{label} at {number(view.level(cell, name, view.metric)['mean'], view.metric.unit)}"
    return f"{_gain(view, cell, name, picked_from)} in {label} against {cell['baseline']}"


def _gain(view: SweepView, cell: CellResult, name: str, picked_from: int = 1) -> str:
    own, base = (cell["policies"][each][view.metric.name] for each in (name, cell["baseline"]))
    return change(gain_of(own, base, picked_from), view.metric.unit, base["mean"])


def _shift(view: SweepView, start: CellResult, end: CellResult, name: str) -> tuple[str, Interval]:
    gap = interval(differences(_values(view, end, name), _values(view, start, name)))
    return change(gap, view.metric.unit, view.level(start, name, view.metric)["mean"]), gap
