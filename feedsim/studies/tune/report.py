"""A tuning's report: that of a comparison, with what tuning did to each policy."""

from collections.abc import Iterator
from dataclasses import replace

from feedsim.report.blocks import Block, Code, Heading, Picture, Row, Table, Text, marked
from feedsim.report.labels import policy_setting, setting_label, setting_value
from feedsim.report.report import Report
from feedsim.report.wording import abridged, counted, listed, value_text
from feedsim.scenario.keys import join_key, split_key
from feedsim.studies.compare import report as comparison
from feedsim.studies.compare.verdict import difference, verdict
from feedsim.studies.price import price
from feedsim.studies.tune.result import Move, PolicyTuning, SettingFindings, TuneResults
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
        verdict=_verdict(results),
        to_apply={
            name: {f"{join_key(['policies', name])}.{key}": s["chosen"] for key, s in moved.items()}
            for name, moved in _moved(results).items()
        },
        pictures=pictures,
        details=[*_details(results), *plain.details],
    )


def _verdict(results: TuneResults) -> list[str]:
    """Return the answer, the settings that it rests on, any doubts, and last the next step."""
    answer, *rest = _answer(results)
    if not results.goal.may_recommend:
        return [answer, *rest]
    steps = [line for line in rest if line.startswith("Next: ")]
    reasons = [line for line in rest if line not in steps]
    return [answer, *reasons, *_new_settings(results), *_warnings(results), *steps]


def _moved(results: TuneResults) -> dict[str, dict[str, SettingFindings]]:
    """Return the settings that tuning changed, by policy, for the policies that have any."""
    moved = {
        name: {key: s for key, s in policy["settings"].items() if s["chosen"] != s["written"]}
        for name, policy in results.tuning["policies"].items()
    }
    return {name: settings for name, settings in moved.items() if settings}


def _new_settings(results: TuneResults) -> Iterator[str]:
    """Say what to set in the policies that the verdict speaks of. The table has the others."""
    moved, decision = _moved(results), results.decision
    named = decision["recommended"] or decision["candidate"], results.scenario.baseline_name
    for name in dict.fromkeys(named):
        if name in moved:
            clauses = [
                f"the {label(results, name, key)} to {setting_value(setting['chosen'])} "
                f"(it was {setting_value(setting['written'])})"
                for key, setting in moved[name].items()
            ]
            yield f"For {name}, tuning set {listed(clauses)}."


def label(results: TuneResults, policy: str, key: str) -> str:
    """Return the plain name of one of a policy's tuned settings."""
    return policy_setting(results.scenario.policies[policy], key)


def _answer(results: TuneResults) -> list[str]:
    """Return a comparison's verdict, but say which baseline it means: as written, or tuned."""
    (answer, *rest), decision, goal = verdict(results), results.decision, results.goal
    baseline, retuning = results.scenario.baseline_name, results.retuning
    if not (retuning and goal.may_recommend):
        return [answer, *rest]
    if retuning["outcome"] != "change":
        return [answer, *rest, f"The table compares with {baseline} as tuned, not as written."]
    written = results.retuned.against_written

    def gain(name: str, picked_from: int = 1) -> str:
        size = difference(goal, written, name, goal.metric, picked_from)
        losses = price(goal, results.scenario, written, name)
        return " ".join([f"{size} than {written.baseline}.", *losses])

    if decision["outcome"] == "change" and (chosen := decision["recommended"]):
        against = f"{chosen} has {gain(chosen, decision['picked_from'])}"
        return [answer, f"That is against {baseline} as tuned. {against}", *rest]
    breaks_limit = retuning["outside_limits"]
    reason = "since it breaks a limit as written. That gives" if breaks_limit else "for"
    return [f"Retune {baseline}, {reason} {gain(baseline)}", f"With that done: {answer}", *rest]


def _warnings(results: TuneResults) -> Iterator[str]:
    """Yield the reasons to think that a policy is not at its best."""
    policies, better = results.tuning["policies"], results.goal.sign
    settings = [(name, *item) for name in policies for item in policies[name]["settings"].items()]
    within = " and within the limits" if results.goal.limits else ""
    if kept := [name for name in policies if name not in _moved(results)]:
        names = abridged(kept, "and")
        yield f"Kept as written, since no trial was clearly better{within}: {names}."
    edges = [
        f"the {label(results, name, key)} of {name} ({setting['edge']} end)"
        for name, key, setting in settings
        if setting["edge"]
    ]
    if edges:
        if len(edges) > _MOST_EDGES:
            edges[_MOST_EDGES:] = [f"{len(edges) - _MOST_EDGES} more"]
        yield f"Tuned to the edge of its range: {listed(edges)}. A wider --range may do better."
    if beaten := [name for name, policy in policies.items() if _is_beaten(policy, better)]:
        advice = "Add --trials or --seeds."
        yield f"On the fresh seeds, other settings did better for {listed(beaten)}. {advice}"
    for name, policy in policies.items():
        if policy.get("excludes_written") and policy["as_written"]["sign"] == better:
            yield f"{name} does clearly better as written, but its ranges leave that out."
    tuned = [["policies", name, *split_key(key)] for name, key, _ in settings]
    for change in results.scenario.changes:
        if split_key(change.key) in tuned:
            what = setting_label(results.scenario, change.key)
            yield f"A change sets the {what} on day {change.day}: it was tuned only until then."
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
            written, chosen = setting_value(setting["written"]), setting_value(setting["chosen"])
            tuned = Text("the same", "quiet") if chosen == written else Text(chosen, "strong")
            effect = _effect(results, name, largest) if largest else Text("")
            rows.append(["" if index else name, label(results, name, key), written, tuned, effect])
    note = (
        f"At stake: the largest change in {results.goal.labels[results.goal.metric]} if that "
        "setting alone goes from its tuned value to an end of its range, ± its 95% interval."
    )
    headers = ["Policy", "Setting", "As written", "Tuned", "At stake"]
    return Table(headers, rows, "What tuning did", note, text_columns=2)


def _details(results: TuneResults) -> Iterator[Block]:
    """Yield the table of every probe, and then notes on each policy's trials."""
    policies, rows = results.tuning["policies"], list[Row]()
    for name, policy in policies.items():
        if rows:
            rows.append([])  # An empty row sets the policies apart.
        rows.append([name, "all, as written", "", _effect(results, name, policy["as_written"])])
        for key, setting in policy["settings"].items():
            for move in setting["moves"]:
                what, value = label(results, name, key), setting_value(move["value"])
                rows.append([name, what, value, _effect(results, name, move)])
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


def _effect(results: TuneResults, name: str, move: Move) -> Text:
    """Format a move's change in the objective, marked as good or bad if it is clear."""
    goal = results.goal
    gain = Gain(move["change"], results.mean(name, goal.metric))
    return marked(gain.text(goal.units[goal.metric]), move["sign"] * goal.sign)
