"""A sweep's findings in words: what to choose, what each axis changes, and who wins where."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from feedsim.report import wording
from feedsim.report.wording import change, in_a_sentence, value_text
from feedsim.statistics import Interval, clear_sign, differences, interval
from feedsim.studies.decision import Decision, Evidence, decide, gain_of
from feedsim.studies.sweep.analysis import SweepView, World, in_order, other_settings
from feedsim.studies.sweep.result import Answer, CellResult, SweptAxis
from feedsim.studies.verdict import AFTER_ONE_WORLD, WITHHELD, in_words, more_seeds


def verdict(view: SweepView, most: int | None = None) -> list[str]:
    """Return the verdict's paragraphs, with at most so many answers, effects and crossovers."""
    summary, lines = view.summary, []
    if failed := sum(bool(cell["error"]) for cell in view.cells):
        lines.append(f"{failed} of {len(view.cells)} cells failed, and are left out of all this.")
    if not (view.goal.may_recommend or view.goal.matches_log):
        return [*WITHHELD, *lines]
    if len(summary["seeds"]) == 1 and not summary["answers"]:
        lines.append("With one seed nothing can be told from noise. Try --seeds 5.")
    answers = [(answer, _decision(view, answer)) for answer in summary["answers"]]
    for answer, decision in answers[:most]:
        if decision:
            lines += _answer(view, answer, decision)
    effects = list(_effects(view))
    lines += [*effects[:most], *_note_of_more(len(effects), most, "such findings")]
    # Where each axis affects one policy alone, the winner is beside the point unless it changes.
    crossovers = list(_crossovers(view))
    if crossovers or any(len(policies) > 1 for policies in view.affected.values()):
        lines += [*_winners(view, bool(crossovers)), *crossovers[:most]]
        lines += _note_of_more(len(crossovers), most, "changes of winner")
    lines += _note_of_more(len(answers), most, "answers")
    if view.goal.matches_log and not any(decision for _, decision in answers):
        doubt = (
            "Not yet known for your feed: these are only some of the worlds that your log allows."
        )
        return [doubt, *lines, AFTER_ONE_WORLD]
    if needed := [d["seeds_needed"] for _, d in answers if d and not d["settled"]]:
        lines.append(more_seeds(max(filter(None, needed), default=None)))
    return lines


def _note_of_more(count: int, most: int | None, what: str) -> Iterator[str]:
    if most and count > most:
        yield f"{count - most} more {what} are further down in report.html."


def _varying(view: SweepView, settings: Mapping[str, Any]) -> str:
    """Return settings in words, without the axes that have only one value."""
    constant = {axis["name"] for axis in view.axes if len(axis["values"]) == 1}
    return view.describe({name: v for name, v in settings.items() if name not in constant})


def _opening(view: SweepView, settings: Mapping[str, Any]) -> str:
    """Return the words, such as "For news: ", that say where a finding holds, if it needs any."""
    return f"For {where}: " if (where := _varying(view, settings)) else ""


def _decision(view: SweepView, answer: Answer) -> Decision | None:
    """Return the answer's saved decision, or for older results one made from the grid's seeds."""
    world = view.worlds[view.describe(answer["where"])]
    return answer.get("decision") or (decide(view.goal, world.contest()) if world.cells else None)


def _answer(view: SweepView, answer: Answer, decision: Decision) -> list[str]:
    """Return the lines of a lone answer, or one paragraph for a world among several."""
    if answer["confirmation"] and answer["confirmation"]["error"]:
        lines = [f"Not yet known: a run on fresh seeds failed, to judge {decision['candidate']}."]
    else:
        lines = in_words(decision, view.goal, details=_confirmation(view, answer))
    # `verdict` gives one piece of advice on seeds for all the worlds.
    lines = [line for line in lines if line != more_seeds(decision["seeds_needed"])]
    return [opening + " ".join(lines)] if (opening := _opening(view, answer["where"])) else lines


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


def _effects(view: SweepView) -> Iterator[str]:
    """Yield the best values on the chosen axes, and then what each other axis changes."""
    affected, answers = view.affected, view.summary["answers"]
    if len({tuple(cell["policies"]) for cell in view.cells}) == 1 and view.policies:
        for axis in view.axes:
            if len(axis["values"]) > 1 and not affected[axis["name"]]:
                yield f"{axis['name']} changes nothing."
    chosen = [axis["name"] for axis in view.axes if axis["chosen"]]
    policies_by_axes = defaultdict(list)
    for policy in view.policies:
        if axes := tuple(name for name in chosen if policy in affected[name]):
            policies_by_axes[axes].append(policy)
    answered = {(view.describe(a["where"]), a["best"][0]["policy"]) for a in answers if a["best"]}
    for where, world in view.worlds.items():
        for axes, policies in policies_by_axes.items():
            if world.cells and not any((where, policy) in answered for policy in policies):
                yield from _best_setting(view, world, axes, policies)
    for axis in view.axes:
        if not answers and not axis["chosen"] and affected[axis["name"]]:
            for line in view.slices([axis]).values():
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
        return view.describe({axis: cells[name]["settings"][axis] for axis in axes})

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
        f"With {view.short[axis['name']]} {value_text(last)} in place of {value_text(first)}, "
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


def _winners(view: SweepView, has_crossovers: bool) -> Iterator[str]:
    """Say which policies win how many cells, unless the crossovers will say it better."""
    contests = [cell["leaders"] for cell in view.cells if cell["leaders"] and cell["rivals"][1:]]
    wins = Counter(leaders[0] for leaders in contests if len(leaders) == 1)
    by, total, won = f"By {view.metric.name}", len(contests), wins.total()
    if len({leaders[0] for leaders in contests}) == 1:
        share = {0: "none", total: "all"}.get(won, f"{won} of {total}")
        where = "every cell" if total == len(view.cells) else "every cell that has a comparison"
        yield f"{by}, {contests[0][0]} leads in {where}, and beyond noise in {share} of them."
    elif wins and not has_crossovers:
        tally = [f"{name} wins {count} of {total} cells" for name, count in wins.most_common()]
        if ties := total - won:
            tally.append(f"{ties} {'is' if ties == 1 else 'are'} too close to call")
        yield f"{by}, {'; '.join(tally)}. Along no axis does one clear winner give way to another."
    elif contests and not has_crossovers:
        yield f"{by}, every cell is too close to call. More --seeds may tell."


def _crossovers(view: SweepView) -> Iterator[str]:
    """Yield a sentence for each clear change of winner."""
    if not any(cell["leaders"] and cell["rivals"][1:] for cell in view.cells):
        return  # A policy that has no rival in its cell wins nothing.
    for crossover in view.summary["flips"]:
        if crossover["clear"]:
            first, second = crossover["winners"]
            before, after = map(value_text, crossover["between"])
            where = _varying(view, crossover["where"])
            yield (
                f"By {view.metric.name}, the winner changes from {first} to {second} between "
                f"{view.short[crossover['axis']]} {before} and {after}"
                + (f" ({where})." if where else ".")
            )
