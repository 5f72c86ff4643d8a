"""Offline estimates, in the terminal."""

from feedsim.report.numbers import MISSING, number
from feedsim.report.terminal import Table, say, show
from feedsim.studies.evaluate.result import Estimate, Evaluation


def show_evaluation(evaluation: Evaluation) -> None:
    found = evaluation.estimates
    rows = [_row("IPS", found.ips), _row("SNIPS", found.snips)]
    rows += [[], ["Rows used, as logged", number(evaluation.logged_ctr, "share"), ""]]
    show(Table(["Estimate", "CTR", "95% interval"], rows, "The target's click rate"))
    say()
    clustered = (
        "" if found.no_interval else f" Intervals are clustered by {evaluation.clustered_by}."
    )
    say(
        f"Effective sample size: {found.effective_sample_size:,.0f} of {found.impressions:,} "
        f"impressions, and {found.effective_clicks:,.0f} of {found.clicks:,} clicks. The weights "
        f"average {found.mean_weight.mean:.2f}.{clustered}"
    )
    show_remarks(evaluation.warnings, evaluation.notes)


def show_remarks(warnings: list[str], notes: list[str], *, stderr: bool = False) -> None:
    for text, tone in [(f"Warning: {w}", "bad") for w in warnings] + [(n, "quiet") for n in notes]:
        say(stderr=stderr)
        say(text, tone, stderr=stderr)


def _row(name: str, estimate: Estimate) -> list[str]:
    mean, low, high = (number(x, "share") for x in (estimate.mean, estimate.low, estimate.high))
    return [name, mean, MISSING if estimate.low is None else f"{low} to {high}"]
