"""Saved results are data: the code that their scenario names is described, and never imported."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict

import feedsim.settings
from feedsim.plugins.pluggable import Pluggable
from feedsim.plugins.registry import BUILT_IN


class StandIn(Pluggable):
    """Takes the place of a class that is not imported, and holds its settings unchecked."""

    class Settings(feedsim.settings.Settings):
        model_config = ConfigDict(extra="allow")


class UnloadedPlugin(StandIn):
    """A stand-in that stays one, however its scenario is changed."""


@dataclass(frozen=True)
class UntrustedPlugins:
    """What a results folder could ask to have run. A plug-in that the user adds is their own."""

    folder: Path
    texts: frozenset[str]
    """All text in its scenario, since a sweep can turn any value into a kind."""

    @classmethod
    def of(cls, folder: Path, tables: dict[str, Any]) -> Self:
        return cls(folder, frozenset(texts_in(tables)))

    def covers(self, family: str, kind: str) -> bool:
        if kind in BUILT_IN[family]:
            return False
        if kind in self.texts or (path := plugin_path(kind)) is None:
            return kind in self.texts
        return Path(os.path.realpath((self.folder / path).parent)).is_relative_to(self.folder)


def plugin_path(kind: str) -> str | None:
    """The file in `file.py:Class`."""
    return kind.rpartition(":")[0] if ".py:" in kind else None


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.items() if isinstance(value, dict) else value:
            yield from texts_in(list(inner) if isinstance(inner, tuple) else inner)
