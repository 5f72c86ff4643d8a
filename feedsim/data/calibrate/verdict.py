"""The baseline's check in words, for the terminal and the scenario alike."""

from feedsim.api.reports import in_a_sentence, listed, number
from feedsim.data.calibrate.candidates import describe
from feedsim.data.calibrate.footprint import STATISTICS
from feedsim.data.calibrate.result import Baseline, Calibration

HEADERS = ["Statistic", "Your log", "Baseline", "Allowed", "Match"]


def scope(baseline: Baseline) -> str:
    return f"The baseline on {baseline.seeds} fresh seeds, against {baseline.period}"


def rows(baseline: Baseline) -> list[list[str]]:
    found = []
    for name, check in baseline.checks.items():
        label, unit, *_ = STATISTICS[name]
        log, simulated, low, high = (
            number(value, unit) for value in (check.log, check.simulated, check.low, check.high)
        )
        found.append([label, log, simulated, f"{low} to {high}", "yes" if check.matches else "NO"])
    return found


def headline(baseline: Baseline, name: str) -> str:
    policy = in_a_sentence(describe(baseline.policy))
    if not baseline.checks:
        return f'No baseline was fitted. "{name}" {policy}'
    if not baseline.matches and baseline.is_given:
        return f'Your baseline does not match your log. "{name}" {policy}'
    if not baseline.matches:
        return f'No baseline matches your log. The nearest, "{name}", {policy}'
    what = "your log's CTR" if len(baseline.checks) == 1 else "your log"
    return f'The baseline "{name}" matches {what}. It {policy}'


def caveat(calibration: Calibration) -> str:
    """What a reader of the scenario's results must be told; nothing after a full match."""
    if not (baseline := calibration.baseline):
        return ""
    if not baseline.checks:
        return "No baseline was fitted to the log, so the gains here do not apply to that feed."
    if not baseline.matches:
        misses = [
            f"{in_a_sentence(label)} {simulated} against the log's {log}"
            for (label, log, simulated, *_), check in zip(
                rows(baseline), baseline.checks.values(), strict=True
            )
            if not check.matches
        ]
        return (
            "No baseline matches the log, so the gains in this scenario do not apply to that "
            f"feed. The nearest has {listed(misses[:2])}."
        )
    if baseline.check_scale > 1:
        return (
            f"The baseline was checked only in a feed {baseline.check_scale:,g} times smaller "
            "than the log's, so the gains in this scenario may not apply to the real one."
        )
    if len(baseline.checks) == 1:
        return (
            "Only the baseline's CTR could be checked against the log. Very different rankers "
            "have the same CTR, so the gains in this scenario may not apply to that feed."
        )
    mean = calibration.findings.values["items.ctr.mean"]
    if mean.basis == "assumed" and not mean.is_given:
        return (
            "The baseline matches the log, but in a world whose CTRs are assumed, so the gains in "
            "this scenario may not apply to that feed. See how they vary with feedsim sweep."
        )
    policy = baseline.policy
    forgets = policy.keys() & {"memory_days", "freshness_days"}
    if policy.get("counts") == "lifetime" and not (forgets or baseline.is_given):
        return (
            "The baseline ignores age. A ranker with a short memory leaves much the same log, and "
            "has far less to gain. If yours forgets, calibrate again and name it with --baseline."
        )
    return ""


def notes(baseline: Baseline) -> list[str]:
    found = []
    for why in dict.fromkeys(baseline.unchecked.values()):
        names = [name for name, reason in baseline.unchecked.items() if reason == why]
        labels = [in_a_sentence(STATISTICS[name].label) for name in names]
        found.append(f"Not checked, since {why}: {listed(labels)}.")
    if baseline.search_scale > 1:
        size = "at full size" if baseline.check_scale == 1 else f"at 1 in {baseline.check_scale:,g}"
        found.append(
            f"To bound the work, the baseline was chosen at 1 in {baseline.search_scale:,g} of "
            f"the feed's size, and checked {size}. A ranker has less to choose from in a smaller "
            "feed, so a match can be missed. Raise --effort to simulate more."
        )
    if baseline.checks and not baseline.matches:
        found.append(
            "Either your ranker is unlike those tried, as a personalised one is, or an assumed "
            "setting is wrong. Give those that you know with --set."
        )
    return found
