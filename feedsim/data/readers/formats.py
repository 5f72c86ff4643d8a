"""The kinds of file that hold a table: delimited text, JSON lines and Parquet.

Each has `headings`, and yields `blocks`: frames of the columns "0", "1" and so on, with `row`, the
number by which a message points the user to a row.
"""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote

import polars as pl
from xopen import xopen

from feedsim.api import InputError
from feedsim.api.scenario import encoding_of, parts_of
from feedsim.data.readers.columns import HeadingsError, Hints, count_known
from feedsim.data.readers.parsing import TRUTHS

BLOCK_ROWS, BLOCK_CHARACTERS = 500_000, 1 << 23
_SEPARATORS = ",", ";", "\t", "|", "::"
_HEADER_WITHIN_LINES = 50
_SAMPLE_BYTES = 1 << 20
_TOTAL = r"(?i)^((grand )?totals?|sum|summe|gesamt|合计|总计)\s*:?$"
_GAP = "\0"
"""The mark between a row's cells on their way into a frame. In the file, it counts as a space."""
_TWO_COLONS = "\x1f"
"""The stand-in for "::" within the csv module, whose separator must be one character."""
_FILLED = r"[^\s\x00]"
_JSON_KINDS: dict[type, str] = {dict: "an object", list: "a list"}
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or a zip archive",
    (b"ARROW1", b"ORC\x11", b"ORC\n", b"Obj\x01"): "an Arrow, ORC or Avro file",
    (b"SQLite format",): "a database",
}
# The default of 128 KB would refuse an article's text in a column that is not even used.
csv.field_size_limit(1 << 24)


@contextmanager
def opened(path: Path, hints: Hints) -> Iterator["File"]:
    """Yield the file in its format.

    Any error from reading it becomes an InputError that names it.
    """
    try:
        yield _open(path, hints)
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise
    except Exception as error:
        # The library that xopen picks for a format has an error of its own for a damaged file.
        is_unpacking = re.search("zlib|gzip|isal|lzma|zstd", type(error).__module__)
        unreadable = OSError, EOFError, UnicodeError, pl.exceptions.PolarsError
        if not (is_unpacking or isinstance(error, unreadable)):
            raise
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read: {cause}.") from None


def _open(path: Path, hints: Hints) -> "File":
    """Open a file by what it holds, whatever its name."""
    if path.is_dir():
        _check_parts(path)
        return Parquet(path)
    if path.exists() and not path.is_file():
        raise InputError("this is not a file. Save the table in one, and name that.")
    start = _first_bytes(path)
    for marks, kind in _OTHER_FORMATS.items():
        if start.startswith(marks):
            raise InputError(f"this is {kind}. Save the table as CSV or Parquet.")
    if start.startswith(b"PAR1"):
        return Parquet(path)
    path = path.absolute()  # To xopen, "-" would be the standard input.
    text = TextFile(path, hints.encoding or _detect_encoding(path, hints))
    with text.open() as file:
        is_json = re.search(r'\A[\ufeff\s\[]*\{\s*"|^\{".*\}$', file.read(1_000), re.MULTILINE)
    return JsonLines(text) if is_json else Delimited(text, hints.columns)


def _check_parts(folder: Path) -> None:
    if (folder / "_delta_log").exists():
        raise InputError("a Delta table also holds rows that were deleted. Export it as Parquet.")
    if not (parts := parts_of(folder)):
        raise InputError("this folder holds no Parquet files.")
    for part in parts:
        if not _first_bytes(part).startswith(b"PAR1"):
            raise InputError(
                f"{part.name} is not Parquet, and a folder must hold only the Parquet parts of one "
                "table. Name one file, or move that one away."
            )


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


@dataclass(frozen=True)
class TextFile:
    """A file of text in any common encoding. It may be packed with gzip, bz2, xz or zstd."""

    path: Path
    encoding: str

    def open(self) -> TextIO:
        # Escapes keep two ids distinct even if their bytes are not valid text.
        return xopen(self.path, "rt", threads=0, encoding=self.encoding, errors="backslashreplace")


def _detect_encoding(path: Path, hints: Hints) -> str:
    with xopen(path, "rb", threads=0) as file:
        start = file.read(_SAMPLE_BYTES)
    if start[257:262] == b"ustar":
        raise InputError("this is a tar archive. Unpack it, and name the table.")
    if len(start) == _SAMPLE_BYTES and b"\0" not in start:
        # A sample that ends in mid-character is valid in no encoding.
        start = b"".join(start.splitlines(keepends=True)[:-1])
    if encoding := encoding_of(start):
        return encoding
    if b"\0" in start:
        raise InputError("this is neither Parquet nor text. Save the table as CSV or Parquet.")
    raise InputError(
        "this is neither Parquet nor text in a common encoding. "
        f"Save it as CSV in UTF-8, or name its encoding with {hints.option('encoding')}."
    )


class Delimited:
    """A CSV file whose header is the early line with the most known headings."""

    def __init__(self, text: TextFile, mapping: Mapping[str, str]) -> None:
        self._path, self._open = text.path, text.open
        self.notes: list[str] = []
        with self._open() as file:
            lines = [file.readline(1 << 17) for _ in range(_HEADER_WITHIN_LINES)]
        if not "".join(lines).strip("\ufeff \t\n"):
            raise InputError("the file is empty.")

        # Libraries' sniffers go by a table's shape, which titles and lists in cells disturb.
        def likeliest(marks: Sequence[str]) -> tuple[int, str, list[str]]:
            layouts = itertools.product(enumerate(lines, 1), marks)
            return max(
                ((number, mark, _cells(line, mark)) for (number, line), mark in layouts),
                key=lambda layout: (count_known(layout[2], mapping), len(layout[2])),
            )

        layout = likeliest(_SEPARATORS)
        # Any title has spaces between its words, so they are the last resort.
        if not count_known(layout[2], mapping):
            spaced = likeliest(" ")
            if count_known(spaced[2], mapping) or not layout[2][1:]:
                layout = spaced
        self._header_line, self.separator, self.headings = layout
        self._refuse_headless(lines[self._header_line :], mapping)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Yield the cells as text, without blank rows or a closing total."""
        held = None
        for block in filter(len, map(self._columns, self._rows())):
            if held is not None:
                yield held
            held = block
        if held is not None:
            row, *cells = held.row(-1)
            if re.match(_TOTAL, next(filter(None, cells), "")):
                self.notes.append(f"Row {row} of {self._path.name} is a total: left out.")
                held = held[:-1]
            yield held

    def _refuse_headless(self, below: list[str], mapping: Mapping[str, str]) -> None:
        """Refuse a first row of values. A header has a word above some column of numbers."""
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
        """Yield frames of `row` and `text`, which is the row's cells joined by `_GAP`."""
        with self._open() as file:
            for _ in range(self._header_line):
                file.readline()
            line = self._header_line + 1
            while lines := file.readlines(BLOCK_CHARACTERS):
                rows = pl.Series(lines)
                if rows.str.contains_any(['"', _GAP]).any():
                    rows = self._parse(lines, file, line)
                elif self.separator == " ":
                    rows = rows.str.strip_chars(" \n").str.replace_all(" +", _GAP)
                else:  # Without quotes there is nothing to parse, and splitting is far quicker.
                    rows = rows.str.strip_suffix("\n")
                    rows = rows.str.replace_all(self.separator, _GAP, literal=True)
                heights = rows.str.count_matches("\n", literal=True) + 1
                yield pl.DataFrame({"row": heights.cum_sum() - heights + line, "text": rows})
                line += int(heights.sum())

    def _parse(self, lines: list[str], rest: TextIO, line: int) -> pl.Series:
        """Parse lines that hold quotes, of which the first has the number `line`."""
        # A quoted field may hold line breaks, and so run on past the end of the block.
        source = (text.replace(_GAP, " ") for text in itertools.chain(lines, rest))
        reader = _split(source, self.separator, strict=True)
        rows: list[str] = []
        try:
            rows.extend(map(_GAP.join, itertools.islice(reader, len(lines))))
        except csv.Error as error:
            line += sum(row.count("\n") + 1 for row in rows)
            raise InputError(
                f"row {line} has a quotation mark that is not closed or not doubled ({error}). "
                "Mend that row, or export the file again."
            ) from None
        return pl.Series(rows)

    def _columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Split the rows into cells, refusing a row that does not fit the headings."""
        names = [str(index) for index in range(len(self.headings))]
        cells = pl.col("text").str.splitn(_GAP, len(names) + 1)
        cells = cells.struct.rename_fields([*names, "surplus"]).struct.unnest()
        block = rows.filter(pl.col("text").str.contains(_FILLED)).select("row", cells)
        if len(long := block.filter(pl.col("surplus").str.contains(_FILLED))):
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
    """Return whether a cell holds numbers, dates or a truth value, and so is no heading."""
    has_word = re.search(r"[^\W\d]", cell)
    return cell.lower() in TRUTHS or bool(re.search(r"\d", cell) and not has_word)


class JsonLines:
    """A file with an object on each line. Values other than floats are read as text, as in CSV."""

    separator = ","

    def __init__(self, text: TextFile) -> None:
        self._text, state = text, text.path.stat()
        self._types = _json_types(text, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        self.headings = list(self._types)
        self.notes: list[str] = []

    def blocks(self) -> Iterator[pl.DataFrame]:
        for rows, content in _json_pieces(self._text):
            cells = pl.read_ndjson(content, schema=self._types)
            cells.columns = [str(at) for at in range(cells.width)]
            yield cells.with_columns(
                pl.col(pl.String).str.strip_chars().replace("", None), row=rows
            )


@lru_cache(maxsize=1)
def _json_types(text: TextFile, *state: int) -> dict[str, type[pl.DataType]]:
    """Return the type in which to read each key. The file's `state` only keeps the cache fresh.

    A key may be left out of the lines in which it has no value, so all lines are read.
    """
    types: dict[str, set[pl.DataType]] = {}
    for rows, content in _json_pieces(text):
        try:
            schema = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError) as error:
            _refuse_bad_json(rows, content)
            raise InputError(f"rows {rows[0]} to {rows[-1]} cannot be read ({error}).") from None
        for key, dtype in schema.items():
            types.setdefault(key, set()).add(dtype)
    # As text, a float would no longer show that it has rounded an id.
    return {
        key: pl.Float64 if pl.Float64() in dtypes and pl.String() not in dtypes else pl.String
        for key, dtypes in types.items()
    }


def _refuse_bad_json(rows: pl.Series, content: bytes) -> None:
    """Name the row or key that Polars could not read, which its own error does not."""
    first_seen: dict[str, tuple[str, int]] = {}
    for row, line in zip(rows, content.split(b"\n"), strict=True):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            raise InputError(f"row {row} is not valid JSON.") from None
        for key, value in record.items():
            if value is None:
                continue
            kind = _JSON_KINDS.get(type(value), "a plain value")
            first_kind, first_row = first_seen.setdefault(key, (kind, row))
            if kind != first_kind:
                raise InputError(
                    f"the key {key!r} holds {kind} in row {row}, but {first_kind} in row "
                    f"{first_row}. Give it one kind of value, or leave it out."
                )


def _json_pieces(text: TextFile) -> Iterator[tuple[pl.Series, bytes]]:
    """Yield the numbers and the bytes of the lines that are not blank, a block at a time."""
    line, first = pl.col("line"), 1
    with text.open() as file:
        while lines := file.readlines(BLOCK_CHARACTERS):
            block = pl.DataFrame({"line": lines}).with_row_index("row", first)
            block = block.with_columns(line.str.strip_chars("\ufeff \t\n")).filter(line != "")
            first += len(lines)
            if len(odd := block.filter(~(line.str.starts_with("{") & line.str.ends_with("}")))):
                raise InputError(
                    f"row {odd['row'][0]} is not a whole JSON object. Save the table as JSON "
                    "lines, with an object for each row, or as CSV."
                )
            if content := block["line"].str.join("\n").cast(pl.Binary).item():
                # Python writes these, though JSON has no such numbers.
                if b"NaN" in content or b"Infinity" in content:
                    content = re.sub(rb'(":\s*)(NaN|-?Infinity)(?=\s*[,}])', rb"\1null", content)
                yield block["row"], content


class Parquet:
    """A Parquet file, or a folder of them, with any partitions such as `day=2024-01-31/`."""

    separator = None

    def __init__(self, path: Path) -> None:
        self._parts = [_with_partitions(part, path) for part in parts_of(path)]
        # A column may have been added, or its type widened, since the first part was written.
        self._empty = pl.concat(
            [part.clear() for part in self._parts], how="diagonal_relaxed"
        ).collect()
        self._lengths: list[int] = [part.select(pl.len()).collect().item() for part in self._parts]
        self.headings, self.rows = self._empty.columns, sum(self._lengths)
        self.notes: list[str] = []

    def blocks(self) -> Iterator[pl.DataFrame]:
        first = 1
        for part, length in zip(self._parts, self._lengths, strict=True):
            for start in range(0, length, BLOCK_ROWS):
                rows = part.slice(start, BLOCK_ROWS).collect()
                block = pl.concat([self._empty, rows], how="diagonal_relaxed")
                block.columns = [str(at) for at in range(block.width)]
                yield block.with_row_index("row", first + start)
            first += length


def _with_partitions(part: Path, folder: Path) -> pl.LazyFrame:
    """Scan a part, adding its partitions as text, since Polars would take the id 007 for 7."""
    scan = pl.scan_parquet(part.absolute(), glob=False, hive_partitioning=False)
    pairs = (unquote(name).partition("=") for name in part.relative_to(folder).parent.parts)
    inside = scan.collect_schema().names()
    return scan.with_columns(
        pl.lit(value).alias(key) for key, equals, value in pairs if equals and key not in inside
    )


File = Delimited | JsonLines | Parquet
