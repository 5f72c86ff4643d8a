"""Tables, prose and a progress bar for the terminal, in at most 80 columns.

Text is never read as markup or as control codes.
"""

import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import list2cmdline
from typing import Any, TextIO

import rich.box
import rich.table
import rich.text
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from feedsim.errors import printable
from feedsim.report.blocks import Table, Text, Tone
from feedsim.report.wording import legible

WIDTH = 80
_STYLES = {"": "", "good": "green", "bad": "red", "strong": "bold", "quiet": "dim"}
_LONGEST_NAME = 24
"""Names with more letters than this fold, and leave their room to the numbers."""
_GAP = 2
_PROGRESS_SECONDS = 5
"""The least time between two lines of progress, where there is no terminal."""

Column = list[Text]
"""A table's column: its header, then its cells."""


def console(*, stderr: bool = False, into: TextIO | None = None) -> Console:
    """Return a console that reads no markup, and writes to the screen or `into` a file."""
    text_only: dict[str, Any] = {"force_jupyter": False, "force_terminal": False} if into else {}
    plain = Console(
        file=into, stderr=stderr, markup=False, emoji=False, highlight=False, **text_only
    )
    plain.width = min(plain.width, WIDTH) if plain.is_terminal else WIDTH
    return plain


def say(text: str = "", tone: Tone = "", *, stderr: bool = False) -> None:
    """Print a paragraph, wrapped."""
    show(Text(text, tone), console(stderr=stderr))


def for_shell(path: Path | str) -> str:
    """Quote a path as this system's shell needs it. On Windows, single quotes do not work."""
    return list2cmdline([path]) if sys.platform == "win32" else shlex.quote(str(path))


def say_path(label: str, path: object = "", *, stderr: bool = False) -> None:
    """Print a path unbroken, however long, so that it can be copied."""
    console(stderr=stderr).print(printable(f"{label} {path}".rstrip()), soft_wrap=True)


def show(block: Text | Table, out: Console | None = None) -> None:
    """Print a paragraph or a table."""
    out = out or console()
    if isinstance(block, Text):
        for line in _styled(block).wrap(out, out.width):
            line.rstrip()
            out.print(line)
        return
    if block.title:
        show(Text(block.title, "strong"), out)
    for number, grid in enumerate(_grids(block, out.width)):
        if number:
            out.print()
        out.print(grid)
    if block.note:
        show(Text(block.note, "quiet"), out)


def _grids(table: Table, width: int) -> list[rich.table.Table]:
    """Lay a table out in `width`. Numbers never fold: columns that do not fit go below."""
    rows = [table.headers, *filter(None, table.rows)]
    columns = [list(map(Text.of, column)) for column in zip(*rows, strict=True)]
    labels, numbers = columns[: table.text_columns], columns[table.text_columns :]
    if not numbers or sum(_widest(column) + _GAP for column in columns) - _GAP <= width:
        return [_grid(table, columns, [None] * len(columns))]
    room = width + _GAP - sum(min(_longest_word(label), _LONGEST_NAME) + _GAP for label in labels)
    # An interval may stand under its value, if that saves a table.
    stacked = [
        [header, *(Text(re.sub(r" (?=[±\[])", "\n", text), tone) for text, tone in cells)]
        for header, *cells in numbers
    ]
    return [
        _grid(table, labels + part, _widths(labels, part, width))
        for part in min(_side_by_side(numbers, room), _side_by_side(stacked, room), key=len)
    ]


def _side_by_side(columns: list[Column], room: int) -> list[list[Column]]:
    """Split the columns into runs, each of which fits in `room`."""
    parts: list[list[Column]] = []
    for column in columns:
        if not parts or sum(_narrowest(other) + _GAP for other in [*parts[-1], column]) > room:
            parts.append([])
        parts[-1].append(column)
    return parts


def _widths(labels: list[Column], numbers: list[Column], width: int) -> list[int | None]:
    """Return each column's width. Spare room unfolds the rows' names first, then the headers."""
    columns = labels + numbers
    widths = [min(_longest_word(label), _LONGEST_NAME) for label in labels]
    widths += map(_narrowest, numbers)
    for wishes in list(map(_narrowest, columns)), list(map(_widest, columns)):
        while sum(widths) + _GAP * (len(widths) - 1) < width and (
            short := [place for place, wish in enumerate(wishes) if widths[place] < wish]
        ):
            widths[min(short, key=widths.__getitem__)] += 1
    return list(widths)


def _grid(table: Table, columns: list[Column], widths: list[int | None]) -> rich.table.Table:
    grid = rich.table.Table(
        box=rich.box.HORIZONTALS, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False
    )
    rows = zip(*columns, strict=True)
    for number, (header, width) in enumerate(zip(next(rows), widths, strict=True)):
        left = number < table.text_columns
        grid.add_column(
            _styled(header), justify="left" if left else "right", overflow="fold", width=width
        )
    for row in table.rows:
        if row:
            grid.add_row(*map(_styled, next(rows)))
        else:
            grid.add_section()
    return grid


def _widest(cells: Iterable[Text]) -> int:
    lines = (line for cell in cells for line in legible(cell.text).split("\n"))
    return max(map(cell_len, lines), default=0)


def _narrowest(column: Column) -> int:
    """Return a column's width once its header is folded."""
    return max(_longest_word(column[:1]), _widest(column[1:]))


def _longest_word(cells: Iterable[Text]) -> int:
    return _widest(Text(cell.text.replace(" ", "\n")) for cell in cells)


def _styled(cell: Text) -> rich.text.Text:
    return rich.text.Text(legible(cell.text), _STYLES[cell.tone])


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. Without a terminal, it prints a few lines."""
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
    # The pace is measured from the first progress, since starting the workers takes a while.
    first: tuple[float, float] | None = None
    print(f"{label}...", file=sys.stderr, flush=True)

    def report(done: float) -> None:
        nonlocal printed, first, quarter
        now = time.monotonic()
        if first is None:
            if done:
                first, printed = (now, done), now
        elif first[1] < done < 1 and done * 4 >= quarter and now - printed >= _PROGRESS_SECONDS:
            printed, quarter = now, int(done * 4) + 1
            left = (now - first[0]) * (1 - done) / (done - first[1])
            print(f"  {done:.0%}, about {left:,.0f} s left", file=sys.stderr, flush=True)

    return report
