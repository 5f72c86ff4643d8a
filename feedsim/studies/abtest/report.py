"""An A/B study's report: each design's estimate beside the truth, and which design to use."""

import itertools
import math
from collections.abc import Iterator

from feedsim.report import wording
from feedsim.report.blocks import Heading, Lead, Picture, Row, Table, Terms, Text
from feedsim.report.report import Report
from feedsim.report.wording import difference, number
from feedsim.statistics import Interval, clear_sign, clear_signs
from feedsim.studies.abtest.result import DESIGNS, LABELS, NOT_MEASURED, TRUTH, AbResults, Effect
from feedsim.studies.price import price, priced
from feedsim.studies.verdict import Gain, MoreSeeds, gain_in_words, in_words

_EXPLANATIONS = {
    TRUTH: "Two whole worlds with the same past and the same luck, one under each policy.",
    LABELS["user"]: "Each user is served by their arm's policy. The arms share the item counts, "
    "so whatever one finds out, the other can use.",
    LABELS["creator"]: "Both policies rank all items for every request, and each item is placed "
    "by the rank that its creator's arm gave it. The arms compete for the same slots.",
    LABELS["both"]: "An arm's users see only its own creators' items. The arms no longer meet, "
    "but each has only a part of the catalogue to choose from.",
}


def report(results: AbResults) -> Report:
    def pictures() -> list[Picture]:
        from feedsim.studies.abtest.figures import figure

        return [Picture("abtest", figure(results, title, lines[0]))]

    summary, lines = results.summary, _verdict(results)
    title = f"A/B tests of {summary['treatment']} against {summary['control']}"
    share = number(summary["treated_share"], "share")
    return Report(
        title,
        f"{summary['title']}. {wording.scope(results.scenario)} Each test treats {share}.",
        [_table(results), *_notes_on_unmeasured(results)],
        lines,
        pictures,
        details=[
            Heading("The designs"),
            Terms(_EXPLANATIONS),
            Heading("What the metrics mean"),
            Terms(dict(results.measure(metric)[:2] for metric in results.truth)),
        ],
        scenario=results.scenario,
    )


def _table(results: AbResults) -> Table:
    rows: list[Row] = []
    for metric, truth in results.truth.items():
        label, _, unit = results.measure(metric)
        rows += [[], [Text(label, "strong"), "", ""]]
        rows.append([f"  {TRUTH}", Text(difference(truth, unit), "strong"), ""])
        rows += [[f"  {LABELS[name]}", *_cells(results, name, metric)] for name in DESIGNS]
    note = "Each test is scaled up to the whole feed. Bias is its estimate less the truth."
    if results.scenario.seeds > 1:
        note += (
            " Brackets are 95% intervals over seeds. * marks a bias that is clear, allowing for "
            "the number of designs."
        )
    return Table(["", "Treatment − control", "Bias"], rows[1:], note=note)


def _cells(results: AbResults, design: str, metric: str) -> Row:
    reading = results.reading(design, metric)
    if reading["estimate"] is None or (bias := reading["bias"]) is None:
        return [Text(NOT_MEASURED, "quiet"), ""]
    unit = results.measure(metric).unit
    size, is_clear = difference(bias, unit), results.biases(metric)[design]
    bias_cell = Text(f"*{size}", "bad") if is_clear else Text(size, "quiet")
    return [difference(reading["estimate"], unit), bias_cell]


def _notes_on_unmeasured(results: AbResults) -> list[Text]:
    """Return a paragraph on what the designs cannot measure, giving each reason once."""
    missed: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for design, metric in itertools.product(DESIGNS, results.truth):
        if reason := results.reading(design, metric)["why_not"]:
            designs, labels = missed.setdefault(reason, ({}, {}))
            designs[LABELS[design].lower()] = None
            labels[wording.in_a_sentence(results.measure(metric).label)] = None
    sentences = [
        f"A split {wording.listed([*designs], 'or')} cannot measure "
        f"{wording.listed([*labels], 'or')}. {reason}"
        for reason, (designs, labels) in missed.items()
    ]
    if results.scenario.creators is None:
        sentences.append("This world has no [creators], so each item counts as its own creator.")
    return [Text(" ".join(sentences), "quiet")] if sentences else []


def _verdict(results: AbResults) -> list[str]:
    """Return the common verdict on a launch, and then how well each design would measure it."""
    decision, goal, summary, details = results.decision, results.goal, results.summary, []
    if summary["treatment"] in decision["outside_limits"]:
        # The common verdict omits this effect, yet the designs are judged by it.
        truth = results.truth[goal.metric]
        gain = Gain(truth, truth["control"]["mean"])
        size = gain_in_words(goal, goal.metric, gain, summary["control"])
        details.append(f"Launching {summary['treatment']} gives {size}.")
    if name := priced(decision):
        is_chosen = decision["outcome"] == "change"
        details += price(goal, results.scenario, results.contest, name, even_if_none=is_chosen)
    if results.scenario.seeds > 1:
        first, *rest = _advice_on_designs(results)
        details += [first if isinstance(first, MoreSeeds) else Lead(first), *rest]
    if summary["warning"]:
        details.append(summary["warning"])
    return in_words(decision, goal, details=details)


def _advice_on_designs(results: AbResults) -> Iterator[str]:
    metric = results.goal.metric
    truth, tested = results.truth[metric], results.trusted(metric)
    if truth["mean"] is not None and not any(truth["values"]):
        yield "So any effect that a test finds is false."
    if not tested:
        yield f"No design can be trusted to measure {results.goal.labels[metric]}."
        return
    estimates = {name: gap for name in tested if (gap := results.reading(name, metric)["estimate"])}
    signs, biases = clear_signs(estimates, results.scenario.seeds), results.biases(metric)
    best = results.best_design()
    if best is None:
        yield "Trust none of these A/B designs: each that can be judged is clearly biased here."
    elif clear_sign(truth) and not signs[best]:
        yield f"A split {LABELS[best].lower()} misses least, but needs more users or days."
    elif any(truth["values"]) and _half_width(tested[best]) > abs(truth["mean"] or 0):
        advice = "Add seeds to choose a design: a bias as large as the effect could hide."
        yield MoreSeeds.advise(advice, 4 * results.scenario.seeds)
    else:
        least = "it misses least, and" if len(tested) > 1 else "it alone can be judged, and"
        yield f"Use a split {LABELS[best].lower()}: {least} has no clear bias."
    for name, estimate in estimates.items():
        yield f"  {LABELS[name]}, a test {judgement(estimate, signs[name], biases[name], truth)}."


def _half_width(bias: Interval) -> float:
    return math.inf if bias["high"] is None else bias["high"] - (bias["mean"] or 0)


def judgement(estimate: Effect, sign: int, bias: int, truth: Effect) -> str:
    """Return how a test errs, as in "misses the effect". `sign` and `bias` are clear signs."""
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
