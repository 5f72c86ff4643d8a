"""The report of `feedsim poso`: its tables and findings, built from the saved summary."""

from collections.abc import Iterator
from functools import partial

from feedsim.api.reports import (
    MISSING,
    Block,
    Heading,
    Picture,
    Report,
    Row,
    Table,
    Terms,
    Text,
    counted,
    listed,
    marked,
    number,
    with_interval,
)
from feedsim.api.statistics import Interval
from feedsim.api.studies import Decision, in_words, priced
from feedsim.neural import TASKS
from feedsim.neural.poso.result import (
    BASELINE,
    GAP_SCALES,
    METRICS,
    PAIRS,
    QUESTIONS,
    REFERENCES,
    SUMMED_UP,
    USERS,
    VARIANTS,
    PosoResults,
    Signs,
    Summary,
    choose_variant,
    clear_gaps,
    goal_of,
)

_BETTER = {"gauc": 1, "log_loss": -1}
"""The sign of an improvement in each metric."""
_UNITS = {"gauc": "GAUC in points", "log_loss": "log loss in thousandths"}
_RARE_SHARE = 0.05
"""POSO is meant for new users who make up less than this share of the training rows."""
_OVERVIEW_NOTE = (
    "GAUC and log loss are means over click, finish and like. Calibration is predicted ÷ "
    f"observed for each. Δ is the gap to {BASELINE}, ± its paired 95% interval: GAUC in points "
    "(higher is better), log loss in thousandths (lower is better)."
)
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
    answer: list[Text | Table] = [_scores_table(summary, signs, group) for group in USERS]
    if summary["gain_over_control"]:
        answer.append(_control_table(summary, signs))
    findings = _variant_findings(summary, signs)
    details: list[Block] = []
    if strengths := summary.get("strengths"):
        answer += _strength_tables(strengths, signs)
        findings += ["As newness matters more:", *_strength_findings(strengths, signs)]
        details = [Heading("The networks at each strength"), _strength_method(strengths)]
    if findings and len(summary["seeds"]) > 1:
        findings.append("Findings and colours allow for all the gaps shown. The tables' ± do not.")
    decision = choose_variant(results.scenario, summary, signs)
    return Report(
        "What POSO does",
        _scope(summary),
        answer,
        in_words(
            decision, goal_of(results.scenario), details=[*_price(summary, decision), *findings]
        ),
        partial(_pictures, summary),
        details=[
            *details,
            Heading("The variants"),
            _networks_table(summary),
            Heading("Task by task"),
            *(_scores_table(summary, signs, group, task) for group in USERS for task in TASKS),
            Heading("Terms"),
            Terms(_TERMS),
        ],
        scenario=results.scenario,
        departures="The networks serve nobody here. They learn from this policy's log:",
    )


def _pictures(summary: Summary) -> Iterator[Picture]:
    from feedsim.neural.poso import figures

    if len(summary["networks"]) > 1:
        yield Picture("gains", figures.gains(summary))
    if "strengths" in summary:
        yield Picture("strengths", figures.strengths(summary["strengths"]))
    yield Picture("behaviour", figures.behaviour(summary))
    yield Picture("submergence", figures.submergence(summary))
    for variant, name in ("poso", "gates"), ("poso_item_age", "item_gates"):
        if variant in summary["gates"]:
            yield Picture(name, figures.gates(summary, variant))


def _price(summary: Summary, decision: Decision) -> Iterator[str]:
    """State the size of the variant that is or may be chosen, against the baseline's."""
    if name := priced(decision):
        size, usual = (
            sum(n["parameters"] for n in summary["networks"][v]) for v in (name, BASELINE)
        )
        yield f"The price: {size:,} parameters, against {usual:,} in {BASELINE}."


def _scope(summary: Summary) -> str:
    rows, days = summary["rows"], summary["days"]
    return (
        f"{counted(len(summary['seeds']), 'seed')}, each with {rows['train']['mean']:,.0f} "
        f"training rows from {counted(days['train'], 'day')} of {summary['logged_by']}'s log, "
        f"{number(rows['new_share']['mean'], 'share')} of them new users'. "
        f"Tested on the next {counted(days['test'], 'day')}."
    )


def _scores_table(summary: Summary, signs: Signs, group: str, task: str = SUMMED_UP) -> Table:
    """Return every model's scores for one group of users, on one task or over all three."""

    def row(name: str) -> Row:
        scores = summary["variants"][name][group]
        cells: list[str | Text] = [name]
        for metric in METRICS:
            estimate = scores[task][metric]
            sign = signs.get(("variants", name, group, task, metric), 0)
            cells += [_gap_cell(estimate["vs_baseline"], sign, metric), _fixed(estimate, 4)]
        if task in TASKS:
            return [*cells, with_interval(scores[task]["calibration"])]
        return [*cells, " ".join(_fixed(scores[key]["calibration"], 2) for key in TASKS)]

    rows = [*map(row, summary["networks"]), [], *map(row, REFERENCES)]
    headers = ["Variant", "Δ GAUC", "GAUC", "Δ log loss", "Log loss"]
    if task in TASKS:
        return Table([*headers, "Predicted ÷ observed"], rows, f"{USERS[group]}: {task}")
    note = _OVERVIEW_NOTE if group == "new" else ""
    return Table([*headers, "Calibration"], rows, USERS[group], note)


def _control_table(summary: Summary, signs: Signs) -> Table:
    rows: list[Row] = []
    for name, gains in summary["gain_over_control"].items():
        for metric, label in METRICS.items():
            cells = []
            for arm in "variants", "control":
                gap = summary[arm][name]["new"][SUMMED_UP][metric]["vs_baseline"]
                cells.append(_gap_cell(gap, signs[arm, name, "new", SUMMED_UP, metric], metric))
            gain, sign = gains[SUMMED_UP][metric], signs["difference", name, metric]
            rows.append([name, label, *cells, _gap_cell(gain, sign, metric)])
    headers = ["Variant", "Metric", "Δ here", "Δ in the control", "Difference"]
    title = "New users, against a control in which they behave and are served like regulars"
    return Table(headers, rows, title, text_columns=2)


def _networks_table(summary: Summary) -> Table:
    rows = [
        [name, VARIANTS[name], network["users"], f"{network['parameters']:,}"]
        + [f"{network[key]:g}" for key in ("learning_rate", "passes")]
        for name, networks in summary["networks"].items()
        for network in networks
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


def _variant_findings(summary: Summary, signs: Signs) -> list[str]:
    """Say which variants beat the baseline, for each group of users and each metric."""
    lines = []
    if (share := summary["rows"]["new_share"]["mean"]) >= _RARE_SHARE:
        lines.append(
            f"New users make {number(share, 'share')} of the training rows. POSO is meant for "
            "under 5%: lower users.signups_per_day."
        )
    if len(summary["networks"]) < 2 or len(summary["seeds"]) < 2:
        return lines
    for group, users in USERS.items():
        for metric, label in METRICS.items():
            sides: dict[int, list[str]] = {1: [], 0: [], -1: []}
            for name in summary["networks"]:
                sign = signs.get(("variants", name, group, SUMMED_UP, metric), 0)
                sides[sign * _BETTER[metric]].append(name)
            better = listed(sides[1]) or "no variant"
            worse = f"; {listed(sides[-1])} did worse" if sides[-1] else ""
            lines.append(f"{users}, {label}: {better} clearly beat {BASELINE}{worse}.")
    return lines


def _strength_tables(strengths: Summary, signs: Signs) -> list[Table | Text]:
    """Return a table for each question and metric, followed by a note on how to read them."""
    note = (
        "The strength is how far new users, or items under a day old, differ in what is finished "
        "and liked. Scores are means over those two, taken against the true chances on "
        f"{counted(strengths['test_days'], 'later day')}; ± is a paired 95% interval. The truth "
        "also knows what no input shows, so no network can reach it."
    )
    tables = [
        _strength_table(strengths, signs, name, metric) for name in QUESTIONS for metric in METRICS
    ]
    return [*tables, Text(note, "quiet")]


def _strength_table(strengths: Summary, signs: Signs, name: str, metric: str) -> Table:
    question, scale = QUESTIONS[name], GAP_SCALES[metric]
    labels = {"flag": "Flag", "plain": question.plain.title(), "poso": "POSO", "truth": "Truth"}
    rows: list[Row] = []
    for point in strengths[name]:
        strength = point["strength"]
        scores = {model: point["scores"][model][metric] for model in labels}
        means = (score["mean"] for score in scores.values())
        levels = [MISSING if mean is None else f"{scale * mean:#.4g}" for mean in means]
        gaps = []
        for model, other in PAIRS:
            sign = signs["strengths", name, strength, model, other, metric]
            gaps.append(_gap_cell(scores[model][f"vs_{other}"], sign, metric))
        rows.append([f"{strength:g}", *gaps, *levels])
    headers = ["Strength", *(f"{labels[a]} − {labels[b]}" for a, b in PAIRS), *labels.values()]
    return Table(headers, rows, f"{question.label}, by strength: {_UNITS[metric]}")


def _strength_method(strengths: Summary) -> Text:
    sizes, rows = strengths["parameters"], {name: strengths[name][0]["rows"] for name in QUESTIONS}
    groups = [
        f"{rows[name]['own_train_clicks']['mean']:,.0f} are {question.label.lower()}'"
        for name, question in QUESTIONS.items()
    ]
    clicks = rows["new_users"]["train_clicks"]["mean"]
    return Text(
        f"These networks learn only what follows a click. At strength 0 a seed has {clicks:,.0f} "
        f"clicks to train on, of which {listed(groups)}. All get the same batches, at a learning "
        f"rate of {strengths['learning_rate']:g}. POSO has {sizes['poso']:,} parameters, and the "
        f"others {sizes['plain']:,}."
    )


def _strength_findings(strengths: Summary, signs: Signs) -> list[str]:
    """Say, for each question, at which strengths each model beat the simpler ones."""
    lines = []
    for name, question in QUESTIONS.items():
        points, plain = strengths[name], f"the plain {question.plain}"
        if any(point["scores"]["truth"]["gauc"]["high"] is None for point in points):
            lines.append(f"{question.label}: too few seeds or rows for a verdict.")
            continue
        outcome = partial(_outcome, strengths, signs, name)
        lines.append(
            f"{question.label}: POSO {outcome(('poso', 'plain'), plain)}. "
            f"It {outcome(('poso', 'flag'), 'the flag')}. "
            f"{plain.capitalize()} {outcome(('plain', 'flag'), 'the flag')}."
        )
    return lines


def _outcome(
    strengths: Summary, signs: Signs, question: str, pair: tuple[str, str], rival: str
) -> str:
    """Say how the first model of `pair` did against the second, which the text calls `rival`."""

    def where(side: int) -> str:
        places = []
        for metric, label in METRICS.items():
            clear = [
                f"{strength:g}"
                for strength in (point["strength"] for point in strengths[question])
                if signs["strengths", question, strength, *pair, metric] * _BETTER[metric] == side
            ]
            if clear:
                places.append(f"in {label} at strength {listed(clear)}")
        return ", and ".join(places)

    better, worse = where(1), where(-1)
    won = f"clearly beat {rival} {better}" if better else f"never clearly beat {rival}"
    return f"{won}; it did worse {worse}" if worse else won


def _gap_cell(gap: Interval, sign: int, metric: str) -> Text:
    """Return a gap and its interval, coloured if `sign` is not 0. A gap of exactly 0 is blank."""
    if not (mean := gap["mean"]):
        return Text(MISSING if mean is None else "")
    scale = GAP_SCALES[metric]
    half_width = "" if gap["high"] is None else f" ±{scale * (gap['high'] - mean):.2f}"
    return marked(f"{scale * mean:+.2f}{half_width}", sign * _BETTER[metric])


def _fixed(estimate: Interval, decimals: int) -> str:
    return MISSING if estimate["mean"] is None else f"{estimate['mean']:.{decimals}f}"
