"""Tables and prose in at most 80 columns. Text is never read as markup or as control codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

WIDTH = 80
_STYLES = {"": "", "good": "green", "bad": "red", "strong": "bold", "quiet": "dim"}


@dataclass(frozen=True)
class Cell:
    text: str
    tone: str = ""
    """"good", "bad", "strong", "quiet", or none."""


@dataclass(frozen=True)
class Table:
    """What both the terminal and the report can show."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    """An empty row draws a rule."""
    title: str = ""
    note: str = ""
    text_columns: int = 1
    """So many leading columns are set to the left; the rest hold numbers."""


def printable(text: str) -> str:
    """With control characters spelled out, so that they steer nothing."""
    return "".join(c if c.isprintable() or c in "\n\u00a0\u3000" else ascii(c)[1:-1] for c in text)


def console(*, stderr: bool = False) -> Console:
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    plain.width = min(plain.width, WIDTH) if plain.is_terminal else WIDTH
    return plain


def say(text: str = "", tone: str = "", *, stderr: bool = False) -> None:
    """Print a paragraph, wrapped."""
    out = console(stderr=stderr)
    for line in _text(Cell(text, tone)).wrap(out, out.width):
        line.rstrip()
        out.print(line)


def say_path(label: str, path: object, *, stderr: bool = False) -> None:
    """Print a path unbroken, however long, so that it can be copied."""
    console(stderr=stderr).print(printable(f"{label} {path}"), soft_wrap=True)


def show(table: Table) -> None:
    """Print a table. If it is too wide its text columns fold first, and nothing is cut off."""
    out = console()
    grid = rich.table.Table(box=rich.box.HORIZONTALS, show_edge=False, padding=(0, 0, 0, 1))
    grid.pad_edge = False
    widths = _widths(table, out.width)
    for column, (header, width) in enumerate(zip(table.headers, widths, strict=True)):
        left = column < table.text_columns
        grid.add_column(
            _text(header), justify="left" if left else "right", overflow="fold", width=width
        )
    for row in table.rows:
        if row:
            grid.add_row(*map(_text, row))
        else:
            grid.add_section()
    if table.title:
        say(table.title, "strong")
    out.print(grid)
    if table.note:
        say(table.note, "quiet")


def _widths(table: Table, room: int) -> list[int]:
    """Each column's width: headers fold first, then text, and numbers only as a last resort."""

    def widest(texts: Sequence[str]) -> int:
        return max((cell_len(text) for text in texts), default=0)

    columns = range(len(table.headers))
    cells = [
        [line for row in table.rows if row for line in _text(row[column]).plain.splitlines()]
        for column in columns
    ]
    headers = [printable(header) for header in table.headers]
    widths = [max(widest(cells[c] + headers[c].splitlines()), 1) for c in columns]
    unbroken = [widest(cells[c] + headers[c].split()) for c in columns]
    folded = [min(unbroken[c], 14) if c < table.text_columns else widest(cells[c]) for c in columns]
    room -= 2 * (len(widths) - 1)
    for floors in unbroken, folded, [2] * len(widths):
        while sum(widths) > room and (loose := [c for c in columns if widths[c] > floors[c]]):
            widths[max(loose, key=lambda c: widths[c])] -= 1
    return widths


def _text(cell: str | Cell) -> Text:
    cell = Cell(cell) if isinstance(cell, str) else cell
    return Text(printable(cell.text), _STYLES[cell.tone])
