"""File handling: atomic writes, and finding, digesting and decoding users' files."""

import errno
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

_DRAFT = re.compile(r"\.unfinished-[0-9a-f]{8}(\.\w+)?")
"""The name of a draft: a hidden file or folder that is still being written."""
_RETRY_SECONDS = 0.02, 0.1, 0.3, 1.0
_HIDDEN_PREFIXES = ".", "_"
"""The prefixes that data warehouses give to their markers, checksums and unfinished parts."""

# Tables and settings have too little prose to tell a hundred code pages apart.
_NARROW_ENCODINGS = ["utf_8", "gb18030", "cp1252"]
# Almost any bytes are valid UTF-16, but real text has zero bytes in its digits and line ends.
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# On charset-normalizer's scale, ids and symbols reach about 2, and UTF-16 read as UTF-8 scores 4.
_MOST_MESS = 3


def to_json(data: Any) -> str:
    """Return data as indented JSON, as feedsim saves and prints it. NaN is refused."""
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file atomically, so that a failure leaves the old one as it was."""
    with whole_file(path) as draft:
        draft.write_bytes(content)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield the path of a draft to write, which replaces `path` if the block succeeds."""
    with _draft(path.parent, path.suffix) as draft:
        yield draft
        move(draft, path)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, and remove it afterwards."""
    with _draft(parent) as folder:
        folder.mkdir()
        yield folder


@contextmanager
def _draft(parent: Path, suffix: str = "") -> Iterator[Path]:
    path = parent / f".unfinished-{uuid.uuid4().hex[:8]}{suffix}"
    try:
        yield path
    finally:
        remove(path)


def is_draft(path: Path) -> bool:
    """Return whether `whole_file` or `scratch` made this path."""
    return bool(_DRAFT.fullmatch(path.name))


def clear_drafts(folder: Path) -> None:
    """Remove the drafts that a killed process left under a folder, which nobody may be writing."""
    for path in list(filter(is_draft, folder.rglob(".unfinished-*"))):
        remove(path)


def move(source: Path, target: Path) -> None:
    """Replace `target` with `source`, retrying while Windows refuses because either is open."""
    for pause in _RETRY_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)  # A virus scanner or an indexer soon lets go.
    try:
        source.replace(target)
    except PermissionError:
        cause = "It cannot be replaced. Close any program that has it open"
        raise PermissionError(errno.EACCES, cause, str(target)) from None


def remove(path: Path) -> None:
    """Remove a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def find_file(written: str, folder: Path) -> Path:
    """Resolve a path in a scenario from its folder, or else from the working folder."""
    path = Path(written).expanduser()
    return (path if path.exists() and not (folder / path).exists() else folder / path).resolve()


def relative_path(path: Path, folder: Path) -> str:
    """Return a path relative to a folder, or the file's name if it is on another drive."""
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:
        return path.name


def without_folders(message: str) -> str:
    """Cut each absolute path in a message down to its file name, so that it can be shared."""
    message = re.sub(r"""(?<=["'])([A-Za-z]:)?[\\/][^"'\n]*[\\/]""", "", message)
    return re.sub(r"(?<![^\s(=:,\[])([A-Za-z]:)?([\\/][^\s\\/]+)+[\\/]", "", message)


def content_digest(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of a folder's parts."""
    if path.is_dir():
        parts = [(p.relative_to(path).as_posix(), content_digest(p)) for p in parts_of(path)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def parts_of(path: Path) -> list[Path]:
    """Return the file itself, or else the files of a table that is saved as a folder of parts."""
    if not path.is_dir():
        return [path]
    return [
        part
        for part in sorted(path.rglob("*"))
        if not any(name.startswith(_HIDDEN_PREFIXES) for name in part.relative_to(path).parts)
        and part.is_file()
        and part.stat().st_size
    ]


def encoding_of(raw: bytes, prefer: Sequence[str] = ("utf_8",)) -> str | None:
    """Return the first encoding in `prefer` that fits, else the likeliest, or None if not text.

    The preference is needed because charset-normalizer would read a √ or → in UTF-8 as cp1252.
    """
    likely = _NARROW_ENCODINGS + _WIDE_ENCODINGS if b"\0" in raw else _NARROW_ENCODINGS
    matches = from_bytes(raw, cp_isolation=likely, threshold=_MOST_MESS)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return next((name for name in (*prefer, *fitting) if name in fitting), None)
