"""The kinds of file that hold a table: delimited text, JSON lines and Parquet.

Each has `headings`, and gives `blocks`: frames of `row` and the columns "0", "1", and so on.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from feedsim.api import InputError
from feedsim.api.simulation import parts_of
from feedsim.data.readers.delimited import BLOCK_CHARACTERS, Delimited, TextFile

BLOCK_ROWS = 500_000
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or a zip archive",
    (b"ARROW1", b"ORC\x11", b"ORC\n", b"Obj\x01"): "an Arrow, ORC or Avro file",
    (b"SQLite format",): "a database",
}


class Parquet:
    """A Parquet file, or a folder of them, with any partitions such as `day=2024-01-31/`."""

    separator = None

    def __init__(self, path: Path) -> None:
        self._parts = [_with_partitions(part, path) for part in parts_of(path)]
        # A column may have been added, or its type widened, since the first part was written.
        self._none = pl.concat(
            [part.clear() for part in self._parts], how="diagonal_relaxed"
        ).collect()
        self._lengths: list[int] = [part.select(pl.len()).collect().item() for part in self._parts]
        self.headings, self.rows = self._none.columns, sum(self._lengths)
        self.notes: list[str] = []

    def blocks(self) -> Iterator[pl.DataFrame]:
        first = 1
        for part, length in zip(self._parts, self._lengths, strict=True):
            for start in range(0, length, BLOCK_ROWS):
                rows = part.slice(start, BLOCK_ROWS).collect()
                block = pl.concat([self._none, rows], how="diagonal_relaxed")
                block.columns = [str(at) for at in range(block.width)]
                yield block.with_row_index("row", first + start)
            first += length


def _with_partitions(part: Path, folder: Path) -> pl.LazyFrame:
    """A partition's value is kept as text, since Polars would take the id 007 for 7."""
    scan = pl.scan_parquet(part.absolute(), glob=False, hive_partitioning=False)
    pairs = (unquote(name).partition("=") for name in part.relative_to(folder).parent.parts)
    inside = scan.collect_schema().names()
    return scan.with_columns(
        pl.lit(value).alias(key) for key, equals, value in pairs if equals and key not in inside
    )


class JsonLines:
    """An object on each line. Its values, but for floats, are taken as text, as in a CSV file."""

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
    """A key may be left out of the lines in which it has no value, so all must be looked at."""
    types: dict[str, set[pl.DataType]] = {}
    for rows, content in _json_pieces(text):
        try:
            schema = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
        except pl.exceptions.ComputeError as error:
            raise InputError(
                f"one of the rows {rows[0]} to {rows[-1]} is not valid JSON, or they give "
                f"one key both plain values and objects ({error})."
            ) from None
        for key, found in schema.items():
            types.setdefault(key, set()).add(found)
    # As text, a float would no longer show that it has rounded an id.
    return {
        key: pl.Float64 if pl.Float64() in found and pl.String() not in found else pl.String
        for key, found in types.items()
    }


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


File = Delimited | JsonLines | Parquet


@contextmanager
def opened(path: Path, mapping: Mapping[str, str], encoding: str | None) -> Iterator[File]:
    """Yield the file. Any error from reading it will name it."""
    try:
        yield _open(path, mapping, encoding)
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


def _open(path: Path, mapping: Mapping[str, str], encoding: str | None) -> File:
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
    with (text := TextFile.of(path, encoding)).open() as file:
        is_json = re.search(r'\A[\ufeff\s\[]*\{\s*"|^\{".*\}$', file.read(1_000), re.MULTILINE)
    return JsonLines(text) if is_json else Delimited(text, mapping)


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
