"""What every study returns."""

import pkgutil
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from feedsim.files import move, relative_path, scratch, to_json
from feedsim.report.report import Report
from feedsim.results import format_1
from feedsim.results.damage import refusing, whole
from feedsim.results.folders import claimed
from feedsim.results.manifest import MANIFEST, Manifest
from feedsim.results.opening import read_scenario, read_summary
from feedsim.results.tables import check_copy, read_table, save_table
from feedsim.scenario.matrix import matrix_summary
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.paths import Locate
from feedsim.scenario.scenario import Scenario
from feedsim.version import __version__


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
        if scenario.matrix:
            summary["matrix"] = matrix_summary(scenario)
        return cls(scenario, summary, **rest)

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
