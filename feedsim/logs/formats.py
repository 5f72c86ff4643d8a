"""The kinds of file that hold a table: delimited text, JSON lines and Parquet.

Each has `headings`, and gives `blocks`: frames of `row` and the columns "0", "1", and so on.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from feedsim.errors import InputError
from feedsim.files import HIDDEN_PARTS, parts_of
from feedsim.logs.delimited import BLOCK_CHARACTERS, Delimited, TextFile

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
        self._scan = pl.scan_parquet(path.absolute(), glob=False, hidden_file_prefix=HIDDEN_PARTS)
        self.headings = self._scan.collect_schema().names()
        self.rows: int = self._scan.select(pl.len()).collect().item()
        self.notes: list[str] = []

    def blocks(self) -> Iterator[pl.DataFrame]:
        numbered = self._scan.rename({name: str(at) for at, name in enumerate(self.headings)})
        for start in range(0, self.rows, BLOCK_ROWS):
            yield numbered.slice(start, BLOCK_ROWS).collect().with_row_index("row", start + 1)


class JsonLines:
    """An object on each line. Its values are taken as text, and so mean what they would in CSV."""

    separator = ","

    def __init__(self, text: TextFile) -> None:
        self._text = text
        self.notes: list[str] = []
        # A key may be left out of the lines in which it has no value, so all must be looked at.
        keys: dict[str, object] = {}
        for rows, content in self._pieces():
            try:
                keys |= pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
            except pl.exceptions.ComputeError as error:
                raise InputError(
                    f"one of the rows {rows[0]} to {rows[-1]} is not valid JSON ({error})."
                ) from None
        self.headings = list(keys)

    def blocks(self) -> Iterator[pl.DataFrame]:
        for rows, content in self._pieces():
            cells = pl.read_ndjson(content, schema=dict.fromkeys(self.headings, pl.String))
            cells.columns = [str(at) for at in range(cells.width)]
            yield cells.select(pl.all().str.strip_chars().replace("", None), row=rows)

    def _pieces(self) -> Iterator[tuple[pl.Series, bytes]]:
        """Yield the numbers and the bytes of the lines that are not blank, a block at a time."""
        with self._text.open() as file:
            first = 1
            while lines := file.readlines(BLOCK_CHARACTERS):
                block = pl.DataFrame({"text": lines}).with_row_index("row", first)
                block = block.with_columns(pl.col("text").str.strip_chars("\ufeff \t\n"))
                block, first = block.filter(pl.col("text") != ""), first + len(lines)
                if len(odd := block.filter(~pl.col("text").str.contains(r"^\{.*\}$"))):
                    raise InputError(
                        f"row {odd['row'][0]} is not a whole JSON object. Save the table as JSON "
                        "lines, with an object for each row, or as CSV."
                    )
                if len(block):
                    # Python writes NaN for a missing number, though JSON has no such thing.
                    text = block["text"].str.replace_all(r'(":\s*)NaN(\s*[,}])', "${1}null${2}")
                    yield block["row"], "\n".join(text).encode()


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
    with (text := TextFile(path, encoding)).open() as file:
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
