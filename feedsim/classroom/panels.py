"""The panels in the lower half of the page.

The lab has four: the death spiral's loop, offline estimates, users' topics and the wall of items.
The lever game has one, the players' posteriors. The loop and the estimates are HTML, so their
functions return text and numbers. The others are charts.
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource, FixedTicker, Quad, Scatter
from bokeh.models.glyphs import Patches, Segment
from scipy.special import xlog1py, xlogy

from feedsim.api.arrays import CLICKS, RANKED, SHOWN, TRIALS, Array, Bools, Floats, Ints, KeyedRng
from feedsim.api.policies import PolicySettings
from feedsim.api.reports import INK, MISSING, counted, number
from feedsim.api.scenario import Scenario, requests_per_day
from feedsim.api.simulation import Simulation, Values
from feedsim.api.statistics import NO_INTERVAL
from feedsim.api.studies import LogEstimates
from feedsim.classroom.charts import Columns, round_up, set_columns, set_labels
from feedsim.classroom.game import Game, Pulls
from feedsim.classroom.lab import BEST_ITEMS, Lab, Lane
from feedsim.classroom.lesson import healthy_policy
from feedsim.classroom.protocol import State

ESTIMATORS = {"item_rates": "By the log's item rates", "ips": "By the random slice"}
MOST_DOTS = 1_500
"""The most dots in one world's wall. Beyond it, the same sample of items is drawn in each world."""
_WINDOW_DAYS = 7  # The loop and the topics cover this many days, since one day is too noisy.
_HURT_GAP, _BROKEN_GAP = -0.05, -0.25
_DARKEST_SHARE = 0.5
_GOLD, _DARK_GOLD, _SLATE = "#FFC933", "#8A5A00", "#5B7083"
_SMALLEST_DOT, _LARGEST_DOT = 3.0, 26.0  # Diameters, in pixels.
_POSTERIOR_POINTS, _POSTERIOR_HEIGHT = 201, 0.88


class LoopNode(NamedTuple):
    """One stage of the death spiral's loop."""

    title: str
    meaning: str
    format_spec: str
    level: Callable[[Sequence[Values]], float | None]
    """The function that computes its number from some days' metrics and loop counts."""

    def text(self, level: float | None) -> str:
        return MISSING if level is None else format(level, self.format_spec)


def _mean(name: str, days: Sequence[Values]) -> float | None:
    values = [value for day in days if (value := day[name]) is not None]
    return fmean(values) if values else None


def _share(part: str, whole: str, days: Sequence[Values]) -> float | None:
    return (_mean(part, days) or 0) / size if (size := _mean(whole, days)) else None


def _shown_share(days: Sequence[Values]) -> float | None:
    return None if (starved := _mean("starved_share", days)) is None else 1 - starved


# The first three are shares, so that they do not merely repeat the fall in supply.
LOOP_NODES = (
    LoopNode("Exposure", "of new items are shown", ".0%", _shown_share),
    LoopNode("Data", "of new items have a click", ".0%", partial(_share, "clicked", "judged")),
    LoopNode(
        "Rank", f"of the {BEST_ITEMS} best have risen", ".0%", partial(_share, "ranked", "best")
    ),
    LoopNode("Creators", "are active", ",.0f", partial(_mean, "active_creators")),
    LoopNode("Supply", "fresh items a day", ",.0f", partial(_mean, "items_published")),
    LoopNode("Users", "come a day", ",.0f", partial(_mean, "daily_active_users")),
)


def loop_state(lab: Lab, lane: Lane, truth: bool) -> State:
    """Return the loop panel: each node's level in a lane's last week, against the healthy world."""
    baseline, reference = lab.lanes[0], healthy_policy(lab.scenario)
    healthy = next((x for x in lab.lanes if (x.policy, x.start_day) == (reference, 0)), None)
    worlds = [lab.shown_for(compared) for compared in (lane, baseline, healthy or baseline)]
    # While one of them catches up, all are read on the days that it has reached.
    day = min(world.day for world in worlds)
    week, baseline_week, healthy_week = (
        [world.daily[d] | world.loop_counts[d] for d in range(day)[-_WINDOW_DAYS:]]
        for world in worlds
    )
    rescuing = lane not in (baseline, healthy) and day >= lane.start_day
    policies = lab.scenario.policies
    remedy = remedied_node(policies[lane.policy], policies[baseline.policy]) if rescuing else None

    nodes = []
    for node in LOOP_NODES:
        hidden = node.title == "Rank" and not truth
        level = node.level(week)
        usual = node.level(healthy_week) if healthy and not hidden else None
        gap = _gap(level, usual)
        baseline_gap = _gap(node.level(baseline_week), usual) if rescuing else None
        texts = {
            "gap": "?" if hidden else _gap_text(gap),
            "tone": "" if gap is None else _tone(gap),
            "level": "?" if hidden else node.text(level),
            "usual": "" if usual is None else f"healthy: {node.text(usual)}",
            "unrescued": "" if baseline_gap is None else f"unrescued: {_gap_text(baseline_gap)}",
            "cut": "the rescue cuts in" if node.title == remedy else "",
        }
        nodes.append(texts)
    name = lane.name if day >= lane.start_day else baseline.name
    if healthy is None:
        heading = f"{lane.name}. Add {reference} alongside, to compare."
    elif lane is healthy:
        heading = f"{name} is the healthy world"
    else:
        period = f", last {counted(len(week), 'day')}" if week else ""
        heading = f"{name} against {healthy.name}{period}"
    return {"nodes": nodes, "heading": heading}


def remedied_node(policy: PolicySettings, baseline: PolicySettings) -> str:
    """Return the title of the node at which a policy breaks the baseline's loop.

    It may show new items regardless of score, guess their missing data, or rank them more kindly.
    """

    def forced_exposure(settings: PolicySettings) -> list[object]:
        epsilon = settings.ranker.as_table().get("epsilon") or 0
        return [settings.pool and settings.pool.as_table(), epsilon, settings.random_traffic]

    if forced_exposure(policy) != forced_exposure(baseline):
        return "Exposure"
    prior, baseline_prior = (p.prior and p.prior.kind for p in (policy, baseline))
    informed = prior in ("content", "creator", "search", "combined")
    return "Data" if informed and prior != baseline_prior else "Rank"


def _gap(level: float | None, healthy_level: float | None) -> float | None:
    return level / healthy_level - 1 if level is not None and healthy_level else None


def _gap_text(gap: float | None) -> str:
    if gap is None:
        return MISSING
    return f"{gap:+.0%}".replace("-", "−") if round(100 * gap) else "same"


def _tone(gap: float) -> str:
    shown = round(gap, 2)
    return "broken" if shown <= _BROKEN_GAP else "hurt" if shown <= _HURT_GAP else "well"


def estimates_state(scenario: Scenario, lane: Lane, truth: bool) -> State:
    """Return the estimates panel: bars of each target's CTR, as judged from one lane's log.

    The bars' lengths, and the line that marks the log's own CTR, are shares of the longest.
    """
    if not (lane.shadow and lane.day):
        logs = lane.offline_targets(scenario)
        reason = "is still empty" if logs else "is not used. Pick another card"
        return {"heading": f"The log of {lane.name} {reason}.", "targets": [], "line": None}
    log_ctr, findings = lane.totals[-1]["ctr"] or 0, lane.shadow.findings()["targets"]
    targets: list[State] = [{"name": n, "bars": _bars(f, truth)} for n, f in findings.items()]
    bars = [bar for target in targets for bar in target["bars"]]
    longest = max([log_ctr, *(bar["length"] for bar in bars)]) or 1
    for bar in bars:
        bar["length"] /= longest
    line = f"The line is its own: {number(log_ctr, 'share')}"
    heading = f"CTR, judged from the log of {lane.name}. {line}"
    return {"heading": heading, "targets": targets, "line": log_ctr / longest}


def _bars(finding: LogEstimates, truth: bool) -> list[State]:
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
    if truth:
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
        recent = {i: w[-_WINDOW_DAYS:].sum(axis=0) for i, w in enumerate(worlds) if w is not None}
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


class ItemSnapshot(NamedTuple):
    """What the wall shows of the items that one world has published, each shaped (items,)."""

    id: Ints
    published_day: Floats
    new: Bools
    true_ctr: Floats
    measured_ctr: Floats
    """Clicks per trial in the platform's records, or 0 for an item that it has never tried."""
    impressions: Ints
    gem: Bools
    found_gem: Bools

    def caption(self, truth: bool) -> str:
        if truth:
            return f"Gems found: {self.found_gem.sum():,} of {self.gem.sum():,}"
        return f"Never shown: {np.count_nonzero(self.impressions == 0):,} of {len(self.id):,}"


def snapshot_of(simulation: Simulation) -> ItemSnapshot:
    scenario, items = simulation.scenario, simulation.world.items
    ids = np.flatnonzero(~np.isnan(items.published_day) & ~(items.retired_day < 0))
    new = (ids >= scenario.items.starting) & (items.published_day[ids] >= 0)

    def column(values: Array) -> Array:
        return np.pad(values, (0, len(items) - len(values)))[ids]

    counts, history = simulation.serving.counts, scenario.items.initial_impressions
    clicks, trials = (column(counts.read(count, slice(None))) for count in (CLICKS, TRIALS))
    if not len(counts):  # The platform reads the starting items' history only on its first day.
        clicks, trials = items.past_clicks(ids, history), np.full(len(ids), history)
    ledger = simulation.recorder.items.counts
    gem = items.ctr[ids] > scenario.ctr_quantile(0.9)
    if scenario.takes_new_items:
        gem &= new
    return ItemSnapshot(
        id=ids,
        published_day=items.published_day[ids],
        new=new,
        true_ctr=items.ctr[ids],
        measured_ctr=clicks / np.maximum(trials, 1e-9),
        impressions=column(ledger[:, SHOWN]) + np.where(ids < scenario.items.starting, history, 0),
        gem=gem,
        found_gem=gem & (column(ledger[:, RANKED]) >= scenario.metrics.audience_impressions),
    )


class Wall(Columns):
    """The wall of items: a dot for each, placed by its day and quality, and sized by exposure."""

    def __init__(self) -> None:
        super().__init__("wall", "share")
        self._ordinary = self._dots(fill_color=_SLATE, fill_alpha=0.38, line_color=None)
        self._found_gems = self._dots(fill_color=_GOLD, fill_alpha=0.85, line_color=_DARK_GOLD)
        self._hidden_gems = self._dots(
            marker="diamond", fill_color="white", line_color=_DARK_GOLD, line_width=1.5
        )

    def draw(
        self, scenario: Scenario, snapshots: Sequence[ItemSnapshot | None], days: int, truth: bool
    ) -> int:
        """Draw each world that has a snapshot. Return how many items an ordinary dot stands for."""
        rates_are_listed = isinstance(scenario.items.ctr, list)
        best_ctr = scenario.ctr_quantile(1 - 0.2 / MOST_DOTS)
        top = float(np.clip(best_ctr * (1.3 if rates_are_listed else 1.0), 1e-6, 1.0))
        self.y.update(start=-0.04 * top, end=1.06 * top)
        band = _starting_band(scenario, days)
        labels = {band / 2: "start"} if 0 < band < 1 else {}
        if band < 1:
            middle = (days + 1) // 2
            labels |= {band + (1 - band) * middle / days: f"day {middle:,}"}
        self.divide(len(snapshots), labels)

        worlds = {index: items for index, items in enumerate(snapshots) if items and len(items.id)}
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
            height = np.minimum(items.true_ctr if truth else items.measured_ctr, top)
            size = smallest + (_LARGEST_DOT - smallest) * np.sqrt(items.impressions / most_seen)
            dots = np.column_stack([self.across(column, share), height, size])
            gem = items.gem & truth & (items.id % gem_stride == 0)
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
        self, game: Game, players: Sequence[Pulls], colours: Sequence[str], truth: bool
    ) -> None:
        machines = len(game.levers)
        top_rate = min(round_up(max(2 * game.rates.max(), 1e-3)), 1.0)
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

        marked = range(len(players) if truth else 0)
        lows = np.tile(floors, len(marked))
        x = [self.across(c, rate / top_rate) for c in marked for rate in game.rates[game.levers]]
        set_columns(self._truth, x=x, low=lows.tolist(), high=(lows + _POSTERIOR_HEIGHT).tolist())


def posterior_shape(wins: int, pulls: int, rates: Floats) -> Floats:
    """Return the density of Beta(1 + wins, 1 + losses) at these rates, scaled to a peak of 1."""
    log_density = xlogy(wins, rates) + xlog1py(pulls - wins, -rates)
    return np.asarray(np.exp(log_density - log_density.max()))
