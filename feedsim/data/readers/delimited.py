"""The rows of a CSV file as text, a block at a time, each with its line number."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

import polars as pl
from xopen import xopen

from feedsim.api import InputError
from feedsim.api.simulation import encoding_of
from feedsim.data.readers.columns import HeadingsError, count_known
from feedsim.data.readers.notations import TRUTHS

SEPARATORS = ",", ";", "\t", "|", "::"
HEADER_WITHIN_LINES = 50
SAMPLE_BYTES = 1 << 20
BLOCK_CHARACTERS = 1 << 23
TOTAL = r"(?i)^((grand )?totals?|sum|summe|gesamt|合计|总计)\s*:?$"
# Stands between a row's cells on their way into a frame. In the file, it counts as a space.
GAP = "\0"
_TWO_COLONS = "\x1f"
"""Stands for "::" on the way through the csv module, whose separator is one character."""
FILLED = r"[^\s\x00]"
# The default of 128 KB would refuse an article's text in a column that is not even used.
csv.field_size_limit(1 << 24)


@dataclass(frozen=True)
class TextFile:
    """A file of text in any common encoding. It may be packed with gzip, bz2, xz or zstd."""

    path: Path
    encoding: str

    @classmethod
    def of(cls, path: Path, encoding: str | None) -> Self:
        path = path.absolute()  # To xopen, "-" would be the standard input.
        return cls(path, encoding or _sample_encoding(path))

    def open(self) -> TextIO:
        # Escapes keep two ids distinct even if their bytes are not valid text.
        return xopen(self.path, "rt", threads=0, encoding=self.encoding, errors="backslashreplace")


def _sample_encoding(path: Path) -> str:
    with xopen(path, "rb", threads=0) as file:
        start = file.read(SAMPLE_BYTES)
    if start[257:262] == b"ustar":
        raise InputError("this is a tar archive. Unpack it, and name the table.")
    if len(start) == SAMPLE_BYTES and b"\0" not in start:
        # A sample that ends in mid-character is valid in no encoding.
        start = b"".join(start.splitlines(keepends=True)[:-1])
    if encoding := encoding_of(start):
        return encoding
    if b"\0" in start:
        raise InputError("this is neither Parquet nor text. Save the table as CSV or Parquet.")
    raise InputError(
        "this is neither Parquet nor text in a common encoding. "
        "Save it as CSV in UTF-8, or name its encoding with --encoding."
    )


class Delimited:
    """A CSV file whose header is the early line with the most known headings."""

    def __init__(self, text: TextFile, mapping: Mapping[str, str]) -> None:
        self._path, self._open = text.path, text.open
        self.notes: list[str] = []
        with self._open() as file:
            lines = [file.readline(1 << 17) for _ in range(HEADER_WITHIN_LINES)]
        if not "".join(lines).strip("\ufeff \t\n"):
            raise InputError("the file is empty.")

        # Libraries' sniffers go by a table's shape, which titles and lists in cells disturb.
        def likeliest(marks: Sequence[str]) -> tuple[int, str, list[str]]:
            ways = itertools.product(enumerate(lines, 1), marks)
            return max(
                ((number, mark, _cells(line, mark)) for (number, line), mark in ways),
                key=lambda way: (count_known(way[2], mapping), len(way[2])),
            )

        way = likeliest(SEPARATORS)
        # Any title has spaces between its words, so they are the last resort.
        if not count_known(way[2], mapping):
            spaced = likeliest(" ")
            if count_known(spaced[2], mapping) or not way[2][1:]:
                way = spaced
        self._header_line, self.separator, self.headings = way
        self._refuse_headless(lines[self._header_line :], mapping)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Frames of `row` and the columns "0", "1", …, without blank rows or a closing total."""
        held = None
        for block in filter(len, map(self._columns, self._rows())):
            if held is not None:
                yield held
            held = block
        if held is not None:
            row, *cells = held.row(-1)
            if re.match(TOTAL, next(filter(None, cells), "")):
                self.notes.append(f"Row {row} of {self._path.name} is a total: left out.")
                held = held[:-1]
            yield held

    def _refuse_headless(self, below: list[str], mapping: Mapping[str, str]) -> None:
        """A header has a word above at least one column of numbers."""
        top = self.headings
        if mapping and len(top) > 2 and top == [str(index) for index in range(len(top))]:
            return  # As pandas heads columns that have no names.
        rows = (zip(top, _cells(line, self.separator), strict=False) for line in below)
        above_values = {heading for row in rows for heading, cell in row if _is_value(cell)} - {""}
        named = count_known(top, {}) > 1 or not all(map(_is_value, above_values))
        if any(map(_is_value, top)) and not named:
            raise HeadingsError(
                top,
                f"there is no header row: row {self._header_line} already holds values "
                f"({', '.join(top)[:40]}). Add a first line that names the columns, such as "
                f"{self.separator.join(['user_id', 'item_id', 'click'])!r}.",
            )

    def _rows(self) -> Iterator[pl.DataFrame]:
        """Frames of `row` and `text`, which is the row's cells with a gap between them."""
        with self._open() as file:
            for _ in range(self._header_line):
                file.readline()
            line = self._header_line + 1
            while lines := file.readlines(BLOCK_CHARACTERS):
                rows = pl.Series(lines)
                if rows.str.contains_any(['"', GAP]).any():
                    rows = self._parse(lines, file, line)
                elif self.separator == " ":
                    rows = rows.str.strip_chars(" \n").str.replace_all(" +", GAP)
                else:  # Without quotes there is nothing to parse, and splitting is far quicker.
                    rows = rows.str.strip_suffix("\n")
                    rows = rows.str.replace_all(self.separator, GAP, literal=True)
                heights = rows.str.count_matches("\n", literal=True) + 1
                yield pl.DataFrame({"row": heights.cum_sum() - heights + line, "text": rows})
                line += int(heights.sum())

    def _parse(self, lines: list[str], rest: TextIO, line: int) -> pl.Series:
        # A quoted field may hold line breaks, and so run on past the end of the block.
        source = (each.replace(GAP, " ") for each in itertools.chain(lines, rest))
        reader = _split(source, self.separator, strict=True)
        rows: list[str] = []
        try:
            rows.extend(map(GAP.join, itertools.islice(reader, len(lines))))
        except csv.Error as error:
            line += sum(row.count("\n") + 1 for row in rows)
            raise InputError(
                f"row {line} has a quotation mark that is not closed or not doubled ({error}). "
                "Mend that row, or export the file again."
            ) from None
        return pl.Series(rows)

    def _columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        names = [str(index) for index in range(len(self.headings))]
        cells = pl.col("text").str.splitn(GAP, len(names) + 1)
        cells = cells.struct.rename_fields([*names, "surplus"]).struct.unnest()
        block = rows.filter(pl.col("text").str.contains(FILLED)).select("row", cells)
        if len(long := block.filter(pl.col("surplus").str.contains(FILLED))):
            raise InputError(
                f"row {long['row'][0]} has more fields than the {len(names)} headings in "
                f"row {self._header_line}. Quote any value that holds a {self.separator!r}."
            )
        if self.separator == " " and len(short := block.filter(pl.col(names[-1]).is_null())):
            raise InputError(
                f"row {short['row'][0]} has fewer fields than headings, and spaces cannot show "
                "which is missing. Write NA in empty cells."
            )
        return block.select("row", pl.col(names).str.strip_chars().replace("", None))


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator != "::":
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    rows = _split((line.replace("::", _TWO_COLONS) for line in lines), _TWO_COLONS, strict)
    return ([cell.replace(_TWO_COLONS, "::") for cell in row] for row in rows)


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(_split([line.lstrip("\ufeff")], separator))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_value(cell: str) -> bool:
    """A number, a date or several of them, or true or false."""
    has_word = re.search(r"[^\W\d]", cell)
    return cell.lower() in TRUTHS or bool(re.search(r"\d", cell) and not has_word)
