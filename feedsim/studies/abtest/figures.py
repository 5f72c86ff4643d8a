"""The figure of an A/B study: each design's estimate beside the truth. The gap is its bias."""

from matplotlib.axes import Axes

from feedsim.report import charts
from feedsim.report.charts import Entry, Look
from feedsim.report.colours import BLUE, GREEN, INK, MUTED, RED
from feedsim.report.style import Slide, label_differences, panels, slide, styled
from feedsim.report.wording import difference
from feedsim.statistics import NO_INTERVAL
from feedsim.studies.abtest.result import DESIGNS, LABELS, NOT_MEASURED, TRUTH, AbResults

_COLOURS = {"user": BLUE, "creator": RED, "both": GREEN}


@styled()
def figure(results: AbResults, title: str, lead: str) -> Slide:
    """Draw a panel for each metric, with a row for the true launch and one for each design."""
    note = results.summary.get("warning") or "Treatment less control, scaled up to the whole feed."
    sheet = slide(title, note, lead=lead)
    for axes, metric in zip(panels(sheet, len(results.truth), 2), results.truth, strict=True):
        _draw_designs(axes, results, metric)
    entries = {"The truth": charts.BENCHMARK}
    if results.scenario.seeds > 1:
        entries |= {
            "Mean and 95% interval": Look(MUTED, "-", "o", 9),
            "One seed": Look(MUTED, "", ".", opacity=0.5),
            "* A clear bias": Look(MUTED, ""),
        }
    charts.legend(sheet, entries)
    return sheet


def _draw_designs(axes: Axes, results: AbResults, metric: str) -> None:
    truth, (label, _, unit) = results.truth[metric], results.measure(metric)
    entries, biases = [Entry(truth, INK, seeds=truth["values"])], ["Bias"]
    for design in DESIGNS:
        reading = results.reading(design, metric)
        estimate, bias = reading["estimate"], reading["bias"]
        if estimate is None or bias is None:
            entries.append(Entry(NO_INTERVAL, MUTED, NOT_MEASURED))
            biases.append("")
        else:
            entries.append(Entry(estimate, _COLOURS[design], seeds=estimate["values"]))
            size = difference(NO_INTERVAL | {"mean": bias["mean"] or 0}, unit)
            biases.append(f"{size}*" if results.biases(metric)[design] else size)
    charts.intervals(axes, entries)
    charts.guide(axes, charts.THRESHOLD, x=0)
    charts.guide(axes, charts.BENCHMARK, x=truth["mean"] or 0)
    if truth["low"] is not None and truth["high"] is not None:
        charts.shade(axes, truth["low"], truth["high"], "#e7e7e7")
    charts.name_rows(axes, [TRUTH, *LABELS.values()])
    axes.set_title(label)
    axes.grid(False)
    label_differences(axes, metric, unit, gaps=6)
    margin = axes.secondary_yaxis("right")
    margin.set_ticks(range(len(biases)), biases)
    margin.tick_params(length=0, pad=8)
    margin.spines["right"].set_visible(False)
    margin.get_yticklabels()[0].set_fontweight("bold")
