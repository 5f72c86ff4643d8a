"""The two files that the folder of every study holds, read as data."""

import json
import tokenize
from contextlib import suppress
from pathlib import Path
from typing import Any

from feedsim.errors import InputError
from feedsim.plugins.code import file_name
from feedsim.results import format_1
from feedsim.results.damage import DamageError
from feedsim.results.manifest import MANIFEST, Manifest
from feedsim.runner.saved import SAVED
from feedsim.scenario.loading import as_saved, read_tables
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.scenario import Scenario


def read_summary(folder: Path) -> dict[str, Any]:
    """summary.json, unchecked."""
    try:
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        newer = summary["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        fix = "Name a folder such as outputs/death_spiral/001."
        if (folder / SAVED).is_dir():
            fix = f"To finish its study, repeat that command with --out {folder}."
        elif (folder / "scenario.toml").exists():
            fix = "Restore it, or run the scenario again."
        raise InputError(f"{folder} holds no summary.json. {fix}") from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / 'summary.json'} is damaged ({error}). Run it again.") from None
    if newer:
        raise InputError(
            f"{folder} was saved by feedsim {summary.get('version')}. Upgrade to open it."
        )
    return summary


def read_scenario(folder: Path, summary: dict[str, Any]) -> tuple[Scenario, Manifest | None]:
    """scenario.toml, found to agree with the summary and with the manifest, if there is one."""
    if not (path := folder / "scenario.toml").is_file():
        raise DamageError("scenario.toml is missing")
    settings, manifest = read_tables(path), None
    if summary["format"] != 1 or (folder / MANIFEST).exists():
        manifest = Manifest.read(folder)
        manifest.check(folder, settings, summary)
    scenario = as_saved(path, settings, lambda name: _plugin_text(folder, name, manifest))
    if manifest is None:
        format_1.check(folder, settings, scenario, summary)
    return scenario, manifest


def _plugin_text(folder: Path, name: str, manifest: Manifest | None) -> str | None:
    """For the report to show. It must be what ran, and no file from elsewhere on this computer."""
    path = folder / file_name(name)
    with suppress(OSError, SyntaxError, ValueError):
        if path.is_file() and not path.is_symlink():
            with tokenize.open(path) as file:
                source = file.read()
            return source if manifest is None or manifest.is_intact(path.name, source) else None
    return None
