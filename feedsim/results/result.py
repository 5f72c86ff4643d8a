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
from feedsim.results.folders import claim_folder
from feedsim.results.manifest import MANIFEST, Manifest, TableDigest, as_json, entry_digests
from feedsim.results.tables import (
    DamageError,
    check_copy,
    count_rows,
    expecting_shape,
    read_table,
    refusing_damage,
    save_table,
)
from feedsim.runner.saved import SAVED
from feedsim.scenario.loading import as_saved, read_tables
from feedsim.scenario.origin import Locate
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import FORMAT
from feedsim.stamp import digest, stamp_for
from feedsim.version import __version__


@dataclass(frozen=True, repr=False)
class Result:
    """A study's findings. Each study has a subclass, which names the study and its report."""

    study: ClassVar[str | None]
    """The value of "study" in summary.json, or None for a plain run."""
    report_function: ClassVar[str]
    """The path of the function that makes the report, as `module:name`."""

    scenario: Scenario
    summary: dict[str, Any]
    """The data that summary.json holds and `--json` prints."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """The tables of numbers that the summary lacks, by file name."""
    logs: Mapping[str, pl.LazyFrame] = field(default_factory=dict)
    """The tables that `--log` adds, by file name. They can be read only until the study ends."""
    folder: Path | None = None
    """The folder that the result was saved to or opened from, if any."""
    manifest: Manifest | None = None
    """The manifest of the folder that it was opened from. A folder in format 1 has none."""

    @classmethod
    def of(cls, scenario: Scenario, findings: Mapping[str, Any], **rest: Any) -> Self:
        """Return a result whose summary holds the format, the version and then these findings."""
        named = {"study": cls.study} if cls.study else {}
        summary = {"format": FORMAT, "version": __version__, **named, **findings}
        return cls(scenario, summary | scenario.dataset_summary(), **rest)

    @property
    def is_interrupted(self) -> bool:
        """Whether this is only the answer so far, of a study that the user stopped."""
        return False

    def __repr__(self) -> str:
        return self.report().text()

    def _repr_html_(self) -> str:
        return self.report().brief_html()

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Open saved results as data, without loading a plug-in or changing the folder."""
        folder = Path(folder)
        summary = read_summary(folder)
        with refusing_damage(folder):
            scenario, manifest = _read_scenario(folder, summary)
            with expecting_shape("summary.json"):
                tables = cls.read_tables(folder, summary, list(manifest.tables if manifest else ()))
            if manifest:
                manifest.check_tables(tables)
            elif cls.study is None:
                format_1.check_run(folder, scenario, tables)
            result = cls(scenario, summary, tables, folder=folder, manifest=manifest)
            with expecting_shape("summary.json"):
                for name, table in result.summary_tables().items():
                    check_copy(folder / name, table)
        return result

    @classmethod
    def read_tables(
        cls, folder: Path, summary: dict[str, Any], names: list[str]
    ) -> dict[str, pl.DataFrame]:
        """Read the folder's tables, by file name. `names` are the files that the manifest lists."""
        return {name: read_table(folder / Path(name).name) for name in names}

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """Return the summary's numbers laid out for a spreadsheet, by file name."""
        return {}

    def scenario_files(self, locate: Locate) -> tuple[str, dict[str, str]]:
        """Return the text of scenario.toml, and the source of each plug-in by file name."""
        return self.scenario.to_toml(locate), self.scenario.plugin_files

    def other_files(self, locate: Locate) -> dict[str, str]:
        """Return any further texts to save for the user, by file name. They are never read back."""
        return {}

    def report(self) -> Report:
        """Return the report, which can be printed or saved as a page with figures."""
        report: Report = pkgutil.resolve_name(self.report_function)(self)
        return report

    def save(self, folder: str | Path) -> None:
        """Write what the command would, but for logs and runs to reuse, to an empty folder."""
        with claim_folder(self.scenario.name, Path(folder)) as path:
            self.write_numbers(path)
        self.report().save(path)

    def write_numbers(self, folder: Path) -> None:
        """Write the files that `open` reads. A failure leaves all of them or none."""
        locate = partial(relative_path, folder=folder)
        settings, plugins = self.scenario_files(locate)
        with scratch(folder) as draft:
            for name, table in {**self.tables, **self.summary_tables()}.items():
                if len(table) or table.width:
                    save_table(table, draft / name)
            for name, log in self.logs.items():
                save_table(log, draft / name)
            manifest = Manifest(
                code=self.manifest.code if self.manifest else stamp_for([self.scenario]),
                settings=as_json(tomllib.loads(settings)),
                plugins={name: digest(source) for name, source in plugins.items()},
                summary=entry_digests(self.summary),
                tables={name: TableDigest.of(table) for name, table in self.tables.items()},
                logs={name: count_rows(draft / name) for name in self.logs},
            )
            texts = {
                **plugins,
                **self.other_files(locate),
                "scenario.toml": settings,
                MANIFEST: json.dumps(manifest.model_dump(), indent=2) + "\n",
                "summary.json": to_json(self.summary) + "\n",
            }
            for name, text in texts.items():
                (draft / name).write_text(text, encoding="utf-8", newline="\n")
            try:
                _move_files(draft, folder)
            except KeyboardInterrupt:
                _move_files(draft, folder)  # Some of the files would be worse than all or none.
                raise


def open_study(folder: Path) -> Result:
    """Open a results folder with the class of whichever study saved it."""
    study = read_summary(folder).get("study")
    if not isinstance(study, str | None) or study not in RESULTS:
        raise InputError(f"{folder} holds a study ({study}) that this feedsim cannot redraw.")
    result: Result = pkgutil.resolve_name(RESULTS[study]).open(folder)
    return result


def read_summary(folder: Path) -> dict[str, Any]:
    """Return the contents of a folder's summary.json, without comparing it with the manifest."""
    try:
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        newer = summary["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        fix = "Name a folder such as outputs/death_spiral/001."
        if (folder / "scenario.toml").exists():
            fix = "Restore it, or run the scenario again."
        elif (folder / SAVED).is_dir():
            fix = f"To finish its study, repeat that command with --out {folder}."
        raise InputError(f"{folder} holds no summary.json. {fix}") from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / 'summary.json'} is damaged ({error}). Run it again.") from None
    if newer:
        raise InputError(
            f"{folder} was saved by feedsim {summary.get('version')}. Upgrade to open it."
        )
    return summary


def _read_scenario(folder: Path, summary: dict[str, Any]) -> tuple[Scenario, Manifest | None]:
    """Return a folder's scenario and its manifest, if it has one, once they are found to agree."""
    if not (path := folder / "scenario.toml").is_file():
        raise DamageError("scenario.toml is missing")
    settings, manifest = read_tables(path), None
    if summary["format"] != 1 or (folder / MANIFEST).exists():
        manifest = Manifest.read(folder)
        manifest.check(folder, settings, summary)
    return as_saved(path, settings, lambda name: _plugin_text(folder, name, manifest)), manifest


def _plugin_text(folder: Path, name: str, manifest: Manifest | None) -> str | None:
    """Return a saved plug-in's source, or None if it is missing, edited or a link to elsewhere."""
    path = folder / file_name(name)
    with suppress(OSError, SyntaxError, ValueError):
        if path.is_file() and not path.is_symlink():
            with tokenize.open(path) as file:
                source = file.read()
            return source if manifest is None or manifest.is_intact(path.name, source) else None
    return None


def _move_files(source: Path, target: Path) -> None:
    """Move a folder's files to another. summary.json goes last, as it marks a finished study."""
    for path in sorted(source.iterdir(), key=lambda path: path.name == "summary.json"):
        move(path, target / path.name)
