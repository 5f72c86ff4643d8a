"""Bokeh charts that can be read from the back of a room. They never draw a user's text."""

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

from feedsim.api.arrays import Floats
from feedsim.api.reports import FAINT, MUTED

_COLUMN_MARGIN = 0.05
_TICK_FORMAT = """
    if (unit == "share") return `${+(100 * tick).toPrecision(4)}%`
    return tick.toLocaleString("en", {notation: tick < 1e4 ? "standard" : "compact"})
"""


class Chart:
    """A bare plot that fills its box, with ranges that only the server moves."""

    def __init__(self, name: str, y_unit: str, grid: bool = True) -> None:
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
            # page.css indents the cards to match these borders, and page.js scales them.
            min_border_left=52,
            min_border_right=16,
            min_border_top=8,
        )
        self.x_axis, self.y_axis = _axis("count"), _axis(y_unit)
        self.y_axis.update(axis_line_color=None, major_tick_line_color=None, major_tick_out=0)
        self.plot.add_layout(self.x_axis, "below")
        self.plot.add_layout(self.y_axis, "left")
        if grid:
            self.plot.add_layout(Grid(dimension=1, axis=self.y_axis, grid_line_color=FAINT))

    def layer(self, glyph: Any, *columns: str) -> ColumnDataSource:
        """Add a glyph to the plot, and return its empty data source with these columns."""
        source = ColumnDataSource({column: [] for column in columns})
        self.plot.add_glyph(source, glyph)
        return source


class Columns(Chart):
    """A chart with one column for each world or player, on a shared vertical axis."""

    def __init__(self, name: str, y_unit: str, grid: bool = True) -> None:
        super().__init__(name, y_unit, grid)
        self.x_axis.update(ticker=FixedTicker())
        self._gaps = self.layer(VSpan(x="x", line_color=MUTED, line_width=1), "x")

    def across(self, column: int, share: Floats | float) -> Any:
        """Return the x position that is this share of the way across a column."""
        return column + _COLUMN_MARGIN + share * (1 - 2 * _COLUMN_MARGIN)

    def divide(self, columns: int, labels: Mapping[float, str]) -> None:
        """Make room for the columns, and give each the same labels, by share of its width."""
        self.x.end = columns
        set_columns(self._gaps, x=list(range(1, columns)))
        ticks = {self.across(c, x): text for c in range(columns) for x, text in labels.items()}
        set_labels(self.x_axis, ticks)


class Curves(Chart):
    """A chart of one metric over time, with a line for each world or player."""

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

    def set_unit(self, unit: str) -> None:
        self._unit = unit
        self.y_axis.formatter.update(args={"unit": unit})

    def draw(
        self, series: Sequence[Floats], colours: Sequence[str], end: float, marks: Mapping[int, str]
    ) -> None:
        """Draw each series from x = 1, skipping NaN. `marks` has dashed lines' colours by x."""
        defined = [np.flatnonzero(~np.isnan(values)) for values in series]
        # The first series is drawn last, so that a shared past has the baseline's colour.
        self._lines.data = {
            "x": [_visible(index + 1.0) for index in defined][::-1],
            "y": [_visible(values[i]) for values, i in zip(series, defined, strict=True)][::-1],
            "colour": list(colours)[::-1],
        }
        set_columns(self._marks, x=list(marks), colour=list(marks.values()))
        highest = max(float(np.nanmax(values, initial=0.0)) for values in series)
        top = round_up(highest) if highest > 0 else 1.0
        top = min(top, 1.0) if self._unit == "share" else top
        self.x.end = end
        self.y.update(start=-0.02 * top, end=1.02 * top)


def _visible(line: Floats) -> Floats:
    """Return the line, with a lone point doubled so that its round ends draw a dot."""
    return np.append(line, line * (1 + 1e-4)) if len(line) == 1 else line


def round_up(value: float) -> float:
    """Return the next round number, so that an axis does not twitch with every frame."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * power >= value)


def set_columns(source: ColumnDataSource, **columns: list[Any]) -> None:
    """Set a source's columns only if they differ, since each change costs the browser a repaint."""
    if source.data != columns:
        source.data = dict(columns)


def set_labels(axis: LinearAxis, labels: Mapping[float, str]) -> None:
    """Give an axis ticks at these positions only, each with its text."""
    axis.ticker.update(ticks=list(labels))
    # Bokeh looks a whole number up by its int.
    axis.major_label_overrides = {int(x) if x == int(x) else x: labels[x] for x in labels}


def _axis(unit: str) -> LinearAxis:
    formatter: Any = CustomJSTickFormatter(args={"unit": unit}, code=_TICK_FORMAT)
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
