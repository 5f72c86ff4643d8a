"""A sweep's findings in words."""

from collections import Counter
from collections.abc import Iterator

from feedsim.report.wording import difference, value_text, with_interval
from feedsim.studies.decision import Decision, decide
from feedsim.studies.sweep.effects import effects, touched
from feedsim.studies.sweep.result import Answer, Flip
from feedsim.studies.sweep.view import SweepView
from feedsim.studies.verdict import WITHHELD, in_words, more_seeds


def verdict(view: SweepView, most: int | None = None) -> list[str]:
    """Return paragraphs, with at most so many flips and answers."""
    summary, lines = view.summary, []
    if failed := sum(bool(cell["error"]) for cell in view.cells):
        lines.append(f"{failed} of {len(view.cells)} cells failed, and are left out of all this.")
    if not view.goal.may_recommend:
        return [*WITHHELD, *lines]
    if len(summary["seeds"]) == 1 and not summary["answers"]:
        lines.append("With one seed nothing can be told from noise. Try --seeds 5.")
    answers = [(answer, _decision(view, answer)) for answer in summary["answers"]]
    for answer, decision in answers[:most]:
        lines += _answer(view, answer, decision) if decision else []
    found = list(effects(view))
    lines += found[:most]
    if most and len(found) > most:
        lines.append(f"{len(found) - most} more such findings are further down in report.html.")
    # Where each axis touches one policy alone, the winner is beside the point unless it changes.
    shared = any(len(touched(view, axis)) > 1 for axis in view.axes)
    if shared or any(flip["clear"] for flip in summary["flips"]):
        lines += _winners(view, most)
    if most and len(summary["answers"]) > most:
        lines.append(
            f"{len(summary['answers']) - most} more answers are further down in report.html."
        )
    if needed := [own["seeds_needed"] for _, own in answers if own and not own["settled"]]:
        lines.append(more_seeds(max(filter(None, needed), default=None)))
    return lines


def _winners(view: SweepView, most: int | None) -> Iterator[str]:
    contests = [cell["leaders"] for cell in view.cells if cell["leaders"] and cell["rivals"][1:]]
    if not contests:
        return
    by, flips = f"By {view.metric.name}", view.summary["flips"]
    clear = [flip for flip in flips if flip["clear"]]
    if len({leaders[0] for leaders in contests}) == 1:
        alone = sum(len(leaders) == 1 for leaders in contests)
        how = "all" if alone == len(contests) else f"{alone} of {len(contests)}"
        how = how if alone else "none"
        whole = len(contests) == len(view.cells)
        where = "every cell" if whole else "every cell that has a comparison"
        yield f"{by}, {contests[0][0]} leads in {where}, and beyond noise in {how} of them."
    elif not clear:
        wins = Counter(leaders[0] for leaders in contests if len(leaders) == 1)
        tally = [
            f"{name} wins {count} of {len(contests)} cells" for name, count in wins.most_common()
        ]
        if ties := len(contests) - wins.total():
            tally.append(f"{ties} {'is' if ties == 1 else 'are'} too close to call")
        if wins:
            yield (
                f"{by}, {'; '.join(tally)}. "
                "Along no axis does one clear winner give way to another."
            )
        else:
            yield f"{by}, every cell is too close to call. More --seeds may tell."
    for flip in clear[:most]:
        yield f"{by}, {_flip(view, flip)}"
    if most and len(clear) > most:
        yield f"{len(clear) - most} more changes of winner are further down in report.html."


def _flip(view: SweepView, flip: Flip) -> str:
    where = f" ({view.describe(flip['where'])})" if flip["where"] else ""
    (first, second), (before, after) = flip["winners"], map(value_text, flip["between"])
    return (
        f"the winner changes from {first} to {second} between "
        f"{view.short[flip['axis']]} {before} and {after}{where}."
    )


def _decision(view: SweepView, answer: Answer) -> Decision | None:
    """Results that were saved without a decision are judged on their grid's seeds."""
    world = view.worlds[view.describe(answer["where"])]
    return answer.get("decision") or (decide(view.goal, world.contest()) if world.cells else None)


def _answer(view: SweepView, answer: Answer, decision: Decision) -> list[str]:
    """Return the lines of a lone answer, or one paragraph for a world among several."""
    trial = answer["confirmation"]
    if trial and trial["error"]:
        lines = [f"Not yet known: a run on fresh seeds failed, to judge {decision['candidate']}."]
    else:
        details = _confirmation(view, answer, decision) if trial else ()
        lines = in_words(decision, view.goal, details=details)
        if not decision["settled"]:
            lines.pop()  # The next step is told once, for all the worlds.
    if answer["where"]:
        return [" ".join([f"For {view.describe(answer['where'])}:", *lines])]
    return lines


def _confirmation(view: SweepView, answer: Answer, decision: Decision) -> Iterator[str]:
    trial, metric = answer["confirmation"], view.metric
    assert trial
    if "decision" not in answer:
        found, unit = trial["metrics"][metric.name], metric.unit
        yield (
            f"On fresh seeds, the grid's leader had {metric.name} {with_interval(found, unit)}, "
            f"or {difference(found['vs_baseline'], unit)} against {trial['baseline']}."
        )
        return
    yield f"The grid picked finalists from {answer['tried']} options, and fresh seeds judged them."
