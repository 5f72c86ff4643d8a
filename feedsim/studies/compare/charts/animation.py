"""The headline curves as a GIF that grows day by day."""

import io

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox
from PIL import Image

from feedsim.report import wording
from feedsim.report.numbers import number
from feedsim.report.style import styled, with_caveat, wrap
from feedsim.studies.compare.charts.loop import loop, shows_loop
from feedsim.studies.compare.charts.over_time import curves
from feedsim.studies.compare.findings import gist
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.series import band, by_whole_day
from feedsim.studies.compare.tables import headline_metrics

_MOST_FRAMES = 80
_MILLISECONDS = {"whole": 10_000, "longest frame": 600, "switch": 2_000, "end": 5_000}


@styled()
def animation(results: Results) -> bytes:
    """The figure is drawn once without its curves, and each frame adds them up to its day."""
    scenario = results.scenario
    heading = wording.title(scenario), "\u00a0\n\u00a0"  # Two lines are kept for the caption.
    if shows_loop(results):
        figure = loop(results, *heading)
    else:
        figure = curves(results, headline_metrics(results), *heading)
    with_caveat(figure, scenario.caveat).set_dpi(100)
    canvas = FigureCanvasAgg(figure)
    (caption := figure.texts[1]).set_animated(True)
    growing = [
        (axes, sorted(_curves_of(axes), key=lambda artist: artist.zorder)) for axes in figure.axes
    ]
    for _, artists in growing:
        for artist in artists:
            artist.set_animated(True)
    canvas.draw()  # type: ignore[no-untyped-call]
    empty = canvas.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]

    captions = _captions(results)
    last, pause = len(captions) - 1, scenario.switch_day - 1
    days = np.linspace(0, last, min(last + 1, _MOST_FRAMES)).round().astype(int).tolist()
    days = sorted({*days, *([pause] if 0 <= pause < last else [])})
    frames = []
    for day in days:
        canvas.restore_region(empty)  # type: ignore[no-untyped-call]
        for axes, artists in growing:
            edge = axes.transData.transform((day + 1, 0))[0]
            for artist in artists:
                artist.set_clip_box(Bbox.from_extents(*axes.bbox.p0, edge, axes.bbox.y1))
                axes.draw_artist(artist)
        caption.set_text(wrap(captions[day], 108, 2))
        figure.draw_artist(caption)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))  # type: ignore[no-untyped-call]

    step = min(_MILLISECONDS["whole"] // len(days), _MILLISECONDS["longest frame"])
    holds = {pause: _MILLISECONDS["switch"], last: _MILLISECONDS["end"]}
    # One palette for all frames, so that colours do not flicker.
    palette = frames[-1].quantize(255, Image.Quantize.MEDIANCUT)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        buffer := io.BytesIO(),
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[holds.get(day, step) for day in days],
        loop=0,
        optimize=False,
    )
    return buffer.getvalue()


def _curves_of(axes: Axes) -> list[Artist]:
    """Bands and lines, but not the mark of the switch, which is there from the start."""
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]
    return [*axes.collections, *lines]


def _captions(results: Results) -> list[str]:
    """For each day, the first headline metric under the baseline and its best rival."""
    scenario, metric = results.scenario, headline_metrics(results)[0]
    grids = by_whole_day(results, metric.name)
    names = dict.fromkeys(filter(None, [scenario.baseline_name, results.decision["candidate"]]))
    means = {name: band(grids[name]).mean for name in names}
    captions = []
    for day in range(len(means[scenario.baseline_name])):
        values = [
            f"{number(float(row[day]), metric.unit)} under {name}"
            for name, row in means.items()
            if not np.isnan(row[day])
            and (day >= scenario.switch_day or name == scenario.baseline_name)
        ]
        text = (
            f"After {wording.counted(day + 1, 'day')}."
            + f" {metric.label}: {', '.join(values)}." * bool(values)
        )
        if day == scenario.switch_day - 1:
            text += " Now each policy takes over a copy of this world."
        captions.append(text)
    return [*captions[:-1], gist(results) or captions[-1]]
