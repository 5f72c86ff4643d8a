"""Looking up and ranking in a sparse user × item table of click chances."""

from typing import NamedTuple

import numpy as np

from feedsim.api.arrays import (
    EMPTY,
    Barred,
    Floats,
    Ints,
    Keys,
    Ranking,
    empty_marks,
    kernel,
    mark,
    pad,
    push,
    room_for,
    unit,
)


class Cells(NamedTuple):
    """The table's cells above 0, in compressed sparse row form."""

    starts: Ints
    """Where each row begins in `column` and `chance`, and then where the last row ends."""
    column: Ints
    """Each cell's column. They rise within a row."""
    chance: Floats


class _Candidates(NamedTuple):
    """The items that may be ranked."""

    id: Ints
    id_of_column: Ints
    score: Floats
    """Each item's score, by id from the lowest. It is -1 for ids that are not candidates."""
    niche_of_id: Ints
    halvings_per_day: Floats


@kernel
def look_up(cells: Cells, rows: Ints, shown: Ints, column_of: Ints, chances: Floats) -> None:
    """Write each shown item's click chance into `chances`, zeros shaped (requests, slots).

    `rows` holds each request's row of the table, and `column_of` each item id's column.
    """
    starts, column, chance = cells
    for request in range(len(rows)):
        end = starts[rows[request] + 1]
        for slot in range(shown.shape[1]):
            if shown[request, slot] != EMPTY:
                wanted, low, high = column_of[shown[request, slot]], starts[rows[request]], end
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if column[middle] < wanted else (low, middle)
                if low < end and column[low] == wanted:
                    chances[request, slot] = chance[low]


def top_cells(
    cells: Cells,
    rows: Ints,
    id_of: Ints,
    ids: Ints,
    score: Floats,
    niche_of_id: Ints,
    weight: Floats,
    seen: Ints,
    keys: Keys,
    count: int,
    ageing: tuple[Floats, Floats],
) -> Ranking:
    """Rank the rising `ids` as `top_by_niche` does, with each score multiplied by its cell.

    `rows` holds each request's row of the table, and `id_of` each column's item id.
    """
    ranking, (marks, lowest) = room_for(len(keys), count), empty_marks(ids)
    by_id, (halvings_per_day, days) = np.full(len(marks), -1.0), ageing
    by_id[ids - lowest] = score
    items = _Candidates(ids, id_of, by_id, niche_of_id, halvings_per_day)
    _top_cells(cells, items, rows, weight, days, marks, lowest, seen, keys, ranking)
    return ranking


@kernel
def _top_cells(
    cells: Cells,
    items: _Candidates,
    rows: Ints,
    weight: Floats,
    days: Floats,
    marks: Ints,
    lowest: int,
    seen: Ints,
    keys: Keys,
    ranking: Ranking,
) -> None:
    (starts, column, chance), (best, scores) = cells, ranking
    ids, id_of, score, niche, halvings_per_day = items
    for row in range(len(keys)):
        mark(Barred(marks, lowest, row + 1), seen[row])
        filled, floor = 0, -np.inf
        for cell in range(starts[rows[row]], starts[rows[row] + 1]):
            item = id_of[column[cell]]
            at = item - lowest
            if 0 <= at < len(marks) and score[at] >= 0 and marks[at] != row + 1:
                marks[at], value = row + 1, score[at] * weight[row, niche[item]] * chance[cell]
                if len(days):
                    value *= np.exp2(-days[row] * halvings_per_day[item])
                if value >= floor:
                    filled, floor = push(best[row], scores[row], filled, keys[row], item, value)
        # Any items will do for the rest of the slate, since none of them would be clicked.
        start = int(unit(keys[row]) * len(ids))
        for step in range(len(ids)):
            if floor >= 0:
                break
            item = ids[(start + step) % len(ids)]
            if marks[item - lowest] != row + 1:
                filled, floor = push(best[row], scores[row], filled, keys[row], item, 0.0)
        pad(best[row], scores[row], filled)
