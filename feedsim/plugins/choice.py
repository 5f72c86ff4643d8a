"""A setting that picks a part: `"explore"`, or `{ kind = "explore", share = 0.2 }`."""

from dataclasses import dataclass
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

from feedsim.errors import PluginError
from feedsim.feed.layout import Layout
from feedsim.plugins.code import PluginCode, file_name, own_traceback
from feedsim.plugins.finding import find
from feedsim.plugins.registry import BUILT_IN
from feedsim.settings import Settings

_SIBLING_KEYS = object()
"""Under this key a table lists the keys that stood beside it, as suggestions for a misspelt one."""


@dataclass(frozen=True)
class Choice:
    kind: str
    part: type[Any]
    settings: Any

    @property
    def is_plugin(self) -> bool:
        return not self.part.__module__.startswith("feedsim.")

    def objection(self, layout: Layout) -> str | None:
        try:
            objection: str | None = self.part.objection(self.settings, layout)
        except Exception as error:
            if not self.is_plugin or isinstance(error, PluginError):  # A gate's is named already.
                raise
            raise PluginError(f"{self.kind} failed:\n{own_traceback(error)}") from None
        return objection

    def nested(self) -> list["Choice"]:
        """This choice, and those among its settings."""
        return [self, *choices_in(self.settings)]

    def as_table(self) -> dict[str, Any]:
        # Saved results keep their plug-in files beside their scenario.
        return {"kind": file_name(self.kind), **self.settings.model_dump(exclude_none=True)}


def choices_in(settings: Settings) -> list[Choice]:
    found = []
    for _, field in settings:
        for value in field.values() if isinstance(field, dict) else [field]:
            if isinstance(value, Choice):
                found += value.nested()
            elif isinstance(value, Settings):
                found += choices_in(value)
    return found


@dataclass(frozen=True)
class OneOf:
    """Annotates a field as a choice from a family."""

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
                where = where if BUILT_IN[self.family] else 'Write "file.py:Class".'
                raise ValueError(f"must name the {self.family}, in quotes. {where}")
            # The oracle, say, must be known for what it is under any name.
            kind = next((k for k, path in BUILT_IN[self.family].items() if path == kind), kind)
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
        own = [key for key in cls.model_fields if key != cls.choice_field]
        rest = {key: value for key, value in table.items() if key not in own}
        return {key: table[key] for key in own if key in table} | {
            cls.choice_field: rest | {_SIBLING_KEYS: own}
        }

    @model_serializer(mode="wrap")
    def _spread_the_choices_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        table: dict[str, Any] = serialize(self)
        return {**table.pop(self.choice_field), **table}
