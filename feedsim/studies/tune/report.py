"""A tuning's report: that of a comparison, with what tuning did to each policy."""

from collections.abc import Iterator
from dataclasses import replace

from feedsim.report.blocks import Block, Code, Heading, Picture, Row, Table, Text, marked
from feedsim.report.report import Report
from feedsim.report.wording import abridged, counted, listed, value_text
from feedsim.scenario.keys import split_key
from feedsim.studies.compare import report as comparison
from feedsim.studies.compare.verdict import difference, verdict
from feedsim.studies.price import price
from feedsim.studies.tune.result import Move, PolicyTuning, TuneResults
from feedsim.studies.verdict import Gain, in_words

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
        answer=[*plain.answer, _settings_table(results)],
        verdict=[*_verdict(results), *(_warnings(results) if results.goal.may_recommend else ())],
        pictures=pictures,
        details=[*_details(results), *plain.details],
    )


def _verdict(results: TuneResults) -> list[str]:
    """Return a comparison's verdict, but say which baseline it means: as written, or tuned."""
    (answer, *rest), decision, goal = verdict(results), results.decision, results.goal
    baseline, retuning = results.scenario.baseline_name, results.retuning
    if not (retuning and goal.may_recommend):
        return [answer, *rest]
    if retuning["outcome"] != "change":
        return [answer, f"Plain {baseline} is the tuned one, and the table's baseline.", *rest]
    written = results.against_written(results.contest)

    def gain(name: str, picked_from: int = 1) -> str:
        size = difference(goal, written, name, goal.metric, picked_from)
        return " ".join(
            [f"{size} than {written.baseline}.", *price(goal, results.scenario, written, name)]
        )

    if decision["outcome"] == "change" and (chosen := decision["recommended"]):
        against = f"{chosen} has {gain(chosen, decision['picked_from'])}"
        return [answer, f"That is the tuned {baseline}. {against}", *rest]
    breaks_limit = retuning["outside_limits"]
    reason = "since it breaks a limit as written. That gives" if breaks_limit else "for"
    return [f"Retune {baseline}, {reason} {gain(baseline)}", f"With that done: {answer}", *rest]


def _warnings(results: TuneResults) -> Iterator[str]:
    """Yield the reasons to think that a policy is not at its best."""
    policies, better = results.tuning["policies"], results.goal.sign
    settings = [(name, *item) for name in policies for item in policies[name]["settings"].items()]
    changed = {name for name, _, setting in settings if setting["chosen"] != setting["written"]}
    within = " and within the limits" if results.goal.limits else ""
    if kept := [name for name in policies if name not in changed]:
        names = abridged(kept, "and")
        yield f"Kept as written, since no trial was clearly better{within}: {names}."
    if edges := [f"{name}'s {key} ({s['edge']})" for name, key, s in settings if s["edge"]]:
        if len(edges) > _MOST_EDGES:
            edges[_MOST_EDGES:] = [f"{len(edges) - _MOST_EDGES} more"]
        yield f"On the edge of its range: {listed(edges)}. A wider --range may do better."
    if beaten := [name for name, policy in policies.items() if _is_beaten(policy, better)]:
        advice = "Add --trials or --seeds."
        yield f"On the fresh seeds, other settings did better for {listed(beaten)}. {advice}"
    for name, policy in policies.items():
        if policy.get("excludes_written") and policy["as_written"]["sign"] == better:
            yield f"{name} does clearly better as written, but its ranges leave that out."
    tuned = [["policies", name, *split_key(key)] for name, key, _ in settings]
    for change in results.scenario.changes:
        if split_key(change.key) in tuned:
            yield f"A change sets {change.key} on day {change.day}: it was tuned only until then."
    for name, policy in policies.items():
        if failed := sum(bool(trial["error"]) for trial in policy["trials"]):
            yield f"{failed} of {name}'s trials failed. The report has the causes."


def _is_beaten(policy: PolicyTuning, better: int) -> bool:
    """Return whether a probe within the ranges and limits clearly beat the chosen settings."""
    moves = [move for setting in policy["settings"].values() for move in setting["moves"]]
    if not policy.get("excludes_written"):
        moves.append(policy["as_written"])
    return any(move["within_limits"] and move["sign"] == better for move in moves)


def _settings_table(results: TuneResults) -> Table:
    """Return a row for each setting: its old and new values, and how much it matters."""
    rows: list[Row] = []
    for name, policy in results.tuning["policies"].items():
        for index, (key, setting) in enumerate(policy["settings"].items()):
            moves = [move for move in setting["moves"] if move["change"]["mean"] is not None]
            largest = max(moves, key=lambda move: abs(move["change"]["mean"] or 0), default=None)
            chosen = _value(setting["chosen"]) + (" (edge)" if setting["edge"] else "")
            effect = _effect(results, name, largest) if largest else Text("")
            rows.append(["" if index else name, key, _value(setting["written"]), chosen, effect])
    note = (
        f"Matters: the largest change in {results.goal.metric} when that setting alone goes to an "
        "end of its range, ± its 95% interval."
    )
    return Table(["Policy", "Setting", "Was", "Tuned", "Matters"], rows, "", note, text_columns=2)


def _details(results: TuneResults) -> Iterator[Block]:
    """Yield the table of every probe, and then notes on each policy's trials."""
    policies, rows = results.tuning["policies"], list[Row]()
    for name, policy in policies.items():
        if rows:
            rows.append([])  # An empty row sets the policies apart.
        rows.append([name, "all, as written", "", _effect(results, name, policy["as_written"])])
        for key, setting in policy["settings"].items():
            for move in setting["moves"]:
                rows.append([name, key, _value(move["value"]), _effect(results, name, move)])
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


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "absent" if value is None else value_text(value)


def _effect(results: TuneResults, name: str, move: Move) -> Text:
    """Format a move's change in the objective, marked as good or bad if it is clear."""
    goal = results.goal
    gain = Gain(move["change"], results.mean(name, goal.metric))
    return marked(gain.text(goal.units[goal.metric]), move["sign"] * goal.sign)
