"""The charts that every study shares: curves, rows of intervals or bars, and maps of cells.

Each draws plain data on one panel of a `style.slide`. Studies say what to draw; the order of
drawing, the shades and the places of labels are decided here.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, ListedColormap, Normalize, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike
from rich.cells import cell_len

from feedsim.arrays import Floats
from feedsim.report.colours import INK, MOST_SAFE, MUTED, PALETTE
from feedsim.report.fonts import drawable
from feedsim.report.style import label_ticks, wrap
from feedsim.statistics import Interval, PerSeed

Values = Sequence[Floats] | Floats
"""Three equally long arrays: means, lower ends and upper ends. NaN marks a missing value."""

_REFERENCE_LAYER, _DATA_LAYER, _TOP_LAYER, _CHOICE_LAYER = 1.8, 2, 2.6, 2.8
_MARKERS = "osD^vPX<>*"
_MOST_BANDS = 4
"""The bands of more lines than this run together into one grey."""
_FEW_POINTS = 3
"""A curve with at most this many points gets a dot on each."""
_MOST_MARKED = 12
"""A curve with at most this many points can have a marker on each."""


class Look(NamedTuple):
    """How one series is drawn, both in a chart and in its legend."""

    colour: str
    line: str | tuple[float, Sequence[float]] = "-"
    """A Matplotlib line style, or "" for no line."""
    marker: str = ""
    size: float = 6
    """The marker's size in points."""
    width: float | None = None
    """The line's width in points, if it is not the usual one."""
    opacity: float = 1
    fill: str | None = None
    """The colour inside the marker, if it differs from `colour`."""
    on_top: bool = False
    is_choice: bool = False
    """Whether it is the option that the verdict speaks of, which nothing may cover."""
    has_band: bool = True

    def style(self) -> dict[str, Any]:
        """Return the look as keyword arguments for a Matplotlib line."""
        layer = _CHOICE_LAYER if self.is_choice else _TOP_LAYER if self.on_top else _DATA_LAYER
        return {
            "color": self.colour,
            "linestyle": self.line,
            "linewidth": self.width,
            "marker": self.marker,
            "markersize": self.size,
            "markerfacecolor": self.fill or self.colour,
            "alpha": self.opacity,
            "zorder": layer,
        }


RECOMMENDED = " (recommended)"
"""What follows the recommended option's name in a legend or beside a row."""
ZERO = Look(MUTED, width=1.2)
BENCHMARK = Look(INK, width=1.4)
THRESHOLD = Look(MUTED, ":", width=1.4)
MOMENT = Look(MUTED, (0, (2, 2)), width=1.2)


class Curve(NamedTuple):
    """One series of estimates along an x axis."""

    x: Floats
    values: Values
    look: Look


class Entry(NamedTuple):
    """One row in a chart of intervals or of bars."""

    value: Interval
    colour: str
    text: str = ""
    hollow: bool = False
    """Whether its dot is hollow, to show that it is within noise."""
    seeds: PerSeed = ()
    """Single seeds' values, which are drawn as specks under its interval."""
    hidden: bool = False
    """Whether its bar is replaced by a question mark. It still counts towards the scale."""


def line_looks(
    colours: Mapping[str, str], baseline: str = "", choice: str | None = None, marked: bool = False
) -> dict[str, Look]:
    """Return a line for each name, with the `choice` thick and on top, and the baseline next.

    Lines get markers of their own if they are `marked`, or too many for colour to tell apart.
    Among many, only the baseline and the choice have bands.
    """
    looks, many = {}, len(colours) > _MOST_BANDS
    for place, (name, colour) in enumerate(colours.items()):
        stands_out = name in (baseline, choice)
        looks[name] = Look(
            colour,
            ":" if place > len(PALETTE) else "-",
            _MARKERS[place % len(_MARKERS)] if marked or len(colours) > MOST_SAFE else "",
            width=4 if name == choice != baseline else 1.8 if many and not stands_out else None,
            size=8 if name == choice != baseline else 6,
            on_top=name == baseline,
            is_choice=name == choice,
            has_band=stands_out or not many,
        )
    return looks


def bands_note(looks: Mapping[str, Look]) -> str:
    """Return the words that say which lines have 95% intervals."""
    banded = [name for name, look in looks.items() if look.has_band]
    if len(banded) == len(looks):
        return "with 95% intervals"
    return f"with 95% intervals for {' and '.join(banded)}" if banded else "without intervals"


def arrays(estimates: Iterable[Interval]) -> Floats:
    """Return intervals as `Values`, shaped (3, intervals)."""
    return np.array([[e["mean"], e["low"], e["high"]] for e in estimates], float).reshape(-1, 3).T


def possible(values: Values, unit: str) -> Floats:
    """Cut the intervals of a level at 0, and of a share at 1 too, since t intervals can overrun.

    A user's own metric can be negative, and then its intervals are left whole.
    """
    if (values[0] < 0).any():
        return np.asarray(values)
    return np.vstack([values[0], np.clip(values[1:], 0, 1 if unit == "share" else np.inf)])


# Curves and points


def curves(axes: Axes, series: Sequence[Curve], *, fit_bands: bool = False) -> None:
    """Draw each series as a line in a shaded band.

    Bands from few seeds can squash the lines flat, so they widen the scale only with `fit_bands`.
    """
    opacity = 0.16 if sum(curve.look.has_band for curve in series) <= _MOST_BANDS else 0.11
    for place, (x, (mean, low, high), look) in enumerate(series):
        # A long line needs only a few markers, which take turns with those of the other lines.
        step = 1 if len(x) <= _MOST_MARKED else math.ceil(len(x) / 4)
        axes.plot(x, mean, markevery=(place * step // len(series), step), **look.style())
        known = ~np.isnan(mean)
        # A value with no neighbour makes no line, so it needs a dot.
        alone = known & ~np.append(known[1:], False) & ~np.insert(known[:-1], 0, False)
        dotted = known if known.sum() <= _FEW_POINTS else alone
        if dotted.any() and (step > 1 or not look.marker):
            points(axes, x[dotted], mean[dotted], Look(look.colour, "", "o", 5))
        if look.has_band and not np.isnan(low).all():
            limits = axes.dataLim.frozen()
            axes.fill_between(x, low, high, color=look.colour, alpha=opacity, linewidth=0)
            if not fit_bands:
                axes.dataLim.set(limits)


def error_bars(axes: Axes, series: Sequence[Curve], spread: float) -> None:
    """Draw each series with upright intervals, side by side within `spread` of each x."""
    shifts = _shifts(len(series), spread)
    for (x, (mean, low, high), look), shift in zip(series, shifts, strict=True):
        axes.vlines(x + shift, low, high, color=look.colour, linewidth=2)
        points(axes, x + shift, mean, look)


def points(axes: Axes, x: ArrayLike, y: ArrayLike, look: Look) -> None:
    """Draw values that have no intervals, as the look's markers or line."""
    axes.plot(x, y, **look.style())


def labelled_paths(
    axes: Axes, paths: Sequence[tuple[Floats, Floats, Look]], labels: Sequence[str]
) -> None:
    """Draw paths whose x and y are both `Values`, and label each path's points in order."""
    for x, y, look in paths:
        axes.hlines(y[0], x[1], x[2], color=look.colour, alpha=0.35, linewidth=1.5)
        axes.vlines(x[0], y[1], y[2], color=look.colour, alpha=0.35, linewidth=1.5)
        points(axes, x[0], y[0], look)
    axes.margins(0.08)
    notes: dict[tuple[float, float], Annotation] = {}
    for x, y, look in paths:
        places = list(zip(x[0], y[0], strict=True))
        if len(set(places)) == 1:
            continue
        box = {"facecolor": "white", "edgecolor": look.colour, "boxstyle": "round,pad=0.18"}
        tie = {"arrowstyle": "-", "color": look.colour, "shrinkA": 0, "shrinkB": 0}
        for label, place in zip(labels, places, strict=True):
            if place not in notes and not np.isnan(place).any():
                notes[place] = write(axes, label, place, size=12, bbox=box, arrowprops=tie)
    axes.add_artist(_Spacer(list(notes.values())))


class _Spacer(Artist):
    """Moves each label to the nearest free place, or hides it if there is none.

    It is an artist, drawn before the labels, because only then is the panel's final size known.
    """

    def __init__(self, labels: Sequence[Annotation]) -> None:
        super().__init__()
        self._labels = labels
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        axes = self.axes
        assert isinstance(axes, Axes)
        point = renderer.points_to_pixels(1)
        spots = [axes.transData.transform(label.xy) for label in self._labels]
        taken = [Bbox([spot, spot]).padded(5 * point) for spot in spots]
        for label in self._labels:
            label.set(visible=True, position=(0, 0))
            label.update_positions(renderer)
            box = Text.get_window_extent(label, renderer).padded(3 * point)
            for reach, turn in itertools.product((20, 32, 46, 62), range(12)):
                offset = reach * np.array([np.sin(turn * np.pi / 6), np.cos(turn * np.pi / 6)])
                moved = box.translated(*(point * offset))
                is_inside = axes.bbox.contains(*moved.min) and axes.bbox.contains(*moved.max)
                if is_inside and not moved.count_overlaps(taken):
                    label.set_position(tuple(offset))
                    taken.append(moved)
                    break
            else:
                label.set_visible(False)


def fit_scale(axes: Axes, series: Iterable[Values], unit: str) -> None:
    """Give the y axis a range and ticks that suit these levels, whether or not they are drawn."""
    means, _, highs = np.hstack([np.array(values) for values in series])
    known = ~np.isnan(means)
    least, most = (means[known].min(), means[known].max()) if known.any() else (0, 0)
    # Leave room for a typical band, but not for one so wide that it would squash the lines.
    reach = np.median(np.nan_to_num(highs - means)[known]) if known.any() else 0
    room = min(reach, most - least) + 0.08 * (most - least)
    # Start from zero, unless that would press the lines into a sliver.
    bottom = max(least - room, 0) if 0.6 * most < least < most else 0
    if least < 0:
        bottom = least - room if room else 1.1 * least
    top = (most + room if room else max(1.1 * most, 0)) or 1
    top = min(top, 1) if unit == "share" else top
    axes.set_ylim(bottom - 0.02 * (top - bottom), top + 0.02 * (top - bottom))
    label_ticks(axes.yaxis, unit)


def name_columns(axes: Axes, labels: Sequence[str]) -> None:
    """Label the places 0, 1, 2 and so on along the x axis."""
    axes.set_xticks(range(len(labels)), list(map(drawable, labels)))
    axes.set_xlim(-0.5, len(labels) - 0.5)


def ordered_colours(count: int) -> list[str]:
    """Return colours from light to dark, for series that have a natural order."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0.8, 0.2, count))]


# Intervals and bars. Rows run from the top down.


def intervals(axes: Axes, entries: Sequence[Entry]) -> None:
    """Draw a dot on its interval in each row, under its text. Without a value, draw the text."""
    box = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
    for row, entry in enumerate(entries):
        mean, low, high = arrays([entry.value])[:, 0]
        if np.isnan(mean):
            place = {"xycoords": axes.get_yaxis_transform(), "bbox": box}
            write(axes, entry.text, (0.5, row), color=MUTED, style="italic", size=13, **place)
            continue
        if not np.isnan(low):
            points(axes, [low, high], [row, row], Look(entry.colour, width=3))
            if entry.seeds:
                specks = Look(entry.colour, "", ".", opacity=0.45)
                points(axes, np.array(entry.seeds, float), [row + 0.27] * len(entry.seeds), specks)
        fill = "white" if entry.hollow else entry.colour
        axes.plot(mean, row, "o", color=entry.colour, mfc=fill, markersize=9, markeredgewidth=2)
        if entry.text:
            write(axes, entry.text, (mean, row), (0, 9), va="baseline", size=12, bbox=box)


def bars(axes: Axes, entries: Sequence[Entry], room: float = 0.55) -> None:
    """Draw a bar with its interval in each row.

    Texts follow the bars, in `room` times the longest one's length, and replace the x axis.
    """
    means, lows, highs = values = arrays(entry.value for entry in entries)
    ends = np.nanmax(values, axis=0, initial=0)
    for row, entry in enumerate(entries):
        if not (entry.hidden or np.isnan(means[row])):
            axes.barh(row, means[row], 0.6, color=entry.colour, alpha=0.75)
            points(axes, [lows[row], highs[row]], [row, row], Look(INK, width=1.5))
        text, place = ("?", 0) if entry.hidden else (entry.text, ends[row])
        if text:
            write(axes, text, (place, row), (5, 0), ha="left")
    axes.grid(False)
    if any(entry.text for entry in entries):
        least = np.nanmin(values, initial=0)
        axes.set(xlim=(least, ends.max() + room * (ends.max() - least) or 1), xticks=[])
        axes.spines["bottom"].set_visible(False)


def stacked_bars(
    axes: Axes, rows: Sequence[Sequence[float]], fills: Sequence[str], captions: Sequence[str] = ()
) -> None:
    """Draw each row's parts end to end, under its caption. Without captions, parts are shares."""
    height = 0.45 if captions else 0.6
    for row, parts in enumerate(rows):
        starts = np.cumsum(parts) - parts
        axes.barh(row, parts, height, left=starts, color=fills, edgecolor=MUTED, linewidth=0.6)
        if captions:
            write(axes, captions[row], (0, row - 0.26), ha="left", va="bottom", size=13)
            continue
        for start, share, fill in zip(starts, parts, fills, strict=True):
            if share >= 0.04:  # A narrower part has no room for its text.
                write(axes, f"{share:.0%}", (start + share / 2, row), color=_ink_on(fill))
    axes.set_xticks([])
    axes.spines[:].set_visible(False)
    axes.grid(False)


def grouped_bars(axes: Axes, series: Mapping[str, Values], labels: Sequence[str]) -> None:
    """Draw upright bars with their intervals: a group for each label, and a bar for each colour."""
    for colour, shift in zip(series, _shifts(len(series), 0.8), strict=True):
        x, (mean, low, high) = np.arange(len(labels)) + shift, series[colour]
        axes.bar(x, mean, 0.74 / len(series), color=colour)
        axes.vlines(x, low, high, color=INK)
    name_columns(axes, labels)


def name_rows(axes: Axes, labels: Sequence[str], width: int = 22) -> None:
    """Label a panel's rows from the top down, wrapping each label to `width` letters."""
    axes.set_yticks(range(len(labels)), [wrap(label, width, 2) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.7)
    axes.tick_params(axis="y", which="both", length=0, labelcolor=INK, labelsize=14)
    axes.spines["left"].set_visible(False)


# Maps


def cell_map(
    axes: Axes, fills: Floats, texts: Sequence[Sequence[str]] = (), size: int = 13
) -> None:
    """Draw cells from the top down. `fills` is RGB or RGBA, shaped (rows, columns, channels)."""
    axes.imshow(fills, aspect="auto", interpolation="nearest")
    for row, line in enumerate(texts):
        for column, text in enumerate(line):
            write(axes, text, (column, row), color=_ink_on(tuple(fills[row, column])), size=size)
    axes.grid(False)
    axes.spines[:].set_visible(False)


def heat_map(
    axes: Axes,
    values: Floats,
    scale: ScalarMappable,
    texts: Sequence[Sequence[str]] = (),
    size: int = 13,
) -> None:
    """Draw a `cell_map` that is coloured by value, and white where the value is NaN."""
    fills = np.asarray(scale.to_rgba(values))
    fills[np.isnan(values)] = 1
    cell_map(axes, fills, texts, size)


def heat_scale(values: Floats, changes: bool, higher_is_better: bool) -> ScalarMappable:
    """Return colours for these values. Better levels are darker, and better changes are blue."""
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if known.any() else (0, 1)
    # The ends of a colour map are too dark or too pale, and make small gaps look vast.
    margin = max(high - low, abs(high) / 5) / 2
    direction = "" if higher_is_better else "_r"
    if changes:
        return ScalarMappable(CenteredNorm(0, 1.3 * max(-low, high)), f"RdBu{direction}")
    return ScalarMappable(Normalize(low - margin, high + margin), f"Purples{direction}")


def share_scale() -> ScalarMappable:
    """Return colours for shares from 0 to 1. Even 0 is not white, which marks a missing value."""
    return ScalarMappable(
        Normalize(0, 1), ListedColormap(colormaps["Blues"](np.linspace(0.12, 1, 256)))
    )


def name_cells(axes: Axes, columns: Sequence[str], rows: Sequence[str], across: int = 1) -> None:
    """Label a map's cells from its lower left corner, in one of `across` panels side by side."""
    axes.invert_yaxis()
    axes.tick_params(which="both", length=0)
    for axis, labels in (axes.xaxis, columns), (axes.yaxis, rows):
        places = range(0, len(labels), math.ceil(len(labels) / 12 * across))  # At most 12 fit.
        width = max(90 // across // len(places), 6) if axis is axes.xaxis else 16
        axis.set_ticks(places, [wrap(labels[place], width) for place in places])
        axis.set_ticks(np.arange(len(labels) - 1) + 0.5, minor=True)
        axis.grid(True, "minor", color="white", linewidth=2)
    axes.set_axisbelow("line")


def tint(colour: str, strength: float) -> Floats:
    """Return a colour's RGB values mixed with white, from none of the colour (0) to all (1)."""
    return np.asarray(1 - strength * (1 - np.array(to_rgb(colour))))


# Guides, labels and legends


def guide(axes: Axes, look: Look, *, x: float | None = None, y: float | None = None) -> None:
    """Draw a line right across the panel at `x`, at `y` or at both, beneath the data."""
    style = look.style() | {"zorder": _REFERENCE_LAYER}
    if x is not None:
        axes.axvline(x, **style)
    if y is not None:
        axes.axhline(y, **style)


def shade(axes: Axes, start: float, end: float, colour: str) -> None:
    """Shade a stretch of the x axis, behind everything else."""
    axes.axvspan(start, end, color=colour, linewidth=0, zorder=0)


def mark_moments(axes: Axes, moments: Mapping[float, str]) -> None:
    """Draw a dashed line at each x, and name it above the panel, unless an earlier name is near."""
    above, named = axes.get_xaxis_transform(), list[float]()
    for x, text in moments.items():
        guide(axes, MOMENT, x=x)
        if all(abs(x - other) > np.ptp(axes.get_xlim()) / 3 for other in named):
            write(axes, text, (x, 1), (0, 2), xycoords=above, va="bottom", color=MUTED, size=12)
            named.append(x)


def write(
    axes: Axes, text: str, place: tuple[float, float], offset: Any = (0, 0), **style: Any
) -> Annotation:
    """Write text centred `offset` points away from a place. The layout makes no room for it."""
    usual: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
    style = usual | style
    return axes.annotate(drawable(text), place, offset, textcoords="offset points", **style)


def legend(figure: Figure, entries: Mapping[str, Look | str]) -> None:
    """Add a legend beneath the panels, in as few rows as fit. A bare colour shows as a swatch."""
    labels = [wrap(label, 36, 2) for label in entries]
    widths = [max(map(cell_len, label.split("\n"))) + 7 for label in labels]
    room = figure.get_figwidth() * 9.2  # In letters.
    for rows in range(1, len(labels) + 1):
        if sum(max(widths[top : top + rows]) for top in range(0, len(labels), rows)) <= room:
            break
    figure.legend(
        [_sample(look) for look in entries.values()],
        labels,
        loc="outside lower center",
        ncols=math.ceil(len(labels) / rows),
        columnspacing=1.4,
        handlelength=1.8,
        handletextpad=0.5,
    )


def corner_legend(axes: Axes, entries: Mapping[str, Look]) -> None:
    """Add a legend in a panel's upper left corner."""
    samples = [_sample(look) for look in entries.values()]
    axes.legend(samples, [wrap(label, 44, 1) for label in entries], loc="upper left")


def _sample(look: Look | str) -> Line2D | Patch:
    if isinstance(look, str):
        return Patch(facecolor=look, edgecolor=MUTED, linewidth=0.6)
    if not (look.width or look.marker):
        look = look._replace(width=3.5)  # A thick line shows its colour better.
    return Line2D([], [], **look.style())


def _shifts(count: int, spread: float) -> Floats:
    """Return an offset in x for each series, so that together they fill a width of `spread`."""
    return spread * ((np.arange(count) + 0.5) / count - 0.5)


def _ink_on(fill: ColorType) -> str:
    """Return the colour of text that can be read on this fill."""
    return INK if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) > 0.5 else "white"
