"""Finished runs on disk, and the checks that let a study resume from them.

A study's plan names its settings and code, but a plug-in may also read a data file or use a
library. So saved runs are trusted only if their files are unchanged, and some of them repeat.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from feedsim.errors import InputError, PluginError
from feedsim.files import relative_path, remove, to_json, write_whole
from feedsim.plugins.choice import choices_in
from feedsim.plugins.inputs import current_digest
from feedsim.runner.task import INPUTS, Run, Task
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


def changed_input(runs: Iterable[Run], folder: Path) -> str | None:
    """Return the name of a file that is no longer as a run in this results folder read it.

    One that is not there, as after a run on a cluster, is left for a repeated run to judge.
    """
    inputs = {pair for run in runs for pair in run.get(INPUTS, {}).items()}
    for path, digest in sorted(inputs):
        if current_digest((folder.resolve() / path).resolve()) not in (digest, None):
            return Path(path).name
    return None


def to_repeat(tasks: Iterable[Task], repeated: set[str]) -> Iterator[Task]:
    """Yield one saved run, or one seed of each run that a plug-in has a hand in.

    A plug-in's data may matter under some settings only, so no one run can speak for another.
    """
    first = None
    for task in tasks:
        first = first or task.only(task.names[:1])
        by_policy = set(task.names) <= set(task.scenario.policies)
        due = {
            name: source
            for name in task.names
            if (source := task.run_id(name)) not in repeated
            and _has_plugin(task, name if by_policy else None)
        }
        repeated.update(due.values())
        if due:
            yield task.only(due if by_policy else task.names)
    if first and not repeated:
        repeated.add("feedsim")
        yield first


def _has_plugin(task: Task, policy: str | None) -> bool:
    """Without a policy's name, any policy may serve in the run."""
    scenario = task.scenario
    choices = scenario.choices()
    if policy is not None:
        past = scenario.policies[scenario.baseline_name] if scenario.start_day(policy) else None
        serving = filter(None, [scenario.policies[policy], past, scenario.warm_up_policy])
        choices = [choice for each in serving for choice in choices_in(each)]
        choices += scenario.world_choices().values()
    return any(choice.is_plugin for choice in choices)


def same_run(old: Run, new: Run) -> bool:
    ignored = {"log": None, INPUTS: None}
    return same(old | ignored, new | ignored)


def same(old: Any, new: Any) -> bool:
    """Equal, but for the last digits of real numbers, which differ between processors."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(same, old, new))
    old, new = np.asarray(old), np.asarray(new)
    if old.shape == new.shape and old.dtype.kind == new.dtype.kind == "f":
        return bool(np.allclose(old, new, rtol=1e-9, atol=1e-12, equal_nan=True))
    return bool(np.array_equal(old, new))
