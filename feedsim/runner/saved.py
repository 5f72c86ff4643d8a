"""Finished runs on disk, and the checks that let a study resume from them.

A study's plan names its settings and code, but a plug-in may also read a data file or use a
library. So saved runs are trusted only if those files are unchanged and a sample of them repeats.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from feedsim.errors import InputError, PluginError
from feedsim.files import relative_path, remove, to_json, write_whole
from feedsim.plugins.choice import choices_in
from feedsim.plugins.inputs import current_digest
from feedsim.runner.task import Run, Task
from feedsim.scenario.scenario import Scenario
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
    """A study's finished runs, each in an .npz file, which holds no code and has checksums."""

    folder: Path
    """The results folder."""
    verified: set[str] = field(default_factory=set)
    """The ids of the runs that this process has repeated, and found to be unchanged."""

    def get(self, key: str) -> SavedRun | None:
        """Return the run with this key, or None if its file is missing or damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as arrays:
                run: Run = json.loads(
                    arrays["json"].tobytes(),
                    object_hook=lambda node: arrays[node["@array"]] if "@array" in node else node,
                )[key]
        except Exception:  # A damaged zip file can raise almost anything.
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
        write_whole(self._path(key), content.getvalue())

    def holds_any(self) -> bool:
        """Return whether any run has been saved."""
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
    """Begin a study or resume it, and yield its saved runs. Refuse one with another plan.

    The plan, which is kept at `path`, names all that the numbers depend on. Unless `keep` is set,
    the plan and the runs are deleted once the study succeeds. `out` is the command's --out, if
    that is not the folder of `path`.
    """
    folder, saved = path.parent, SavedRuns(path.parent)
    failure_mark = folder / SAVED / _PLUGIN_FAILED
    if _holds_work(saved) and (changes := _changes(read_plan(path) or {}, plan)):
        conflict = f"{folder} holds another study: {next(iter(changes.values()))}."
        # Mending a plug-in changes the plan, and the same command must then work.
        if keep or not failure_mark.exists() or list(changes) != [PLUGINS]:
            advice = "Name a new --out."
            # A run's id covers the software and the plug-ins, so no run outlives their change.
            if keep and not {"code", PLUGINS} & changes.keys():
                advice += f" With --reuse {folder}, it takes over the runs that still hold."
            raise InputError(f"{conflict} {advice}")
        notify(f"{conflict} A plug-in had failed there, so it begins again.")
        remove(folder / SAVED)
    finished = False
    try:
        write_whole(path, to_json(plan).encode())
        (folder / SAVED).mkdir(exist_ok=True)
        remove(failure_mark)
        yield saved
        finished = True
    except BaseException as error:
        if saved.holds_any():
            notify(f"Finished runs are saved. To resume, repeat with --out {out or folder}")
            if isinstance(error, PluginError):
                failure_mark.touch()
        raise
    finally:
        still_wanted = keep if finished else _holds_work(saved)
        if not still_wanted:
            remove(folder / SAVED)
            remove(path)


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


def changed_input(runs: Iterable[SavedRun]) -> str | None:
    """Return the name of a file that has changed since one of these runs read it, if any has.

    A file that is absent, as after a run on a cluster, is left for a repeated run to judge.
    """
    for path, digest in sorted({pair for saved in runs for pair in saved.inputs.items()}):
        if current_digest(Path(path).resolve()) not in (digest, None):
            return Path(path).name
    return None


def tasks_to_repeat(tasks: Iterable[Task], verified: set[str]) -> Iterator[Task]:
    """Yield one seed of each run that uses a plug-in, or a single run if none does.

    A plug-in's data may matter under some settings only, so no run can stand for another. Ids
    that are in `verified` are skipped, and the yielded ones are added to it.
    """
    first = None
    for task in tasks:
        first = first or task.only(task.names[:1])
        names_are_policies = set(task.names) <= set(task.scenario.policies)
        due = [
            name
            for name in task.names
            if task.run_id(name) not in verified
            and _uses_plugin(task.scenario, name if names_are_policies else None)
        ]
        verified.update(map(task.run_id, due))
        if due:
            yield task.only(due if names_are_policies else task.names)
    if first and not verified:
        verified.add("feedsim")  # This stands for all the runs without a plug-in.
        yield first


def _uses_plugin(scenario: Scenario, policy: str | None) -> bool:
    """Return whether a plug-in takes part in this policy's run, or with None, in any policy's."""
    choices = scenario.choices()
    if policy is not None:
        serving = [scenario.policies[policy], scenario.warm_up_policy]
        if scenario.start_day(policy):
            serving.append(scenario.policies[scenario.baseline_name])
        choices = [choice for settings in serving if settings for choice in choices_in(settings)]
        choices += scenario.world_choices().values()
    return any(choice.is_plugin for choice in choices)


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
