"""A sweep's folder, where each run is saved as it finishes."""

import json
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from feedsim.errors import InputError
from feedsim.metrics.record import Values
from feedsim.results.folders import NewFolder, clear_abandoned, in_use, whole_file
from feedsim.results.storage import to_json
from feedsim.stamp import digest, jax_stamp, stamp_difference, stamp_for, uses_jax
from feedsim.studies.sweep.grid import Grid, plugin_sources
from feedsim.studies.sweep.scenario_file import restore_swept_scenario, save_swept_scenario

_MANIFEST = "sweep.json"


class RunKey(NamedTuple):
    id: str
    seed: int

    def __str__(self) -> str:
        return f"{self.id}-{self.seed}"


class Run(TypedDict):
    summary: Values
    daily_clicks: list[float | None]


class Store:
    """A run's name and check are digests of all that it depends on, so none passes for another."""

    def __init__(
        self, grid: Grid, out: Path | None = None, reuse: Path | None = None, log: bool = False
    ) -> None:
        """Start a new folder, or take up the one in which this very sweep was begun."""
        if reuse and not (reuse / _MANIFEST).is_file():
            raise InputError(f"--reuse {reuse} holds no sweep. Name an earlier sweep's folder.")
        self._reuse, self.log = reuse, log
        self._runs: dict[RunKey, Run] = {}
        self._with_jax = {
            run for cell in grid.cells if uses_jax(cell.scenario) for run in cell.run_ids.values()
        }
        manifest = _manifest(grid)
        if out and (out / _MANIFEST).is_file():
            _check_unchanged(out, manifest)
            if clear_abandoned(out):
                raise in_use(out)
            restore_swept_scenario(grid, out)
            self.path = out
        else:
            with NewFolder(grid.scenario.name, out) as folder:
                (folder.draft / _MANIFEST).write_text(to_json(manifest), encoding="utf-8")
                save_swept_scenario(grid, folder.draft)
            self.path = folder.path
        (self.path / "saved").mkdir(exist_ok=True)
        if log:
            (self.path / "logs").mkdir(exist_ok=True)

    def get(self, key: RunKey) -> Run | None:
        if key not in self._runs and (not self.log or self.log_path(key).exists()):
            if run := self._read(self.path, key):
                self._runs[key] = run
            elif self._reuse and (run := self._read(self._reuse, key)):
                self.put(key, run)
        return self._runs.get(key)

    def __getitem__(self, key: RunKey) -> Run:
        return self._runs[key]

    def put(self, key: RunKey, run: Run) -> None:
        with whole_file(_run_path(self.path, key)) as draft:
            draft.write_text(json.dumps({"run": run, "check": self._check(key, run)}))
        self._runs[key] = run

    def log_path(self, key: RunKey) -> Path:
        return self.path / "logs" / f"{key}.parquet"

    def tidy(self) -> None:
        """Remove the drafts that a killed process left."""
        if clear_abandoned(self.path):
            return  # They may be those of a twin, started between two stages of this sweep.
        for folder in self.path, self.path / "saved", self.path / "logs":
            for draft in folder.glob(".unfinished-*.*"):
                draft.unlink(missing_ok=True)

    def _read(self, folder: Path, key: RunKey) -> Run | None:
        """None if the file is missing, damaged or of another JAX, so that the run is made again."""
        try:
            saved = json.loads(_run_path(folder, key).read_bytes())
            run: Run = saved["run"]
            return run if saved["check"] == self._check(key, run) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def _check(self, key: RunKey, run: Run) -> str:
        return digest([key, run, jax_stamp() if key.id in self._with_jax else None])


def _run_path(folder: Path, key: RunKey) -> Path:
    return folder / "saved" / f"{key}.json"


def _manifest(grid: Grid) -> dict[str, Any]:
    scenario = grid.scenario
    return {
        "the grid": digest([list(cell.settings.items()) for cell in grid.cells]),
        "a plug-in's source": digest([plugin_sources(cell.scenario) for cell in grid.cells]),
        "the list of seeds": digest([scenario.seed, scenario.seeds]),
        "the objective or a limit": digest(grid.sweep.model_dump(exclude={"vary", "bundles"})),
        "the scenario": digest([scenario.to_toml(), [cell.run_ids for cell in grid.cells]]),
        "code": stamp_for(cell.scenario for cell in grid.cells),
    }


def _check_unchanged(folder: Path, manifest: dict[str, Any]) -> None:
    fix = f"Name a new --out. With --reuse {folder}, it takes over the runs that still hold."
    try:
        old = json.loads((folder / _MANIFEST).read_bytes())
        # What only one of the two depends on shows below, as a change of scenario.
        shared = {name: now for name, now in manifest["code"].items() if name in old["code"]}
        difference = stamp_difference(old["code"], shared)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder / _MANIFEST} is damaged. {fix}") from None
    if difference:
        raise InputError(f"The sweep in {folder} was begun with {difference}. Name a new --out.")
    for what, now in manifest.items():
        if old.get(what) != now:
            raise InputError(f"{folder} holds another sweep: {what} has changed. {fix}")
