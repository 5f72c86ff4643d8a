"""A setting that picks a class: `"explore"`, or `{ kind = "explore", share = 0.2 }`.

The class may be built in, installed, or in a user's file or module.
"""

import difflib
import importlib
import pkgutil
import sys
import types
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from typing import Any, ClassVar

from pydantic import (
    GetCoreSchemaHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    model_serializer,
    model_validator,
)
from pydantic_core import CoreSchema, InitErrorDetails, core_schema

from feedsim.errors import PluginError, missing_extra, suggest
from feedsim.feed.layout import Layout
from feedsim.plugins.code import (
    PluginCode,
    StandIn,
    UnloadedPlugin,
    file_name,
    plugin_failure,
    plugin_path,
    run_import,
)
from feedsim.plugins.pluggable import Pluggable
from feedsim.registry import BASES, EXTRAS, KINDS
from feedsim.settings import Settings

_OPTIONAL_HOOKS = "setup appeal admit_items admit_users after_round end_day observe"


_SIBLING_KEYS = object()
"""The key under which a choice's table lists the keys beside it, to suggest for a misspelt one."""


@dataclass(frozen=True)
class Choice:
    """A chosen class (`part`), with the kind that named it and its validated settings."""

    kind: str
    part: type[Any]
    settings: Any

    @property
    def is_plugin(self) -> bool:
        return not self.part.__module__.startswith("feedsim.")

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a class method with the settings, and report a plug-in's failure under its kind."""
        try:
            return getattr(self.part, method)(self.settings, *arguments)
        except Exception as error:
            if not self.is_plugin or isinstance(error, PluginError):  # A nested plug-in is named.
                raise
            raise plugin_failure(self.kind, error) from None

    def objection(self, layout: Layout) -> str | None:
        objection: str | None = self.ask("objection", layout)
        return objection

    def as_table(self) -> dict[str, Any]:
        # Saved results keep their plug-in files beside their scenario.
        return {"kind": file_name(self.kind), **self.settings.model_dump(exclude_none=True)}


@dataclass(frozen=True)
class OneOf:
    """The annotation of a field that chooses a class from a family, such as "ranker"."""

    family: str
    default_kind: str | None = None

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        as_table = core_schema.plain_serializer_function_ser_schema(
            Choice.as_table, when_used="unless-none"
        )
        return core_schema.with_info_plain_validator_function(self._choose, serialization=as_table)

    def _choose(self, value: Any, info: ValidationInfo) -> Choice:
        if not isinstance(value, str | dict):
            raise ValueError(f'must name the {self.family}, or be a table {{ kind = "..." }}.')
        table = {"kind": value} if isinstance(value, str) else dict(value)
        siblings = table.pop(_SIBLING_KEYS, ())
        kind = table.pop("kind", self.default_kind)
        code = (info.context or {}).get("code") or PluginCode(Path())
        try:
            if not isinstance(kind, str):
                where = "`feedsim list` has them."
                where = where if KINDS[self.family] else 'Write "file.py:Class".'
                raise ValueError(f"must name the {self.family}, in quotes. {where}")
            # A built-in class gets its usual kind however it was named, so the oracle is known.
            kind = next((k for k, v in KINDS[self.family].items() if v.path == kind), kind)
            part = find(self.family, kind, code)
        except ValueError as error:
            if isinstance(value, str):
                raise
            at_kind = InitErrorDetails(
                type="value_error", loc=("kind",), input=kind, ctx={"error": error}
            )
            raise ValidationError.from_exception_data(self.family, [at_kind]) from None
        if not issubclass(part.Settings, Settings):
            raise ValueError(f"the Settings of {kind} must be a subclass of feedsim.Settings.")
        if taken := [key for key in part.Settings.model_fields if key in (*siblings, "kind")]:
            raise ValueError(f"{kind} has a setting {taken[0]}, which this table uses. Rename it.")
        context = {"code": code, "sibling_keys": siblings}
        return Choice(kind, part, part.Settings.model_validate(table, context=context))


class TableWithChoice(Settings):
    """A table in which `kind` and that class's own settings stand among the table's other keys."""

    choice_field: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _gather_the_choices_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        fields = [key for key in cls.model_fields if key != cls.choice_field]
        rest = {key: value for key, value in table.items() if key not in fields}
        return {key: table[key] for key in fields if key in table} | {
            cls.choice_field: rest | {_SIBLING_KEYS: fields}
        }

    @model_serializer(mode="wrap")
    def _spread_the_choices_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        table: dict[str, Any] = serialize(self)
        return {**table.pop(self.choice_field), **table}


def choices_in(settings: Settings) -> list[Choice]:
    """Return every choice within these settings, at any depth."""
    choices = []
    for _, field in settings:
        for value in field.values() if isinstance(field, dict) else [field]:
            if isinstance(value, Choice):
                choices += [value, *choices_in(value.settings)]
            elif isinstance(value, Settings):
                choices += choices_in(value)
    return choices


def installed(family: str) -> dict[str, metadata.EntryPoint]:
    """Return the entry points that installed packages offer for a family, by kind."""
    group = "feedsim." + (f"{family[:-1]}ies" if family.endswith("y") else f"{family}s")
    return {point.name: point for point in metadata.entry_points(group=group)}


def find(family: str, kind: str, code: PluginCode) -> type[Pluggable]:
    """Return the class that a kind names, or raise a ValueError that says what is wrong with it."""
    if code.untrusted and code.untrusted.covers(family, kind):
        return UnloadedPlugin
    if code.only_to_read and kind in KINDS[family] and KINDS[family][kind].extra:
        return StandIn
    base, part = pkgutil.resolve_name(BASES[family]), _import_kind(family, kind, code)
    if not (isinstance(part, type) and issubclass(part, base)):
        raise ValueError(f"must be a subclass of feedsim.{base.__name__}.")
    _check_settings(part)
    _check_spelling(part, base)
    return part


def _import_kind(family: str, kind: str, code: PluginCode) -> Any:
    place, _, name = kind.rpartition(":")
    if built_in := KINDS[family].get(kind):
        try:
            return pkgutil.resolve_name(built_in.path)
        except ModuleNotFoundError as error:
            if built_in.extra and error.name in EXTRAS[built_in.extra]:
                raise ValueError(missing_extra(built_in.extra)) from None
            raise
    if kind in code.classes:
        return code.classes[kind]
    if plugin_path(kind) is not None:
        return _member(code.module(place), place, name)
    if kind in (points := installed(family)):
        return run_import(points[kind].load)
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
        module = run_import(lambda: importlib.import_module(place), place)
        if isinstance(part := _member(module, place, name), type):
            code.classes[kind] = part
        return part
    if kind.endswith(".py"):
        raise ValueError(f'names no class. Write "{kind}:ClassName".')
    known = [*KINDS[family], *points]
    hint = suggest(kind, known) if known else 'Write "file.py:Class".'
    raise ValueError(f"is not a known {family}. {hint}")


def _member(module: types.ModuleType, place: str, name: str) -> Any:
    if name not in (members := vars(module)):
        classes = [
            key
            for key, value in members.items()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        hint = suggest(name, classes) if classes else "It defines none."
        raise ValueError(f"names no class in {place}. {hint}")
    return members[name]


def _check_settings(part: type[Pluggable]) -> None:
    """Refuse a class whose `Settings` drop any that the built-in class which it extends reads."""
    parent = next(cls for cls in part.__mro__ if cls.__module__.startswith("feedsim."))
    assert issubclass(parent, Pluggable)
    kept = getattr(part.Settings, "model_fields", {})
    if lost := [key for key in parent.Settings.model_fields if key not in kept]:
        raise ValueError(
            f"has Settings without {', '.join(lost)}. Write: "
            f"class Settings({parent.__name__}.Settings)."
        )


def _check_spelling(part: type, base: type) -> None:
    """Refuse a mechanism or metric with a misspelt hook, which would silently never be called."""
    if not hasattr(base, "end_day"):
        return
    hooks = [name for name in _OPTIONAL_HOOKS.split() if hasattr(base, name)]
    unwritten = [name for name in hooks if getattr(part, name) is getattr(base, name)]
    for name, member in vars(part).items():
        is_new = callable(member) and not name.startswith("_") and not hasattr(base, name)
        if is_new and (meant := difflib.get_close_matches(name, unwritten, n=1, cutoff=0.82)):
            raise ValueError(
                f"has a method {name}. Did you mean {meant[0]}? If not, begin it with _."
            )
