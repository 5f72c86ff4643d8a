"""Finding the class that a `kind` names: built in, installed, or in a user's file."""

import hashlib
import linecache
import pkgutil
import sys
import tokenize
import traceback
import types
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path, PureWindowsPath

from feedsim.errors import missing_extra, suggest
from feedsim.policies.part import Part
from feedsim.policies.registry import BASES, BUILT_IN
from feedsim.policies.untrusted import StandIn, UnloadedPlugin, UntrustedPlugins, plugin_path

_NEURAL_PACKAGES = ("jax", "jaxlib", "equinox", "optax")
_RECURSIVE_FRAMES = 10


@dataclass
class PluginFiles:
    """The text of a scenario's plug-in files, so that it can travel to workers and into results."""

    folder: Path
    sources: dict[str, str] = field(default_factory=dict)
    """By path, as the scenario gives it."""
    untrusted: UntrustedPlugins | None = None
    """Set in a scenario that came from saved results."""
    only_to_read: bool = False
    """Whether the networks are not imported either, so that reading needs no extra."""

    def module(self, path: str) -> types.ModuleType:
        if path not in self.sources:
            try:
                with tokenize.open(self.folder / path) as file:
                    source = file.read()
            except (OSError, SyntaxError, UnicodeError) as error:
                raise ValueError(
                    f"cannot be read: {error}. Put the file beside the scenario, saved as UTF-8."
                ) from None
            # Saved results hold the files side by side. One file under two paths is no clash.
            saved_as = {file_name(other): text for other, text in self.sources.items()}
            if saved_as.get(file_name(path), source) != source:
                raise ValueError("shares its file name with another plug-in. Rename one.")
            self.sources[path] = source
        return _execute(file_name(path), self.sources[path])


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # Splits at either kind of slash.


def _execute(name: str, source: str) -> types.ModuleType:
    # Named by content, so that an edited file is never mistaken for the one already loaded.
    module_name = f"plugin_{hashlib.sha256((name + source).encode()).hexdigest()[:16]}"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    if module_name not in sys.modules:
        sys.modules[module_name] = module = types.ModuleType(module_name)
        try:
            with redirect_stdout(sys.stderr):  # Standard output may be kept for JSON.
                exec(compile(source, name, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[module_name]
            raise ValueError(f"failed to load:\n{own_traceback(error)}") from None
    return sys.modules[module_name]


def own_traceback(error: BaseException) -> str:
    """The traceback from where it first leaves feedsim."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("feedsim."):
        frames = frames.tb_next
    limit = _RECURSIVE_FRAMES if isinstance(error, RecursionError) else None
    return "".join(traceback.format_exception(type(error), error, frames, limit)).rstrip()


def installed(family: str) -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=f"feedsim.{family}s")}


def find(family: str, kind: str, files: PluginFiles) -> type[Part]:
    """The class for a kind. A ValueError ends the sentence "kind = ..." with what is wrong."""
    if files.untrusted and files.untrusted.covers(family, kind):
        return UnloadedPlugin
    if files.only_to_read and BUILT_IN[family].get(kind, "").startswith("feedsim.neural."):
        return StandIn
    base = pkgutil.resolve_name(BASES[family])
    if kind in BUILT_IN[family]:
        try:
            found = pkgutil.resolve_name(BUILT_IN[family][kind])
        except ModuleNotFoundError as error:
            if error.name in _NEURAL_PACKAGES:
                raise ValueError(missing_extra("neural")) from None
            raise
    elif (path := plugin_path(kind)) is not None:
        name, members = kind.rpartition(":")[2], vars(files.module(path))
        if name not in members:
            own = [
                key
                for key, value in members.items()
                if isinstance(value, type) and value.__module__ == members["__name__"]
            ]
            hint = suggest(name, own) if own else "The file defines none."
            raise ValueError(f"names no class in {path}. {hint}")
        found = members[name]
    elif kind in (points := installed(family)):
        try:
            with redirect_stdout(sys.stderr):
                found = points[kind].load()
        except (Exception, SystemExit) as error:
            raise ValueError(f"failed to load:\n{own_traceback(error)}") from None
    elif kind.endswith(".py"):
        raise ValueError(f'names no class. Write "{kind}:ClassName".')
    else:
        raise ValueError(f"is not a known {family}. {suggest(kind, [*BUILT_IN[family], *points])}")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"must be a subclass of feedsim.{base.__name__}.")
    _check_settings(found)
    return found


def _check_settings(part: type[Part]) -> None:
    """A plug-in keeps the settings of the class that it extends, whose code reads them."""
    parent = next(cls for cls in part.__mro__ if cls.__module__.startswith("feedsim."))
    assert issubclass(parent, Part)
    kept = getattr(part.Settings, "model_fields", {})
    if lost := [key for key in parent.Settings.model_fields if key not in kept]:
        raise ValueError(
            f"has Settings without {', '.join(lost)}. Write: "
            f"class Settings({parent.__name__}.Settings)."
        )
