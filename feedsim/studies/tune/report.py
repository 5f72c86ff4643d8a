"""A comparison's report, and what tuning did to each policy."""

from collections.abc import Iterator
from dataclasses import replace

from feedsim.report.blocks import Block, Code, Heading, Picture, Row, Table, Text, marked
from feedsim.report.report import Report
from feedsim.report.wording import counted, listed, value_text
from feedsim.scenario.keys import split_key
from feedsim.statistics import clear_sign, estimate
from feedsim.studies.compare import report as comparison
from feedsim.studies.compare.tables import gain_text
from feedsim.studies.compare.verdict import price, than_baseline, verdict
from feedsim.studies.tune.result import Move, PolicyTuning, SettingFindings, TuneResults

_MOST_EDGES = 3


def report(results: TuneResults) -> Report:
    plain, tuning = comparison.report(results), results.tuning

    def pictures() -> Iterator[Picture]:
        from feedsim.studies.tune.figure import figure

        others = iter(plain.pictures())
        yield next(others)
        yield Picture("tuning", figure(results))
        yield from others

    scope = (
        f"Each tuned policy had {counted(tuning['trials'], 'trial')} on "
        f"{counted(len(tuning['seeds']), 'seed')}. The numbers are from other seeds."
    )
    if untouched := [name for name in results.scenario.rivals if name not in tuning["policies"]]:
        scope += f" Not tuned, being fixed or without settings: {listed(untouched)}."
    return replace(
        plain,
        scope=scope,
        answer=[*plain.answer, _settings(results)],
        verdict=[*_verdict(results), *_warnings(results)],
        pictures=pictures,
        details=[*_details(results), *plain.details],
    )


def _verdict(results: TuneResults) -> list[str]:
    """A comparison's. But the baseline that the reader knows is the one as written."""
    lines, baseline = verdict(results), results.scenario.baseline_name
    written, contenders = results.tuning["baseline_as_written"], results.decision["contenders"]
    if not (written and contenders):
        return lines
    policies = {
        name: {
            m: estimate(own["values"], written.get(m) or [None] * len(own["values"]))
            for m, own in metrics.items()
        }
        for name, metrics in results.summary["policies"].items()
    }
    best, before = contenders[0], f"{baseline} as written"
    policies[before] = {m: estimate(values, values) for m, values in written.items()}
    against = replace(results, summary=results.summary | {"policies": policies})
    gain = than_baseline(against, best, results.goal.metric, before)
    change = " ".join([f"{gain}.", *price(against, before)])
    if best == baseline:
        goal = results.goal
        gains = clear_sign(policies[best][goal.metric]["vs_baseline"]) == goal.sign
        if not (gains or goal.broken(policies[before])):
            return [
                f"Tuning did not clearly improve {baseline}: it has {change}",
                lines[0].replace(f"Keep {best}", f"Keep {best}, tuned or not", 1),
                *lines[1:],
            ]
        return [
            f"Retune {baseline}, for {change}",
            lines[0].replace(f"Keep {best}", f"Keep the tuned {best}"),
            *lines[1:],
        ]
    return [lines[0], f"That is the tuned {baseline}. {best} has {change}", *lines[1:]]


def _settings(results: TuneResults) -> Table:
    rows: list[Row] = []
    for name, policy in results.tuning["policies"].items():
        for key, found in policy["settings"].items():
            first = key == next(iter(policy["settings"]))
            moves = [move for move in found["moves"] if move["change"]["mean"] is not None]
            most = max(moves, key=lambda move: abs(move["change"]["mean"] or 0), default=None)
            chosen = _value(found["chosen"]) + " (edge)" * bool(found["edge"])
            effect = _change(results, name, most) if most else Text("")
            rows.append([name * first, key, _value(found["written"]), chosen, effect])
    note = (
        f"Matters: the largest change in {results.goal.metric} when that setting alone goes to an "
        "end of its range, ± its 95% interval."
    )
    return Table(["Policy", "Setting", "Was", "Tuned", "Matters"], rows, "", note, text_columns=2)


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "absent" if value is None else value_text(value)


def _change(results: TuneResults, name: str, move: Move) -> Text:
    text = gain_text(results, results.goal.metric, move["change"], against=name)
    return marked(text, move["sign"] * results.goal.sign)


def _warnings(results: TuneResults) -> Iterator[str]:
    policies, edges = results.tuning["policies"], list[tuple[str, str, SettingFindings]]()
    for name, policy in policies.items():
        edges += [(name, key, found) for key, found in policy["settings"].items() if found["edge"]]
    if edges:
        named = [f"{name}'s {key} ({found['edge']})" for name, key, found in edges[:_MOST_EDGES]]
        named += [f"{len(edges) - _MOST_EDGES} more"] * (len(edges) > _MOST_EDGES)
        yield f"On the edge of its range: {listed(named)}. A wider --range may do better."
    beaten = [name for name, policy in policies.items() if _is_beaten(policy, results.goal.sign)]
    if beaten:
        yield f"On the fresh seeds, other settings did better for {listed(beaten)}. Add --trials."
    tuned = [["policies", n, *split_key(key)] for n in policies for key in policies[n]["settings"]]
    for change in results.scenario.changes:
        if split_key(change.key) in tuned:
            yield f"A change sets {change.key} on day {change.day}: it was tuned only until then."
    for name, policy in policies.items():
        if failed := sum(bool(trial["error"]) for trial in policy["trials"]):
            yield f"{failed} of {name}'s trials failed. The report has the causes."


def _is_beaten(policy: PolicyTuning, better: int) -> bool:
    moves = [move for found in policy["settings"].values() for move in found["moves"]]
    return any(m["within_limits"] and m["sign"] == better for m in [policy["as_written"], *moves])


def _details(results: TuneResults) -> Iterator[Block]:
    policies, rows = results.tuning["policies"], list[Row]()
    for name, policy in policies.items():
        rows += [[]] * bool(rows)
        rows.append([name, "all, as written", "", _change(results, name, policy["as_written"])])
        rows += [
            [name, key, _value(move["value"]), _change(results, name, move)]
            for key, found in policy["settings"].items()
            for move in found["moves"]
        ]
    yield Heading("What each setting does")
    note = "Each row moves one setting of the tuned policy, and is measured on the fresh seeds."
    yield Table(["Policy", "Setting", "Moved to", "Change"], rows, "", note, text_columns=3)
    for name, policy in policies.items():
        if (count := len(policy["trials"])) < results.tuning["trials"]:
            yield Text(f"The ranges of {name} hold only {count} different trials.")
        for number, trial in enumerate(policy["trials"], 1):
            if trial["error"]:
                yield Code(f"{name}, trial {number}: {value_text(trial['values'])}", trial["error"])
