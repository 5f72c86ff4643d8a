"""Progress from inside tasks that run in other processes."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

OnProgress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""

_MARKS = 2_000
_POLL_SECONDS = 0.2


@dataclass
class Meter:
    """Appends marks to a shared file, whose length is then the progress of all tasks."""

    path: Path
    total_work: float
    _owed: float = 0.0

    def add(self, work: float) -> None:
        self._owed += work / self.total_work * _MARKS
        if marks := int(self._owed):
            self._owed -= marks
            with self.path.open("ab") as file:
                file.write(bytes(marks))


@contextmanager
def metered(total_work: float, on_progress: OnProgress | None) -> Iterator[Meter | None]:
    if on_progress is None:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="feedsim-") as folder:
        path, done = Path(folder, "progress"), threading.Event()
        path.touch()

        def poll() -> None:
            while not done.wait(_POLL_SECONDS):
                on_progress(min(path.stat().st_size / _MARKS, 1))

        (thread := threading.Thread(target=poll, daemon=True)).start()
        try:
            yield Meter(path, total_work)
        finally:
            done.set()
            thread.join()
        on_progress(1)
