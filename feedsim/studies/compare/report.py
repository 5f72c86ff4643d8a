"""A comparison's report, and its tables of policies side by side."""

from collections.abc import Iterator

from feedsim.measures import MetricSpec
from feedsim.report import wording
from feedsim.report.blocks import Block, Heading, Picture, Row, Table, Text, marked, metric_meanings
from feedsim.report.headline import metric_in
from feedsim.report.report import Report
from feedsim.report.wording import number, plus_minus
from feedsim.statistics import count_known, series, widened
from feedsim.studies.compare.result import LoopCut, Measurements, Results
from feedsim.studies.compare.verdict import findings, verdict
from feedsim.studies.offline import report as offline
from feedsim.studies.race import Race
from feedsim.studies.verdict import LIMIT_NOTES, Gain, limit_marks

_FATES = {
    "limit": "outside a limit",
    "no gain": "no gain that matters",
    "beaten": "beaten",
    "not a rival": "only a reference",
}


def report(whole: Results) -> Report:
    """Return the report. Matplotlib is loaded only when its figures are asked for."""
    results = whole.balanced

    def pictures() -> Iterator[Picture]:
        from feedsim.studies.compare.figures import each_figure

        for name, figure in each_figure(results):
            yield Picture(name, figure, on_page=name != "baseline_only")

    def animation() -> bytes:
        from feedsim.studies.compare.figures.over_time import animation

        return animation(results)

    answer: list[Text | Table] = [main_table(results)]
    if whole.race and len(whole.scenario.policies) > 1:
        answer.insert(0, _race_table(whole, whole.race))
    if cut := results.loop_cut:
        answer.append(_control_table(results, cut))
    lines, more = verdict(results), findings(results)
    if "offline" in results.summary:  # The offline estimates are then the main question.
        answer = [*offline.tables(results), *answer]
        lines, more = offline.verdict(results), [" ".join(lines), *more]
    details: list[Block] = [Heading("More findings"), *map(Text, more)] if more else []
    metrics = [metric_in(results.scenario, n) for n in results.metrics if results.has_values(n)]
    details += [Heading("Every metric"), _full_table(results, metrics), *metric_meanings(metrics)]
    return Report(
        wording.title(results.scenario),
        answer=answer,
        verdict=lines,
        pictures=pictures,
        animation=animation,
        details=details,
        scenario=whole.scenario,
    )


def main_table(results: Results) -> Table:
    """Return a row for each policy. The objective comes first, so that a phone shows it."""
    scenario, goal, baseline = results.scenario, results.goal, results.scenario.baseline_name
    names = dict.fromkeys([*goal.metrics, *(m.name for m in results.headline_and_clicks)])
    objective, *others = metrics = [metric_in(scenario, name) for name in names]
    better = {metric: _improvements(results, metric) for metric in metrics}
    is_compared, rows, marks_used = len(scenario.policies) > 1, list[Row](), set[str]()
    for name, label in _labels(results).items():
        marks = limit_marks(goal, results.decision["limits"].get(name, []))
        marks_used |= set(marks.values())
        values = {
            m: marks.get(m.name, "") + number(results.mean(name, m.name), m.unit) for m in metrics
        }
        start = [Text(label)]
        if is_compared:
            is_chosen = name == results.decision["recommended"]
            gain = marked(_gain(results, name, objective), better[objective][name])
            start = [Text(label, "strong" if is_chosen else ""), gain]
        marked_values = (marked(values[metric], better[metric][name], "") for metric in others)
        rows.append([*start, values[objective], *marked_values])
    headers, notes = ["Policy", *(metric.label for metric in metrics)], [wording.scope(scenario)]
    if is_compared:
        headers.insert(1, f"{objective.label} against {baseline}")
        if results.race:
            notes.append("± is paired by seed, and allows for looking again and again.")
        elif scenario.seeds > 1:
            notes.append("± is the 95% interval, paired by seed.")
        if scenario.log:
            notes.append("These gains hold only in this one fitted world.")
    notes += [note for mark, note in LIMIT_NOTES.items() if mark in marks_used]
    return Table(headers, rows, note=_note(results, notes))


def _race_table(results: Results, race: Race) -> Table:
    """Return a row for every policy, with its gain on the seeds that it ran, and its fate."""
    decision, goal, contest = results.decision, results.goal, results.contest
    metric, rows = metric_in(results.scenario, goal.metric), list[Row]()
    chosen = contest.baseline if decision["outcome"] == "keep" else decision["recommended"]
    leader = chosen or next(iter(decision["contenders"]), contest.baseline)
    seeds = {name: count_known(of["clicks"]["values"]) for name, of in contest.options.items()}

    def gap(name: str, other: str) -> str:
        shared = min(seeds[name], seeds[other])
        one, two = (
            series(contest.options[n][metric.name]["values"][:shared]) for n in (name, other)
        )
        return "" if name == other else Gain.of(one, two, race.looks).text(metric.unit)

    def fate(name: str) -> str:
        if name in race.stopped:
            return _FATES[race.stopped[name]["reason"]]
        if name == chosen:
            return "chosen"
        if name in decision["outside_limits"]:
            return _FATES["limit"]
        if name not in decision["ranking"]:
            return _FATES["not a rival"]
        if name not in decision["contenders"]:
            return _FATES["beaten"]
        if decision["outcome"] == "keep":
            return _FATES["no gain"]
        return "no better" if race.settled and chosen else "still in"

    place = {name: index for index, name in enumerate([*decision["ranking"], *contest.options])}
    against = list(dict.fromkeys([contest.baseline, leader]))
    for name in sorted(contest.options, key=lambda n: (n != leader, -seeds[n], place[n])):
        label = Text(name, "strong" if name == chosen else "")
        rows.append(
            [label, *(gap(name, other) for other in against), f"{seeds[name]:,}", fate(name)]
        )
    first, *others = against
    headers = [f"{metric.label} against {first}", *(f"Against {other}" for other in others)]
    note = "Each pair is compared on the seeds that both ran. ± allows for looking again and again."
    return Table(["Policy", *headers, "Seeds", "Outcome"], rows, "The race", note)


def _control_table(results: Results, cut: LoopCut) -> Table:
    """Set each policy's gain and final audience with the loop cut beside those with the loop."""
    metric, rows = metric_in(results.scenario, results.goal.metric), list[Row]()
    for name in cut.summary["policies"]:
        gains = (_gain(runs, name, metric) for runs in (cut, results))
        users = (number(runs.mean(name, "final_daily_users") or 0) for runs in (cut, results))
        rows.append([name, *gains, *users])
    return Table(
        ["Policy", f"{metric.label}, loop cut", "With loop", "Final users, loop cut", "With loop"],
        rows,
        note="The growth loop is an assumption. With it cut, arrivals stay as on day 0.",
    )


def _full_table(results: Results, metrics: list[MetricSpec]) -> Table:
    """Return a column for each policy, with each metric's value and then its difference."""
    scenario, baseline = results.scenario, results.scenario.baseline_name
    labels, rows = _labels(results), list[Row]()
    for metric in metrics:
        better, values, gaps = _improvements(results, metric), [], []
        for name in labels:
            estimate = results.estimate(name, metric.name)
            gap = estimate["vs_baseline"]
            has_gap = name != baseline and gap["mean"] is not None
            values.append(number(estimate["mean"], metric.unit))
            gaps.append(marked(plus_minus(gap, metric.unit) if has_gap else "", better[name]))
        rows.append([metric.label, *values])
        if any(cell.text for cell in gaps):
            rows.append(["", *gaps])
    notes = [wording.scope(scenario)]
    if len(labels) > 1:
        paired = ", paired by seed, ± its 95% interval" if scenario.seeds > 1 else ""
        notes.append(f"Under each value is its difference from {baseline}{paired}.")
        notes.append("Shares differ in percentage points.")
    return Table(["Metric", *labels.values()], rows, note=_note(results, notes))


def _gain(runs: Measurements, name: str, metric: MetricSpec) -> str:
    """Format a policy's difference from the baseline. The baseline's own is left blank."""
    if name == (baseline := runs.scenario.baseline_name):
        return ""
    gap = widened(runs.estimate(name, metric.name)["vs_baseline"], runs.scenario.seeds, runs.looks)
    return Gain(gap, runs.mean(baseline, metric.name)).text(metric.unit)


def _improvements(results: Results, metric: MetricSpec) -> dict[str, int]:
    """Return 1 for each policy that is clearly better than the baseline, and -1 if worse."""
    better = metric.sign
    if metric.name == results.goal.metric:
        better = results.goal.sign
    elif metric.name == "regret" and results.scenario.diverging():
        better = 0  # Regret cannot rank policies whose worlds have diverged.
    return {name: sign * better for name, sign in results.signs(metric.name).items()}


def _labels(results: Results) -> dict[str, str]:
    """Return policies' labels in a table's order: the baseline, rivals, then starred references."""
    scenario, rivals = results.scenario, results.scenario.rivals
    order = sorted(scenario.policies, key=lambda n: (n != scenario.baseline_name, n not in rivals))
    return {name: name if name in rivals else f"{name}\u00a0*" for name in order}


def _note(results: Results, sentences: list[str]) -> str:
    """Join the sentences under a table, and explain the star if any policy has one."""
    if len(results.scenario.rivals) < len(results.scenario.policies):
        sentences = [*sentences, "*\u00a0A reference, which starts earlier."]
    return " ".join(sentences)
