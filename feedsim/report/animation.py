"""A figure of daily curves as a GIF in which they grow day by day."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from PIL import Image

from feedsim.report.style import Slide, styled, wrap

CAPTION_ROOM = "\u00a0\n\u00a0"
"""The `lead` to give a slide that will be animated. It keeps two lines free for the captions."""

_MOST_FRAMES = 80
_MILLISECONDS = {"whole": 10_000, "longest frame": 600, "pause": 2_000, "end": 5_000}


@styled()
def animate(figure: Slide, captions: Sequence[str], pause: int) -> bytes:
    """Return a GIF with a caption for each day, which lingers on the day `pause` and at the end."""
    # The figure is drawn once without its curves, and each frame adds them up to its day.
    figure.set_dpi(100)
    canvas: Any = figure.canvas
    caption = figure.texts[1]
    growing = [(axes, artist) for axes in figure.axes for artist in _curves_of(axes)]
    for artist in caption, *(artist for _, artist in growing):
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    last = len(captions) - 1
    days = np.linspace(0, last, min(last + 1, _MOST_FRAMES)).round().astype(int).tolist()
    if 0 <= pause < last:
        days = sorted({*days, pause})
    frames = []
    for day in days:
        canvas.restore_region(background)
        for axes, artist in growing:
            edge = axes.transData.transform((day + 1, 0))[0]
            artist.set_clip_box(Bbox.from_extents(*axes.bbox.p0, edge, axes.bbox.y1))
            axes.draw_artist(artist)
        caption.set_text(wrap(captions[day], 108, 2))
        figure.draw_artist(caption)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))

    step = min(_MILLISECONDS["whole"] // len(days), _MILLISECONDS["longest frame"])
    holds = {pause: _MILLISECONDS["pause"], last: _MILLISECONDS["end"]}
    # All frames share one palette, so that colours do not flicker.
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
    """Return a panel's bands and lines in the order of drawing, without its guide lines."""
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]
    return sorted([*axes.collections, *lines], key=lambda artist: artist.zorder)
