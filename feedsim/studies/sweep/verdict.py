"""A sweep's findings in words: what to choose, what each axis changes, and who wins where."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from feedsim.report import wording
from feedsim.report.blocks import Lead
from feedsim.report.wording import capitalised, change, in_a_sentence, value_text
from feedsim.statistics import Interval, clear_sign, differences, interval
from feedsim.studies.decision import Decision, Evidence, decide, gain_of
from feedsim.studies.price import price, priced
from feedsim.studies.sweep.analysis import SweepView, World, in_order, other_settings
from feedsim.studies.sweep.rescue import find_rescues
from feedsim.studies.sweep.result import Answer, CellResult, SweptAxis
from feedsim.studies.verdict import AFTER_ONE_WORLD, WITHHELD, Gain, MoreSeeds, in_words, more_seeds

_MOST_TOLD = 2
"""The answers of more worlds than this are counted, and left to a table."""
_MOST_OUTCOMES = 4


def verdict(view: SweepView, most: int | None = None) -> list[str]:
    """Return the verdict's paragraphs, the answer first, with at most so many of each kind."""
    failed = sum(bool(cell["error"]) for cell in view.cells)
    notes = [f"{failed} of {len(view.cells)} cells failed, and are left out."] if failed else []
    if not (view.goal.may_recommend or view.goal.matches_log):
        return [*WITHHELD, *notes]
    lines, decisions = list[str](), view.decisions
    if len(view.summary["seeds"]) == 1 and not decisions:
        lines.append(MoreSeeds.advise("With one seed nothing can be told from noise.", 5))
    rescues = list(find_rescues(view)) if view.goal.may_recommend else []
    for found in rescues[:most]:
        answer, doubt = found.in_words()
        lines += [Lead(_opening(view, found.where) + answer), doubt]
    if is_tabled(view):
        lines += _tally(view)
    if not (most and is_tabled(view)):
        lines += [line for where in decisions for line in _answer(view, where)]
    effects, crossovers = list(_effects(view)), list(_crossovers(view))
    # Beside a decision, more findings would only bury it.
    room = (0 if is_tabled(view) else 1) if most and decisions else most
    lines += [*notes, *_idle_axes(view), *crossovers[:room], *effects[:room]]
    if most and (rest := len([*rescues[most:], *crossovers[room:], *effects[room:]])):
        lines.append(
            f"{wording.counted(rest, 'more finding')}: see “Every finding” in report.html."
        )
    if view.goal.matches_log and not decisions:
        doubt = (
            "Not yet known for your feed: these are only some of the worlds that your log allows."
        )
        return [doubt, *lines, AFTER_ONE_WORLD]
    if view.moves_baseline and not view.summary["answers"]:
        lines.append(
            f"Next: --maximize {view.metric.name} chooses, against the baseline as written."
        )
    if needed := [d["seeds_needed"] for d in decisions.values() if not d["settled"]]:
        lines.append(more_seeds(max(filter(None, needed), default=None)))
    return lines


def is_tabled(view: SweepView) -> bool:
    """Return whether there are too many worlds for each one's answer to be told in words."""
    return len(view.decisions) > _MOST_TOLD and view.goal.may_recommend


def advice(world: World, decision: Decision) -> str:
    """Return a world's outcome in a few words."""
    if name := decision["recommended"]:
        verb = "Choose" if decision["outcome"] == "change" else "Keep"
        return f"{verb} {world.labels.get(name, name)}"
    return "Not yet known" if decision["outcome"] == "unknown" else "Nothing qualifies"


def _tally(view: SweepView) -> Iterator[str]:
    """Count the worlds by their outcomes, and give the range of the gains that are on offer."""
    counts, changes, total = Counter[str](), list[Decision](), len(view.decisions)
    for where, decision in view.decisions.items():
        counts[in_a_sentence(advice(view.worlds[where], decision))] += 1
        if decision["outcome"] == "change" and decision["gain"]["mean"] is not None:
            changes.append(decision)
    if len(counts) == 1:
        yield Lead(f"{capitalised(next(iter(counts)))}, in all {total} worlds.")
    else:
        parts = [f"{outcome} in {count}" for outcome, count in counts.most_common()]
        if rest := sum(count for _, count in counts.most_common()[_MOST_OUTCOMES:]):
            parts[_MOST_OUTCOMES:] = [f"something else in {rest}"]
        yield Lead(f"The choice depends on the world. Of these {total}: {'; '.join(parts)}.")
    is_share = view.metric.unit == "share"
    gains = [Gain(each["gain"], each["means"][each["baseline"]]) for each in changes]
    gains.sort(key=lambda g: (g.gap["mean"] or 0) / (1 if is_share else abs(g.baseline_mean or 1)))
    if ends := dict.fromkeys(gain.text(view.metric.unit) for gain in gains[:1] + gains[-1:]):
        label = in_a_sentence(view.metric.label)
        yield f"Where a change is chosen, it moves {label} by {' to '.join(ends)}."
    for where, decision in view.decisions.items():
        if decision["outcome"] == "change" and (cost := list(_price(view, where))):
            place = in_a_sentence(_opening(view, view.worlds[where].where)).removesuffix(": ")
            yield f"{cost[0]} That is {place}, the first of them with a clear loss."
            return
    if changes:
        yield "The price: none of them has a clear loss in the other main metrics."


def _opening(view: SweepView, settings: Mapping[str, Any]) -> str:
    """Return the words, such as "For news: ", that say where a finding holds, if it needs any."""
    names, clauses = [], []
    for axis in view.axes:
        if axis["name"] in settings and axis["values"][1:]:
            value = value_text(settings[axis["name"]])
            if axis["bundles"]:
                names.append(value)
            else:
                clauses.append(f"the {view.labels[axis['name']]} is {value}")
    parts = [f"for {', '.join(names)}"] if names else []
    parts += [f"where {wording.listed(clauses)}"] if clauses else []
    return f"{capitalised(', '.join(parts))}: " if parts else ""


def _answer(view: SweepView, where: str) -> list[str]:
    """Return a world's answer. Among several worlds, all but its first line is one paragraph."""
    world, decision = view.worlds[where], view.decisions[where]
    answer = next((a for a in view.summary["answers"] if view.describe(a["where"]) == where), None)
    if answer and answer["confirmation"] and answer["confirmation"]["error"]:
        lines = [f"Not yet known: a run on fresh seeds failed, to judge {decision['candidate']}."]
    else:
        costs = _price(view, where, even_if_none=decision["outcome"] == "change")
        details = [*costs, *(_confirmation(view, answer) if answer else ())]
        lines = in_words(decision, view.goal, details=details)
    # `verdict` gives one piece of advice on seeds for all the worlds.
    next_step = more_seeds(decision["seeds_needed"])
    first, *rest = (_with_plain_names(world, line) for line in lines if line != next_step)
    if opening := _opening(view, world.where):
        rest = [" ".join(rest)] if rest else []
    return [Lead(opening + first), *rest]


def _price(view: SweepView, where: str, *, even_if_none: bool = False) -> Iterator[str]:
    world = view.worlds[where]
    if (name := priced(view.decisions[where])) in world.options:
        contest = world.contest()
        yield from price(view.goal, view.scenario, contest, str(name), even_if_none=even_if_none)


def _with_plain_names(world: World, line: str) -> str:
    """Replace the options' saved names, which hold keys, with their labels."""
    names = "|".join(map(re.escape, sorted(world.labels, key=len, reverse=True)))
    return re.sub(names, lambda name: world.labels[name[0]], line) if names else line


def _confirmation(view: SweepView, answer: Answer) -> Iterator[str]:
    if not (confirmation := answer["confirmation"]):
        return
    if "decision" in answer:
        tried = answer["tried"]
        yield f"The grid picked finalists from {tried} options, and fresh seeds judged them."
        return
    name, unit = view.metric.name, view.metric.unit
    fresh = confirmation["metrics"][name]
    yield (
        f"On fresh seeds, the grid's leader had {name} {wording.with_interval(fresh, unit)}, "
        f"or {wording.difference(fresh['vs_baseline'], unit)} against {confirmation['baseline']}."
    )


def _idle_axes(view: SweepView) -> Iterator[str]:
    if len({tuple(cell["policies"]) for cell in view.cells}) == 1 and view.policies:
        for axis in view.axes:
            if len(axis["values"]) > 1 and not view.affected[axis["name"]]:
                yield f"The {view.labels[axis['name']]} changes nothing."


def _effects(view: SweepView) -> Iterator[str]:
    """Yield the best values on the chosen axes, and then what each other axis changes."""
    affected, answers = view.affected, view.summary["answers"]
    chosen = [axis["name"] for axis in view.axes if axis["chosen"]]
    policies_by_axes = defaultdict(list)
    for policy in view.policies:
        if axes := tuple(name for name in chosen if policy in affected[name]):
            policies_by_axes[axes].append(policy)
    for where, world in view.worlds.items():
        candidate = view.decisions[where]["candidate"] if where in view.decisions else None
        answered = world.options[candidate].policy if candidate in world.options else None
        for axes, policies in policies_by_axes.items():
            if world.cells and answered not in policies:
                yield from _best_setting(view, world, axes, policies)
    for axis in view.axes:
        if not answers and not axis["chosen"] and affected[axis["name"]]:
            # Under other settings of the policies, it would say much the same again.
            lines = view.slices([axis]).values()
            for line in {repr(other_settings(c[0], view.chosen)): c for c in lines}.values():
                yield from _effect_along(view, axis, line)


def _best_setting(
    view: SweepView, world: World, axes: tuple[str, ...], policies: list[str]
) -> Iterator[str]:
    """Describe the best and worst values on these axes, for the best of these policies."""
    goal, options = view.goal, world.options
    in_grid = {world.name(cell, policy) for cell in world.cells for policy in cell["policies"]}
    names = [name for name in options if options[name].policy in policies and name in in_grid]
    rivals = [name for name in names if options[name].policy in options[name].cell["rivals"]]
    if not (leaders := Evidence(goal, world.contest(rivals or names)).contenders):
        return
    policy = options[leaders[0]].policy
    cells = {name: options[name].cell for name in names if options[name].policy == policy}
    decision = decide(goal, world.contest(cells))
    best, *tied = decision["contenders"]

    def settings(name: str) -> str:
        return view.describe({axis: cells[name]["settings"][axis] for axis in axes}, view.labels)

    cell, has_seeds = cells[best], len(view.summary["seeds"]) > 1
    text, baseline = _opening(view, world.where), cell["baseline"]
    if has_seeds and policy != baseline and not view.signs(cell)[policy]:
        text += f"At its best, {policy} cannot be told from the baseline, {baseline}. "
    within = ", of the settings not outside a limit" if goal.limits else ""
    text += f"{policy} does best with {settings(best)}{within}."
    if tied and has_seeds:
        text += f" That cannot be told apart from {wording.abridged(list(map(settings, tied)))}."
    allowed = [name for name in decision["ranking"] if name not in decision["outside_limits"]]
    worst = min(allowed, key=lambda name: goal.sign * (decision["means"][name] or 0))
    if worst not in decision["contenders"]:
        shift, _ = _shift(view, cell, cells[worst], policy)
        text += f" The worst is {settings(worst)}, at {shift} from there."
    label = in_a_sentence(view.metric.label)
    if policy == baseline:
        level = wording.number(view.level(cell, policy, view.metric)["mean"], view.metric.unit)
        yield f"{text} At its best it has {label} at {level}."
    else:
        gain = _gain(view, cell, policy, picked_from=len(tied) + 1)
        yield f"{text} At its best it has {gain} in {label} against {baseline}."


def _effect_along(view: SweepView, axis: SweptAxis, line: list[CellResult]) -> Iterator[str]:
    """Describe how the baseline and its best rival change from one end of an axis to the other."""
    first, last = in_order(axis)[0], in_order(axis)[-1]
    start, end = (next(c for c in line if c["settings"][axis["name"]] == v) for v in (first, last))
    baseline = start["baseline"]
    if not (_values(view, start, baseline) and _values(view, end, baseline)):
        return
    shift, gap = _shift(view, start, end, baseline)
    if len(view.summary["seeds"]) > 1 and not clear_sign(gap):
        shift += ", within noise"
    text = _opening(view, other_settings(start, [axis])) + (
        f"As the {view.labels[axis['name']]} goes from {value_text(first)} to {value_text(last)}, "
        f"the change in {baseline}'s {in_a_sentence(view.metric.label)} is {shift}."
    )
    merits = {
        rival: view.goal.sign * (view.level(start, rival, view.metric)["mean"] or 0)
        for rival in start["rivals"]
        if rival != baseline and _values(view, end, rival)
    }
    if merits and end["baseline"] == baseline:
        rival = max(merits, key=merits.__getitem__)
        before, after = _gain(view, start, rival), _gain(view, end, rival)
        text += f" {rival}'s difference from it goes from {before} to {after}."
    yield text


def _values(view: SweepView, cell: CellResult, policy: str) -> list[float | None]:
    """Return a policy's objective on each seed, or an empty list if the cell lacks it."""
    estimate = cell["policies"].get(policy, {}).get(view.metric.name)
    return estimate["values"] if estimate else []


def _gain(view: SweepView, cell: CellResult, policy: str, picked_from: int = 1) -> str:
    """Return a policy's difference from the cell's baseline, in words."""
    rival, base = (cell["policies"][name][view.metric.name] for name in (policy, cell["baseline"]))
    return change(gain_of(rival, base, picked_from), view.metric.unit, base["mean"])


def _shift(view: SweepView, start: CellResult, end: CellResult, name: str) -> tuple[str, Interval]:
    """Return a policy's change from one cell to another, in words and as an interval."""
    gap = interval(differences(_values(view, end, name), _values(view, start, name)))
    return change(gap, view.metric.unit, view.level(start, name, view.metric)["mean"]), gap


def _crossovers(view: SweepView) -> Iterator[str]:
    """Yield a sentence for each clear change of winner."""
    if not any(cell["leaders"] and cell["rivals"][1:] for cell in view.cells):
        return  # A policy that has no rival in its cell wins nothing.
    for crossover in view.summary["flips"]:
        if crossover["clear"]:
            first, second = crossover["winners"]
            before, after = map(value_text, crossover["between"])
            where = view.in_words(crossover["where"])
            yield (
                f"The winner changes from {first} to {second} as the "
                f"{view.labels[crossover['axis']]} goes from {before} to {after}"
                + (f" ({where})." if where else ".")
            )
