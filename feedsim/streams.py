"""Standard output and error whose failure does not stop the work that writes to them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class ForgivingStream:
    """A text stream that discards its output once a write has failed, as after `| head -1`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._forgiven():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._forgiven():
            self._stream.flush()

    @contextmanager
    def _forgiven(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error
            # Redirecting the descriptor also covers buffered text, and later child processes.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
