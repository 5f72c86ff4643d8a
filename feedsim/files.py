"""Writing files so that a failure leaves nothing half-written and harms nothing older."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_DRAFT = re.compile(r"\.unfinished-[0-9a-f]{8}(\.\w+)?")


def to_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a draft's path, which replaces `path` once it is complete."""
    with _draft(path.parent, path.suffix) as draft:
        yield draft
        draft.replace(path)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(content)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yields a new hidden folder, and removes it."""
    with _draft(parent) as folder:
        folder.mkdir()
        yield folder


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
