"""Choosing and locking the folder for a study's results, so that nothing is overwritten."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from feedsim.errors import InputError
from feedsim.files import clear_drafts, is_draft
from feedsim.runner.saved import read_plan

OUTPUTS = Path("outputs")
_LOCK = ".feedsim-lock"


@contextmanager
def claim_folder(name: str, out: Path | None, resumable_by: str | None = None) -> Iterator[Path]:
    """Lock and yield `out`, or with None, the next numbered folder under `outputs/NAME/`.

    The folder must be empty, unless it holds a study's plan in the file named `resumable_by`.
    Folders that were made here are removed again if they are left empty.
    """
    wanted = out or OUTPUTS / name
    _refuse_taken(out, resumable_by)
    with ExitStack() as stack:
        for path in reversed([wanted, *wanted.parents]):
            if not path.exists():
                stack.callback(_remove_if_empty, path)
        try:
            wanted.mkdir(parents=True, exist_ok=True)
            folder = out or _make_numbered(wanted)
            if not out:
                stack.callback(_remove_if_empty, folder)
            stack.enter_context(_locked(folder))
        except Timeout:
            raise InputError(
                f"Another run is writing to {out}. Wait for it, or name another --out."
            ) from None
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(
                f"{wanted} cannot be written to: {error.strerror}. Try another --out."
            ) from None
        _refuse_taken(out, resumable_by)  # Its last writer may have finished just now.
        clear_drafts(folder)
        stack.callback(clear_drafts, folder)  # Killed workers leave drafts behind.
        yield folder


def _refuse_taken(out: Path | None, resumable_by: str | None) -> None:
    if not out or not os.path.lexists(out) or (resumable_by and read_plan(out / resumable_by)):
        return
    if not out.is_dir():
        raise InputError(f"{out} already holds something. Name a new or empty folder.")
    if held := [path.name for path in out.iterdir() if path.name != _LOCK and not is_draft(path)]:
        raise InputError(
            f"{out} already holds something ({min(held)}). Name a new or empty folder."
        )


def _make_numbered(parent: Path) -> Path:
    taken = [int(entry.name) for entry in parent.iterdir() if entry.name.isdecimal()]
    for number in itertools.count(max(taken, default=0) + 1):
        folder = parent / f"{number:03}"
        with suppress(FileExistsError):  # Another run may have just taken this number.
            folder.mkdir()
            break
    return folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, or raise Timeout. The lock ends with the process, even if killed."""
    lock = FileLock(folder / _LOCK, timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):  # On Windows, another run may be trying the lock.
            (folder / _LOCK).unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
