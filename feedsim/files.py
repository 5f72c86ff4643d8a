"""Finding and decoding users' files, and writing files so that a failure harms nothing."""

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

_HIDDEN = ".", "_"
"""Warehouses begin the names of their markers, checksums and unfinished work with these."""
_PAUSES = 0.02, 0.1, 0.3, 1.0
_DRAFT = re.compile(r"\.unfinished-[0-9a-f]{8}(\.\w+)?")


def to_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a draft's path, which replaces `path` once it is complete."""
    with _draft(path.parent, path.suffix) as draft:
        yield draft
        move(draft, path)


def move(source: Path, target: Path) -> None:
    """Put a file in another's place. Windows refuses that while any program has either one open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)  # A virus scanner or an indexer soon lets go.
    try:
        source.replace(target)
    except PermissionError:
        cause = "It cannot be replaced. Close any program that has it open"
        raise PermissionError(errno.EACCES, cause, str(target)) from None


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(content)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yields a new hidden folder, and removes it."""
    with _draft(parent) as folder:
        folder.mkdir()
        yield folder


def find_file(written: str, folder: Path) -> Path:
    """Return where a scenario's path leads: from its folder, or else from the working folder."""
    path = Path(written).expanduser()
    return (path if path.exists() and not (folder / path).exists() else folder / path).resolve()


def relative_path(path: Path, folder: Path) -> str:
    """Return the way from a folder to a file, or the file's name if it is on another drive."""
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:
        return path.name


def without_folders(message: str) -> str:
    """Cut each whole path in a message down to its file's name, so that it can be passed on."""
    message = re.sub(r"""(?<=["'])([A-Za-z]:)?[\\/][^"'\n]*[\\/]""", "", message)
    return re.sub(r"(?<![^\s(=:,\[])([A-Za-z]:)?([\\/][^\s\\/]+)+[\\/]", "", message)


def content_digest(path: Path) -> str:
    """Return the SHA-256 of a file, or one of a folder's parts and their names."""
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
        each
        for each in sorted(path.rglob("*"))
        if not any(name.startswith(_HIDDEN) for name in each.relative_to(path).parts)
        and each.is_file()
        and each.stat().st_size
    ]


def is_draft(path: Path) -> bool:
    return bool(_DRAFT.fullmatch(path.name))


def clear_drafts(folder: Path) -> None:
    """Remove what a killed process left, here and below. No other may be writing there."""
    for path in list(filter(is_draft, folder.rglob(".unfinished-*"))):
        remove(path)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _draft(parent: Path, suffix: str = "") -> Iterator[Path]:
    path = parent / f".unfinished-{uuid.uuid4().hex[:8]}{suffix}"
    try:
        yield path
    finally:
        remove(path)


# Tables and settings have too little prose to tell a hundred code pages apart.
_NARROW = ["utf_8", "gb18030", "cp1252"]
# Almost any bytes are valid UTF-16, but real text has zero bytes in its digits and line ends.
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# On the library's scale, ids and symbols reach about 2, and UTF-16 taken for UTF-8 scores 4.
_MOST_MESS = 3


def encoding_of(raw: bytes, prefer: Sequence[str] = ("utf_8",)) -> str | None:
    """The first of `prefer` that fits, or else the likeliest. None if this is not text.

    The library ranks readings as prose, and alone would take a √ or → in UTF-8 for cp1252.
    """
    likely = _NARROW + _WIDE if b"\0" in raw else _NARROW
    matches = from_bytes(raw, cp_isolation=likely, threshold=_MOST_MESS)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return next((name for name in (*prefer, *fitting) if name in fitting), None)
