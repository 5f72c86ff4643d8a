"""Dotted keys, such as `policies.pool.pool.share`."""

import copy
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from feedsim.errors import InputError
from feedsim.plugins.choice import Choice
from feedsim.registry import DATASETS
from feedsim.settings import Settings

OFF = "off"
"""The value that removes a key, on the command line and in a sweep."""

_PART = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^."']+?))\s*(?:\.(?!$)|$)""")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)
_NAMED_BY_KIND = ("pool", "prior", "gate", "diversity", "eligibility")


def split_key(key: str) -> list[str]:
    """Split a dotted key. A part that holds a dot is quoted; unlike in TOML, no other need be."""
    matches = list(_PART.finditer(key))
    if not matches or "".join(match[0] for match in matches) != key:
        raise InputError(f"{key!r} is not a key. Write one such as feed.slots.")
    return [match[match.lastindex or 0] for match in matches]


def join_key(parts: Iterable[str]) -> str:
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else _quoted(part) for part in parts)


def _quoted(part: str) -> str:
    return f"'{part}'" if '"' in part else f'"{part}"'


def parse_value(text: str) -> Any:
    """Parse a TOML value. A bare word is text, since shells strip quotes, and `off` is None."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return None if text.strip() == OFF else text.strip()


def parse_assignment(text: str) -> tuple[str, str]:
    """Return the two sides of KEY=VALUE."""
    match = re.fullmatch(r"""((?:"[^"]*"|'[^']*'|[^="'])+)=(.*)""", text, re.DOTALL)
    if not match:
        raise InputError(f"{text!r} is not KEY=VALUE. Write, for example, feed.slots=5.")
    return match[1].strip(), match[2]


def with_values(data: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the tables with each dotted key set, or removed where its value is None."""
    data = copy.deepcopy(data)
    for key, value in values.items():
        *path, last = split_key(key)
        table = data
        for part in path:
            if value is None and part not in table:
                table = {}
                break
            inner = table.setdefault(part, {})
            if isinstance(inner, bool):
                inner = table[part] = {}
            elif isinstance(inner, str) and (
                part in _NAMED_BY_KIND or (":" in inner and path[0] not in DATASETS)
            ):
                inner = table[part] = {"kind": inner}
            if not isinstance(inner, dict):
                raise InputError(f"{key} cannot be set: {part} is not a table. Set {part} whole.")
            table = inner
        if value is None:
            table.pop(last, None)
        else:
            table[last] = copy.deepcopy(value)
    return data


def as_data(value: Any, kind_for: Callable[[type], str]) -> Any:
    """Return a Python value as a file would hold it: NumPy's as plain ones, classes as kinds."""
    if isinstance(value, type):
        return kind_for(value)
    if isinstance(value, Mapping):
        return {as_data(key, kind_for): as_data(inner, kind_for) for key, inner in value.items()}
    if isinstance(value, np.floating):
        return float(str(value))  # A float32's 0.1 is then 0.1, and not 0.10000000149.
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return as_data(list(array) if array.ndim else array[()], kind_for)
    if isinstance(value, list | tuple | range):
        return [as_data(inner, kind_for) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def look_up(settings: Settings, key: str) -> tuple[FieldInfo, Any] | None:
    """Return the field that a dotted key names and its value, or None if there is none."""
    field: FieldInfo | None = None
    node: Any = settings
    for part in split_key(key):
        if isinstance(node, Choice):
            node = node.settings
        if isinstance(node, Settings) and part not in type(node).model_fields:
            node = getattr(getattr(node, "ranker", None), "settings", None)
        if isinstance(node, dict) and part in node:
            field, node = None, node[part]
        elif isinstance(node, Settings) and part in type(node).model_fields:
            field, node = type(node).model_fields[part], getattr(node, part)
        else:
            return None
    return (field, node) if field else None


def as_changes(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return values for `Scenario.changed`: None for "off", and tables before the keys in them."""
    tables_first = sorted(pairs, key=lambda pair: len(split_key(pair[0])))
    return {key: None if value == OFF else value for key, value in tables_first}


def split_values(text: str) -> list[str]:
    """Split at the commas that are outside brackets, braces and quotes."""
    pieces, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def flattened(tables: Mapping[str, Any], *under: str) -> Iterator[tuple[str, Any]]:
    """Yield each value of nested tables with its dotted key, which begins with `under`."""
    for key, value in tables.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, *under, key)
        else:
            yield join_key([*under, key]), value
