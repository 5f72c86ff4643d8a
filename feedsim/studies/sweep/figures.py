"""Which figures a sweep gets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from feedsim.measures import Metric
from feedsim.report.colours import colours, policy_colours
from feedsim.scenario.scenario import Scenario
from feedsim.studies.sweep.curves import MOST_COLUMNS, curves, trade_off
from feedsim.studies.sweep.maps import heat_map, winner_map
from feedsim.studies.sweep.view import Layout

_MOST_SLICES = 4


class Drawing(NamedTuple):
    name: str
    description: str
    figure: Figure


def drawings(layout: Layout, scenario: Scenario, metrics: Sequence[Metric]) -> Iterator[Drawing]:
    if not metrics:
        return
    palette = colours(layout.policies, policy_colours(scenario))
    if scenario.sweep and scenario.sweep.trade_off and any(c["trade_off"] for c in layout.cells):
        figure = trade_off(layout, scenario.sweep.trade_off)
        yield Drawing("trade_off", "The short-term cost against the long-term gain.", figure)

    if len(lines := layout.slices(layout.axes[:1])) <= MOST_COLUMNS:
        along = f"along {layout.axes[0]['name']}."
        if layout.has_lifts:
            figure = curves(layout, lines, [layout.metric], palette, lifts=True)
            yield Drawing("lift", f"Each policy's change from the baseline, {along}", figure)
        yield Drawing("curves", f"Each policy {along}", curves(layout, lines, metrics, palette))
    if sum(len(axis["values"]) > 1 for axis in layout.axes) < 2:
        return
    boards = layout.slices(layout.axes[:2])
    for number, (label, cells) in enumerate(list(boards.items())[:_MOST_SLICES], 1):
        suffix = f"_{number}" if len(boards) > 1 else ""
        over = f"over {layout.axes[0]['name']} and {layout.axes[1]['name']}"
        over += f" (slice {number} of {len(boards)}: {label})." if suffix else "."
        figure = heat_map(layout, label, cells)
        yield Drawing(f"heat_map{suffix}", f"{layout.metric.label} {over}", figure)
        if any(cell["rivals"][1:] for cell in cells):
            figure = winner_map(layout, label, cells, palette)
            yield Drawing(f"winners{suffix}", f"The winning policy {over}", figure)
