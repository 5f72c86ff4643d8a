"""Finished runs on disk, and what a study must still be for them to be taken up again."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from feedsim.errors import InputError, PluginError
from feedsim.files import relative_path, remove, to_json, write_whole
from feedsim.runner.task import INPUTS, Run
from feedsim.stamp import stamp_difference

SAVED = "saved"
PLUGINS = "a plug-in's source"
_PLUGIN_FAILED = "plug-in-failed"


@dataclass
class SavedRuns:
    """Each run is an .npz file: it holds no code, and its checksums show up any damage."""

    folder: Path
    """The results folder."""
    repeated: set[str] = field(default_factory=set)
    """The sources of numbers that were found to give what they gave before."""

    def get(self, key: str) -> Run | None:
        """None if the file is missing or damaged, so that the run is made again."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as arrays:
                saved = json.loads(
                    arrays["json"].tobytes(),
                    object_hook=lambda node: arrays[node["@array"]] if "@array" in node else node,
                )
            run: Run = saved[key]
        except Exception:  # A damaged zip file can raise almost anything.
            return None
        return run

    def put(self, key: str, run: Run, read_from: Path = Path()) -> None:
        """Save a run. The paths of its inputs start from `read_from`, unless they are whole."""
        if inputs := run.get(INPUTS):
            whole = {(read_from.resolve() / path).resolve(): own for path, own in inputs.items()}
            run = run | {INPUTS: {relative_path(p, self.folder): own for p, own in whole.items()}}
        arrays: dict[str, Any] = {}

        def set_aside(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            arrays[name := str(len(arrays))] = value
            return {"@array": name}

        text = json.dumps({key: run}, default=set_aside).encode()
        np.savez(content := io.BytesIO(), json=np.frombuffer(text, np.uint8), **arrays)
        write_whole(self._path(key), content.getvalue())

    def holds_any(self) -> bool:
        return any((self.folder / SAVED).glob("[!.]*.npz"))

    def _path(self, key: str) -> Path:
        return self.folder / SAVED / f"{key}.npz"


@contextmanager
def resumable(
    path: Path,
    plan: dict[str, Any],
    notify: Callable[[str], None],
    *,
    keep: bool,
    out: Path | None = None,
) -> Iterator[SavedRuns]:
    """Begin a study, or take up the one whose plan at `path` is the same.

    The plan names all that the numbers depend on. Unless `keep` is set, it and the runs go once
    the study has ended well. `out` is what the command's --out names, if that is not the folder.
    """
    folder, saved = path.parent, SavedRuns(path.parent)
    failed = folder / SAVED / _PLUGIN_FAILED
    if _is_begun(saved) and (changed := _changes(read_plan(path) or {}, plan)):
        told = f"{folder} holds another study: {next(iter(changed.values()))}."
        # Mending a plug-in changes the plan, and the same command must then work.
        if keep or not failed.exists() or list(changed) != [PLUGINS]:
            # A run's id holds the software and the plug-ins, so after those none would be reused.
            reusable = keep and not {"code", PLUGINS} & changed.keys()
            reuse = f" With --reuse {folder}, it takes over the runs that still hold."
            raise InputError(f"{told} Name a new --out.{reuse * reusable}")
        notify(f"{told} A plug-in had failed there, so it begins again.")
        remove(folder / SAVED)
    finished = False
    try:
        write_whole(path, to_json(plan).encode())
        (folder / SAVED).mkdir(exist_ok=True)
        remove(failed)
        yield saved
        finished = True
    except BaseException as error:
        if saved.holds_any():
            notify(f"Finished runs are saved. To resume, repeat with --out {out or folder}")
            if isinstance(error, PluginError):
                failed.touch()
        raise
    finally:
        still_wanted = keep if finished else _is_begun(saved)
        if not still_wanted:
            remove(folder / SAVED)
            remove(path)


def _is_begun(saved: SavedRuns) -> bool:
    """Whether there is anything to lose."""
    return saved.holds_any() or (saved.folder / "summary.json").exists()


def read_plan(path: Path) -> dict[str, Any] | None:
    """None unless feedsim wrote it. A file of the user's may have the same name."""
    try:
        plan: dict[str, Any] = json.loads(path.read_bytes())
        return plan if plan["code"]["feedsim"] else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _changes(old: dict[str, Any], plan: dict[str, Any]) -> dict[str, str]:
    """Each part that differs, with the words for it."""
    changes = {what: f"{what} has changed" for what, now in plan.items() if old.get(what) != now}
    changes.pop("code", None)
    # What only one of the two depends on shows as a change of scenario.
    was = old.get("code", {})
    shared = {name: now for name, now in plan["code"].items() if name in was}
    difference = stamp_difference(was, shared)
    return ({"code": f"it was begun with {difference}"} if difference else {}) | changes
