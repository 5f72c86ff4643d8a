"""A run's policies side by side."""

from feedsim.measures import Metric
from feedsim.report import wording
from feedsim.report.blocks import Row, Table, Text, marked
from feedsim.report.headline import headline, metric_in
from feedsim.report.numbers import number, plus_minus
from feedsim.statistics import signs_against
from feedsim.studies.compare.result import Results


def measured(results: Results, metric: str) -> bool:
    """Whether any policy has a value for the metric."""
    return metric in results.metrics and any(
        results.estimate(name, metric)["mean"] is not None for name in results.scenario.policies
    )


def headline_metrics(results: Results) -> list[Metric]:
    """Those of the scenario's headline metrics that have values, or else clicks."""
    metrics = [metric for metric in headline(results.scenario) if measured(results, metric.name)]
    return metrics or [metric_in(results.scenario, "clicks")]


def leading_metrics(results: Results) -> list[Metric]:
    """The headline metrics, and clicks, on which the verdict rests."""
    metrics, clicks = headline_metrics(results), metric_in(results.scenario, "clicks")
    return metrics if clicks in metrics else [*metrics, clicks]


def signs(results: Results, metric: str) -> dict[str, int]:
    """For each policy, 1 or -1 if it is clearly above or below the baseline, and else 0."""
    found = {name: results.estimate(name, metric) for name in results.scenario.policies}
    return signs_against(results.scenario.baseline_name, found)


def comparison(results: Results) -> Table:
    """A row for each policy, and a column for each leading metric."""
    metrics, rows = leading_metrics(results), list[Row]()
    columns = [_cells(results, metric) for metric in metrics]
    for name, label in _labels(results).items():
        rows += _two_rows(label, [column[name] for column in columns])
    return Table(["Policy", *(metric.label for metric in metrics)], rows, note=_note(results))


def every_metric(results: Results) -> Table:
    """A row for each metric and a column for each policy, for a page that has the room."""
    labels, rows = _labels(results), list[Row]()
    for metric in (metric_in(results.scenario, name) for name in results.metrics):
        if measured(results, metric.name):
            cells = _cells(results, metric)
            rows += _two_rows(metric.label, [cells[name] for name in labels])
    return Table(["Metric", *labels.values()], rows, note=_note(results))


def _two_rows(label: str, cells: list[tuple[str, Text]]) -> list[Row]:
    """Values, and beneath them their differences, if there are any."""
    values, gaps = zip(*cells, strict=True)
    return [[label, *values], *[["", *gaps]] * any(gap.text for gap in gaps)]


def _labels(results: Results) -> dict[str, str]:
    """The baseline, then its rivals, then the references, which are starred."""
    scenario, equals = results.scenario, results.scenario.rivals
    order = sorted(scenario.policies, key=lambda n: (n != scenario.baseline_name, n not in equals))
    return {name: name if name in equals else f"{name}\u00a0*" for name in order}


def _cells(results: Results, metric: Metric) -> dict[str, tuple[str, Text]]:
    """Each policy's value and, but for the baseline, its difference."""
    scenario, cells = results.scenario, {}
    # Regret cannot rank policies whose worlds have diverged.
    ranks = metric.name != "regret" or not scenario.diverging()
    better = {"higher": 1, "lower": -1, None: 0}[metric.better] * ranks
    for name, sign in signs(results, metric.name).items():
        found = results.estimate(name, metric.name)
        told = name != scenario.baseline_name and found["vs_baseline"]["mean"] is not None
        gap = plus_minus(found["vs_baseline"], metric.unit) if told else ""
        cells[name] = number(found["mean"], metric.unit), marked(gap, sign * better)
    return cells


def _note(results: Results) -> str:
    scenario = results.scenario
    notes = [wording.scope(scenario)]
    if len(scenario.policies) > 1:
        paired = ", paired by seed, ± its 95% interval" if scenario.seeds > 1 else ""
        notes.append(
            f"Under each value is its difference from {scenario.baseline_name}{paired}. "
            "Shares differ in percentage points."
        )
    if len(scenario.rivals) < len(scenario.policies):
        notes.append("*\u00a0A reference, which starts on a day of its own.")
    return " ".join(notes)
