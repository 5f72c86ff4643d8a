"""The answer of `feedsim poso`, as a report."""

from collections.abc import Iterator
from functools import partial

from feedsim.api.reports import Block, Heading, Picture, Report, Table, Terms, Text
from feedsim.api.studies import in_words
from feedsim.neural.poso import strength_tables, tables
from feedsim.neural.poso.decision import TASKS, Summary, choose_variant, clear_gaps, goal_of
from feedsim.neural.poso.result import GROUPS, PosoResults

_TERMS = {
    "New user": "One who had been shown under 100 items when the request was served",
    "GAUC": "Each user's AUC, weighted by their rows. It cannot see an error that all of a user's "
    "rows share, such as too low a like rate",
    "Log loss": "The mean of −ln(the chance that was given to what happened)",
    "Calibration": "Predicted ÷ observed events; 1 is right",
    "Finish, like": "Predicted and scored on clicked rows only",
}


def report(results: PosoResults) -> Report:
    summary, signs = results.summary, clear_gaps(results.summary)
    answer: list[Text | Table] = [tables.overview(summary, signs, group) for group in GROUPS]
    answer += tables.control(summary, signs)
    findings = tables.findings(summary, signs)
    details: list[Block] = []
    if found := summary.get("strengths"):
        own_world = Text("The variants, in the scenario's own world:", "strong")
        answer = [*strength_tables.tables(found, signs), own_world, *answer]
        findings += ["Along the strength:", *strength_tables.findings(found, signs)]
        details = [Heading("The networks along the strength"), strength_tables.method(found)]
    if findings and len(summary["seeds"]) > 1:
        findings.append("Findings and colours allow for all the gaps shown. The tables' ± do not.")
    decision = choose_variant(results.scenario, summary)
    verdict = in_words(decision, goal_of(results.scenario), details=findings)
    return Report(
        "What POSO does",
        tables.scope(summary),
        answer,
        verdict,
        partial(_pictures, summary),
        details=[
            *details,
            Heading("The variants"),
            tables.networks(summary),
            Heading("Task by task"),
            *(tables.by_task(summary, signs, group, task) for group in GROUPS for task in TASKS),
            Heading("Terms"),
            Terms(_TERMS),
        ],
        scenario=results.scenario,
        departures="The networks serve nobody here. They learn from this policy's log:",
    )


def _pictures(summary: Summary) -> Iterator[Picture]:
    from feedsim.neural.poso import figures

    if "strengths" in summary:
        yield Picture("strengths", figures.strengths(summary["strengths"]))
    if len(summary["networks"]) > 1:
        yield Picture("gains", figures.gains(summary))
    yield Picture("behaviour", figures.behaviour(summary))
    yield Picture("submergence", figures.submergence(summary))
    for variant, name in ("poso", "gates"), ("poso_item_age", "item_gates"):
        if variant in summary["gates"]:
            yield Picture(name, figures.gates(summary, variant))
