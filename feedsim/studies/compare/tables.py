"""A run's policies side by side."""

from rich.cells import cell_len

from feedsim.measures import Metric
from feedsim.report import wording
from feedsim.report.headline import headline, metric_in
from feedsim.report.numbers import direction, number, plus_minus
from feedsim.report.terminal import WIDTH, Cell, Table
from feedsim.studies.compare.result import Results, rivals

_LONGEST_NAME = 24
"""Longer names fold, and leave their room to the numbers."""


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


def comparison(results: Results, width: int = WIDTH) -> list[Table]:
    """A column for each leading metric: one table, or more only if that cannot fit the width."""
    blocks = min((_blocks(results, width, stacked) for stacked in (False, True)), key=len)
    return [
        Table(
            list(block),
            list(zip(*block.values(), strict=True)),
            note=_note(results) if block is blocks[-1] else "",
        )
        for block in blocks
    ]


def _blocks(results: Results, width: int, stacked: bool) -> list[dict[str, list[Cell]]]:
    """Columns by header. `stacked` saves room by putting each ± on a line of its own."""
    labels = _labels(results)
    first = [Cell(text) for label in labels.values() for text in (label, "")]
    del first[1]  # The baseline has no difference.
    room = width - min(max(map(cell_len, ["Policy", *labels.values()])), _LONGEST_NAME)
    blocks: list[dict[str, list[Cell]]] = []
    left = 0
    for metric in leading_metrics(results):
        cells = [cell for name in labels for cell in _cells(results, name, metric)]
        if stacked:
            cells = [Cell(cell.text.replace(" ±", "\n±"), cell.tone) for cell in cells]
        lines = [line for cell in cells for line in cell.text.splitlines()]
        needed = 2 + max(map(len, [*metric.label.split(), *lines]))
        if needed > left:
            blocks.append({"Policy": first})
            left = room
        blocks[-1][metric.label] = cells
        left -= needed
    return blocks


def every_metric(results: Results) -> Table:
    """A row for each metric and a column for each policy, for a page that has the room."""
    scenario, names = results.scenario, _labels(results)
    rows: list[list[Cell]] = []
    for metric in (metric_in(scenario, name) for name in results.metrics):
        if measured(results, metric.name):
            pairs = [[*_cells(results, name, metric), Cell("")] for name in names]
            rows.append([Cell(metric.label), *(pair[0] for pair in pairs)])
            if any(pair[1].text for pair in pairs):
                rows.append([Cell(""), *(pair[1] for pair in pairs)])
    return Table(["Metric", *names.values()], rows, note=_note(results))


def _labels(results: Results) -> dict[str, str]:
    """The baseline, then its rivals, then the references, which are starred."""
    scenario, equals = results.scenario, rivals(results.scenario)
    order = sorted(scenario.policies, key=lambda n: (n != scenario.baseline_name, n not in equals))
    return {name: name if name in equals else f"{name}\u00a0*" for name in order}


def _cells(results: Results, policy: str, metric: Metric) -> list[Cell]:
    """The value and, but for the baseline, its difference."""
    estimate = results.estimate(policy, metric.name)
    value = Cell(number(estimate["mean"], metric.unit))
    if policy == results.scenario.baseline_name:
        return [value]
    gap = estimate["vs_baseline"]
    # Regret cannot rank policies whose worlds have diverged.
    ranks = metric.name != "regret" or not results.scenario.diverging()
    gain = direction(gap) * {"higher": 1, "lower": -1, None: 0}[metric.better] * ranks
    text = "" if gap["mean"] is None else plus_minus(gap, metric.unit)
    return [value, Cell(text, {1: "good", -1: "bad", 0: "quiet"}[gain])]


def _note(results: Results) -> str:
    scenario = results.scenario
    notes = [wording.scope(scenario)]
    if len(scenario.policies) > 1:
        paired = ", paired by seed, ± its 95% interval" if scenario.seeds > 1 else ""
        notes.append(
            f"Under each value is its difference from {scenario.baseline_name}{paired}. "
            "Shares differ in percentage points."
        )
    if len(rivals(scenario)) < len(scenario.policies):
        notes.append("*\u00a0A reference, which starts on a day of its own.")
    return " ".join(notes)
