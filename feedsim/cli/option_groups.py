"""Typer makes an option of each parameter. Here a dataclass stands for a group of them."""

import dataclasses
import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    groups, spread = {}, list[Parameter]()
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            spread += signature(group).parameters.values()
        else:
            spread.append(parameter)

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    by_name = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in spread]
    call.__signature__ = Signature(by_name)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return call
