"""The wall of items: placed by quality, and sized by exposure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, Scatter

from feedsim.api.simulation import (
    CLICKS,
    RANKED,
    SHOWN,
    TRIALS,
    Array,
    Bools,
    Floats,
    Ints,
    KeyedRng,
    Scenario,
    Simulation,
    requests_per_day,
)
from feedsim.classroom.charts import Columns

MOST_DOTS = 1_500
"""In one world. Beyond it an even sample is drawn, the same in every world."""
GOLD, DARK_GOLD, SLATE = "#FFC933", "#8A5A00", "#5B7083"
_SMALLEST, _LARGEST = 3.0, 26.0


@dataclass(frozen=True)
class ItemSnapshot:
    """Every item that one world has published so far."""

    id: Ints
    published_day: Floats
    new: Bools
    true_ctr: Floats
    measured_ctr: Floats
    """Clicks per trial in the platform's records; 0 for an item that it has never tried."""
    impressions: Ints
    gem: Bools
    found: Bools

    def caption(self, truth: bool) -> str:
        if truth:
            return f"Gems found: {self.found.sum():,} of {self.gem.sum():,}"
        return f"Never shown: {np.count_nonzero(self.impressions == 0):,} of {len(self.id):,}"


def snapshot_of(simulation: Simulation) -> ItemSnapshot:
    scenario, items = simulation.scenario, simulation.world.items
    ids = np.flatnonzero(~np.isnan(items.published_day) & ~(items.retired_day < 0))
    new = (ids >= scenario.items.starting) & (items.published_day[ids] >= 0)

    def column(values: Array) -> Array:
        return np.pad(values, (0, len(items) - len(values)))[ids]

    counts, history = (
        simulation.serving.counts,
        scenario.items.initial_impressions,
    )
    clicks, trials = (column(counts.read(count, slice(None))) for count in (CLICKS, TRIALS))
    if not len(counts):  # The platform takes in the starting items' history on its first day.
        clicks, trials = items.past_clicks(ids, history), np.full(len(ids), history)
    ledger = simulation.recorder.items
    shown = column(ledger.counts[:, SHOWN]) + history * (ids < scenario.items.starting)
    gem = items.ctr[ids] > scenario.ctr_quantile(0.9)
    if scenario.takes_new_items:
        gem &= new
    return ItemSnapshot(
        id=ids,
        published_day=items.published_day[ids],
        new=new,
        true_ctr=items.ctr[ids],
        measured_ctr=clicks / np.maximum(trials, 1e-9),
        impressions=shown,
        gem=gem,
        found=gem & (column(ledger.counts[:, RANKED]) >= scenario.metrics.audience_impressions),
    )


class Wall(Columns):
    def __init__(self) -> None:
        super().__init__("wall", "share")
        self._plain = self._dots(fill_color=SLATE, fill_alpha=0.38, line_color=None)
        self._found = self._dots(fill_color=GOLD, fill_alpha=0.85, line_color=DARK_GOLD)
        self._unseen = self._dots(
            marker="diamond", fill_color="white", line_color=DARK_GOLD, line_width=1.5
        )

    def draw(
        self, scenario: Scenario, snapshots: Sequence[ItemSnapshot | None], days: int, truth: bool
    ) -> int:
        """Returns how many ordinary items each dot stands for. An unbuilt world has no snapshot."""
        best = scenario.ctr_quantile(1 - 0.2 / MOST_DOTS)
        listed = isinstance(scenario.items.ctr, list)
        top = float(np.clip(best * (1.3 if listed else 1.0), 1e-6, 1.0))
        self.y.update(start=-0.04 * top, end=1.06 * top)
        band = _starting_band(scenario, days)
        labels = {band / 2: "start"} if 0 < band < 1 else {}
        if band < 1:
            middle = (days + 1) // 2
            labels |= {band + (1 - band) * middle / days: f"day {middle:,}"}
        self.divide(len(snapshots), labels)

        built = {place: items for place, items in enumerate(snapshots) if items and len(items.id)}
        # Sized for the end of the run, so that dots grow as it goes on.
        requests = scenario.requests or requests_per_day(scenario, days / 2) * days
        most_seen = max([1, requests / 3, *(items.impressions.max() for items in built.values())])
        stride = _stride([len(items.id) for items in built.values()])
        gem_stride = _stride([int(items.gem.sum()) for items in built.values()])
        layers: list[list[Floats]] = [[], [], []]
        for place, items in built.items():
            scatter = KeyedRng(0).uniform("wall", items.id) * band * (0.9 if band < 1 else 1)
            share = np.where(items.new, band + (1 - band) * items.published_day / days, scatter)
            if listed:
                share = (items.id + 0.5) / len(items.id)
            height = np.minimum(items.true_ctr if truth else items.measured_ctr, top)
            smallest = _SMALLEST if scenario.items.starting > 100 or band < 1 else 2 * _SMALLEST
            size = smallest + (_LARGEST - smallest) * np.sqrt(items.impressions / most_seen)
            dots = np.column_stack([self.across(place, share), height, size])
            gem = items.gem & truth & (items.id % gem_stride == 0)
            layers[0].append(dots[~gem & (items.id % stride == 0)])
            layers[1].append(dots[gem & items.found] + [0, 0, 3])
            layers[2].append(dots[gem & ~items.found] + [0, 0, 6])
        for source, parts in zip((self._plain, self._found, self._unseen), layers, strict=True):
            x, y, size = np.vstack([np.empty((0, 3)), *parts]).T.astype(np.float32, order="C")
            source.data = {"x": x, "y": y, "size": size}
        return stride

    def _dots(self, **look: Any) -> ColumnDataSource:
        return self.layer(Scatter(x="x", y="y", size="size", **look), "x", "y", "size")


def _starting_band(scenario: Scenario, days: int) -> float:
    """The share of a column's width that the starting items get."""
    starting = scenario.items.starting
    if not (starting and scenario.takes_new_items):
        return float(bool(starting))
    return max(0.16, 0.55 * starting / (starting + scenario.items.per_day * days))


def _stride(crowds: Sequence[int]) -> int:
    """A power of two, so that a growing wall only ever thins out."""
    return 1 << (max([1, *crowds]) // (MOST_DOTS + 1)).bit_length()
