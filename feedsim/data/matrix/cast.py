"""A matrix in memory, and which of its rows and columns the users and items of a run play."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feedsim.api.arrays import Array, Floats, Ints, KeyedRng, Ranking
from feedsim.api.simulation import Cast, DatasetFacts, GivenItems
from feedsim.data.matrix.kernels import Cells, look_up, top_cells

MOST_MATRIX_ROWS = 20_000_000
_TASTE_STRENGTH = 2.0
"""The strength, in clicks, of the prior that a user likes a topic as the average user does."""


@dataclass(frozen=True, eq=False)
class ClickMatrix:
    """A user × item table of click chances, with everything numbered in the order of its names."""

    cells: Cells
    user_names: Array
    """The names as UTF-8 bytes, which take a quarter of the room of NumPy's text."""
    item_names: Array
    items: GivenItems
    """The mean chance, topic and creator of each column."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the matrix between the branches of a run, since it never changes."""
        return self

    def cast(self, users: int, items: int, keyed_rng: KeyedRng) -> "MatrixCast":
        return MatrixCast(self, users, items, keyed_rng)

    def bytes_needed(self) -> int:
        """Return the memory that the matrix takes in a worker, with the copy that is sent there."""
        return 2 * sum(part.nbytes for part in (*self.cells, self.user_names, self.item_names))

    def facts(self, sha256: dict[str, str]) -> DatasetFacts:
        ctr, topic, creator = self.items
        return DatasetFacts(
            sha256=sha256,
            users=len(self.user_names),
            items=len(ctr),
            topics=0 if topic is None else int(topic.max()) + 1,
            creators=0 if creator is None else int(creator.max()) + 1,
            mean_ctr=float(ctr.mean()),
            ctr_deciles=np.quantile(ctr, np.arange(11) / 10).tolist(),
        )


class MatrixCast(Cast):
    """The row that each user of one run plays, and the column that each item plays.

    Both are dealt in a keyed random order, unless all are there from the start. Once every row has
    been dealt, they are dealt again.
    """

    dataset = "matrix"

    def __init__(self, matrix: ClickMatrix, users: int, items: int, keyed_rng: KeyedRng) -> None:
        rows, columns = len(matrix.user_names), len(matrix.item_names)
        self._matrix, self._later_rows = matrix, keyed_rng.permutation("matrix rows", rows)
        self._first_rows = np.arange(rows) if users == rows else self._later_rows
        self.column_of = (
            np.arange(columns)
            if items == columns
            else keyed_rng.permutation("matrix columns", columns)
        )
        self.id_of = self.column_of.argsort()
        ctr, topic, creator = matrix.items
        self.items = GivenItems(
            ctr[self.column_of],
            *(None if trait is None else trait[self.column_of] for trait in (topic, creator)),
        )

    def rows(self, users: Ints) -> Ints:
        """Return the row that each of these users plays."""
        turn, place = np.divmod(users, len(self._first_rows))
        return np.where(turn, self._later_rows[place], self._first_rows[place])

    def chances(self, users: Ints, shown: Ints) -> Floats:
        chances = np.zeros(shown.shape)
        look_up(self._matrix.cells, self.rows(users), shown, self.column_of, chances)
        return chances

    def best(self, users: Ints, ids: Ints, scores: Floats, *search: Any) -> Ranking:
        return top_cells(self._matrix.cells, self.rows(users), self.id_of, ids, scores, *search)

    def user_names(self, users: Ints) -> Array:
        return np.strings.decode(self._matrix.user_names[self.rows(users)], "utf-8")

    def item_names(self, ids: Ints) -> Array:
        return np.strings.decode(self._matrix.item_names[self.column_of[ids]], "utf-8")

    def tastes(self, users: Ints) -> Floats | None:
        """Return each user's clicks on a topic ÷ the average user's, shaped (users, topics)."""
        (starts, column, chance), (ctr, topic, _) = self._matrix.cells, self._matrix.items
        if topic is None:
            return None
        usual = np.bincount(topic, ctr)
        rows = (slice(starts[row], starts[row + 1]) for row in self.rows(users))
        clicks = [np.bincount(topic[column[row]], chance[row], len(usual)) for row in rows]
        return np.asarray((np.array(clicks) + _TASTE_STRENGTH) / (usual + _TASTE_STRENGTH))
