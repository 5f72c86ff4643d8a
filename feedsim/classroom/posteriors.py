"""What each player's pulls say of each machine, as Beta curves."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import FixedTicker
from bokeh.models.glyphs import Patches, Segment
from scipy.special import xlog1py, xlogy

from feedsim.api.reports import INK, number
from feedsim.api.simulation import Floats
from feedsim.classroom.charts import Columns, label_at, refill, round_up
from feedsim.classroom.game import Game, Pulls

_POINTS = 201
_ROW_HEIGHT = 0.88


def posterior_shape(wins: int, pulls: int, rates: Floats) -> Floats:
    """Beta(1 + wins, 1 + losses) at these rates, scaled to a peak of 1."""
    log_density = xlogy(wins, rates) + xlog1py(pulls - wins, -rates)
    return np.asarray(np.exp(log_density - log_density.max()))


class Posteriors(Columns):
    """A column for each player, and in it a row for each machine."""

    def __init__(self) -> None:
        super().__init__("wall", "count")
        self.y_axis.update(ticker=FixedTicker(), major_label_text_font_style="bold")
        self.plot.center = []
        shapes = Patches(
            xs="x", ys="y", fill_color="colour", fill_alpha=0.4, line_color="colour", line_width=1.5
        )
        self._shapes = self.layer(shapes, "x", "y", "colour")
        truth = Segment(x0="x", x1="x", y0="low", y1="high", line_color=INK, line_width=2)
        self._truth = self.layer(truth, "x", "low", "high")

    def draw(
        self, game: Game, players: Sequence[Pulls], palette: Sequence[str], truth: bool
    ) -> None:
        machines = len(game.levers)
        widest = min(round_up(max(2 * game.rates.max(), 1e-3)), 1.0)
        self.divide(len(players), {at: number(at * widest, "share") for at in (0.2, 0.5, 0.8)})
        self.y.update(start=-0.05, end=machines)
        floors = machines - 1 - np.arange(machines)
        label_at(self.y_axis, dict(zip((floors + 0.4).tolist(), game.letters, strict=True)))

        shares, xs, ys = np.linspace(0, 1, _POINTS), [], []
        for column, player in enumerate(players):
            wins, pulls = player.tally(machines)
            for floor, item in zip(floors, game.levers, strict=True):
                shape = posterior_shape(wins[item], pulls[item], shares * widest)
                # Height grows with the evidence too, so that a flat prior lies low.
                height = _ROW_HEIGHT * min(0.25 / np.sqrt(shape.mean()), 1)
                xs.append(self.across(column, np.pad(shares, 1, "edge")).astype(np.float32))
                ys.append((floor + height * np.pad(shape, 1)).astype(np.float32))
        self._shapes.data = {"x": xs, "y": ys, "colour": np.repeat(palette, machines).tolist()}

        marked = range(len(players) if truth else 0)
        lows = np.tile(floors, len(marked))
        places = [self.across(c, rate / widest) for c in marked for rate in game.rates[game.levers]]
        refill(self._truth, x=places, low=lows.tolist(), high=(lows + _ROW_HEIGHT).tolist())
