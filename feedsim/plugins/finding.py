"""Finding the class that a `kind` names: built in, installed, or in a user's file or module."""

import difflib
import importlib
import pkgutil
import sys
import types
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import metadata, util
from typing import Any

from feedsim.errors import missing_extra, suggest
from feedsim.plugins.code import PluginCode, own_traceback
from feedsim.plugins.inputs import watching
from feedsim.plugins.pluggable import Pluggable
from feedsim.plugins.registry import BASES, BUILT_IN
from feedsim.plugins.untrusted import StandIn, UnloadedPlugin, plugin_path

_OPTIONAL_HOOKS = "setup appeal admit_items admit_users after_round end_day observe"
_NEURAL_PACKAGES = ("jax", "jaxlib", "equinox", "optax")


def installed(family: str) -> dict[str, metadata.EntryPoint]:
    group = "feedsim." + (f"{family[:-1]}ies" if family.endswith("y") else f"{family}s")
    return {point.name: point for point in metadata.entry_points(group=group)}


def find(family: str, kind: str, code: PluginCode) -> type[Pluggable]:
    """The class for a kind. A ValueError ends the sentence "kind = ..." with what is wrong."""
    if code.untrusted and code.untrusted.covers(family, kind):
        return UnloadedPlugin
    if code.only_to_read and BUILT_IN[family].get(kind, "").startswith("feedsim.neural."):
        return StandIn
    base, found = pkgutil.resolve_name(BASES[family]), _named(family, kind, code)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"must be a subclass of feedsim.{base.__name__}.")
    _check_settings(found)
    _check_spelling(found, base)
    return found


def _named(family: str, kind: str, code: PluginCode) -> Any:
    place, _, name = kind.rpartition(":")
    if kind in BUILT_IN[family]:
        try:
            return pkgutil.resolve_name(BUILT_IN[family][kind])
        except ModuleNotFoundError as error:
            if error.name in _NEURAL_PACKAGES:
                raise ValueError(missing_extra("neural")) from None
            raise
    if kind in code.classes:
        return code.classes[kind]
    if plugin_path(kind) is not None:
        return _member(code.module(place), place, name)
    if kind in (points := installed(family)):
        return _loaded(points[kind].load)
    if all(part.isidentifier() for part in place.split(".")):
        if (package := place.partition(".")[0]) not in sys.modules and not util.find_spec(package):
            raise ValueError(
                f'names no module that can be imported. For a file, write "{place}.py:{name}".'
            )
        if place == "__main__" and not hasattr(sys.modules[place], name):
            raise ValueError(
                "was defined in a notebook or a script, and is not defined here. Put the class in "
                f'a file, and write "file.py:{name}".'
            )
        if isinstance(found := _member(_loaded(importlib.import_module, place), place, name), type):
            code.classes[kind] = found
        return found
    if kind.endswith(".py"):
        raise ValueError(f'names no class. Write "{kind}:ClassName".')
    known = [*BUILT_IN[family], *points]
    hint = suggest(kind, known) if known else 'Write "file.py:Class".'
    raise ValueError(f"is not a known {family}. {hint}")


def _loaded(load: Callable[..., Any], *arguments: str) -> Any:
    try:
        with redirect_stdout(sys.stderr), watching(arguments):
            return load(*arguments)
    except (Exception, SystemExit) as error:
        raise ValueError(f"failed to load:\n{own_traceback(error)}") from None


def _member(module: types.ModuleType, place: str, name: str) -> Any:
    if name not in (members := vars(module)):
        own = [
            key
            for key, value in members.items()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        hint = suggest(name, own) if own else "It defines none."
        raise ValueError(f"names no class in {place}. {hint}")
    return members[name]


def _check_settings(part: type[Pluggable]) -> None:
    """A plug-in keeps the settings of the class that it extends, whose code reads them."""
    parent = next(cls for cls in part.__mro__ if cls.__module__.startswith("feedsim."))
    assert issubclass(parent, Pluggable)
    kept = getattr(part.Settings, "model_fields", {})
    if lost := [key for key in parent.Settings.model_fields if key not in kept]:
        raise ValueError(
            f"has Settings without {', '.join(lost)}. Write: "
            f"class Settings({parent.__name__}.Settings)."
        )


def _check_spelling(own: type, base: type) -> None:
    """A misspelt hook of a mechanism or a metric would simply never be called."""
    hooks = [name for name in _OPTIONAL_HOOKS.split() if hasattr(base, name)]
    unwritten = [name for name in hooks if getattr(own, name) is getattr(base, name)]
    for name, member in vars(own).items() if "end_day" in hooks else ():
        if callable(member) and not name.startswith("_") and not hasattr(base, name):
            for meant in difflib.get_close_matches(name, unwritten, n=1, cutoff=0.82):
                raise ValueError(
                    f"has a method {name}. Did you mean {meant}? If not, begin it with _."
                )
