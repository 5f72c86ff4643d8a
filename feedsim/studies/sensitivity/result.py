"""The results of a sensitivity study: each world that was drawn, and the gains in it."""

from functools import cached_property
from typing import Any, TypedDict

import polars as pl

from feedsim.report.wording import value_text
from feedsim.results.result import Result
from feedsim.studies.decision import Decision
from feedsim.studies.goal import Goal


class DrawnWorld(TypedDict):
    """One entry of "worlds" in summary.json."""

    world: int
    values: dict[str, Any]
    missed: list[str]
    """The statistics in which it is unlike the log. It counts only if there are none."""
    gains: dict[str, float | None]


class Sensitivity(Result):
    """What `feedsim.sensitivity` returns."""

    study = "sensitivity"
    report_function = "feedsim.studies.sensitivity.report:report"

    @cached_property
    def goal(self) -> Goal:
        return Goal.of(self.scenario)

    @property
    def decision(self) -> Decision:
        decision: Decision = self.summary["decision"]
        return decision

    @property
    def drawn(self) -> list[DrawnWorld]:
        """Every world that was drawn and simulated."""
        return list(self.summary["worlds"])

    @property
    def worlds(self) -> list[DrawnWorld]:
        """The worlds that count."""
        return [world for world in self.drawn if not world["missed"]]

    @property
    def changes(self) -> list[str]:
        """The names of the policies that were compared with the baseline."""
        return [name for name in self.summary["policies"] if name != self.summary["baseline"]]

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """Return worlds.csv, with each drawn world's values and gains."""
        keys = dict.fromkeys(key for world in self.drawn for key in world["values"])
        columns: dict[str, list[Any]] = {"world": [world["world"] for world in self.drawn]}
        for key in keys:
            values = [world["values"].get(key) for world in self.drawn]
            if all(value is None or type(value) in (int, float) for value in values):
                columns[key] = [None if value is None else float(value) for value in values]
            else:
                columns[key] = [None if value is None else value_text(value) for value in values]
        columns["unlike_the_log_in"] = [" ".join(world["missed"]) for world in self.drawn]
        for name in self.changes if self.worlds else ():
            columns[f"gain_of_{name}"] = [world["gains"].get(name) for world in self.drawn]
        return {"worlds.csv": pl.DataFrame(columns)}
