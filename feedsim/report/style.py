"""Slides: the style, headings, axis labels and files that all figures share.

Decorate each function that draws with `@styled()`, start from `slide`, fill it with `charts`, and
`render` the result. Users' text is never read as markup.
"""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from PIL import Image
from rich.cells import cell_len, chop_cells

from feedsim.report import fonts
from feedsim.report.colours import FAINT, INK, MUTED, PALETTE, RED
from feedsim.report.wording import compact

ARROW = "arrow"
"""The `gid` of an arrow between two panels."""
_HEADING = "heading"
"""The `gid` of a slide's title and notes."""

_WIDTH, _HEIGHT = 12.8, 7.2
"""A slide's size in inches, which comes to 1,600 by 900 pixels."""
_PHONE_WIDTH, _PANEL_HEIGHT, _ROW_HEIGHT, _LEGEND_LINE = 5.6, 3.1, 0.45, 0.3
"""Sizes for a phone, in inches. At this width, 13 points come to 11 pixels on a screen of 390."""

_COUNTED_NOUNS = ("clicks", "impressions", "requests", "users", "creators", "items")
_NOUNS_BY_METRIC = {
    "regret": "clicks",
    "gems_found": "items",
    "pool_backlog": "items",
    "signups": "users",
    "new_creator_exposure": "impressions",
}

_RC: dict[Any, Any] = {
    "font.size": 14,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "text.hinting": "no_hinting",  # Hinting is a third of the time of drawing, for little gain.
    "figure.facecolor": "white",
    "figure.dpi": 125,
    "savefig.dpi": 125,
    "axes.facecolor": "white",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 16,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 13,
    "ytick.labelsize": 13,
    "lines.linewidth": 2.4,
    "legend.frameon": False,
    "svg.hashsalt": "feedsim",
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style, as a context or a decorator, and restore the user's settings after."""
    with mpl.rc_context(_RC | {"font.family": fonts.families()}):
        yield


class Slide(Figure):
    """A figure that keeps the style wherever it is drawn, and displays in a notebook."""

    lead = ""
    """The finding under the title."""
    notes = ""
    """The small print under the finding. The HTML report shows both as a caption."""
    heading_share = 0.0
    """The height of the title and explanation, as a share of the figure's width."""

    def draw(self, renderer: Any) -> None:
        with styled():
            # All other text passes through `wrap` or the charts, which do this.
            for axes in self.axes:
                for label in axes.xaxis.label, axes.yaxis.label, *_titles(axes):
                    label.set_text(fonts.drawable(label.get_text()))
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        return render(self)


def _titles(axes: Axes) -> list[Text]:
    return [child for child in axes.get_children() if type(child) is Text]


@styled()
def slide(title: str, subtitle: str = "", height: float = 0, *, lead: str = "") -> Slide:
    """Return an empty figure under a title, a finding (`lead`) and small print (`subtitle`).

    It is 16:9, unless `height` asks for more inches than that.
    """
    figure = Slide(figsize=(_WIDTH, max(height, _HEIGHT)))
    FigureCanvasAgg(figure)
    figure.set_label(title)
    figure.lead, figure.notes, figure.heading_share = lead, subtitle, 0.2 / _WIDTH
    _add_heading(figure, title, 21, "bold", INK)
    _add_heading(figure, lead, 15, "normal", INK)
    _add_heading(figure, subtitle, 13, "normal", MUTED)
    return figure


@styled()
def with_caveat(figure: Slide, caveat: str) -> Slide:
    """Add a scenario's caveat under the headings, since a figure travels without its report."""
    if caveat:
        _add_heading(figure, f"Warning: {caveat}", 13, "normal", RED)
        figure.notes = f"{figure.notes} Warning: {caveat}".strip()
    return figure


def _add_heading(figure: Slide, text: str, points: int, weight: str, colour: str) -> None:
    """Write text under the earlier headings, and leave the remaining room to the panels."""
    width, height = figure.get_figwidth(), figure.get_figheight()
    top = figure.heading_share * width
    if text:
        # A letter of this font is about 0.53 of its size wide, or 0.61 in bold.
        letters = (width - 0.5) * 72 / points / (0.61 if weight == "bold" else 0.53)
        lines = wrap(text, int(letters), 2 if weight == "bold" else 4)
        place = 0.25 / width, 1 - top / height
        figure.text(*place, lines, va="top", size=points, weight=weight, color=colour, gid=_HEADING)
        top += (lines.count("\n") + 1) * points * 1.25 / 72 + 0.08
    figure.heading_share = top / width
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - top / height), w_pad=0.14, h_pad=0.1)


def panels(figure: Figure, count: int, most_across: int, **sharing: Any) -> list[Axes]:
    """Return `count` panels, in the most even grid that has at most `most_across` in a row."""
    rows = math.ceil(count / most_across)
    grid = figure.subplots(rows, math.ceil(count / rows), squeeze=False, **sharing)
    for column, spare in enumerate(grid[-1]):
        if (rows - 1) * grid.shape[1] + column >= count:
            spare.remove()
            grid[-2, column].tick_params(labelbottom=True)
    return list(grid.flat[:count])


def wrap(text: str, width: int, most_lines: int = 3) -> str:
    """Break text into lines of `width` letters, where a Chinese character counts as two.

    A text that is too long loses its middle, since similar names tend to differ at their ends.
    """
    parts = fonts.drawable(text).split("\n")
    lines = [line for part in parts for line in _lines(part, max(width, 4))]
    if len(lines) > most_lines:
        ending = "".join(lines[most_lines:]).rstrip()[-(width // 3 or 1) :].lstrip()
        start = chop_cells(lines[most_lines - 1], max(width - cell_len(ending) - 1, 2)) or [""]
        lines[most_lines - 1 :] = [f"{start[0].rstrip(' ')}…{ending}"]
    return "\n".join(line.rstrip(" ") for line in lines)


def _lines(text: str, width: int) -> list[str]:
    """Fill lines word by word. A word that no line can hold breaks after its underscores."""
    lines = [""]
    for word in re.findall("[^ ]+ *", text):
        pieces = [word] if cell_len(word.rstrip(" ")) <= width else re.split("(?<=[_./-])", word)
        for piece in pieces:
            if lines[-1] and cell_len((lines[-1] + piece).rstrip(" ")) > width:
                lines.append("")
            whole = lines[-1] + piece
            lines[-1:] = chop_cells(whole, width) if cell_len(whole.rstrip()) > width else [whole]
    return lines


def unit_of(metric: str, unit: str) -> str:
    """Return the word for a metric's unit on an axis, such as "clicks" or "per cent"."""
    if unit == "count":
        in_name = (noun for noun in _COUNTED_NOUNS if noun in metric)
        return next(in_name, _NOUNS_BY_METRIC.get(metric, "count"))
    return "per cent" if unit == "share" else unit


def label_ticks(axis: Axis, unit: str = "count", *, gaps: int = 6, whole: bool = False) -> None:
    """Give an axis plain labels in a metric's unit. Call it after setting the axis's scale.

    A linear axis gets at most `gaps` gaps between ticks, and with `whole` only whole numbers.
    """
    if unit == "share":
        axis.set_major_formatter(lambda value, _: f"{compact(100 * value)}%")
    else:
        axis.set_major_formatter(lambda value, _: compact(value))
    if axis.get_scale() == "linear":
        steps = [1, 2, 5, 10] if whole else [1, 2, 2.5, 5, 10]
        axis.set_major_locator(ticker.MaxNLocator(gaps, steps=steps, integer=whole))
    axis.set_minor_locator(ticker.NullLocator())


def label_differences(axes: Axes, metric: str, unit: str, gaps: int) -> None:
    """Label an x axis of differences. Shares differ by points, since "%" would read as a ratio."""

    def signed(value: float, _: float) -> str:
        value *= 100 if unit == "share" else 1
        text = f"{value / 1000:g}k" if 1e3 <= abs(value) < 1e4 else compact(value)
        return f"+{text}" if value > 0 else text

    axes.xaxis.set_major_formatter(signed)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(gaps, steps=[1, 2, 5, 10]))
    axes.set_xlabel("percentage points" if unit == "share" else unit_of(metric, unit))


def render(figure: Figure, file_format: str = "png") -> bytes:
    """Return the figure as the bytes of a "png", "svg" or "pdf" file."""
    buffer = io.BytesIO()
    if file_format == "png" and isinstance(figure.canvas, FigureCanvasAgg):
        # Unlike savefig, this lays the figure out and draws it in one pass.
        canvas: Any = figure.canvas
        canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        picture.save(buffer, "png", compress_level=2, dpi=(figure.dpi, figure.dpi))
    else:
        figure.savefig(buffer, format=file_format)
    return buffer.getvalue()


@styled()
def restack(figure: Figure) -> bool:
    """Stack a figure's panels for a phone, in place. With a colour bar, only return False."""
    panels = figure.axes
    if any(axes.get_label() == "<colorbar>" for axes in panels):
        return False
    for text in *figure.texts, *(text for axes in panels for text in axes.texts):
        if text.get_gid() in (_HEADING, ARROW):
            text.remove()
    heights = [
        max(_PANEL_HEIGHT, 1.3 + _ROW_HEIGHT * len(axes.get_yticks()))
        if axes.yaxis_inverted()
        else _PANEL_HEIGHT
        for axes in panels
    ]
    if len(panels) == 1:
        heights[0] += 1.5  # A lone panel may have long labels.
    grid = figure.add_gridspec(len(panels), 1, height_ratios=heights)
    for row, axes in enumerate(panels):
        axes.set_subplotspec(grid[row])
        axes.tick_params(labelleft=True, labelbottom=True)
        title = axes.get_title("left").replace("\n", " ")
        axes.set_title(wrap(title, 24), weight="bold", pad=22)
        axes.set_xlabel(wrap(axes.get_xlabel(), 34))
        axes.set_ylabel(wrap(axes.get_ylabel(), 26))
    legend_lines = 0
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        legend.remove()
        figure.legend(list(filter(None, legend.legend_handles)), labels, loc="outside upper left")
        legend_lines += sum(label.count("\n") + 1 for label in labels)
    figure.set_size_inches(_PHONE_WIDTH, sum(heights) + _LEGEND_LINE * legend_lines)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.1)
    return True
