"""A decision in words, the same for every study: what to do, by how much, how sure, what next."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from feedsim.report.wording import change, few, listed, number, with_interval
from feedsim.scenario.study_tables import Limit
from feedsim.statistics import Interval, clear_sign, relative
from feedsim.studies.decision import Decision, tie_margin
from feedsim.studies.goal import Goal, Standing

WITHHELD = [
    "Nothing can be recommended: the baseline does not match the log that this scenario was "
    "fitted to.",
    "Next: calibrate again, naming your ranker with --baseline and what you know with --set.",
]
_MARKS = {"undecided": "? ", "broken": "! "}
LIMIT_NOTES = {"! ": "!\u00a0Outside a limit.", "? ": "?\u00a0A limit is undecided."}


class Gain(NamedTuple):
    gap: Interval
    """A paired difference from the baseline."""
    base: float | None
    """The baseline's mean."""


def in_words(
    decision: Decision,
    goal: Goal,
    *,
    direct: Gain | None = None,
    details: Iterable[str] = (),
    when_settled: str = "",
) -> list[str]:
    """Return the verdict's lines. The first is the answer, and can stand alone.

    `direct` is the candidate's gain with the growth loop cut. A study's own `details` come before
    the next step, which is `when_settled` if more seeds would not help.
    """
    if decision["outcome"] == "withheld":
        return list(WITHHELD)
    opening = {"change": _change, "keep": _keep, "unknown": _unknown, "nothing": _nothing}
    lines = [*opening[decision["outcome"]](decision, goal, direct), *_limits(decision, goal)]
    if decision["ranking"] and (missing := [n for n, m in decision["means"].items() if m is None]):
        lines.append(f"There is no value of {goal.metric} for {few(missing)}.")
    if bound := decision["oracle_gain"]:
        oracle, baseline = decision["best"][0], decision["baseline"]
        gain = gain_in_words(goal, goal.metric, Gain(bound, decision["means"][baseline]), baseline)
        size = "" if oracle == baseline else f": {gain}"
        lines.append(f"{oracle} reads the truth, so it is only a bound{size}.")
    step = when_settled if decision["settled"] else more_seeds(decision["seeds_needed"])
    return [*lines, *details, *filter(None, [step])]


def more_seeds(needed: int | None) -> str:
    """Return the next step for a decision that is not settled."""
    if needed is None:
        return "Next: no more seeds are allowed, so try more users, or fewer options."
    return f"Next: try --seeds {needed}."


def gain_in_words(goal: Goal, metric: str, gain: Gain, baseline: str = "") -> str:
    """Return a phrase such as "12.5% ±2.0 more clicks than greedy", to follow "with" or "has"."""
    unit, label, mean = goal.units[metric], goal.labels[metric], gain.gap["mean"]
    if mean is None:
        return f"no value of {metric} to compare" + (f" with {baseline}'s" if baseline else "")
    if gain.gap["low"] == gain.gap["high"] == 0:
        return f"exactly the same {label}" + (f" as {baseline}" if baseline else "")
    is_up, than = mean >= 0, f" than {baseline}" if baseline else ""
    size = change(relative(gain.gap, 1 if is_up else -1), unit, gain.base).removeprefix("+")
    if unit == "count" and label.endswith("s"):
        return f"{size} {'more' if is_up else 'fewer'} {label}{than}"
    return f"{label} {size} {'higher' if is_up else 'lower'}{than}"


def limit_marks(goal: Goal, standings: Sequence[Standing]) -> dict[str, str]:
    """Return, by metric, the mark that a table puts before one policy's value."""
    return {
        limit.metric: mark
        for state, mark in _MARKS.items()
        for limit, standing in zip(goal.limits, standings, strict=True)
        if standing["state"] == state
    }


def _gain(decision: Decision, goal: Goal, direct: Gain | None = None) -> str:
    """Return the end of a sentence on the candidate's gain, with the direct gain first."""
    whole = Gain(decision["gain"], decision["means"][baseline := decision["baseline"]])
    text = f"{gain_in_words(goal, goal.metric, direct or whole, baseline)}."
    if direct:
        size = change(whole.gap, goal.units[goal.metric], whole.base)
        text += f" That is the direct gain. With the growth loop it is {size}."
    return text


def _picked(decision: Decision) -> Iterator[str]:
    if decision["picked_from"] > 1 and decision["seeds"] > 1 and decision["gain"]["high"]:
        yield f"That interval is widened, to allow for picking one of {decision['picked_from']}."


def _change(decision: Decision, goal: Goal, direct: Gain | None) -> Iterator[str]:
    chosen, baseline, means = str(decision["recommended"]), decision["baseline"], decision["means"]
    opening = f"Choose {chosen}, with"
    if baseline in decision["outside_limits"]:
        opening = f"Choose {chosen}, since {baseline} breaks a limit. It has"
    if direct and clear_sign(direct.gap) != clear_sign(decision["gain"]):
        cut = change(direct.gap, goal.units[goal.metric], direct.base)
        reliance = f"That rests on the growth loop: with the loop cut it is {cut}."
        yield f"{opening} {_gain(decision, goal)} {reliance}"
    else:
        yield f"{opening} {_gain(decision, goal, direct)}"
    leader, lead = decision["contenders"][0], decision["lead"]
    tied = [name for name in decision["contenders"] if name != chosen]
    if not tied:
        beaten = set(decision["ranking"]) - {chosen, *decision["outside_limits"]}
        within = " within the limits" if decision["outside_limits"] else ""
        if beaten == {baseline}:
            yield f"That gain is clear, and over the {_least(decision, goal)} that matters."
        elif beaten:
            yield f"It wins: it clearly beats every rival{within}, allowing for their number."
        return
    if leader != chosen:
        is_unsure = leader in decision["undecided_limits"]
        doubt = "it may break a limit" if is_unsure else "its own gain is not clear"
        certainty = f"{leader} may be better still, but {doubt}."
    elif lead and lead["low"] == lead["high"] == 0 and len(tied) == 1:
        breaker = "" if goal.metric == "clicks" else " Clicks decide among exact ties."
        certainty = f"It ties exactly with {tied[0]}.{breaker}"
    elif decision["settled"]:
        small = _size(goal, tie_margin(goal, means, chosen, baseline))
        certainty = f"{few(tied, 'and')} may be as good, but not better by over {small}."
    else:
        certainty = f"But {decision['seeds']:,} seeds cannot tell it from {few(tied)}."
        if lead:
            gap = change(lead, goal.units[goal.metric], means[tied[0]])
            certainty += f" Its difference from {tied[0]} is {gap}."
    yield " ".join([*_picked(decision), certainty])


def _keep(decision: Decision, goal: Goal, direct: Gain | None) -> Iterator[str]:
    baseline, candidate = decision["baseline"], decision["candidate"]
    within = " within the limits" if decision["outside_limits"] else ""
    if len(decision["means"]) == 1:
        yield f"{baseline} has no rival to be compared with."
    elif candidate is None or candidate in decision["outside_limits"]:
        yield f"Keep {baseline}: it has no real rival{within}."
    else:
        is_alone = len(set(decision["ranking"]) - set(decision["outside_limits"])) == 2
        whose = candidate if is_alone else f"Its best rival, {candidate},"
        yield f"Keep {baseline}. {whose} has {_gain(decision, goal, direct)}"
        least = f"over {_least(decision, goal)}, the least that matters"
        certainty = f"No change{within} gains {least if decision['means'][baseline] else 'at all'}."
        yield " ".join([*_picked(decision), certainty])


def _unknown(decision: Decision, goal: Goal, direct: Gain | None) -> Iterator[str]:
    candidate, doubt = decision["candidate"], _doubt(decision, goal)
    if candidate is None or candidate in decision["outside_limits"]:
        yield f"Not yet known: {doubt}."
    else:
        who = "It" if doubt.removeprefix("whether ").startswith(f"{candidate} ") else candidate
        yield f"Not yet known: {doubt}. {who} has {_gain(decision, goal, direct)}"
        yield from _picked(decision)


def _doubt(decision: Decision, goal: Goal) -> str:
    """Return the main reason why nothing is recommended yet."""
    baseline, candidate, gain = decision["baseline"], decision["candidate"], decision["gain"]
    outside, undecided = decision["outside_limits"], decision["undecided_limits"]
    margin = goal.least_gain(decision["means"][baseline])
    may_gain = baseline in outside or goal.at_best(gain) > margin
    has_gain = decision["gain_is_clear"] and goal.sign * (gain["mean"] or 0) > margin
    if decision["seeds"] == 1:
        return "one seed cannot rule out luck"
    if candidate is None or candidate in outside or not may_gain:
        if baseline in undecided:
            return f"whether the baseline, {baseline}, meets the limits is undecided"
        return f"{candidate} falls short, but other changes are not ruled out"
    if candidate in undecided and (has_gain or baseline in outside):
        return f"whether {candidate} meets the limits is undecided"
    if decision["gain_is_clear"]:
        return f"the gain may be under the {_least(decision, goal)} that matters"
    return f"{candidate} cannot be told from the baseline, {baseline}"


def _nothing(decision: Decision, goal: Goal, direct: Gain | None) -> Iterator[str]:
    ranking, baseline = decision["ranking"], decision["baseline"]
    if not ranking:
        yield f"No real policy has a value of {goal.metric}, so none can be chosen."
    elif (nearest := ranking[0]) in decision["outside_limits"]:
        levels = [
            f"{limit.metric} {_level(goal, limit, standing)}"
            for limit, standing in zip(goal.limits, decision["limits"][nearest], strict=True)
            if standing["state"] == "broken"
        ]
        real = " real" if decision["best"] else ""
        yield f"No{real} policy meets the limits. The nearest is {nearest}, whose {listed(levels)}."
    elif decision["means"][baseline] is None:
        yield f"Nothing can be recommended: no gain over {baseline} can be measured."
    else:
        yield f"Nothing can be recommended: no rival gains, and {baseline} has no value to limit."


def _limits(decision: Decision, goal: Goal) -> Iterator[str]:
    if decision["outcome"] == "nothing" and not decision["contenders"]:
        return
    names = [*decision["outside_limits"], *decision["undecided_limits"]]
    names.sort(key=lambda name: (name != decision["candidate"], name != decision["baseline"]))
    for place, limit in enumerate(goal.limits):
        standings = {name: decision["limits"][name][place] for name in names}
        if outside := [name for name, own in standings.items() if own["state"] == "broken"]:
            yield f"Outside {goal.limit_in_words(limit)}: {few(outside, 'and')}."
        unsure = [name for name, own in standings.items() if own["state"] == "undecided"]
        if unsure := [name for name in unsure if name not in decision["outside_limits"]]:
            first = standings[unsure[0]]
            is_inside = limit.allows(first["low"]) and limit.allows(first["high"])
            yield (
                f"The limit {goal.limit_in_words(limit)} is undecided for {few(unsure, 'and')}"
                f"{', allowing for the number compared' if is_inside else ''}. "
                f"Under {unsure[0]}, {limit.metric} {_level(goal, limit, first)}."
            )


def _level(goal: Goal, limit: Limit, standing: Standing) -> str:
    if standing["mean"] is None:
        return "has no value" if standing["room"] is None else "is set against a baseline of 0"
    if limit.relative:
        return f"is {with_interval(standing, 'multiple')} × baseline"
    return f"is {with_interval(standing, goal.units[limit.metric])}"


def _least(decision: Decision, goal: Goal) -> str:
    return _size(goal, goal.least_gain(decision["means"][decision["baseline"]]))


def _size(goal: Goal, margin: float) -> str:
    """Return a negligible gap in the unit in which gains are told."""
    is_share = goal.units[goal.metric] == "share"
    return f"{100 * margin:.2g} pt" if is_share else number(goal.negligible, "share")
