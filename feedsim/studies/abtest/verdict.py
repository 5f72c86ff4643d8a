"""What a launch would do, what each design makes of it, and which design to use."""

import math
from collections.abc import Iterator

from feedsim.report.numbers import change, number
from feedsim.report.wording import in_a_sentence
from feedsim.statistics import Interval, clear_sign, clear_signs
from feedsim.studies.abtest.result import LABELS, AbResults, Effect


def verdict(results: AbResults) -> list[str]:
    lines = [launch(results), *_limits(results)]
    if results.scenario.seeds == 1:
        return [*lines, "One seed cannot tell a bias from luck. Try --seeds 10."]
    return list(filter(None, [*lines, *_designs(results), results.summary["warning"]]))


def launch(results: AbResults) -> str:
    metric, treatment = results.goal.metric, results.summary["treatment"]
    truth, (label, _, unit) = results.truth[metric], results.measure(metric)
    label = in_a_sentence(label)
    if truth["mean"] is None:
        return f"There is no value of {metric}, so a launch cannot be judged by it. Try more days."
    if not any(truth["values"]):
        return (
            f"Launching {treatment} changes no {label}, so any effect that a test finds is false."
        )
    size = change(truth, unit, truth["control"]["mean"])
    if results.scenario.seeds == 1:
        return f"Launching {treatment} changes {label} by {size}."
    if not clear_sign(truth):
        return f"Launching {treatment} has no clear effect on {label}: {size} (95% interval)."
    return f"Launching {treatment} changes {label} by {size} (95% interval)."


def _limits(results: AbResults) -> Iterator[str]:
    launched = {name: effect["treatment"] for name, effect in results.truth.items()}
    broken, close = results.goal.broken(launched), results.goal.borderline(launched)
    for limit in results.goal.limits:
        level = number(launched[limit.metric]["mean"], results.measure(limit.metric).unit)
        how = "breaks" if limit in broken else "meets"
        noise = ", though not beyond noise" * (limit in close and results.scenario.seeds > 1)
        yield f"It {how} the limit {results.goal.limit_in_words(limit)}, at {level}{noise}."


def _designs(results: AbResults) -> Iterator[str]:
    metric = results.goal.metric
    truth, tested = results.truth[metric], results.trusted(metric)
    if not tested:
        yield f"No design can be trusted to measure {metric}."
        return
    estimates = {
        name: found for name in tested if (found := results.reading(name, metric)["estimate"])
    }
    signs, biases = clear_signs(estimates, results.scenario.seeds), results.biases(metric)
    best = results.best_design()
    if best is None:
        yield "Trust none of these designs: each is clearly biased here."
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
