"""Finished runs on disk, and the checks that let a study resume from them or reuse them.

A run's id covers its settings and code, but a plug-in may also read a data file or use a library.
So a plug-in's runs are trusted only if those files are unchanged and a sample of them repeats.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xopen import xopen

from feedsim.errors import InputError, PluginError
from feedsim.files import relative_path, remove, to_json, whole_file, write_whole
from feedsim.plugins.inputs import current_digest
from feedsim.runner.task import Run, Task
from feedsim.stamp import stamp_difference

SAVED = "saved"
"""The subfolder of a results folder that holds its finished runs."""
PLUGINS = "a plug-in's source"
"""The key of the plug-ins' digest in a plan. A plan's keys are also used in messages."""
_PLUGIN_FAILED = "plug-in-failed"
"""The name of an empty file which records that a plug-in's error stopped the study."""


class SavedRun(NamedTuple):
    """A finished run, and what it was made from."""

    run: Run
    inputs: dict[str, str]
    """The digest of each file that its plug-ins read, by absolute path."""


@dataclass
class SavedRuns:
    """A study's finished runs, each in an .npz.gz file, which holds no code and has checksums."""

    folder: Path
    """The results folder."""
    verified: set[str] = field(default_factory=set)
    """The ids of the runs that this process has repeated, and found to be unchanged."""
    plugins_differ: bool = False
    """Whether a repeated run gave other numbers, so that no run with a plug-in can be trusted."""
    asked: set[str] = field(default_factory=set)
    taken: set[str] = field(default_factory=set)
    """The keys of the runs that were taken from here, among those that were `asked` for."""
    damaged: set[str] = field(default_factory=set)
    """The keys of the runs whose files are here, but could not be read."""

    @classmethod
    def to_reuse(cls, folder: str | Path | None) -> "SavedRuns | None":
        """Return the runs in a folder that the user named, or None if none was named."""
        if folder is None:
            return None
        if not (store := cls(Path(folder))).holds_any():
            raise InputError(
                f"--reuse {folder} holds no saved runs. Name the folder of an earlier study, such "
                f"as outputs/death_spiral/001, which still has its subfolder {SAVED}."
            )
        return store

    def get(self, key: str) -> SavedRun | None:
        """Return the run with this key, or None if its file is missing or damaged."""
        try:
            with xopen(self._path(key), "rb", threads=0) as file:
                content = io.BytesIO(file.read())
            with np.load(content) as arrays:
                run: Run = json.loads(
                    arrays["json"].tobytes(),
                    object_hook=lambda node: arrays[node["@array"]] if "@array" in node else node,
                )[key]
        except FileNotFoundError:
            return None
        except Exception:  # A damaged zip file can raise almost anything.
            self.damaged.add(key)
            return None
        inputs = run.pop("inputs", {}).items()
        return SavedRun(run, {str(self.folder.resolve() / path): digest for path, digest in inputs})

    def put(self, key: str, saved: SavedRun) -> None:
        """Save a run. Its inputs get relative paths, so that the project can be moved."""
        inputs = {
            relative_path(Path(path).resolve(), self.folder): digest
            for path, digest in saved.inputs.items()
        }
        run = saved.run | {"inputs": inputs} if inputs else saved.run
        arrays: dict[str, Any] = {}

        def set_aside(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            arrays[name := str(len(arrays))] = value
            return {"@array": name}

        text = json.dumps({key: run}, default=set_aside).encode()
        np.savez(content := io.BytesIO(), json=np.frombuffer(text, np.uint8), **arrays)
        with whole_file(self._path(key)) as draft, xopen(draft, "wb", 1, threads=0) as file:
            file.write(content.getbuffer())

    def holds_any(self) -> bool:
        """Return whether any run has been saved."""
        return any((self.folder / SAVED).glob("[!.]*.npz.gz"))

    def account(self) -> str:
        """Return a sentence on how many runs were taken from here."""
        taken = f"{len(self.taken):,} of {len(self.asked):,} runs were taken from {self.folder}"
        if self.damaged:
            return f"{taken}, where the files of {len(self.damaged):,} could not be read."
        if self.taken:
            return taken
        return (
            f"No run was taken from {self.folder}. A run holds only for the same kind of study, "
            "settings, seed, plug-ins and software, and --log needs each one made again."
        )

    def _path(self, key: str) -> Path:
        return self.folder / SAVED / f"{key}.npz.gz"


@contextmanager
def resumable(
    path: Path, plan: dict[str, Any], notify: Callable[[str], None], out: Path | None = None
) -> Iterator[SavedRuns]:
    """Begin a study or resume it, and yield its saved runs. Refuse one with another plan.

    The plan, which is kept at `path`, names all that the numbers depend on. While it is there,
    the study can be resumed. `out` is the command's --out, if that is not the folder of `path`.
    """
    folder, saved = path.parent, SavedRuns(path.parent)
    failure_mark = folder / SAVED / _PLUGIN_FAILED
    if _holds_work(saved) and (changes := _changes(read_plan(path) or {}, plan)):
        conflict = f"{folder} holds another study: {next(iter(changes.values()))}."
        # Mending a plug-in changes the plan, and the same command must then work.
        if not failure_mark.exists() or list(changes) != [PLUGINS]:
            advice = "Name a new --out."
            if "code" not in changes:  # No run outlives a change of the software.
                advice += f" With --reuse {folder}, it takes over the runs that still hold."
            raise InputError(f"{conflict} {advice}")
        notify(f"{conflict} A plug-in had failed there, so its runs begin again.")
    try:
        write_whole(path, to_json(plan).encode())
        (folder / SAVED).mkdir(exist_ok=True)
        remove(failure_mark)
        yield saved
    except BaseException as error:
        if saved.holds_any():
            notify(f"Finished runs are saved. To resume, repeat with --out {out or folder}")
            if isinstance(error, PluginError):
                failure_mark.touch()
        elif not _holds_work(saved):
            remove(folder / SAVED)
            remove(path)
        raise


def _holds_work(saved: SavedRuns) -> bool:
    """Return whether the folder has saved runs or finished results."""
    return saved.holds_any() or (saved.folder / "summary.json").exists()


def read_plan(path: Path) -> dict[str, Any] | None:
    """Return the plan at this path, or None if there is no file or feedsim did not write it."""
    try:
        plan: dict[str, Any] = json.loads(path.read_bytes())
        return plan if plan["code"]["feedsim"] else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """Return a clause that describes each part in which two plans differ, the software first."""
    changes = {}
    # A package that only one of the two needs shows as a change of scenario instead.
    old_code = old.get("code", {})
    shared = {name: version for name, version in new["code"].items() if name in old_code}
    if difference := stamp_difference(old_code, shared):
        changes["code"] = f"it was begun with {difference}"
    for part in new:
        if part != "code" and old.get(part) != new[part]:
            changes[part] = f"{part} has changed"
    return changes


def changed_input(saved: SavedRun) -> str | None:
    """Return the name of a file that has changed since the run read it, if any has.

    A file that is absent, as after a run on a cluster, is left for a repeated run to judge.
    """
    for path, digest in sorted(saved.inputs.items()):
        if current_digest(Path(path).resolve()) not in (digest, None):
            return Path(path).name
    return None


def tasks_to_repeat(tasks: Iterable[Task], verified: set[str]) -> Iterator[Task]:
    """Yield one seed of each run that uses a plug-in.

    A plug-in's data may matter under some settings only, so no run can stand for another. Ids
    that are in `verified` are skipped, and the yielded ones are added to it.
    """
    for task in tasks:
        if due := [n for n in task.names if task.ids[n] not in verified and task.plugins(n)]:
            verified.update(task.ids[name] for name in due)
            yield task.only(due)


def nearly_equal(old: Any, new: Any) -> bool:
    """Return whether nested data are equal, but for the rounding in which processors differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(nearly_equal(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(nearly_equal, old, new))
    old, new = np.asarray(old), np.asarray(new)
    if old.shape == new.shape and old.dtype.kind == new.dtype.kind == "f":
        return bool(np.allclose(old, new, rtol=1e-9, atol=1e-12, equal_nan=True))
    return bool(np.array_equal(old, new))
