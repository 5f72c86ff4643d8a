"""A sweep's worlds. Each is a mix of the values that are not the user's to choose.

Within a world, each distinct policy and setting is an option, and the options are tested together.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feedsim.statistics import differences, signs_of
from feedsim.studies.decision import Contest
from feedsim.studies.goal import Goal, Measured, Standing
from feedsim.studies.sweep.result import CellResult


@dataclass(frozen=True)
class Option:
    """A policy with its settings, in the first of the cells that share its numbers."""

    cell: CellResult
    policy: str
    settings: dict[str, Any]
    metrics: Measured


class World:
    """The options of one world, by name, and the baseline that they are tested against."""

    def __init__(
        self,
        goal: Goal,
        cells: Sequence[CellResult],
        chosen: Sequence[str],
        describe: Callable[[Mapping[str, Any]], str],
        as_written: Measured | None = None,
    ) -> None:
        """`chosen` names the axes that are the user's, and `describe` puts settings in words.

        `as_written` is the baseline without the grid's changes, unless that is the first cell's.
        """
        self._goal, self.cells = goal, [cell for cell in cells if not cell["error"]]
        self.where = {key: v for key, v in cells[0]["settings"].items() if key not in chosen}
        self.options: dict[str, Option] = {}
        self._names: dict[tuple[str, str], str] = {}
        sharing: dict[str, dict[str, list[CellResult]]] = defaultdict(lambda: defaultdict(list))
        for cell in self.cells:
            for policy, metrics in cell["policies"].items():
                sharing[policy][fingerprint(metrics)].append(cell)
        for policy, groups in sharing.items():
            # A key is no part of an option whose numbers are the same whatever its value.
            keys = [key for key in chosen if any(_has_one_value(key, g) for g in groups.values())]
            for number, (first, *others) in enumerate(groups.values(), 1):
                settings = {key: first["settings"][key] for key in keys}
                name = f"{policy} ({describe(settings)})" if settings else policy
                name += f" #{number}" if name in self.options else ""
                self.options[name] = Option(first, policy, settings, first["policies"][policy])
                self._names |= {(_place(cell), policy): name for cell in [first, *others]}
        self.baseline = self._find_baseline(as_written) if self.cells else ""

    def _find_baseline(self, as_written: Measured | None) -> str:
        first = self.cells[0]
        if as_written is None:
            return self.name(first, first["baseline"])
        for name, option in self.options.items():
            if (option.policy, fingerprint(option.metrics)) == (
                first["baseline"],
                fingerprint(as_written),
            ):
                return name
        name = f"{first['baseline']} as written"
        self.options[name] = Option(first, first["baseline"], {}, as_written)
        return name

    def name(self, cell: CellResult, policy: str) -> str:
        """Return the name of the option that a cell's policy is."""
        return self._names[_place(cell), policy]

    def contest(self, rivals: Collection[str] | None = None) -> Contest:
        """Return the contest among these options, or among all that may win."""
        if rivals is None:
            rivals = {n for n, own in self.options.items() if own.policy in own.cell["rivals"]}
        return Contest({n: own.metrics for n, own in self.options.items()}, self.baseline, rivals)

    def standings(self, cell: CellResult, policy: str) -> list[Standing]:
        return self._standings[self.name(cell, policy)]

    def signs(self, cell: CellResult) -> dict[str, int]:
        """Return 1 or -1 for each policy that is clearly above or below the cell's baseline."""
        return {policy: self._signs.get(pair, 0) for policy, pair in self._pairs(cell).items()}

    @cached_property
    def _standings(self) -> dict[str, list[Standing]]:
        options = self.contest().options
        return self._goal.standings(options, self.baseline, options[self.baseline])

    @cached_property
    def _signs(self) -> dict[tuple[str, str], int]:
        metric = self._goal.metric
        values = {
            n: o.metrics[metric]["values"] for n, o in self.options.items() if metric in o.metrics
        }
        pairs = dict.fromkeys(pair for cell in self.cells for pair in self._pairs(cell).values())
        return signs_of(
            {
                (own, base): differences(values[own], values[base])
                for own, base in pairs
                if own != base and own in values and base in values
            }
        )

    def _pairs(self, cell: CellResult) -> dict[str, tuple[str, str]]:
        return {
            policy: (self.name(cell, policy), self.name(cell, cell["baseline"]))
            for policy in cell["policies"]
        }


def fingerprint(metrics: Measured) -> str:
    """Return a text that is the same for two policies only if all their numbers are."""
    return repr([own["values"] for own in metrics.values()])


def _place(cell: CellResult) -> str:
    return repr(sorted(cell["settings"].items()))


def _has_one_value(key: str, cells: Sequence[CellResult]) -> bool:
    return all(cell["settings"][key] == cells[0]["settings"][key] for cell in cells)
