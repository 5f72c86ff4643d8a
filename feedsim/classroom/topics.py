"""What a few users were shown lately, topic by topic: a bubble is a row with one dark cell."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import Quad

from feedsim.api.simulation import Floats
from feedsim.classroom.charts import Columns

WINDOW_DAYS = 7
_DARKEST_SHARE = 0.5


def recent_shares(topics: Floats) -> Floats:
    """Each followed user's impressions as shares by topic. One who did not come has none."""
    shown = topics[-WINDOW_DAYS:].sum(axis=0)
    return np.asarray(shown / np.maximum(shown.sum(axis=1, keepdims=True), 1))


class Topics(Columns):
    def __init__(self) -> None:
        super().__init__("topics", "count")
        self.y_axis.update(visible=False)
        self.plot.center = []
        cell = Quad(left="left", right="right", top="top", bottom="bottom", line_color=None)
        cell.update(fill_color="colour", fill_alpha="share")
        self._cells = self.layer(cell, "left", "right", "top", "bottom", "colour", "share")

    def draw(self, worlds: Sequence[Floats | None], palette: Sequence[str]) -> None:
        self.divide(len(worlds), {0.5: "topics"})
        built = {place: recent_shares(t) for place, t in enumerate(worlds) if t is not None}
        came = np.any([shares.any(axis=1) for shares in built.values()], axis=0)
        cells, colours = [np.empty((0, 5))], []
        for column, everyone in built.items():
            users, count = (shares := everyone[came]).shape
            user, topic = shares.nonzero()
            sides = [self.across(column, (topic + edge) / count) for edge in (0.03, 0.97)]
            heights = [1 - (user + edge) / users for edge in (0.05, 0.95)]
            darkness = np.minimum(shares[user, topic] / _DARKEST_SHARE, 1)
            cells.append(np.column_stack([*sides, *heights, darkness]))
            colours += [palette[column]] * len(user)
        left, right, top, bottom, share = np.vstack(cells).T.astype(np.float32, order="C")
        edges = {"left": left, "right": right, "top": top, "bottom": bottom}
        self._cells.data = {**edges, "share": share, "colour": colours}
