"""Offline estimates, as a report."""

from feedsim.api.reports import MISSING, Report, Table, Text, number, remarks
from feedsim.api.simulation import RateEstimate
from feedsim.data.evaluate.result import Evaluation


def report(evaluation: Evaluation) -> Report:
    found = evaluation.estimates
    rows = [_row("IPS", found.ips), _row("SNIPS", found.snips)]
    rows += [[], ["Rows used, as logged", number(evaluation.logged_ctr, "share"), ""]]
    table = Table(["Estimate", "CTR", "95% interval"], rows, "The target's click rate")
    clustered = (
        "" if found.no_interval else f" Intervals are clustered by {evaluation.clustered_by}."
    )
    size = Text(
        f"Effective sample size: {found.effective_sample_size:,.0f} of {found.impressions:,} "
        f"impressions, and {found.effective_clicks:,.0f} of {found.clicks:,} clicks. The weights "
        f"average {found.mean_weight.mean:.2f}.{clustered}"
    )
    return Report(answer=[table, size, *remarks(evaluation.warnings, evaluation.notes)])


def _row(name: str, estimate: RateEstimate) -> list[str]:
    mean, low, high = (number(x, "share") for x in (estimate.mean, estimate.low, estimate.high))
    return [name, mean, MISSING if estimate.low is None else f"{low} to {high}"]
