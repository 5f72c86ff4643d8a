"""A sweep's findings in words."""

from collections import Counter
from collections.abc import Iterator

from feedsim.report.numbers import difference, with_interval
from feedsim.report.wording import value_text
from feedsim.statistics import NOTHING, clear_sign
from feedsim.studies.sweep.effects import effects, touched
from feedsim.studies.sweep.result import Answer, Candidate, Confirmation, Flip
from feedsim.studies.sweep.view import SweepView

_MOST_NAMED = 4


def verdict(view: SweepView, most: int | None = None) -> list[str]:
    """Paragraphs, with at most so many flips and answers."""
    summary, lines = view.summary, []
    if failed := sum(bool(cell["error"]) for cell in view.cells):
        lines.append(f"{failed} of {len(view.cells)} cells failed, and are left out of all this.")
    if len(summary["seeds"]) == 1:
        lines.append("With one seed nothing can be told from noise. Try --seeds 5.")
    found = list(effects(view))
    answers = [
        (bool(a["best"] and a["best"][0]["settings"]), _answer(view, a))
        for a in summary["answers"][:most]
    ]
    lines += [text for is_swept, text in answers if is_swept] + found[:most]
    if most and len(found) > most:
        lines.append(f"{len(found) - most} more such findings are further down in report.html.")
    lines += [text for is_swept, text in answers if not is_swept]
    # Where each axis touches one policy alone, the winner is beside the point unless it changes.
    shared = any(len(touched(view, axis)) > 1 for axis in view.axes)
    if shared or any(flip["clear"] for flip in summary["flips"]):
        lines += _winners(view, most)
    if most and len(summary["answers"]) > most:
        lines.append(
            f"{len(summary['answers']) - most} more answers are further down in report.html."
        )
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


def _name(view: SweepView, candidate: Candidate) -> str:
    settings = view.describe(candidate["settings"])
    return candidate["policy"] + (f" with {settings}" if settings else "")


def _answer(view: SweepView, answer: Answer) -> str:
    where = f"For {view.describe(answer['where'])}: " if answer["where"] else ""
    if not answer["tried"]:
        return f"{where}No setting has a value of {view.metric.name}."
    if nearest := answer["nearest"]:
        for limit in view.limits:
            if nearest["metrics"].get(limit["metric"], NOTHING)["mean"] is None:
                return (
                    f"{where}None of the {answer['tried']} settings meets the limits, since "
                    f"{limit['metric']} has no value here. Drop that limit, or run more days."
                )
        facts = ", ".join(
            f"{name} {with_interval(found, view.specs[name].unit)}"
            for name, found in nearest["metrics"].items()
        )
        return (
            f"{where}None of the {answer['tried']} settings meets the limits. The nearest is "
            f"{_name(view, nearest)}: {facts}."
        )
    best, *tied = answer["best"]
    unswept = ", which the grid does not change" * (
        not best["settings"] and any(a["chosen"] for a in view.axes)
    )
    sentences = [f"{where}The best is {_name(view, best)}{unswept}."]
    if view.limits:
        sentences.append(f"Within the limits: {answer['qualified']} of {answer['tried']} settings.")
    if tied:
        names = [_name(view, candidate) for candidate in tied[:_MOST_NAMED]]
        names += [f"{len(tied) - _MOST_NAMED} more"] * (len(tied) > _MOST_NAMED)
        sentences.append(f"It cannot be told apart from: {'; '.join(names)}.")
    elif answer["qualified"] > 1:
        sentences.append("It beats every other" + (" of them." if view.limits else " setting."))
    if answer["confirmation"]:
        sentences += _confirmation(view, best, answer["confirmation"])
    return " ".join(sentences)


def _confirmation(view: SweepView, best: Candidate, trial: Confirmation) -> Iterator[str]:
    if trial["error"]:
        yield "It is NOT confirmed: a run on fresh seeds failed."
        return
    metric, higher = view.metric, view.summary["objective"]["higher_is_better"]
    found = trial["metrics"][metric.name]
    gain = f", {difference(found['vs_baseline'], metric.unit)} against {trial['baseline']}"
    yield (
        f"On fresh seeds: {metric.name} {with_interval(found, metric.unit)}"
        f"{gain if best['policy'] != trial['baseline'] else ''}."
    )
    limited = ", ".join(
        f"{name} {with_interval(trial['metrics'][name], view.specs[name].unit)}"
        for name in dict.fromkeys(limit["metric"] for limit in view.limits)
    )
    if not trial["within_limits"]:
        yield f"It is NOT confirmed: there it breaks a limit ({limited})."
    elif trial["borderline"]:
        yield f"Its mean meets the limits, but not beyond noise ({limited})."
    elif limited:
        yield f"It meets the limits again ({limited})."
    if (second := trial["runner_up"]) and (gap := trial["vs_runner_up"]):
        outcome = {1: "beats", 0: "cannot be told apart from", -1: "LOSES to"}
        yield (
            f"There it {outcome[clear_sign(gap) * (1 if higher else -1)]} the runner-up, "
            f"{_name(view, second)}: {difference(gap, metric.unit)}."
        )
