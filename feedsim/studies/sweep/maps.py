"""Two axes of a sweep at once: a heat map for each policy, and a map of the winners."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize, to_rgb
from matplotlib.patches import Patch

from feedsim.report.colours import FAINT, INK
from feedsim.report.numbers import MISSING, number
from feedsim.report.style import Slide, label_ticks, legend, slide, styled, wrap
from feedsim.report.wording import value_text
from feedsim.statistics import Interval
from feedsim.studies.sweep.result import CellResult
from feedsim.studies.sweep.view import SweepView, in_order

_MOST_PANELS = 6
_MOST_TICKS = 12


@styled()
def heat_map(view: SweepView, label: str, cells: list[CellResult]) -> Slide:
    """The baseline's level, and each other policy's change from it."""
    metric, baseline, board = view.metric, view.summary["baseline"], _board(view, cells)
    names = sorted(view.policies, key=lambda name: name != baseline)[:_MOST_PANELS]
    gaps = [name for name in names if name != baseline] if view.has_lifts else []
    notes = [label, metric.label + " in each cell"]
    notes += [f"Blue is better than {baseline}; a change in brackets is within noise"] * bool(gaps)
    notes += [f"The first {_MOST_PANELS} policies"] * (len(view.policies) > _MOST_PANELS)
    figure = slide(view.summary["title"], ". ".join(filter(None, notes)))

    def shown(cell: CellResult, name: str) -> Interval:
        return view.lift(cell, name) if name in gaps else view.level(cell, name, metric)

    means = {
        name: np.array([[shown(cell, name)["mean"] for cell in row] for row in board], float)
        for name in names
    }
    levels, differences = Normalize(), CenteredNorm()
    for norm, members in (levels, {*names} - {*gaps}), (differences, gaps):
        known = [value for name in members for value in means[name].flat if not np.isnan(value)]
        norm.autoscale(np.array(known if any(known) else [0.0, 1.0]))
    # The ends of a colour map are too dark or too pale, and make small gaps look vast.
    low, high = levels.vmin or 0, levels.vmax or 0
    margin = max(high - low, abs(high) / 5) / 2
    levels.vmin, levels.vmax = low - margin, high + margin
    differences.halfrange = 1.3 * (differences.halfrange or 1)
    flip = "" if view.summary["objective"]["higher_is_better"] else "_r"

    # Few rows and many columns read best in panels that lie one above the other.
    stacked = len(names) <= 3 and len(board) * len(names) <= len(board[0]) + 2
    across = 1 if stacked else len(names) if len(names) <= 3 else math.ceil(len(names) / 2)
    down = math.ceil(len(names) / across)
    for place, name in enumerate(names):
        ax = figure.add_subplot(down, across, place + 1)
        norm, cmap = (differences, "RdBu") if name in gaps else (levels, "Purples")
        image = ax.imshow(means[name], cmap + flip, norm, aspect="auto", origin="lower")
        title = f"{name} against {baseline}" if name in gaps and across < 3 else name
        ax.set_title(wrap(title, 80 // across, 1))
        _label_axes(ax, view, across, x=place >= len(names) - across, y=place % across == 0)
        if len(board[0]) * across > 14 or len(board) * down > 16:
            scale = figure.colorbar(image).ax
            scale.set_ylim(
                *(
                    (differences.vmin, differences.vmax)
                    if name in gaps
                    else (low - margin / 20, high + margin / 20)
                )
            )
            label_ticks(scale.yaxis, "share" if name in gaps else metric.unit)
            continue
        for (row, column), mean in np.ndenumerate(means[name]):
            found = shown(board[row][column], name)
            text = number(found["mean"], metric.unit)
            if name in gaps and text != MISSING:
                text = f"{mean:+.1%}"
                text = text if view.signs(board[row][column]).get(name) else f"({text})"
            ground = "white" if np.isnan(mean) else image.cmap(norm(mean))[:3]
            size = 14 if len(board[0]) * across <= 9 else 10
            ax.text(column, row, text, ha="center", va="center", color=_ink(ground), size=size)
    return figure


@styled()
def winner_map(
    view: SweepView, label: str, cells: list[CellResult], palette: Mapping[str, str]
) -> Slide:
    notes = [label, "A pale cell is a lead within noise"]
    figure = slide(f"Which policy wins, by {view.metric.name}", ". ".join(filter(None, notes)))
    ax, board = figure.subplots(), _board(view, cells)
    picture = np.full((len(board), len(board[0]), 3), to_rgb(FAINT))
    key: dict[str, Artist] = {}
    for row, column in np.ndindex(picture.shape[:2]):
        leaders = board[row][column]["leaders"]
        text = "failed" if board[row][column]["error"] else MISSING
        if leaders:
            strength = 0.3 if leaders[1:] else 1
            picture[row, column] = 1 - strength * (1 - np.array(to_rgb(palette[leaders[0]])))
            key[leaders[0]] = Patch(color=palette[leaders[0]])
            text = wrap(" = ".join(leaders), 96 // len(board[0]), 3 if len(board) <= 5 else 1)
        if len(board) <= 12 and len(board[0]) <= 10:
            ink = _ink(tuple(picture[row, column]))
            ax.text(column, row, text, ha="center", va="center", color=ink, size=13)
    ax.imshow(picture, aspect="auto", origin="lower")
    _label_axes(ax, view, 1)
    if key:
        legend(figure, key)
    return figure


def _board(view: SweepView, cells: list[CellResult]) -> list[list[CellResult]]:
    """The cells in rows along the second axis, and columns along the first."""
    x, y = view.axes[:2]
    at = {
        (value_text(cell["settings"][x["name"]]), value_text(cell["settings"][y["name"]])): cell
        for cell in cells
    }
    return [[at[value_text(a), value_text(b)] for a in in_order(x)] for b in in_order(y)]


def _label_axes(ax: Axes, view: SweepView, across: int, x: bool = True, y: bool = True) -> None:
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(which="both", length=0, labelbottom=x, labelleft=y)
    for side, axis, named in (ax.xaxis, view.axes[0], x), (ax.yaxis, view.axes[1], y):
        values, horizontal = in_order(axis), side is ax.xaxis
        places = range(0, len(values), math.ceil(len(values) / _MOST_TICKS * across))
        width = max(90 // across // len(places), 6) if horizontal else 16
        side.set_ticks(places, [wrap(value_text(values[place]), width) for place in places])
        side.set_ticks(np.arange(len(values) - 1) + 0.5, minor=True)
        side.grid(True, "minor", color="white", linewidth=2)
        if named:
            side.set_label_text(wrap(axis["name"] if horizontal else view.short[axis["name"]], 36))
    ax.set_axisbelow("line")


def _ink(ground: str | tuple[float, float, float]) -> str:
    return INK if np.dot(to_rgb(ground), (0.3, 0.59, 0.11)) > 0.5 else "white"
