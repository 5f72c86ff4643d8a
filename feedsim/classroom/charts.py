"""Bokeh charts that can be read from the back of a room. They never draw a user's text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
_LINE_PIXELS, _RIM_PIXELS = 2.5, 3.5
_TOUCHING, _COVERED = 0.02, 0.6
"""A line is hidden if another is within the first share of the axis on the second share of it."""
_NARROWEST_AXIS = 0.02  # As a share of the values, so that rounding errors are not magnified.
_TICK_FORMAT = """
    const percent = `${+(100 * tick).toFixed(6)}%`.replace("-", "−")
    if (unit == "share") return percent
    if (unit == "gain") return tick > 1e-9 ? `+${percent}` : percent
    const notation = tick < 1e4 ? "standard" : "compact"
    return tick.toLocaleString("en", {notation, maximumSignificantDigits: 4})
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
            # page.js scales these borders, and matches them to the cards.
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


class Line(NamedTuple):
    """One curve: a value for each x from 1 on, with NaN where nothing is drawn."""

    values: Floats
    colour: str


class Curves(Chart):
    """A chart of one metric over time, with a line for each world or player."""

    def __init__(self, name: str, unit: str, time_unit: str) -> None:
        super().__init__(name, unit)
        self.x_axis.major_label_overrides = {0: f"{time_unit} 0"}
        self._unit = unit
        self.x_axis.ticker.min_interval = 1
        marks = VSpan(x="x", line_color="colour", line_width=1.5, line_dash="dashed")
        self._marks = self.layer(marks, "x", "colour")
        style: dict[str, Any] = {"xs": "x", "ys": "y", "line_color": "colour", "line_join": "round"}
        faint = MultiLine(**style, line_width=1.5, line_alpha=0.55)
        self._faint_lines = self.layer(faint, "x", "y", "colour")
        lines = MultiLine(**style, line_width="width", line_cap="round")
        self._lines = self.layer(lines, "x", "y", "colour", "width")

    def set_unit(self, unit: str) -> None:
        """Set a metric's unit, or "gain" for a signed share."""
        self._unit = unit
        self.y_axis.formatter.update(args={"unit": unit})

    def draw(
        self,
        lines: Sequence[Line],
        end: float,
        marks: Mapping[int, str],
        faint: Sequence[Line] = (),
        settling: int = 0,
    ) -> None:
        """Draw the lines, each over those before it. `marks` has dashed lines' colours by x.

        The axis fits the values, but for the first `settling` of each line, which may be wild.
        """
        values = np.concatenate([[], *(line.values[settling:] for line in (*lines, *faint))])
        low, high = axis_range(values[~np.isnan(values)], 1 if self._unit == "share" else math.inf)
        self.x.end = end
        self.y_axis.ticker.min_interval = 1 if self._unit == "count" and low >= 10 else 0
        self.y.update(start=low - 0.05 * (high - low), end=high + 0.05 * (high - low))
        widths = line_widths([line.values for line in lines], high - low)
        self._lines.data = _columns_of(lines) | {"width": widths}
        if faint or self._faint_lines.data["x"]:
            self._faint_lines.data = _columns_of(faint)
        set_columns(self._marks, x=list(marks), colour=list(marks.values()))


def axis_range(values: Floats, most: float) -> tuple[float, float]:
    """Return round ends that just hold the values, so that a small change does not look flat."""
    if not values.any():
        return 0, 1
    low, high = float(values.min()), float(values.max())
    if 0 <= low < high / 4:  # Zero is so near that leaving it out would gain little.
        low = 0
    margin = max(_NARROWEST_AXIS * max(high, -low) - (high - low), 0) / 2
    low, high = low - margin, high + margin
    step = round_up((high - low) / 8)
    return step * math.floor(low / step), min(step * math.ceil(high / step), most)


def line_widths(lines: Sequence[Floats], span: float) -> list[float]:
    """Return widths in pixels, such that a line shows on both sides of any that lie on top of it.

    Lines are drawn in order, and `span` is the length of their axis.
    """

    def covers(upper: Floats, lower: Floats) -> bool:
        gaps = np.abs(upper[: len(lower)] - lower[: len(upper)])
        close = np.count_nonzero(gaps < _TOUCHING * span)
        return bool(close > _COVERED * np.count_nonzero(~np.isnan(lower)))

    widths = [_LINE_PIXELS] * len(lines)
    for index in reversed(range(len(lines))):
        for above in range(index + 1, len(lines)):
            if covers(lines[above], lines[index]):
                widths[index] = max(widths[index], widths[above] + _RIM_PIXELS)
    return widths


def _columns_of(lines: Sequence[Line]) -> dict[str, Any]:
    defined = [np.flatnonzero(~np.isnan(line.values)) for line in lines]
    return {
        "x": [_visible(index + 1.0) for index in defined],
        "y": [_visible(line.values[i]) for line, i in zip(lines, defined, strict=True)],
        "colour": [line.colour for line in lines],
    }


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
