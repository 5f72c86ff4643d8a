"""Which figures a sweep gets."""

from collections.abc import Iterator, Sequence

from feedsim.measures import MetricSpec
from feedsim.report.blocks import Picture
from feedsim.report.colours import colours, policy_colours
from feedsim.scenario.scenario import Scenario
from feedsim.studies.sweep.curves import MOST_COLUMNS, curves, trade_off
from feedsim.studies.sweep.maps import heat_map, winner_map
from feedsim.studies.sweep.view import SweepView

_MOST_SLICES = 4


def pictures(
    view: SweepView, scenario: Scenario, metrics: Sequence[MetricSpec]
) -> Iterator[Picture]:
    if not metrics:
        return
    palette = colours(view.policies, policy_colours(scenario))
    if scenario.sweep and scenario.sweep.trade_off and any(c["trade_off"] for c in view.cells):
        figure = trade_off(view, scenario.sweep.trade_off)
        yield Picture("trade_off", figure, "The short-term cost against the long-term gain")

    if len(lines := view.slices(view.axes[:1])) <= MOST_COLUMNS:
        along = f"along {view.axes[0]['name']}"
        if view.has_lifts:
            figure = curves(view, lines, [view.metric], palette, lifts=True)
            yield Picture("lift", figure, f"Each policy's change from the baseline, {along}")
        yield Picture("curves", curves(view, lines, metrics, palette), f"Each policy {along}")
    if sum(len(axis["values"]) > 1 for axis in view.axes) < 2:
        return
    boards = view.slices(view.axes[:2])
    for number, (label, cells) in enumerate(list(boards.items())[:_MOST_SLICES], 1):
        suffix = f"_{number}" if len(boards) > 1 else ""
        over = f"over {view.axes[0]['name']} and {view.axes[1]['name']}"
        over += f" (slice {number} of {len(boards)}: {label})" * bool(suffix)
        figure = heat_map(view, label, cells)
        yield Picture(f"heat_map{suffix}", figure, f"{view.metric.label} {over}")
        if any(cell["rivals"][1:] for cell in cells):
            figure = winner_map(view, label, cells, palette)
            yield Picture(f"winners{suffix}", figure, f"The winning policy {over}")
