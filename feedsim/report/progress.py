"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_LEAST_SECONDS = 5
"""Between two lines."""


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. Without a terminal it prints a few lines."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _progress_lines(label)
        return
    caption = TextColumn("{task.description}", markup=False)
    columns = caption, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)


def _progress_lines(label: str) -> Callable[[float], None]:
    printed, quarter = time.monotonic(), 0
    first: tuple[float, float] | None = None  # Starting the workers says nothing of the pace.
    print(f"{label}...", file=sys.stderr, flush=True)

    def report(done: float) -> None:
        nonlocal printed, first, quarter
        now = time.monotonic()
        if first is None:
            first, printed = (now, done) if done else None, now
        elif first[1] < done < 1 and done * 4 >= quarter and now - printed >= _LEAST_SECONDS:
            printed, quarter = now, int(done * 4) + 1
            left = (now - first[0]) * (1 - done) / (done - first[1])
            print(f"  {done:.0%}, about {left:,.0f} s left", file=sys.stderr, flush=True)

    return report
