"""Where along each axis the winning policy changes."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from feedsim.studies.sweep.grid import Grid
from feedsim.studies.sweep.result import CellResult, Flip


def find_flips(grid: Grid, results: Sequence[CellResult]) -> list[Flip]:
    flips = []
    for number, axis in enumerate(grid.axes):
        lines = defaultdict(list)
        for cell, result in zip(grid.cells, results, strict=True):
            if result["leaders"]:
                lines[cell.place[:number] + cell.place[number + 1 :]].append(result)
        for line in lines.values():
            if all(isinstance(value, int | float) for value in axis.values):
                line.sort(key=lambda result: result["settings"][axis.name])
            for i, j, clear in changes([result["leaders"] for result in line]):
                before, after = line[i], line[j]
                flips.append(
                    Flip(
                        axis=axis.name,
                        where={k: v for k, v in before["settings"].items() if k != axis.name},
                        between=[before["settings"][axis.name], after["settings"][axis.name]],
                        winners=[before["leaders"][0], after["leaders"][0]],
                        clear=clear,
                    )
                )
    return flips


def changes(leaders: Sequence[Sequence[str]]) -> Iterator[tuple[int, int, bool]]:
    """The places between which the first leader changes, and whether it does so beyond noise.

    A change is clear if each end's winner beats the other's there. Ties may lie between the ends.
    """
    found, start = [], 0
    for j, now in enumerate(leaders):
        for i in range(j - 1, start - 1, -1):
            if leaders[i][0] not in now and now[0] not in leaders[i]:
                found.append((i, j, True))
                start = j
                break
    explained = {step for i, j, _ in found for step in range(i, j)}
    for i, (before, after) in enumerate(itertools.pairwise(leaders)):
        if before[0] != after[0] and i not in explained:
            found.append((i, i + 1, False))
    return iter(sorted(found))
