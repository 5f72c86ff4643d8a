"""The table of estimates, and what it comes to in words."""

import itertools

from feedsim.report import wording
from feedsim.report.blocks import Heading, Picture, Row, Table, Terms, Text, marked
from feedsim.report.report import Report
from feedsim.report.wording import difference, number
from feedsim.studies.abtest.result import (
    DESIGNS,
    LABELS,
    NOT_MEASURED,
    TRUTH,
    AbResults,
)
from feedsim.studies.abtest.verdict import verdict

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
        from feedsim.studies.abtest.figures import figure

        return [Picture("abtest", figure(results, title, lines[0]))]

    summary, lines = results.summary, verdict(results)
    title = f"A/B tests of {summary['treatment']} against {summary['control']}"
    share = number(summary["treated_share"], "share")
    return Report(
        title,
        f"{summary['title']}. {wording.scope(results.scenario)} Each test treats {share}.",
        [table(results), *_gaps(results)],
        lines,
        pictures,
        details=[
            Heading("The designs"),
            Terms(_DESIGNS),
            Heading("What the metrics mean"),
            Terms(dict(results.measure(metric)[:2] for metric in results.truth)),
        ],
        scenario=results.scenario,
    )


def table(results: AbResults) -> Table:
    rows: list[Row] = []
    for metric, truth in results.truth.items():
        rows += [[]] if rows else []
        rows.append([Text(results.measure(metric).label, "strong"), "", ""])
        rows.append(
            [f"  {TRUTH}", Text(difference(truth, results.measure(metric).unit), "strong"), ""]
        )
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
    unit = results.measure(metric).unit
    clear = abs(results.biases(metric)[design])
    return [
        difference(reading["estimate"], unit),
        marked("*" * clear + difference(bias, unit), -clear),
    ]


def _gaps(results: AbResults) -> list[Text]:
    """What the designs cannot measure, with each reason once."""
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
    return [Text(" ".join(sentences), "quiet")] * bool(sentences)
