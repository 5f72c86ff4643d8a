"""Charts that can be read from the back of a room. No user's text is ever drawn in one."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.models import (
    BasicTicker,
    ColumnDataSource,
    CustomJSTickFormatter,
    FixedTicker,
    Grid,
    LinearAxis,
    MultiLine,
    Plot,
    Range1d,
    VSpan,
)

from feedsim.api.reports import FAINT, MUTED
from feedsim.api.simulation import Floats

_TICKS = """
    if (unit == "share") return `${+(100 * tick).toPrecision(4)}%`
    return tick.toLocaleString("en", {notation: tick < 1e4 ? "standard" : "compact"})
"""


class Chart:
    """A bare plot that fills its box, with ranges that only the server moves."""

    def __init__(self, name: str, y_unit: str) -> None:
        self.x, self.y = Range1d(start=0, end=1), Range1d(start=0, end=1)
        self.plot = Plot(
            name=name,
            x_range=self.x,
            y_range=self.y,
            title=None,
            toolbar_location=None,
            context_menu=None,
            sizing_mode="stretch_both",
            outline_line_color=None,
            # The page's style indents the cards by as much, and its script scales both.
            min_border_left=52,
            min_border_right=16,
            min_border_top=8,
        )
        self.x_axis, self.y_axis = _axis("count"), _axis(y_unit)
        self.y_axis.update(axis_line_color=None, major_tick_line_color=None, major_tick_out=0)
        self.plot.add_layout(self.x_axis, "below")
        self.plot.add_layout(self.y_axis, "left")
        self.plot.add_layout(Grid(dimension=1, axis=self.y_axis, grid_line_color=FAINT))

    def layer(self, glyph: Any, *columns: str) -> ColumnDataSource:
        source = ColumnDataSource({column: [] for column in columns})
        self.plot.add_glyph(source, glyph)
        return source


class Columns(Chart):
    """One column for each world or player, on a shared vertical axis."""

    _MARGIN = 0.05

    def __init__(self, name: str, y_unit: str) -> None:
        super().__init__(name, y_unit)
        self.x_axis.update(ticker=FixedTicker())
        self._gaps = self.layer(VSpan(x="x", line_color=MUTED, line_width=1), "x")

    def across(self, column: int, share: Floats | float) -> Any:
        """The position that is this share of the way across a column."""
        return column + self._MARGIN + share * (1 - 2 * self._MARGIN)

    def divide(self, columns: int, labels: Mapping[float, str]) -> None:
        """Make room for the columns, and give each the same labels, by share of its width."""
        self.x.end = columns
        refill(self._gaps, x=list(range(1, columns)))
        label_at(
            self.x_axis,
            {self.across(c, at): text for c in range(columns) for at, text in labels.items()},
        )


class Curves(Chart):
    """One measure over time, with a line for each world or player."""

    def __init__(self, name: str, unit: str, time_unit: str) -> None:
        super().__init__(name, unit)
        self.x_axis.major_label_overrides = {0: f"{time_unit} 0"}
        self._unit = unit
        self.x_axis.ticker.min_interval = 1
        marks = VSpan(x="x", line_color="colour", line_width=1.5, line_dash="dashed")
        self._marks = self.layer(marks, "x", "colour")
        lines = MultiLine(
            xs="x", ys="y", line_color="colour", line_width=3, line_cap="round", line_join="round"
        )
        self._lines = self.layer(lines, "x", "y", "colour")

    def measure_in(self, unit: str) -> None:
        self._unit = unit
        self.y_axis.formatter.update(args={"unit": unit})

    def draw(
        self,
        series: Sequence[Floats],
        colours: Sequence[str],
        end: float,
        marks: Mapping[int, str] | None = None,
    ) -> None:
        """A series' first value belongs at 1. NaN stands for a day on which there was none."""
        known = [np.flatnonzero(~np.isnan(values)) for values in series]
        # The first series is drawn last, so that a shared past has the baseline's colour.
        self._lines.data = {
            "x": [_visible(places + 1.0) for places in known][::-1],
            "y": [_visible(values[at]) for values, at in zip(series, known, strict=True)][::-1],
            "colour": list(colours)[::-1],
        }
        refill(self._marks, x=list(marks or {}), colour=list((marks or {}).values()))
        highest = max(float(np.nanmax(values, initial=0.0)) for values in series)
        top = round_up(highest) if highest > 0 else 1.0
        top = min(top, 1.0) if self._unit == "share" else top
        self.x.end = end
        self.y.update(start=-0.02 * top, end=1.02 * top)


def _visible(line: Floats) -> Floats:
    """A line of one point is doubled, so that its round ends draw a dot."""
    return np.append(line, line * (1 + 1e-4)) if len(line) == 1 else line


def round_up(value: float) -> float:
    """To a round number, so that an axis does not twitch with every frame."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * power >= value)


def refill(source: ColumnDataSource, **columns: list[Any]) -> None:
    """Send the columns only if they differ, since every change costs the browser a repaint."""
    if source.data != columns:
        source.data = dict(columns)


def label_at(axis: LinearAxis, labels: Mapping[float, str]) -> None:
    axis.ticker.update(ticks=list(labels))
    # Bokeh looks a whole number up by its int.
    axis.major_label_overrides = {int(at) if at == int(at) else at: labels[at] for at in labels}


def _axis(unit: str) -> LinearAxis:
    formatter: Any = CustomJSTickFormatter(args={"unit": unit}, code=_TICKS)
    return LinearAxis(
        ticker=BasicTicker(desired_num_ticks=4, num_minor_ticks=0),
        formatter=formatter,
        major_label_text_font="system-ui, sans-serif",
        major_label_text_font_size="14px",
        major_label_text_color=MUTED,
        axis_line_color=MUTED,
        major_tick_line_color=MUTED,
        major_tick_in=0,
    )
