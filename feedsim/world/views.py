"""The items and the users, as a user's own mechanism or metric is given them."""

from typing import Any

import numpy as np

from feedsim.arrays import Array, GrowingColumns, read_only


class TruthView:
    """Built-in traits are read-only: what the world derives from them would not follow a write."""

    def __init__(self, columns: GrowingColumns, writable: tuple[str, ...] = ()) -> None:
        vars(self).update(_columns=columns, _writable=set(writable))

    def __len__(self) -> int:
        return len(self._columns)

    def column(self, name: str, dtype: Any, fill: Any = 0, width: int | None = None) -> None:
        """Add a trait of one's own, which is then read and written as an attribute."""
        self._columns.column(name, dtype, fill, width)
        self._writable.add(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Copying looks for these before there are any.
            raise AttributeError(name)
        found = getattr(self._columns, name)
        if isinstance(found, np.ndarray) and name not in self._writable:
            return read_only(found.view())
        return found

    def __setattr__(self, name: str, values: Array) -> None:
        getattr(self, name)[...] = values
