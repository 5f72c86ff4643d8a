"""The folder that a study's results go to: new or empty, and one writer's alone."""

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
def claimed(name: str, out: Path | None, resumable_by: str | None = None) -> Iterator[Path]:
    """Yields `out`, or else the next numbered folder under `outputs/NAME/`.

    It must be empty, unless it holds a plan named `resumable_by`. A folder that was made for the
    purpose goes again if nothing is left in it.
    """
    wanted = out or OUTPUTS / name
    _refuse_taken(out, resumable_by)
    with ExitStack() as stack:
        for made in reversed([wanted, *wanted.parents]):
            if not made.exists():
                stack.callback(_remove_if_empty, made)
        try:
            wanted.mkdir(parents=True, exist_ok=True)
            if not (folder := out):
                stack.callback(_remove_if_empty, folder := _next_numbered(wanted))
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
        stack.callback(clear_drafts, folder)  # Those of workers that were killed.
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


def _next_numbered(parent: Path) -> Path:
    taken = [int(entry.name) for entry in parent.iterdir() if entry.name.isdecimal()]
    for number in itertools.count(max(taken, default=0) + 1):
        with suppress(FileExistsError):  # Making it decides, so two runs cannot both have it.
            (folder := parent / f"{number:03}").mkdir()
            break
    return folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock ends with the process, even on `kill -9`."""
    (lock := FileLock(folder / _LOCK, timeout=0)).acquire()
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):  # On Windows, another run may have it open for a look.
            (folder / _LOCK).unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
