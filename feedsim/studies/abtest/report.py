"""The table of estimates, and what it comes to in words."""

from feedsim.report import wording
from feedsim.report.numbers import difference, direction, number
from feedsim.report.terminal import Cell, Table
from feedsim.studies.abtest.result import DESIGNS, MEASURES, AbResults, Effect, Reading

LABELS = {"user": "By user", "creator": "By creator", "both": "By both"}
TRUTH = "True launch"
NOT_MEASURED = "cannot measure"


def title(results: AbResults) -> str:
    return f"A/B tests of {results.summary['treatment']} against {results.summary['control']}"


def scope(results: AbResults) -> str:
    scenario, share = results.scenario, number(results.summary["treated_share"], "share")
    return f"{results.summary['title']}. {wording.scope(scenario)} Each test treats {share}."


def table(results: AbResults) -> Table:
    rows: list[list[str | Cell]] = []
    for metric, truth in results.truth.items():
        rows += [[]] if rows else []
        rows.append([Cell(MEASURES[metric].label, "strong"), "", ""])
        rows.append([f"  {TRUTH}", Cell(difference(truth), "strong"), ""])
        rows += [[f"  {LABELS[name]}", *_cells(results, name, metric)] for name in DESIGNS]
    note = "Each test is scaled up to the whole feed. Bias is its estimate less the truth."
    if results.scenario.seeds > 1:
        note += (
            " Brackets are 95% intervals over seeds. * marks a clear bias, though luck alone marks "
            "about one row in twenty."
        )
    return Table(["", "Treatment − control", "Bias"], rows, note=note)


def clearly_biased(results: AbResults, design: str, metric: str) -> bool:
    bias = results.reading(design, metric)["bias"]
    trusted = design == "user" or not results.summary.get("warning")
    return trusted and bias is not None and direction(bias) != 0


def _cells(results: AbResults, design: str, metric: str) -> list[str | Cell]:
    reading = results.reading(design, metric)
    if reading["estimate"] is None or (bias := reading["bias"]) is None:
        return [Cell(NOT_MEASURED, "quiet"), ""]
    clear = clearly_biased(results, design, metric)
    marked = "*" * clear + difference(bias)
    return [difference(reading["estimate"]), Cell(marked, "bad" if clear else "")]


def verdict(results: AbResults) -> list[str]:
    """The launch's effect on clicks, what each design makes of it, and what goes unmeasured."""
    truth, warning = results.truth["clicks"], results.summary.get("warning")
    found = [
        f"Split {LABELS[design].lower()}, a test {judgement(estimate, reading, truth)}."
        for design in (["user"] if warning else DESIGNS)
        if (estimate := (reading := results.reading(design, "clicks"))["estimate"])
    ]
    if results.scenario.seeds == 1:
        found = ["One seed cannot tell a bias from luck. Try --seeds 10."]
    return list(filter(None, [launch(results), " ".join(found), warning, *_gaps(results)]))


def launch(results: AbResults) -> str:
    truth, treatment = results.truth["clicks"], results.summary["treatment"]
    gap, base = truth["mean"] or 0, truth["control"]["mean"]
    if not any(truth["values"]):
        return f"Launching {treatment} changes no clicks, so any effect that a test finds is false."
    size = number(abs(gap) / base, "share") if base else number(abs(gap))
    change = f"{size} {'more' if gap > 0 else 'fewer'} clicks"
    if results.scenario.seeds > 1 and not direction(truth):
        return f"Launching {treatment} has no clear effect ({change}, within noise)."
    return f"Launching {treatment} brings {change}."


def judgement(estimate: Effect, reading: Reading, truth: Effect) -> str:
    """How a design's estimate stands to the truth, as the end of a sentence."""
    sign, real = direction(estimate), direction(truth)
    if reading["bias"] is None or not (bias := direction(reading["bias"])):
        if real and not sign:
            return "is too noisy to see the effect"
        return "shows no clear bias"
    if not real:
        return f"reads too {'high' if bias > 0 else 'low'}"
    if not sign:
        return "misses the effect"
    if sign != real:
        return "gets the sign wrong"
    ratio = (estimate["mean"] or 0) / (truth["mean"] or 1)
    if ratio > 1:
        return f"reports {number(ratio)} times the effect"
    return f"reports {number(ratio, 'share')} of the effect"


def _gaps(results: AbResults) -> list[str]:
    paragraphs = []
    for design in DESIGNS:
        labels: dict[str, list[str]] = {}
        for metric in results.truth:
            if reason := results.reading(design, metric)["why_not"]:
                labels.setdefault(reason, []).append(MEASURES[metric].label.lower())
        split = f"A split {LABELS[design].lower()}"
        paragraphs += [
            f"{split} cannot measure {wording.listed(lost, 'or')}. {reason}"
            for reason, lost in labels.items()
        ]
    if results.scenario.creators is None:
        paragraphs.append("This world has no [creators], so each item counts as its own creator.")
    return paragraphs
