"""Stamps: the versions of the software that must match for a run to give the same numbers."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any

from feedsim.plugins.choice import Choice
from feedsim.plugins.code import file_name, plugin_path
from feedsim.registry import EXTRAS, KINDS
from feedsim.scenario.scenario import Scenario
from feedsim.version import __version__

_PACKAGE = Path(__file__).parent
_UNSTAMPED = ("cli", "report", "bundled")
"""The subpackages whose source cannot change a run's numbers."""


def digest(data: Any) -> str:
    """Return 24 hexadecimal digits that identify JSON-like data, whatever its keys' order."""
    text = json.dumps(data, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def stamp_for(scenarios: Iterable[Scenario]) -> dict[str, str]:
    """Return the version of each piece of software that these scenarios' numbers depend on."""
    uses_extra = any(_uses_extra(scenario.choices(), scenario) for scenario in scenarios)
    return code_stamp() | (extras_stamp() if uses_extra else {})


def stamp_of(choices: Sequence[Choice], scenario: Scenario) -> dict[str, str]:
    """Return the stamp of a run in which only these of the scenario's classes take part."""
    return code_stamp() | (extras_stamp() if _uses_extra(choices, scenario) else {})


def stamp_difference(other: Mapping[str, str], ours: Mapping[str, str]) -> str | None:
    """Describe the first entry of `ours` that differs in `other`, as in "feedsim 0.1, not 0.2"."""
    for name, version in ours.items():
        if other.get(name) != version:
            return f"{name} {other.get(name, 'unknown')}, not {version}"
    return None


@cache
def code_stamp() -> dict[str, str]:
    """Return the versions of the software that every run depends on."""
    # A checkout changes without a change of version, so the source itself is part of the stamp.
    sources = {
        path.relative_to(_PACKAGE).as_posix(): path.read_text(encoding="utf-8")
        for path in _PACKAGE.rglob("[!.]*.py")
        if path.relative_to(_PACKAGE).parts[0] not in _UNSTAMPED
    }
    return {
        "feedsim": __version__,
        "feedsim's source": digest(sources)[:12],
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",  # 3.12 changed `sum`.
        **_versions("numpy", "scipy", "numba", "simpy"),
    }


@cache
def extras_stamp() -> dict[str, str]:
    """Return the versions of the extras' packages, which matter only to runs that use them."""
    return _versions(*chain(*EXTRAS.values()))


def plugin_sources(scenario: Scenario) -> dict[str, str]:
    """Return the source of each plug-in file, and of each module of an installed plug-in."""
    sources = scenario.plugin_files
    for choice in scenario.choices():
        module = choice.part.__module__
        if choice.is_plugin and (source := module_source(module)) is not None:
            sources[module] = source
    return sources


def module_source(module: str) -> str | None:
    """Return the bytes of a module's file in hexadecimal, or None if it has no file."""
    return Path(file).read_bytes().hex() if (file := _file_of(module)) else None


def _uses_extra(choices: Sequence[Choice], scenario: Scenario) -> bool:
    """Return whether any of these parts needs an extra's packages, or imports them."""
    needing = {kind.path for kinds in KINDS.values() for kind in kinds.values() if kind.extra}
    parts = [choice.part for choice in choices]
    if any(f"{cls.__module__}:{cls.__name__}" in needing for part in parts for cls in part.__mro__):
        return True
    files = filter(None, {_file_of(part.__module__) for part in parts})
    paths = filter(None, (plugin_path(choice.kind) for choice in choices))
    sources = [scenario.plugin_files.get(file_name(path), "") for path in paths]
    return any(map(_imports_extra, [*sources, *map(_source_text, files)]))


@cache
def _imports_extra(source: str) -> bool:
    packages = "|".join(chain(*EXTRAS.values()))
    return bool(re.search(rf"^\s*(import|from)\s.*\b({packages})\b", source, re.MULTILINE))


def _file_of(module: str) -> str | None:
    """Return a module's file, or None for a notebook or a script on standard input."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return file if file and Path(file).is_file() else None


@cache
def _source_text(file: str) -> str:
    return Path(file).read_text(encoding="utf-8", errors="replace")


def _versions(*names: str) -> dict[str, str]:
    return {
        name: next((package.version for package in metadata.distributions(name=name)), "missing")
        for name in names
    }
