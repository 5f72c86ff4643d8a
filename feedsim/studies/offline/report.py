"""The offline part of a comparison's report: what random traffic costs, and what it buys."""

from collections.abc import Collection, Mapping

from feedsim.report.blocks import Row, Table, Text
from feedsim.report.wording import MISSING, counted, number, per_cent
from feedsim.results.result import Result
from feedsim.studies.offline import shadow
from feedsim.studies.offline.shadow import METHODS, Accuracy, LogReport, TargetReport

LABELS = {"replay": "Replay", "item_rates": "Item rates"}
LABELS |= {method: method.upper() for method in shadow.RANDOM_SLICE_METHODS}
_WEIGHTED_METHODS = "ips", "snips", "dr"
"""The methods that owe their fairness to random traffic. DM keeps its model's bias."""


def logs(results: Result) -> Mapping[str, LogReport]:
    section: Mapping[str, LogReport] = results.summary["offline"]
    return section


def targets(results: Result) -> list[str]:
    return list(next(iter(logs(results).values()))["targets"])


def methods(results: Result) -> list[str]:
    """Return the methods that these results hold. Those of older versions lack DM and DR."""
    saved = next(iter(logs(results).values()))["targets"][targets(results)[0]]["estimates"]
    return [method for method in METHODS if method in saved]


def tables(results: Result) -> list[Table]:
    return [_estimates(results), _costs(results)]


def _costs(results: Result) -> Table:
    baseline = results.scenario.baseline_name
    rows = [
        [
            name,
            number(log["random_share"], "share"),
            number(log["direct_cost"]["mean"], "share"),
            MISSING if name == baseline else per_cent(log["clicks_change"]),
        ]
        for name, log in logs(results).items()
    ]
    return Table(
        ["Log", "Random requests", "Direct cost", f"Clicks against {baseline}"],
        rows,
        "What random traffic costs",
        "The direct cost is the share of clicks lost on the random requests. The last column also "
        "counts what the ranker learns from them.",
    )


def _estimates(results: Result) -> Table:
    rows: list[Row] = []
    shown = methods(results)[::-1]  # The method to trust comes first, so that a phone shows it.
    for target in targets(results):
        rows += [[], [Text(target, "strong"), *[""] * (len(shown) + 1)]]
        for name, log in logs(results).items():
            report = log["targets"][target]
            cells = [_cell(report["estimates"][method]) for method in shown]
            rows.append([f"  {name}", number(report["truth"]["mean"], "share"), *cells])
    note = (
        "The truth is the target's CTR on the logged requests. In brackets: how far one log's "
        "estimate is off, as a share of the truth (root mean square over seeds). Replay and item "
        "rates read the whole log; the others read its random slice."
    )
    if "dm" in shown:
        note += " DM trusts a click model of items and positions, and DR corrects it by weighting."
    title = "What it buys: each target's CTR, estimated from each log"
    headers = ["Target and log", "Truth", *(LABELS[method] for method in shown)]
    return Table(headers, rows[1:], title, note)


def _cell(accuracy: Accuracy) -> str:
    error = accuracy["error"]
    return number(accuracy["mean"], "share") + ("" if error is None else f" ({error:.0%})")


def verdict(results: Result) -> list[str]:
    """Return how to judge a policy from the log with the most random traffic, and at what cost."""
    name, log = max(logs(results).items(), key=lambda entry: entry[1]["random_share"] or 0)
    if not log["random_share"]:
        return ["No log has random traffic. Give a policy random_traffic = 0.05 to try IPS."]
    sentences = [
        f"For {target}, estimates from the whole log are off by {whole}, and weighted ones from "
        f"its random slice by {random}."
        for target, report in log["targets"].items()
        if (whole := _error_range(report, shadow.WHOLE_LOG_METHODS))
        and (random := _error_range(report, _WEIGHTED_METHODS))
    ]
    tried = [
        r["estimates"]["ips"] for log in logs(results).values() for r in log["targets"].values()
    ]
    made = sum(value is not None for accuracy in tried for value in accuracy["values"])
    given, held = (sum(a["intervals"] for a in tried), sum(a["covered"] for a in tried))
    sentences.append(
        f"Of all {made} IPS estimates, {given} had enough clicks for a 95% interval"
        + (f", and {held} of those held the truth." if given else ".")
    )
    return [_advice(results, name), f"The price: {_cost(name, log)}", *sentences]


def _advice(results: Result, name: str) -> str:
    """Set the fair method's worst error over the targets against the best of the other methods'.

    The fair method is fixed beforehand, since picking it by its error would favour a lucky one.
    """
    fair, seeds = "dr" if "dr" in methods(results) else "snips", results.scenario.seeds
    reports, worst = logs(results)[name]["targets"].values(), {}
    for method in fair, *shadow.WHOLE_LOG_METHODS:
        errors = [report["estimates"][method]["error"] for report in reports]
        if None not in errors:
            worst[method] = max(error or 0 for error in errors)
    if (error := worst.pop(fair, None)) is None:
        return f"Serve more requests at random: {name} has too few to judge every target."
    advice = f"Judge a policy by {LABELS[fair]}, on the random slice of {name}."
    size = f"Over {counted(seeds, 'seed')}, {LABELS[fair]}'s typical error is at most {error:.0%}"
    if not worst:
        return f"{advice} {size}."
    if error >= (least := min(worst.values())):
        advice = f"The random slice of {name} is too small to help."
    return f"{advice} {size}, against {least:.0%} for the best method that reads the whole log."


def _cost(name: str, log: LogReport) -> str:
    served = f"{name} serves {number(log['random_share'], 'share')} of requests at random"
    if (cost := log["direct_cost"]["mean"]) is None:
        return f"{served}."
    effect = "cost" if cost >= 0 else "gain"
    return f"{served}, at a direct {effect} of {number(abs(cost), 'share')} of its clicks."


def _error_range(report: TargetReport, methods: Collection[str]) -> str:
    """Return these methods' errors as "3% to 8%", or "" if they have none."""
    found = (accuracy["error"] for name, accuracy in report["estimates"].items() if name in methods)
    errors = sorted(error for error in found if error is not None)
    return " to ".join(dict.fromkeys(f"{error:.0%}" for error in errors[:1] + errors[-1:]))
