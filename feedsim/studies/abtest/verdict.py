"""What a launch would do, what each design makes of it, and which design to use."""

import math
from collections.abc import Iterator

from feedsim.report.wording import number
from feedsim.statistics import Interval, clear_sign, clear_signs
from feedsim.studies.abtest.result import LABELS, AbResults, Effect
from feedsim.studies.verdict import Gain, gain_in_words, in_words


def verdict(results: AbResults) -> list[str]:
    """Return the common verdict on a launch, and then how well each design would measure it."""
    designs = _designs(results) if results.scenario.seeds > 1 else ()
    details = filter(None, [*_effect(results), *designs, results.summary["warning"]])
    return in_words(results.decision, results.goal, details=details)


def _effect(results: AbResults) -> Iterator[str]:
    """Tell the true effect of a treatment outside a limit, since designs are judged by it."""
    decision, goal, summary = results.decision, results.goal, results.summary
    if summary["treatment"] in decision["outside_limits"]:
        truth = results.truth[goal.metric]
        gain = Gain(truth, truth["control"]["mean"])
        size = gain_in_words(goal, goal.metric, gain, summary["control"])
        yield f"Launching {summary['treatment']} gives {size}."


def _designs(results: AbResults) -> Iterator[str]:
    metric = results.goal.metric
    truth, tested = results.truth[metric], results.trusted(metric)
    if truth["mean"] is not None and not any(truth["values"]):
        yield "So any effect that a test finds is false."
    if not tested:
        yield f"No design can be trusted to measure {metric}."
        return
    estimates = {
        name: found for name in tested if (found := results.reading(name, metric)["estimate"])
    }
    signs, biases = clear_signs(estimates, results.scenario.seeds), results.biases(metric)
    best = results.best_design()
    if best is None:
        yield "Trust none of these designs: each that can be judged is clearly biased here."
    elif clear_sign(truth) and not signs[best]:
        yield f"A split {LABELS[best].lower()} misses least, but needs more users or days."
    elif any(truth["values"]) and _reach(tested[best]) > abs(truth["mean"] or 0):
        yield "Add --seeds to choose a design: a bias as large as the effect could hide."
    else:
        least = "it misses least, and" if len(tested) > 1 else "it alone can be judged, and"
        yield f"Use a split {LABELS[best].lower()}: {least} has no clear bias."
    for name, estimate in estimates.items():
        yield f"  {LABELS[name]}, a test {judgement(estimate, signs[name], biases[name], truth)}."


def _reach(bias: Interval) -> float:
    return math.inf if bias["high"] is None else bias["high"] - (bias["mean"] or 0)


def judgement(estimate: Effect, sign: int, bias: int, truth: Effect) -> str:
    """The end of a sentence on an estimate, given its clear sign and that of its bias."""
    real = clear_sign(truth)
    if not bias:
        if real and not sign:
            return "is too noisy to see the effect"
        return "shows no clear bias"
    if not real:
        return f"reads too {'high' if bias > 0 else 'low'}"
    if not sign:
        return "misses the effect"
    if sign != real:
        return "gets the sign wrong"
    ratio = (estimate["mean"] or 0) / (truth["mean"] or 1)
    if ratio > 1:
        return f"reports {number(ratio)} times the effect"
    return f"reports {number(ratio, 'share')} of the effect"
