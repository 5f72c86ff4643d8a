"""`Result` is what every study returns. It saves itself to a folder, and opens from one."""

import json
import pkgutil
import tokenize
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from feedsim.errors import InputError
from feedsim.files import move, relative_path, scratch, to_json
from feedsim.plugins.code import file_name
from feedsim.registry import RESULTS
from feedsim.report.report import Report
from feedsim.results import format_1
from feedsim.results.folders import claimed
from feedsim.results.manifest import MANIFEST, Manifest
from feedsim.results.tables import DamageError, check_copy, read_table, refusing, save_table, whole
from feedsim.runner.saved import SAVED
from feedsim.scenario.loading import as_saved, read_tables
from feedsim.scenario.origin import Locate
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import FORMAT
from feedsim.version import __version__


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


@dataclass(frozen=True, repr=False)
class Result:
    """A study's subclass names it, and says which tables it has."""

    study: ClassVar[str | None]
    """As summary.json has it. A plain run's has none."""
    told_by: ClassVar[str]
    """The function that makes its report, as `module:name`."""

    scenario: Scenario
    summary: dict[str, Any]
    """What summary.json holds, and `--json` prints."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By file name, the numbers that the summary lacks."""
    logs: Mapping[str, pl.LazyFrame] = field(default_factory=dict)
    """The files that `--log` adds. They can be read only until the study has ended."""
    folder: Path | None = None
    """Where it was saved or opened."""
    manifest: Manifest | None = None
    """That of the folder it was opened from. Format 1 has none."""

    @classmethod
    def of(cls, scenario: Scenario, findings: Mapping[str, Any], **rest: Any) -> Self:
        """With what every summary begins with put before the findings."""
        named = {"study": cls.study} if cls.study else {}
        summary = {"format": FORMAT, "version": __version__, **named, **findings}
        return cls(scenario, summary | scenario.dataset_summary(), **rest)

    def __repr__(self) -> str:
        return self.report().text()

    def _repr_html_(self) -> str:
        return self.report().brief_html()

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Saved results, as data: no plug-in is loaded, and nothing in the folder is changed."""
        summary = read_summary(folder := Path(folder))
        with refusing(folder):
            scenario, manifest = read_scenario(folder, summary)
            tables = cls.read_tables(folder, summary, list(manifest.tables if manifest else ()))
            if manifest:
                manifest.check_tables(tables)
            elif cls.study is None:
                format_1.check_run(folder, scenario, summary, tables)
            result = cls(scenario, summary, tables, folder=folder, manifest=manifest)
            with whole("summary.json"):
                for name, table in result.summary_tables().items():
                    check_copy(folder / name, table)
        return result

    @classmethod
    def read_tables(
        cls, folder: Path, summary: dict[str, Any], names: list[str]
    ) -> dict[str, pl.DataFrame]:
        """`names` are those in the manifest."""
        return {name: read_table(folder / Path(name).name) for name in names}

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """By file name, the summary's numbers laid out for a spreadsheet."""
        return {}

    def scenario_files(self, locate: Locate) -> tuple[str, dict[str, str]]:
        """The text of scenario.toml, and by name that of each plug-in file."""
        return self.scenario.to_toml(locate), self.scenario.plugin_files

    def other_files(self, locate: Locate) -> dict[str, str]:
        """By name, texts for the user that nothing reads back."""
        return {}

    def report(self) -> Report:
        report: Report = pkgutil.resolve_name(self.told_by)(self)
        return report

    def save(self, folder: str | Path) -> None:
        """Write what the command writes, but for logs, to a new or empty folder."""
        with claimed(self.scenario.name, Path(folder)) as path:
            self.write_numbers(path)
        self.report().save(path)

    def write_numbers(self, folder: Path) -> None:
        """All that `open` reads. The summary comes last, since it marks a finished study."""
        locate = partial(relative_path, folder=folder)
        settings, plugins = self.scenario_files(locate)
        manifest = Manifest.of(self.scenario, tomllib.loads(settings), plugins, self.summary)
        if self.manifest:
            manifest.code = self.manifest.code
        with scratch(folder) as draft:
            for name, table in {**self.tables, **self.summary_tables()}.items():
                if len(table) or table.width:
                    save_table(table, draft / name)
            for name, log in self.logs.items():
                save_table(log, draft / name)
            manifest.add_files(self.tables, [draft / name for name in self.logs])
            texts = {
                **plugins,
                **self.other_files(locate),
                "scenario.toml": settings,
                MANIFEST: manifest.text(),
            }
            for name, text in (texts | {"summary.json": to_json(self.summary) + "\n"}).items():
                (draft / name).write_text(text, encoding="utf-8", newline="\n")
            try:
                _move_files(draft, folder)
            except KeyboardInterrupt:
                _move_files(draft, folder)  # Some of the files would be worse than all or none.
                raise


def _move_files(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == "summary.json"):
        move(path, target / path.name)


def open_study(folder: Path) -> Result:
    """Open a results folder with the class of whichever study saved it."""
    study = read_summary(folder).get("study")
    if not isinstance(study, str | None) or study not in RESULTS:
        raise InputError(f"{folder} holds a study ({study}) that this feedsim cannot redraw.")
    result: Result = pkgutil.resolve_name(RESULTS[study]).open(folder)
    return result
