"""A scenario's mistakes, which are collected so that one error can list them all."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from feedsim.errors import InputError, suggest
from feedsim.scenario.keys import join_key, split_key
from feedsim.settings import explain

_INTERNAL = ("ranker", "own_class", "(list)", "(table)")
"""The parts of Pydantic's error locations that are not keys of the file."""
_MOST_SHOWN = 40


class Problem(NamedTuple):
    """One mistake: its dotted key, what is wrong and how to fix it, and the value if any."""

    key: str
    text: str
    value: Any = None

    def __str__(self) -> str:
        if self.value is None or isinstance(self.value, dict):
            return f"{self.key}: {self.text}" if self.key else self.text
        return f"{self.key} = {abridged(self.value)}: {self.text}"


def abridged(value: Any) -> str:
    """Return a setting's value as a message shows it, in at most 60 characters."""
    text = "absent" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:59]}…"


def fault_in(value: Any, annotation: Any) -> str | None:
    """Return how a value breaks a type or its bounds, as in "must be above 0.", or None."""
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError as failure:
        return explain(failure.errors()[0])
    return None


def problems_in(failure: ValidationError, under: Iterable[str] = ()) -> Iterator[Problem]:
    """Yield Pydantic's errors as problems, with keys that begin with `under`."""
    for error in failure.errors():
        key, place = join_key(under), error["loc"]
        for number, part in enumerate(place):
            if isinstance(part, int):
                key += f"[{part}]"
            elif part not in _INTERNAL or (
                part == "ranker" and place[number - 1 : number] == ("ranker",)
            ):
                key += ("." if key else "") + join_key([part])
        yield Problem(key, explain(error), error["input"])


def unknown_policy(key: str, name: str, policies: Iterable[str]) -> Problem:
    return Problem(key, f"is not a policy here. {suggest(name, policies)}", name)


def value_at(data: Any, key: str) -> Any:
    """Return the value at a dotted key of raw tables, or None."""
    for part in split_key(key):
        data = data.get(part) if isinstance(data, dict) else None
    return data


def table_in(data: dict[str, Any], name: str) -> dict[str, Any]:
    """Return a raw table, or an empty one if it is absent or is not a table."""
    return table if isinstance(table := data.get(name), dict) else {}


def scenario_error(source: str, problems: list[Problem]) -> InputError:
    """Return the error to raise for the problems of the scenario called `source`."""
    count = f"{len(problems)} mistakes" if len(problems) > 1 else "a mistake"
    lines = [f"  {problem}" for problem in problems[:_MOST_SHOWN]]
    return InputError("\n".join([f"{source} has {count}:", *lines]))
