"""The base class of every table in a scenario, and plain messages for invalid values."""

from collections.abc import Iterable
from math import inf
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from feedsim.errors import suggest

_WORDING = {
    "greater_than": "must be above {gt}.",
    "greater_than_equal": "must be at least {ge}.",
    "less_than": "must be below {lt}.",
    "less_than_equal": "must be at most {le}.",
    "int_type": "must be a whole number, with no quotes or decimal point.",
    "float_type": "must be a number, with no quotes or % sign.",
    "finite_number": "must be a finite number.",
    "bool_type": "must be true or false, with no quotes.",
    "string_type": "must be text in quotes.",
    "list_type": "must be a list in square brackets.",
    "too_short": "must not be empty.",
    "too_long": "must have at most {max_length} entries.",
    "model_type": "must be a table, such as {{ key = value }}.",
    "dict_type": "must be a table, such as {{ key = value }}.",
    "literal_error": "must be {expected}.",
    "value_error": "{error}",
    "missing": "is missing. Add it.",
}
"""The message for each of Pydantic's error types. It follows the setting's key."""


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys, NaN, and booleans in place of numbers."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _reword_errors(
        cls, data: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        try:
            return validate(data)
        except ValidationError as failure:
            # Only here is it known which keys a misspelt one might have meant.
            keys = [*cls.model_fields, *(info.context or {}).get("sibling_keys", ())]
            reworded = [_reword(error, cls, keys) for error in failure.errors()]
            raise ValidationError.from_exception_data(cls.__name__, reworded) from None


def setting(
    default: Any,
    description: str,
    *,
    live: bool = False,
    tune: tuple[float, float] | list[Any] | Literal[False] | None = None,
    **bounds: Any,
) -> Any:
    """Declare a setting with its default, its description and Pydantic's bounds, such as `ge=0`.

    A default of `...` makes it required. A `live` setting may change in mid-run. `tune` is what
    `feedsim tune` searches: (low, high), a list of values, or False for nothing.
    """
    if not (tune is None or tune is False or (isinstance(tune, list) and tune) or _is_range(tune)):
        raise ValueError(f"tune={tune!r} must be (low, high), a list of values, or False.")
    extra: dict[str, Any] = {"live": live, "tune": tune}
    return Field(default, description=description, json_schema_extra=extra, **bounds)


def _is_range(ends: Any) -> bool:
    return isinstance(ends, tuple) and len(ends) == 2 and -inf < ends[0] < ends[1] < inf


def is_live(field: FieldInfo) -> bool:
    extra = field.json_schema_extra
    return isinstance(extra, dict) and bool(extra.get("live"))


def tuning_range(field: FieldInfo) -> Any:
    """Return the `tune` that was given to `setting`, or None."""
    extra = field.json_schema_extra
    return extra.get("tune") if isinstance(extra, dict) else None


def bounds_of(field: FieldInfo) -> tuple[float, float]:
    """Return a number's least and greatest values. An exclusive bound is moved in a little."""
    rules = {
        name: float(getattr(rule, name))
        for name in ("gt", "ge", "lt", "le")
        for rule in field.metadata
        if hasattr(rule, name)
    }
    low, high = rules.get("gt", rules.get("ge", -inf)), rules.get("lt", rules.get("le", inf))
    inset = min((high - low) / 1000, 0.001)
    return (low + inset if "gt" in rules else low), (high - inset if "lt" in rules else high)


def explain(error: ErrorDetails) -> str:
    """Return what is wrong with a value, as the end of a sentence that begins with its key."""
    if error["type"] not in _WORDING:
        return error["msg"]
    facts = {
        name: f"{value:,.10g}" if isinstance(value, int | float) else value
        for name, value in error.get("ctx", {}).items()
    }
    return _WORDING[error["type"]].format(**facts)


def _reword(error: ErrorDetails, owner: type[Settings], keys: Iterable[str]) -> InitErrorDetails:
    """Return the error in plain words. `keys` are the ones to suggest for a misspelt key."""
    text, place = explain(error), error["loc"]
    if error["type"] == "extra_forbidden":
        text = f"is not a setting here. {suggest(str(place[-1]), keys)}"
    elif error["type"] == "missing" and len(place) == 1:
        meaning = owner.model_fields[str(place[0])].description
        text += f" ({meaning})" if meaning else ""
    kind = PydanticCustomError("explained", "{text}", {"text": text})
    return InitErrorDetails(type=kind, loc=place, input=error["input"])


def _on_or_off(value: Any) -> Any:
    if not isinstance(value, bool | dict | Settings | None):
        raise ValueError("must be true, false, or a table such as { key = value }.")
    return {} if value is True else None if value is False else value


ON_OR_OFF = BeforeValidator(_on_or_off)
"""An annotation that lets an optional table be written as true (its defaults) or false."""
