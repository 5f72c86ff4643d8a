"""The rows of a CSV file as text, a block at a time, each with its line number."""

import csv
import gzip
import io
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TextIO

import charset_normalizer
import polars as pl

from feedsim.errors import InputError
from feedsim.logs.columns import count_known
from feedsim.logs.notations import TRUTHS

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
BLOCK_CHARACTERS = 1 << 23
# A table of numbers has too little prose to tell a hundred code pages apart.
LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]
TOTAL = r"(?i)^((grand )?totals?|sum|summe|gesamt|合计|总计)\s*:?$"


class Delimited:
    """A CSV file whose header is the early line with the most known headings."""

    def __init__(self, path: Path, mapping: Mapping[str, str], encoding: str | None) -> None:
        self._path = path
        self._open_bytes = gzip.open if path.suffix.lower() == ".gz" else open
        self._encoding = encoding or self._detect_encoding()
        self.notes: list[str] = []
        with self._open() as file:
            lines = [file.readline(1 << 17) for _ in range(HEADER_WITHIN_LINES)]
        candidates = [
            (number, separator, _cells(line, separator))
            for number, line in enumerate(lines, 1)
            for separator in SEPARATORS
            if line.strip("\ufeff \t\n")
        ]
        if not candidates:
            raise InputError("the file is empty.")
        self._header_line, self.separator, self.headings = max(
            candidates, key=lambda line: (count_known(line[2], mapping), len(line[2]))
        )
        self._refuse_headless(lines[self._header_line :], mapping)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Frames of `row` and the columns "0", "1", …, without blank rows or a closing total."""
        held = None
        for block in self._all_blocks():
            self._refuse_surplus(block)
            filled = block.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
            if len(filled):
                if held is not None:
                    yield held
                held = filled
        if held is not None:
            label = held[-1].select(pl.coalesce(pl.exclude("row"))).to_series()
            if label.str.contains(TOTAL).item():
                self.notes.append(
                    f"Row {held['row'][-1]} of {self._path.name} is a total: left out."
                )
                held = held[:-1]
            yield held

    def _refuse_headless(self, below: list[str], mapping: Mapping[str, str]) -> None:
        """A header has a word above at least one column of numbers."""
        top = self.headings
        if mapping and len(top) > 2 and top == [str(index) for index in range(len(top))]:
            return  # As pandas heads columns that have no names.
        rows = (_cells(line, self.separator) for line in below)
        numeric = {at for row in rows for at, cell in enumerate(row[: len(top)]) if _is_value(cell)}
        named = count_known(top, {}) > 1 or any(
            top[at] and not _is_value(top[at]) for at in numeric
        )
        if any(map(_is_value, top)) and not named:
            raise InputError(
                f"there is no header row: row {self._header_line} already holds values "
                f"({', '.join(top)[:40]}). Add a first line that names the columns, such as "
                f"{self.separator.join(['user_id', 'item_id', 'click'])!r}."
            )

    def _detect_encoding(self) -> str:
        with self._open_bytes(self._path, "rb") as file:
            start = file.read(1 << 20)
        if b"\0" not in start:
            # A sample that ends in mid-character is valid in no encoding.
            start = start[: start.rfind(b"\n") + 1] or start
        readings = charset_normalizer.from_bytes(start, cp_isolation=LIKELY_ENCODINGS, threshold=1)
        # The library ranks readings as prose, and can prefer another to valid UTF-8 with emoji.
        best = min(
            readings, key=lambda found: "utf_8" not in found.could_be_from_charset, default=None
        )
        if best is None:
            raise InputError(
                "this is neither Parquet nor text in a common encoding. "
                "Save it as CSV in UTF-8, or name its encoding with --encoding."
            )
        return best.encoding

    def _open(self) -> TextIO:
        # Escapes keep two ids distinct even if their bytes are not valid text.
        return self._open_bytes(
            self._path, "rt", encoding=self._encoding, errors="backslashreplace"
        )

    def _all_blocks(self) -> Iterator[pl.DataFrame]:
        # One spare column holds whatever a row has beyond the headings.
        schema = pl.Schema({str(index): pl.String for index in range(len(self.headings) + 1)})
        with self._open() as file:
            for _ in range(self._header_line):
                file.readline()
            line = self._header_line + 1
            while text := file.read(BLOCK_CHARACTERS) + file.readline():
                if '"' in text and not self._is_tidy(text):
                    block, line = self._split_untidy(text, file, line, schema)
                else:
                    block = self._split_tidy(text, schema).with_row_index("row", line)
                    line += len(block)
                cell = pl.exclude("row").str.strip_chars()
                yield block.with_columns(pl.when(cell != "").then(cell))

    def _is_tidy(self, text: str) -> bool:
        """Whether each line is one row, with quotation marks only around whole fields."""
        field = f'("([^"\\n]|"")*"|[^"{self.separator}\\n]*)'
        return bool(
            pl.Series([text]).str.contains(rf"\A{field}([{self.separator}\n]{field})*\z")[0]
        )

    def _split_tidy(self, text: str, schema: pl.Schema) -> pl.DataFrame:
        # A full header line keeps polars from skipping leading blank lines, which count as rows.
        header = self.separator.join(schema)
        block = pl.read_csv(
            f"{header}\n{text}".encode(),
            schema=schema,
            separator=self.separator,
            truncate_ragged_lines=True,
        )
        lines = pl.Series([text.removesuffix("\n")]).str.split("\n")[0]
        if (lines.str.count_matches(self.separator, literal=True) < len(schema)).all():
            return block
        unquoted = lines.str.replace_all('""', "").str.replace_all('"[^"]*"', "text")
        surplus = unquoted.str.splitn(self.separator, len(schema)).struct[-1]
        surplus = surplus.str.replace_all(self.separator, "", literal=True)
        return block.with_columns(surplus.alias(block.columns[-1]))

    def _split_untidy(
        self, text: str, rest: TextIO, first: int, schema: pl.Schema
    ) -> tuple[pl.DataFrame, int]:
        """Slower, but knows each row's line when fields span lines, even past the block's end."""
        lines = io.StringIO(text).readlines()
        reader = csv.reader(
            itertools.chain(lines, rest),
            delimiter=self.separator,
            skipinitialspace=True,
            strict=True,
        )
        rows, starts, width = [], [first], len(self.headings)
        try:
            while reader.line_num < len(lines):
                row = next(reader)
                rows.append("\0".join([*row[:width], "".join(row[width:])]))
                starts.append(first + reader.line_num)
        except csv.Error as error:
            raise InputError(
                f"row {starts[-1]} has a quotation mark that is not closed or not doubled "
                f"({error}). Mend that row, or export the file again."
            ) from None
        cells = pl.Series(rows).str.split_exact("\0", len(schema) - 1)
        block = cells.struct.rename_fields(list(schema)).struct.unnest()
        return block.with_columns(row=pl.Series(starts[:-1], dtype=pl.UInt32)), starts[-1]

    def _refuse_surplus(self, block: pl.DataFrame) -> None:
        long = block.filter(pl.col(str(len(self.headings))).is_not_null())
        if len(long):
            raise InputError(
                f"row {long['row'][0]} has more fields than the {len(self.headings)} headings in "
                f"row {self._header_line}. Quote any value that holds a {self.separator!r}."
            )


def _is_value(cell: str) -> bool:
    """A number, a date or several of them, or true or false."""
    has_word = re.search(r"[^\W\d]", cell)
    return cell.lower() in TRUTHS or bool(re.search(r"\d", cell) and not has_word)


def _cells(line: str, separator: str) -> list[str]:
    reader = csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells
