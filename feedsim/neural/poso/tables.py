"""The tables and the findings of `feedsim poso`, from its summary."""

from feedsim.api.reports import (
    MISSING,
    Row,
    Table,
    Text,
    counted,
    listed,
    marked,
    number,
    with_interval,
)
from feedsim.api.simulation import Interval
from feedsim.neural.poso.decision import METRICS, TASKS, Signs, Summary
from feedsim.neural.poso.result import BASELINE, REFERENCES, SUMMED_UP, VARIANTS

USERS = {"new": "New users", "regular": "Regular users"}
GAP_SCALES = {"gauc": 100, "log_loss": 1000}
"""A gap in GAUC is shown in points, and one in log loss in thousandths."""

BETTER = {"gauc": 1, "log_loss": -1}

_RARE = 0.05
_GAPS = (
    f"Δ is the gap to {BASELINE}, ± its paired 95% interval: GAUC in points (higher is better), "
    "log loss in thousandths (lower is better)."
)


def scope(summary: Summary) -> str:
    rows, days = summary["rows"], summary["days"]
    return (
        f"{counted(len(summary['seeds']), 'seed')}, each with {rows['train']['mean']:,.0f} "
        f"training rows from {counted(days['train'], 'day')} of {summary['logged_by']}'s log, "
        f"{number(rows['new_share']['mean'], 'share')} of them new users'. "
        f"Tested on the next {counted(days['test'], 'day')}."
    )


def overview(summary: Summary, signs: Signs, group: str) -> Table:
    cells = _with_gaps(summary, signs, group, SUMMED_UP)
    for name, groups in summary["variants"].items():
        cells[name].append(" ".join(_fixed(groups[group][t]["calibration"], 2) for t in TASKS))
    headers = ["Variant", "GAUC", "Δ", "Log loss", "Δ", "Calibration"]
    note = (
        "GAUC and log loss are means over click, finish and like. Calibration is predicted ÷ "
        f"observed for each. {_GAPS}"
    )
    return Table(headers, _rows(summary, cells), USERS[group], note if group == "regular" else "")


def by_task(summary: Summary, signs: Signs, group: str, task: str) -> Table:
    cells = _with_gaps(summary, signs, group, task)
    for name, groups in summary["variants"].items():
        cells[name].append(with_interval(groups[group][task]["calibration"]))
    headers = ["Variant", "GAUC", "Δ", "Log loss", "Δ", "Predicted ÷ observed"]
    return Table(headers, _rows(summary, cells), f"{USERS[group]}: {task}")


def control(summary: Summary, signs: Signs) -> list[Table]:
    rows: list[Row] = []
    shrinkage = summary["gain_over_control"]
    for name in shrinkage:
        for metric, label in METRICS.items():
            gaps = [
                gap_cell(
                    summary[arm][name]["new"][SUMMED_UP][metric]["vs_baseline"],
                    signs[arm, name, "new", SUMMED_UP, metric],
                    metric,
                )
                for arm in ("variants", "control")
            ]
            change, sign = shrinkage[name][SUMMED_UP][metric], signs["difference", name, metric]
            rows.append([name, label, *gaps, gap_cell(change, sign, metric)])
    headers = ["Variant", "Metric", "Δ here", "Δ in the control", "Difference"]
    title = "New users, against a control in which they behave and are served like regulars"
    return [Table(headers, rows, title, text_columns=2)] if rows else []


def networks(summary: Summary) -> Table:
    rows = [
        [name, VARIANTS[name], net["users"], f"{net['parameters']:,}"]
        + [f"{net[key]:g}" for key in ("learning_rate", "passes")]
        for name, nets in summary["networks"].items()
        for net in nets
    ]
    rows += [[name, text, "", "", "", ""] for name, text in REFERENCES.items()]
    tuning = summary["tuning"]
    rates = listed([str(rate) for rate in tuning["learning_rates"]])
    note = (
        f"Each network tried the learning rates {rates} on seed {tuning['seed']}, which is used "
        f"for nothing else. It kept {tuning['usual_rate']} unless another saved over "
        f"{tuning['margin']} in log loss on later days."
    )
    headers = ["Variant", "What it is", "Users", "Parameters", "Learning rate", "Passes"]
    return Table(headers, rows, "", note, text_columns=3)


def findings(summary: Summary, signs: Signs) -> list[str]:
    """Return what the variants did, for each group of users and each metric."""
    lines = []
    if (share := summary["rows"]["new_share"]["mean"]) >= _RARE:
        lines.append(
            f"New users make {number(share, 'share')} of the training rows. POSO is meant for "
            "under 5%: lower users.signups_per_day."
        )
    if len(summary["networks"]) < 2 or len(summary["seeds"]) < 2:
        return lines
    for group, users in USERS.items():
        for metric, label in METRICS.items():
            lines.append(f"{users}, {label}: {_standings(summary, signs, group, metric)}")
    return lines


def _standings(summary: Summary, signs: Signs, group: str, metric: str) -> str:
    sides: dict[int, list[str]] = {1: [], 0: [], -1: []}
    for name in summary["networks"]:
        sign = signs.get(("variants", name, group, SUMMED_UP, metric), 0)
        sides[sign * BETTER[metric]].append(name)
    better = listed(sides[1]) or "no variant"
    worse = f"; {listed(sides[-1])} did worse" if sides[-1] else ""
    return f"{better} clearly beat {BASELINE}{worse}."


def _rows(summary: Summary, cells: dict[str, Row]) -> list[Row]:
    trained: list[Row] = [[name, *cells[name]] for name in summary["networks"]]
    return [*trained, [], *([name, *cells[name]] for name in REFERENCES)]


def _with_gaps(summary: Summary, signs: Signs, group: str, task: str) -> dict[str, Row]:
    rows: dict[str, Row] = {name: [] for name in summary["variants"]}
    for metric in GAP_SCALES:
        for name, row in rows.items():
            found = summary["variants"][name][group][task][metric]
            sign = signs.get(("variants", name, group, task, metric), 0)
            row += [_fixed(found, 4), gap_cell(found["vs_baseline"], sign, metric)]
    return rows


def _fixed(estimate: Interval, decimals: int) -> str:
    return MISSING if estimate["mean"] is None else f"{estimate['mean']:.{decimals}f}"


def gap_cell(gap: Interval, sign: int, metric: str) -> Text:
    if not (mean := gap["mean"]):
        return Text(MISSING if mean is None else "")
    scale = GAP_SCALES[metric]
    reach = "" if gap["high"] is None else f" ±{scale * (gap['high'] - mean):.2f}"
    return marked(f"{scale * mean:+.2f}{reach}", sign * BETTER[metric])
