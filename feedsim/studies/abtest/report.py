"""The table of estimates, and what it comes to in words."""

from feedsim.report import wording
from feedsim.report.blocks import Heading, Picture, Row, Table, Terms, Text, marked
from feedsim.report.numbers import difference, number
from feedsim.report.report import Report
from feedsim.statistics import clear_sign, clear_signs
from feedsim.studies.abtest.result import (
    DESIGNS,
    LABELS,
    MEASURES,
    NOT_MEASURED,
    TRUTH,
    AbResults,
    Effect,
)

_DESIGNS = {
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
        from feedsim.studies.abtest.figure import figure

        return [Picture("abtest", figure(results, title, launch(results)))]

    summary = results.summary
    title = f"A/B tests of {summary['treatment']} against {summary['control']}"
    share = number(summary["treated_share"], "share")
    return Report(
        title,
        f"{summary['title']}. {wording.scope(results.scenario)} Each test treats {share}.",
        [table(results)],
        verdict(results),
        pictures,
        details=[
            Heading("The designs"),
            Terms(_DESIGNS),
            Heading("What the metrics mean"),
            Terms(dict(MEASURES[metric] for metric in results.truth)),
        ],
        scenario=results.scenario,
    )


def table(results: AbResults) -> Table:
    rows: list[Row] = []
    for metric, truth in results.truth.items():
        rows += [[]] if rows else []
        rows.append([Text(MEASURES[metric].label, "strong"), "", ""])
        rows.append([f"  {TRUTH}", Text(difference(truth), "strong"), ""])
        rows += [[f"  {LABELS[name]}", *_cells(results, name, metric)] for name in DESIGNS]
    note = "Each test is scaled up to the whole feed. Bias is its estimate less the truth."
    if results.scenario.seeds > 1:
        note += (
            " Brackets are 95% intervals over seeds. * marks a bias that is clear, allowing for "
            "the number of designs."
        )
    return Table(["", "Treatment − control", "Bias"], rows, note=note)


def _cells(results: AbResults, design: str, metric: str) -> Row:
    reading = results.reading(design, metric)
    if reading["estimate"] is None or (bias := reading["bias"]) is None:
        return [Text(NOT_MEASURED, "quiet"), ""]
    clear = abs(results.biases(metric)[design])
    return [difference(reading["estimate"]), marked("*" * clear + difference(bias), -clear)]


def verdict(results: AbResults) -> list[str]:
    """The launch's effect on clicks, what each design makes of it, and what goes unmeasured."""
    truth, warning = results.truth["clicks"], results.summary.get("warning")
    tested = {
        design: estimate
        for design in (["user"] if warning else DESIGNS)
        if (estimate := results.reading(design, "clicks")["estimate"])
    }
    signs, biases = clear_signs(tested, results.scenario.seeds), results.biases("clicks")
    found = [
        f"Split {LABELS[design].lower()}, a test "
        f"{judgement(estimate, signs[design], biases[design], truth)}."
        for design, estimate in tested.items()
    ]
    if results.scenario.seeds == 1:
        found = ["One seed cannot tell a bias from luck. Try --seeds 10."]
    return list(filter(None, [launch(results), " ".join(found), warning, *_gaps(results)]))


def launch(results: AbResults) -> str:
    truth, treatment = results.truth["clicks"], results.summary["treatment"]
    gap, base = truth["mean"] or 0, truth["control"]["mean"]
    if not any(truth["values"]):
        return f"Launching {treatment} changes no clicks, so any effect that a test finds is false."
    change = wording.more_clicks(gap, base)
    if results.scenario.seeds > 1 and not clear_sign(truth):
        return f"Launching {treatment} has no clear effect ({change}, within noise)."
    return f"Launching {treatment} brings {change}."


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


def _gaps(results: AbResults) -> list[str]:
    paragraphs = []
    for design in DESIGNS:
        labels: dict[str, list[str]] = {}
        for metric in results.truth:
            if reason := results.reading(design, metric)["why_not"]:
                labels.setdefault(reason, []).append(MEASURES[metric].label.lower())
        split = f"A split {LABELS[design].lower()}"
        paragraphs += [
            f"{split} cannot measure {wording.listed(lost, 'or')}. {reason}"
            for reason, lost in labels.items()
        ]
    if results.scenario.creators is None:
        paragraphs.append("This world has no [creators], so each item counts as its own creator.")
    return paragraphs
