"""A comparison's report, and what tuning did to each policy."""

from collections.abc import Iterator
from dataclasses import replace

from feedsim.report.blocks import Block, Code, Heading, Picture, Row, Table, Text, marked
from feedsim.report.report import Report
from feedsim.report.wording import counted, few, listed, value_text
from feedsim.scenario.keys import split_key
from feedsim.studies.compare import report as comparison
from feedsim.studies.compare.tables import gain_text
from feedsim.studies.compare.verdict import difference, price, verdict
from feedsim.studies.tune.result import Move, PolicyTuning, SettingFindings, TuneResults
from feedsim.studies.verdict import in_words

_MOST_EDGES = 3


def report(results: TuneResults) -> Report:
    plain, tuning = comparison.report(results), results.tuning

    def pictures() -> Iterator[Picture]:
        from feedsim.studies.tune.figures import figure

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
        verdict=[*_verdict(results), *(_warnings(results) if results.goal.may_recommend else ())],
        pictures=pictures,
        details=[*_details(results), *plain.details],
    )


def _verdict(results: TuneResults) -> list[str]:
    """Return a comparison's verdict, but say which baseline it means: as written, or tuned."""
    (answer, *rest), decision, goal = verdict(results), results.decision, results.goal
    written, retuning = results.against_written, results.retuning
    baseline = results.scenario.baseline_name
    if not (written and retuning and goal.may_recommend):
        return [answer, *rest]
    if retuning["outcome"] != "change":
        return [answer, f"Plain {baseline} is the tuned one, and the table's baseline.", *rest]

    def change(name: str, picked_from: int = 1) -> str:
        gain = difference(goal, written, name, goal.metric, picked_from)
        return " ".join([f"{gain} than {written.baseline}.", *price(results, written, name)])

    if decision["outcome"] == "change" and (chosen := decision["recommended"]):
        against = f"{chosen} has {change(chosen, decision['picked_from'])}"
        return [answer, f"That is the tuned {baseline}. {against}", *rest]
    reason = (
        "since it breaks a limit as written. That gives" if retuning["outside_limits"] else "for"
    )
    return [f"Retune {baseline}, {reason} {change(baseline)}", f"With that done: {answer}", *rest]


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
    within = " and within the limits" if results.goal.limits else ""
    if kept := [name for name, policy in policies.items() if _is_as_written(policy)]:
        yield f"Kept as written, since no trial was clearly better{within}: {few(kept, 'and')}."
    if edges:
        named = [f"{name}'s {key} ({found['edge']})" for name, key, found in edges[:_MOST_EDGES]]
        named += [f"{len(edges) - _MOST_EDGES} more"] * (len(edges) > _MOST_EDGES)
        yield f"On the edge of its range: {listed(named)}. A wider --range may do better."
    for_better = results.goal.sign
    if beaten := [name for name, policy in policies.items() if _is_beaten(policy, for_better)]:
        yield (
            f"On the fresh seeds, other settings did better for {listed(beaten)}. "
            "Add --trials or --seeds."
        )
    for name, policy in policies.items():
        if policy.get("excludes_written") and policy["as_written"]["sign"] == for_better:
            yield f"{name} does clearly better as written, but its ranges leave that out."
    tuned = [["policies", n, *split_key(key)] for n in policies for key in policies[n]["settings"]]
    for change in results.scenario.changes:
        if split_key(change.key) in tuned:
            yield f"A change sets {change.key} on day {change.day}: it was tuned only until then."
    for name, policy in policies.items():
        if failed := sum(bool(trial["error"]) for trial in policy["trials"]):
            yield f"{failed} of {name}'s trials failed. The report has the causes."


def _is_as_written(policy: PolicyTuning) -> bool:
    return all(found["chosen"] == found["written"] for found in policy["settings"].values())


def _is_beaten(policy: PolicyTuning, better: int) -> bool:
    moves = [move for found in policy["settings"].values() for move in found["moves"]]
    moves += [] if policy.get("excludes_written") else [policy["as_written"]]
    return any(move["within_limits"] and move["sign"] == better for move in moves)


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
        if final := policy.get("final"):
            outcome = in_words(final, results.goal)[0]
            yield Text(f"For {name}, on {counted(final['seeds'], 'seed')} of their own: {outcome}")
        if (count := len(policy["trials"])) < results.tuning["trials"]:
            yield Text(f"The ranges of {name} hold only {count} different trials.")
        for number, trial in enumerate(policy["trials"], 1):
            if trial["error"]:
                yield Code(f"{name}, trial {number}: {value_text(trial['values'])}", trial["error"])
