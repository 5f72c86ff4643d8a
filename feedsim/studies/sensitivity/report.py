"""The report of a sensitivity study."""

from collections.abc import Iterator

from feedsim.report import wording
from feedsim.report.blocks import Block, Code, Heading, Picture, Row, Table, Text, marked
from feedsim.report.report import Report
from feedsim.report.wording import MISSING, value_text
from feedsim.scenario.keys import OFF
from feedsim.statistics import clear_sign
from feedsim.studies.sensitivity.analysis import as_interval
from feedsim.studies.sensitivity.result import Sensitivity
from feedsim.studies.sensitivity.verdict import in_plain_words, signed, usual_misses, verdict
from feedsim.studies.verdict import LIMIT_NOTES, limit_marks


def report(result: Sensitivity) -> Report:
    """Return the report. Matplotlib is loaded only when its figures are asked for."""

    def pictures() -> Iterator[Picture]:
        from feedsim.studies.sensitivity import figures

        if result.decision["candidate"]:
            yield Picture("gains", figures.gains(result))
            yield Picture("hangs_on", figures.hangs_on(result))

    return Report(
        wording.title(result.scenario),
        answer=[_gains_table(result)] if result.decision["candidate"] else [],
        verdict=verdict(result),
        pictures=pictures,
        details=list(_details(result)),
        scenario=result.scenario,
        departures="Each world has values of its own for the uncertain settings, listed below.",
    )


def _gains_table(result: Sensitivity) -> Table:
    goal, decision, rows, marks_used = result.goal, result.decision, list[Row](), set[str]()
    for name in result.changes:
        findings = result.summary["policies"][name]
        marks = set(limit_marks(goal, decision["limits"].get(name, [])).values())
        marks_used |= marks
        is_chosen = name == decision["recommended"]
        label = Text(min(marks, default="") + name, "strong" if is_chosen else "")
        if (gain := findings["gain"])["median"] is None:
            rows.append([label, MISSING, MISSING, MISSING])
            continue
        sign = goal.sign * clear_sign(as_interval(gain))
        ends = marked(f"{signed(gain['low'])} to {signed(gain['high'])}", sign)
        rows.append([label, ends, signed(gain["median"]), f"{findings['loses_in']:.0%} of worlds"])
    scenario, period = result.scenario, wording.period(result.scenario)
    if {"days", "requests", "switch_day"} & {key for w in result.worlds for key in w["values"]}:
        period = "each world's own period"
    oracles = [name for name in result.changes if scenario.is_oracle(name)]
    notes = [
        f"The change in {goal.labels[goal.metric]} against {decision['baseline']}, over "
        f"{period}. A range holds nine worlds in ten"
        + (", and is widened for the model's own error." if scenario.log else "."),
        *(f"{name} reads the truth, so it is only a bound." for name in oracles),
        *(note for mark, note in LIMIT_NOTES.items() if mark in marks_used),
    ]
    return Table(["Policy", "Range", "Median", "Loses in"], rows, note=" ".join(notes))


def _details(result: Sensitivity) -> Iterator[Block]:
    scenario = result.scenario
    shares = {each["key"]: f"{each['share']:.0%}" for each in result.summary["hangs_on"]}
    rows: list[Row] = []
    for key, asked in (scenario.uncertain or {}).items():
        if asked == OFF:
            continue
        values = asked.replace("..", " to ") if isinstance(asked, str) else _options(asked)
        name = wording.capitalised(in_plain_words(scenario, key))
        rows.append([name, key, values, shares.get(key, "")])
    yield Heading("What was varied")
    note = "The last column is the share of the gain's variance that a key clearly explains."
    yield Table(["Unknown", "Key", "Values", "Explains"], rows, note=note, text_columns=3)
    if misses := [[label, f"{count:,}"] for label, count in usual_misses(result)]:
        yield Heading("Why worlds did not count")
        yield Table(["Unlike the log in", "Worlds"], misses)
    if conflict := result.summary.get("conflict"):
        yield Heading("Why worlds were skipped")
        yield Code("The first clash between drawn values", conflict)


def _options(values: list[object]) -> str:
    return "; ".join(
        f"option {number}: {value_text(value)}" if isinstance(value, dict) else value_text(value)
        for number, value in enumerate(values, 1)
    )
