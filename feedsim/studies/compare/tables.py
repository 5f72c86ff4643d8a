"""A run's policies side by side."""

from feedsim.measures import MetricSpec
from feedsim.report import wording
from feedsim.report.blocks import Row, Table, Text, marked
from feedsim.report.headline import headline, metric_in
from feedsim.report.wording import change, number, plus_minus
from feedsim.statistics import Interval, signs_against
from feedsim.studies.compare.result import Measurements, Results
from feedsim.studies.verdict import LIMIT_NOTES, limit_marks


def measured(results: Results, metric: str) -> bool:
    """Whether any policy has a value for the metric."""
    return metric in results.metrics and any(
        results.estimate(name, metric)["mean"] is not None for name in results.scenario.policies
    )


def headline_metrics(results: Results) -> list[MetricSpec]:
    """Those of the scenario's objective, limits and headline that have values, or else clicks."""
    scenario, goal = results.scenario, results.goal
    names = [metric.name for metric in headline(scenario)]
    names[:0] = [name for name in goal.metrics if name not in [*names, "clicks"]]
    metrics = [metric_in(scenario, name) for name in names if measured(results, name)]
    return metrics or [metric_in(scenario, "clicks")]


def leading_metrics(results: Results) -> list[MetricSpec]:
    """The headline metrics, and clicks."""
    metrics, clicks = headline_metrics(results), metric_in(results.scenario, "clicks")
    return metrics if clicks in metrics else [*metrics, clicks]


def gain_text(results: Measurements, metric: str, gap: Interval, against: str) -> str:
    unit = metric_in(results.scenario, metric).unit
    return change(gap, unit, results.estimate(against, metric)["mean"])


def signs(results: Results, metric: str) -> dict[str, int]:
    """For each policy, 1 or -1 if it is clearly above or below the baseline, and else 0."""
    found = {name: results.estimate(name, metric) for name in results.scenario.policies}
    return signs_against(results.scenario.baseline_name, found)


def comparison(results: Results) -> Table:
    """A row for each policy. The objective and its difference come first, to be seen on a phone."""
    scenario, goal, baseline = results.scenario, results.goal, results.scenario.baseline_name
    names = dict.fromkeys([*goal.metrics, *(metric.name for metric in leading_metrics(results))])
    objective, *others = (metric_in(scenario, name) for name in names)
    gains = {metric: _gains(results, metric) for metric in (objective, *others)}
    compared, rows, used = len(scenario.policies) > 1, list[Row](), set[str]()
    for name, label in _labels(results).items():
        found = results.summary["policies"][name]
        marks = limit_marks(goal, results.decision["limits"].get(name, []))
        used |= set(marks.values())
        values = {
            metric: marks.get(metric.name, "") + number(found[metric.name]["mean"], metric.unit)
            for metric in gains
        }
        gap = gain_text(results, goal.metric, found[goal.metric]["vs_baseline"], baseline)
        leads = compared and name == results.decision["recommended"]
        rows.append(
            [
                Text(label, "strong" if leads else ""),
                *[marked(gap * (name != baseline), gains[objective][name])] * compared,
                values[objective],
                *(marked(values[m], gains[m][name], "") for m in others),
            ]
        )
    against = [f"{objective.label} against {baseline}"] * compared
    notes = [wording.scope(scenario)]
    notes += ["± is the 95% interval, paired by seed."] * (compared and scenario.seeds > 1)
    notes += [note for mark, note in LIMIT_NOTES.items() if mark in used]
    notes += _reference_note(results)
    headers = ["Policy", *against, *(metric.label for metric in gains)]
    return Table(headers, rows, note=" ".join(notes))


def _gains(results: Results, metric: MetricSpec) -> dict[str, int]:
    """1 for each policy that is clearly better than the baseline, and -1 if clearly worse."""
    # Regret cannot rank policies whose worlds have diverged.
    ranks = metric.name != "regret" or not results.scenario.diverging()
    better = results.goal.sign if metric.name == results.goal.metric else metric.sign * ranks
    return {name: sign * better for name, sign in signs(results, metric.name).items()}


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


def _cells(results: Results, metric: MetricSpec) -> dict[str, tuple[str, Text]]:
    """Each policy's value and, but for the baseline, its difference."""
    scenario, cells = results.scenario, {}
    for name, gain in _gains(results, metric).items():
        found = results.estimate(name, metric.name)
        told = name != scenario.baseline_name and found["vs_baseline"]["mean"] is not None
        gap = plus_minus(found["vs_baseline"], metric.unit) if told else ""
        cells[name] = number(found["mean"], metric.unit), marked(gap, gain)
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
    return " ".join(notes + _reference_note(results))


def _reference_note(results: Results) -> list[str]:
    any_reference = len(results.scenario.rivals) < len(results.scenario.policies)
    return ["*\u00a0A reference, which starts earlier."] * any_reference
