"""A comparison's answer, as a report."""

from collections.abc import Iterator

from feedsim.report import wording
from feedsim.report.blocks import Block, Heading, Picture, Table, Text, metric_meanings
from feedsim.report.headline import metric_in
from feedsim.report.report import Report
from feedsim.studies.compare import tables
from feedsim.studies.compare.compounding import control_table
from feedsim.studies.compare.findings import findings
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.verdict import verdict
from feedsim.studies.offline import report as offline


def report(results: Results) -> Report:
    def pictures() -> Iterator[Picture]:
        from feedsim.studies.compare.figures import each_figure

        for name, figure in each_figure(results):
            yield Picture(name, figure, on_page=name != "baseline_only")

    def animation() -> bytes:
        from feedsim.studies.compare.figures.over_time import animation

        return animation(results)

    answer: list[Text | Table] = [tables.comparison(results)]
    if cut := results.loop_cut:
        answer.append(control_table(results, cut))
    lines, more = verdict(results), findings(results)
    if "offline" in results.summary:  # Then that is the scenario's question.
        answer += offline.tables(results)
        lines, more = offline.verdict(results), [" ".join(lines), *more]
    details: list[Block] = [Heading("More findings"), *map(Text, more)] if more else []
    details += [Heading("Every metric"), tables.every_metric(results)]
    measured = [
        metric_in(results.scenario, n) for n in results.metrics if tables.measured(results, n)
    ]
    return Report(
        wording.title(results.scenario),
        answer=answer,
        verdict=lines,
        pictures=pictures,
        animation=animation,
        details=details + metric_meanings(measured),
        scenario=results.scenario,
    )
