"""Users' code that a scenario names, in a form that can travel to workers and into results.

Saved results are data: the code that their scenario names is described, and never imported.
"""

import hashlib
import linecache
import os
import sys
import sysconfig
import tokenize
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import cloudpickle
from pydantic import ConfigDict

import feedsim.settings
from feedsim.errors import InputError, PluginError
from feedsim.files import find_file
from feedsim.plugins.inputs import watching
from feedsim.plugins.pluggable import Pluggable
from feedsim.registry import KINDS

_RECURSIVE_FRAMES = 10


class StandIn(Pluggable):
    """Takes the place of a class that is not imported, and holds its settings unchecked."""

    class Settings(feedsim.settings.Settings):
        model_config = ConfigDict(extra="allow")


class UnloadedPlugin(StandIn):
    """The stand-in for a plug-in of saved results. No change to the scenario loads it."""


@dataclass(frozen=True)
class UntrustedPlugins:
    """The kinds that a results folder could name, and that must therefore not be imported."""

    folder: Path
    texts: frozenset[str]
    """Every string in the saved scenario, since a sweep can turn any value into a kind."""

    def covers(self, family: str, kind: str) -> bool:
        """Return whether a kind came with the folder. One that the user adds later is trusted."""
        if kind in KINDS[family]:
            return False
        if kind in self.texts:
            return True
        if (path := plugin_path(kind)) is None:
            return False
        return Path(os.path.realpath((self.folder / path).parent)).is_relative_to(self.folder)


@dataclass
class PluginCode:
    """The source files and classes of one scenario's plug-ins."""

    folder: Path
    """The folder that the scenario's relative paths start from."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each file, by its path as the scenario gives it."""
    untrusted: UntrustedPlugins | None = None
    """The kinds that must not be imported, if the scenario came from saved results."""
    only_to_read: bool = False
    """Whether the scenario is only being read, so that kinds from pip extras are not imported."""
    classes: dict[str, type] = field(default_factory=dict)
    """The classes that were passed from Python or named as `module:Class`, by kind."""

    def for_running(self) -> Self:
        """Return a copy that a changed scenario can add to, and that imports what a run needs."""
        return replace(
            self, sources=dict(self.sources), classes=dict(self.classes), only_to_read=False
        )

    def kind_for(self, cls: type) -> str:
        """Register a class and return its kind. One that a notebook redefines gets a new kind."""
        kind = name = f"{cls.__module__}:{cls.__qualname__}"
        taken, number = self.untrusted.texts if self.untrusted else (), 1
        while kind in taken or self.classes.setdefault(kind, cls) is not cls:
            number += 1
            kind = f"{name} ({number})"
        return kind

    def module(self, path: str) -> types.ModuleType:
        """Import a plug-in file, whose text is read only the first time."""
        if path not in self.sources:
            try:
                with tokenize.open(find_file(path, self.folder)) as file:
                    source = file.read()
            except (OSError, SyntaxError, UnicodeError) as error:
                raise ValueError(
                    f"cannot be read: {error}. Put the file beside the scenario, saved as UTF-8."
                ) from None
            # Saved results hold the files side by side, and Windows and macOS ignore case.
            saved_as = {file_name(other).casefold(): text for other, text in self.sources.items()}
            if saved_as.get(file_name(path).casefold(), source) != source:
                raise ValueError("shares its file name with another plug-in. Rename one.")
            self.sources[path] = source
        return _execute(file_name(path), self.sources[path])

    def __getstate__(self) -> dict[str, Any]:
        """Pickle classes by value, since a worker's import of them may predate an edit."""
        with ExitStack() as stack:
            for module in {sys.modules.get(cls.__module__) for cls in self.classes.values()}:
                if module and not _is_installed(module):
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return vars(self) | {"classes": cloudpickle.dumps(self.classes)}
            except Exception as error:
                raise InputError(
                    f"{', '.join(self.classes)} cannot be sent to other processes: {error}. Keep "
                    "files and locks out of the names that its methods use, or run with jobs=1."
                ) from None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, classes=cloudpickle.loads(state["classes"]))


def plugin_path(kind: str) -> str | None:
    """Return the file of a kind `file.py:Class`, or None for any other kind."""
    return kind.rpartition(":")[0] if ".py:" in kind else None


def texts_in(value: Any) -> Iterator[str]:
    """Yield every string in nested tables and lists, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in(list(value.items()))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from texts_in(inner)


def _is_installed(module: types.ModuleType) -> bool:
    file = Path(getattr(module, "__file__", None) or "")
    return module.__name__.startswith("feedsim.") or file.is_relative_to(
        sysconfig.get_path("purelib")
    )


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # Splits at either kind of slash.


def _execute(name: str, source: str) -> types.ModuleType:
    # Named by content, so that an edited file is never mistaken for the one already loaded.
    module_name = f"plugin_{hashlib.sha256((name + source).encode()).hexdigest()[:16]}"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    if module_name not in sys.modules:
        sys.modules[module_name] = module = types.ModuleType(module_name)
        try:
            run_import(lambda: exec(compile(source, name, "exec"), vars(module)), module_name)
        except ValueError:
            del sys.modules[module_name]
            raise
    return sys.modules[module_name]


def run_import(load: Callable[[], Any], *modules: str) -> Any:
    """Return `load()`, or raise a ValueError. The files that it reads are inputs of `modules`."""
    try:
        with redirect_stdout(sys.stderr), watching(modules):  # Standard output may be for JSON.
            return load()
    except (Exception, SystemExit) as error:
        raise ValueError(f"failed to load:\n{_plugin_traceback(error)}") from None


def plugin_failure(who: str, error: BaseException) -> PluginError:
    """Return an error that names a plug-in, and gives its broken contract or its traceback."""
    if isinstance(error, PluginError):
        return PluginError(f"{who} failed: {error}")
    return PluginError(f"{who} failed:\n{_plugin_traceback(error)}")


def _plugin_traceback(error: BaseException) -> str:
    """Return the traceback without feedsim's frames at its top."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("feedsim."):
        frames = frames.tb_next
    limit = _RECURSIVE_FRAMES if isinstance(error, RecursionError) else None
    return "".join(traceback.format_exception(type(error), error, frames, limit)).rstrip()
