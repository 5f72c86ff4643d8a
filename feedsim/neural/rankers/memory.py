"""The latest examples, kept so that adding some does not copy them all."""

import jax
import numpy as np

from feedsim.api.simulation import Array, Bools
from feedsim.neural.rankers.training import Examples


class Memory:
    """A window that slides along arrays with rows to spare. At their end it moves to new ones."""

    def __init__(self, like: Examples) -> None:
        self._rows, self._start, self._stop = like[:0], 0, 0

    @property
    def examples(self) -> Examples:
        """Oldest first. It is a view, which holds until the next change."""
        return self._rows[self._start : self._stop]

    def add(self, fresh: Examples, most: int) -> None:
        """Add these, and forget all but the latest `most`."""
        fresh = fresh[-most:]
        self._start = max(self._start, self._stop + len(fresh) - most)
        if self._stop + len(fresh) > len(self._rows):
            kept = self.examples
            size = 2 * (len(kept) + len(fresh))
            self._rows = jax.tree.map(lambda like: _room(size, like), fresh)
            self._start = self._stop = 0
            self._append(kept)
        self._append(fresh)

    def keep(self, chosen: Bools) -> None:
        kept, self._stop = self.examples[chosen], self._start
        self._append(kept)

    def _append(self, examples: Examples) -> None:
        start, self._stop = self._stop, self._stop + len(examples)
        jax.tree.map(np.copyto, self._rows[start : self._stop], examples)


def _room(size: int, like: Array) -> Array:
    return np.zeros((size, *like.shape[1:]), like.dtype)
