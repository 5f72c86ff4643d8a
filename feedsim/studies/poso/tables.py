"""The tables and the verdict of `feedsim poso`, from its summary."""

from typing import Any

from feedsim.report.numbers import MISSING, direction, number, with_interval
from feedsim.report.terminal import Cell, Table
from feedsim.report.wording import counted, listed
from feedsim.statistics import LEVEL, Estimate, Interval, holm, paired_p_value
from feedsim.studies.poso.result import BASELINE, REFERENCES, SUMMED_UP, VARIANTS

Summary = dict[str, Any]

TASKS = ("click", "finish", "like")
USERS = {"new": "New users", "regular": "Regular users"}
GAP_SCALES = {"gauc": 100, "log_loss": 1000}
"""A gap in GAUC is shown in points, and one in log loss in thousandths."""

_BETTER = {"gauc": 1, "log_loss": -1}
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


def overview(summary: Summary, group: str) -> Table:
    def cells(scores: dict[str, Any]) -> list[str | Cell]:
        ratios = [_fixed(scores[task]["calibration"], 2) for task in TASKS]
        return [*_with_gaps(scores[SUMMED_UP]), " ".join(ratios)]

    headers = ["Variant", "GAUC", "Δ", "Log loss", "Δ", "Calibration"]
    note = (
        "GAUC and log loss are means over click, finish and like. Calibration is predicted ÷ "
        f"observed for each. {_GAPS}"
    )
    rows = _rows(summary, {n: cells(v[group]) for n, v in summary["variants"].items()})
    return Table(headers, rows, USERS[group], note if group == "regular" else "")


def by_task(summary: Summary, group: str, task: str) -> Table:
    cells = {
        name: [*_with_gaps(scores := groups[group][task]), with_interval(scores["calibration"])]
        for name, groups in summary["variants"].items()
    }
    headers = ["Variant", "GAUC", "Δ", "Log loss", "Δ", "Predicted ÷ observed"]
    return Table(headers, _rows(summary, cells), f"{USERS[group]}: {task}")


def control(summary: Summary) -> Table | None:
    rows: list[list[str | Cell]] = []
    for name, shrinkage in summary["gain_over_control"].items():
        for metric, label in ("gauc", "GAUC"), ("log_loss", "log loss"):
            arms = (summary[arm][name]["new"][SUMMED_UP][metric] for arm in ("variants", "control"))
            gaps = [*(arm["vs_baseline"] for arm in arms), shrinkage[SUMMED_UP][metric]]
            rows.append([name, label, *(_gap(gap, metric) for gap in gaps)])
    headers = ["Variant", "Metric", "Δ here", "Δ in the control", "Difference"]
    title = "New users, against a control in which they behave and are served like regulars"
    return Table(headers, rows, title, text_columns=2) if rows else None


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


def verdict(summary: Summary) -> list[str]:
    lines = []
    if (share := summary["rows"]["new_share"]["mean"]) >= _RARE:
        lines.append(
            f"New users make {number(share, 'share')} of the training rows. POSO is meant for "
            "under 5%: lower users.signups_per_day."
        )
    if len(summary["networks"]) < 2:
        return [*lines, f"Only {BASELINE} was trained, so there is nothing to compare."]
    if len(summary["seeds"]) < 2:
        return [*lines, "One seed gives no intervals, and so no verdict. Raise --seeds."]
    for group, users in USERS.items():
        for metric, label in ("gauc", "GAUC"), ("log_loss", "log loss"):
            lines.append(f"{users}, {label}: {_standings(summary, group, metric)}")
    return [*lines, "These verdicts allow for the number of variants (Holm). The intervals do not."]


def _standings(summary: Summary, group: str, metric: str) -> str:
    sides: dict[int, list[str]] = {1: [], 0: [], -1: []}
    scores = {n: summary["variants"][n][group][SUMMED_UP][metric] for n in summary["networks"]}
    baseline = scores.pop(BASELINE)["values"]
    p_values = holm([paired_p_value(score["values"], baseline) for score in scores.values()])
    for (name, score), p_value in zip(scores.items(), p_values, strict=True):
        if p_value < LEVEL:
            sides[direction(score["vs_baseline"]) * _BETTER[metric]].append(name)
    better = listed(sides[1]) or "no variant"
    worse = f"; {listed(sides[-1])} did worse" if sides[-1] else ""
    return f"{better} clearly beat {BASELINE}{worse}."


def _rows(summary: Summary, cells: dict[str, list[str | Cell]]) -> list[list[str | Cell]]:
    trained: list[list[str | Cell]] = [[name, *cells[name]] for name in summary["networks"]]
    return [*trained, [], *([name, *cells[name]] for name in REFERENCES)]


def _with_gaps(scores: dict[str, Estimate]) -> list[str | Cell]:
    return [
        cell
        for metric in GAP_SCALES
        for cell in (_fixed(scores[metric], 4), _gap(scores[metric]["vs_baseline"], metric))
    ]


def _fixed(estimate: Interval, decimals: int) -> str:
    return MISSING if estimate["mean"] is None else f"{estimate['mean']:.{decimals}f}"


def _gap(gap: Interval, metric: str) -> Cell:
    if not (mean := gap["mean"]):
        return Cell(MISSING if mean is None else "")
    scale = GAP_SCALES[metric]
    reach = "" if gap["high"] is None else f" ±{scale * (gap['high'] - mean):.2f}"
    tone = {1: "good", 0: "", -1: "bad"}[direction(gap) * _BETTER[metric]]
    return Cell(f"{scale * mean:+.2f}{reach}", tone)
