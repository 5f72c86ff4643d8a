"""Figures fit for a lecture slide, in which users' text stays text.

Decorate each function that draws with `@styled()`, start from `slide`, and `render` the result.
`restack` lays a slide out again for a phone.
"""

import functools
import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from rich.cells import cell_len, chop_cells

from feedsim.errors import printable
from feedsim.report.colours import FAINT, INK, MUTED, PALETTE, VERMILION
from feedsim.report.numbers import compact

SIZE = (12.8, 7.2)
"""Inches: 16:9, and 1,600 by 900 pixels."""
HEADING = "heading"
"""The `gid` of a slide's title and notes."""
ARROW = "arrow"
"""The `gid` of an arrow between two panels."""

_COUNTED = ("clicks", "impressions", "requests", "users", "creators", "items")
_COUNTS = {"regret": "clicks", "gems_found": "items", "pool_backlog": "items", "signups": "users"}
_COUNTS |= {"new_creator_exposure": "impressions"}
_CJK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "PingFang SC",
    "Hiragino Sans GB", "Heiti SC", "Heiti TC", "Microsoft YaHei", "SimHei", "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei", "Droid Sans Fallback", "Arial Unicode MS",
)  # fmt: skip

_RC: dict[Any, Any] = {
    "font.size": 14,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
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


@functools.cache
def cjk_font() -> str | None:
    """An installed font that has Chinese characters."""
    manager = font_manager.fontManager

    def listed() -> str | None:
        names = {font.name for font in manager.ttflist}
        return next((name for name in _CJK_FONTS if name in names), None)

    if not listed():
        # Matplotlib lists the fonts once, and would never see one installed on our advice.
        for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
            with suppress(OSError, RuntimeError):
                manager.addfont(path)
    return listed()


def font_advice(figure: Figure) -> str | None:
    """What to tell the user if the figure's text cannot be shown."""
    texts = "".join(text.get_text() for text in figure.findobj(Text))
    if any(cell_len(character) == 2 for character in set(texts)) and not cjk_font():
        return (
            "No font here has Chinese characters, so figures show boxes for them. Install Noto "
            "Sans CJK (Debian and Ubuntu: apt install fonts-noto-cjk), then run `feedsim report` "
            "on the results folder."
        )
    return None


@contextmanager
def styled() -> Iterator[None]:
    """A context or decorator that applies the style, and leaves the user's own untouched."""
    fonts = ["DejaVu Sans", *filter(None, [cjk_font()])]
    with mpl.rc_context(_RC | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # font_advice says it once.
        yield


class Slide(Figure):
    """A figure that keeps the style wherever it is drawn, and displays in a notebook."""

    explanation = ""
    """What stands under its title, for a page to show as text."""
    heading_share = 0.0
    """The height of its title and explanation, as a share of its width."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        return render(self)


@styled()
def slide(
    title: str, subtitle: str = "", size: tuple[float, float] = SIZE, *, lead: str = ""
) -> Slide:
    """An empty figure under its title, its finding (`lead`) and its small print."""
    figure = Slide(figsize=size)
    FigureCanvasAgg(figure)
    figure.set_label(title)
    figure.explanation, figure.heading_share = f"{lead} {subtitle}".strip(), 0.2 / size[0]
    _add_heading(figure, title, 21, "bold", INK)
    _add_heading(figure, lead, 15, "normal", INK)
    _add_heading(figure, subtitle, 13, "normal", MUTED)
    return figure


@styled()
def with_caveat(figure: Slide, caveat: str) -> Slide:
    """Add a scenario's caveat under the headings, since a figure travels without its report."""
    if caveat:
        _add_heading(figure, f"Warning: {caveat}", 13, "normal", VERMILION)
        figure.explanation = f"{figure.explanation} Warning: {caveat}".strip()
    return figure


def _add_heading(figure: Slide, text: str, points: int, weight: str, colour: str) -> None:
    """Write under the headings so far, and leave the panels the room that remains."""
    width, height = figure.get_figwidth(), figure.get_figheight()
    top = figure.heading_share * width
    if text:
        # A letter of this font is about 0.53 of its size wide, or 0.61 in bold.
        letters = (width - 0.5) * 72 / points / (0.61 if weight == "bold" else 0.53)
        lines = wrap(text, int(letters), 2 if weight == "bold" else 4)
        place = 0.25 / width, 1 - top / height
        figure.text(*place, lines, va="top", size=points, weight=weight, color=colour, gid=HEADING)
        top += (lines.count("\n") + 1) * points * 1.25 / 72 + 0.08
    figure.heading_share = top / width
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - top / height), w_pad=0.14, h_pad=0.1)


def panels(figure: Figure, count: int, most_across: int, **sharing: Any) -> list[Axes]:
    """So many axes, in as even a grid as there can be."""
    rows = -(-count // most_across)
    grid = figure.subplots(rows, -(-count // rows), squeeze=False, **sharing)
    for column, spare in enumerate(grid[-1]):
        if (rows - 1) * grid.shape[1] + column >= count:
            spare.remove()
            grid[-2, column].tick_params(labelbottom=True)
    return list(grid.flat[:count])


def wrap(text: str, width: int, most_lines: int = 3) -> str:
    """Text broken to a width in letters, of which a Chinese character takes two."""
    words = [
        line for part in printable(text).split("\n") for line in textwrap.wrap(part, width) or [""]
    ]
    lines = [piece for line in words for piece in chop_cells(line, width)]
    return "\n".join(lines[:most_lines]) + "…" * (len(lines) > most_lines)


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """A key beneath the axes, in as few rows as fit."""
    labels = [wrap(label, 40, 2) for label in entries]
    widths = [max(map(cell_len, label.split("\n"))) + 7 for label in labels]
    room = figure.get_figwidth() * 9.2
    for rows in range(1, len(labels) + 1):
        if sum(max(widths[top : top + rows]) for top in range(0, len(labels), rows)) <= room:
            break
    figure.legend(
        list(entries.values()),
        labels,
        loc="outside lower center",
        ncols=-(-len(labels) // rows),
        columnspacing=1.4,
        handlelength=1.8,
        handletextpad=0.5,
    )


def unit_of(metric: str, unit: str) -> str:
    """For an axis."""
    if unit == "count":
        return next((noun for noun in _COUNTED if noun in metric), _COUNTS.get(metric, "count"))
    return {"share": "per cent", "index": "index"}.get(unit, unit)


def label_ticks(axis: Axis, unit: str = "count") -> None:
    """Plain tick labels in a metric's unit. Call it after making an axis logarithmic, too."""
    if unit == "share":
        axis.set_major_formatter(lambda value, _: f"{compact(100 * value)}%")
    else:
        axis.set_major_formatter(lambda value, _: compact(value))
    if axis.get_scale() == "linear":
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    axis.set_minor_locator(ticker.NullLocator())


def label_differences(axes: Axes, metric: str, unit: str, gaps: int) -> None:
    """An x axis of differences. Shares differ by points: "%" would read as a relative change."""

    def signed(value: float, _: float) -> str:
        value *= 100 if unit == "share" else 1
        text = f"{value / 1000:g}k" if 1e3 <= abs(value) < 1e4 else compact(value)
        return f"+{text}" if value > 0 else text

    axes.xaxis.set_major_formatter(signed)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(gaps, steps=[1, 2, 5, 10]))
    axes.set_xlabel("percentage points" if unit == "share" else unit_of(metric, unit))


def render(figure: Figure, file_format: str = "png") -> bytes:
    """The figure as a "png", "svg" or "pdf" file's bytes."""
    buffer = io.BytesIO()
    if file_format == "png" and isinstance(figure.canvas, FigureCanvasAgg):
        # Unlike savefig, this lays the figure out and draws it in one pass.
        figure.canvas.print_png(buffer, pil_kwargs={"compress_level": 3})  # type: ignore[no-untyped-call]
    else:
        figure.savefig(buffer, format=file_format)
    return buffer.getvalue()


_WIDTH, _PANEL_HEIGHT, _ROW_HEIGHT, _KEY_LINE = 5.6, 3.1, 0.45, 0.3
"""Inches. At this width, 13 points come to 11 pixels on a screen of 390."""


@styled()
def restack(figure: Figure) -> bool:
    """Change the figure in place. False if it has a colour bar, and so was left alone."""
    panels = figure.axes
    if any(axes.get_label() == "<colorbar>" for axes in panels):
        return False
    for text in figure.findobj(lambda artist: artist.get_gid() in (HEADING, ARROW)):
        text.remove()
    heights = [
        max(_PANEL_HEIGHT, 1.3 + _ROW_HEIGHT * len(axes.get_yticks()))
        if axes.yaxis_inverted()
        else _PANEL_HEIGHT
        for axes in panels
    ]
    heights[0] += 1.5 * (len(panels) == 1)  # A lone panel may have long labels.
    grid = figure.add_gridspec(len(panels), 1, height_ratios=heights)
    for row, axes in enumerate(panels):
        axes.set_subplotspec(grid[row])
        axes.tick_params(labelleft=True, labelbottom=True)
        title = axes.get_title("left").replace("\n", " ")
        axes.set_title(wrap(title, 24), weight="bold", pad=22)
        axes.set_xlabel(wrap(axes.get_xlabel(), 34))
        axes.set_ylabel(wrap(axes.get_ylabel(), 26))
    key_lines = 0
    for key in list(figure.legends):
        labels = [text.get_text() for text in key.get_texts()]
        key.remove()
        figure.legend(list(filter(None, key.legend_handles)), labels, loc="outside upper left")
        key_lines += len(labels)
    figure.set_size_inches(_WIDTH, sum(heights) + _KEY_LINE * key_lines)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.1)
    return True
