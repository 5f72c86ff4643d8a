"""Array types, growing columns of items, users or creators, and batches of requests."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]
Index = slice | Ints | Bools

A = TypeVar("A", bound=Array)

EMPTY = -1
"""The id that stands for "no item" in a slate or a history."""


def read_only(array: A) -> A:
    """Forbid writing to the array, and return it."""
    array.setflags(write=False)
    return array


class GrowingColumns:
    """Columns that grow together. Rows that were never written hold their column's fill value."""

    def __init__(self) -> None:
        self._fills: dict[str, Any] = {}
        self._storage: dict[str, Array] = {}
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def column(self, name: str, dtype: Any, fill: Any = 0, width: int | None = None) -> Array:
        """Declare a column that is kept in the attribute `name`, and return it."""
        if hasattr(self, name):
            raise ValueError(f"{name} is taken. Give the column another name.")
        self._fills[name] = fill
        shape = self._size if width is None else (self._size, width)
        self._storage[name] = np.full(shape, fill, dtype)
        setattr(self, name, self._storage[name])
        return self._storage[name]

    def grow(self, size: int) -> None:
        """Make every column at least `size` rows long."""
        if size <= self._size:
            return
        for name, stored in self._storage.items():
            if size > len(stored):
                # Spare rows make growing by one item at a time cheap.
                shape = (max(size, len(stored) * 3 // 2), *stored.shape[1:])
                self._storage[name] = np.full(shape, self._fills[name], stored.dtype)
                self._storage[name][: len(stored)] = stored
        self._size = size
        self._expose()

    def _expose(self) -> None:
        for name, stored in self._storage.items():
            setattr(self, name, stored[: self._size])

    def __getstate__(self) -> dict[str, Any]:
        # A copied view would no longer write through to its storage.
        return {name: value for name, value in vars(self).items() if name not in self._storage}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._expose()


@dataclasses.dataclass
class Batch:
    """Parallel arrays with one row for each request. A field that is switched off is None."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, index: Index) -> Self:
        parts = vars(self).values()
        if isinstance(index, slice):
            return type(self)(*[None if part is None else part[index] for part in parts])
        return self.take(index.nonzero()[0] if index.dtype.kind == "b" else index)

    def take(self, rows: Array, axis: int = 0) -> Self:
        """Return the given rows. On short rows, NumPy's `take` is much faster than indexing."""
        parts = vars(self).values()
        return type(self)(*[None if part is None else part.take(rows, axis) for part in parts])

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Return the batches' rows, in order, as one batch."""
        if len(batches) == 1:
            return batches[0]
        fields = zip(*[vars(batch).values() for batch in batches], strict=True)
        return cls(*[_join(parts) for parts in fields])


def _join(parts: Sequence[Any]) -> Any:
    # A fork can switch a field off, so that only the earlier batches have it.
    if parts[0] is None or parts[-1] is None:
        return None
    return parts[0].join(parts) if isinstance(parts[0], Batch) else np.concatenate(parts)
