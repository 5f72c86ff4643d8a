"""The lower panels of offline estimates, users' topics, items, and the lever game's posteriors.

The estimates are HTML, so their function returns text and numbers. The others are charts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, FixedTicker, Quad, Scatter
from bokeh.models.glyphs import Patches, Segment
from scipy.special import xlog1py, xlogy

from feedsim.api.arrays import Floats, KeyedRng
from feedsim.api.reports import INK, number
from feedsim.api.scenario import Scenario, requests_per_day
from feedsim.api.statistics import NO_INTERVAL
from feedsim.api.studies import LogEstimates
from feedsim.classroom.charts import Columns, round_up, set_columns, set_labels
from feedsim.classroom.game import Game, Pulls
from feedsim.classroom.protocol import State
from feedsim.classroom.runs import ItemSnapshot
from feedsim.classroom.truth import WEEK, Seen

ESTIMATORS = {"item_rates": "By the log's item rates", "ips": "By the random slice"}
MOST_DOTS = 1_500
"""The most dots in one world's wall. Beyond it, the same sample of items is drawn in each world."""
_DARKEST_SHARE = 0.5
_GOLD, _DARK_GOLD, _SLATE = "#FFC933", "#8A5A00", "#5B7083"
_SMALLEST_DOT, _LARGEST_DOT = 3.0, 26.0  # Diameters, in pixels.
_POSTERIOR_POINTS, _POSTERIOR_HEIGHT = 201, 0.88


def estimates_state(name: str, world: Seen, keeps_log: bool) -> State:
    """Return the estimates panel: bars of each target's CTR, as judged from one world's log.

    The bars' lengths, and the line that marks the log's own CTR, are shares of the longest.
    """
    if not (findings := world.estimates()):
        reason = "is still empty" if keeps_log else "is not used. Pick another card"
        return {"heading": f"The log of {name} {reason}.", "targets": [], "line": None}
    log_ctr = world.latest("ctr", totals=True) or 0
    targets: list[State] = [{"name": n, "bars": _bars(f)} for n, f in findings.items()]
    bars = [bar for target in targets for bar in target["bars"]]
    longest = max([log_ctr, *(bar["length"] for bar in bars)]) or 1
    for bar in bars:
        bar["length"] /= longest
    line = f"The line is its own: {number(log_ctr, 'share')}"
    heading = f"CTR, judged from the log of {name}. {line}"
    return {"heading": heading, "targets": targets, "line": log_ctr / longest}


def _bars(finding: LogEstimates) -> list[State]:
    """Return one target's bars, whose lengths are still click rates."""
    by_rates, ips = (finding["estimates"].get(name, NO_INTERVAL) for name in ESTIMATORS)
    if ips["mean"] is None:
        doubt = "no random traffic yet"
    elif ips["low"] is None:
        doubt = "too few clicks to trust"
    else:
        doubt = f"95%: {number(ips['low'], 'share')} to {number(ips['high'], 'share')}"
    rows = [
        (ESTIMATORS["item_rates"], by_rates["mean"], ""),
        (ESTIMATORS["ips"], ips["mean"], doubt),
    ]
    if finding["truth"] is not None:
        rows.append(("The truth", finding["truth"], ""))
    return [
        {"label": label, "text": number(rate, "share"), "note": note, "length": rate or 0}
        for label, rate, note in rows
    ]


class Topics(Columns):
    """A heat map of the topics that a few users saw lately. A bubble is a row of one dark cell."""

    def __init__(self) -> None:
        super().__init__("topics", "count", grid=False)
        self.y_axis.update(visible=False)
        cell = Quad(left="left", right="right", top="top", bottom="bottom", line_color=None)
        cell.update(fill_color="colour", fill_alpha="share")
        self._cells = self.layer(cell, "left", "right", "top", "bottom", "colour", "share")

    def draw(self, worlds: Sequence[Floats | None], colours: Sequence[str]) -> None:
        """Draw each world's impressions, shaped (days, users, topics), or None before day 1."""
        self.divide(len(worlds), {0.5: "topics"})
        recent = {i: w[-WEEK:].sum(axis=0) for i, w in enumerate(worlds) if w is not None}
        visited = np.any([impressions.any(axis=1) for impressions in recent.values()], axis=0)
        cells, cell_colours = [np.empty((0, 5))], []
        for column, impressions in recent.items():
            shares = (impressions / np.maximum(impressions.sum(axis=1, keepdims=True), 1))[visited]
            (users, topics), (user, topic) = shares.shape, shares.nonzero()
            sides = [self.across(column, (topic + edge) / topics) for edge in (0.03, 0.97)]
            heights = [1 - (user + edge) / users for edge in (0.05, 0.95)]
            darkness = np.minimum(shares[user, topic] / _DARKEST_SHARE, 1)
            cells.append(np.column_stack([*sides, *heights, darkness]))
            cell_colours += [colours[column]] * len(user)
        left, right, top, bottom, share = np.vstack(cells).T.astype(np.float32, order="C")
        edges = {"left": left, "right": right, "top": top, "bottom": bottom}
        self._cells.data = {**edges, "share": share, "colour": cell_colours}


def wall_caption(items: ItemSnapshot) -> str:
    if items.true_ctr is None:
        return f"Never shown: {np.count_nonzero(items.impressions == 0):,} of {len(items.id):,}"
    return f"Gems found: {items.found_gem.sum():,} of {items.gem.sum():,}"


class Wall(Columns):
    """The wall of items: a dot for each, placed by its day and quality, and sized by exposure."""

    def __init__(self) -> None:
        super().__init__("wall", "share")
        self._ordinary = self._dots(fill_color=_SLATE, fill_alpha=0.38, line_color=None)
        self._found_gems = self._dots(fill_color=_GOLD, fill_alpha=0.85, line_color=_DARK_GOLD)
        self._hidden_gems = self._dots(
            marker="diamond", fill_color="white", line_color=_DARK_GOLD, line_width=1.5
        )

    def draw(self, scenario: Scenario, snapshots: Sequence[ItemSnapshot | None], days: int) -> int:
        """Draw each world that has a snapshot. Return how many items an ordinary dot stands for."""
        rates_are_listed = isinstance(scenario.items.ctr, list)
        worlds = {index: items for index, items in enumerate(snapshots) if items and len(items.id)}
        top = _top_of_wall(scenario, list(worlds.values()))
        self.y.update(start=-0.04 * top, end=1.06 * top)
        band = _starting_band(scenario, days)
        labels = {band / 2: "start"} if 0 < band < 1 else {}
        if band < 1:
            middle = (days + 1) // 2
            labels |= {band + (1 - band) * middle / days: f"day {middle:,}"}
        self.divide(len(snapshots), labels)

        # Sizes are scaled to the end of the run, so that dots grow as it goes on.
        requests = scenario.requests or requests_per_day(scenario, days / 2) * days
        most_seen = max([1, requests / 3, *(items.impressions.max() for items in worlds.values())])
        smallest = _SMALLEST_DOT if scenario.items.starting > 100 or band < 1 else 2 * _SMALLEST_DOT
        stride = _stride([len(items.id) for items in worlds.values()])
        gem_stride = _stride([int(items.gem.sum()) for items in worlds.values()])
        layers: list[list[Floats]] = [[], [], []]
        for column, items in worlds.items():
            jitter = KeyedRng(0).uniform("wall", items.id) * band * (0.9 if band < 1 else 1)
            share = np.where(items.new, band + (1 - band) * items.published_day / days, jitter)
            if rates_are_listed:
                share = (items.id + 0.5) / len(items.id)
            height = np.minimum(
                items.measured_ctr if items.true_ctr is None else items.true_ctr, top
            )
            size = smallest + (_LARGEST_DOT - smallest) * np.sqrt(items.impressions / most_seen)
            dots = np.column_stack([self.across(column, share), height, size])
            gem = items.gem & (items.id % gem_stride == 0)
            layers[0].append(dots[~gem & (items.id % stride == 0)])
            layers[1].append(dots[gem & items.found_gem] + [0, 0, 3])  # Gems are drawn larger.
            layers[2].append(dots[gem & ~items.found_gem] + [0, 0, 6])
        sources = self._ordinary, self._found_gems, self._hidden_gems
        for source, parts in zip(sources, layers, strict=True):
            x, y, size = np.vstack([np.empty((0, 3)), *parts]).T.astype(np.float32, order="C")
            source.data = {"x": x, "y": y, "size": size}
        return stride

    def _dots(self, **style: Any) -> ColumnDataSource:
        return self.layer(Scatter(x="x", y="y", size="size", **style), "x", "y", "size")


def _top_of_wall(scenario: Scenario, worlds: Sequence[ItemSnapshot]) -> float:
    """Return the highest CTR on the wall's axis, which must not give a hidden truth away."""
    if any(items.true_ctr is not None for items in worlds):
        best = scenario.ctr_quantile(1 - 0.2 / MOST_DOTS)
        return float(np.clip(best * (1.3 if isinstance(scenario.items.ctr, list) else 1), 1e-6, 1))
    # Items are weighted by impressions, since one click in one trial would set the axis at 100%.
    highest = [
        np.quantile(items.measured_ctr, 0.95, weights=items.impressions, method="inverted_cdf")
        for items in worlds
        if items.impressions.any()
    ]
    return min(round_up(1.3 * float(max(highest, default=0)) or 1), 1)


def _starting_band(scenario: Scenario, days: int) -> float:
    """Return the share of a column's width that is kept for the starting items."""
    starting = scenario.items.starting
    if not (starting and scenario.takes_new_items):
        return 1.0 if starting else 0.0
    return max(0.16, 0.55 * starting / (starting + scenario.items.per_day * days))


def _stride(item_counts: Sequence[int]) -> int:
    """Return n, to draw every nth item. It is a power of two, so a growing wall only thins out."""
    return 1 << (max([1, *item_counts]) // (MOST_DOTS + 1)).bit_length()


class Posteriors(Columns):
    """Beta curves of the machines' rates, with a column for each player and a row per machine."""

    def __init__(self) -> None:
        super().__init__("wall", "count", grid=False)
        self.y_axis.update(ticker=FixedTicker(), major_label_text_font_style="bold")
        shapes = Patches(
            xs="x", ys="y", fill_color="colour", fill_alpha=0.4, line_color="colour", line_width=1.5
        )
        self._shapes = self.layer(shapes, "x", "y", "colour")
        truth = Segment(x0="x", x1="x", y0="low", y1="high", line_color=INK, line_width=2)
        self._truth = self.layer(truth, "x", "low", "high")

    def draw(
        self, game: Game, players: Sequence[Pulls], colours: Sequence[str], rates: Floats | None
    ) -> None:
        """Draw the players' posteriors, and mark the true `rates` unless they are hidden."""
        machines = len(game.levers)
        wins, pulls = np.sum([player.tally(machines) for player in players], axis=0)
        best = ((wins + 1) / (pulls + 2) if rates is None else rates).max()
        top_rate = min(round_up(max(2 * best, 1e-3)), 1.0)
        self.divide(len(players), {x: number(x * top_rate, "share") for x in (0.2, 0.5, 0.8)})
        self.y.update(start=-0.05, end=machines)
        floors = machines - 1 - np.arange(machines)
        set_labels(self.y_axis, dict(zip((floors + 0.4).tolist(), game.letters, strict=True)))

        shares, xs, ys = np.linspace(0, 1, _POSTERIOR_POINTS), [], []
        for column, player in enumerate(players):
            wins, pulls = player.tally(machines)
            for floor, item in zip(floors, game.levers, strict=True):
                shape = posterior_shape(wins[item], pulls[item], shares * top_rate)
                # Height grows with the evidence too, so that a flat prior lies low.
                height = _POSTERIOR_HEIGHT * min(0.25 / np.sqrt(shape.mean()), 1)
                xs.append(self.across(column, np.pad(shares, 1, "edge")).astype(np.float32))
                ys.append((floor + height * np.pad(shape, 1)).astype(np.float32))
        self._shapes.data = {"x": xs, "y": ys, "colour": np.repeat(colours, machines).tolist()}

        marked = np.empty(0) if rates is None else rates[game.levers]
        lows = np.tile(floors[: len(marked)], len(players))
        x = [self.across(c, rate / top_rate) for c in range(len(players)) for rate in marked]
        set_columns(self._truth, x=x, low=lows.tolist(), high=(lows + _POSTERIOR_HEIGHT).tolist())


def posterior_shape(wins: int, pulls: int, rates: Floats) -> Floats:
    """Return the density of Beta(1 + wins, 1 + losses) at these rates, scaled to a peak of 1."""
    log_density = xlogy(wins, rates) + xlog1py(pulls - wins, -rates)
    return np.asarray(np.exp(log_density - log_density.max()))
